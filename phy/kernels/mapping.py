"""Bits to constellation points and back to LLRs.

Bits lie in planes, shaped (blocks, bits per symbol, symbols), which is both what SIMD wants and the order
that the 5G bit interleaver starts from. A square QAM is handled as two independent axes that take alternate
bits and share real `points`; any other constellation is one axis of complex `points`.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.check_nodes import FixedPoint
from phy.kernels.elementary import exp, log
from phy.kernels.lanes import FLOAT_LANES, Lanes, Variable, clip, loop, maximum, multiply_add, pack_mask, select, splat
from phy.kernels.memory import Buffer, Complex, spans

# Up to 2^5 points are unrolled into registers; larger constellations loop over groups of that size.
_UNROLLED_BITS = 5
# Past this LLR the losing side's sum has underflowed, and its best point alone is used.
_EXACT_LIMIT = 60.0
# Keeps the LLRs of noiseless and of erased symbols finite.
_VARIANCE_RANGE = (1e-25, 1e25)


def _look_up(table: Buffer, bits: list[Lanes]) -> Lanes:
    """table[label] for labels given as bit vectors, most significant first."""
    if len(bits) > _UNROLLED_BITS:
        return table.gather(functools.reduce(lambda label, bit: label * 2 + bit, (b.astype(np.int32) for b in bits)))
    options = [table[label] for label in range(2 ** len(bits))]
    for bit in reversed(bits):
        options = [select(bit > 0, one, zero) for zero, one in zip(options[::2], options[1::2], strict=True)]
    return options[0]


@traced
def map_block(planes: Buffer, points: Buffer, axes: int, axis_bits: int, symbols: Buffer) -> None:
    for span in spans(symbols.shape[0]):
        bits = [span.read(planes[plane]) for plane in range(axes * axis_bits)]
        if axes == 2:
            span.write(symbols, Complex(_look_up(points[0], bits[::2]), _look_up(points[0], bits[1::2])))
        else:
            span.write(symbols, Complex(_look_up(points[0], bits), _look_up(points[1], bits)))


@compiled
def map_planes(planes: np.ndarray, points: np.ndarray, axes: int, axis_bits: int, symbols: np.ndarray) -> None:
    """`points` is float32 (3, 2^axis_bits): real parts, imaginary parts and energies."""
    for block in range(len(symbols)):
        map_block(planes[block], points, axes, axis_bits, symbols[block])


def fold_by_bit(value: Callable[[Any], Lanes], bits: int, fold: Callable[..., Lanes], neutral: float) -> list:
    """For each bit, most significant first: `value(label)` folded over the labels where it is 0, and 1."""
    low_bits = min(bits, _UNROLLED_BITS)

    def fold_group(first_label: Any) -> list[list[Lanes]]:
        values, pairs = [value(first_label + label) for label in range(2**low_bits)], []
        while half := len(values) // 2:
            pairs.append([functools.reduce(fold, values[:half]), functools.reduce(fold, values[half:])])
            values = list(map(fold, values[:half], values[half:]))
        return pairs

    if bits == low_bits:
        return fold_group(0)
    totals = [[Variable(splat(neutral, np.float32, FLOAT_LANES)) for _ in range(2)] for _ in range(bits)]
    for first_label in loop(2**bits, step=2**low_bits):
        low = fold_group(first_label)
        whole = fold(*low[0])
        high = [
            [select(((first_label >> position) & 1).equals(side), whole, neutral) for side in range(2)]
            for position in range(bits - 1, low_bits - 1, -1)
        ]
        for total, pair in zip(totals, high + low, strict=True):
            for side in range(2):
                total[side].value = fold(total[side].value, pair[side])
    return [[side.value for side in total] for total in totals]


def precision_of(variance: Lanes) -> Lanes:
    return 1 / clip(variance, *_VARIANCE_RANGE)


def closeness_to(received: list[Lanes], points: Buffer) -> Callable[[Any], Lanes]:
    def closeness(label: Any) -> Lanes:
        """−|y − p|², less the term that all points share."""
        result = -points[2][label]
        for part, coordinate in enumerate(received):
            result = multiply_add(coordinate + coordinate, points[part][label], result)
        return result

    return closeness


def _axis_llrs(received: list[Lanes], precision: Lanes, points: Buffer, bits: int, exact: int) -> list[Lanes]:
    closeness = closeness_to(received, points)
    best = fold_by_bit(closeness, bits, maximum, -np.inf)
    max_log = [(one - zero) * precision for zero, one in best]
    if not exact or bits == 1:
        return max_log
    peak = maximum(*best[0])
    sums = fold_by_bit(lambda label: exp((closeness(label) - peak) * precision), bits, operator.add, 0)
    return [
        select(abs(rough) < _EXACT_LIMIT, log(one / zero), rough)
        for rough, (zero, one) in zip(max_log, sums, strict=True)
    ]


@traced
def demap_block(
    symbols: Buffer, variance: Any, points: Buffer, axes: int, axis_bits: int, exact: int, planes: Buffer
) -> Lanes:
    finite = Variable(splat(True, np.bool_, FLOAT_LANES))
    for span in spans(symbols.shape[0]):
        symbol = span.read(symbols)
        finite.value &= abs(symbol.real) + abs(symbol.imag) < np.inf
        precision = precision_of(span.read(variance) if isinstance(variance, Buffer) else variance)
        coordinates = [[symbol.real], [symbol.imag]] if axes == 2 else [[symbol.real, symbol.imag]]
        for axis, received in enumerate(coordinates):
            for bit, llr in enumerate(_axis_llrs(received, precision, points, axis_bits, exact)):
                stored = (llr > 0).astype(np.uint8) if planes.dtype == np.uint8 else llr
                span.write(planes[bit * axes + axis], FixedPoint.from_llr(llr) if planes.dtype == np.int8 else stored)
    return pack_mask(~finite.value)


@compiled
def demap_planes(
    symbols: np.ndarray,
    variance: np.ndarray,
    points: np.ndarray,
    axes: int,
    axis_bits: int,
    exact: int,
    planes: np.ndarray,
) -> bool:
    """LLRs if `planes` is float32, the `layered` decoder's if int8, and hard decisions if uint8.

    `variance` has a value per block or per symbol. Returns whether every symbol was finite.
    """
    not_finite = 0
    for block in range(len(symbols)):
        not_finite |= demap_block(symbols[block], variance[block], points, axes, axis_bits, exact, planes[block])
    return not not_finite
