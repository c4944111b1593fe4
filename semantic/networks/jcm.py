"""Residual networks of the size that the SFSC paper gives its JCM baseline. It lists none of their layers."""

from typing import Any

from keras import layers, ops

from semantic.networks.base import Chain
from semantic.networks.sfsc import Residual, convolution

DEPTH = 64  # amplitudes for each 16×16 pixels, which is ratio 1/24
_STAGES = ((64, 2), (128, 2), (256, 2), (512, 1))  # filters and residual blocks, each stage at half the last one's size


class JCMFeatures(Chain):
    def __init__(self) -> None:
        super().__init__(name="features")
        stages = (
            [convolution(filters, 3, 2), *(Residual(filters) for _ in range(count))] for filters, count in _STAGES
        )
        self.string([*(layer for stage in stages for layer in stage), convolution(DEPTH, 1, activation=None)])

    def call(self, pictures: Any) -> Any:
        features = self.run(pictures - 0.5)
        # Left free, they drift past the outer amplitudes, where no gradient brings them back.
        return features * ops.rsqrt(ops.mean(features**2, axis=-1, keepdims=True) + 1e-6)


class JCMDecoder(Chain):
    def __init__(self) -> None:
        super().__init__(name="residual")
        chain = []
        for index, (filters, count) in enumerate(reversed(_STAGES)):
            widen = convolution(filters, 3, 2, kind=layers.Conv2DTranspose) if index else convolution(filters, 1)
            chain += [widen, *(Residual(filters) for _ in range(count))]
        # From a random last layer, the quickest gain is to switch every ReLU off.
        self.string([*chain, layers.Conv2DTranspose(3, 3, 2, "same", kernel_initializer="zeros")])

    def call(self, latent: Any) -> Any:
        return self.run(latent) + 0.5
