"""The mapper and the detector that every kind of index modulation shares."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from phy.bits import as_bit_rows
from phy.checks import settle, whole
from phy.constellations import NAMED
from phy.description import Described
from phy.kernels import index_detection
from phy.kernels.build import aligned_zeros, contiguous
from phy.kernels.lanes import FLOAT_LANES
from phy.modulation import Modulation, point_table

MAX_CARRIERS, MAX_INDEX_BITS = 256, 12


class Slots(NamedTuple):
    """uint16 numbers whose binary digits are the slots' bits."""

    pattern: np.ndarray  # (...)
    labels: np.ndarray  # (..., active): of the symbols on the pattern's carriers, lowest carrier first


def last_first(values: ArrayLike, dtype: Any) -> np.ndarray:
    """(..., n) as the rows (n, ·) that kernels take. What they return is laid out so, and is not copied again."""
    moved = np.moveaxis(np.asarray(values), -1, 0)
    return contiguous(moved, dtype).reshape(len(moved), -1)


def first_last(rows: np.ndarray, batch: tuple[int, ...]) -> np.ndarray:
    return np.moveaxis(rows.reshape(len(rows), *batch), 0, -1)


@dataclass(frozen=True)
class IndexModulation(Described):
    """In each slot, `active` of the `carriers` (ports, antennas or subcarriers) carry a symbol of `modulation`.

    A slot's first bits choose among `patterns`, and the rest are the symbols'. The detector takes each carrier's
    equalised symbol and its noise variance. It is exact if one carrier is active, or if the carriers are orthogonal.

    >>> im = IndexModulation("qpsk", carriers=4)
    >>> im.symbols(im.map([1, 0, 0, 1])).round(2)
    array([0.  +0.j  , 0.  +0.j  , 0.71-0.71j, 0.  +0.j  ], dtype=complex64)
    >>> im.bits(im.detect([0.1, -0.2j, 0.5 - 0.9j, 0.3], 0.1))
    array([1, 0, 0, 1], dtype=uint8)
    """

    modulation: Any
    carriers: int
    active: int = 1

    def __post_init__(self) -> None:
        carriers = whole("carriers", self.carriers, 1, MAX_CARRIERS)
        settle(self, modulation=Modulation.of(self.modulation), carriers=carriers)
        settle(self, active=whole("active", self.active, 1, carriers))
        if self.index_bits > MAX_INDEX_BITS:
            raise ValueError(
                f"{self.active} of {carriers} carriers make {self.index_bits} index bits; the limit is {MAX_INDEX_BITS}"
            )

    @property
    def index_bits(self) -> int:
        return math.comb(self.carriers, self.active).bit_length() - 1

    @property
    def bits_per_slot(self) -> int:
        return int(self.index_bits + self.active * self.modulation.bits_per_symbol)

    @cached_property
    def patterns(self) -> np.ndarray:
        """The active carriers (2^index_bits, active): the first sets of the combinatorial number system."""
        sets = sorted(itertools.combinations(range(self.carriers), self.active), key=lambda chosen: chosen[::-1])
        return np.array(sets[: 2**self.index_bits], np.int64)

    def plain_modulation(self, uses: int = 1) -> Modulation:
        """The plain modulation that carries a slot's bits in `uses` symbols."""
        bits, left = divmod(self.bits_per_slot, uses)
        name = {1: "bpsk", 2: "qpsk"}.get(bits, f"{2**bits}qam")
        if left or name not in NAMED:
            remedy = "choose sizes and a modulation that make it a whole number, such as 2 of 4 on BPSK"
            raise ValueError(f"a baseline would need {self.bits_per_slot / uses:g} bits a symbol; {remedy}")
        return Modulation(name)

    def map(self, bits: ArrayLike) -> Slots:
        """From bits (..., bits_per_slot)."""
        planes = last_first(bits, None)
        if len(planes) != self.bits_per_slot:
            raise ValueError(f"bits must have shape (..., {self.bits_per_slot}); got {np.shape(bits)}")
        planes, numbers = as_bit_rows(planes)[0], np.zeros((1 + self.active, planes.shape[1]), np.uint16)
        for plane, (number, _) in zip(planes, self._digits, strict=True):
            numbers[number] += numbers[number] + plane
        return Slots(numbers[0].reshape(np.shape(bits)[:-1]), first_last(numbers[1:], np.shape(bits)[:-1]))

    def bits(self, slots: Slots) -> np.ndarray:
        """The inverse of `map`."""
        numbers = [slots.pattern, *np.moveaxis(slots.labels, -1, 0)]
        return np.moveaxis(np.array([numbers[number] >> shift & 1 for number, shift in self._digits], np.uint8), 0, -1)

    @property
    def _digits(self) -> list[tuple[int, int]]:
        """For each bit: whether it is the pattern's (0) or which label's, and its place there."""
        widths = [self.index_bits, *[self.modulation.bits_per_symbol] * self.active]
        return [(number, shift) for number, width in enumerate(widths) for shift in reversed(range(width))]

    def random(self, shape: tuple[int, ...], *, seed: Any) -> Slots:
        rng, size = np.random.default_rng(seed), math.prod(shape)
        numbers = rng.bit_generator.random_raw(-(-(1 + self.active) * size // 4)).view(np.uint16)
        labels = numbers[size:][: self.active * size].reshape(self.active, size) & len(self.modulation.points) - 1
        return Slots(numbers[:size].reshape(shape) & len(self.patterns) - 1, first_last(labels, shape))

    def symbols(self, slots: Slots) -> np.ndarray:
        """Every carrier's value, complex64 (..., carriers): a unit-energy symbol, or zero."""
        dense = np.zeros((self.carriers, slots.pattern.size), np.complex64)
        points, columns = self.modulation.points.astype(np.complex64), np.arange(slots.pattern.size)
        for carriers, labels in zip(self.patterns.T, last_first(slots.labels, None), strict=True):
            dense.put(carriers.take(slots.pattern.ravel()) * len(columns) + columns, points.take(labels))
        return first_last(dense, slots.pattern.shape)

    def _rows(self, symbols: ArrayLike, noise_variance: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        if np.shape(symbols)[-1:] != (self.carriers,):
            raise ValueError(f"symbols must have shape (..., {self.carriers}); got {np.shape(symbols)}")
        if np.shape(noise_variance) != np.shape(symbols):
            noise_variance = np.broadcast_to(noise_variance, np.shape(symbols))
        rows, variance = last_first(symbols, np.complex64), last_first(noise_variance, np.float32)
        if not (np.isfinite(rows.view(np.float32)).all() and variance.min(initial=0) >= 0):
            raise ValueError("symbols must be finite, and noise_variance must not be negative or NaN")
        return rows, variance

    @cached_property
    def _grid(self) -> tuple[tuple[int, np.float32] | None, np.ndarray]:
        """(side, spacing) of an evenly spaced square QAM, and the label at each place that the kernel reports."""
        points, levels = self.modulation.points, self.modulation.axis_levels
        if levels is None or not np.allclose(np.sort(levels), np.linspace(-levels.max(), levels.max(), len(levels))):
            return None, np.arange(len(points), dtype=np.uint16)
        order = np.lexsort((points.imag.round(9), points.real.round(9))).astype(np.uint16)
        return (len(levels), np.float32(np.ptp(levels) / (len(levels) - 1))), order

    def detect(self, symbols: ArrayLike, noise_variance: ArrayLike) -> Slots:
        """The likeliest slots, from symbols (..., carriers). Square QAM is sliced, so its order costs nothing."""
        (rows, variance), (grid, labels), batch = (
            self._rows(symbols, noise_variance),
            self._grid,
            np.shape(symbols)[:-1],
        )
        scratch = (aligned_zeros(self.carriers * FLOAT_LANES, dtype) for dtype in (np.float32, np.int32))
        found = np.empty((1 + self.active, rows.shape[1]), np.uint16)
        table = point_table(self.modulation.points[: 1 if grid else None])
        index_detection.detect(rows, variance, self.patterns, table, grid, *scratch, found[0], found[1:])
        return Slots(found[0].reshape(batch), first_last(labels.take(found[1:]), batch))

    def demap(self, symbols: ArrayLike, noise_variance: ArrayLike) -> np.ndarray:
        """Exact LLRs log p(1)/p(0), float32 (..., bits_per_slot). They end near ±40."""
        rows, variance = self._rows(symbols, noise_variance)
        vectors = len(self.patterns) + self.carriers * (1 + 2 * self.modulation.bits_per_symbol)
        scratch, llr = (
            aligned_zeros(vectors * FLOAT_LANES, np.float32),
            np.empty((self.bits_per_slot, rows.shape[1]), np.float32),
        )
        index_detection.demap(rows, variance, self.patterns, *self.modulation.kernel_arguments, scratch, llr)
        return first_last(llr, np.shape(symbols)[:-1])

    def errors(self, sent: Slots, found: Slots) -> dict[str, np.ndarray]:
        """Wrong bits, patterns and symbols, counted along the slots' last axis."""
        pattern, labels = sent.pattern ^ found.pattern, np.moveaxis(sent.labels ^ found.labels, -1, 0)

        def total(counts: np.ndarray) -> np.ndarray:
            return counts.sum(axis=-1, dtype=np.int32)

        return {
            "bit_errors": total(np.bitwise_count(pattern)) + total(np.bitwise_count(labels)).sum(axis=0),
            "index_errors": total(pattern > 0),
            "symbol_errors": total(labels > 0).sum(axis=0),
        }
