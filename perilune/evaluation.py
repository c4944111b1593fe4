"""`perilune eval`: picture quality of semantic and conventional schemes, on the same pictures and the same draws."""

import dataclasses
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Any

import phy
import semantic
from links.direct import Direct
from links.quality import BEST_FIXED, Quality, Scheme
from perilune import folder
from perilune.calibration import Calibration
from perilune.curve import Curve
from perilune.gallery import draw_gallery
from perilune.record import Record
from perilune.settings import parse_values
from perilune.study import sweep
from perilune.training_data import fingerprint
from phy.checks import whole
from phy.cores import usable_cores

_FADING_DRAWS = 8


def quality_of(link: Direct, images: Any, *, draws: int | None = None, avif_speed: int = 6) -> Quality:
    files = semantic.picture_files(images) if isinstance(images, str | Path) else [Path(file) for file in images]
    if not files:
        raise ValueError("there are no pictures to evaluate")
    for file in files:
        semantic.pictures.pixel_count(file)  # names an unreadable one now, not an hour in
    if draws is None:
        draws = 1 if isinstance(link.hop.air.channel, phy.AWGN) else _FADING_DRAWS
    identity = {"images": fingerprint(files), "weights": link.fingerprint}
    return Quality(
        link,
        files,
        draws=whole("draws", draws, 1, 10**6),
        identity=identity,
        avif_speed=whole("avif_speed", avif_speed, 0, 10),
    )


def calibrate(
    study: Quality, scheme: str | Sequence[str], snrs_db: list[float], ratios: list[float], workers: int | None = None
) -> list[str]:
    """Fill in `study.settings`, and return the schemes' names with "best-fixed" replaced by what it is."""
    schemes = [Scheme.parse(name) for name in (scheme.split(",") if isinstance(scheme, str) else scheme)]
    for snr_db, ratio in itertools.product(snrs_db, ratios):
        study.point(scheme="semantic", snr_db=snr_db, ratio=ratio)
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
            names.append(str(each))
    return names


def evaluate(
    link: Direct | Quality,
    images: Any = None,
    *,
    scheme: str | Sequence[str] = "semantic",
    snr_db: Any,
    ratio: Any = None,
    draws: int | None = None,
    avif_speed: int = 6,
    out: str | Path | None = None,
    **options: Any,
) -> Curve:
    """Send every picture of the folder or list `images` `draws` times at each scheme, SNR and ratio.

    The channel is `link`'s, and by default so is the ratio.
    `out` and the `options` `seed`, `workers`, `label` and `progress` are as for `sweep`.
    """
    study = link if isinstance(link, Quality) else quality_of(link, images, draws=draws, avif_speed=avif_speed)
    if ratio is None:
        if not isinstance(study.link.ratio, float):
            raise ValueError("this link has no single ratio of its own; give one")
        ratio = float(Fraction(study.link.ratio).limit_denominator(10_000))  # 1/12, not its float32
    snrs_db, ratios = parse_values(snr_db, "snr_db"), parse_values(ratio, "ratio")
    if out is not None:
        _recall_settings(study, Path(out), options.get("seed", 0), snrs_db, ratios)
    schemes = calibrate(study, scheme, snrs_db, ratios, options.get("workers"))
    for name in schemes:
        study.cost(Scheme.parse(name).codec)  # timed now, while nothing else runs
    axes: dict[str, Any] = (
        {"snr_db": snrs_db, "ratio": ratios}
        if len(snrs_db) > 1 or len(ratios) == 1
        else {"ratio": ratios, "snr_db": snrs_db}
    )
    curve = sweep(study, scheme=schemes, **axes, min_errors=10**15, max_blocks=len(study.files), out=out, **options)
    if out is not None:
        draw_gallery(study, schemes, snrs_db, ratios[0], Path(out) / "gallery.png")
    return curve


def _recall_settings(study: Quality, out: Path, seed: int, snrs_db: list[float], ratios: list[float]) -> None:
    """Refuse a folder of another scenario before calibrating, and keep the settings that this one already has."""
    wanted = Record(label="", link=study.describe(), seed=seed, batch_size=1, scenario={}, axis="", versions=[])
    earlier = folder.earlier_run(out, wanted) if out.is_dir() else None
    for point in (known.point for known in (earlier.points if earlier else [])):
        for snr_db, ratio in itertools.product(snrs_db, ratios):
            if (round(snr_db, 9), round(ratio, 9)) == (point["snr_db"], point["ratio"]):
                study.settings[str(point["scheme"]), snr_db, ratio] = str(point["setting"])
