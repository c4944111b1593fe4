"""What the compact backbone needs for a relay: networks on its latent, and adapters for a latent of indices."""

from typing import Any

import numpy as np
from keras import layers, ops
from scipy.fft import dct

from semantic.networks.base import Network, run_network, serializable
from semantic.networks.compact import Trunk

_USUAL, SMALL = (96, (2, 2, 2)), (48, (1, 1, 1))  # a trunk's width and blocks


class _Context(Network):
    """Features of a noisy latent. Nothing of it is trusted further than a Wiener filter would."""

    def __init__(self, size: tuple[int, tuple[int, int, int]] = _USUAL, **options: Any) -> None:
        super().__init__(**options)
        self.stem = layers.Dense(size[0], name="stem", dtype="float32")
        self.trunk = Trunk(*size)

    def build(self, shape: Any) -> None:
        self.log_prior = self.add_weight(shape=(shape[-1] // 2,), initializer="zeros", name="log_prior")

    def _features(self, latent: Any, precision: Any, conditions: Any) -> tuple[Any, Any]:
        trust = precision / (precision + ops.exp(-self.log_prior))
        typical = ops.sum(trust, axis=(1, 2), keepdims=True) / ops.maximum(
            ops.sum(ops.cast(precision > 0, "float32"), axis=(1, 2), keepdims=True), 1
        )
        relative = trust / (typical + 1e-6)
        # Scaled so that the noise is no larger than the signal would be, however low the SNR.
        inputs = ops.concatenate(
            [latent * ops.repeat(relative * ops.sqrt(typical + 1e-6), 2, axis=-1), relative - 1], axis=-1
        )
        return self.trunk(self.stem(inputs), conditions), relative


def conditions_of(*snrs_db: Any) -> Any:
    return ops.clip(ops.stack(snrs_db, axis=-1), -20, 20) / 10


@serializable
class SoftForwarder(_Context):
    """Sends on an estimate of the latent, made from its neighbours too. Untrained, it nearly amplifies and forwards."""

    def build(self, shape: Any) -> None:
        super().build(shape)
        zeros = {"kernel_initializer": "zeros", "dtype": "float32"}
        self.head = layers.Dense(shape[-1], name="head", **zeros)
        self.gate = layers.Dense(shape[-1], name="gate", **zeros)
        self.film_hidden = layers.Dense(32, activation="silu", name="film_hidden", dtype="float32")
        self.film_gain = layers.Dense(shape[-1] + 1, name="film_gain", **zeros)
        self.film_hidden.build((None, 2))
        self.film_gain.build((None, 32))

    def _gains(self, snr_db: Any, next_snr_db: Any) -> Any:
        return ops.exp(self.film_gain(self.film_hidden(conditions_of(snr_db, next_snr_db))))

    def call(self, latent: Any, precision: Any, snr_db: Any, next_snr_db: Any) -> Any:
        features, relative = self._features(latent, precision, conditions_of(snr_db, next_snr_db))
        kept = latent * ops.repeat(relative, 2, axis=-1) * 2 * ops.sigmoid(self.gate(features))
        return (kept + self.head(features)) * self._gains(snr_db, next_snr_db)[:, None, None, 1:]

    def noise_kept(self, snr_db: Any, next_snr_db: Any) -> Any:
        """How much of the noise that it heard the next receiver should expect in what it sends."""
        return self._gains(snr_db, next_snr_db)[:, 0]


class CompactIndexNetwork(_Context):
    """The logits that context adds to those of each amplitude alone. Without `film`, it is not told the SNR."""

    corrects = True

    def __init__(self, levels: int, film: bool = True, **options: Any) -> None:
        super().__init__(name="indices", **options)
        self._levels, self._film = levels, film

    def build(self, shape: Any) -> None:
        super().build(shape)
        self.head = layers.Dense(shape[-1] * self._levels, kernel_initializer="zeros", name="head", dtype="float32")

    def call(self, latent: Any, precision: Any, snr_db: Any) -> Any:
        return self.head(self._features(latent, precision, conditions_of(snr_db * float(self._film)))[0])


def mixing_matrix(depth: int) -> np.ndarray:
    """Orthogonal, and its own inverse. The first channels are strong and spiky; mixed, they are alike and nearly
    Gaussian, so that few levels serve."""
    return dct(np.eye(depth, dtype=np.float32), type=4, norm="ortho")


def starting_as(matrix: np.ndarray, name: str) -> layers.Dense:
    def initial(*_: Any, **__: Any) -> np.ndarray:
        return matrix.astype(np.float32)

    return layers.Dense(matrix.shape[1], use_bias=False, kernel_initializer=initial, name=name, dtype="float32")


class MixedEncoder(Network):
    """The first `depth` channels of `backbone`, mixed."""

    def __init__(self, backbone: Any, depth: int) -> None:
        super().__init__(name="mixed")
        self.backbone, self.mixer = backbone, starting_as(mixing_matrix(depth), "mixer")

    def call(self, pictures: Any, settings: Any, training: bool | None = None) -> Any:
        return self.mixer(run_network(self.backbone, pictures, training, settings=settings)[..., : self.mixer.units])


class MixedDecoder(Network):
    """The inverse, for a `backbone` that takes `channels` in all."""

    def __init__(self, backbone: Any, depth: int, channels: int, name: str = "mixed") -> None:
        super().__init__(name=name)
        self.backbone, self.mixer, self._missing = (
            backbone,
            starting_as(mixing_matrix(depth), "mixer"),
            channels - depth,
        )

    def call(self, latent: Any, precision: Any, settings: Any, training: bool | None = None) -> Any:
        # Mixing spreads a faded symbol's noise over all channels, so it is first weighted down.
        trust = precision / (precision + 1)
        share = ops.mean(trust, axis=-1, keepdims=True)
        latent = self.mixer(latent * ops.repeat(trust / (share + 1e-9), 2, axis=-1))
        precision = ops.zeros_like(precision) + share / ops.maximum(1 - share, 1e-4)
        latent, precision = (
            ops.pad(x, ((0, 0),) * 3 + ((0, count),))
            for x, count in ((latent, self._missing), (precision, self._missing // 2))
        )
        return run_network(self.backbone, latent, training, precision=precision, settings=settings)
