"""Cutting large grey pictures, such as the Lunar Reconnaissance Orbiter's, into tiles."""

import itertools
from pathlib import Path

import numpy as np

from semantic.pictures import as_viewed, opened, picture_files, to_image

MAX_TILED_PIXELS = 1_000_000_000
_MAX_EMPTY = 0.25  # of a tile: a map-projected strip is framed in black or white, which is no terrain


def is_terrain(grey: np.ndarray) -> bool:
    return max(int(np.count_nonzero(grey == level)) for level in (0, 255)) <= _MAX_EMPTY * grey.size


def cut_tiles(source: str | Path, folder: str | Path, size: int = 256) -> list[Path]:
    """Write the whole tiles of every picture of `source` into `folder`, in grey. A smaller picture is one tile."""
    tiles = []
    for number, file in enumerate(picture_files(source)):
        with opened(file, MAX_TILED_PIXELS) as image:
            height, width = min(size, image.height), min(size, image.width)
            corners = (
                range(0, whole - part + 1, part) for whole, part in ((image.height, height), (image.width, width))
            )
            for top, left in itertools.product(*corners):
                tile = to_image(as_viewed(image.crop((left, top, left + width, top + height)))).convert("L")
                if is_terrain(np.asarray(tile)):
                    tiles.append(Path(folder) / f"{number:05d}-{file.stem[:60].lstrip('.')}-{top:05d}-{left:05d}.pgm")
                    tile.save(tiles[-1])
    if not tiles:
        raise ValueError(f"every tile of {source} is largely black or white")
    return tiles
