"""Finding preambles.

A carrier offset only moves a chirp's correlation peak: early for the rising chirp, and late for the falling one. So one
correlation searches every offset, and the distance between the two peaks measures it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

import phy
from hil.modem.waveform import Waveform
from hil.stream import Tape
from phy.checks import check_number

DEFAULT_MAX_OFFSET_HZ = 50e3
# Over the mean power of the correlation nearby. Noise passes the first in 10⁷ tries, and both in 10¹⁴.
_THRESHOLD = 16.0
_TAP_THRESHOLD = 6.0
_BLOCK_SAMPLES = 2**15
_PARTS = 4  # of a chirp's length, for which a peak and a mean are kept


@dataclass(frozen=True)
class Lock:
    start: int  # of the burst, on its strongest path
    window: int  # where the FFT windows should take the burst to start
    offset_hz: float
    strength: float  # the weaker chirp's peak over the mean nearby


class Acquisition:
    def __init__(self, waveform: Waveform, max_offset_hz: float) -> None:
        check_number("max_offset_hz", max_offset_hz, 0, waveform.grid.bandwidth_hz / 4)
        self._waveform, self._length = waveform, waveform.chirp_samples
        self._hz_per_sample = waveform.chirp_slope * waveform.sample_rate_hz
        self._reach = math.ceil(2 * max_offset_hz / self._hz_per_sample) + 2 * waveform.grid.cyclic_prefix
        self._size = 4 * self._length
        self._filters = fft.fft([waveform.chirp, waveform.chirp.conj()], self._size).conj()

    def candidates(self, tape: Tape, start: int) -> tuple[list[int], int]:
        """Peaks of the rising chirp from `start` on, in what has arrived; and where to go on."""
        length, part, hop = self._length, self._length // _PARTS, self._size - self._length
        waiting = tape.fill(start + 3 * length) - start - (0 if tape.ended else 2 * length)
        parts = min(
            -(-waiting // part) if tape.ended else waiting // part,
            (_BLOCK_SAMPLES // hop + 1) * hop // part - 2 * _PARTS,
        )
        lags = (parts + 2 * _PARTS) * part
        samples = np.zeros(-(-lags // hop) * hop + length, np.complex64)
        samples[: lags + length] = tape.read(start - length, start + lags)
        spectra = fft.fft(sliding_window_view(samples, self._size)[::hop])
        spectra *= self._filters[0]
        power = np.square(abs(fft.ifft(spectra, overwrite_x=True)[:, :hop])).ravel()[:lags].reshape(-1, part)
        peaks, means = (
            sliding_window_view(values, 2 * _PARTS + 1) for values in (power.max(axis=1), power.mean(axis=1))
        )
        floor = np.maximum(means[:, :_PARTS].mean(axis=1), means[:, _PARTS + 1 :].mean(axis=1))
        found = np.flatnonzero((peaks.argmax(axis=1) == _PARTS) & (peaks[:, _PARTS] > _THRESHOLD * floor))
        return [start + int(index * part + power[index + _PARTS].argmax()) for index in found], start + parts * part

    def lock(self, tape: Tape, peak: int) -> Lock | None:
        """Time and frequency, if a falling chirp follows the rising one at `peak`."""
        prefix, rate_hz = self._waveform.grid.cyclic_prefix, self._waveform.sample_rate_hz
        reach = max(self._reach, self._length // 4)
        rising, falling = self._profiles(tape, peak, reach, 0)
        weaker, stronger = sorted(
            abs(profile[reach - self._reach :][: 2 * self._reach]).max() ** 2 for profile in (rising, falling)
        )
        if not weaker > max(_THRESHOLD, stronger / 16):
            return None
        shift = _shift(rising, falling) / 2
        start, offset_hz = peak + round(shift), shift * self._hz_per_sample
        # With the peaks on top of each other, the interpolation between samples has no bias.
        rising, falling = self._profiles(tape, start, reach, offset_hz / rate_hz)
        offset_hz += _shift(rising, falling) / 2 * self._hz_per_sample
        power = ((abs(rising) ** 2 + abs(falling) ** 2) / 2)[reach - prefix : reach + prefix + 1]
        window = start - prefix + _best_window(np.where(power > _TAP_THRESHOLD, power, 0), prefix)
        return Lock(start - prefix + int(power.argmax()), window, offset_hz, float(weaker))

    def _profiles(self, tape: Tape, start: int, reach: int, offset: float) -> np.ndarray:
        """Both chirps' correlations within `reach` of where they would be, over the root of their usual power."""
        length = self._length
        samples = phy.dsp.turn(tape.read(start - reach, start + 2 * length + reach), (0, -offset))
        spectra = fft.fft([samples[: length + 2 * reach], samples[length:]], self._size) * self._filters
        profiles = fft.ifft(spectra, overwrite_x=True)[:, : 2 * reach + 1]
        power = abs(profiles) ** 2
        return profiles / np.sqrt(np.median(power, axis=1).max() / math.log(2) + 1e-6 * power.max() + 1e-30)


def _shift(rising: np.ndarray, falling: np.ndarray) -> float:
    """How much later the second profile is. Multipath gives both the same shape."""

    def paths(profile: np.ndarray) -> np.ndarray:
        power = abs(profile) ** 2
        return profile * (np.convolve(power > max(_TAP_THRESHOLD, power.max() / 100), np.ones(5), "same") > 0)

    size = fft.next_fast_len(2 * len(rising))
    match = abs(fft.ifft(fft.fft(paths(falling), size) * fft.fft(paths(rising), size).conj()))
    best = int(match.argmax())
    before, top, after = match.take([best - 1, best, best + 1], mode="wrap")
    return float((best + size // 2) % size - size // 2 + (after - before) / (2 * (2 * top - before - after) + 1e-30))


def _best_window(power: np.ndarray, prefix: int) -> int:
    """The delay to call zero, so that the paths lie within the prefix, with room for the clock to drift."""
    inside = np.arange(-2 * prefix, 2 * prefix + 1) / prefix
    outside = np.maximum(-inside, inside - 1)
    cost = np.maximum(outside, 0) + 0.02 * np.maximum(outside + 0.2, 0) + 1e-4 * abs(inside - 0.4)
    return 2 * prefix - int(np.correlate(cost, power, "valid").argmin())
