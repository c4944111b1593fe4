"""SIMD values and control flow for traced functions, in portable LLVM instructions only."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

VECTOR_BYTES = 64
FLOAT_LANES = VECTOR_BYTES // 4

_builder: ContextVar[Any] = ContextVar("builder")
builder = _builder.get


@contextmanager
def emitting(target: Any) -> Iterator[None]:
    """Send the instructions of every operation on `Lanes` to the llvmlite builder `target`."""
    token = _builder.set(target)
    try:
        yield
    finally:
        _builder.reset(token)


def llvm_type(dtype: Any, width: int | None = None) -> Any:
    dtype = np.dtype(dtype)
    scalar = ir.FloatType() if dtype == np.float32 else ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return ir.VectorType(scalar, width) if width else scalar


def type_suffix(kind: Any) -> str:
    """How LLVM spells a type in the name of an overloaded intrinsic."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return str(kind.intrinsic_name)


def call(name: str, result_type: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder().call(cgutils.get_or_insert_function(builder().module, signature, name), arguments)


class Lanes:
    """A scalar or a vector of one NumPy dtype. Numbers and scalars broadcast; dtypes never mix silently."""

    __array_ufunc__ = None  # NumPy scalars defer to the reflected operators below

    def __init__(self, value: Any, dtype: Any) -> None:
        self.value = value
        self.dtype = np.dtype(dtype)
        self.width: int | None = getattr(value.type, "count", None)

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth at compile time; use `when` or `select`")

    def like(self, other: Any) -> Lanes:
        """`other` with this value's dtype and width."""
        return splat(other, self.dtype, self.width)

    def astype(self, dtype: Any) -> Lanes:
        """Convert each lane's value. Floats truncate toward zero."""
        source, target = self.dtype, np.dtype(dtype)
        kind = llvm_type(target, self.width)
        if kind == self.value.type:
            return Lanes(self.value, target)
        if target.kind == "f":
            name = "sitofp" if source.kind == "i" else "uitofp"
        elif source.kind == "f":
            name = "fptosi"
        elif target.itemsize < source.itemsize:
            name = "trunc"
        else:
            name = "sext" if source.kind == "i" else "zext"
        return Lanes(getattr(builder(), name)(self.value, kind), target)

    def view(self, dtype: Any) -> Lanes:
        """Reinterpret the bits; the number of lanes follows."""
        width = self.width and self.width * self.dtype.itemsize // np.dtype(dtype).itemsize
        return Lanes(builder().bitcast(self.value, llvm_type(dtype, width)), dtype)

    def shuffle(self, indices: Iterable[int], other: Lanes | None = None) -> Lanes:
        """Pick lanes from this vector followed by `other`."""
        picks = vector(list(indices), np.int32).value
        second = self if other is None else other
        return Lanes(builder().shuffle_vector(self.value, second.value, picks), self.dtype)

    def lane(self, index: int) -> Lanes:
        return Lanes(builder().extract_element(self.value, ir.IntType(32)(index)), self.dtype)

    def _binary(self, other: Any, floating: str, signed: str, unsigned: str = "") -> Lanes:
        a, b = _matched(self, other)
        name = {"f": floating, "i": signed}.get(a.dtype.kind, unsigned or signed)
        return Lanes(getattr(builder(), name)(a.value, b.value), a.dtype)

    def _compare(self, operator: str, other: Any) -> Lanes:
        a, b = _matched(self, other)
        name = {"f": "fcmp_ordered", "i": "icmp_signed"}.get(a.dtype.kind, "icmp_unsigned")
        return Lanes(getattr(builder(), name)(operator, a.value, b.value), np.bool_)

    def __add__(self, other: Any) -> Lanes:
        return self._binary(other, "fadd", "add")

    def __sub__(self, other: Any) -> Lanes:
        return self._binary(other, "fsub", "sub")

    def __mul__(self, other: Any) -> Lanes:
        return self._binary(other, "fmul", "mul")

    def __truediv__(self, other: Any) -> Lanes:
        return self._binary(other, "fdiv", "sdiv", "udiv")

    def __and__(self, other: Any) -> Lanes:
        return self._binary(other, "", "and_")

    def __or__(self, other: Any) -> Lanes:
        return self._binary(other, "", "or_")

    def __xor__(self, other: Any) -> Lanes:
        return self._binary(other, "", "xor")

    def __lshift__(self, other: Any) -> Lanes:
        return self._binary(other, "", "shl")

    def __rshift__(self, other: Any) -> Lanes:
        return self._binary(other, "", "ashr", "lshr")

    __radd__, __rmul__, __floordiv__ = __add__, __mul__, __truediv__

    def __rsub__(self, other: Any) -> Lanes:
        return self.like(other) - self

    def __rtruediv__(self, other: Any) -> Lanes:
        return self.like(other) / self

    def __neg__(self) -> Lanes:
        return Lanes(builder().fneg(self.value), self.dtype) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Lanes:
        return self ^ -1

    def __abs__(self) -> Lanes:
        return _intrinsic("fabs", self) if self.dtype.kind == "f" else select(self < 0, -self, self)

    def __lt__(self, other: Any) -> Lanes:
        return self._compare("<", other)

    def __le__(self, other: Any) -> Lanes:
        return self._compare("<=", other)

    def __gt__(self, other: Any) -> Lanes:
        return self._compare(">", other)

    def __ge__(self, other: Any) -> Lanes:
        return self._compare(">=", other)

    def equals(self, other: Any) -> Lanes:
        return self._compare("==", other)


def vector(values: Sequence[Any], dtype: Any) -> Lanes:
    """A constant vector."""
    return Lanes(ir.Constant(llvm_type(dtype, len(values)), [splat(v, dtype).value for v in values]), dtype)


def splat(value: Any, dtype: Any, width: int | None = None) -> Lanes:
    """A number or a scalar in every one of `width` lanes."""
    if not isinstance(value, Lanes):
        number = float(value) if np.dtype(dtype).kind == "f" else int(value)
        value = Lanes(ir.Constant(llvm_type(dtype), number), dtype)
    if value.dtype != dtype or value.width not in (None, width):
        raise TypeError(f"expected {width} lanes of {np.dtype(dtype)}, got {value.width} of {value.dtype}")
    if value.width == width:
        return value
    assert width is not None
    empty = ir.Constant(llvm_type(dtype, width), ir.Undefined)
    first = builder().insert_element(empty, value.value, ir.IntType(32)(0))
    everywhere = ir.Constant(llvm_type(np.int32, width), None)
    return Lanes(builder().shuffle_vector(first, empty, everywhere), dtype)


def _matched(*values: Any) -> list[Lanes]:
    widest = max((value for value in values if isinstance(value, Lanes)), key=lambda value: value.width or 0)
    return [widest.like(value) for value in values]


def _intrinsic(name: str, *values: Any) -> Lanes:
    operands = _matched(*values)
    kind = operands[0].value.type
    return Lanes(call(f"llvm.{name}.{type_suffix(kind)}", kind, *(x.value for x in operands)), operands[0].dtype)


def select(condition: Lanes, if_true: Any, if_false: Any) -> Lanes:
    a, b = _matched(if_true, if_false)
    a, b = (splat(x, a.dtype, condition.width or a.width) for x in (a, b))
    return Lanes(builder().select(condition.value, a.value, b.value), a.dtype)


def minimum(a: Lanes, b: Any) -> Lanes:
    """The smaller of each pair; `b` where `a` is NaN."""
    return select(a < b, a, b)


def maximum(a: Lanes, b: Any) -> Lanes:
    """The larger of each pair; `b` where `a` is NaN."""
    return select(a > b, a, b)


def clip(x: Lanes, low: Any, high: Any) -> Lanes:
    return minimum(maximum(x, low), high)


def multiply_add(a: Any, b: Any, c: Any) -> Lanes:
    """a·b + c, fused where the CPU can."""
    return _intrinsic("fmuladd", a, b, c)


def sqrt(x: Lanes) -> Lanes:
    return _intrinsic("sqrt", x)


def saturating_add(a: Lanes, b: Any) -> Lanes:
    return _intrinsic("sadd.sat" if a.dtype.kind == "i" else "uadd.sat", a, b)


def saturating_subtract(a: Lanes, b: Any) -> Lanes:
    return _intrinsic("ssub.sat" if a.dtype.kind == "i" else "usub.sat", a, b)


def average(a: Lanes, b: Lanes) -> Lanes:
    """(a + b) / 2 of unsigned bytes, rounded up: one instruction on x86 and ARM."""
    # LLVM only finds that instruction if it has not first merged this pattern with its neighbours.
    a, b = _opaque(a), _opaque(b)
    return _opaque((a | b) - ((a ^ b) >> 1))


def _opaque(x: Lanes) -> Lanes:
    """`x`, at no cost, behind a barrier that the optimiser does not look through."""
    return _intrinsic("arithmetic.fence", x.view(np.float32)).view(x.dtype)


def pack_mask(mask: Lanes) -> Lanes:
    """Boolean lanes as the bits of an int64, lane 0 lowest."""
    return Lanes(builder().zext(builder().bitcast(mask.value, ir.IntType(mask.width)), ir.IntType(64)), np.int64)


def count_true(mask: Lanes) -> Lanes:
    return _intrinsic("ctpop", pack_mask(mask))


def unpack_mask(bits: Lanes, width: int) -> Lanes:
    """The lowest `width` bits of an int64 as boolean lanes."""
    narrowed = builder().trunc(bits.value, ir.IntType(width))
    return Lanes(builder().bitcast(narrowed, llvm_type(np.bool_, width)), np.bool_)


def loop(stop: Any, *, start: Any = 0, step: Any = 1) -> Iterator[Lanes]:
    """A loop that runs at run time: its body is traced once. Values leave it through a `Variable`."""
    bounds = [splat(bound, np.int64).value for bound in (start, stop, step)]
    with cgutils.for_range_slice(builder(), *bounds) as (index, _):
        yield Lanes(index, np.int64)


def when(condition: Lanes) -> Any:
    """A context whose body runs only where the scalar `condition` holds at run time."""
    return builder().if_then(condition.value)


def cases(selector: Lanes, options: Iterable[int]) -> Iterator[int]:
    """Trace the loop's body once for each option; at run time only the one equal to `selector` runs."""
    end = builder().append_basic_block()
    switch = builder().switch(selector.value, end)
    for option in options:
        block = builder().append_basic_block()
        switch.add_case(option, block)
        builder().position_at_end(block)
        yield option
        builder().branch(end)
    builder().position_at_end(end)


class Variable:
    """A value that changes inside `loop`, `when` or `cases`. LLVM keeps it in a register."""

    def __init__(self, initial: Lanes) -> None:
        self._dtype = initial.dtype
        self._slot = cgutils.alloca_once(builder(), initial.value.type)
        self.value = initial

    @property
    def value(self) -> Lanes:
        return Lanes(builder().load(self._slot), self._dtype)

    @value.setter
    def value(self, new: Lanes) -> None:
        builder().store(new.value, self._slot)
