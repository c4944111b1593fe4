"""SwinJSCC (Yang, Wang, Dai, Qin, Niu and Zhang) at its base size, with SNR and rate adaptation.

The paper picks latent channels for each picture and signals them. Here the first ones are sent, which needs no signal.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from semantic.networks.base import Network, depth_to_space, serializable, space_to_depth

_STAGES = ((128, 2), (192, 2), (256, 6), (320, 2))  # (width, blocks), each at half the resolution of the last
_HEAD_WIDTH = 32
_WINDOW = 8
_LATENT_CHANNELS = _STAGES[-1][0]
_MODULATIONS = 7


def _dense(units: int, **options: Any) -> layers.Dense:
    return layers.Dense(units, kernel_initializer=keras.initializers.TruncatedNormal(stddev=0.02), **options)


def _norm() -> layers.LayerNormalization:
    return layers.LayerNormalization(epsilon=1e-5)


class SwinBlock(layers.Layer):
    """Attention within windows, then a perceptron. Windows that overhang the picture ignore their empty part."""

    def __init__(self, width: int, shift: int) -> None:
        super().__init__()
        self.width, self.shift, self.heads = width, shift, width // _HEAD_WIDTH
        self.attention_norm, self.qkv, self.project = _norm(), _dense(3 * width), _dense(width)
        self.perceptron_norm, self.expand, self.contract = _norm(), _dense(4 * width, activation="gelu"), _dense(width)
        self.offset_bias = self.add_weight(
            shape=((2 * _WINDOW - 1) ** 2, self.heads), initializer="zeros", name="offset_embedding"
        )
        y, x = np.indices((_WINDOW, _WINDOW)).reshape(2, -1)
        self._offsets = (y[:, None] - y + _WINDOW - 1) * (2 * _WINDOW - 1) + x[:, None] - x + _WINDOW - 1

    def _attend(self, x: Any) -> Any:
        batch, height, width, _ = ops.shape(x)
        rows, columns = ((size + self.shift + _WINDOW - 1) // _WINDOW for size in (height, width))
        margins = [
            (self.shift, count * _WINDOW - size - self.shift) for count, size in ((rows, height), (columns, width))
        ]

        def windows(values: Any) -> Any:
            padded = ops.reshape(
                ops.pad(values, [(0, 0), *margins, (0, 0)]),
                (batch, rows * _WINDOW, columns * _WINDOW, values.shape[-1]),
            )
            return ops.reshape(space_to_depth(padded, _WINDOW), (-1, _WINDOW**2, values.shape[-1]))

        qkv = ops.reshape(windows(self.qkv(x)), (-1, _WINDOW**2, 3, self.heads, _HEAD_WIDTH))
        query, key, value = ops.unstack(ops.transpose(qkv, (2, 0, 3, 1, 4)))
        empty = 1 - windows(ops.ones_like(x[..., :1]))[:, None, None, :, 0]
        scores = ops.matmul(query * _HEAD_WIDTH**-0.5, ops.swapaxes(key, -1, -2))
        scores = scores + ops.transpose(ops.take(self.offset_bias, self._offsets, axis=0), (2, 0, 1)) - 1e4 * empty
        mixed = ops.swapaxes(ops.matmul(ops.softmax(scores), value), 1, 2)
        mixed = depth_to_space(ops.reshape(mixed, (batch, rows, columns, _WINDOW**2 * self.width)), _WINDOW)
        return self.project(mixed[:, self.shift : self.shift + height, self.shift : self.shift + width])

    def call(self, x: Any) -> Any:
        x = x + self._attend(self.attention_norm(x))
        return x + self.contract(self.expand(self.perceptron_norm(x)))


class ModNet(layers.Layer):
    """Scales the latent by gates that depend on it and on one setting."""

    def __init__(self) -> None:
        super().__init__()
        hidden = 3 * _LATENT_CHANNELS // 2
        self.features = [_dense(hidden) for _ in range(_MODULATIONS)]
        self.modulators = [
            [_dense(hidden, activation=name) for name in ("relu", "relu", "sigmoid")] for _ in self.features
        ]
        self.gates = _dense(_LATENT_CHANNELS, activation="sigmoid")

    def call(self, x: Any, setting: Any) -> Any:
        h = ops.stop_gradient(x)
        for feature, (first, second, third) in zip(self.features, self.modulators, strict=True):
            h = feature(h) * third(second(first(setting[:, None, None, None])))
        return x * self.gates(h)


def _stage(width: int, blocks: int) -> list[SwinBlock]:
    return [SwinBlock(width, shift=i % 2 * _WINDOW // 2) for i in range(blocks)]


@serializable
class SwinEncoder(Network):
    """Pictures (batch, H, W, 3) to latents (batch, H/16, W/16, 320)."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.stages = [
            [*([_norm(), _dense(width, use_bias=False)] if index else [_dense(width), _norm()]), *_stage(width, blocks)]
            for index, (width, blocks) in enumerate(_STAGES)
        ]
        self.norm, self.by_snr, self.by_rate = _norm(), ModNet(), ModNet()

    def call(self, pictures: Any, snr_db: Any, ratio: Any) -> Any:
        x = pictures
        for stage in self.stages:
            x = space_to_depth(x, 2)
            for layer in stage:
                x = layer(x)
        channels_sent = ratio * 2 * 3 * 16**2
        return ops.cast(self.by_rate(self.by_snr(self.norm(x), snr_db), channels_sent), "float32")


@serializable
class SwinDecoder(Network):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.by_snr = ModNet()
        next_widths = [3, *(width for width, _ in _STAGES)]
        self.stages = [
            [*_stage(width, blocks), _norm(), _dense(4 * next_width, use_bias=False)]
            for (width, blocks), next_width in reversed(list(zip(_STAGES, next_widths, strict=False)))
        ]

    def call(self, latent: Any, snr_db: Any) -> Any:
        x = self.by_snr(latent, snr_db)
        for stage in self.stages:
            for layer in stage:
                x = layer(x)
            x = depth_to_space(x, 2)
        return ops.cast(x, "float32") + 0.5
