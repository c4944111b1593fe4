"""Picture quality, for each picture of a batch. Integer pictures are taken as 0 to 255, floats as 0 to 1."""

from typing import Any

import keras
import numpy as np
from keras import ops

from semantic.codecs import MAX_PSNR_DB
from semantic.networks.base import serializable

# Wang, Simoncelli and Bovik, 2003.
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_TAPS = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
_STABILISERS = (0.01**2, 0.03**2)
MS_SSIM_MIN_SIZE = (len(_TAPS) - 1) * 2 ** (len(_SCALE_WEIGHTS) - 1) + 1


def as_float(pictures: Any) -> Any:
    pictures = ops.convert_to_tensor(pictures)
    scale = 1 if keras.backend.is_float_dtype(pictures.dtype) else 255
    return ops.cast(pictures, "float32") / scale


def _as_stored(pictures: Any) -> Any:
    return ops.round(ops.clip(as_float(pictures), 0, 1) * 255) / 255


def _mean_square_error(original: Any, received: Any) -> Any:
    return ops.mean(ops.mean(ops.square(original - received), axis=(-2, -1)), axis=-1)


def psnr(original: Any, received: Any) -> Any:
    """PSNR in dB of pictures (..., H, W, C), after rounding both to 8 bits.

    >>> black = np.zeros((4, 4, 3), np.uint8)
    >>> round(float(psnr(black, black + 1)), 2)
    48.13
    """
    error = _mean_square_error(_as_stored(original), _as_stored(received))
    return -10 * ops.log10(ops.maximum(error, 10 ** (-MAX_PSNR_DB / 10)))


def ms_ssim(original: Any, received: Any) -> Any:
    """Five-scale MS-SSIM of pictures (batch, H, W, C) rounded to 8 bits, averaged over colour. H, W ≥ 161."""
    return _ms_ssim(_as_stored(original), _as_stored(received))


def _blur(planes: Any) -> Any:
    taps = np.tile(np.array(_TAPS / _TAPS.sum(), np.float32)[:, None, None], (1, planes.shape[-1], 1))
    return ops.depthwise_conv(ops.depthwise_conv(planes, taps[:, None]), taps[None])


def _halve(planes: Any) -> Any:
    """2×2 means. An odd last row or column is paired with itself."""
    for axis in (1, 2):
        size = ops.shape(planes)[axis]
        even = 2 * ops.arange((size + 1) // 2)
        planes = (ops.take(planes, even, axis=axis) + ops.take(planes, ops.minimum(even + 1, size - 1), axis=axis)) / 2
    return planes


def _ms_ssim(original: Any, received: Any) -> Any:
    if len(received.shape) != 4 or any(size and size < MS_SSIM_MIN_SIZE for size in received.shape[1:3]):
        raise ValueError(
            f"MS-SSIM needs a batch of pictures at least {MS_SSIM_MIN_SIZE} pixels a side; got {received.shape}"
        )
    batch, height, width, _ = ops.shape(received)
    # Centring keeps the variances clear of float32's rounding.
    pair = ops.stack(
        [ops.reshape(ops.moveaxis(x - 0.5, -1, 1), (-1, height, width)) for x in (original, received)], axis=-1
    )
    result = 1
    for scale, weight in enumerate(_SCALE_WEIGHTS):
        pair = _halve(pair) if scale else pair
        x, y = ops.unstack(pair, axis=-1)
        mean_x, mean_y, product, squares = ops.unstack(_blur(ops.stack([x, y, x * y, x * x + y * y], axis=-1)), axis=-1)
        similarity = (2 * (product - mean_x * mean_y) + _STABILISERS[1]) / (
            squares - mean_x**2 - mean_y**2 + _STABILISERS[1]
        )
        if scale == len(_SCALE_WEIGHTS) - 1:
            x, y = mean_x + 0.5, mean_y + 0.5
            similarity = similarity * (2 * x * y + _STABILISERS[0]) / (x * x + y * y + _STABILISERS[0])
        result = result * ops.maximum(ops.mean(similarity, axis=(1, 2)), 1e-30) ** weight
    return ops.mean(ops.reshape(result, (batch, -1)), axis=1)


class _MeanOverPictures(keras.metrics.Mean):
    _direction = "up"  # lets callbacks know that more is better
    measure: Any

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        super().update_state(type(self).measure(y_true, y_pred), sample_weight)


@serializable
class PSNR(_MeanOverPictures):
    """The mean of each picture's `psnr`."""

    measure = psnr

    def __init__(self, name: str = "psnr", dtype: Any = None) -> None:
        super().__init__(name=name, dtype=dtype)


@serializable
class MSSSIM(_MeanOverPictures):
    """The mean of each picture's `ms_ssim`."""

    measure = ms_ssim

    def __init__(self, name: str = "ms_ssim", dtype: Any = None) -> None:
        super().__init__(name=name, dtype=dtype)


@serializable
class PSNRLoss(keras.losses.Loss):
    """10·log10(MSE + `floor`) of each picture, so that every SNR and ratio counts alike, unlike under plain MSE.

    The floor keeps nearly flat crops, which are easy, from dominating.
    """

    def __init__(self, floor: float = 1.5e-4, **options: Any) -> None:
        super().__init__(**options)
        self.floor = floor

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return 10 * ops.log10(_mean_square_error(y_true, y_pred) + self.floor)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "floor": self.floor}


@serializable
class MSSSIMLoss(keras.losses.Loss):
    """1 − MS-SSIM, without the rounding to 8 bits."""

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return 1 - _ms_ssim(y_true, y_pred)
