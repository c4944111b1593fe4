"""Rounding analog symbols, with a gradient."""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike


def straight_through(smooth: Any, exact: Any) -> Any:
    """The value of `exact` with the gradient of `smooth`."""
    return ops.stop_gradient(exact) + (smooth - ops.stop_gradient(smooth))


class Constellation(keras.layers.Layer):
    """Moves IQ pairs (..., 2) to the nearest of the complex `points`. Gradients pass straight through."""

    def __init__(self, points: ArrayLike) -> None:
        super().__init__(dtype="float32")
        self._points = np.asarray(points, np.complex64).view(np.float32).reshape(-1, 2)
        levels = [np.unique(axis.round(6)) for axis in self._points.T]
        # A rectangular grid is rounded axis by axis, which spares a distance to every point.
        self._levels = levels if len(levels[0]) * len(levels[1]) == len(self._points) else None

    def call(self, symbols: Any) -> Any:
        if self._levels is None:
            closeness = ops.matmul(symbols, 2 * self._points.T) - (self._points**2).sum(axis=1)
            return straight_through(symbols, ops.take(self._points, ops.argmax(closeness, axis=-1), axis=0))
        axes = [
            ops.take(
                levels, ops.sum(ops.cast(symbols[..., i, None] > (levels[1:] + levels[:-1]) / 2, "int32"), axis=-1)
            )
            for i, levels in enumerate(self._levels)
        ]
        return straight_through(symbols, ops.stack(axes, axis=-1))
