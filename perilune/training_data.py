"""What `perilune train` feeds a link: crops with their SNR and ratio, and a validation set that never changes."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import semantic
from semantic.dataset import mirror_to

_VALIDATION_SHARE = 0.05
_MAX_VALIDATION_PICTURES = 24
_VALIDATION_CROP = 256
_MIN_VALIDATION_CASES = 32
_GREY_SHARE = 0.06  # of colour crops, so that one set of weights serves both
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def files_of(images: Path, validation: Path | None) -> tuple[list[Path], list[Path]]:
    """(training, validation). Cityscapes has its own split."""
    files, held_out = semantic.picture_files(images, ["train"]), semantic.picture_files(validation or images, ["val"])
    if validation is None and set(files) & set(held_out):
        files, held_out = split(files)
    return sorted(set(map(Path.resolve, files)) - set(map(Path.resolve, held_out))), held_out


def split(files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """(training, validation), decided by the files' names."""
    if len(files) < 2:
        raise ValueError("training needs at least two pictures, since one is held out; or give --validation")
    shuffled = sorted(files, key=lambda file: hashlib.sha256(file.name.encode()).digest())
    held_out = int(np.clip(round(_VALIDATION_SHARE * len(files)), 1, _MAX_VALIDATION_PICTURES))
    return sorted(shuffled[held_out:]), sorted(shuffled[:held_out])


def _inputs(pictures: np.ndarray, snr_db: Any, ratio: Any) -> dict[str, np.ndarray]:
    """Grey pictures travel as three equal channels, marked, so that they can share a batch with colour ones."""
    grey = np.ptp(pictures, axis=3).max(axis=(1, 2)) == 0
    values = {"pictures": pictures, "snr_db": snr_db, "ratio": ratio, "grey": grey}
    return {name: np.asarray(value, np.float32) for name, value in values.items()}


def training_batches(
    crops: Any, snr_db: Sequence[float], ratio: Sequence[float], first_step: int, hops: int
) -> Iterator[Any]:
    for step in itertools.count(first_step):
        rng, pictures = np.random.default_rng([crops.seed, step, 1]), crops.batch(step)
        grey = rng.random(len(pictures)) < _GREY_SHARE
        pictures[grey] = (pictures[grey] @ _LUMA)[..., None]
        first, ratios = (rng.choice(values, len(pictures)) for values in (snr_db, ratio))
        # Half of the pictures meet the same SNR on every hop, as most results are quoted.
        later = np.where(
            rng.random((len(pictures), 1)) < 0.5, first[:, None], rng.choice(snr_db, (len(pictures), hops - 1))
        )
        yield _inputs(pictures, np.column_stack([first, later]), ratios), pictures


def validation_inputs(
    files: Sequence[Path], snr_db: Sequence[float], ratio: Sequence[float], resize: str | None
) -> dict[str, np.ndarray]:
    """The middle of each picture, at SNRs and ratios spread evenly over those of training."""

    def middle(file: Path) -> np.ndarray:
        picture = mirror_to(semantic.load_picture(file, resize), _VALIDATION_CROP)
        top, left = ((length - _VALIDATION_CROP) // 2 for length in picture.shape[:2])
        crop = picture[top : top + _VALIDATION_CROP, left : left + _VALIDATION_CROP]
        return np.broadcast_to(crop / np.float32(255), (*crop.shape[:2], 3))

    crops = [middle(file) for file in files[:: -(-len(files) // _MAX_VALIDATION_PICTURES)]]
    crops *= -(-_MIN_VALIDATION_CASES // len(crops))
    shares = (np.arange(len(crops)) + 0.5) / len(crops)
    snrs, ratios = (np.quantile(values, shares, method="inverted_cdf") for values in (snr_db, ratio))
    return _inputs(np.stack(crops), snrs, np.random.default_rng(0).permutation(ratios))
