"""A lander's camera pictures over one hop, with only the tokens that matter in full."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

import phy
import semantic
from links.latent_link import END_TO_END, channel_uses
from links.layers import tokens
from links.layers.ends import Receiver, Transmitter
from links.layers.hop import Hop, HopOptions, Transmission, hop_on
from links.lunar_schemes import AT_RANDOM, DENSE, SCHEMES, Parts, Recipe
from links.picture_model import pictures_of
from links.scheme_link import SchemeLink
from links.span import Span
from phy.checks import check_number
from semantic.metrics import as_float
from semantic.networks.base import depth_to_space, serializable
from semantic.networks.dynamic_vit import CELL, PATCH, SYMBOLS, TOKENS, from_cells
from semantic.pictures import as_picture
from semantic.quantisers import straight_through

FRAME = 256
LUNAR_CHANNEL = phy.Rician(k_factor_db=10 * math.log10(5), fading="block")
TEACHING, DISTILLING = "dense teacher", "distillation"
_BASE_COST = 0.25  # of a dropped token, beside a kept one
_MASKED_PICTURES, _MASKED_TOKENS, _RANDOM_PICTURES = 0.04, 0.2, 0.15  # shares, in training
_FRAMES_AT_ONCE = 32


def cost_of(keep: Any) -> Any:
    """The share of the channel uses that a keep ratio leaves."""
    return _BASE_COST + (1 - _BASE_COST) * keep


@serializable
class Lunar(SchemeLink):
    """DynaSC as a Keras model of grey pictures; colour is averaged. `channel` is by default Rician block fading, K = 5.

    `keep` is δ, the share of tokens that pass through the whole encoder and are sent in full. The others send a
    quarter as much, so a picture takes `ratio` · (1 + 3δ) / 4 channel uses for each pixel, the tokens' positions
    included. `keep`, `ratio` and `snr_db` are numbers or (low, high), and a dict of inputs may give them for each
    picture. The scheme "deit-sc" keeps every token, in the same channel uses; "dynasc-random" ignores importance.

    >>> model = Lunar(keep=0.5)
    >>> model({"pictures": np.zeros((2, 60, 90, 1), np.uint8), "keep": np.array([0.2, 1])}).shape
    TensorShape([2, 60, 90, 1])
    """

    schemes = SCHEMES

    def __init__(
        self,
        channel: Any = None,
        *,
        snr_db: Any = 10.0,
        ratio: Any = 1 / 32,
        keep: Any = 0.7,
        pretrained: bool | str = True,
        amplifier: phy.Amplifier | None = None,
        ofdm: phy.OFDM | None = None,
        csi: str = "perfect",
        csi_error_db: float | None = None,
        interferer: phy.Interferer | None = None,
        seed: int | None = None,
        name: str = "lunar",
        built_for: float | None = None,
        parts: Parts | None = None,
        **recipe: Any,
    ) -> None:
        super().__init__(name)
        built = self._take(Recipe(**recipe), parts, 0)
        self._hop_options = HopOptions(amplifier, ofdm, csi, csi_error_db, interferer)._asdict()
        self.transmitter, self.receiver, self.teacher = (
            Transmitter(built.encoder),
            Receiver(built.decoder),
            built.teacher,
        )
        self.hop = hop_on(LUNAR_CHANNEL if channel is None else channel, **self._hop_options, seed=seed)
        self._keep = Span(self, "keep")
        self._finish(None, seed)
        self.snr_db, self.ratio, self.keep = snr_db, ratio, keep
        if parts is None and pretrained:
            self._load(pretrained, fits=True)
            if self.teacher is not None and self.recipe.preset == "compact":
                self.teacher.ready.assign(1)

    @property
    def keep(self) -> Any:
        return self._keep.get()

    @keep.setter
    def keep(self, value: Any) -> None:
        self._keep.set(value, lambda bound: check_number("keep", bound, 0, 1))

    def check_inputs(self, inputs: Any) -> None:
        super().check_inputs(inputs)
        if isinstance(inputs, dict) and isinstance(keep := inputs.get("keep"), np.ndarray):
            for extreme in (keep.min(), keep.max()):
                check_number("keep", float(extreme), 0, 1)

    @property
    def hops(self) -> Sequence[Hop]:
        return (self.hop,)

    def learned_weights(self) -> list[Any]:
        """With the teacher's, which a checkpoint must hold too."""
        return [*super().learned_weights(), *([] if self.teacher is None else self.teacher.weights)]

    @property
    def parameters(self) -> int:
        return int(self.encoder.count_params() + self.decoder.count_params())

    @property
    def max_ratio(self) -> float:
        return SYMBOLS / PATCH**2

    def uses(self, shape: tuple[int, ...], ratio: float) -> int:
        return super().uses(shape[:2], ratio)

    def _noiseless(self, pictures: Any, keep: float, encoder: Any, decoder: Any) -> Any:
        one = ops.ones((1,))
        settings = _settings(one, one, one, one < 0)
        rows, columns = (length // PATCH for length in pictures.shape[1:3])
        cells, *_ = encoder(pictures, settings, keep * one, one < 0, most=max(1, round(keep * rows * columns / TOKENS)))
        latent = from_cells(cells, rows, columns)
        return decoder(latent, latent[..., ::2] ** 2, settings)

    def _probe(self) -> tuple[int, int]:
        for owner in filter(None, (self, self.teacher)):
            self._noiseless(ops.zeros((1, CELL, CELL, 1)), 1, owner.encoder, owner.decoder)
        return PATCH, 2 * SYMBOLS

    def flops(self, height: int, width: int) -> int:
        """At the model's own keep ratio, or its highest."""
        shape = (1, self.padded(height), self.padded(width), 1)
        keep = 1 if self.scheme == DENSE else float(np.max(self.keep))
        return semantic.count_flops(lambda x: self._noiseless(x, keep, self.encoder, self.decoder), shape)

    def _chance(self, share: float, *shape: Any) -> Any:
        return keras.random.uniform(shape, dtype="float32", seed=self.seeds) < share

    def _planned(self, inputs: Any, training: bool | None) -> tuple[Any, Any, tokens.TokenPlan]:
        given = dict(inputs) if isinstance(inputs, dict) else {"pictures": inputs}
        own_keep = given.pop("keep", None)
        pictures, snr_db, ratio, _ = self._drawn(given)
        batch, height, width, _ = ops.shape(pictures)
        share = keras.random.uniform((batch,), dtype="float32", seed=self.seeds) if training else 0.5
        keep = 0 * ratio + (
            self._keep.at(share) if own_keep is None else ops.reshape(ops.cast(own_keep, "float32"), (-1,))
        )
        uses = channel_uses(ops.cast(height * width, "float32"), ratio * cost_of(keep))
        keep = ops.ones_like(keep) if self.scheme == DENSE or (training and self._stage == TEACHING) else keep
        at_random = self._chance(1 if self.scheme == AT_RANDOM else _RANDOM_PICTURES * bool(training), batch)
        cells = self.padded(height) * self.padded(width) // CELL**2
        grey = ops.mean(self.prepare(as_float(pictures)), axis=-1, keepdims=True)
        return grey, snr_db[:, 0], tokens.TokenPlan.of(cells, uses, snr_db[:, 0], keep, at_random)

    def transmit(self, inputs: Any, training: bool | None = None) -> tuple[Transmission, Any]:
        """The model's inputs to symbols, and the plan that a receiver knows too."""
        grey, snr_db, plan = self._planned(inputs, training)
        latent, kept, _ = self.encoder(grey, _conditions(grey, snr_db, plan), plan.keep, plan.at_random)
        return tokens.pack(latent, kept, plan), plan

    def run(self, inputs: Any, seeds: Any = None, training: bool | None = None) -> tuple[Any, Any, Any]:
        """The received pictures, each one's channel uses, and a map of its kept tokens."""
        grey, snr_db, plan = self._planned(inputs, training)
        (batch, rows, columns, _), settings = ops.shape(grey[:, ::PATCH, ::PATCH]), _conditions(grey, snr_db, plan)
        visible = ops.ones((batch, rows, columns, 1))
        if training:  # masked tokens are neither seen nor heard, so that the decoder learns to fill them in
            masked = ops.logical_and(
                self._chance(_MASKED_PICTURES, batch, 1, 1, 1), self._chance(_MASKED_TOKENS, batch, rows, columns, 1)
            )
            visible = 1 - ops.cast(masked, "float32")
        seen = depth_to_space(ops.repeat(visible, PATCH**2, axis=-1), PATCH)
        mean = ops.mean(grey, axis=(1, 2), keepdims=True)
        encoded = self.encoder(mean + (grey - mean) * seen if training else grey, settings, plan.keep, plan.at_random)
        received = self.hop.carry(tokens.pack(encoded[0], encoded[1], plan), snr_db, seeds and seeds[0])
        latent, precision = (
            from_cells(x, rows, columns) for x in tokens.unpack(received, plan, rows * columns // TOKENS)
        )
        decoded = self.decoder(latent, precision * visible, settings)
        if training and self.teacher is not None and self._stage == DISTILLING:
            dense = _settings(snr_db, 0 * snr_db + 8, ops.ones_like(snr_db), snr_db > np.inf)
            self.teacher(grey, dense, snr_db, plan.keep, encoded, decoded)
        kept = from_cells(ops.repeat(encoded[1][..., None, None], TOKENS, axis=2), rows, columns)
        return straight_through(decoded, ops.clip(decoded, 0, 1)), plan.uses, kept[..., 0]

    def _through(self, inputs: Any, seeds: Any, training: bool | None) -> Any:
        pictures = as_float(pictures_of(inputs))
        _, height, width, _ = ops.shape(pictures)
        return self.run(inputs, seeds, training)[0][:, :height, :width] + 0 * pictures

    def send(
        self, picture: Any, *, keep: float | None = None, snr_db: Any = None, ratio: Any = None, seed: Any = 0
    ) -> np.ndarray:
        """One picture of any size, in frames of 256×256 that each meet their own draw of the channel: uint8."""
        self.check_trained()
        return self.sending(picture, *self.nominal(snr_db, ratio), keep).receive(seed).reshape(np.shape(picture))

    def sending(self, picture: Any, snr_db: Any, ratio: float | None, keep: float | None = None) -> FrameSending:
        keep = self.keep if keep is None else keep
        if np.ndim(keep):
            raise ValueError("this model draws its keep ratio from a range; give one keep")
        check_number("keep", keep, 0, 1)
        return FrameSending(self, as_picture(picture), {"snr_db": snr_db[0], "ratio": ratio, "keep": keep})

    @property
    def stage_names(self) -> Sequence[str]:  # type: ignore[override]
        return (END_TO_END,) if self.teacher is None else (TEACHING, DISTILLING)

    def stages(self) -> Sequence[tuple[str, float]]:
        if self.teacher is None:
            return super().stages()
        return (
            [(DISTILLING, 1.0)]
            if self.teacher.ready.numpy() and self.recipe.preset == "compact"
            else [(TEACHING, 0.5), (DISTILLING, 0.5)]
        )

    def enter_stage(self, name: str) -> None:
        """In "dense teacher" every token is kept. "distillation" first makes the networks their own teacher."""
        super().enter_stage(name)
        if name == DISTILLING and not self.teacher.ready.numpy():
            self.teacher.take_after(self.encoder, self.decoder)

    def _sibling_options(self, scheme: str) -> dict[str, Any]:
        return {"preset": self.recipe.preset, "keep": self.keep}

    def _route(self) -> dict[str, Any]:
        return {"channel": self.hop.air.channel, **self._hop_options}

    def _own_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("snr_db", "ratio", "keep")}


def _settings(snr_db: Any, symbols: Any, keep: Any, at_random: Any) -> Any:
    values = (
        ops.clip(snr_db, -15, 20) / 10,
        ops.log(symbols / 8 + 1e-3),
        2 * keep - 2,
        ops.cast(at_random, "float32") * (1 - keep),
    )
    return ops.stack(values, axis=-1)


def _conditions(grey: Any, snr_db: Any, plan: tokens.TokenPlan) -> Any:
    count = ops.cast(ops.shape(grey)[1] * ops.shape(grey)[2] // PATCH**2, "float32")
    return _settings(snr_db, ops.cast(plan.uses, "float32") / count, plan.keep, plan.at_random)


class FrameSending:
    """Each `receive` is another pass of the picture's frames, after which `uses` and `dropped`, by pixel, are known."""

    def __init__(self, link: Lunar, picture: np.ndarray, settings: dict[str, Any]) -> None:
        self._link, self._picture, self._settings = link, picture, settings
        corners = itertools.product(*(range(0, length, FRAME) for length in picture.shape[:2]))
        windows = sorted(
            ((slice(y, y + FRAME), slice(x, x + FRAME)) for y, x in corners), key=lambda at: picture[at].shape
        )
        alike = (list(group) for _, group in itertools.groupby(windows, lambda at: picture[at].shape))
        self._batches = [
            group[at : at + _FRAMES_AT_ONCE] for group in alike for at in range(0, len(group), _FRAMES_AT_ONCE)
        ]
        self.dropped = np.zeros(picture.shape[:2], bool)
        self.uses = sum(int(ops.sum(link._planned(self._inputs(batch), False)[2].uses)) for batch in self._batches)

    def _inputs(self, batch: list[Any]) -> dict[str, Any]:
        return {"pictures": np.stack([self._picture[at] for at in batch]), **self._settings}

    @property
    def papr_db(self) -> float:
        return self._link.hop.papr_db(self._link.transmit(self._inputs(self._batches[-1][:1]))[0])

    def receive(self, seed: Any) -> np.ndarray:
        received, seeds = np.empty_like(self._picture), self._link.hop_seeds(seed)
        for batch in self._batches:
            pictures, _, kept = map(ops.convert_to_numpy, self._link.run(self._inputs(batch), seeds))
            for at, picture, tokens_kept in zip(batch, pictures, kept, strict=True):
                height, width, _ = received[at].shape
                received[at] = np.rint(255 * picture[:height, :width])
                self.dropped[at] = np.kron(tokens_kept == 0, np.ones((PATCH, PATCH), bool))[:height, :width]
        return received
