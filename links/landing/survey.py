"""The controller's belief about which region is the site. It has a picture of the site, and no map."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, special

from links.landing.flight import CENTRES_M, REGION_M, REGIONS
from links.landing.terrain import FRAME, SITE_REGIONS, Terrain, halved, pixel_m, resampled

if TYPE_CHECKING:
    from links.landing.frame_links import FrameLink

_MAX_TERRAINS = 32  # at one start, since each takes 7 MB; further landers share them
_CELLS = 8  # of the mosaic, along a region
_CELL_M, _WINDOW = REGION_M / _CELLS, SITE_REGIONS * _CELLS
_MARGIN = (_WINDOW - _CELLS) // 2
_GRID = tuple(count * _CELLS + 2 * _MARGIN for count in REGIONS)
_SHADING_CELLS = 13  # anything broader says little about one site
_SHARP_BELOW_M = 700.0  # higher up, a frame blurs the mosaic's cells and counts for less
_CAUTION, _SCRUTINY = 1.6, 0.6  # 1.25 would suit normal scores, but terrain has heavier tails
_STRENGTHS = np.array([3, 5, 8, 12.0])[:, None]  # the scores that the true site may have, by the link's quality


def _log_odds(scores: np.ndarray, scrutiny: np.ndarray) -> np.ndarray:
    """Of regions whose scores are standard normal unless they are the site, whose score grows with `scrutiny`."""
    strengths = _STRENGTHS[..., None] * scrutiny
    return special.logsumexp(strengths * (np.minimum(scores, 15) - strengths / 2), axis=0) - np.log(len(_STRENGTHS))


def _detail(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    shading = ndimage.uniform_filter(values * seen, _SHADING_CELLS) / (
        ndimage.uniform_filter(seen, _SHADING_CELLS) + 1e-6
    )
    return (values - shading) * seen


class Belief:
    """One lander's. Received frames are laid on the ground where they were taken, and that mosaic meets the site."""

    def __init__(self, site: np.ndarray) -> None:
        self._site = _detail(site, np.ones_like(site))
        self._sums, self._weights = np.zeros((2, *_GRID), np.float32)

    def update(self, frame: np.ndarray, position_m: np.ndarray) -> np.ndarray:
        """Returns each region's log-odds."""
        values, step_m, reach_m = frame.astype(np.float32), pixel_m(position_m[2]), FRAME / 2 * pixel_m(position_m[2])
        while step_m < 0.7 * _CELL_M and len(values) > 1:
            values, step_m = halved(values), 2 * step_m
        corner = (position_m[:2] - reach_m) / _CELL_M + _MARGIN
        low, high = (np.clip(x, 0, _GRID).astype(int) for x in (np.ceil(corner), corner + 2 * reach_m / _CELL_M))
        if (high > low).all():
            window, weight = tuple(map(slice, low, high)), min(1, _SHARP_BELOW_M / position_m[2]) ** 2
            self._sums[window] += weight * resampled(
                values, _CELL_M / step_m, (low - corner) * _CELL_M / step_m, high - low
            )
            self._weights[window] += weight
        seen = (self._weights > 0).astype(np.float32)
        mosaic = _detail(self._sums / (self._weights + 1e-9), seen)

        def by_region(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
            return np.einsum(
                "xyij,ij->xy", sliding_window_view(values, kernel.shape)[::_CELLS, ::_CELLS], kernel
            ).ravel()

        even = np.ones_like(self._site)
        coverage, energy = (
            by_region(seen, even) / even.size,
            by_region(mosaic**2, even) * by_region(seen, self._site**2),
        )
        scores = np.arctanh(0.98 * by_region(mosaic, self._site) / np.sqrt(energy + 1e-12)) * np.sqrt(coverage)
        # Nearly all regions are not the site, so their own spread says what chance can do.
        spread = max(0.05, _CAUTION * np.mean(abs(scores[coverage > 0.5]))) if (coverage > 0.5).sum() > 8 else 0.3
        # A match that stays weak under a long or close look is a chance one.
        scrutiny = np.sqrt(coverage) * (1 + _SCRUTINY * np.log1p(by_region(self._weights, even) / even.size))
        return _log_odds(scores[None] / spread, scrutiny[None])[0]


class Survey:
    """Cameras, a link and beliefs for `count` landers. `log_odds` is (landers, regions)."""

    def __init__(self, count: int, link: "FrameLink", tiles: Sequence[Path]) -> None:
        self._link, self._tiles, self.has_keep = link, tiles, link.has_keep
        self.log_odds = np.zeros((count, len(CENTRES_M)))
        self.frames = np.zeros((count, 2, FRAME, FRAME), np.uint8)  # the latest, as taken and as received
        self._grounds: dict[int, tuple[Terrain, Belief]] = {}

    def start(self, landers: np.ndarray, sites: np.ndarray, rng: np.random.Generator) -> None:
        terrains = itertools.cycle(Terrain(self._tiles, rng) for _ in range(_MAX_TERRAINS))
        for lander, site, terrain in zip(landers, sites, terrains, strict=False):
            self._grounds[lander] = terrain, Belief(terrain.site(site, _CELL_M))
        self.log_odds[landers] = 0

    def look(self, landers: np.ndarray, positions_m: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> Any:
        """Returns each frame's channel uses."""
        taken = np.array([self._grounds[i][0].frame(at) for i, at in zip(landers, positions_m, strict=True)])
        received, arrived, uses = self._link.send(taken, keep, rng)
        self.frames[landers] = np.stack([taken, received], axis=1)
        for lander, frame, position_m in zip(landers[arrived], received[arrived], positions_m[arrived], strict=True):
            self.log_odds[lander] = self._grounds[lander][1].update(frame, position_m)
        return uses


class ModelledSurvey:
    """Scores drawn at random for the regions in view, without any picture: fast enough to train a policy on."""

    has_keep = True

    def __init__(self, count: int) -> None:
        self.log_odds, self._chance, self._signal, self._sharpness = np.zeros((4, count, len(CENTRES_M)))
        self.frames = np.zeros((count, 2, FRAME, FRAME), np.uint8)

    def start(self, landers: np.ndarray, sites: np.ndarray, rng: np.random.Generator) -> None:
        self.log_odds[landers] = self._signal[landers] = self._sharpness[landers] = 0
        self._signal[landers, sites] = rng.uniform(5, 25, len(landers))
        self._chance[landers] = rng.standard_normal((len(landers), len(CENTRES_M)))

    def look(self, landers: np.ndarray, positions_m: np.ndarray, keep: np.ndarray, rng: np.random.Generator) -> Any:
        altitude_m = positions_m[:, 2:]
        in_view = abs(CENTRES_M - positions_m[:, None, :2]).max(axis=2) < altitude_m
        sharpness = np.maximum(self._sharpness[landers], in_view * np.minimum(1, _SHARP_BELOW_M / (altitude_m + 1)))
        self._sharpness[landers] = sharpness
        self.log_odds[landers] = _log_odds(
            self._chance[landers] + self._signal[landers] * sharpness, (sharpness > 0) + sharpness
        )
        return np.zeros(len(landers))
