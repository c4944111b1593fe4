"""A recording that disturbs a link."""

import functools
import math
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from scipy import fft

from phy import dsp
from phy.checks import SNR_LIMIT_DB, check_number, check_positive, settle
from phy.description import Described, data_field, fingerprint_of
from phy.ofdm import OFDM

MAX_SAMPLES = 2**22
_MAX_CELLS = 2**22
_PIECE_SAMPLES = 2**18


@dataclass(frozen=True)
class Interferer(Described):
    """Samples that are added at the receiver, from a random moment on for each block, and repeat when they run out.

    `sir_db` is the mean signal power over their mean power on a grid's subcarriers, or in an emulator's stream.
    The receiver knows that mean, and not where or when they strike.
    """

    samples: np.ndarray = data_field()
    _: KW_ONLY
    sample_rate_hz: float = field()
    sir_db: float = field()
    fingerprint: str = ""  # of the samples; always worked out anew

    def __post_init__(self) -> None:
        check_positive("sample_rate_hz", self.sample_rate_hz)
        check_number("sir_db", self.sir_db, -SNR_LIMIT_DB, SNR_LIMIT_DB)
        samples = np.array(self.samples, np.complex64)
        if samples.ndim != 1 or not 0 < len(samples) <= MAX_SAMPLES or not np.isfinite(samples).all():
            raise ValueError(f"an interferer is a row of 1 to {MAX_SAMPLES} finite samples; got shape {samples.shape}")
        samples.flags.writeable = False
        settle(self, samples=samples, fingerprint=fingerprint_of(samples))

    @property
    def power(self) -> float:
        return float(10 ** (-self.sir_db / 10))

    @functools.cached_property
    def _without_dc(self) -> np.ndarray:
        return self.samples - self.samples.mean()

    def resampled(self, rate_hz: float, start: float, count: int) -> np.ndarray:
        """`count` samples at `rate_hz` from that rate's position `start` on: without DC, at their own level."""
        step = self.sample_rate_hz / rate_hz
        interpolator, parts = _interpolator(step), [np.empty(0, np.complex64)]
        size = math.ceil(_PIECE_SAMPLES / max(step, 1))
        for done in range(0, count, size):
            first, part = (start + done) * step, min(size, count - done)
            span = np.arange(
                math.floor(first) - interpolator.reach, math.ceil(first + part * step) + interpolator.reach + 1
            )
            parts.append(interpolator.at(self._without_dc.take(span, mode="wrap"), first - span[0], step, part))
        return np.concatenate(parts)

    def power_within(self, rate_hz: float) -> float:
        """The mean power of `resampled`."""
        rate_hz = min(rate_hz, 2 * self.sample_rate_hz)
        return _mean_power(self.resampled(rate_hz, 0, math.ceil(len(self.samples) * rate_hz / self.sample_rate_hz)))

    @functools.lru_cache(maxsize=4)  # noqa: B019
    def cells(self, grid: OFDM) -> np.ndarray:
        """What it adds to successive OFDM symbols, (rows, subcarriers). A long recording's rows are thinned out."""
        rows = int(len(self.samples) / self.sample_rate_hz / grid.symbol_s)
        if not rows:
            raise ValueError(f"the interferer is shorter than one OFDM symbol, {1e6 * grid.symbol_s:.0f} µs")
        starts = np.arange(0, rows, -(-rows * grid.fft_size // _MAX_CELLS)) * (grid.fft_size + grid.cyclic_prefix)
        windows = np.array([self.resampled(grid.sample_rate_hz, start, grid.fft_size) for start in starts.tolist()])
        cells = fft.fft(windows)[:, grid.subcarrier_offsets]
        return cells * math.sqrt(self.power / _mean_power(cells))


_interpolator = functools.lru_cache(maxsize=4)(dsp.Interpolator)


def _mean_power(samples: np.ndarray) -> float:
    if not samples.any():
        raise ValueError("the interferer is silent apart from DC")
    return float(np.mean(abs(samples) ** 2, dtype=float))
