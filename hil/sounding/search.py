"""Finding a reference in a stream, over a range of carrier offsets."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, optimize

import phy
from hil.sounding.references import Reference
from hil.stream import Tape
from phy.checks import check_number

_FALSE_ALARM_LOG = 24.0  # noise matches this well once in e²⁴ tries
_MAX_OFFSETS = 4096
_MIN_BALANCE = 0.4  # of the two halves' gains; a signal that shares only a part of the reference fails it
_BLOCK_SAMPLES = 2**15


class Match(NamedTuple):
    start: int  # of the reference after its prefix
    offset: float  # cycles per sample
    likeness: float  # the share of the power in the band that the strongest path explains


class Search:
    def __init__(self, reference: Reference, max_offset_hz: float) -> None:
        check_number("max_offset_hz", max_offset_hz, 0)
        self._sent, self._prefix = reference.as_sent, reference.prefix
        self._length, rate_hz = len(self._sent), reference.sample_rate_hz
        self._size = max(_BLOCK_SAMPLES, 2 ** math.ceil(math.log2(6 * self._length)))
        self.hop = self._size - 3 * self._length
        self._step = self._size // (3 * self._length)  # bins; an offset half a step away loses 0.4 dB
        steps = round(min(max_offset_hz / rate_hz, 0.5) * self._size / self._step)
        if 2 * steps > _MAX_OFFSETS:
            most_hz = _MAX_OFFSETS / 2 * self._step / self._size * rate_hz
            raise ValueError(f"so long a reference can be searched over ±{most_hz:.0f} Hz; lower --max-offset-hz")
        self._shifts = self._step * np.arange(-steps, steps + 1)
        self._filter = fft.fft(self._sent / np.linalg.norm(self._sent), self._size).conj()
        frequencies_hz, (low, high) = fft.fftfreq(self._size, 1 / rate_hz), reference.band_hz
        self._band = (frequencies_hz >= low - max_offset_hz) & (frequencies_hz <= high + max_offset_hz)
        self._threshold = 1 - math.exp(-_FALSE_ALARM_LOG / (reference.cells * self._length / len(reference.samples)))

    def matches(self, tape: Tape, start: int) -> Iterator[Match]:
        """Those whose prefix begins within `hop` samples from `start` on."""
        length, lags = self._length, self._size - self._length
        spectrum = fft.fft(tape.read(start - length, start - length + self._size)) * self._band
        samples = fft.ifft(spectrum)
        energy = np.cumsum(np.square(abs(samples)), dtype=float)
        energy = energy[length - 1 : -1] - np.concatenate([[0], energy[: lags - 1]])
        best, shifts = np.zeros(lags, np.float32), np.zeros(lags, int)
        for shift in self._shifts:
            power = np.square(abs(fft.ifft(np.roll(spectrum, -shift) * self._filter, overwrite_x=True)[:lags]))
            shifts[power > best] = shift
            np.maximum(best, power, out=best)
        likeness = best / (energy + 1e-9 * energy.max() + 1e-30)
        # A reference that is sent back to back has peaks exactly its own length apart.
        alone = best == ndimage.maximum_filter1d(best * (likeness > self._threshold), 2 * (length * 7 // 8) + 1)
        for lag in length + np.flatnonzero((alone & (likeness > self._threshold))[length : length + self.hop]):
            products = samples[lag : lag + length] * self._sent.conj()
            offset = self._refine(products, shifts[lag] / self._size)
            if self._balanced(phy.dsp.turn(products, (0, -offset))):
                yield Match(start - length + int(lag) + self._prefix, offset, float(likeness[lag]))

    def _refine(self, products: np.ndarray, offset: float) -> float:
        def mismatch(steps: float) -> float:
            return -abs(phy.dsp.turn(products, (0, -offset - steps * self._step / self._size)).sum(dtype=complex))

        return float(
            offset
            + optimize.minimize_scalar(mismatch, bounds=(-1, 1), options={"xatol": 1e-3}).x * self._step / self._size
        )

    def _balanced(self, products: np.ndarray) -> bool:
        energy = np.cumsum(abs(self._sent) ** 2)
        first, second = (abs(half.sum()) for half in np.split(products, [energy.searchsorted(energy[-1] / 2)]))
        return bool(min(first, second) > _MIN_BALANCE * max(first, second))
