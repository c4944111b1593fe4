"""Gradients through a choice among categories."""

from typing import Any

import keras
from keras import ops

from semantic.quantisers import straight_through

ESTIMATORS = ("reinmax", "straight-through", "gumbel-softmax")


def reinmax(logits: Any, chosen: Any) -> Any:
    """The one-hot `chosen` with the gradient of Liu, Dong, Liu, Yu and Gao (2023), which is Heun's rule.

    Averaged over choices drawn from softmax(logits), it is exact for a quadratic loss.
    """
    first = ops.softmax(logits)
    midpoint = ops.softmax(ops.stop_gradient(ops.log((chosen + first) / 2 + 1e-30) - logits) + logits)
    return straight_through(2 * midpoint - first / 2, chosen)


class Choice(keras.layers.Layer):
    """Logits (..., categories) to the likeliest as a one-hot vector, with the gradient of `estimator`.

    In training, "gumbel-softmax" draws its choice instead.
    """

    def __init__(self, estimator: str = "reinmax") -> None:
        super().__init__(dtype="float32", name="choice")
        if estimator not in ESTIMATORS:
            raise ValueError(f"estimator must be one of {', '.join(ESTIMATORS)}; got {estimator!r}")
        self.estimator, self.seeds = estimator, keras.random.SeedGenerator()
        self.built = True

    def call(self, logits: Any, training: bool | None = None) -> Any:
        if training and self.estimator == "gumbel-softmax":
            uniform = keras.random.uniform(ops.shape(logits), 1e-9, 1 - 1e-6, dtype="float32", seed=self.seeds)
            logits = logits - ops.log(-ops.log(uniform))
        chosen = ops.one_hot(ops.argmax(logits, axis=-1), logits.shape[-1], dtype="float32")
        return reinmax(logits, chosen) if self.estimator == "reinmax" else straight_through(ops.softmax(logits), chosen)
