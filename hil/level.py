"""How strong and how wide a signal is, which an SNR refers to."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from hil.capture import Capture

SURVEY_SAMPLES = 2**22
_PIECE_SAMPLES, _RUN_PIECES = 1024, 64
_BINS, _MIN_BINS = 8192, 8
_OCCUPIED = 0.99
_FRAME_CELLS = 64  # independent values in a frame whose power says whether a burst is on
_QUIET = 0.2  # of the power within bursts


@dataclass(frozen=True, eq=False)
class Level:
    within_bursts: np.ndarray  # samples, without DC
    bandwidth_hz: float | None  # None for a tone

    @property
    def power(self) -> float:
        return float(np.mean(abs(self.within_bursts) ** 2, dtype=float))


def measure(capture: Capture, rate_hz: float) -> Level | None:
    """None if the samples are constant."""
    samples = capture.read() if len(capture) <= SURVEY_SAMPLES else np.concatenate(list(_around_bursts(capture)))
    if (samples == samples[0]).all():
        return None
    samples = samples[(samples != 0).argmax() :]
    samples -= np.complex64(samples.mean(dtype=complex))
    bins = min(_BINS, len(samples))
    padded = np.pad(samples, (0, 0) if bins < _BINS else (bins // 2, bins))
    frames = np.lib.stride_tricks.sliding_window_view(padded, bins)[:: max(1, bins // 2)]
    window = np.sin(np.pi * (np.arange(bins, dtype=np.float32) + 0.5) / bins)  # its squares add up to 1
    if not (spectrum := (abs(fft.fft(frames * window)) ** 2).sum(axis=0, dtype=float)).any():
        return None
    low, high = occupied(fft.fftshift(spectrum))
    share = min(1.0, (high - low) / bins)
    bandwidth_hz = share * rate_hz if high - low >= _MIN_BINS else None
    frame = min(len(samples), round(_FRAME_CELLS / share) if bandwidth_hz else _FRAME_CELLS)
    frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
    loud = _loud(np.mean(abs(frames) ** 2, axis=1, dtype=float))
    inner = ndimage.binary_erosion(loud, border_value=1)  # a burst's first and last frames are partly silence
    return Level(frames[inner if inner.any() else loud].ravel(), bandwidth_hz)


def occupied(spectrum: np.ndarray) -> tuple[float, float]:
    """The edges, in bins, of the band with 99% of the power, widened by 1% so that a flat band is found whole."""
    shares = np.concatenate([[0], np.cumsum(spectrum) / spectrum.sum()])
    low, high = np.interp([(1 - _OCCUPIED) / 2, (1 + _OCCUPIED) / 2], shares, np.arange(len(shares)))
    margin = (high - low) * (1 / _OCCUPIED - 1) / 2
    return float(low - margin), float(high + margin)


def _loud(power: np.ndarray) -> np.ndarray:
    """Which frames are within bursts. It starts from the strongest that last, so that a rare burst beats long noise."""
    level = ndimage.median_filter(power, 5, mode="nearest").max() or power.max()
    loud = power >= _QUIET * level
    while ((wider := loud | (power >= _QUIET * power[loud].mean())) != loud).any():
        loud = wider
    return loud


def _around_bursts(capture: Capture) -> Iterator[np.ndarray]:
    """Up to `SURVEY_SAMPLES` from runs of samples that hold a burst, spread along all such runs."""
    run, energies, sums = _PIECE_SAMPLES * _RUN_PIECES, [], []
    for chunk in capture.chunks(run, count=len(capture) // _PIECE_SAMPLES * _PIECE_SAMPLES):
        pieces = chunk.reshape(-1, _PIECE_SAMPLES)
        energies.append(np.einsum("ij,ij->i", pieces.view(np.float32), pieces.view(np.float32)))
        sums.append(pieces.sum(axis=1))
    power, means = np.concatenate(energies) / _PIECE_SAMPLES, np.concatenate(sums) / _PIECE_SAMPLES
    dc = means.mean(dtype=complex)
    loud = _loud(np.maximum(0, power - 2 * (means * dc.conjugate()).real + abs(dc) ** 2))
    runs = np.unique(np.flatnonzero(ndimage.binary_dilation(loud)) // _RUN_PIECES)
    for index in runs[np.unique(np.linspace(0, len(runs) - 1, SURVEY_SAMPLES // run).round().astype(int))]:
        yield capture.read(int(index) * run, run)
