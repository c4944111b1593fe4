"""A picture as indices, over index modulation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

import phy
from links.latent_link import END_TO_END, MIN_RATIO, channel_uses
from links.layers.ends import Receiver, Transmitter
from links.layers.slot_coders import GeometricCoder, ResidualCoder
from links.layers.slot_hop import SlotHop, at_snr
from links.picture_model import pictures_of
from links.scheme_link import SchemeLink
from links.sending import LatentSending
from links.spatial_schemes import GEOMETRIC, MAX_BPP, SCHEMES, Parts, Recipe
from phy.checks import check_choice, check_number, whole
from semantic.networks.base import serializable

ANALOG, QUANTISER = "analog backbone", "quantiser"
_DEFAULT_BPP = 2.0


def _bpp_per_ratio(air: phy.IndexAir, modulation: Any) -> float:
    return 3 * air.mapper(modulation).bits_per_slot / air.uses


def ratio_of(bpp: Any, air: phy.IndexAir, modulation: Any) -> Any:
    """The bandwidth ratio of that many bits for each colour pixel: a number, or a list."""
    scale = _bpp_per_ratio(air, modulation)
    for value in np.ravel(bpp).tolist():
        check_number("bpp", value, MIN_RATIO * scale)
    return np.divide(bpp, scale).tolist()


class SlotSettings(NamedTuple):
    """`Settings`, where `snr_db` and `ratio` are those of an analog link as good as this one."""

    snr_db: Any
    ratio: Any
    grey: Any
    hop_snr_db: Any
    last_snr_db: Any
    slots: Any  # for each position of the latent


@serializable
class Spatial(SchemeLink):
    """Encoder → adapter → quantiser → stream splitter → index modulation → detection → dequantiser → decoder.

    `air` is a `phy.PortAir`, by default the paper's fluid antenna, or a `phy.SubcarrierAir`. `bpp` is the bits sent for
    each colour pixel, 2 by default; or give the `ratio` that they come to. Both may be (low, high), as may `snr_db`.

    `scheme` names the quantiser: see `Recipe` for it and for `preset`, `steps`, `codewords` and `codeword_size`.
    `safer` is "index" or "symbol"; by default a simulation finds it for each SNR. `corrupt_step` makes every index of
    that step, from 1, arrive wrong. `pretrained` is as for `Relay`.

    >>> model = Spatial(phy.PortAir(phy.IndependentPorts(2), active=2), "16qam", scheme="ssc", bpp=4)
    >>> model(np.zeros((2, 30, 50, 3), np.uint8)).shape
    TensorShape([2, 30, 50, 3])
    """

    schemes = SCHEMES
    stage_names = (ANALOG, QUANTISER, END_TO_END)

    def __init__(
        self,
        air: Any = None,
        modulation: Any = "64qam",
        *,
        snr_db: Any = 10.0,
        bpp: Any = None,
        ratio: Any = None,
        safer: str | None = None,
        corrupt_step: int | None = None,
        pretrained: bool | str = True,
        seed: int | None = None,
        name: str = "spatial",
        built_for: float | None = None,
        parts: Parts | None = None,
        **recipe: Any,
    ) -> None:
        super().__init__(name)
        self.recipe = Recipe(**recipe)
        if bpp is not None and ratio is not None:
            raise ValueError("give bpp or ratio, not both")
        self.air, self.modulation = phy.PortAir() if air is None else air, phy.Modulation.of(modulation)
        if not isinstance(self.air, phy.IndexAir):
            raise TypeError(f"air must be a phy.PortAir or a phy.SubcarrierAir; got {air!r}")
        path: tuple[Any, Any] = (
            self.air.without_index(modulation) if self.scheme == "ssc-no-im" else (self.air, modulation)
        )
        self.hop = SlotHop(*path, seed)
        self.bpp_per_ratio = _bpp_per_ratio(self.air, modulation)
        if ratio is None:
            ratio = ratio_of(_DEFAULT_BPP if bpp is None else bpp, self.air, modulation)
        built = self._take(self.recipe, parts, built_for or float(np.max(ratio)) * self.bpp_per_ratio)
        self.transmitter, self.quantiser, self.receiver = (
            Transmitter(built.encoder),
            built.quantiser,
            Receiver(built.decoder),
        )
        self.safer, self.corrupt_step = safer, corrupt_step
        self.coder = self._coder()
        self._told_db = self.coder.snrs_db
        self._finish(None, seed)
        self.snr_db, self.ratio = snr_db, ratio
        if parts is None:
            sized = self.quantiser is None or self._built_for < MAX_BPP + 1e-3
            self._load(pretrained, fits=self.recipe == Recipe(self.scheme) and sized)

    def _coder(self) -> Any:
        if self.quantiser is None:
            if self.safer or self.corrupt_step:
                raise ValueError(f"{GEOMETRIC} has no streams or steps; leave safer and corrupt_step out, or use ssc")
            return GeometricCoder(self.hop, self.transmitter, self.receiver)
        if self.safer is not None:
            check_choice("safer", self.safer, ("index", "symbol"))
        if self.corrupt_step is not None:
            whole("corrupt_step", self.corrupt_step, 1, self.quantiser.steps)
        return ResidualCoder(self.hop, self.quantiser, self.scheme, self.safer, self.corrupt_step)

    @property
    def hops(self) -> Sequence[Any]:
        return (self.hop,)

    @property
    def path_label(self) -> str:
        return f"{self.modulation}, {self.air}"

    def describe_path(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("safer", "corrupt_step")}
        return {"air": self.air.describe(), "modulation": self.modulation.describe(), **own}

    @property
    def channel_snapshots(self) -> float:
        return float(self.air.snapshots)

    def networks(self) -> dict[str, Any]:
        return super().networks() | ({} if self.quantiser is None else {"quantiser": self.quantiser})

    @property
    def bpp(self) -> Any:
        bounds = np.round(np.multiply(self.ratio, self.bpp_per_ratio), 5)
        return tuple(bounds.tolist()) if bounds.ndim else float(bounds)

    @property
    def max_ratio(self) -> float:
        if self.quantiser is None:
            return 1.0
        return self.quantiser.channels * self.recipe.value_bits / self.stride**2 / self.bpp_per_ratio

    def check_ratio(self, ratio: Any) -> None:
        check_number("ratio", ratio, MIN_RATIO)
        if ratio > self.max_ratio * (1 + 1e-6):
            limit = self.max_ratio * self.bpp_per_ratio
            raise ValueError(f"these networks send at most {limit:.4g} bpp, which is ratio {self.max_ratio:.4g}")

    def _between(self, latent: Any, settings: Any) -> Any:
        if self.quantiser is not None and not self.quantiser.built:
            one = ops.ones((1, self.quantiser.channels))
            vectors, _ = self.quantiser(one[None], one, ops.cast(0 * one, "int32"))
            self.quantiser.restore(vectors, vectors, one)
        return latent

    def _told_snr_db(self, hop_snr_db: Any) -> tuple[Any, Any]:
        return (at_snr(self._told_db, hop_snr_db[:, 0]),) * 2

    def plan(self, height: Any, width: Any, hop_snr_db: Any, ratio: Any, grey: Any) -> tuple[Any, Any, Any]:
        """Settings, and twice the slots."""
        positions = self.padded(height) * self.padded(width) // self.stride**2
        uses = channel_uses(ops.cast(height * width, "float32") * (3 - 2 * grey), ratio)
        slots = self.coder.slots(ops.maximum(uses // self.air.uses, 1), positions)
        each = ops.cast(slots, "float32") / ops.cast(positions, "float32")
        if self.quantiser is None:
            symbols = ops.minimum(each * self.hop.mapper.active, self.latent_channels / 2)
        else:
            symbols = ops.cast(self.coder.channels(slots, positions), "float32") / 2
        return SlotSettings(*self._settings(hop_snr_db, symbols / (3 * self.stride**2), grey), each), slots, slots

    def uses(self, shape: tuple[int, ...], ratio: float) -> int:
        return max(1, super().uses(shape, ratio) // self.air.uses) * self.air.uses

    def cross(self, latent: Any, settings: Any, seeds: Any = None, training: bool | None = None) -> tuple[Any, Any]:
        """The encoder's latent to the decoder's, and its precision: over the layer, or seeded through `air` itself."""
        _, height, width, _ = ops.shape(latent)
        if training and self._stage == ANALOG:
            return self._through_noise(latent, settings)
        slots = channel_uses(ops.cast(height * width, "float32"), settings.slots)
        return tuple(self.coder.carry(latent, slots, settings, seeds and seeds[0], training))

    def _through_noise(self, latent: Any, settings: Any) -> tuple[Any, Any]:
        sent = ops.cast(
            np.arange(self.latent_channels // 2) + 0.5 < (settings.ratio * 3 * self.stride**2)[:, None], "float32"
        )
        mask = ops.repeat(sent, 2, axis=1)[:, None, None]
        power = ops.sum(ops.mean(latent**2 * mask, axis=(1, 2)), axis=1) / ops.sum(sent, axis=1)
        variance = (power * ops.power(10.0, -settings.snr_db / 10) + 1e-12)[:, None, None, None]
        noise = keras.random.normal(ops.shape(latent), dtype="float32", seed=self.seeds) * ops.sqrt(variance / 2)
        return (latent + noise) * mask, sent[:, None, None] / variance + ops.zeros_like(latent[..., ::2])

    def _through(self, inputs: Any, seeds: Any, training: bool | None) -> Any:
        pictures, hop_snr_db, ratio, grey = self._drawn(inputs)
        _, height, width, channels = ops.shape(pictures_of(inputs))
        settings = self.plan(height, width, hop_snr_db, ratio, grey)[0]
        latent = self.transmitter.encode(self.prepare(pictures), settings, training)
        return self.decode(*self.cross(latent, settings, seeds, training), settings, training)[
            :, :height, :width, :channels
        ]

    def sending(self, picture: Any, snr_db: Any, ratio: float | None) -> Any:
        return LatentSending(self, picture, snr_db, ratio)

    def stages(self) -> Sequence[tuple[str, float]]:
        if self.quantiser is None:
            return super().stages()
        analog = 0.05 if self.recipe.preset == "compact" else 0.5
        return [(ANALOG, analog), (QUANTISER, 0.2 * (1 - analog)), (END_TO_END, 0.8 * (1 - analog))]

    def enter_stage(self, name: str) -> None:
        """ "analog backbone" leaves the quantiser out, and "quantiser" freezes the backbone."""
        super().enter_stage(name)
        self.encoder.trainable = self.decoder.trainable = name != QUANTISER

    def more_costs(self, height: int, width: int) -> dict[str, float]:
        if self.quantiser is not None:
            return self.quantiser.costs()
        levels, offsets, *_ = self.coder.quantiser.codewords
        return {
            "codebook_values": levels.size + offsets.size,
            "search_multiplications": offsets.size * levels[..., 0].size,
        }

    def _route(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("air", "modulation", "safer", "corrupt_step")}

    def _own_options(self) -> dict[str, Any]:
        return {"snr_db": self.snr_db, "bpp": self.bpp}

    def replace(self, **changes: Any) -> Spatial:
        return super().replace(**({"bpp": None} if "ratio" in changes else {}) | changes)
