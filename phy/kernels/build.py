"""The two ways that Python becomes machine code here.

A `@compiled` function is ordinary Numba: it loops over blocks and slices arrays. A `@traced` function holds
the SIMD work. It runs once, at compile time, on symbolic `Lanes` and `Buffer` values that emit LLVM
instructions, so Python loops, lists and conditions in it unroll and vanish. LLVM then splits the vectors to
fit the CPU, which is why one source serves AVX-512, AVX2 and NEON.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, typeof_impl
from numba.np.numpy_support import as_dtype

from phy.kernels.lanes import Lanes, emitting
from phy.kernels.memory import Buffer

# Numba only watches the file of the function that it caches, and a kernel spans several.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_HASH = hashlib.sha256(_SOURCES).hexdigest()[:12]


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call and cache on disk. Reference counting is off, so `function` cannot allocate."""
    function.__qualname__ += f"_{_SOURCE_HASH}"
    return numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function)


class _Constant(int):
    _numba_type_: Any  # read directly by Numba's dispatcher on every call


typeof_impl.register(_Constant)(lambda value, _: value._numba_type_)


@functools.cache
def constant(value: int) -> int:
    """Mark a kernel argument as fixed at compile time: traced functions receive it as a Python int."""
    marked = _Constant(value)
    marked._numba_type_ = types.IntegerLiteral(int(value))
    return marked


def traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `function` callable from compiled code. It may return one integer."""

    def typer(_: Any, *argument_types: Any) -> Any:
        def emit(context: Any, builder: Any, __: Any, values: Any) -> Any:
            with emitting(builder):
                arguments = [_wrap(context, builder, *pair) for pair in zip(argument_types, values, strict=True)]
                result = function(*arguments)
                return ir.Constant(ir.IntType(64), 0) if result is None else result.astype(np.int64).value

        return types.int64(*argument_types), emit

    context_parameter = inspect.Parameter("_", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = inspect.signature(function).parameters.values()
    typer.__signature__ = inspect.Signature([context_parameter, *parameters])  # type: ignore[attr-defined]
    typer.__name__ = function.__name__
    return intrinsic(prefer_literal=True)(typer)


def _wrap(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Literal):
        return kind.literal_value
    if isinstance(kind, types.NoneType):
        return None
    if isinstance(kind, types.BaseTuple):
        items = [_wrap(context, builder, item, builder.extract_value(value, i)) for i, item in enumerate(kind)]
        return kind.instance_class(*items) if isinstance(kind, types.BaseNamedTuple) else items
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise TypeError("traced functions take C-contiguous arrays")
        array = context.make_array(kind)(context, builder, value)
        shape = [Lanes(builder.extract_value(array.shape, axis), np.int64) for axis in range(kind.ndim)]
        return Buffer(array.data, as_dtype(kind.dtype), shape)
    return Lanes(value, as_dtype(kind))


def contiguous(values: Any, dtype: Any) -> np.ndarray:
    """`values` as kernels take them, copied only if need be. Numba would compile anew for a read-only array."""
    return np.require(values, dtype, ["C", "A", "W"])


def aligned_zeros(size: int, dtype: Any) -> np.ndarray:
    """Scratch memory that starts on a cache line, so that whole-vector stores touch one line, not two."""
    size_bytes = size * np.dtype(dtype).itemsize
    raw = np.zeros(size_bytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size_bytes].view(dtype)
