"""The emulator's stages in order, and the levels that they refer to."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import fft

import phy
from hil import level
from hil.capture import Annotation, Segment
from hil.emulator.fading import Fading
from hil.emulator.flight import Flight
from hil.emulator.radio import Radio
from hil.stream import Stream, Tape, as_capture, silence
from phy.checks import SNR_LIMIT_DB, check_number, check_positive, whole

_BLOCK_S, _BLOCK_LIMITS = 0.01, (256, 2**16)
_MAX_DELAY_S, _HORIZON_DEG = 10.0, -1e-3


@dataclasses.dataclass(eq=False)
class Emulated(Stream):
    """The output, with the input's level and width, where anything referred to them."""

    signal_power_db: float | None = None
    bandwidth_hz: float | None = None


def emulate(
    samples: Any,
    channel: Any = None,
    *,
    sample_rate_hz: Any = None,
    snr_db: float | None = None,
    amplifier: phy.Amplifier | None = None,
    antenna: int = 0,
    redraw_s: float | None = None,
    orbit: phy.Pass | None = None,
    cfo_hz: float = 0.0,
    drift_hz_per_s: float = 0.0,
    clock_ppm: float = 0.0,
    interferer: phy.Interferer | None = None,
    interferer_offset_hz: float = 0.0,
    signal_power_db: float | None = None,
    bandwidth_hz: float | None = None,
    seed: int = 0,
    **radio: Any,
) -> Emulated:
    """Samples through an amplifier, a channel, an orbit, an interferer, noise and a receiver's hardware.

    `samples` is whatever `Stream.of` takes. `snr_db` is the signal's DC-free power within bursts over the noise in
    its occupied bandwidth, at the first sample of an orbit. Both are measured unless `signal_power_db` and
    `bandwidth_hz` give them. `clock_ppm` is how fast the receiver's clock runs. `radio` has the fields of `Radio`.

    >>> tone = emulate(np.ones(1000), sample_rate_hz=1e3, cfo_hz=250).read()
    >>> tone[:3].round(3) + 0
    array([ 1.+0.j,  0.+1.j, -1.+0.j], dtype=complex64)
    """
    stream, hardware = Stream.of(samples, sample_rate_hz), Radio(**radio)
    rate_hz, seed = stream.known_rate_hz, whole("seed", seed, 0, 2**53)
    channel = (
        phy.AWGN() if channel is None else channel if isinstance(channel, phy.Channel) else phy.SionnaChannel(channel)
    )
    antenna = whole("antenna", antenna, 0, channel.rx_antennas - 1)
    check_number("snr_db", snr_db or 0, -SNR_LIMIT_DB, SNR_LIMIT_DB)
    check_number("cfo_hz", cfo_hz)
    check_number("interferer_offset_hz", interferer_offset_hz, -rate_hz / 2, rate_hz / 2)
    check_number("drift_hz_per_s", drift_hz_per_s)
    check_number("clock_ppm", clock_ppm, -1e4, 1e4)
    check_number("delay_s", channel.delay_s, 0, _MAX_DELAY_S)
    if redraw_s is not None:
        check_number("redraw_s", redraw_s, 1 / rate_hz)
    if orbit and (elevation_deg := orbit.at(0).elevation_deg) < _HORIZON_DEG:
        raise ValueError(
            f"the satellite is {-elevation_deg:.1f}° below the horizon at the start; check --start or --after-s"
        )

    needs_band = snr_db is not None or channel.band_hz < rate_hz
    needs_power = bool(snr_db is not None or amplifier or interferer or hardware.dc_db is not None)
    chunks: Iterable[np.ndarray] = stream
    found = None
    if (needs_power and signal_power_db is None) or (needs_band and bandwidth_hz is None):
        found, chunks = _survey(stream)
        if signal_power_db is None:
            signal_power_db = 10 * math.log10(found.power)
        if (bandwidth_hz := bandwidth_hz or found.bandwidth_hz) is None and snr_db is not None:
            raise ValueError("the signal is a tone, with no bandwidth for the SNR to refer to; give --bandwidth-hz")
    check_number("signal_power_db", signal_power_db or 0, -300, 300)
    if bandwidth_hz is not None:
        check_positive("bandwidth_hz", bandwidth_hz)
        check_number("bandwidth_hz", bandwidth_hz, 0, rate_hz)
        if bandwidth_hz > 1.05 * channel.band_hz:
            raise ValueError(
                f"the signal is {bandwidth_hz:.4g} Hz wide, and the channel was recorded over {channel.band_hz:.4g}"
            )
    power, block = 10 ** ((signal_power_db or 0) / 10), int(np.clip(_BLOCK_S * rate_hz, *_BLOCK_LIMITS))

    shift_hz = cfo_hz + channel.doppler_hz + (orbit.at(0).doppler_hz if orbit else 0)
    if abs(shift_hz) > rate_hz / 2:
        raise ValueError(
            f"a shift of {shift_hz:.0f} Hz would alias at {rate_hz:g} S/s; check the carrier, or raise the rate"
        )

    segment = dataclasses.replace(stream.segments[0], count=0)
    if orbit:
        segment = Segment(0, 0, orbit.carrier_hz, orbit.datetime or segment.datetime)
    delay_s = channel.delay_s + (orbit.at(0).delay_s if orbit else 0)
    length = stream.length and round((stream.length + delay_s * rate_hz) * (1 + 1e-6 * clock_ppm))
    out = Emulated((), rate_hz, [segment], fields=stream.fields, length=length, notes=stream.notes)
    out.signal_power_db, out.bandwidth_hz = signal_power_db, bandwidth_hz

    if len(stream.segments) > 1:
        out.note(f"the input's {len(stream.segments)} segments are emulated as one")

    if amplifier:
        chunks = _amplified(chunks, amplifier, power, found, block)
    if not isinstance(channel, phy.AWGN):
        chunks = Fading(channel, rate_hz, block=block, antenna=antenna, redraw_s=redraw_s, seed=seed).apply(chunks)
    flight = Flight(rate_hz, orbit, channel.delay_s, cfo_hz + channel.doppler_hz, drift_hz_per_s, clock_ppm)
    chunks = flight.apply(chunks, block, out.note)
    out.annotations = _delayed(stream.annotations, flight)
    if interferer:
        chunks = _interfered(chunks, interferer, rate_hz, interferer_offset_hz, power)
    if snr_db is not None and bandwidth_hz:
        variance, rng = power * 10 ** (-snr_db / 10) * rate_hz / bandwidth_hz, np.random.default_rng([seed, 2, antenna])
        chunks = (phy.add_noise(chunk, variance, seed=rng) for chunk in chunks)
    out.chunks = hardware.apply(chunks, rate_hz, power, seed, out.note)
    return out


