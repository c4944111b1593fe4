"""What every picture link does as a `keras.Model`."""

from typing import Any

import keras
import numpy as np

import semantic
from links.layers.channel import RefreshChannels
from semantic.metrics import as_float
from semantic.pictures import check_values


def pictures_of(inputs: Any) -> Any:
    return inputs["pictures"] if isinstance(inputs, dict) else inputs


class PictureModel(keras.Model):
    """Pictures are their own target, the default loss and metric are PSNR, and fades are redrawn as batches pass."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32")

    def __call__(self, inputs: Any, **options: Any) -> Any:
        if isinstance(inputs, dict):  # Keras refuses a plain number beside a tensor
            inputs = {name: np.array([x], np.float32) if np.isscalar(x) else x for name, x in inputs.items()}
        self.check_inputs(inputs)
        return super().__call__(inputs, **options)

    def check_inputs(self, inputs: Any) -> None:
        """Only NumPy arrays can be checked before they enter a graph."""
        if isinstance(pictures := inputs.get("pictures") if isinstance(inputs, dict) else inputs, np.ndarray):
            check_values(pictures)

    def compile(
        self, optimizer: Any = "adam", loss: Any = None, *, metrics: Any = None, jit_compile: Any = None, **options: Any
    ) -> None:
        # On TensorFlow, XLA is slower for these networks and compiles again for each picture size.
        if jit_compile is None:
            jit_compile = False if keras.backend.backend() == "tensorflow" else "auto"
        loss, metrics = loss or semantic.PSNRLoss(), [semantic.PSNR()] if metrics is None else metrics
        super().compile(optimizer, loss, metrics=metrics, jit_compile=jit_compile, **options)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras skips its own version of this wherever `compile` is overridden.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Any:
        return super().compute_loss(x, _target(x, y), _rows(y_pred), sample_weight, training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        return super().compute_metrics(x, _target(x, y), _rows(y_pred), sample_weight)

    def fit(self, x: Any = None, *arguments: Any, **options: Any) -> Any:
        # Shuffling a dataset of random crops would only defeat its cache.
        shuffle = {"shuffle": False} if isinstance(x, keras.utils.PyDataset) else {}
        return super().fit(x, *arguments, **shuffle | self._prepared(x, options))

    def evaluate(self, x: Any = None, *arguments: Any, **options: Any) -> Any:
        return super().evaluate(x, *arguments, **self._prepared(x, options))

    def predict(self, x: Any, *arguments: Any, **options: Any) -> Any:
        return super().predict(x, *arguments, **self._prepared(x, options))

    def _prepared(self, x: Any, options: dict[str, Any]) -> dict[str, Any]:
        self.check_inputs(x)
        callbacks = options.get("callbacks") or []
        if isinstance(callbacks, keras.callbacks.CallbackList):  # `fit` passing its own on, for validation
            return options
        return options | {"callbacks": [*keras.tree.flatten(callbacks), RefreshChannels()]}


def _rows(pictures: Any) -> Any:
    """Several users' pictures are scored as one batch."""
    return keras.ops.reshape(pictures, (-1, *keras.ops.shape(pictures)[2:])) if len(pictures.shape) == 5 else pictures


def _target(x: Any, y: Any) -> Any:
    target = _rows(as_float(pictures_of(x) if y is None else y))
    if len(target.shape) != 4:
        raise ValueError(f"a picture link's target is the pictures themselves, not labels; got shape {target.shape}")
    return target
