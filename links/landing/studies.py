"""Landings and site searches over each scheme, as things to sweep."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, final

import numpy as np

from links.landing import guidance
from links.landing.environment import LandingVectorEnv
from links.landing.frame_links import Arrivals, FrameLink, frame_link
from links.landing.site_search import MAX_SHIFT, Searcher, coarse
from links.landing.terrain import FRAME
from links.lunar import Lunar
from links.sweepable import Point, Rate, Sweepable
from semantic.pictures import load_picture
from semantic.tiles import is_terrain

SITES, _PROBES = 300, 60
_STRIDES = (256, 192, 128, 96, 80, 64, 48)


class _OverSchemes(Sweepable):
    """`settings` maps an SNR to the modulation and code rate of avif+ldpc there."""

    def __init__(self, link: Lunar, ratio: float, identity: Mapping[str, Any]) -> None:
        self.link, self.ratio, self._identity = link, ratio, identity
        self.settings: dict[float, str] = {}

    def __str__(self) -> str:
        return self.link.path_label

    def describe(self) -> dict[str, Any]:
        own = {"type": type(self).__name__, "revision": 2, "ratio": self.ratio, "weights": self.link.fingerprint}
        return own | self.link.describe_path() | dict(self._identity)

    @property
    def snapshots(self) -> float:
        return self.link.channel_snapshots

    def frame_link(self, point: Point) -> FrameLink:
        return frame_link(self.link, point["scheme"], point["snr_db"], self.ratio, point["setting"])

    def point(self, **axes: Any) -> Point:
        scheme, setting = axes["scheme"].strip().lower(), ""
        if scheme == "avif+ldpc":
            setting = self.settings[axes["snr_db"]]
        elif scheme in ("semantic", *self.link.schemes):
            learned = self.link.trained_for(scheme)
            scheme, setting = learned.scheme, "" if learned is self.link else f"weights {learned.fingerprint[:8]}"
        point = {"scheme": scheme, "snr_db": axes["snr_db"], "setting": setting}
        return point | {"keep": str(axes["keep"]) if self.frame_link(point).has_keep else "1"}

    def coordinates(self, point: Point) -> Point:
        return {name: point[name] for name in ("scheme", "snr_db", "keep")}

    def seed_point(self, point: Point) -> Point:
        return {}

    def notes(self, point: Point) -> Point:
        return {"setting": point["setting"]}


@final
class Landings(_OverSchemes):
    """A unit is an episode. Every scheme, SNR and keep rule meets the same terrain, sites and starts."""

    table, paired, batch_size = "landings", "reward", 25
    means = ("reward", "mean_delta", "channel_uses", "touchdown_mps", "fuel_used_kg")
    with_intervals = ("reward", "mean_delta", "channel_uses")
    rates = tuple(Rate(name, f"{name}_landings", "episodes", 1, burst=1) for name in ("perfect", "imperfect", "crash"))

    def __init__(
        self, *arguments: Any, tiles: Sequence[Path], controller: Callable[..., np.ndarray], delay_s: float
    ) -> None:
        super().__init__(*arguments)
        self._tiles, self._controller, self._delay_s = tiles, controller, delay_s

    def fly(self, point: Point, seed: Any, size: int) -> Iterator[tuple[LandingVectorEnv, np.ndarray, dict[str, Any]]]:
        """After every step: the landers, their rewards, and the results of those that ended."""
        keep = point["keep"] if point["keep"] in guidance.KEEP_RULES else float(point["keep"])
        landers = LandingVectorEnv(
            size, self.frame_link(point), self._tiles, keep=keep, delay_s=self._delay_s, autoreset=False
        )
        (observation, _), flying = landers.reset(seed=seed), size
        while flying:
            observation, reward, terminated, truncated, info = landers.step(self._controller(observation))
            flying -= int(np.sum(terminated | truncated))
            yield landers, reward, info

    def trial(self, point: Point, seed: Any, size: int) -> dict[str, np.ndarray]:
        results: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(size))
        for _, reward, info in self.fly(point, seed, size):
            results["reward"] += reward
            for name in (name for name in info if not name.startswith("_")):
                results[name] += info[name] * info[f"_{name}"]
        return {name: results[name] for name in self.means} | {
            rate.errors: results[rate.name].astype(int) for rate in self.rates
        }


@final
class SiteSearch(_OverSchemes):
    """Which of 300 crops a received frame shows. A unit is one crop, taken up to 16 pixels off its place.

    The searcher knows the link, which it first measures on some of its crops, over other draws of the channel.
    """

    table, batch_size, means = "sites", 30, ("channel_uses",)
    rates = (Rate("accuracy", "found", "queries", 1, burst=1),)

    def __init__(self, *arguments: Any, files: Sequence[Path]) -> None:
        super().__init__(*arguments)
        size, pictures = (
            FRAME + 2 * MAX_SHIFT,
            [load_picture(file).mean(axis=2).astype(np.uint8) for file in files[:SITES]],
        )
        for stride in _STRIDES:  # as little overlap as the pictures allow
            crops = [
                crop
                for picture in pictures
                for top in range(0, len(picture) - size + 1, stride)
                for left in range(0, picture.shape[1] - size + 1, stride)
                if is_terrain(crop := picture[top : top + size, left : left + size])
            ]
            if len(crops) >= SITES:
                break
        else:
            raise ValueError(
                f"these pictures hold only {len(crops)} distinct crops of {size}×{size}; {SITES} are needed"
            )
        self._crops = np.array([crops[at * len(crops) // SITES] for at in np.random.default_rng(0).permutation(SITES)])

    def batch_point(self, point: Point, batch: int) -> Point:
        return {**point, "first": batch * self.batch_size}

    def _send(self, point: Point, sites: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Arrivals]:
        corners = rng.integers(2 * MAX_SHIFT + 1, size=(len(sites), 2))
        frames = np.array(
            [self._crops[site, y : y + FRAME, x : x + FRAME] for site, (y, x) in zip(sites, corners, strict=True)]
        )
        return frames, self.frame_link(point).send(frames, np.full(len(sites), float(point["keep"])), rng)

    @functools.cached_property
    def _searcher(self) -> Callable[..., Searcher]:
        crops = coarse(self._crops)

        @functools.lru_cache(8)
        def at(**point: Any) -> Searcher:
            sent, (received, arrived, _) = self._send(point, np.arange(_PROBES), np.random.default_rng(0))
            return Searcher(crops, sent, np.where(arrived[:, None, None], received, sent))

        return at

    def trial(self, point: Point, seed: Any, size: int) -> dict[str, np.ndarray]:
        sites = (point["first"] + np.arange(size)) % SITES
        _, (received, arrived, uses) = self._send(point, sites, np.random.default_rng(seed))
        found = self._searcher(**self.coordinates(point), **self.notes(point)).search(received) == sites
        return {"found": (found & arrived).astype(int), "channel_uses": uses.astype(float)}
