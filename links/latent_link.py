"""What picture links with an encoder, one or more hops and a decoder share."""

from __future__ import annotations

import math
import timeit
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

import phy
import semantic
from links.layers.ends import Receiver, Settings, Transmitter
from links.layers.hop import Hop, Transmission, hop_on
from links.layers.side_information import side_uses
from links.picture_model import PictureModel, pictures_of
from links.sending import Sending
from links.span import Span
from phy.checks import SNR_LIMIT_DB, check_choice, check_number
from phy.description import fingerprint_of
from semantic.metrics import as_float

FORMAT_VERSION = 1
MIN_RATIO = 1e-4
END_TO_END = "end to end"
_PROBE_SIZE = 64
_INPUTS = {"pictures", "snr_db", "ratio", "grey"}


class LatentLink(PictureModel):
    """Subclasses set `transmitter`, `hops` and `receiver`, and call `_finish`.

    One that sends a picture as one `Transmission` says how to `carry` it. Any other has its own `_through`.
    """

    transmitter: Transmitter
    receiver: Receiver
    hop_names: Sequence[str] = ("snr_db",)  # the column of each hop's SNR
    band_pixels = 2**22  # a larger picture leaves in bands of rows, each with its own power scale and draws
    users = 1  # consecutive pictures of a batch that travel together
    scheme = "semantic"
    scheme_names = "semantic"
    stage_names: Sequence[str] = (END_TO_END,)  # a new link is in the last
    _untrained = ""  # the weights' fingerprint, where shipped ones were asked for and there are none
    _sends_untrained = False  # with its parents' weights, by the caller's choice
    from_scratch_rate = 2e-3  # the highest learning rate that its untrained networks stand

    @property
    def hops(self) -> Sequence[Hop]:
        raise NotImplementedError

    def carry(
        self, sent: Transmission, settings: Settings, latent_shape: Any, seeds: Any = None, training: bool | None = None
    ) -> Transmission:
        """Over every hop: through the channel layers, or one picture through `phy.Air` with a seed for each hop."""
        raise NotImplementedError

    def _options(self) -> dict[str, Any]:
        """The arguments that rebuild this link."""
        raise NotImplementedError

    @staticmethod
    def _hops_on(channels: Sequence[Any], options: dict[str, Any], seed: int | None) -> list[Hop]:
        return [
            hop_on(channel, **options, seed=None if seed is None else seed + 10 * index, name=f"hop_{index}")
            for index, channel in enumerate(channels)
        ]

    def _finish(self, size_multiple: int | None, seed: int | None) -> None:
        self.size_multiple, self.seed = size_multiple or getattr(self.encoder, "size_multiple", 1), seed
        self._stage = self.stage_names[-1]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # inner layers build on their first call
            self.stride, self.latent_channels = self._probe()
        self.size_multiple = math.lcm(self.size_multiple, self.stride)
        self.seeds = keras.random.SeedGenerator(None if seed is None else seed + 1)
        self._ratio, self._snrs_db = Span(self, "ratio"), [Span(self, "snr_db") for _ in self.hops]
        self.built = True

    def _any_settings(self) -> Settings:
        return self._settings(ops.ones((1, len(self.hops))), ops.ones((1,)), ops.ones((1,)))

    def _probe(self) -> tuple[int, int]:
        """Build the networks, and learn the latent's stride and depth."""
        build_for_any_size(self.encoder, 3)
        fixed_size = getattr(self.encoder, "input_shape", (None,) * 4)[1:3]
        size = math.lcm(_PROBE_SIZE, self.size_multiple)
        pictures, settings = ops.zeros((1, *(length or size for length in fixed_size), 3)), self._any_settings()
        latent = self.transmitter.encode(pictures, settings)
        if (
            len(latent.shape) != 4
            or latent.shape[-1] % 2
            or any(a % b for a, b in zip(pictures.shape[1:3], latent.shape[1:3], strict=True))
        ):
            raise ValueError(f"the encoder must return (batch, H/s, W/s, an even number); got {latent.shape}")
        build_for_any_size(self.decoder, latent.shape[-1])
        decoded = self.decode(latent, ops.ones_like(latent[..., ::2]), settings)
        if decoded.shape != pictures.shape:
            raise ValueError(
                f"the decoder must return the encoder's input shape, {pictures.shape}; got {decoded.shape}"
            )
        self._between(latent, settings)
        return pictures.shape[1] // latent.shape[1], latent.shape[-1]

    def _between(self, latent: Any, settings: Settings) -> Any:
        """The work on a noiseless latent between the two ends."""
        return latent

    @property
    def encoder(self) -> Any:
        return self.transmitter.encoder

    @property
    def decoder(self) -> Any:
        return self.receiver.decoder

    @property
    def path_label(self) -> str:
        airs = [str(hop.air) for hop in self.hops]
        return " → ".join(airs) if len(set(airs)) > 1 else airs[0] + f", {len(airs)} hops" * (len(airs) > 1)

    def describe_path(self) -> dict[str, Any]:
        """All that a measurement depends on, besides the weights."""
        parts = {"constellation": getattr(self, "constellation", None), "amplifier": self.hops[0].amplifier}
        airs = {f"air{index or ''}": hop.air.describe() for index, hop in enumerate(self.hops)}
        return airs | {name: part and part.describe() for name, part in parts.items()}

    @property
    def channel_snapshots(self) -> float:
        return min(hop.air.channel.snapshots for hop in self.hops)

    def networks(self) -> dict[str, Any]:
        """Everything that learns, by its role."""
        return {"encoder": self.encoder, "decoder": self.decoder}

    def learned_weights(self) -> list[Any]:
        return [w for network in self.networks().values() for w in network.weights]

    @property
    def _whole_ratio(self) -> float:
        """The ratio at which the whole latent is sent."""
        return self.latent_channels / 2 / (3 * self.stride**2)

    @property
    def max_ratio(self) -> float:
        return self._whole_ratio

    @property
    def parameters(self) -> int:
        return sum(math.prod(weight.shape) for weight in self.learned_weights())

    @property
    def fingerprint(self) -> str:
        """Of the weights as they are now."""
        return fingerprint_of(*(weight.numpy() for weight in self.learned_weights()))

    def flops(self, height: int, width: int) -> int:
        """Of all networks for one picture."""

        def whole(pictures: Any) -> Any:
            settings = self._any_settings()
            latent = self._between(self.transmitter.encode(pictures, settings), settings)
            return self.decode(latent, latent[..., ::2], settings)

        return semantic.count_flops(whole, (1, self.padded(height), self.padded(width), 3))

    def more_costs(self, height: int, width: int) -> dict[str, float]:
        """Further columns for the table of costs."""
        return {}

    def uses(self, shape: tuple[int, ...], ratio: float) -> int:
        """The channel uses of a picture of `shape` on each hop, side information included."""
        return int(channel_uses(ops.cast(math.prod(shape), "float32"), np.float32(ratio)))

    def check_ratio(self, ratio: Any) -> None:
        check_number("ratio", ratio, MIN_RATIO, self.max_ratio * (1 + 1e-6))

    @property
    def hop_snr_db(self) -> list[Any]:
        return [span.get() for span in self._snrs_db]

    @hop_snr_db.setter
    def hop_snr_db(self, values: Sequence[Any]) -> None:
        if not isinstance(values, Sequence) or len(values) != len(self.hops):
            raise ValueError(f"give an SNR, or (low, high), for each of the {len(self.hops)} hops; got {values!r}")
        for span, value in zip(self._snrs_db, values, strict=True):
            span.set(value, lambda bound: check_number("snr_db", bound, -SNR_LIMIT_DB, SNR_LIMIT_DB))

    @property
    def snr_db(self) -> Any:
        """Of every hop; None if they differ."""
        first, *others = self.hop_snr_db
        return first if all(other == first for other in others) else None

    @snr_db.setter
    def snr_db(self, value: Any) -> None:
        self.hop_snr_db = [value] * len(self.hops)

    @property
    def ratio(self) -> Any:
        return self._ratio.get() or None

    @ratio.setter
    def ratio(self, value: Any) -> None:
        self._ratio.set(*((0, float) if value is None else (value, self.check_ratio)))

    def _told_snr_db(self, hop_snr_db: Any) -> tuple[Any, Any]:
        """What the encoder and the decoder take the SNR to be."""
        return hop_snr_db[:, 0], hop_snr_db[:, -1]

    def _side_snr_db(self, hop_snr_db: Any) -> Any:
        """What the side information is sized for. Where noise adds up, the picture is too poor to need it exact."""
        return (ops.min(hop_snr_db, axis=1) + ops.minimum(*self._told_snr_db(hop_snr_db))) / 2

    def _settings(self, hop_snr_db: Any, ratio: Any, grey: Any) -> Settings:
        at_encoder, at_decoder = self._told_snr_db(hop_snr_db)
        return Settings(at_encoder, ratio, grey, hop_snr_db, at_decoder)

    def plan(self, height: Any, width: Any, hop_snr_db: Any, ratio: Any, grey: Any) -> tuple[Settings, Any, Any]:
        """Settings, the payload's channel uses and all uses, from (batch, hops) and (batch,). Ratio 0 is None."""
        padded, snr_db = self.padded(height) * self.padded(width), self._side_snr_db(hop_snr_db)
        whole = ops.zeros_like(snr_db, "int32") + padded // self.stride**2 * (self.latent_channels // 2)
        uses = channel_uses(ops.cast(height * width, "float32") * (3 - 2 * grey), ops.minimum(ratio, self._whole_ratio))
        count = ops.where(ratio > 0, ops.minimum(uses - side_uses(uses, snr_db), whole), whole)
        uses = ops.where(ratio > 0, ops.minimum(uses, whole * 9 // 8), whole + side_uses(whole, snr_db))
        return (
            self._settings(hop_snr_db, ops.cast(count, "float32") / (3 * ops.cast(padded, "float32")), grey),
            count,
            uses,
        )

    def padded(self, length: Any) -> Any:
        return length + -length % self.size_multiple

    def latent_shape(self, height: Any, width: Any) -> tuple[Any, Any, int]:
        return self.padded(height) // self.stride, self.padded(width) // self.stride, self.latent_channels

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

    def _own_hops(self, values: Any) -> Any:
        """Of (batch, hops), the columns of the hops that each picture crosses."""
        return values

    def _drawn(self, inputs: Any) -> tuple[Any, Any, Any, Any]:
        """The pictures, and each one's SNRs (batch, hops), ratio and greyness: as given, or else drawn."""
        given = inputs if isinstance(inputs, dict) else {"pictures": inputs}
        if not {"pictures"} <= given.keys() <= _INPUTS:
            raise ValueError(f'a dict of inputs has "pictures", and may have "snr_db" and "ratio"; got {sorted(given)}')
        pictures = ops.convert_to_tensor(given["pictures"])
        if len(pictures.shape) != 4 or pictures.shape[-1] not in (1, 3, None):
            raise ValueError(f"pictures must have shape (batch, height, width, 1 or 3); got {pictures.shape}")
        batch, _, _, channels = ops.shape(pictures)
        low, high = self._ratio.bounds()
        share = keras.random.uniform((batch, 1 + len(self.hops)), dtype="float32", seed=self.seeds)
        drawn = {
            "snr_db": self._own_hops(
                ops.stack([span.at(share[:, 1 + hop]) for hop, span in enumerate(self._snrs_db)], axis=1)
            ),
            "ratio": low * (high / ops.maximum(low, MIN_RATIO)) ** share[:, :1],
            "grey": ops.cast(ops.equal(channels, 1), "float32") + 0 * share[:, :1],
        }

        def value(name: str) -> Any:
            x = ops.cast(given.get(name, drawn[name]), "float32")
            return ops.zeros_like(drawn[name]) + (x if len(x.shape) == 2 else ops.reshape(x, (-1, 1)))

        return pictures, value("snr_db"), value("ratio")[:, 0], value("grey")[:, 0]

    def transmit(self, inputs: Any, training: bool | None = None) -> tuple[Transmission, Settings]:
        """The model's inputs to symbols and side information."""
        pictures, *values = self._drawn(inputs)
        settings, count, uses = self.plan(*ops.shape(pictures)[1:3], *values)
        return self.transmitter(self.prepare(pictures), settings, count, uses, training=training), settings

    def decode(
        self, latent: Any, precision: Any, settings: Settings, training: bool | None = None, sent: Any = None
    ) -> Any:
        """A received latent to padded pictures. `sent` is the terminal's, for a loss that compares them."""
        return self.receiver.decode(latent, precision, settings._replace(snr_db=settings.last_snr_db), training)

    def receive(
        self, received: Transmission, settings: Settings, shape: Any, training: bool | None = None, sent: Any = None
    ) -> Any:
        """What arrived to pictures of `shape`, (height, width, channels)."""
        height, width, channels = shape
        unpacked = self.receiver.unpack(received, self.latent_shape(height, width))
        return self.decode(*unpacked, settings, training, sent)[:, :height, :width, :channels]

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        return self._through(inputs, None, training)

    def seeded(self, inputs: Any, seed: Any) -> Any:
        """One picture for each user, as by calling the model, but over a fresh seeded draw and without gradients."""
        return self._through(inputs, self.hop_seeds(seed), False)

    def _through(self, inputs: Any, seeds: Any, training: bool | None) -> Any:
        (sent, settings), shape = self.transmit(inputs, training), ops.shape(pictures_of(inputs))[1:]
        received = self.carry(sent, settings, self.latent_shape(*shape[:2]), seeds, training)
        return self.receive(received, settings, shape, training, sent)

    def hop_seeds(self, seed: Any) -> list[np.random.Generator]:
        rng = np.random.default_rng(seed)
        return [rng, *rng.spawn(len(self.hops) - 1)]

    def send(self, picture: Any, *, snr_db: Any = None, ratio: float | None = None, seed: Any = 0) -> np.ndarray:
        """One picture of any size, (H, W) or (H, W, 1 or 3), over a fresh seeded draw of the channel: uint8.

        `snr_db` is one number, or one for each hop.
        """
        self.check_trained()
        return self.sending(picture, *self.nominal(snr_db, ratio)).receive(seed).reshape(np.shape(picture))

    def sending(self, picture: Any, snr_db: Any, ratio: float | None) -> Any:
        return Sending(self, picture, snr_db, ratio)

    def nominal(self, snr_db: Any, ratio: float | None) -> tuple[tuple[float, ...], float | None]:
        """One picture's SNR on each hop, and its ratio: those given, or else the model's."""
        snrs_db = self.hop_snr_db if snr_db is None else snr_db if np.ndim(snr_db) else [snr_db] * len(self.hops)
        ratio = self.ratio if ratio is None else ratio
        if any(map(np.ndim, snrs_db)) or np.ndim(ratio):
            raise ValueError("this model draws its SNR or ratio from a range; give one snr_db and one ratio")
        if len(snrs_db) != len(self.hops):
            raise ValueError(f"give one snr_db, or one for each of the {len(self.hops)} hops; got {snr_db!r}")
        for value in snrs_db:
            phy.Air.noise_variance(value)
        if ratio is not None:
            self.check_ratio(ratio)
        return tuple(map(float, snrs_db)), ratio

    def replace(self, **changes: Any) -> Self:
        """A link with other settings, such as a channel, that shares this one's networks."""
        link = type(self)(**self._options() | changes)
        link._untrained, link._sends_untrained = self._untrained, self._sends_untrained
        return link

    def for_scheme(self, name: str) -> LatentLink:
        """The link of a learned scheme, on this one's channels."""
        if name not in ("semantic", self.scheme):
            raise ValueError(
                f"a scheme is {self.scheme_names}, jpeg+ldpc, avif+ldpc, jpeg+capacity or avif+capacity, and +ldpc may "
                f"end in :best-fixed or a setting like :16qam:1/2; got {name!r}"
            )
        return self

    def trained_for(self, name: str) -> LatentLink:
        (link := self.for_scheme(name)).check_trained()
        return link

    @property
    def trained(self) -> bool:
        """False while a link that was asked for shipped weights has none, and has learned nothing since."""
        return not self._untrained or self._untrained != self.fingerprint

    def check_trained(self) -> None:
        if not (self._sends_untrained or self.trained):
            raise ValueError(
                f"no weights ship for {self.scheme} at this size; make them with `perilune train` and give --model, "
                "or `fit` the link"
            )

    def stages(self) -> Sequence[tuple[str, float]]:
        """The stages of training from the start, and each one's share of the time."""
        return [(END_TO_END, 1.0)]

    def enter_stage(self, name: str) -> None:
        """Training functions that were traced before must be made anew."""
        check_choice("stage", name, self.stage_names)
        self._stage = name

    def save_own_variables(self, store: Any) -> None:
        """The SNR and ratio are settings, kept in the config: loading weights must not change them."""

    def load_own_variables(self, store: Any) -> None:
        pass

    def set_weights(self, weights: Sequence[Any]) -> None:
        """What `get_weights` gave, less its SNR, ratio and fades."""
        if len(weights) != len(self.weights):
            raise ValueError(f"this link has {len(self.weights)} weights; got {len(weights)}")
        learned = set(map(id, self.learned_weights()))
        for variable, values in zip(self.weights, weights, strict=True):
            if id(variable) in learned:
                variable.assign(values)

    def __reduce__(self) -> Any:
        from links.models import unpickled

        return unpickled, super().__reduce__()

    def _stored_options(self) -> dict[str, Any]:
        return self._options()

    def get_config(self) -> dict[str, Any]:
        def stored(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(stored, value))
            return (
                value.describe(with_data=True)
                if hasattr(value, "describe")
                else keras.saving.serialize_keras_object(value)
            )

        return {"format_version": FORMAT_VERSION} | {name: stored(x) for name, x in self._stored_options().items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        options = dict(config)
        if options.pop("format_version") > FORMAT_VERSION:
            raise ValueError("this model was saved by a newer Perilune; upgrade to load it")

        def restored(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [restored(name, item) for item in value]
            if not (isinstance(value, dict) and "type" in value):
                return keras.saving.deserialize_keras_object(value)
            if value["type"] == "SionnaChannel" or value["type"] not in dir(phy):
                raise ValueError(f"a {value['type']} cannot be stored: use links.load(path, {name}=...)")
            return phy.from_description(value)

        return cls(**{name: restored(name, value) for name, value in options.items()})


def build_for_any_size(network: Any, channels: int) -> None:
    """Left to its first call, a Sequential would fix that call's picture size."""
    if isinstance(network, keras.Sequential) and not network.built:
        network.build(getattr(network._layers[0], "batch_shape", (None, None, None, channels)))


def run_time_s(work: Callable[[], Any]) -> float:
    """The better of two runs, since the first may trace or compile."""
    return round(min(timeit.repeat(work, number=1, repeat=2)), 3)


def channel_uses(values: Any, ratio: Any) -> Any:
    """⌊values · ratio⌋, at least 1, where float32's rounding of a ratio such as 1/12 must not cost a symbol."""
    return ops.maximum(ops.cast(values * ratio * (1 + 3e-7), "int32"), 1)
