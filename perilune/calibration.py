"""Choosing the conventional schemes' modulation and code rate, by simulation on the very hop that they will use."""

import bisect
import functools
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from links.conventional import MID_GREY
from links.quality import Quality
from semantic.codecs import stored_psnr

_DRAWS = 200
_MAX_PICTURES = 12
_MAX_USES = 200_000  # a longer transmission behaves much like this one
_SEED = 2**63  # apart from any run's own draws


class Calibration:
    """The expected PSNR of every setting: the codec's quality at its budget, and mid-grey as often as it is lost."""

    def __init__(self, study: Quality, executor: Executor) -> None:
        self._study, self._executor = study, executor
        self._sample = range(0, len(study.files), -(-len(study.files) // _MAX_PICTURES))
        self._loss = functools.cache(self._measure_loss)

    def best(self, codec: str, snrs_db: Sequence[tuple[float, ...]], ratio: float) -> str:
        """The one setting with the highest expected PSNR, averaged over `snrs_db`: at each point, each hop's."""
        loss = np.mean([self._loss(snr_db, ratio) for snr_db in snrs_db], axis=0)
        usable = self._study.coding.settings[: max(1, int(np.count_nonzero(loss < 1)))]

        def gain_over_grey(index: int) -> np.ndarray:
            picture = self._study.picture(index)
            budgets = np.array(
                [self._study.coding.budget(setting, self._study.link.uses(picture.shape, ratio)) for setting in usable]
            )
            predicted = self._study.ladder(codec, index).predicted_psnr(picture, budgets).max(axis=0)
            return np.maximum(0, predicted - stored_psnr(picture, np.full_like(picture, MID_GREY)))

        gains = np.mean(list(self._executor.map(gain_over_grey, self._sample)), axis=0)
        return str(usable[np.argmax(gains * (1 - loss[: len(usable)]))])

    def _measure_loss(self, snrs_db: tuple[float, ...], ratio: float) -> np.ndarray:
        """The share of draws on which each setting fails, from the first setting that fails on each draw."""
        link, coding, settings = self._study.link, self._study.coding, self._study.coding.settings
        uses = min(_MAX_USES, int(np.median([link.uses(self._study.picture(i).shape, ratio) for i in self._sample])))
        symbols = functools.cache(lambda index: coding.modulate(b"", settings[index], uses))

        def first_failure(draw: int, near: int) -> int:
            @functools.cache
            def fails(index: int) -> bool:
                if coding.budget(settings[index], uses) == 0:
                    return False
                return coding.deliver(symbols(index), settings[index], snrs_db=snrs_db, seed=_SEED + draw) is None

            # Most draws break close to the same setting, so bracket outward from there.
            low, high, step = near - 1, near, 1
            while low >= 0 and fails(low):
                low, high, step = max(-1, low - step), low, 2 * step
            while high < len(settings) and not fails(high):
                low, high, step = high, min(len(settings), high + step), 2 * step
            return bisect.bisect_left(range(len(settings)), True, low + 1, high, key=fails)

        near = first_failure(0, len(settings) // 2)
        failures = np.array(list(self._executor.map(functools.partial(first_failure, near=near), range(_DRAWS))))
        return np.mean(failures[:, None] <= np.arange(len(settings)), axis=0)
