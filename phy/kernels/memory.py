"""Arrays as traced functions see them. Nothing here checks bounds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from phy.kernels.lanes import (
    FLOAT_LANES,
    VECTOR_BYTES,
    Lanes,
    Variable,
    builder,
    call,
    llvm_type,
    loop,
    minimum,
    multiply_add,
    select,
    splat,
    type_suffix,
    vector,
    when,
)


@dataclass(frozen=True)
class Complex:
    """Complex lanes, held as separate real and imaginary vectors."""

    real: Lanes
    imag: Lanes

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __mul__(self, other: Complex | Lanes) -> Complex:
        if isinstance(other, Lanes):
            return Complex(self.real * other, self.imag * other)
        return Complex(
            multiply_add(self.real, other.real, -(self.imag * other.imag)),
            multiply_add(self.real, other.imag, self.imag * other.real),
        )

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def power(self) -> Lanes:
        return multiply_add(self.real, self.real, self.imag * self.imag)


class Sum:
    """A complex vector that starts at zero and changes inside a loop."""

    def __init__(self) -> None:
        self._parts = [Variable(splat(0, np.float32, FLOAT_LANES)) for _ in range(2)]

    @property
    def value(self) -> Complex:
        return Complex(self._parts[0].value, self._parts[1].value)

    def add(self, term: Complex) -> None:
        for part, more in zip(self._parts, (term.real, term.imag), strict=True):
            part.value += more

    def take(self, where: Lanes, new: Complex) -> None:
        for part, value in zip(self._parts, (new.real, new.imag), strict=True):
            part.value = select(where, value, part.value)


class Buffer:
    """A C-contiguous array. Indexing drops the first axis; `load` and `store` move whole vectors."""

    def __init__(self, pointer: Any, dtype: Any, shape: Sequence[Any]) -> None:
        self.dtype, self.shape = np.dtype(dtype), list(shape)
        if self.dtype in (np.float64, np.complex128):
            raise TypeError("kernels work in single precision")
        self._parts = 2 if self.dtype.kind == "c" else 1
        self._scalar = np.dtype(np.float32) if self._parts == 2 else self.dtype
        self._pointer = builder().bitcast(pointer, llvm_type(self._scalar).as_pointer())

    @classmethod
    def on_stack(cls, size: int, dtype: Any) -> Buffer:
        return cls(cgutils.alloca_once(builder(), llvm_type(dtype), size=size), dtype, [size])

    def _address(self, index: Any, width: int | None = None) -> Any:
        pointer = builder().gep(self._pointer, [splat(index * self._parts, np.int64).value])
        return builder().bitcast(pointer, llvm_type(self._scalar, width).as_pointer())

    def __getitem__(self, index: Any) -> Any:
        if len(self.shape) > 1:
            for size in self.shape[1:]:
                index = index * size
            return Buffer(self._address(index), self.dtype, self.shape[1:])
        if self._parts == 2:
            pair = self._load(index, 2)
            return Complex(pair.lane(0), pair.lane(1))
        return self._load(index, None)

    def __setitem__(self, index: Any, value: Lanes) -> None:
        self.store(index, value)

    def after(self, offset: Any) -> Buffer:
        """The flat memory from `offset` on."""
        return Buffer(self._address(offset), self.dtype, [None])

    def _load(self, index: Any, width: int | None, mask: Lanes | None = None) -> Lanes:
        address = self._address(index, width)
        if mask is None:
            return Lanes(builder().load(address, align=1), self._scalar)
        kind = llvm_type(self._scalar, width)
        name = f"llvm.masked.load.{type_suffix(kind)}.p0"
        return Lanes(call(name, kind, address, ir.IntType(32)(1), mask.value, kind(None)), self._scalar)

    def load(self, index: Any, width: int, mask: Lanes | None = None) -> Any:
        """`width` elements from `index` on. Lanes outside `mask` read as zero and touch no memory."""
        if self._parts == 1:
            return self._load(index, width, mask)
        pairs = self._load(index, 2 * width, _doubled(mask))
        return Complex(pairs.shuffle(range(0, 2 * width, 2)), pairs.shuffle(range(1, 2 * width, 2)))

    def store(self, index: Any, value: Lanes | Complex, mask: Lanes | None = None) -> None:
        if isinstance(value, Complex):
            width = value.real.width or 1
            interleaved = (i // 2 + i % 2 * width for i in range(2 * width))
            value, mask = value.real.shuffle(interleaved, value.imag), _doubled(mask)
        address = self._address(index, value.width)
        if mask is None:
            builder().store(value.value, address, align=1)
        else:
            name = f"llvm.masked.store.{type_suffix(value.value.type)}.p0"
            call(name, ir.VoidType(), value.value, address, ir.IntType(32)(1), mask.value)

    def gather(self, indices: Lanes) -> Lanes:
        """The elements of a real array at a vector of indices."""
        result = splat(0, self.dtype, indices.width).value
        for lane in range(indices.width or 0):
            element = self[indices.lane(lane).astype(np.int64)]
            result = builder().insert_element(result, element.value, ir.IntType(32)(lane))
        return Lanes(result, self.dtype)


def _doubled(mask: Lanes | None) -> Lanes | None:
    return None if mask is None else mask.shuffle(i // 2 for i in range(2 * (mask.width or 1)))


def first_lanes(count: Lanes, width: int) -> Lanes:
    """A mask of the lanes below `count`, which lies between 0 and 127."""
    return vector(range(width), np.int8) < count.astype(np.int8)


@dataclass(frozen=True)
class Span:
    """One vector's worth of positions along a row."""

    start: Lanes
    width: int
    mask: Lanes | None

    def read(self, row: Buffer) -> Any:
        return row.load(self.start, self.width, self.mask)

    def write(self, row: Buffer, value: Lanes | Complex) -> None:
        row.store(self.start, value, self.mask)


def vector_at(index: Any) -> Span:
    """One whole vector of a scratch array."""
    return Span(index * FLOAT_LANES, FLOAT_LANES, None)


@dataclass(frozen=True)
class ComplexScratch:
    """Complex vectors in a float32 buffer, each as its real lanes and then its imaginary ones: no shuffles."""

    floats: Buffer

    def __getitem__(self, index: Any) -> Complex:
        return Complex(*(vector_at(2 * index + part).read(self.floats) for part in range(2)))

    def __setitem__(self, index: Any, value: Complex) -> None:
        for part, lanes in enumerate((value.real, value.imag)):
            vector_at(2 * index + part).write(self.floats, lanes)


def spans(size: Lanes, width: int = FLOAT_LANES) -> Iterator[Span]:
    """Cover `size` positions. The body is traced twice: for whole vectors, and masked for the remainder."""
    whole = size & -width
    for start in loop(whole, step=width):
        yield Span(start, width, None)
    with when(whole < size):
        yield Span(whole, width, first_lanes(size - whole, width))


def copy(source: Buffer, target: Buffer, size: Lanes) -> None:
    for span in spans(size, VECTOR_BYTES // source.dtype.itemsize):
        span.write(target, span.read(source))


def load_cyclic(ring: Buffer, start: Lanes, size: Lanes, width: int) -> Lanes:
    """ring[(start + i) mod size] for the lanes i < size, with start < 2·size.

    It reads, and ignores, up to `size` elements before the ring and `width` after it.
    """
    start = select(start < size, start, start - size)
    before_wrap = first_lanes(minimum(size - start, width), width)
    return select(before_wrap, ring.load(start, width), ring.load(start - size, width))
