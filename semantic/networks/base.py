"""What the preset networks share."""

import inspect
from collections.abc import Iterable
from typing import Any

import keras
from keras import ops

serializable = keras.saving.register_keras_serializable(package="perilune")


class Network(keras.layers.Layer):
    """Takes and returns float32. Its inner layers follow the global dtype policy, which is not saved with it."""

    size_multiple = 16  # pictures are padded to this

    def __init__(self, name: str | None = None, trainable: bool = True) -> None:
        super().__init__(name=name, trainable=trainable, dtype="float32")

    def build(self, input_shape: Any) -> None:
        """Inner layers build on their first call. Without this method, Keras would trace that call as well."""
        if not self.trainable:  # which Keras's constructor does not pass on
            for layer in self._layers:
                layer.trainable = False

    def get_build_config(self) -> None:
        """Nothing: a link builds its networks by calling them."""

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable}


class Chain(Network):
    """Layers one after another."""

    def string(self, layers: Iterable[Any]) -> None:
        """Each is named by its place, since Keras's own numbering depends on what else the process has built."""
        self.chain = list(layers)
        for index, layer in enumerate(self.chain):
            layer.name = f"layer{index}"

    def run(self, x: Any) -> Any:
        for layer in self.chain:
            x = layer(x)
        return ops.cast(x, "float32")


def run_network(network: keras.layers.Layer, x: Any, training: bool | None = None, **available: Any) -> Any:
    """Call it with whichever arguments its `call` names. The fields of the named tuple `settings` are offered too."""
    offered = (available["settings"]._asdict() if "settings" in available else {}) | available
    wanted = inspect.signature(network.call).parameters
    return ops.cast(
        network(x, training=training, **{name: offered[name] for name in offered if name in wanted}), "float32"
    )


def trust_of(precision: Any) -> Any:
    """An MMSE equaliser's weight for each latent channel, from each symbol's precision."""
    return ops.repeat(precision / (precision + 1), 2, axis=-1)


def weighted(latent: Any, precision: Any) -> Any:
    """By that weight, and scaled so that a noisy latent keeps about the power of a clean one."""
    trust = trust_of(precision)
    return latent * trust * ops.rsqrt(ops.mean(trust, axis=(1, 2, 3), keepdims=True) + 1e-9)


class Weighted(Network):
    """Gives a decoder that takes no precision a `weighted` latent."""

    def __init__(self, inner: Any, name: str = "decoder") -> None:
        super().__init__(name=name)
        self.inner = inner

    def call(self, latent: Any, precision: Any) -> Any:
        return self.inner(weighted(latent, precision))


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
