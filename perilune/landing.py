"""`perilune land` and `perilune sites`: what a link's pictures are worth to a lander."""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import semantic
from links.landing import flight, guidance
from links.landing.environment import ORBITER_DELAY_S
from links.landing.policy import MAX_TRAINED_DELAY_S, Policy
from links.landing.studies import SITES, Landings, SiteSearch
from links.landing.terrain import SHIPPED_IMAGERY
from links.lunar import Lunar
from perilune import evaluation
from perilune.curve import Curve
from perilune.record import files_fingerprint
from perilune.settings import names_in, parse_values
from perilune.study import Names, check_options, sweep
from phy.checks import whole
from phy.description import fingerprint_of
from semantic.tiles import cut_tiles


def _keeps(given: Any, rules: Sequence[str]) -> list[str]:
    keeps: list[Any] = []
    for name in names_in(given):
        keeps += [name] if name.isalpha() and rules else parse_values(name, "keep")
    for keep in keeps:
        guidance.check_keep(keep)
    return [keep if isinstance(keep, str) else f"{keep:g}" for keep in keeps]


def _identity(controller: Any) -> str:
    """A name would not tell two lambdas apart, so a function is known by what it does."""
    if isinstance(controller, Policy):
        return fingerprint_of(*controller.network.get_weights())
    rng, count = np.random.default_rng(0), 256
    landers = rng.uniform([0, 0, 0, -30, -30, -50, 0], [6000, 2000, 2000, 30, 30, 5, 260], (count, 7))
    landers[::2, 2:6] /= 30  # half of them are about to touch down
    beliefs = rng.dirichlet(np.full(len(flight.CENTRES_M), 0.01), count).reshape(count, *flight.REGIONS)
    throttles = controller({"lander": landers.astype(np.float32), "belief": beliefs.astype(np.float32)})
    return fingerprint_of(np.round(throttles, 3) + 0.0)


class LunarStudy:
    """The imagery's tiles, and a study on them."""

    study: Any

    def __init__(self, link: Lunar | None, images: str | Path | None, ratio: Any) -> None:
        if not isinstance(link, Lunar | None):
            raise TypeError(f"a lander's link is a links.Lunar; got {link!r}")
        self.link, self.source = link or Lunar(), images or SHIPPED_IMAGERY
        (self.ratio, *others) = parse_values(evaluation.own_ratio(self.link) if ratio is None else ratio, "ratio")
        if others:
            raise ValueError("give one ratio")
        self._folder = tempfile.TemporaryDirectory()
        self.tiles = cut_tiles(self.source, self._folder.name)
        self.identity = {"images": files_fingerprint(self.tiles)}

    def run(self, scheme: Any, snr_db: Any, keeps: list[str], units: int, **options: Any) -> Curve:
        schemes, snrs_db = names_in(scheme), parse_values(snr_db, "snr_db")
        if "avif+ldpc" in schemes:
            quality = evaluation.quality_of(self.link, self.tiles)
            evaluation.calibrate(
                quality, "avif+ldpc", [{"snr_db": x} for x in snrs_db], [self.ratio], options.get("workers")
            )
            self.study.settings = {snrs[0]: setting for (_, snrs, _), setting in quality.settings.items()}
        self.first_point = self.study.point(scheme=schemes[0], snr_db=snrs_db[0], keep=keeps[0])
        return sweep(
            self.study,
            scheme=schemes,
            snr_db=snrs_db,
            keep=Names(keeps),
            min_errors=10**15,
            max_blocks=units,
            **options,
        )


class LandingStudy(LunarStudy):
    def __init__(self, link: Lunar | None, images: Any, ratio: Any, policy: Any, delay_s: float) -> None:
        super().__init__(link, images, ratio)
        controller: Any = guidance.zem_zev if policy == "guidance" else policy if callable(policy) else Policy(policy)
        if isinstance(controller, Policy) and delay_s > MAX_TRAINED_DELAY_S:
            advice = "it may crash where policy guidance would not"
            warnings.warn(f"a learned policy was trained for delays of {MAX_TRAINED_DELAY_S} s; {advice}", stacklevel=3)
        identity = self.identity | {"policy": _identity(controller), "delay_s": delay_s}
        self.study = Landings(self.link, self.ratio, identity, tiles=self.tiles, controller=controller, delay_s=delay_s)

    def land(self, scheme: Any, snr_db: Any, keep: Any, episodes: int, **options: Any) -> Curve:
        return self.run(
            scheme, snr_db, _keeps(keep, guidance.KEEP_RULES), whole("episodes", episodes, 1, 10**7), **options
        )


class SiteStudy(LunarStudy):
    def __init__(self, link: Lunar | None, images: Any, ratio: Any) -> None:
        super().__init__(link, images, ratio)
        self.study = SiteSearch(self.link, self.ratio, self.identity, files=semantic.picture_files(self.source))

    def search(self, scheme: Any, snr_db: Any, keep: Any, queries: int, **options: Any) -> Curve:
        return self.run(scheme, snr_db, _keeps(keep, ()), whole("queries", queries, 1, 10**7), **options)


def land(
    link: Lunar | None = None,
    images: str | Path | None = None,
    *,
    scheme: Any = "semantic",
    snr_db: Any = 10,
    keep: Any = guidance.KEEP_RULES[0],
    episodes: int = 200,
    ratio: Any = None,
    policy: Any = None,
    delay_s: float = ORBITER_DELAY_S,
    **options: Any,
) -> Curve:
    """Fly `episodes` landings for each scheme, SNR and keep rule, over `link`'s channel.

    `policy` is a file, "guidance", or a function from observations to throttles. `options` are as for `sweep`.
    """
    check_options(options, land)
    return LandingStudy(link, images, ratio, policy, delay_s).land(scheme, snr_db, keep, episodes, **options)


def find_sites(
    link: Lunar | None = None,
    images: str | Path | None = None,
    *,
    scheme: Any = "semantic",
    snr_db: Any = 10,
    keep: Any = 0.7,
    queries: int = SITES,
    ratio: Any = None,
    **options: Any,
) -> Curve:
    """How often a frame that crossed `link`'s channel finds its place among 300 crops. `options` are as for `sweep`."""
    check_options(options, find_sites)
    return SiteStudy(link, images, ratio).search(scheme, snr_db, keep, queries, **options)