def _delayed(annotations: Sequence[Annotation], flight: Flight) -> list[Annotation]:
    if not annotations:
        return []
    starts = flight.arrival(np.array([a.start for a in annotations]))
    ends = flight.arrival(np.array([a.start + a.count for a in annotations]))
    moved = map(Annotation, starts.tolist(), (ends - starts).tolist(), (a.fields for a in annotations))
    return [a.without_frequencies() if flight.orbit or flight.cfo_hz or flight.drift_hz_per_s else a for a in moved]


def _survey(stream: Stream) -> tuple[level.Level, Iterable[np.ndarray]]:
    """The signal's level, and the stream's chunks from its start. A live one is judged by its first bursts."""
    capture, chunks = stream.capture, iter(stream)
    if capture is None:
        silent, first = 0, np.zeros(1, np.complex64)
        for chunk in chunks:
            if chunk.any():
                silent, first = silent + (start := int((chunk != 0).argmax())), chunk[start:]
                break
            silent += len(chunk)
        ahead, rest = itertools.tee(itertools.chain([first], chunks))
        tape = Tape(ahead)
        capture = as_capture(tape.read(0, min(tape.fill(level.SURVEY_SAMPLES), level.SURVEY_SAMPLES)))
        chunks = itertools.chain(silence(silent), rest)
    if (found := level.measure(capture, stream.known_rate_hz)) is None:
        raise ValueError("the input has no signal apart from DC; give --signal-power-db and --bandwidth-hz")
    return found, chunks


def _amplified(
    chunks: Iterable[np.ndarray], amplifier: phy.Amplifier, power: float, found: level.Level | None, size: int
) -> Iterator[np.ndarray]:
    """At the same mean power, since an SNR refers to what leaves the amplifier."""
    drive = math.sqrt(power)
    typical = found.within_bursts / drive if found else phy.complex_normal(2**18, seed=0)
    scale = drive * math.sqrt(np.mean(abs(typical) ** 2) / np.mean(abs(amplifier.apply(typical)) ** 2))
    # NumPy rounds the ends of an array differently from its middle, so the pieces must not depend on the chunks.
    tape = Tape(chunks)
    for start in itertools.takewhile(lambda start: start < tape.fill(start + size), itertools.count(0, size)):
        yield (amplifier.apply(tape.read(start, min(tape.end, start + size)) * (1 / drive)) * scale).astype(
            np.complex64, copy=False
        )
        tape.forget(start)


def _interfered(
    blocks: Iterable[np.ndarray], interferer: phy.Interferer, rate_hz: float, offset_hz: float, power: float
) -> Iterator[np.ndarray]:
    gain, position = math.sqrt(power * interferer.power / interferer.power_within(rate_hz)), 0
    if offset_hz:  # what the shift would carry past the edge of the band must not come back in at the other
        inside = abs(fft.fftfreq(len(interferer.samples), 1 / interferer.sample_rate_hz) + offset_hz) < rate_hz / 2
        interferer = dataclasses.replace(interferer, samples=fft.ifft(fft.fft(interferer.samples) * inside))
    for block in blocks:
        added = interferer.resampled(rate_hz, position, len(block))
        yield block + phy.dsp.turn(added, offset_hz / rate_hz * np.array([position, 1]), (gain, gain))
        position += len(block)
