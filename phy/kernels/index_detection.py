"""Detecting which carriers are active, and their symbols. Arrays are (carriers, slots).

Against an idle carrier, symbol s has the log-likelihood (2·Re(z·s̄) − |s|²) / variance. A pattern's is the sum over its
carriers, so each carrier's symbol is settled alone and the patterns are compared afterwards.
"""

import functools
import operator
from typing import Any

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.elementary import exp, log, round_to_integer
from phy.kernels.lanes import FLOAT_LANES, Lanes, Variable, clip, loop, maximum, select, splat
from phy.kernels.mapping import closeness_to, fold_by_bit, precision_of
from phy.kernels.memory import Buffer, spans, vector_at

# Probabilities are held above this, so that no product of two is a slow denormal. LLRs end near ±41.
_LEAST = 1e-18


def _filled(value: float, dtype: Any = np.float32) -> Variable:
    return Variable(splat(value, dtype, FLOAT_LANES))


def _nearest_on_grid(coordinates: list[Lanes], side: Lanes, spacing: Lanes) -> tuple[Lanes, Lanes]:
    """Closeness to the nearest point of an evenly spaced square, and its place in the square, row by row."""
    last, closeness, place = (side - 1).astype(np.float32), [], []
    for x in coordinates:
        place.append(round_to_integer(clip(x * (1 / spacing) + last * 0.5, 0, last)))
        level = (place[-1].astype(np.float32) - last * 0.5) * spacing
        closeness.append((x + x - level) * level)
    return closeness[0] + closeness[1], place[0] * side.astype(np.int32) + place[1]


def _nearest_of_any(coordinates: list[Lanes], points: Buffer) -> tuple[Lanes, Lanes]:
    closeness, best, place = closeness_to(coordinates, points), _filled(-np.inf), _filled(0, np.int32)
    for label in loop(points.shape[1]):
        value = closeness(label)
        place.value = select(value > best.value, label.astype(np.int32), place.value)
        best.value = maximum(value, best.value)
    return best.value, place.value


def _score(patterns: Buffer, pattern: Lanes, scores: Buffer) -> Lanes:
    total = _filled(0)
    for position in loop(patterns.shape[1]):
        total.value += vector_at(patterns[pattern][position]).read(scores)
    return total.value


@traced
def _detect(
    symbols: Buffer,
    variance: Buffer,
    patterns: Buffer,
    points: Buffer,
    grid: Any,
    scores: Buffer,
    places: Buffer,
    index: Buffer,
    chosen: Buffer,
) -> None:
    for span in spans(index.shape[0]):
        for carrier in loop(symbols.shape[0]):
            symbol = span.read(symbols[carrier])
            coordinates = [symbol.real, symbol.imag]
            closeness, place = _nearest_on_grid(coordinates, *grid) if grid else _nearest_of_any(coordinates, points)
            vector_at(carrier).write(scores, closeness * precision_of(span.read(variance[carrier])))
            vector_at(carrier).write(places, place)
        best, winner = _filled(-np.inf), _filled(0, np.int32)
        for pattern in loop(patterns.shape[0]):
            score = _score(patterns, pattern, scores)
            winner.value = select(score > best.value, pattern.astype(np.int32), winner.value)
            best.value = maximum(score, best.value)
        span.write(index, winner.value.astype(np.uint16))
        for position in loop(patterns.shape[1]):
            kept = _filled(0, np.int32)
            for pattern in loop(patterns.shape[0]):
                place = vector_at(patterns[pattern][position]).read(places)
                kept.value = select(winner.value.equals(pattern.astype(np.int32)), place, kept.value)
            span.write(chosen[position], kept.value.astype(np.uint16))


