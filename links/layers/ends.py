"""The two ends of a picture link: an encoder or decoder, and the packing of its latents into symbols.

Neighbouring latent channels pair into symbols. A lower ratio sends fewer channels of every position, and where
that is not a whole number, one more at evenly spread positions. Symbols leave position by position in a scattered
order, so that power is even in time and a fade does not hit one part of the picture.
"""

from typing import Any, NamedTuple

import keras
from keras import ops

import semantic
from links.layers.hop import Transmission
from links.layers.iq import first, scatter_keys, scrambling_signs, take_rows
from semantic.networks.base import run_network
from semantic.quantisers import straight_through


class Settings(NamedTuple):
    """What both ends know of each picture, (batch,) each. A network gets those that its `call` names."""

    snr_db: Any
    ratio: Any  # payload symbols for each value of the padded RGB picture
    grey: Any  # 1 or 0
    hop_snr_db: Any  # (batch, hops); `snr_db` is what the encoder takes them to add up to
    last_snr_db: Any  # and this is what the decoder does


class Transmitter(keras.layers.Layer):
    """Padded RGB pictures to a `Transmission` whose side information is the log of their power scale."""

    def __init__(self, encoder: keras.layers.Layer, points: Any = None) -> None:
        super().__init__(dtype="float32", name="transmitter")
        self.encoder = encoder
        self.constellation = None if points is None else semantic.Constellation(points)
        self.built = True

    def call(
        self, pictures: Any, settings: Settings, count: Any, uses: Any, training: bool | None = None
    ) -> Transmission:
        return self.pack(self.encode(pictures, settings, training), count, uses)

    def encode(self, pictures: Any, settings: Settings, training: bool | None = None) -> Any:
        return run_network(self.encoder, pictures, training, settings=settings)

    def pack(self, latent: Any, count: Any, uses: Any) -> Transmission:
        """`count` of the latent's symbols, in a transmission of `uses` in all."""
        batch, height, width, _ = ops.shape(latent)
        positions, depth = height * width, latent.shape[-1] // 2
        length = positions * depth * 9 // 8  # the whole latent, and room for side information
        each, extra = count[:, None] // positions, count[:, None] % positions
        index = ops.arange(length, dtype="int32")
        rank = ops.where(index < extra * (each + 1), index // (each + 1), (index - extra) // ops.maximum(each, 1))
        channel = index - rank * each - ops.minimum(rank, extra)
        position = ops.take(ops.argsort(scatter_keys(positions)), ops.minimum(rank, positions - 1))
        symbols = take_rows(ops.reshape(latent, (batch, -1, 2)), position * depth + ops.minimum(channel, depth - 1))
        mask = first(count, length)[..., None]

        def normalised(symbols: Any) -> tuple[Any, Any]:
            power = ops.sum(ops.square(symbols * mask), axis=(1, 2)) / ops.cast(count, "float32") + 1e-20
            return symbols * mask * ops.rsqrt(power)[:, None, None], ops.log(power) / 2

        symbols, log_scale = normalised(symbols * scrambling_signs(length))
        if self.constellation is not None:
            symbols, correction = normalised(self.constellation(symbols))
            log_scale = log_scale + correction
        return Transmission(symbols, log_scale, count, uses)


class Receiver(keras.layers.Layer):
    """A received `Transmission` to padded pictures in [0, 1]. `latent_shape` is (height, width, channels)."""

    def __init__(self, decoder: keras.layers.Layer, name: str = "receiver") -> None:
        super().__init__(dtype="float32", name=name)
        self.decoder = decoder
        self.built = True

    def call(
        self, received: Transmission, settings: Settings, *, latent_shape: Any, training: bool | None = None
    ) -> Any:
        return self.decode(*self.unpack(received, latent_shape), settings, training)

    def unpack(self, received: Transmission, latent_shape: Any) -> tuple[Any, Any]:
        """The latent and each of its symbols' precision, 1 / noise variance. Both are 0 where nothing was sent."""
        height, width, channels = latent_shape
        positions, (batch, length, _) = height * width, ops.shape(received.symbols)
        each, extra = (
            x[:, None, None] for x in (received.payload_uses // positions, received.payload_uses % positions)
        )
        rank, channel = (
            ops.argsort(ops.argsort(scatter_keys(positions)))[:, None],
            ops.arange(channels // 2, dtype="int32"),
        )
        sent = ops.reshape(channel < each + ops.cast(rank < extra, "int32"), (batch, -1, 1))
        index = ops.reshape(ops.minimum(rank * each + ops.minimum(rank, extra) + channel, length - 1), (batch, -1))
        scale = ops.exp(ops.clip(received.side, -20, 20))[:, None, None]
        latent = take_rows(received.symbols * scrambling_signs(length), index) * scale
        precision = 1 / (take_rows(received.noise_variance[..., None], index) * ops.square(scale) + 1e-12)
        return (
            ops.reshape(ops.where(sent, latent, 0.0), (batch, height, width, channels)),
            ops.reshape(ops.where(sent, precision, 0.0), (batch, height, width, channels // 2)),
        )

    def decode(self, latent: Any, precision: Any, settings: Settings, training: bool | None = None, **more: Any) -> Any:
        pictures = run_network(self.decoder, latent, training, precision=precision, settings=settings, **more)
        pictures = pictures + settings.grey[:, None, None, None] * (
            ops.mean(pictures, axis=-1, keepdims=True) - pictures
        )
        return straight_through(pictures, ops.clip(pictures, 0, 1))
