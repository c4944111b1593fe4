"""A picture over one hop."""

from __future__ import annotations

import math
import warnings
from typing import Any

import keras
import numpy as np
from keras import ops

import phy
import semantic
from links.layers.ends import Receiver, Settings, Transmitter
from links.layers.hop import Hop, Transmission
from links.layers.side_information import side_uses
from links.picture_model import PictureModel, pictures_of
from links.shipped import load_shipped
from phy.checks import SNR_LIMIT_DB, check_choice, check_number
from phy.description import fingerprint_of
from semantic.metrics import as_float
from semantic.networks.base import serializable

FORMAT_VERSION = 1
MIN_RATIO = 1e-4
_PROBE_SIZE = 64
_INPUTS = {"pictures", "snr_db", "ratio", "grey"}


@serializable
class Direct(PictureModel):
    """Encoder → hop → decoder, as a plain Keras model from pictures (batch, H, W, 1 or 3) to received pictures.

    `snr_db` and `ratio` are numbers, or (low, high) to draw for each picture; both can be set later without
    retracing. Inputs may also be a dict of "pictures" and, for each picture, "snr_db" or "ratio".

    `preset` is "compact", which starts from the shipped weights if `pretrained`, "deepjscc" or "swinjscc".
    Or give your own fully convolutional `encoder` and `decoder`, which take pictures padded to `size_multiple`;
    their `ratio` defaults to None, which sends the whole latent and the side information on top.
    `constellation` rounds the symbols to a `phy.Modulation`. See `phy.Air` for `channel`, `ofdm`, `csi`,
    `csi_error_db` and `interferer`.

    >>> model = Direct(phy.Rayleigh(), snr_db=5, ratio=1 / 24)
    >>> model(np.zeros((2, 30, 50, 3), np.uint8)).shape
    TensorShape([2, 30, 50, 3])
    """

    def __init__(
        self,
        channel: Any = None,
        *,
        snr_db: Any = 10.0,
        ratio: Any = None,
        preset: str = "compact",
        pretrained: bool = True,
        encoder: Any = None,
        decoder: Any = None,
        size_multiple: int | None = None,
        constellation: Any = None,
        amplifier: phy.Amplifier | None = None,
        ofdm: phy.OFDM | None = None,
        csi: str = "perfect",
        csi_error_db: float | None = None,
        interferer: phy.Interferer | None = None,
        seed: int | None = None,
        name: str = "direct",
    ) -> None:
        super().__init__(name)
        if (encoder is None) != (decoder is None):
            raise ValueError("give both an encoder and a decoder, or neither")
        if not isinstance(amplifier, phy.Amplifier | None):
            raise TypeError(f"amplifier must be phy.Rapp(...) or phy.Saleh(...); got {amplifier!r}")
        own = encoder is not None
        if not own:
            check_choice("preset", preset, semantic.PRESETS)
            encoder, decoder = (
                kind(name=role) for kind, role in zip(semantic.PRESETS[preset], ("encoder", "decoder"), strict=True)
            )
        self.size_multiple, self.seed = size_multiple or getattr(encoder, "size_multiple", 1), seed
        self.constellation = None if constellation is None else phy.Modulation.of(constellation)
        self._air_options: dict[str, Any] = {
            "ofdm": ofdm,
            "csi": csi,
            "csi_error_db": csi_error_db,
            "interferer": interferer,
        }
        self.transmitter = Transmitter(encoder, self.constellation and self.constellation.points)
        self.hop = Hop(
            phy.Air(phy.AWGN() if channel is None else channel, **self._air_options, unbiased=True), amplifier, seed
        )
        self.receiver = Receiver(decoder)
        self.stride, self.latent_channels = self._probe()
        self.size_multiple = math.lcm(self.size_multiple, self.stride)
        if not own and preset == "compact" and pretrained:
            load_shipped("direct", encoder=encoder, decoder=decoder)

        self.seeds = keras.random.SeedGenerator(None if seed is None else seed + 1)
        self._ranges = self.add_weight(shape=(2, 2), initializer="ones", trainable=False, name="ranges")
        self.snr_db = snr_db
        self.ratio = 1 / 12 if ratio is None and not own else ratio
        self.built = True

    def _probe(self) -> tuple[int, int]:
        """Build both networks, and learn the latent's stride and depth."""
        _build_for_any_size(self.encoder, 3)
        fixed_size = getattr(self.encoder, "input_shape", (None,) * 4)[1:3]
        size = math.lcm(_PROBE_SIZE, self.size_multiple)
        pictures = ops.zeros((1, *(length or size for length in fixed_size), 3))
        settings = Settings(*ops.ones((3, 1)))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # inner layers build on this first call
            latent = self.transmitter.encode(pictures, settings)
            if (
                len(latent.shape) != 4
                or latent.shape[-1] % 2
                or any(a % b for a, b in zip(pictures.shape[1:3], latent.shape[1:3], strict=True))
            ):
                raise ValueError(f"the encoder must return (batch, H/s, W/s, an even number); got {latent.shape}")
            _build_for_any_size(self.decoder, latent.shape[-1])
            decoded = self.receiver.decode(latent, ops.ones_like(latent[..., ::2]), settings)
        if decoded.shape != pictures.shape:
            raise ValueError(
                f"the decoder must return the encoder's input shape, {pictures.shape}; got {decoded.shape}"
            )
        return pictures.shape[1] // latent.shape[1], latent.shape[-1]

    @property
    def encoder(self) -> Any:
        return self.transmitter.encoder

    @property
    def decoder(self) -> Any:
        return self.receiver.decoder

    @property
    def max_ratio(self) -> float:
        """The ratio at which the whole latent is sent."""
        return self.latent_channels / 2 / (3 * self.stride**2)

    @property
    def parameters(self) -> int:
        return int(self.encoder.count_params() + self.decoder.count_params())

    @property
    def fingerprint(self) -> str:
        """Of the encoder's and the decoder's weights as they are now."""
        return fingerprint_of(*(weight.numpy() for weight in (*self.encoder.weights, *self.decoder.weights)))

    def flops(self, height: int, width: int) -> int:
        """Of the encoder and the decoder for one picture."""

        def both_ends(pictures: Any) -> Any:
            settings = Settings(*ops.unstack(ops.ones((3, 1))))
            latent = self.transmitter.encode(pictures, settings)
            return self.receiver.decode(latent, latent[..., ::2], settings)

        return semantic.count_flops(both_ends, (1, self.padded(height), self.padded(width), 3))

    def uses(self, shape: tuple[int, ...], ratio: float) -> int:
        """The channel uses of a picture of `shape`, side information included."""
        return int(channel_uses(ops.cast(math.prod(shape), "float32"), np.float32(ratio)))

    def check_ratio(self, ratio: Any) -> None:
        check_number("ratio", ratio, MIN_RATIO, self.max_ratio * (1 + 1e-6))

    @property
    def snr_db(self) -> Any:
        return self._range(0)

    @snr_db.setter
    def snr_db(self, value: Any) -> None:
        self._set_range(0, value, lambda bound: check_number("snr_db", bound, -SNR_LIMIT_DB, SNR_LIMIT_DB))

    @property
    def ratio(self) -> Any:
        return self._range(1) or None

    @ratio.setter
    def ratio(self, value: Any) -> None:
        self._set_range(1, *((0, float) if value is None else (value, self.check_ratio)))

    def _range(self, row: int) -> Any:
        low, high = (float(f"{bound:.7g}") for bound in self._ranges.numpy()[row])
        return low if low == high else (low, high)

    def _set_range(self, row: int, value: Any, check: Any) -> None:
        if np.shape(value) not in ((), (2,)):
            raise ValueError(f"give one number, or (low, high); got {value!r}")
        ranges = self._ranges.numpy().copy()
        for bound in np.ravel(value).tolist():
            check(bound)
        ranges[row] = value
        self._ranges.assign(ranges)

    def plan(self, height: Any, width: Any, snr_db: Any, ratio: Any, grey: Any) -> tuple[Settings, Any, Any]:
        """Settings, the payload's channel uses and all uses. The last three are (batch,), and ratio 0 is None."""
        padded = self.padded(height) * self.padded(width)
        whole = ops.zeros_like(snr_db, "int32") + padded // self.stride**2 * (self.latent_channels // 2)
        uses = channel_uses(ops.cast(height * width, "float32") * (3 - 2 * grey), ops.minimum(ratio, self.max_ratio))
        count = ops.where(ratio > 0, ops.minimum(uses - side_uses(uses, snr_db), whole), whole)
        uses = ops.where(ratio > 0, ops.minimum(uses, whole * 9 // 8), whole + side_uses(whole, snr_db))
        return Settings(snr_db, ops.cast(count, "float32") / (3 * ops.cast(padded, "float32")), grey), count, uses

    def padded(self, length: Any) -> Any:
        return length + -length % self.size_multiple

    def prepare(self, pictures: Any) -> Any:
        """Float RGB, its last row and column repeated up to the size multiple."""
        pictures, (_, height, width, channels) = as_float(pictures), ops.shape(pictures)
        for axis, (length, wanted) in enumerate(
            ((height, self.padded(height)), (width, self.padded(width)), (channels, 3)), 1
        ):
            if not (isinstance(length, int) and length == wanted):
                pictures = ops.take(pictures, ops.minimum(ops.arange(wanted), length - 1), axis=axis)
        return pictures

    def check_inputs(self, inputs: Any) -> None:
        super().check_inputs(inputs)
        if isinstance(inputs, dict) and isinstance(inputs.get("ratio"), np.ndarray):
            for extreme in (inputs["ratio"].min(), inputs["ratio"].max()):
                self.check_ratio(float(extreme))

    def transmit(self, inputs: Any, training: bool | None = None) -> tuple[Transmission, Settings]:
        """The model's inputs to symbols and side information."""
        given = inputs if isinstance(inputs, dict) else {"pictures": inputs}
        if not {"pictures"} <= given.keys() <= _INPUTS:
            raise ValueError(f'a dict of inputs has "pictures", and may have "snr_db" and "ratio"; got {sorted(given)}')
        pictures = ops.convert_to_tensor(given["pictures"])
        if len(pictures.shape) != 4 or pictures.shape[-1] not in (1, 3, None):
            raise ValueError(f"pictures must have shape (batch, height, width, 1 or 3); got {pictures.shape}")
        batch, height, width, channels = ops.shape(pictures)
        ranges = ops.convert_to_tensor(self._ranges)
        share = keras.random.uniform((2, batch), dtype="float32", seed=self.seeds)
        drawn = {
            "snr_db": ranges[0, 0] + share[0] * (ranges[0, 1] - ranges[0, 0]),
            "ratio": ranges[1, 0] * (ranges[1, 1] / ops.maximum(ranges[1, 0], MIN_RATIO)) ** share[1],
            "grey": ops.cast(ops.equal(channels, 1), "float32"),
        }
        values = (
            ops.zeros((batch,), "float32") + ops.reshape(ops.cast(given.get(name, drawn[name]), "float32"), (-1,))
            for name in drawn
        )
        settings, count, uses = self.plan(height, width, *values)
        return self.transmitter(self.prepare(pictures), settings, count, uses, training=training), settings

    def receive(self, received: Transmission, settings: Settings, shape: Any, training: bool | None = None) -> Any:
        """What arrived to pictures of `shape`, (height, width, channels)."""
        height, width, channels = shape
        latent_shape = (self.padded(height) // self.stride, self.padded(width) // self.stride, self.latent_channels)
        pictures = self.receiver.decode(*self.receiver.unpack(received, latent_shape), settings, training)
        return pictures[:, :height, :width, :channels]

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        sent, settings = self.transmit(inputs, training)
        return self.receive(self.hop(sent, settings.snr_db), settings, ops.shape(pictures_of(inputs))[1:], training)

    def send(
        self, picture: Any, *, snr_db: float | None = None, ratio: float | None = None, seed: Any = 0
    ) -> np.ndarray:
        """One picture of any size, (H, W) or (H, W, 1 or 3), over a fresh seeded draw of the channel: uint8."""
        from links.sending import Sending

        return Sending(self, picture, *self.nominal(snr_db, ratio)).receive(seed).reshape(np.shape(picture))

    def nominal(self, snr_db: float | None, ratio: float | None) -> tuple[float, float | None]:
        """One picture's SNR and ratio: those given, or else the model's."""
        snr_db, ratio = self.snr_db if snr_db is None else snr_db, self.ratio if ratio is None else ratio
        if np.ndim(snr_db) or np.ndim(ratio):
            raise ValueError("this model draws its SNR or ratio from a range; give one snr_db and one ratio")
        if ratio is not None:
            self.check_ratio(ratio)
        return snr_db, ratio

    def replace(self, **changes: Any) -> Direct:
        """A link with other settings, such as `channel`, that shares this one's encoder and decoder."""
        return Direct(**self._options() | changes)

    def _options(self) -> dict[str, Any]:
        parts = {"channel": self.hop.air.channel, "amplifier": self.hop.amplifier, **self._air_options}
        own = ("snr_db", "ratio", "encoder", "decoder", "size_multiple", "constellation", "seed", "name")
        return parts | {name: getattr(self, name) for name in own}

    def save_own_variables(self, store: Any) -> None:
        """The SNR and ratio are settings, kept in the config: loading weights must not change them."""

    def load_own_variables(self, store: Any) -> None:
        pass

    def get_config(self) -> dict[str, Any]:
        def stored(value: Any) -> Any:
            return (
                value.describe(with_data=True)
                if hasattr(value, "describe")
                else keras.saving.serialize_keras_object(value)
            )

        return {"format_version": FORMAT_VERSION} | {name: stored(value) for name, value in self._options().items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Direct:
        options = dict(config)
        if options.pop("format_version") > FORMAT_VERSION:
            raise ValueError("this model was saved by a newer Perilune; upgrade to load it")
        if options["channel"]["type"] == "SionnaChannel" or options["channel"]["type"] not in dir(phy):
            raise ValueError(f"a {options['channel']['type']} cannot be stored: use links.load(path, channel=...)")

        def restored(value: Any) -> Any:
            described = isinstance(value, dict) and "type" in value
            return phy.from_description(value) if described else keras.saving.deserialize_keras_object(value)

        return cls(**{name: restored(value) for name, value in options.items()})


def _build_for_any_size(network: Any, channels: int) -> None:
    """Left to its first call, a Sequential would fix that call's picture size."""
    if isinstance(network, keras.Sequential) and not network.built:
        network.build(getattr(network._layers[0], "batch_shape", (None, None, None, channels)))


def channel_uses(values: Any, ratio: Any) -> Any:
    """⌊values · ratio⌋, at least 1, where float32's rounding of a ratio such as 1/12 must not cost a symbol."""
    return ops.maximum(ops.cast(values * ratio * (1 + 3e-7), "int32"), 1)
