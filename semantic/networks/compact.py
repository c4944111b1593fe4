"""The default backbone: gated blocks on 8×8 patches, with a coarser second scale.

Untrained, it is a linear code: the strongest DCT coefficients of each patch, each with the power that minimises
the error at high SNR. The blocks start at zero and learn what to add. Latent channels are ordered, so a lower
bandwidth ratio sends the first ones.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops
from scipy.fft import dct

from semantic.graphs import Graphed
from semantic.networks.base import Network, depth_to_space, serializable, space_to_depth

_PATCH = 8
PATCH_VALUES = 3 * _PATCH**2
SYMBOLS = 32  # for each patch, which is ratio 1/6
_WIDTH = 160
_BLOCKS = (3, 2, 4)
_RESIDUAL_SCALE = 0.125
# The settings stop at the ends of their trained ranges, so that a cleaner channel can only help.
_SNR_RANGE_DB = (-10, 20)
_LOG_PRECISION_RANGE = (-6, 8)
_MIN_RATIO = 1 / 200


def _patch_basis() -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal patterns over space and colour, strongest first, and the root of each one's typical amplitude."""
    space, colour = (dct(np.eye(size), norm="ortho", axis=0) for size in (_PATCH, 3))
    basis = np.einsum("uy,vx,kc->uvkyxc", space, space, colour).reshape(PATCH_VALUES, PATCH_VALUES)
    u, v, k = np.indices((_PATCH, _PATCH, 3)).reshape(3, -1)
    amplitudes = np.array([3, 0.6, 0.3])[k] / (1 + 3 * np.hypot(u, v)) ** 1.25
    order = np.argsort(-amplitudes, kind="stable")
    return basis[order].astype(np.float32), np.sqrt(amplitudes[order]).astype(np.float32)


_BASIS, _SCALES = _patch_basis()


def pass_through(units: int, name: str, inputs: int | None = None) -> layers.Dense:
    """A float32 layer that starts by copying its first `inputs` channels."""

    def identity(shape: tuple[int, int], dtype: Any = None) -> np.ndarray:
        return np.eye(*shape, dtype=np.float32) * (np.arange(shape[0]) < (inputs or shape[0]))[:, None]

    return layers.Dense(units, kernel_initializer=identity, name=name, dtype="float32")


def near_identity_filter(shape: tuple[int, ...], dtype: Any = None) -> Any:
    return (
        keras.initializers.RandomNormal(stddev=0.2)(shape, dtype)
        + np.pad(np.array([[0.7]], np.float32), 1)[..., None, None]
    )


class _Conditioned(Network):
    """`min_snr_db` is the lowest SNR that it tells apart, which several hops together can need lower."""

    def __init__(self, min_snr_db: float = _SNR_RANGE_DB[0], **options: Any) -> None:
        super().__init__(**options)
        self.min_snr_db, self.film_lower = min_snr_db, 0.0
        if min_snr_db < _SNR_RANGE_DB[0]:  # what lies below the usual range starts with no effect
            self.film_lower = self.add_weight(shape=(3,), initializer="zeros", name="film_lower")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"min_snr_db": self.min_snr_db}

    def _settings(self, snr_db: Any, ratio: Any, grey: Any) -> Any:
        usual = [ops.clip(snr_db, *_SNR_RANGE_DB) / 10 - 0.5, ops.log(16 * ops.maximum(ratio, _MIN_RATIO)), grey]
        lower = ops.relu(_SNR_RANGE_DB[0] - ops.maximum(snr_db, self.min_snr_db)) / 4
        return ops.stack(usual, axis=-1) + lower[:, None] * self.film_lower


class _Block(Graphed):
    """A depthwise filter, then a gated perceptron. The settings scale its input and shift its gates."""

    def __init__(self, width: int, name: str) -> None:
        super().__init__(name=name)
        self.filter = layers.DepthwiseConv2D(
            3, padding="same", use_bias=False, depthwise_initializer=near_identity_filter, name="filter"
        )
        self.gate = layers.Dense(2 * width, use_bias=False, name="gate")
        self.value = layers.Dense(2 * width, use_bias=False, name="value")
        self.out = layers.Dense(width, use_bias=False, kernel_initializer="zeros", name="out")
        self.film_shift = layers.Dense(2 * width, kernel_initializer="zeros", name="film_shift")
        self.film_scale = layers.Dense(width, kernel_initializer="zeros", bias_initializer="ones", name="film_scale")
        self.built = True

    def call(self, x: Any, settings: Any) -> Any:
        h = self.filter(x) * self.film_scale(settings)
        h = h * ops.rsqrt(ops.mean(h * h, axis=-1, keepdims=True) + 0.1)
        return x + _RESIDUAL_SCALE * self.out(ops.silu(self.gate(h) + self.film_shift(settings)) * self.value(h))


