"""Counting a network's work from its traced graph."""

from collections.abc import Callable
from typing import Any


def count_flops(function: Callable[..., Any], *shapes: tuple[int, ...]) -> int:
    """Floating-point operations on float32 inputs of `shapes`, by TensorFlow's statistics. A multiply-add is two."""
    import tensorflow as tf
    from tensorflow.python.framework.ops import get_stats_for_node_def
    from tensorflow.python.profiler.internal import flops_registry  # noqa: F401  (adds the element-wise operations)
    from tensorflow.python.util import deprecation

    graph = tf.function(function, autograph=False).get_concrete_function(*map(tf.TensorSpec, shapes)).graph
    with deprecation.silence():
        return sum(
            int(get_stats_for_node_def(graph, node.node_def, "flops").value or 0) for node in graph.get_operations()
        )