@compiled
def detect(
    symbols: np.ndarray,
    variance: np.ndarray,
    patterns: np.ndarray,
    points: np.ndarray,
    grid: tuple[int, np.float32] | None,
    scores: np.ndarray,
    places: np.ndarray,
    index: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """The likeliest pattern, and its carriers' places on `grid`, which is (side, spacing), or else among `points`.

    `scores` and `places` are scratch, with a vector for each carrier.
    """
    _detect(symbols, variance, patterns, points, grid, scores, places, index, chosen)


def _weigh_carrier(
    coordinates: list[list[Lanes]], precision: Lanes, points: Buffer, axis_bits: int
) -> tuple[Lanes, list[list[Lanes]]]:
    """The log-likelihood that it is active, and if so, each bit's probabilities of 0 and 1."""
    evidence, by_axis = [], []
    for received in coordinates:
        closeness = closeness_to(received, points)
        peak = maximum(*fold_by_bit(closeness, axis_bits, maximum, -np.inf)[0])
        sums = fold_by_bit(lambda label: exp((closeness(label) - peak) * precision), axis_bits, operator.add, 0)
        total = sums[0][0] + sums[0][1]
        evidence.append(peak * precision + log(total))
        by_axis.append([[maximum(side * (1 / total), _LEAST) for side in pair] for pair in sums])
    return functools.reduce(operator.add, evidence), [pair for pairs in zip(*by_axis, strict=True) for pair in pairs]


@traced
def _demap(
    symbols: Buffer,
    variance: Buffer,
    patterns: Buffer,
    points: Buffer,
    axes: int,
    axis_bits: int,
    scratch: Buffer,
    llr: Buffer,
) -> None:
    bits, carriers, count = axes * axis_bits, symbols.shape[0], patterns.shape[0]
    index_bits = llr.shape[0] - patterns.shape[1] * bits
    weights, given = scratch.after(carriers * FLOAT_LANES), scratch.after((carriers + count) * FLOAT_LANES)
    for span in spans(llr.shape[1]):
        for carrier in loop(carriers):
            symbol = span.read(symbols[carrier])
            coordinates = [[symbol.real], [symbol.imag]] if axes == 2 else [[symbol.real, symbol.imag]]
            evidence, pairs = _weigh_carrier(coordinates, precision_of(span.read(variance[carrier])), points, axis_bits)
            vector_at(carrier).write(scratch, evidence)
            for place, probability in enumerate(side for pair in pairs for side in pair):
                vector_at(carrier * (2 * bits) + place).write(given, probability)

        best = _filled(-np.inf)
        for pattern in loop(count):
            vector_at(pattern).write(weights, score := _score(patterns, pattern, scratch))
            best.value = maximum(score, best.value)
        for pattern in loop(count):
            at = vector_at(pattern)
            at.write(weights, maximum(exp(at.read(weights) - best.value), _LEAST))

        for bit in loop(index_bits):
            sides = [_filled(0), _filled(0)]
            for pattern in loop(count):
                for side, total in enumerate(sides):
                    is_side = ((pattern >> (index_bits - 1 - bit)) & 1).equals(side)
                    total.value += select(is_side, vector_at(pattern).read(weights), 0)
            span.write(llr[bit], log(sides[1].value / sides[0].value))
        for position in loop(patterns.shape[1]):
            sides = [_filled(0) for _ in range(2 * bits)]
            for pattern in loop(count):
                weight, first = vector_at(pattern).read(weights), patterns[pattern][position] * (2 * bits)
                for place, total in enumerate(sides):
                    total.value += weight * vector_at(first + place).read(given)
            for place, (zero, one) in enumerate(zip(sides[::2], sides[1::2], strict=True)):
                span.write(llr[index_bits + position * bits + place], log(one.value / zero.value))


@compiled
def demap(
    symbols: np.ndarray,
    variance: np.ndarray,
    patterns: np.ndarray,
    points: np.ndarray,
    axes: int,
    axis_bits: int,
    scratch: np.ndarray,
    llr: np.ndarray,
) -> None:
    """Exact LLRs, a row for each bit. `scratch` has a vector for each pattern, and 1 + 2·bits for each carrier."""
    _demap(symbols, variance, patterns, points, axes, axis_bits, scratch, llr)