class Trunk(layers.Layer):
    """`blocks` are how many come before, at and after the coarser scale."""

    def __init__(self, width: int = _WIDTH, blocks: tuple[int, int, int] = _BLOCKS) -> None:
        super().__init__(name="trunk")
        self.film_hidden = layers.Dense(64, activation="silu", name="film_hidden")
        self.film_out = layers.Dense(20, activation="silu", name="film_out")
        self.before, self.coarse, self.after = (
            [_Block(width, f"{name}{i}") for i in range(count)]
            for name, count in zip(("before", "coarse", "after"), blocks, strict=True)
        )
        self.down = layers.Dense(width, use_bias=False, name="down")
        self.up = layers.Dense(4 * width, use_bias=False, kernel_initializer="zeros", name="up")
        self.built = True

    def call(self, x: Any, settings: Any) -> Any:
        settings = self.film_out(self.film_hidden(settings))[:, None, None]

        def through(blocks: list[_Block], x: Any) -> Any:
            for block in blocks:
                x = block(x, settings)
            return x

        x = through(self.before, x)
        coarse = through(self.coarse, self.down(space_to_depth(x, 2)))
        return through(self.after, x + _RESIDUAL_SCALE * depth_to_space(self.up(coarse), 2))


@serializable
class CompactEncoder(_Conditioned):
    """Pictures (batch, H, W, 3) to latents (batch, H/8, W/8, 64). The other inputs have one value for each picture."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.stem = pass_through(_WIDTH, "stem")
        self.trunk = Trunk()
        self.head = pass_through(2 * SYMBOLS, "head")
        self.film_gain = layers.Dense(2 * SYMBOLS, kernel_initializer="zeros", name="film_gain", dtype="float32")

    def call(self, pictures: Any, snr_db: Any, ratio: Any, grey: Any) -> Any:
        settings = self._settings(snr_db, ratio, grey)
        coefficients = ops.matmul(space_to_depth(pictures - 0.5, _PATCH), _BASIS.T / _SCALES)
        return (
            self.head(self.trunk(self.stem(coefficients), settings)) * ops.exp(self.film_gain(settings))[:, None, None]
        )


class DecoderFront(_Conditioned):
    """A noisy latent's way into a trunk. With fewer `blocks`, it can still start from the decoder's weights."""

    def __init__(self, blocks: tuple[int, int, int] = _BLOCKS, **options: Any) -> None:
        super().__init__(**options)
        self.stem = pass_through(_WIDTH, "stem", inputs=2 * SYMBOLS)
        self.trunk = Trunk(blocks=blocks)
        initial = np.log(4 * _SCALES[: 2 * SYMBOLS : 2] ** 2)
        self.log_prior = self.add_weight(shape=(SYMBOLS,), initializer=lambda *_, **__: initial, name="log_prior")

    def features(self, latent: Any, precision: Any, snr_db: Any, ratio: Any, grey: Any) -> tuple[Any, Any, Any]:
        """Each symbol's Wiener gain, and what enters and what leaves the trunk."""
        precision = precision * ops.power(10.0, -ops.relu(snr_db - _SNR_RANGE_DB[1]) / 10)[:, None, None, None]
        sent = ops.cast(precision > 0, "float32")
        level = ops.sum(precision, axis=(1, 2, 3)) / ops.maximum(ops.sum(sent, axis=(1, 2, 3)), 1)
        level = ops.clip(ops.log(level + 1e-20), *_LOG_PRECISION_RANGE)
        settings = ops.concatenate([self._settings(snr_db, ratio, grey), level[:, None] / 3 - 1], axis=-1)
        trust = precision / (precision + ops.exp(-self.log_prior))
        x = self.stem(ops.concatenate([latent * ops.repeat(trust, 2, axis=-1), trust - sent / 2], axis=-1))
        return trust, x, self.trunk(x, settings)


@serializable
class CompactDecoder(DecoderFront):
    """Noisy latents to pictures. `precision` (batch, H/8, W/8, 32) is 1 / noise variance, or 0 if not sent."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.head = pass_through(PATCH_VALUES, "head")

    def call(self, latent: Any, precision: Any, snr_db: Any, ratio: Any, grey: Any) -> Any:
        *_, features = self.features(latent, precision, snr_db, ratio, grey)
        return depth_to_space(ops.matmul(self.head(features), _BASIS * _SCALES[:, None]), _PATCH) + 0.5
