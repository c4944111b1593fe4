"""How strong and how wide a signal is, which an SNR refers to."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from hil.capture import Capture
from hil.survey import pieces

SURVEY_SAMPLES = 2**22
_PIECE_SAMPLES = 2**15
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
    """From `SURVEY_SAMPLES` spread along the capture. None if they are constant."""
    count = 1 if len(capture) <= SURVEY_SAMPLES else SURVEY_SAMPLES // _PIECE_SAMPLES
    samples = np.nan_to_num(
        np.concatenate([part for _, part in pieces(capture, count, SURVEY_SAMPLES)]), posinf=0, neginf=0
    )
    if (samples == samples[0]).all():
        return None
    samples -= np.complex64(samples.mean(dtype=complex))
    bins = min(_BINS, len(samples))
    padded = np.pad(samples, (0, 0) if bins < _BINS else (bins // 2, bins))
    frames = np.lib.stride_tricks.sliding_window_view(padded, bins)[:: max(1, bins // 2)]
    window = np.sin(np.pi * (np.arange(bins, dtype=np.float32) + 0.5) / bins)  # its squares add up to 1
    low, high = occupied(fft.fftshift((abs(fft.fft(frames * window)) ** 2).sum(axis=0, dtype=float)))
    share = min(1.0, (high - low) / bins)
    bandwidth_hz = share * rate_hz if high - low >= _MIN_BINS else None
    return Level(_within_bursts(samples, round(_FRAME_CELLS / share) if bandwidth_hz else _FRAME_CELLS), bandwidth_hz)


def occupied(spectrum: np.ndarray) -> tuple[float, float]:
    """The edges, in bins, of the band with 99% of the power, widened by 1% so that a flat band is found whole."""
    shares = np.concatenate([[0], np.cumsum(spectrum) / spectrum.sum()])
    low, high = np.interp([(1 - _OCCUPIED) / 2, (1 + _OCCUPIED) / 2], shares, np.arange(len(shares)))
    margin = (high - low) * (1 / _OCCUPIED - 1) / 2
    return float(low - margin), float(high + margin)


def _within_bursts(samples: np.ndarray, frame: int) -> np.ndarray:
    frame = min(frame, len(samples))
    frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
    power = np.mean(abs(frames) ** 2, axis=1, dtype=float)
    active = power >= 0
    while ((louder := active & (power >= _QUIET * power[active].mean())) != active).any():
        active = louder
    # A burst's first and last frames are partly silence.
    inner = ndimage.binary_erosion(active, border_value=1)
    return frames[inner if inner.any() else active].ravel()
