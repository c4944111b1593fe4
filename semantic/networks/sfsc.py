"""Table II of the SFSC paper, layer for layer. It leaves activations and residual blocks open: here ReLU, and two 3×3s.

Its latents have one index for each 2×2 pixels. Four neighbours are folded into one position, to make two symbols.
"""

from typing import Any

from keras import layers, ops

from semantic.networks.base import Chain, Network, depth_to_space, space_to_depth, weighted

CODEWORD_SIZE = 256
_FOLD = 2


def convolution(
    filters: int,
    size: int,
    stride: int = 1,
    activation: str | None = "relu",
    kind: Any = layers.Conv2D,
    name: str | None = None,
) -> Any:
    return kind(
        filters,
        size,
        stride,
        "same",
        activation=activation,
        name=name,
        kernel_initializer="he_uniform" if activation else "glorot_uniform",
    )


class Residual(layers.Layer):
    def __init__(self, filters: int, name: str | None = None) -> None:
        super().__init__(name=name)
        self.first, self.second = (
            convolution(filters, 3, name="first"),
            layers.Conv2D(filters, 3, 1, "same", kernel_initializer="zeros", name="second"),
        )
        self.built = True

    def call(self, x: Any) -> Any:
        return ops.relu(x + self.second(self.first(x)))


class SFSCEncoder(Chain):
    size_multiple = 2 * _FOLD

    def __init__(self) -> None:
        super().__init__(name="semantic_encoder")
        plain = [convolution(128, 4, 2), *(convolution(128, 3) for _ in range(4))]
        self.string([*plain, Residual(128), Residual(128), convolution(CODEWORD_SIZE, 1, activation=None)])

    def call(self, pictures: Any) -> Any:
        return space_to_depth(self.run(pictures - 0.5), _FOLD)


class SFSCDecoder(Chain):
    def __init__(self) -> None:
        super().__init__(name="semantic_decoder")
        transposed = [convolution(128, 3, kind=layers.Conv2DTranspose) for _ in range(4)]
        last = convolution(3, 4, 2, None, layers.Conv2DTranspose)
        self.string([convolution(128, 1), Residual(128), Residual(128), *transposed, last])

    def call(self, latent: Any) -> Any:
        return self.run(depth_to_space(latent, _FOLD)) + 0.5


class _FiLMGenerator(Chain):
    """A scale and a shift for 64 channels at every position, from the SNR and the position's coordinates."""

    def __init__(self) -> None:
        super().__init__(name="film")
        self.string([convolution(128, 3), convolution(128, 3), layers.Conv2D(128, 1, kernel_initializer="zeros")])

    def call(self, plane: Any, snr_db: Any) -> Any:
        _, height, width, _ = ops.shape(plane)
        rows, columns = (ops.linspace(-1.0, 1.0, length) for length in (height, width))
        maps = (snr_db[:, None, None, None] / 10, rows[:, None, None], columns[:, None])
        return self.run(ops.concatenate([ops.zeros_like(plane) + ops.cast(x, "float32") for x in maps], axis=-1))


class SFSCIndexNetwork(Network):
    """The semantic forwarder and the index restorer, which are alike: received amplitudes to logits."""

    size_multiple = 1

    def __init__(self, levels: int, film: bool = True) -> None:
        super().__init__(name="indices")
        self.stem, self.head = convolution(64, 3, name="stem"), convolution(levels, 1, activation=None, name="head")
        self.blocks, self.film = (
            [Residual(64, f"block{index}") for index in range(3)],
            _FiLMGenerator() if film else None,
        )

    def call(self, latent: Any, precision: Any, snr_db: Any) -> Any:
        plane = depth_to_space(weighted(latent, precision), _FOLD)
        x = self.stem(plane)
        scale, shift = ops.split(ops.cast(self.film(plane, snr_db), x.dtype), 2, axis=-1) if self.film else (0, 0)
        for block in self.blocks:
            x = (1 + scale) * block(x) + shift
        return space_to_depth(ops.cast(self.head(x), "float32"), _FOLD)
