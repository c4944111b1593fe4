"""Every occurrence of a known signal, and the channel that they add up to."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import fft

import phy
from hil.modem.acquisition import DEFAULT_MAX_OFFSET_HZ
from hil.modem.demodulator import Demodulator
from hil.modem.estimation import DELAY_WINDOW
from hil.modem.waveform import Waveform
from hil.sounding.paths import Fit, fit_paths
from hil.sounding.references import Reference, named
from hil.sounding.search import Match, Search
from hil.stream import Stream, Tape
from hil.tuning import tune

_MAX_ROWS = 16  # of a header; the channel must stand still over them
_REACH_CELLS, _MARGIN_CELLS = 256, 16  # around the strongest path, in units of 1 / bandwidth


@dataclass(frozen=True)
class Occurrence:
    start: int  # among the samples that were given: of a burst, or of a reference after its prefix
    time_s: float
    offset_hz: float  # what was left after any `offset_hz` and `orbit`
    snr_db: float
    reference: str
    fit: Fit = field(repr=False)


@dataclass(frozen=True, eq=False)
class Sounding:
    occurrences: list[Occurrence]
    bandwidth_hz: float
    source: str

    @property
    def channel(self) -> phy.Recorded:
        """One snapshot for each occurrence, with its first path at delay zero."""
        if not self.occurrences:
            raise ValueError("the known signal was not found; check --reference or --waveform, --rate and --offset-hz")
        fits = [occurrence.fit for occurrence in self.occurrences]
        shape = (len(fits), max(len(fit.gains) for fit in fits))
        gains, delays_s = np.zeros(shape, complex), np.zeros(shape)
        for row, fit in enumerate(fits):
            order = fit.delays_s.argsort()
            gains[row, : len(order)], delays_s[row, : len(order)] = (
                fit.gains[order],
                fit.delays_s[order] - fit.delays_s.min(),
            )
        snr_db = 10 * math.log10(sum(fit.power for fit in fits) / sum(fit.error for fit in fits))
        return phy.Recorded(
            gains, delays_s, bandwidth_hz=self.bandwidth_hz, estimation_snr_db=snr_db, source=self.source
        )


def sound(
    samples: Any,
    reference: Reference | str | None = None,
    *,
    waveform: str | Waveform = "standard",
    sample_rate_hz: Any = None,
    max_offset_hz: float = DEFAULT_MAX_OFFSET_HZ,
    **tuning: Any,
) -> Sounding:
    """Find a `Reference`, one by name, or else bursts of `waveform`. `tuning` is as for `hil.tune`."""
    stream = Stream.of(samples, sample_rate_hz)
    source = stream.capture.path.name if stream.capture is not None and stream.capture.path.suffix else ""
    if reference is None:
        demodulator = Demodulator(stream, waveform, max_offset_hz=max_offset_hz, **tuning)
        return Sounding(list(_in_bursts(demodulator)), demodulator.waveform.grid.bandwidth_hz, source)
    references = named(reference) if isinstance(reference, str) else [reference]
    (low, high), rate_hz = references[0].band_hz, references[0].sample_rate_hz
    if stream.known_rate_hz != rate_hz and max(-low, high) > phy.dsp.PASSBAND * min(rate_hz, stream.known_rate_hz):
        raise ValueError(
            f"{references[0].name} is too wide to resample from {stream.known_rate_hz:g} S/s; record at {rate_hz:g}"
        )
    tape = Tape(tune(stream, remove_dc=True, new_rate_hz=rate_hz, **tuning))
    return Sounding(list(_of_references(tape, references, max_offset_hz, stream.known_rate_hz)), high - low, source)


def _in_bursts(demodulator: Demodulator) -> Iterator[Occurrence]:
    """Once a header is read, all its cells are known."""
    waveform, grid = demodulator.waveform, demodulator.waveform.grid
    window_s = (DELAY_WINDOW[0] * (prefix_s := grid.cyclic_prefix / grid.sample_rate_hz), DELAY_WINDOW[1] * prefix_s)
    edge = abs(grid.subcarrier_offsets).max()
    for heard in demodulator:
        if heard.header is None:
            continue
        known = np.ones((waveform.header_rows, grid.subcarriers), np.complex64)
        known[:, waveform.data_columns] = heard.header.symbols(waveform).reshape(len(known), -1)
        received, sent = np.zeros((2, 2 * edge + 1), complex)
        used = grid.subcarrier_offsets + edge
        received[used], sent[used] = (heard.estimate.cells[: len(known)] * known.conj())[:_MAX_ROWS].mean(axis=0), 1
        fit = fit_paths(received / math.sqrt(grid.fft_size**2 / grid.subcarriers), sent, grid.spacing_hz, window_s)
        yield Occurrence(
            heard.start, heard.time_s, heard.offset_hz, 10 * math.log10(heard.estimate.snr), waveform.name, fit
        )


def _of_references(
    tape: Tape, references: list[Reference], max_offset_hz: float, rate_hz: float
) -> Iterator[Occurrence]:
    searches, length = [Search(reference, max_offset_hz) for reference in references], len(references[0].as_sent)
    for start in itertools.count(-length // 2, searches[0].hop):
        if tape.fill(start + 1) <= start:
            return
        found = [
            (match, reference)
            for reference, search in zip(references, searches, strict=True)
            for match in search.matches(tape, start)
        ]
        for match, reference in sorted(found, key=lambda pair: pair[0]):
            whole = reference.prefix // 4 <= match.start <= tape.end - len(reference.samples)
            if whole and not any(
                abs(other.start - match.start) < length / 2 and other.likeness > match.likeness for other, _ in found
            ):
                fit = _measure(tape, reference, match)
                time_s = match.start / reference.sample_rate_hz + float(fit.delays_s[abs(fit.gains).argmax()])
                offset_hz, snr_db = match.offset * reference.sample_rate_hz, 10 * math.log10(fit.snr)
                yield Occurrence(round(time_s * rate_hz), time_s, offset_hz, snr_db, reference.name, fit)
        tape.forget(start - 2 * length)


def _measure(tape: Tape, reference: Reference, match: Match) -> Fit:
    if reference.prefix:
        return _fit(tape, reference, match, reference.prefix // 4, reference.prefix - reference.prefix // 4)
    # What surrounds the reference counts as noise, so a wide look is followed by one no wider than the paths.
    rate_hz, (low, high) = reference.sample_rate_hz, reference.band_hz
    reach, margin = (
        min(len(reference.samples) // 4, round(n * rate_hz / (high - low))) for n in (_REACH_CELLS, _MARGIN_CELLS)
    )
    delays = _fit(tape, reference, match, reach, reach).delays_s * rate_hz
    return _fit(tape, reference, match, *(min(reach, margin + max(0, round(side.max()))) for side in (-delays, delays)))


def _fit(tape: Tape, reference: Reference, match: Match, early: int, late: int) -> Fit:
    """Of the paths within so many samples of the match."""
    rate_hz, (low, high) = reference.sample_rate_hz, reference.band_hz
    # Any window inside a prefix holds each path's copy whole, only rotated.
    sent = np.roll(reference.samples, early) if reference.prefix else np.pad(reference.samples, (early, late))
    received = phy.dsp.turn(tape.read(match.start - early, match.start - early + len(sent)), (0, -match.offset))
    frequencies_hz = fft.fftshift(fft.fftfreq(len(sent), 1 / rate_hz))
    spectra = fft.fftshift(fft.fft([received, sent]), axes=1)[:, (frequencies_hz >= low) & (frequencies_hz <= high)]
    return fit_paths(spectra[0], spectra[1], rate_hz / len(sent), (-early / rate_hz, late / rate_hz))
