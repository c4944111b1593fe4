"""What the compact backbone needs for a relay: networks on its latent, and adapters for a latent of indices."""

from typing import Any

import numpy as np
from keras import layers, ops
from scipy.fft import dct
from scipy.linalg import block_diag

from semantic.networks.base import Network, run_network, serializable
from semantic.networks.compact import PATCH_VALUES, SYMBOLS, DecoderFront, Trunk
from semantic.networks.indexed import ROUNDING, slicer

_USUAL, SMALL = (96, (2, 2, 2)), (48, (1, 1, 1))  # a trunk's width and blocks
_ESTIMATOR_BLOCKS = (2, 2, 0)
_EVEN_MIX_DB = 5.0  # how much cleaner the next hop is where half of what is sent is the estimate


def conditions_of(*snrs_db: Any) -> Any:
    return ops.clip(ops.stack(snrs_db, axis=-1), -20, 20) / 10


def _whole(latent: Any, precision: Any) -> tuple[Any, Any]:
    """With the rest of the backbone's channels, as not sent."""
    if (missing := SYMBOLS - precision.shape[-1]) < 0:
        raise ValueError(f"the soft forwarder takes up to {2 * SYMBOLS} latent channels; give another forwarder")
    return ops.pad(latent, ((0, 0),) * 3 + ((0, 2 * missing),)), ops.pad(precision, ((0, 0),) * 3 + ((0, missing),))


class LatentEstimator(Network):
    """A noisy latent to the one that was sent, and each symbol's Wiener gain.

    Weak channels largely repeat what strong ones and the neighbours say. The decoder's first blocks have learned
    that, so `front` starts from them, and only a linear map is new.
    """

    def __init__(self) -> None:
        super().__init__(name="estimator")
        self.front = DecoderFront(_ESTIMATOR_BLOCKS, name="front")
        self.head = layers.Dense(2 * SYMBOLS, kernel_initializer="zeros", name="head", dtype="float32")

    def build(self, shape: Any) -> None:
        """The front is not called as a layer."""
        self.front.built = True

    def call(self, latent: Any, precision: Any, snr_db: Any, grey: Any) -> tuple[Any, Any]:
        ratio = ops.mean(ops.sum(ops.cast(precision > 0, "float32"), axis=-1), axis=(1, 2)) / PATCH_VALUES
        trust, before, after = self.front.features(*_whole(latent, precision), snr_db, ratio, grey)
        trust, correction = trust[..., : precision.shape[-1]], self.head(ops.cast(after, "float32") - before)
        return latent * ops.repeat(trust, 2, axis=-1) + correction[..., : latent.shape[-1]], trust


@serializable
class SoftForwarder(Network):
    """Sends on an estimate of the latent, which spends no power on noise.

    Where the next hop is much the cleaner, it passes on what it heard, for the whole decoder to judge. While
    `pretraining`, it learns the latent that was `sent` and nothing else.
    """

    estimates, pretraining = True, False

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.estimator = LatentEstimator()
        self.film_hidden = layers.Dense(32, activation="silu", name="film_hidden", dtype="float32")
        self.film_gain = layers.Dense(2 * SYMBOLS + 2, kernel_initializer="zeros", name="film_gain", dtype="float32")
        self.film_hidden.build((None, 2))
        self.film_gain.build((None, 32))

    def _mix(self, snr_db: Any, next_snr_db: Any) -> tuple[Any, Any]:
        """The share of what it heard in what it sends, and further gains."""
        logits = self.film_gain(self.film_hidden(conditions_of(snr_db, next_snr_db)))
        return ops.sigmoid(logits[:, 0] + (next_snr_db - snr_db - _EVEN_MIX_DB) / 2), ops.exp(logits[:, 1:])

    def call(self, latent: Any, precision: Any, snr_db: Any, next_snr_db: Any, grey: Any, sent: Any = None) -> Any:
        estimate, trust = self.estimator(latent, precision, ops.minimum(snr_db, next_snr_db), grey)
        used = ops.cast(precision > 0, "float32")
        if self.pretraining and sent is not None:
            error = ops.mean(ops.square(estimate - sent) * ops.repeat(used, 2, axis=-1), axis=(1, 2, 3))
            self.add_loss(10 * ops.mean(ops.log10(error + 1e-6)))
            return ops.stop_gradient(estimate)
        typical = ops.sum(trust, axis=(1, 2), keepdims=True) / ops.maximum(ops.sum(used, axis=(1, 2), keepdims=True), 1)
        heard = latent * ops.repeat(trust / (typical + 1e-6), 2, axis=-1)  # with faded symbols weighted down
        share, gains = self._mix(snr_db, next_snr_db)
        return (estimate + share[:, None, None, None] * (heard - estimate)) * gains[
            :, None, None, 1 : 1 + latent.shape[-1]
        ]

    def noise_kept(self, snr_db: Any, next_snr_db: Any) -> Any:
        """How much of the noise that it heard the next receiver should expect in what it sends."""
        share, gains = self._mix(snr_db, next_snr_db)
        noise = ops.power(10.0, -snr_db / 10)
        return gains[:, 0] * share**2 * (1 + noise) / (1 + share**2 * noise)


