"""Argument checks whose messages name the argument, its value and what is allowed."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phy.kernels.build import contiguous

SNR_LIMIT_DB = 150.0


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> None:
    if isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high:
        return
    bounds = f" from {low:g} to {high:g}" if high < math.inf else f", at least {low:g}" if low > -math.inf else ""
    raise ValueError(f"{name} must be a finite number{bounds}; got {value!r}")


def check_positive(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a positive number; got {value!r}")


def whole(name: str, value: Any, low: int, high: int) -> int:
    """`value` as an int. A whole float passes, since lengths are often computed as k / rate."""
    if not (isinstance(value, Real) and low <= float(value) <= high and float(value).is_integer()):
        raise ValueError(f"{name} must be a whole number from {low} to {high}; got {value!r}")
    return int(float(value))


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")


def as_rows(name: str, values: ArrayLike, dtype: Any, length: int | None = None) -> tuple[np.ndarray, tuple[int, ...]]:
    """`values` as the contiguous matrix that kernels take, and the batch shape that was flattened for it."""
    array = np.asarray(values)
    if array.ndim == 0 or length not in (None, array.shape[-1]):
        raise ValueError(f"{name} must have shape (..., {length or 'length'}); got {array.shape}")
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        raise ValueError(f"{name} cannot be of type {array.dtype}")
    batch = array.shape[:-1]
    return contiguous(array, dtype).reshape(math.prod(batch), array.shape[-1]), batch


def settle(instance: Any, **fields: Any) -> None:
    """Store checked or derived values on a frozen dataclass while it is being built."""
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
