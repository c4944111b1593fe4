"""What the preset networks share."""

from typing import Any

import keras
from keras import ops

serializable = keras.saving.register_keras_serializable(package="perilune")


class Network(keras.layers.Layer):
    """Takes and returns float32. Its inner layers follow the global dtype policy, which is not saved with it."""

    size_multiple = 16  # pictures are padded to this

    def __init__(self, name: str | None = None, trainable: bool = True) -> None:
        super().__init__(name=name, trainable=trainable, dtype="float32")

    def get_build_config(self) -> None:
        """Nothing: a link builds its networks by calling them."""

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable}


def space_to_depth(x: Any, size: int) -> Any:
    batch, height, width, _ = ops.shape(x)
    channels = x.shape[-1]
    x = ops.reshape(x, (batch * height // size, size, width // size, size * channels))
    return ops.reshape(ops.transpose(x, (0, 2, 1, 3)), (batch, height // size, width // size, size * size * channels))


def depth_to_space(x: Any, size: int) -> Any:
    batch, height, width, _ = ops.shape(x)
    channels = x.shape[-1] // size**2
    x = ops.reshape(x, (batch * height, width, size, size * channels))
    return ops.reshape(ops.transpose(x, (0, 2, 1, 3)), (batch, height * size, width * size, channels))
