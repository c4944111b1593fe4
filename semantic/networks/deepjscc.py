"""The network of Bourtsoulatze, Burth Kurka and Gündüz's deep joint source-channel coding (2019)."""

from typing import Any

import keras
from keras import layers

from semantic.networks.base import Chain, serializable

_LATENT_CHANNELS = 16  # ratio 1/6; a lower ratio sends the first ones


def _stack(convolution: Any, shapes: list[tuple[int, int]]) -> list[Any]:
    """5×5 convolutions of (filters, stride), each followed by a PReLU."""
    pairs = (
        (convolution(filters, 5, stride, "same"), layers.PReLU(keras.initializers.Constant(0.25), shared_axes=[1, 2]))
        for filters, stride in shapes
    )
    return [layer for pair in pairs for layer in pair]


class _Chain(Chain):
    size_multiple = 4


@serializable
class DeepJSCCEncoder(_Chain):
    """Pictures (batch, H, W, 3) to latents (batch, H/4, W/4, 16)."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.string(_stack(layers.Conv2D, [(16, 2), (32, 2), (32, 1), (32, 1), (_LATENT_CHANNELS, 1)]))

    def call(self, pictures: Any) -> Any:
        return self.run(pictures)


@serializable
class DeepJSCCDecoder(_Chain):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        hidden = _stack(layers.Conv2DTranspose, [(32, 1), (32, 1), (32, 1), (16, 2)])
        self.string([*hidden, layers.Conv2DTranspose(3, 5, 2, "same", activation="sigmoid")])

    def call(self, latent: Any) -> Any:
        return self.run(latent)
