"""A link's setting that is one number, or (low, high) to draw from."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops


class Span:
    """It lives in a variable of `owner`, so that setting it needs no retracing."""

    def __init__(self, owner: Any, name: str) -> None:
        self._bounds = owner.add_weight(shape=(2,), initializer="zeros", trainable=False, name=name)

    def get(self) -> Any:
        low, high = (float(f"{bound:.7g}") for bound in self._bounds.numpy())
        return low if low == high else (low, high)

    def set(self, value: Any, check: Callable[[Any], Any]) -> None:
        if np.shape(value) not in ((), (2,)):
            raise ValueError(f"give one number, or (low, high); got {value!r}")
        for bound in np.ravel(value).tolist():
            check(bound)
        self._bounds.assign(np.broadcast_to(value, 2))

    def bounds(self) -> Any:
        return ops.unstack(ops.convert_to_tensor(self._bounds))

    def at(self, share: Any) -> Any:
        """That share of the way from low to high."""
        low, high = self.bounds()
        return low + share * (high - low)
