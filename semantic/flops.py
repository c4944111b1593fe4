"""Counting a network's work from its traced graph."""

import math
from collections.abc import Callable
from typing import Any


def count_flops(function: Callable[..., Any], *shapes: tuple[int, ...]) -> int:
    """Floating-point operations on float32 inputs of `shapes`, by TensorFlow's statistics. A multiply-add is two."""
    import tensorflow as tf
    from tensorflow.python.framework.ops import get_stats_for_node_def
    from tensorflow.python.profiler.internal import flops_registry  # noqa: F401  (adds the element-wise operations)
    from tensorflow.python.util import deprecation

    graph = tf.function(function, autograph=False).get_concrete_function(*map(tf.TensorSpec, shapes)).graph

    def flops(node: Any) -> int:
        if node.type != "Einsum":
            return int(get_stats_for_node_def(graph, node.node_def, "flops").value or 0)
        # TensorFlow has no statistics for it. Each output value sums over the axes that the output lacks.
        operands, result = node.get_attr("equation").decode().split("->")
        sizes: dict[str, int] = {}
        for letters, tensor in zip(operands.split(","), node.inputs, strict=True):
            before, _, after = letters.partition("...")
            sizes |= dict(zip(before, tensor.shape, strict=False)) | dict(
                zip(after[::-1], tensor.shape[::-1], strict=False)
            )
        return (
            2 * math.prod(node.outputs[0].shape) * math.prod(size for axis, size in sizes.items() if axis not in result)
        )

    with deprecation.silence():
        return sum(map(flops, graph.get_operations()))
