"""Choosing ports by det(I + HᴴH / active), for a vector of draws at a time.

The determinant is the product of Cholesky pivots. Adding a port eliminates it from the pivots of the others, so sets
that begin alike share that work.
"""

from typing import Any

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.lanes import FLOAT_LANES, Lanes, Variable, loop, maximum, pack_mask, select, splat, sqrt, when
from phy.kernels.memory import Buffer, Complex, ComplexScratch, Span, Sum, vector_at

# Scratch arrays are (levels, ports · lanes): a level's pivots are those left after that many ports.


def _inner(gains: Buffer, span: Span, port: Lanes, other: Any, scale: Lanes) -> Complex:
    """One entry of HᴴH · scale, with `other(antenna)` as the second column."""
    total = Sum()
    for antenna in loop(gains.shape[1]):
        total.add(span.read(gains[port][antenna]).conjugate() * other(antenna))
    return total.value * scale


def _first_pivots(gains: Buffer, span: Span, scale: Lanes, pivots: Buffer) -> None:
    for port in loop(gains.shape[0]):
        power = _inner(gains, span, port, lambda antenna: span.read(gains[port][antenna]), scale).real
        vector_at(port).write(pivots[0], power + 1)


def _eliminate(
    entry: Complex, port: Lanes, level: Lanes, added: Any, root: Lanes, factors: Buffer, pivots: Buffer
) -> Lanes:
    """The port's next pivot, from its `entry` against the added port, whose earlier factors are `added(level)`."""
    shared = Sum()
    for earlier in loop(level):
        shared.add(ComplexScratch(factors[earlier])[port] * added(earlier).conjugate())
    factor = Complex(entry.real - shared.value.real, entry.imag - shared.value.imag) * root
    ComplexScratch(factors[level])[port] = factor
    pivot = vector_at(port).read(pivots[level]) - factor.power()
    vector_at(port).write(pivots[level + 1], pivot)
    return pivot


@traced
def _prepare(gains: Buffer, first: Lanes, scale: Lanes, gram: Buffer, pivots: Buffer, products: Buffer) -> None:
    span = Span(first, FLOAT_LANES, None)
    _first_pivots(gains, span, scale, pivots)
    for added in loop(gains.shape[0]):
        for port in loop(gains.shape[0], start=added + 1):
            entry = _inner(gains, span, port, lambda antenna: span.read(gains[added][antenna]), scale)
            ComplexScratch(gram[added])[port] = entry
    vector_at(0).write(products, splat(0, np.float32, FLOAT_LANES))
    vector_at(1).write(products, splat(1, np.float32, FLOAT_LANES))


@traced
def _extend(
    ports: Buffer,
    level: Lanes,
    first: Lanes,
    gram: Buffer,
    factors: Buffer,
    pivots: Buffer,
    products: Buffer,
    chosen: Buffer,
) -> None:
    """Add `ports[level]`. If one more completes a set, try each. `products` has the best, then each level's."""
    added, span = ports[level], Span(first, FLOAT_LANES, None)
    pivot = maximum(vector_at(added).read(pivots[level]), 1)
    root, product = 1 / sqrt(pivot), vector_at(level + 1).read(products) * pivot
    vector_at(level + 2).write(products, product)
    top, last = Variable(pivot.like(0)), Variable(splat(0, np.int32, FLOAT_LANES))
    for port in loop(gram.shape[0], start=added + 1):
        entry = ComplexScratch(gram[added])[port]
        left = _eliminate(
            entry, port, level, lambda earlier: ComplexScratch(factors[earlier])[added], root, factors, pivots
        )
        last.value = select(left > top.value, port.astype(np.int32), last.value)
        top.value = maximum(left, top.value)
    best = vector_at(0).read(products)
    better = product * top.value > best
    with when((level + 2).equals(chosen.shape[0]) & (pack_mask(better) > 0)):
        vector_at(0).write(products, maximum(product * top.value, best))
        for place in loop(chosen.shape[0]):
            port = select(place > level, last.value, ports[place].astype(np.int32))
            span.write(chosen[place], select(better, port, span.read(chosen[place])))


@compiled
def choose_exhaustively(
    gains: np.ndarray,
    ports: np.ndarray,
    gram: np.ndarray,
    factors: np.ndarray,
    pivots: np.ndarray,
    products: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """`chosen` is (active, draws), for at least two active ports and whole vectors of draws. The rest is scratch."""
    active = len(chosen)
    for first in range(0, gains.shape[2], FLOAT_LANES):
        _prepare(gains, first, np.float32(1 / active), gram, pivots, products)
        level, ports[0] = 0, 0
        while level >= 0:
            if ports[level] > len(gains) - active + level:
                level -= 1
            else:
                _extend(ports, level, first, gram, factors, pivots, products, chosen)
                if level < active - 2:
                    level += 1
                    ports[level] = ports[level - 1] + 1
                    continue
            ports[level] += 1


def _of_each_lane(count: Lanes, wanted: Lanes, values: Any) -> Complex:
    """`values(port)` at the port that each lane wants."""
    kept = Sum()
    for port in loop(count):
        kept.take(wanted.equals(port.astype(np.int32)), values(port))
    return kept.value


@traced
def _choose_greedily(
    gains: Buffer, by_capacity: int, picked: Buffer, factors: Buffer, pivots: Buffer, chosen: Buffer
) -> None:
    count, antennas, scale = gains.shape[0], gains.shape[1], 1 / chosen.shape[0].astype(np.float32)
    for first in loop(gains.shape[2], step=FLOAT_LANES):
        span = Span(first, FLOAT_LANES, None)
        _first_pivots(gains, span, scale, pivots)
        for level in loop(chosen.shape[0]):
            top, best = Variable(splat(-np.inf, np.float32, FLOAT_LANES)), Variable(splat(0, np.int32, FLOAT_LANES))
            for port in loop(count):
                pivot = vector_at(port).read(pivots[level])
                best.value = select(pivot > top.value, port.astype(np.int32), best.value)
                top.value = maximum(pivot, top.value)
            span.write(chosen[level], best.value)
            if by_capacity:
                for antenna in loop(antennas):
                    column = _of_each_lane(count, best.value, lambda port: span.read(gains[port][antenna]))
                    ComplexScratch(picked)[antenna] = column
                for earlier in loop(level):
                    factor = _of_each_lane(count, best.value, lambda port: ComplexScratch(factors[earlier])[port])
                    ComplexScratch(picked)[antennas + earlier] = factor
            root = 1 / sqrt(maximum(top.value, 1))
            for port in loop(count):
                left = vector_at(port).read(pivots[level])
                if by_capacity:
                    entry = _inner(gains, span, port, lambda antenna: ComplexScratch(picked)[antenna], scale)
                    left = _eliminate(
                        entry, port, level, lambda e: ComplexScratch(picked)[antennas + e], root, factors, pivots
                    )
                vector_at(port).write(
                    pivots[level + 1], select(best.value.equals(port.astype(np.int32)), -np.inf, left)
                )


@compiled
def choose_greedily(
    gains: np.ndarray, by_capacity: int, picked: np.ndarray, factors: np.ndarray, pivots: np.ndarray, chosen: np.ndarray
) -> None:
    """One port after another: the best for capacity, or the strongest. `picked` has antennas + active vectors."""
    _choose_greedily(gains, by_capacity, picked, factors, pivots, chosen)


@compiled
def take_ports(gains: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    for place in range(len(out)):
        for antenna in range(out.shape[1]):
            for draw in range(out.shape[2]):
                out[place, antenna, draw] = gains[chosen[place, draw], antenna, draw]
