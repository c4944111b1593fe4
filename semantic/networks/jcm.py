"""Residual networks of the size that the SFSC paper gives its JCM baseline. It lists none of their layers."""

from typing import Any

from keras import layers, ops

from semantic.networks.base import Chain
from semantic.networks.sfsc import Residual, convolution

DEPTH = 64  # amplitudes for each 16×16 pixels, which is ratio 1/24
_STAGES = ((64, 2), (128, 2), (256, 2), (512, 1))  # filters and residual blocks, each stage at half the last one's size


def _bounded(x: Any, knee: float) -> Any:
    """Each position's channels, scaled to a power under 1."""
    return x * ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + knee)


class _Block(Residual):
    """In networks this deep, activations that are left free grow until every ReLU is off."""

    def call(self, x: Any) -> Any:
        return ops.relu(x + 0.25 * self.second(self.first(_bounded(x, 0.1))))


class JCMFeatures(Chain):
    def __init__(self) -> None:
        super().__init__(name="features")
        stages = ([convolution(filters, 3, 2), *(_Block(filters) for _ in range(count))] for filters, count in _STAGES)
        self.string([*(layer for stage in stages for layer in stage), convolution(DEPTH, 1, activation=None)])

    def call(self, pictures: Any) -> Any:
        return 1.5 * _bounded(self.run(pictures - 0.5), 1)  # past the outer amplitudes there is no gradient


class JCMDecoder(Chain):
    def __init__(self) -> None:
        super().__init__(name="residual")
        chain = []
        for index, (filters, count) in enumerate(reversed(_STAGES)):
            widen = convolution(filters, 3, 2, kind=layers.Conv2DTranspose) if index else convolution(filters, 1)
            chain += [widen, *(_Block(filters) for _ in range(count))]
        self.string([*chain, convolution(3, 3, 2, None, layers.Conv2DTranspose)])

    def call(self, latent: Any) -> Any:
        return self.run(latent) + 0.5
