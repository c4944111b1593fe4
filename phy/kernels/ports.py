"""Channels from a transmitter's ports to several antennas. Gains are (ports, antennas, draws), so lanes are draws."""

from typing import Any

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.elementary import at_angle, round_to_integer
from phy.kernels.fading import maximum_ratio
from phy.kernels.lanes import FLOAT_LANES, Lanes, loop
from phy.kernels.memory import Buffer, Complex, ComplexScratch, Span, Sum, spans


def _steer(positions: Buffer, element: Lanes, across: Lanes, up: Lanes) -> Complex:
    cycles = across * positions[element][0] + up * positions[element][1]
    half_turns = (cycles - round_to_integer(cycles).astype(np.float32)) * 2.0**31
    return at_angle(cycles.like(1), (half_turns.astype(np.int32) << 1).view(np.uint32))


@traced
def _add_up_paths(
    strengths: Buffer, directions: Buffer, ports: Buffer, antennas: Buffer, scratch: Buffer, gains: Buffer
) -> None:
    paths, count = strengths.shape[0], antennas.shape[0]
    leaving, arriving = ComplexScratch(scratch), ComplexScratch(scratch.after(2 * paths * FLOAT_LANES))
    for span in spans(gains.shape[2]):
        for path in loop(paths):
            arrival = [span.read(directions[axis][path]) for axis in (2, 3)]
            for antenna in loop(count):
                steered = _steer(antennas, antenna, *arrival) * span.read(strengths[path])
                arriving[antenna * paths + path] = steered
        for port in loop(ports.shape[0]):
            for path in loop(paths):
                departure = [span.read(directions[axis][path]) for axis in (0, 1)]
                leaving[path] = _steer(ports, port, *departure).conjugate()
            for antenna in loop(count):
                total = Sum()
                for path in loop(paths):
                    total.add(arriving[antenna * paths + path] * leaving[path])
                span.write(gains[port][antenna], total.value)


@compiled
def add_up_paths(
    strengths: np.ndarray,
    directions: np.ndarray,
    ports: np.ndarray,
    antennas: np.ndarray,
    scratch: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Σ strength · a_r · a_tᴴ. `directions` is (4, paths, draws): the cosines across and up, leaving and arriving.

    Positions are (elements, 2) in wavelengths. `scratch` has antennas + 1 complex vectors for each path.
    """
    _add_up_paths(strengths, directions, ports, antennas, scratch, gains)


@traced
def _send_slots(
    index: Buffer,
    symbols: Buffer,
    gains: Buffer,
    known: Buffer,
    draw: Lanes | None,
    start: Lanes,
    count: Lanes,
    noise: Lanes,
    received: Buffer,
    combined: Buffer,
    variance: Buffer,
) -> None:
    for part in spans(count):
        span = Span(part.start + start, part.width, part.mask)

        def gain(matrix: Buffer, port: Lanes, antenna: Lanes) -> Any:
            return span.read(matrix[port][antenna]) if draw is None else matrix[port][antenna][draw]

        active, symbol = span.read(index).astype(np.int32), span.read(symbols)
        for antenna in loop(received.shape[0]):
            chosen = Sum()
            for port in loop(gains.shape[0]):
                chosen.take(active.equals(port.astype(np.int32)), gain(gains, port, antenna))
            span.write(received[antenna], span.read(received[antenna]) + symbol * chosen.value)
        for port in loop(gains.shape[0]):
            estimate, inverse = maximum_ratio(
                received.shape[0], lambda antenna: (span.read(received[antenna]), gain(known, port, antenna))
            )
            span.write(combined[port], estimate)
            span.write(variance[port], inverse * noise)


@compiled
def send_slots(
    index: np.ndarray,
    symbols: np.ndarray,
    gains: np.ndarray,
    known: np.ndarray,
    noise: np.float32,
    received: np.ndarray,
    combined: np.ndarray,
    variance: np.ndarray,
) -> None:
    """Add each slot's symbol, through its port, to `received`; then combine the antennas as if each port had sent.

    Slots are divided equally among the draws. The receiver takes the gains to be `known`, and the noise to be `noise`.
    """
    each = len(index) // gains.shape[2]
    if each == 1:
        _send_slots(index, symbols, gains, known, None, 0 * each, len(index), noise, received, combined, variance)
        return
    for draw in range(gains.shape[2]):
        _send_slots(index, symbols, gains, known, draw, draw * each, each, noise, received, combined, variance)
