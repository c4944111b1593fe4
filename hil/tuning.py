"""Bringing a signal to the centre of a stream, at the rate that is wanted."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

import phy
from hil.names import parse_hertz
from hil.stream import Stream, Tape
from phy.checks import check_number

_DC_MEMORY_SAMPLES = 2**20
_PIECE_S = 0.1  # over which a pass's phase is a parabola
_MAX_BLOCK = 2**17


def tune(
    samples: Any,
    *,
    sample_rate_hz: Any = None,
    remove_dc: bool = False,
    mirrored: bool = False,
    offset_hz: float = 0.0,
    orbit: "phy.Pass | None" = None,
    new_rate_hz: Any = None,
) -> Stream:
    """In this order: remove DC, undo a mirrored spectrum, move `offset_hz` to the centre, take out the Doppler shift
    of an `orbit` that starts with the first sample, and resample."""
    stream = Stream.of(samples, sample_rate_hz)
    chunks: Iterable[np.ndarray] = _without_dc(stream) if remove_dc else stream
    if mirrored:
        chunks = map(np.conj, chunks)
    if offset_hz or orbit:
        check_number("offset_hz", offset_hz, -stream.known_rate_hz / 2, stream.known_rate_hz / 2)
        if orbit and len(stream.segments) > 1:
            raise ValueError("the capture has several segments, so its time is not continuous and no orbit applies")
        span_s = np.linspace(0, (stream.length or 0) / stream.known_rate_hz, 100)
        if orbit and (highest_deg := orbit.at(span_s).elevation_deg.max()) < -1:
            below = f"the satellite is {-highest_deg:.0f}° below the horizon; check --station, and that --start is UTC"
            if stream.length:
                raise ValueError(below)
            stream.note(below)
        chunks = _shifted(chunks, stream.known_rate_hz, offset_hz, orbit)
    rate_hz, ratio = stream.sample_rate_hz if new_rate_hz is None else parse_hertz("the new rate", new_rate_hz), 1.0
    if rate_hz is not None and rate_hz != stream.sample_rate_hz:
        ratio = rate_hz / stream.known_rate_hz
        check_number("the ratio of sample rates", ratio, 1 / phy.dsp.MAX_DECIMATION, phy.dsp.MAX_DECIMATION)
        chunks = _resampled(chunks, Fraction(stream.known_rate_hz) / Fraction(rate_hz))

    def moved(part: Any, **changes: Any) -> Any:
        return dataclasses.replace(part, start=round(part.start * ratio), count=round(part.count * ratio), **changes)

    segments = [
        moved(
            s,
            center_frequency_hz=s.center_frequency_hz and s.center_frequency_hz + offset_hz,
            global_index=s.global_index and round(s.global_index * ratio),
        )
        for s in stream.segments
    ]
    if orbit and orbit.datetime:
        segments[0] = dataclasses.replace(segments[0], datetime=orbit.datetime)
    annotations = [*map(moved, stream.annotations)]
    if mirrored or (offset_hz and not stream.center_frequency_hz):  # their frequency edges no longer hold
        annotations = [a.without_frequencies() for a in annotations]
    length = stream.length and math.ceil(stream.length * ratio)
    return Stream(chunks, rate_hz, segments, annotations, stream.fields, length, notes=stream.notes)


def parabola(values: np.ndarray, count: int) -> np.ndarray:
    """The coefficients of 1, n and n² through `values` at n = 0, count / 2 and count."""
    first, middle, last = values
    return np.array([first, (4 * middle - 3 * first - last) / count, 2 * (first - 2 * middle + last) / count**2])


def _without_dc(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    level, weight = 0j, 0.0
    for chunk in filter(len, chunks):
        weight = weight * math.exp(-len(chunk) / _DC_MEMORY_SAMPLES) + len(chunk)
        level += (complex(chunk.sum()) - level * len(chunk)) / weight
        yield chunk - np.complex64(level)


def _shifted(chunks: Iterable[np.ndarray], rate_hz: float, offset_hz: float, orbit: Any) -> Iterator[np.ndarray]:
    position, size = 0, max(1, int(_PIECE_S * rate_hz))
    for chunk in chunks:
        for piece in (chunk[start : start + size] for start in range(0, len(chunk), size)):
            cycles = -offset_hz / rate_hz * np.array([position, 1, 0])
            if orbit:
                times_s = (position + len(piece) * np.array([0, 0.5, 1])) / rate_hz
                cycles += parabola(orbit.at(times_s).delay_s * orbit.carrier_hz, len(piece))
            yield phy.dsp.turn(piece, cycles)
            position += len(piece)


def _resampled(chunks: Iterable[np.ndarray], step: Fraction) -> Iterator[np.ndarray]:
    interpolator, tape, done = phy.dsp.Interpolator(float(step)), Tape(chunks), 0
    reach = interpolator.reach + 1
    while True:
        position = done * step
        end = tape.fill(math.ceil(position + step) + reach)
        count = min(
            math.ceil((end - (0 if tape.ended else reach) - position) / step),
            math.ceil(_MAX_BLOCK / max(float(step), 1)),
        )
        if count <= 0:
            return
        start = math.floor(position) - reach
        window = tape.read(start, math.ceil(position + (count - 1) * step) + reach)
        yield interpolator.at(window, float(position - start), float(step), count)
        tape.forget(start)
        done += count
