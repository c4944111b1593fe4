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
ROUNDING = SPACING**2 / 6  # the noise of rounding I and Q
_SHARPENING = 4.0  # lets the sharpness learn that much faster than other weights
_COMMITMENT = 0.25
TRANSMISSION_WEIGHT, QUANTISATION_WEIGHT = 0.3, 1.0


def _grouped(values: Any, size: int) -> Any:
    return ops.reshape(values, (*ops.shape(values)[:3], values.shape[-1] // size, size))


def amplitudes(chosen: Any) -> Any:
    return ops.sum(chosen * LEVELS, axis=-1)


def as_trusted(vectors: Any, precision: Any, hop_snr_db: Any, rescale: bool = True) -> tuple[Any, Any]:
    """Codewords as a latent and its precision. After hard decisions, only the nominal SNRs say how much is signal."""
    share = ops.prod(1 / (1 + ROUNDING + ops.power(10.0, -hop_snr_db / 10)), axis=1)[:, None, None, None]
    return vectors * ops.rsqrt(share) if rescale else vectors, ops.cast(precision > 0, "float32") * share / (1 - share)


class _Chooser(Network):
    def __init__(self, estimator: str, name: str) -> None:
        super().__init__(name=name)
        self.choice = Choice(estimator)

    def _loss_term(self, metric: keras.metrics.Mean, weight: float, value: Any) -> None:
        metric.update_state(value)
        self.add_loss(weight * value)


class _Wrapper(_Chooser):
    def __init__(self, inner: Any, estimator: str, name: str) -> None:
        super().__init__(estimator, name)
        self.inner, self.size_multiple = inner, inner.size_multiple


class Codebook(_Chooser):
    """Each `size` channels to their nearest codeword, one-hot. Its loss is a metric, named after it."""

    def __init__(
        self,
        size: int,
        estimator: str = "reinmax",
        loss_weight: float = QUANTISATION_WEIGHT,
        name: str = "quantisation",
    ) -> None:
        super().__init__(estimator, name)

        def along_a_line(shape: tuple[int, int], dtype: Any = None) -> np.ndarray:
            """So that neighbouring levels, which the channel confuses, start as neighbouring codewords."""
            return np.outer(LEVELS, np.ones(size, np.float32) / size**0.5)

        self.codewords = self.add_weight(shape=(len(LEVELS), size), initializer=along_a_line, name="codebook")
        self._loss_weight, self.error = loss_weight, keras.metrics.Mean(f"{name}_loss")

    def call(self, features: Any, training: bool | None = None) -> Any:
        codewords = ops.convert_to_tensor(self.codewords)
        vectors = _grouped(features, codewords.shape[1])
        closeness = 2 * ops.matmul(vectors, ops.transpose(codewords)) - ops.sum(codewords**2, axis=1)
        chosen = self.choice(_SHARPNESS * closeness, training=training)
        nearest = ops.matmul(ops.stop_gradient(chosen), codewords)
        to_codebook = ops.mean(ops.square(ops.stop_gradient(vectors) - nearest))
        to_encoder = ops.mean(ops.square(vectors - ops.stop_gradient(nearest)))
        self._loss_term(self.error, self._loss_weight, to_codebook + _COMMITMENT * to_encoder)
        return chosen

    def look_up(self, chosen: Any) -> Any:
        vectors = ops.matmul(chosen, self.codewords)
        return ops.reshape(vectors, (*ops.shape(chosen)[:3], vectors.shape[3] * vectors.shape[4]))


class VQEncoder(Network):
    """The vector-quantised encoder-modulator: `inner`'s features become the levels of their nearest codewords."""

    def __init__(self, inner: Any, codebook: Codebook, name: str = "encoder") -> None:
        super().__init__(name=name)
        self.inner, self.codebook, self.size_multiple = inner, codebook, inner.size_multiple

    def call(self, pictures: Any, settings: Any, training: bool | None = None) -> Any:
        features = run_network(self.inner, pictures, training, settings=settings)
        return amplitudes(self.codebook(features, training=training))


def slicer(values: Any) -> Any:
    """Logits that favour the nearest level."""
    return _SHARPNESS * (2 * values[..., None] - LEVELS) * LEVELS


def _cross_entropy(logits: Any, sent: Any, precision: Any) -> Any:
    """Over the amplitudes that side information did not displace."""
    truth = ops.one_hot(ops.argmax(slicer(sent), axis=-1), len(LEVELS), dtype="float32")
    mask = ops.repeat(ops.cast(precision > 0, "float32"), 2, axis=-1)
    return -ops.sum(mask * ops.sum(truth * ops.log_softmax(logits), axis=-1)) / ops.maximum(ops.sum(mask), 1)


class _Recovery(_Wrapper):
    """While `pretraining`, it learns the indices that the terminal `sent`, and passes on the true ones."""

    pretraining = False

    def logits(self, latent: Any, precision: Any, snr_db: Any, training: bool | None) -> Any:
        """Of each index, (batch, h, w, channels, levels). If `inner.corrects`, it adds to a plain slicer."""
        latent = ops.stop_gradient(latent) if self.pretraining else latent
        logits = _grouped(run_network(self.inner, latent, training, precision=precision, snr_db=snr_db), len(LEVELS))
        return logits + slicer(weighted(latent, precision)) if getattr(self.inner, "corrects", False) else logits


class IndexForwarder(_Recovery):
    """SFSC's semantic forwarder: noisy amplitudes to those of the indices that it recovers."""

    def __init__(self, inner: Any, estimator: str, name: str = "forwarder") -> None:
        super().__init__(inner, estimator, name)
        self.estimates = getattr(inner, "estimates", False)

    def call(self, latent: Any, precision: Any, snr_db: Any, sent: Any = None, training: bool | None = None) -> Any:
        logits = self.logits(latent, precision, snr_db, training)
        if self.pretraining and training and sent is not None:
            self.add_loss(_cross_entropy(logits, sent, precision))
            return sent
        return amplitudes(self.choice(logits, training=training))


class IndexRestorer(_Recovery):
    """Noisy amplitudes to one-hot indices. Given those that were `sent`, it adds its cross-entropy to the loss."""

    def __init__(
        self,
        inner: Any,
        estimator: str = "reinmax",
        loss_weight: float | None = TRANSMISSION_WEIGHT,
        name: str = "transmission",
    ) -> None:
        super().__init__(inner, estimator, name)
        self._loss_weight, self.error = loss_weight, None if loss_weight is None else keras.metrics.Mean(f"{name}_loss")

    def call(self, latent: Any, precision: Any, snr_db: Any, sent: Any = None, training: bool | None = None) -> Any:
        logits = self.logits(latent, precision, snr_db, training)
        if sent is not None and self._loss_weight is not None:
            self._loss_term(self.error, self._loss_weight, _cross_entropy(logits, sent, precision))
            logits = slicer(sent) if self.pretraining and training else logits
        return self.choice(logits, training=training)


class VQDecoder(Network):
    """The index restorer, the terminal's `codebook`, and the semantic decoder."""

    def __init__(self, restorer: IndexRestorer, codebook: Codebook, decoder: Any, name: str = "decoder") -> None:
        super().__init__(name=name)
        self.restorer, self.decoder = restorer, decoder
        self._codebook = lambda: codebook  # the encoder owns it

    def call(self, latent: Any, precision: Any, settings: Any, sent: Any, training: bool | None = None) -> Any:
        chosen = self.restorer(latent, precision, settings.hop_snr_db[:, -1], sent=sent, training=training)
        # The compact scheme's forwarder sends an estimate, which looks like a latent without noise.
        compact = getattr(self.restorer.inner, "corrects", False)
        noisy_hops_db = settings.hop_snr_db[:, -1:] if compact else settings.hop_snr_db
        vectors, nominal = as_trusted(self._codebook().look_up(chosen), precision, noisy_hops_db, compact)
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
        logits = slicer(features) * ops.exp(_SHARPENING * self.log_sharpness) + _grouped(
            self.head(features), len(LEVELS)
        )
        return amplitudes(self.choice(logits, training=training))
