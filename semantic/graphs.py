"""Eager calls as TensorFlow graphs, each traced once for all picture sizes and all weights.

They spare Python's cost for each operation, which is most of a small picture's time, and leave the GIL free.
"""

import threading
from collections.abc import Callable
from typing import Any

import keras

_graphs: dict[Any, Any] = {}
_tracing = threading.Lock()


def _is_eager() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return bool(tf.executing_eagerly())


def graphed(key: Any, function: Callable[..., Any], *inputs: Any, weights: Any = ()) -> Any:
    """`function(*inputs, *weights)`. All functions of one `key` must do the same, since the first is remembered.

    Of the inputs' sizes only the channels are fixed. Inside another graph, or on another backend, it is a plain call.
    """
    if not _is_eager():
        return function(*inputs, *weights)
    import tensorflow as tf

    tensors = [tf.convert_to_tensor(x) for x in (*inputs, *weights)]
    shapes = [(None,) * (x.ndim - 1) + (x.shape[-1] if x.ndim > 1 else None,) for x in tensors[: len(inputs)]]
    signature = tuple(zip([*shapes, *(x.shape for x in weights)], (x.dtype for x in tensors), strict=True))
    with _tracing:
        if (graph := _graphs.get((key, signature))) is None:
            specs = [tf.TensorSpec(*spec) for spec in signature]
            graph = _graphs[key, signature] = tf.function(function, autograph=False).get_concrete_function(*specs)
    return graph(*tensors)


class Graphed(keras.layers.Layer):
    """A layer whose output follows from its class, `graph_key`, precision, weights and positional tensors alone."""

    graph_key: Any = None
    _has_run = False

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        call = super().__call__
        if options or not (self._has_run and _is_eager()) or any(map(keras.backend.is_keras_tensor, inputs)):
            outputs, self._has_run = call(*inputs, **options), True  # which builds the inner layers
            return outputs
        variables = self.weights

        def stateless(*tensors: Any) -> Any:
            with keras.StatelessScope(list(zip(variables, tensors[len(inputs) :], strict=True))):
                return call(*tensors[: len(inputs)])

        key = type(self), self.graph_key, tuple(layer.compute_dtype for layer in self._flatten_layers())
        return graphed(key, stateless, *inputs, weights=variables)