class CompactIndexNetwork(Network):
    """The logits that context adds to those of each amplitude alone. Without `film`, it is not told the SNR."""

    corrects = True

    def __init__(self, levels: int, film: bool = True, size: tuple[int, tuple[int, int, int]] = _USUAL) -> None:
        super().__init__(name="indices")
        self._levels, self._film = levels, film
        self.stem = layers.Dense(size[0], name="stem", dtype="float32")
        self.trunk = Trunk(*size)

    def build(self, shape: Any) -> None:
        self.log_prior = self.add_weight(shape=(shape[-1] // 2,), initializer="zeros", name="log_prior")
        self.head = layers.Dense(shape[-1] * self._levels, kernel_initializer="zeros", name="head", dtype="float32")

    def call(self, latent: Any, precision: Any, snr_db: Any) -> Any:
        trust = precision / (precision + ops.exp(-self.log_prior))
        typical = ops.sum(trust, axis=(1, 2), keepdims=True) / ops.maximum(
            ops.sum(ops.cast(precision > 0, "float32"), axis=(1, 2), keepdims=True), 1
        )
        relative = trust / (typical + 1e-6)
        # Scaled so that the noise is no larger than the signal would be, however low the SNR.
        inputs = ops.concatenate(
            [latent * ops.repeat(relative * ops.sqrt(typical + 1e-6), 2, axis=-1), relative - 1], axis=-1
        )
        return self.head(self.trunk(self.stem(inputs), conditions_of(snr_db * float(self._film))))


def mixing_matrix(*depths: int) -> np.ndarray:
    """Orthogonal, and its own inverse. The first channels are strong and spiky; mixed, they are alike and nearly
    Gaussian, so that few levels serve. With several `depths`, each group is mixed apart, so later ones can be cut."""
    return block_diag(*(dct(np.eye(depth, dtype=np.float32), type=4, norm="ortho") for depth in depths))


def starting_as(matrix: np.ndarray, name: str) -> layers.Dense:
    def initial(*_: Any, **__: Any) -> np.ndarray:
        return matrix.astype(np.float32)

    return layers.Dense(matrix.shape[1], use_bias=False, kernel_initializer=initial, name=name, dtype="float32")


class MixedEncoder(Network):
    """The first channels of `backbone`, mixed in groups of `depths`."""

    def __init__(self, backbone: Any, *depths: int) -> None:
        super().__init__(name="mixed")
        self.backbone, self.mixer = backbone, starting_as(mixing_matrix(*depths), "mixer")

    def call(self, pictures: Any, settings: Any, training: bool | None = None) -> Any:
        return self.mixer(run_network(self.backbone, pictures, training, settings=settings)[..., : self.mixer.units])


class _Unmixing(Network):
    """From a mixed latent back to the backbone's channels."""

    def __init__(self, *depths: int, name: str) -> None:
        super().__init__(name=name)
        self.mixer = starting_as(mixing_matrix(*depths), "mixer")
        self._group_mean = block_diag(*(np.full((depth // 2,) * 2, 2 / depth, np.float32) for depth in depths))

    def _unmixed(self, latent: Any, precision: Any) -> tuple[Any, Any]:
        # Mixing spreads a faded symbol's noise over all channels, so it is first weighted down.
        trust = precision / (precision + 1)
        share = ops.matmul(trust, self._group_mean)
        latent = self.mixer(latent * ops.repeat(trust / (share + 1e-9), 2, axis=-1))
        return latent, share / ops.maximum(1 - share, 1e-4)


class MixedDecoder(_Unmixing):
    def __init__(self, backbone: Any, *depths: int) -> None:
        super().__init__(*depths, name="mixed")
        self.backbone = backbone

    def call(self, latent: Any, precision: Any, settings: Any, training: bool | None = None) -> Any:
        latent, precision = _whole(*self._unmixed(latent, precision))
        return run_network(self.backbone, latent, training, precision=precision, settings=settings)


class EstimatingIndexNetwork(_Unmixing):
    """Logits that favour the levels nearest to the latent's estimate. Without `film`, it is not told the SNR."""

    estimates = True

    def __init__(self, depth: int, film: bool = True) -> None:
        super().__init__(depth, name="indices")
        self._film, self.estimator = film, LatentEstimator()
        self.remixer = starting_as(mixing_matrix(depth), "remixer")

    def call(self, latent: Any, precision: Any, snr_db: Any) -> Any:
        unmixed = self._unmixed(latent, precision / (1 + ROUNDING * precision))
        estimate, _ = self.estimator(*unmixed, snr_db * float(self._film), 0 * snr_db)
        logits = slicer(self.remixer(estimate))
        return ops.reshape(logits, (*ops.shape(latent)[:3], logits.shape[3] * logits.shape[4]))
