"""Time and energy of one frame: Section V of the DynaSC paper."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

BANDWIDTH_HZ = 3e6


@dataclass(frozen=True)
class Computing:
    """Both ends' seconds for one frame, as a polynomial in δ: linear in the kept tokens, and square in attention."""

    coefficients: tuple[float, ...] = (0.0,)  # lowest power first

    def seconds(self, keep: Any) -> Any:
        return np.polynomial.polynomial.polyval(keep, self.coefficients)

    @classmethod
    def measure(cls, work: Callable[[float], Any], *, degree: int = 2, rounds: int = 5) -> "Computing":
        """Fitted to the least time that `work` takes at each of several δ."""
        keeps, times = np.linspace(0.1, 1, 7), np.empty((rounds, 7))
        for place in np.ndindex(times.shape):
            began = time.perf_counter()
            work(float(keeps[place[1]]))
            times[place] = time.perf_counter() - began
        return cls(tuple(np.polynomial.polynomial.polyfit(keeps, times.min(axis=0), degree).tolist()))


def transmission_s(bits: Any, snr: Any, bandwidth_hz: float = BANDWIDTH_HZ) -> Any:
    """Eq. 19, at the capacity of a linear `snr`."""
    return bits / (bandwidth_hz * np.log2(1 + snr))


def chance_of_saving_time(
    saved_bits: float, computing_s: float, snr_db: Any, *, k_factor: float = 5.0, bandwidth_hz: float = BANDWIDTH_HZ
) -> Any:
    """Proposition 2: how often sending `saved_bits` fewer makes up for `computing_s` more, under Rician fading.

    That is P(γ < e^G − 1) with G = ln 2 · saved bits / (bandwidth · computing time): one minus Marcum's Q function.

    >>> round(float(chance_of_saving_time(16_000, 0.01, 0)), 3)
    0.151
    """
    if saved_bits < 0 and computing_s < 0:  # the same contest, from the other side
        return 1 - chance_of_saving_time(
            -saved_bits, -computing_s, snr_db, k_factor=k_factor, bandwidth_hz=bandwidth_hz
        )
    if saved_bits <= 0 or computing_s <= 0:
        return np.full(np.shape(snr_db), float(saved_bits > 0 or computing_s < 0))
    threshold = math.expm1(min(700, math.log(2) * saved_bits / (bandwidth_hz * computing_s))) / 10 ** (
        np.asarray(snr_db) / 10
    )
    return (
        (threshold > 1) * 1.0
        if math.isinf(k_factor)
        else stats.ncx2.cdf(2 * (k_factor + 1) * np.minimum(threshold, 1e3), 2, 2 * k_factor)
    )


def crossing(x: Any, above: Any) -> float:
    """The highest x at which `above`, interpolated, changes sign; NaN if it never does."""
    x, above = np.asarray(x, float)[np.argsort(x)], np.asarray(above, float)[np.argsort(x)]
    changes = np.flatnonzero((above[:-1] < 0) != (above[1:] < 0))
    if not len(changes):
        return math.nan
    at = changes[-1]
    return float(x[at] + (x[at + 1] - x[at]) * above[at] / (above[at] - above[at + 1]))
