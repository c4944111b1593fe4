"""The ground, as a mosaic of real pictures, and a pinhole camera that looks straight down at it."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from links.landing.flight import CENTRES_M, REGION_M, REGIONS
from semantic.pictures import load_picture

SHIPPED_IMAGERY = Path(__file__).with_name("data") / "moon.jpg"
FRAME, REGION_PIXELS, SITE_REGIONS = 256, 64, 3
PIXEL_M = REGION_M / REGION_PIXELS
_TILE, _LEVELS = 256, 6


def halved(picture: np.ndarray) -> np.ndarray:
    return (picture[::2, ::2] + picture[1::2, ::2] + picture[::2, 1::2] + picture[1::2, 1::2]) / 4


def resampled(picture: np.ndarray, step: float, corner: Any, shape: Any) -> np.ndarray:
    """Pixels `step` wide from `corner` on, both in the picture's own pixels. It continues as its mirror images."""
    places = [start + step * (np.arange(count) + 0.5) - 0.5 for start, count in zip(corner, shape, strict=True)]
    for axis, (place, length) in enumerate(zip(places, picture.shape, strict=True)):
        below = np.floor(place).astype(int)
        share = np.expand_dims((place - below).astype(np.float32), 1 - axis)
        low, high = (
            picture.take(np.minimum(x % (2 * length), -(x + 1) % (2 * length)), axis) for x in (below, below + 1)
        )
        picture = low + share * (high - low)
    return picture


def pixel_m(altitude_m: float) -> float:
    """Of a frame, which spans 90°."""
    return 2 * max(altitude_m, 1.0) / FRAME


class Terrain:
    """Tiles drawn at random, at 3.125 m a pixel. If there are too few, they come again turned and flipped."""

    def __init__(self, tiles: Sequence[Path], rng: np.random.Generator) -> None:
        columns, rows = (math.ceil(count * REGION_PIXELS / _TILE) for count in REGIONS)
        order, pieces = rng.permutation(len(tiles)), []
        for index in range(columns * rows):
            turn, tile = divmod(index, len(tiles))
            pieces.append(np.rot90(_tile(tiles[order[tile]])[:, :: (-1) ** (turn // 4)], turn))
        mosaic = np.array(pieces).reshape(columns, rows, _TILE, _TILE).swapaxes(1, 2).reshape(columns * _TILE, -1)
        self._levels = [mosaic[: REGIONS[0] * REGION_PIXELS, : REGIONS[1] * REGION_PIXELS]]
        for _ in range(_LEVELS):
            self._levels.append(halved(self._levels[-1]))

    def view(self, centre_m: np.ndarray, pixel_m: float, size: int) -> np.ndarray:
        """float32 (size, size) in [0, 1], indexed [x, y]."""
        level = int(np.clip(np.log2(pixel_m / PIXEL_M) + 0.5, 0, _LEVELS))
        step = pixel_m / PIXEL_M / 2**level
        return resampled(self._levels[level], step, (centre_m[:2] / pixel_m - size / 2) * step, (size, size))

    def frame(self, position_m: np.ndarray) -> np.ndarray:
        """uint8 (256, 256)."""
        return np.rint(255 * self.view(position_m, pixel_m(position_m[2]), FRAME)).astype(np.uint8)

    def site(self, region: int, pixel_m: float) -> np.ndarray:
        """The picture of a region and its neighbours that a mission would have from orbit."""
        return self.view(CENTRES_M[region], pixel_m, round(SITE_REGIONS * REGION_M / pixel_m))


@functools.lru_cache(maxsize=256)
def _tile(file: Path) -> np.ndarray:
    """Its broad shading is levelled, so that the seams between tiles are no landmarks."""
    tile = load_picture(file, f"{_TILE}").mean(axis=2, dtype=np.float32) / 255
    return np.clip(tile - ndimage.gaussian_filter(tile, _TILE / 6) + 0.45, 0, 1)
