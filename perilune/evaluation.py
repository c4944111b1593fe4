"""`perilune eval`: picture quality of semantic and conventional schemes, on the same pictures and the same draws."""

import dataclasses
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

import phy
import semantic
from links.downlink import Downlink
from links.latent_link import MIN_RATIO, LatentLink
from links.lunar import Lunar
from links.lunar_quality import LunarQuality
from links.quality import BEST_FIXED, Quality, Scheme
from links.shared_quality import SharedQuality
from links.sweepable import Point
from perilune import folder
from perilune.calibration import Calibration
from perilune.curve import Curve
from perilune.extra_figures import draw_extras
from perilune.gallery import draw_gallery
from perilune.record import Record, files_fingerprint
from perilune.settings import check_point_count, combinations, names_in, parse_values
from perilune.study import check_options, sweep
from phy.checks import check_number, whole
from phy.cores import usable_cores

_FADING_DRAWS = 8
_STUDIES = {Downlink: SharedQuality, Lunar: LunarQuality}


def quality_of(
    link: LatentLink, images: Any, *, draws: int | None = None, avif_speed: int = 6, resize: str | None = None
) -> Quality:
    files = (
        semantic.picture_files(images, ["test", "val"])
        if isinstance(images, str | Path)
        else [Path(file) for file in images]
    )
    if not files:
        raise ValueError("there are no pictures to evaluate")
    for file in files:
        semantic.pictures.pixel_count(file)  # names an unreadable one now, not an hour in
    if draws is None:
        draws = (
            1 if all(isinstance(getattr(hop.air, "channel", None), phy.AWGN) for hop in link.hops) else _FADING_DRAWS
        )
    identity = {"images": files_fingerprint(files), "weights": link.fingerprint} | (
        {"resize": resize} if resize else {}
    )
    return next((study for kind, study in _STUDIES.items() if isinstance(link, kind)), Quality)(
        link,
        files,
        draws=whole("draws", draws, 1, 10**6),
        identity=identity,
        avif_speed=whole("avif_speed", avif_speed, 0, 10),
        resize=resize,
    )


def calibrate(
    study: Quality, scheme: str | Sequence[str], snrs: Sequence[Point], ratios: list[float], workers: int | None = None
) -> list[str]:
    """Fill in `study.settings`, and return the schemes' names with "best-fixed" replaced by what it is.

    Each of `snrs` has a point's SNR axes.
    """
    schemes = list(map(Scheme.parse, names_in(scheme)))
    snrs_db = list(map(study.snrs_db, snrs))
    for each, ratio in itertools.product(schemes, ratios):  # whatever is wrong is named before the long part
        if each.learned not in ("", *study.other_schemes):
            study.learned(each.learned).check_ratio(ratio)
        check_number("ratio", ratio, MIN_RATIO, 1)
    if isinstance(study, SharedQuality) and any(each.code == "ldpc" for each in schemes):
        raise ValueError("a downlink has no +ldpc scheme; for divided channel uses, run `eval relay` at a user's ratio")
    names = []
    with ThreadPoolExecutor(workers or usable_cores()) as executor:
        calibration = Calibration(study, executor)
        for each in schemes:
            if each.setting == BEST_FIXED:
                if len(ratios) > 1:
                    raise ValueError(f"{BEST_FIXED} depends on the ratio; give one ratio")
                each = dataclasses.replace(each, setting=calibration.best(each.codec, snrs_db, ratios[0]))
            elif each.code == "ldpc" and not each.setting:
                for snr_db, ratio in itertools.product(snrs_db, ratios):
                    if (str(each), snr_db, ratio) not in study.settings:
                        study.settings[str(each), snr_db, ratio] = calibration.best(each.codec, [snr_db], ratio)
            names.append(
                study.learned(each.learned).scheme if each.learned not in ("", *study.other_schemes) else str(each)
            )
    return names


