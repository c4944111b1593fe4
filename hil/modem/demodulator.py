"""A stream to bursts whose headers have been read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

import phy
from hil.modem.acquisition import DEFAULT_MAX_OFFSET_HZ, Acquisition, Lock
from hil.modem.estimation import Estimate, estimate
from hil.modem.header import Header, NewerFormat
from hil.modem.transmitter import check_rate
from hil.modem.waveform import Waveform
from hil.stream import Stream, Tape
from hil.tuning import tune

# A preamble this clear was really sent, even if its header cannot be read.
_CERTAIN = 30.0
_STRETCH_PILOTS = 200
_AMPLE_SNR = 10.0  # a fade from far above this is no dropout


@dataclass(frozen=True, eq=False)
class Heard:
    start: int  # among the samples that were given
    time_s: float
    offset_hz: float
    header: Header | None
    estimate: Estimate  # of as many rows as there were samples for
    kept_snr: float  # of its worst stretch, over its header's


def equalise(found: Estimate, waveform: Waveform, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` data cells from row `first` on, and their noise variance: infinite for those that were cut off."""
    received, gains, disturbance = (
        values[first:].take(waveform.data_columns, axis=1).ravel()[:count]
        for values in (found.cells, found.response, found.disturbance)
    )
    inverse = 1 / (np.square(abs(gains)) + np.float32(1e-9) * found.disturbance.min() + np.float32(1e-35))
    missing = (0, count - len(received))
    return np.pad(received * gains.conj() * inverse, missing), np.pad(
        disturbance * inverse, missing, constant_values=np.inf
    )


class Demodulator:
    """`tuning` is as for `hil.tune`. A stream without a rate is taken to have the waveform's."""

    def __init__(
        self,
        samples: Any,
        waveform: str | Waveform,
        *,
        sample_rate_hz: Any = None,
        max_offset_hz: float = DEFAULT_MAX_OFFSET_HZ,
        **tuning: Any,
    ) -> None:
        self.waveform, stream = Waveform.of(waveform), Stream.of(samples, sample_rate_hz)
        self._stream = Stream.of(stream, stream.sample_rate_hz or self.waveform.sample_rate_hz)
        check_rate(self._stream.known_rate_hz, self.waveform)
        self._acquisition = Acquisition(self.waveform, max_offset_hz)
        self._tape = Tape(tune(self._stream, remove_dc=True, new_rate_hz=self.waveform.sample_rate_hz, **tuning))

    def __iter__(self) -> Iterator[Heard]:
        tape, length = self._tape, self.waveform.chirp_samples
        position = -length // 2  # an offset moves the first peak, perhaps to before the first sample
        while position < tape.fill(max(1, position + 1)):
            # Payloads are searched too: after a dropout, the next burst can begin before this one was to end.
            peaks, position = self._acquisition.candidates(tape, position)
            for lock in filter(None, (self._acquisition.lock(tape, peak) for peak in peaks)):
                if (heard := self._demodulate(lock)).header or lock.strength > _CERTAIN:
                    yield heard
            tape.forget(position - 2 * length)

    def _demodulate(self, lock: Lock) -> Heard:
        waveform = self.waveform
        found = estimate(self._cells(lock, waveform.header_rows), waveform)
        header_snr, kept_snr = found.snr, 0.0
        try:
            header = Header.decode(*equalise(found, waveform, 0, waveform.header_cells), waveform)
        except NewerFormat:
            self._stream.note("a burst is in the format of a newer Perilune; upgrade to read it")
            header = None
        if header:
            end = self._tape.fill(lock.window + waveform.samples(header.cells)) + waveform.grid.cyclic_prefix // 2
            there = (end - lock.window - 2 * waveform.chirp_samples) // waveform.row_samples
            found = estimate(
                self._cells(lock, int(np.clip(there, waveform.header_rows, waveform.rows(header.cells)))), waveform
            )
            if there >= waveform.rows(header.cells):
                kept_snr = found.worst_snr(-(-_STRETCH_PILOTS // len(waveform.pilot_columns))) / min(
                    header_snr, _AMPLE_SNR
                )
        time_s = lock.start / waveform.sample_rate_hz
        offset_hz = lock.offset_hz + found.cycles_per_row / waveform.grid.symbol_s
        return Heard(round(time_s * self._stream.known_rate_hz), time_s, offset_hz, header, found, kept_snr)

    def _cells(self, lock: Lock, rows: int) -> np.ndarray:
        waveform, grid = self.waveform, self.waveform.grid
        first = lock.window + 2 * waveform.chirp_samples
        samples = self._tape.read(first, first + rows * waveform.row_samples)
        centred = phy.dsp.turn(samples, (0, -lock.offset_hz / waveform.sample_rate_hz)).reshape(rows, -1)
        cells = fft.fft(centred[:, grid.cyclic_prefix :]).take(grid.subcarrier_offsets, axis=1)
        return cells * waveform.rotations[:rows].conj()
