"""Networks whose latent values are indices, each sent as one of eight amplitudes: two make a 64-QAM symbol.

SFSC (arXiv 2603.02536) finds them in a codebook, and JCM (Bo, Duan, Shao and Tao, 2024) draws them from a learned
distribution. Each wraps an inner network, which does the work on pictures.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from semantic.estimators import Choice
from semantic.networks.base import Network, run_network, weighted

SPACING = 0.6  # in units of the latent, whose power is about 1
LEVELS = (SPACING * (np.arange(8) - 3.5)).astype(np.float32)
_SHARPNESS = 2 / SPACING**2  # of the logits at first: neighbouring levels still share the gradient
_ROUNDING = SPACING**2 / 6  # the noise of rounding I and Q
_SHARPENING = 4.0  # lets the sharpness learn that much faster than other weights
_COMMITMENT = 0.25


def _grouped(values: Any, size: int) -> Any:
    return ops.reshape(values, (*ops.shape(values)[:3], values.shape[-1] // size, size))


def _amplitudes(chosen: Any) -> Any:
    return ops.sum(chosen * LEVELS, axis=-1)


class _Wrapper(Network):
    def __init__(self, inner: Any, estimator: str, name: str) -> None:
        super().__init__(name=name)
        self.inner, self.choice = inner, Choice(estimator)
        self.size_multiple = inner.size_multiple

    def _loss_term(self, metric: keras.metrics.Mean, weight: float, value: Any) -> None:
        metric.update_state(value)
        self.add_loss(weight * value)


class VQEncoder(_Wrapper):
    """The vector-quantised encoder-modulator: each `size` channels of `inner` become their nearest codeword's level."""

    def __init__(self, inner: Any, size: int, estimator: str, loss_weight: float, name: str = "encoder") -> None:
        super().__init__(inner, estimator, name)

        def along_a_line(shape: tuple[int, int], dtype: Any = None) -> np.ndarray:
            """So that neighbouring levels, which the channel confuses, start as neighbouring codewords."""
            return np.outer(LEVELS, np.ones(size, np.float32) / size**0.5)

        self.codebook = self.add_weight(shape=(len(LEVELS), size), initializer=along_a_line, name="codebook")
        self._loss_weight, self.quantisation_loss = loss_weight, keras.metrics.Mean("quantisation_loss")

    def call(self, pictures: Any, settings: Any, training: bool | None = None) -> Any:
        codebook = ops.convert_to_tensor(self.codebook)
        vectors = _grouped(run_network(self.inner, pictures, training, settings=settings), codebook.shape[1])
        closeness = 2 * ops.matmul(vectors, ops.transpose(codebook)) - ops.sum(codebook**2, axis=1)
        chosen = self.choice(_SHARPNESS * closeness, training=training)
        nearest = ops.matmul(ops.stop_gradient(chosen), codebook)
        to_codebook = ops.mean(ops.square(ops.stop_gradient(vectors) - nearest))
        to_encoder = ops.mean(ops.square(vectors - ops.stop_gradient(nearest)))
        self._loss_term(self.quantisation_loss, self._loss_weight, to_codebook + _COMMITMENT * to_encoder)
        return _amplitudes(chosen)


def _slicer(amplitudes: Any) -> Any:
    """Logits that favour the nearest level."""
    return _SHARPNESS * (2 * amplitudes[..., None] - LEVELS) * LEVELS


def _cross_entropy(logits: Any, sent: Any, precision: Any) -> Any:
    """Over the amplitudes that side information did not displace."""
    truth = ops.one_hot(ops.argmax(_slicer(sent), axis=-1), len(LEVELS), dtype="float32")
    mask = ops.repeat(ops.cast(precision > 0, "float32"), 2, axis=-1)
    return -ops.sum(mask * ops.sum(truth * ops.log_softmax(logits), axis=-1)) / ops.maximum(ops.sum(mask), 1)


