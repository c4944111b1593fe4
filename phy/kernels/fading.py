"""Applying channel gains to symbols, and undoing them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from phy.kernels.build import compiled, contiguous, traced
from phy.kernels.lanes import FLOAT_LANES, Lanes, Variable, loop, maximum, splat
from phy.kernels.memory import Buffer, Complex, Span, Sum, spans

# A fade this deep erases the symbol; the floor keeps its estimate and variance finite.
_MIN_POWER = 1e-18


def _read(span: Span, values: Any) -> Any:
    """From an array with a value per symbol, or one value that holds for the block."""
    return span.read(values) if isinstance(values, Buffer) else values


@traced
def _mix_rows(weights: Buffer, basis: Buffer, out: Buffer) -> None:
    for row in loop(out.shape[0]):
        for span in spans(out.shape[1]):
            total = Sum()
            for term in loop(basis.shape[0]):
                total.add(span.read(basis[term]) * weights[row][term])
            span.write(out[row], total.value)


@compiled
def _mix(weights: np.ndarray, basis: np.ndarray, out: np.ndarray) -> None:
    for block in range(out.shape[0]):
        for antenna in range(out.shape[1]):
            _mix_rows(
                weights[block % weights.shape[0], antenna % weights.shape[1]],
                basis[block % basis.shape[0], antenna % basis.shape[1]],
                out[block, antenna],
            )


def mix(weights: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """`weights @ basis` in complex64, with two leading axes that broadcast.

    These products are far too small for BLAS, whose threads would also compete with the sweep's.
    """
    leading = np.broadcast_shapes(weights.shape[:2], basis.shape[:2])
    out = np.empty((*leading, weights.shape[2], basis.shape[3]), np.complex64)
    _mix(contiguous(weights, np.complex64), contiguous(basis, np.complex64), out)
    return out


@traced
def _add_faded(symbols: Buffer, gains: Buffer, received: Buffer) -> None:
    for antenna in loop(received.shape[0]):
        for span in spans(symbols.shape[0]):
            faded = span.read(symbols) * _read(span, gains[antenna])
            span.write(received[antenna], span.read(received[antenna]) + faded)


@compiled
def add_faded(symbols: np.ndarray, gains: np.ndarray, received: np.ndarray) -> None:
    """received[b, a] += gains[b, a] · symbols[b]. Gains are per symbol, or lack that axis."""
    for block in range(len(symbols)):
        _add_faded(symbols[block], gains[block], received[block])


def maximum_ratio(antennas: Lanes, heard: Callable[[Lanes], tuple[Complex, Complex]]) -> tuple[Complex, Lanes]:
    """The unbiased symbol and 1 / Σ|gain|², where `heard(antenna)` is a received value and its gain."""
    matched, power = Sum(), Variable(splat(0, np.float32, FLOAT_LANES))
    for antenna in loop(antennas):
        value, gain = heard(antenna)
        matched.add(value * gain.conjugate())
        power.value += gain.power()
    inverse = 1 / maximum(power.value, _MIN_POWER)
    return matched.value * inverse, inverse


@traced
def _combine(received: Buffer, gains: Buffer, noise: Buffer, leakage: Any, symbols: Buffer, variance: Buffer) -> None:
    for span in spans(symbols.shape[0]):
        symbol, inverse = maximum_ratio(
            received.shape[0], lambda antenna: (span.read(received[antenna]), _read(span, gains[antenna]))
        )
        span.write(symbols, symbol)
        span.write(variance, span.read(noise) * inverse + leakage)


@compiled
def combine(
    received: np.ndarray,
    gains: np.ndarray,
    noise: np.ndarray,
    leakage: np.float32,
    symbols: np.ndarray,
    variance: np.ndarray,
) -> None:
    """Maximum-ratio combining to unbiased symbols, and the variance noise / Σ|gain|² + leakage of each."""
    for block in range(len(symbols)):
        _combine(received[block], gains[block], noise, leakage, symbols[block], variance[block])