def own_ratio(link: LatentLink) -> float:
    if not isinstance(link.ratio, float):
        raise ValueError("this link has no single ratio of its own; give one")
    return float(Fraction(link.ratio).limit_denominator(10_000))  # 1/12, not its float32


def evaluate(
    link: LatentLink | Quality,
    images: Any = None,
    *,
    scheme: str | Sequence[str] = "semantic",
    snr_db: Any = None,
    ratio: Any = None,
    draws: int | None = None,
    avif_speed: int = 6,
    resize: str | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Curve:
    """Send every picture of the folder or list `images` `draws` times at each scheme, SNR and ratio.

    The channels are `link`'s, and by default so is the ratio. `snr_db` is that of every hop, except those of a relay
    that `uplink_snr_db`, `crosslink_snr_db` or `downlink_snr_db` sets; every combination is run. A downlink
    also takes `share` and `snr_gap_db`, and gives a row to each user. A lunar link takes `keep`.
    `out` and the `options` `seed`, `workers`, `scheduler`, `label` and `progress` are as for `sweep`.
    """
    study = (
        link
        if isinstance(link, Quality)
        else quality_of(link, images, draws=draws, avif_speed=avif_speed, resize=resize)
    )
    check_options(options, evaluate, "uplink_snr_db", "crosslink_snr_db", "downlink_snr_db", *study.more_axes)
    ratio = own_ratio(study.link) if ratio is None else ratio
    given = {"snr_db": snr_db} | {name: options.pop(name) for name in list(options) if name.endswith("_snr_db")}
    by_name = {name: parse_values(values, name) for name, values in given.items() if values is not None}
    if not by_name.keys() >= {"snr_db"} and not by_name.keys() >= {study.link.hop_names[0], study.link.hop_names[-1]}:
        raise ValueError(
            "give snr_db" + ", or an SNR for both the uplink and the downlink" * (len(study.link.hops) > 1)
        )
    snrs = combinations(by_name)
    ratios = parse_values(ratio, "ratio")
    more = {name: options.pop(name, default) for name, default in study.more_axes.items()}
    more = {name: parse_values(values, name) for name, values in more.items() if values is not None}
    check_point_count(by_name | more | {"ratio": ratios})  # before calibrating
    if out is not None:
        _recall_settings(study, Path(out), options.get("seed", 0), list(map(study.snrs_db, snrs)), ratios)
    schemes = calibrate(study, scheme, snrs, ratios, options.get("workers"))
    for each in map(Scheme.parse, schemes):
        study.cost(each.codec or each.learned)  # timed now, while nothing else runs
    # The first axis that has several values is the plot's.
    ranked = sorted(
        (by_name | {"ratio": ratios} | more).items(), key=lambda axis: len(axis[1]) == 1 or axis[0] == "user"
    )
    axes: dict[str, Any] = dict(ranked)
    curve = sweep(study, scheme=schemes, **axes, min_errors=10**15, max_blocks=len(study.files), out=out, **options)
    if out is not None:
        draw_gallery(
            study,
            schemes,
            [at | {name: x[0] for name, x in more.items()} for at in snrs],
            ratios[0],
            Path(out) / "gallery.png",
        )
        draw_extras(curve, Path(out))
    return curve


def _recall_settings(study: Quality, out: Path, seed: int, snrs_db: list[Any], ratios: list[float]) -> None:
    """Refuse a folder of another scenario before calibrating, and keep the settings that this one already has."""
    wanted = Record(label="", link=study.describe(), seed=seed, batch_size=1, scenario={}, axis="", versions=[])
    earlier = folder.earlier_run(out, wanted) if out.is_dir() else None
    for point in (known.point for known in (earlier.points if earlier else [])):
        for snr_db, ratio in itertools.product(snrs_db, ratios if "+ldpc" in str(point["scheme"]) else ()):
            if np.allclose([*snr_db, ratio], [*study.snrs_db(point), float(point["ratio"])], rtol=0, atol=1e-9):
                study.settings[str(point["scheme"]), snr_db, ratio] = str(point["setting"])