class _Recovery(_Wrapper):
    """While `pretraining`, it learns the indices that the terminal `sent`, and passes on the true ones."""

    pretraining = False

    def logits(self, latent: Any, precision: Any, snr_db: Any, training: bool | None) -> Any:
        """Of each index, (batch, h, w, channels, levels). If `inner.corrects`, it adds to a plain slicer."""
        latent = ops.stop_gradient(latent) if self.pretraining else latent
        logits = _grouped(run_network(self.inner, latent, training, precision=precision, snr_db=snr_db), len(LEVELS))
        return logits + _slicer(weighted(latent, precision)) if getattr(self.inner, "corrects", False) else logits


class IndexForwarder(_Recovery):
    """SFSC's semantic forwarder: noisy amplitudes to those of the indices that it recovers."""

    def __init__(self, inner: Any, estimator: str, name: str = "forwarder") -> None:
        super().__init__(inner, estimator, name)

    def call(self, latent: Any, precision: Any, snr_db: Any, sent: Any = None, training: bool | None = None) -> Any:
        logits = self.logits(latent, precision, snr_db, training)
        if self.pretraining and training and sent is not None:
            self.add_loss(_cross_entropy(logits, sent, precision))
            return sent
        return _amplitudes(self.choice(logits, training=training))


class VQDecoder(_Recovery):
    """The index restorer `inner`, the codebook, and the semantic decoder.

    Given the amplitudes that the terminal `sent`, it adds the transmission loss: the restorer's cross-entropy.
    """

    def __init__(self, inner: Any, decoder: Any, estimator: str, loss_weight: float, name: str = "decoder") -> None:
        super().__init__(inner, estimator, name)
        self.decoder = decoder
        self._loss_weight, self.transmission_loss = loss_weight, keras.metrics.Mean("transmission_loss")

    def call(
        self, latent: Any, precision: Any, settings: Any, codebook: Any, sent: Any, training: bool | None = None
    ) -> Any:
        logits = self.logits(latent, precision, settings.hop_snr_db[:, -1], training)
        if sent is not None:
            self._loss_term(self.transmission_loss, self._loss_weight, _cross_entropy(logits, sent, precision))
            logits = _slicer(sent) if self.pretraining and training else logits
        vectors = ops.matmul(self.choice(logits, training=training), codebook)
        vectors = ops.reshape(vectors, (*ops.shape(latent)[:3], latent.shape[-1] * codebook.shape[1]))
        # Hard decisions leave only the nominal SNRs to say how much of the codewords' power is signal.
        share = ops.prod(1 / (1 + _ROUNDING + ops.power(10.0, -settings.hop_snr_db / 10)), axis=1)[:, None, None, None]
        vectors = vectors * ops.rsqrt(share) if getattr(self.inner, "corrects", False) else vectors
        nominal = ops.cast(precision > 0, "float32") * share / (1 - share)
        return run_network(self.decoder, vectors, training, precision=nominal, settings=settings)


class JCMEncoder(_Wrapper):
    """Joint coding and modulation: each of `inner`'s `depth` channels gives the logits of an amplitude.

    They start as a slicer's, and learn their own shape and sharpness.
    """

    def __init__(self, inner: Any, depth: int, estimator: str, name: str = "encoder") -> None:
        super().__init__(inner, estimator, name)
        self.head = layers.Dense(depth * len(LEVELS), kernel_initializer="zeros", name="head", dtype="float32")
        self.log_sharpness = self.add_weight(shape=(depth, 1), initializer="zeros", name="film_log_sharpness")

    def call(self, pictures: Any, settings: Any, training: bool | None = None) -> Any:
        features = run_network(self.inner, pictures, training, settings=settings)
        logits = _slicer(features) * ops.exp(_SHARPENING * self.log_sharpness) + _grouped(
            self.head(features), len(LEVELS)
        )
        return _amplitudes(self.choice(logits, training=training))
