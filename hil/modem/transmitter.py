"""A file or a picture to samples."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import fft

from hil.capture import Annotation
from hil.modem.files import file_bursts
from hil.modem.header import Header
from hil.modem.pictures import picture_bursts
from hil.modem.waveform import Waveform, interleaver
from hil.names import parse_hertz
from hil.stream import Stream, silence
from hil.tuning import tune
from phy.checks import check_number, whole

DEFAULT_BACKOFF_DB = 14.0  # a Gaussian sample passes full scale once in 10¹¹
MAX_AMPLITUDE = 0.98
MIN_OVERSAMPLING = 1.25
_MAX_BURSTS = 10**6


@dataclasses.dataclass(eq=False)
class Transmitted(Stream):
    """Each burst is an annotation. `peak` is the largest magnitude of the samples that have been read."""

    peak: float = 0.0

    def __iter__(self) -> Iterator[np.ndarray]:
        for chunk in super().__iter__():
            self.peak = max(self.peak, float(abs(chunk).max()))
            yield chunk


def transmit(
    payload: Any,
    waveform: str | Waveform = "standard",
    *,
    modulation: str = "qpsk",
    code_rate: Any = "1/2",
    link: Any = None,
    snr_db: float | None = None,
    ratio: float | None = None,
    repeats: int = 1,
    gap_s: float = 1e-3,
    backoff_db: float = DEFAULT_BACKOFF_DB,
    sample_rate_hz: Any = None,
) -> Transmitted:
    """Bytes on `modulation` and `code_rate`; or a picture through `link`, encoded for `snr_db` and `ratio`.

    The whole message is sent `repeats` times, with `gap_s` of silence around each burst. A burst's mean power is
    `backoff_db` below full scale, or lower if its peak would otherwise clip.
    """
    waveform = Waveform.of(waveform)
    check_number("gap_s", gap_s, 0, 60)
    check_number("backoff_db", backoff_db, 0, 100)
    if isinstance(payload, bytes | bytearray | memoryview):
        headers, symbols = file_bursts(bytes(payload), waveform, modulation, code_rate)
    elif np.ndim(payload) in (2, 3):
        headers, symbols = picture_bursts(payload, waveform, link, snr_db, ratio)
    else:
        raise TypeError(f"a payload is bytes, or a picture as an array; got {type(payload).__name__}")
    repeats = whole("repeats", repeats, 1, _MAX_BURSTS // len(headers))
    headers = [
        dataclasses.replace(h, repeats_left=min(255, left)) for left in reversed(range(repeats)) for h in headers
    ]
    rate_hz = waveform.sample_rate_hz if sample_rate_hz is None else parse_hertz("the sample rate", sample_rate_hz)
    check_rate(rate_hz, waveform)
    # The signal between two samples can be higher than either.
    limit = MAX_AMPLITUDE if rate_hz == waveform.sample_rate_hz else MAX_AMPLITUDE * 0.8
    gap = round(gap_s * waveform.sample_rate_hz)
    starts = list(itertools.accumulate((waveform.samples(h.cells) + gap for h in headers), initial=gap))

    def bursts() -> Iterator[np.ndarray]:
        yield from silence(gap)
        for header in headers:
            samples = modulate(waveform, header, symbols(header.index)) * np.float32(10 ** (-backoff_db / 20))
            yield samples * np.float32(min(1, limit / abs(samples).max()))
            yield from silence(gap)

    labels = ({"core:label": f"burst {header.index + 1} of {header.count}"} for header in headers)
    notes = list(map(Annotation, starts, (np.diff(starts) - gap).tolist(), labels))
    stream = tune(Stream(bursts(), waveform.sample_rate_hz, annotations=notes, length=starts[-1]), new_rate_hz=rate_hz)
    return Transmitted(stream, rate_hz, annotations=stream.annotations, length=stream.length)


def check_rate(rate_hz: float, waveform: Waveform) -> None:
    if rate_hz < (least_hz := MIN_OVERSAMPLING * waveform.grid.bandwidth_hz):
        raise ValueError(
            f"the {waveform.name} waveform needs {least_hz / 1e6:g} MS/s or more, not {rate_hz / 1e6:g}; "
            "check --rate and --waveform"
        )


def modulate(waveform: Waveform, header: Header, payload: np.ndarray) -> np.ndarray:
    """One burst at unit power. Pilots, and the cells after the payload, are 1 before they are turned."""
    grid, rows = waveform.grid, waveform.rows(header.cells)
    data = np.ones(rows * len(waveform.data_columns), np.complex64)
    data[: waveform.header_cells + len(payload)] = np.concatenate(
        [header.symbols(waveform), payload[interleaver(len(payload))[0]]]
    )
    cells = np.ones((rows, grid.subcarriers), np.complex64)
    cells[:, waveform.data_columns] = data.reshape(rows, -1)
    spectrum = np.zeros((rows, grid.fft_size), np.complex64)
    spectrum[:, grid.subcarrier_offsets] = cells * waveform.rotations[:rows] / math.sqrt(grid.subcarriers)
    # Sionna's modulator does the same, after the seconds that TensorFlow takes to load.
    samples = fft.ifft(spectrum, norm="forward", overwrite_x=True)
    body = np.hstack([samples[:, grid.fft_size - grid.cyclic_prefix :], samples])
    return np.concatenate([waveform.chirp, waveform.chirp.conj(), body.ravel()])
