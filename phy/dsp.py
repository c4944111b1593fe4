"""Delaying, filtering and turning blocks of complex64 samples. Callers keep the history between blocks."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from phy.checks import check_number
from phy.kernels import streaming
from phy.kernels.build import aligned_zeros, contiguous

# A windowed sinc that reaches this far each way is right to −70 dB within this share of the sample rate.
REACH, PASSBAND = 16, 0.42
_KAISER_BETA = 7.6
_PHASES = 128
MAX_DECIMATION = 1024
_MAX_BLOCK = 2 ** (63 - streaming.POSITION_BITS)


def windowed_sinc(lags: np.ndarray) -> np.ndarray:
    """The weight of a sample `lags` away from the point that is interpolated."""
    inside = np.maximum(1 - (lags / REACH) ** 2, 0)
    return np.where(
        inside > 0, np.sinc(lags) * special.i0(_KAISER_BETA * np.sqrt(inside)) / special.i0(_KAISER_BETA), 0
    )


class Interpolator:
    """Samples between samples. With `decimation` above 1 it first narrows the band by that factor.

    >>> tone = np.exp(0.5j * np.arange(100))
    >>> (np.angle(Interpolator().at(tone / tone[40], 40.25, 1.5, 3)) / 0.5).round(2)
    array([0.25, 1.75, 3.25], dtype=float32)
    """

    def __init__(self, decimation: float = 1.0) -> None:
        check_number("the ratio of sample rates", decimation, 1 / MAX_DECIMATION, MAX_DECIMATION)
        stretch = max(1.0, decimation)
        self.reach = 8 * math.ceil(REACH * stretch / 8)  # samples that must lie on either side of a position
        phases = math.ceil(_PHASES / stretch)
        lags = np.arange(1 - self.reach, self.reach + 1) - np.arange(phases + 1)[:, None] / phases
        weights = (windowed_sinc(lags / stretch) / stretch).repeat(2, axis=1)
        self._table = aligned_zeros(2 * weights[1:].size, np.float32).reshape(phases, 2, -1)
        self._table[:, 0], self._table[:, 1] = weights[:-1], np.diff(weights, axis=0)

    def at(self, samples: ArrayLike, first: float, step: float, count: int) -> np.ndarray:
        """The signal at the positions first + i · step, for i below `count`."""
        samples, out = contiguous(samples, np.complex64), np.empty(count, np.complex64)
        start, stride = (round(value * 2**streaming.POSITION_BITS) for value in (first + 1 - self.reach, step))
        end = ((start + (count - 1) * stride) >> streaming.POSITION_BITS) + 2 * self.reach
        if count and not (start >= 0 and stride >= 0 and end <= len(samples) < _MAX_BLOCK):
            raise ValueError(f"positions must rise, and lie {self.reach} samples inside a block of under {_MAX_BLOCK}")
        streaming.interpolate(samples.view(np.float32), self._table, start, stride, out.view(np.float32))
        return out


def varying_filter(samples: ArrayLike, taps: ArrayLike, step: int) -> np.ndarray:
    """A "valid" convolution whose taps (rows, lags) move in a line from each row to the next over `step` outputs."""
    samples, reversed_taps = contiguous(samples, np.complex64), contiguous(np.asarray(taps)[:, ::-1], np.complex64)
    out = np.empty(len(samples) - reversed_taps.shape[1] + 1, np.complex64)
    if (len(reversed_taps) - 1) * step < len(out):
        raise ValueError(f"{len(reversed_taps)} rows of taps, {step} samples apart, do not cover {len(out)} samples")
    streaming.varying_filter(samples.view(np.float32), reversed_taps, step, out.view(np.float32))
    return out


def turn(samples: ArrayLike, cycles: Sequence[float] | np.ndarray, gains: tuple[float, float] = (1, 1)) -> np.ndarray:
    """samples[n] · exp(2πj · (cycles[0] + cycles[1]·n + cycles[2]·n²)), under a gain that moves between two values."""
    samples = contiguous(samples, np.complex64)
    turns = np.array([round(math.remainder(value, 1) * 2**64) % 2**64 for value in (*cycles, 0)[:3]], np.uint64)
    out, gain_step = np.empty_like(samples), (gains[1] - gains[0]) / max(1, len(samples))
    streaming.turn(samples, turns, np.float32(gains[0]), np.float32(gain_step), out)
    return out
