"""A picture from a terminal, through one or more satellites, to a gateway."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

import phy
import semantic
from links.latent_link import END_TO_END, build_for_any_size, run_time_s
from links.layers.ends import Receiver, Settings, Transmitter
from links.layers.hop import Hop, HopOptions, Transmission
from links.relay_schemes import REGENERATIVE, SCHEMES, TRANSPARENT, Parts, Recipe
from links.scheme_link import SchemeLink
from phy.checks import check_choice
from semantic.networks.base import run_network, serializable
from semantic.networks.indexed import IndexForwarder, VQEncoder

MAX_HOPS = 16
PRETRAINING, ESTIMATION, UPLINK = "VQ-VAE", "estimation", "uplink"


@serializable
class Relay(SchemeLink):
    """Terminal → `uplink` → satellite → any `crosslinks` and further satellites → `downlink` → gateway.

    The uplink and the downlink default to the reference channel. `snr_db` is a number or (low, high) for every hop,
    drawn independently; `hop_snr_db` lists one for each hop instead.

    `scheme` names the networks: see `Recipe` for it and for `preset`, `estimator`, `film` and the two loss weights.
    `pretrained` starts from the scheme's shipped weights if those options are its own, and otherwise, or if it is
    "parents", from the direct link's. Where none fit, `send` and `perilune.evaluate` refuse until it is trained.
    `forwarder` replaces what the satellites do: "transparent", "regenerative", or a Keras layer from latents to
    latents; or a list with one for each satellite. Own `encoder` and `decoder` are as for `Direct`, and so are the
    options of the hops.

    >>> model = Relay(scheme="tm-deepjscc", crosslinks=[phy.AWGN()], hop_snr_db=[5, 20, (0, 10)])
    >>> model(np.zeros((2, 30, 50, 3), np.uint8)).shape
    TensorShape([2, 30, 50, 3])
    """

    schemes = SCHEMES
    stage_names = (ESTIMATION, PRETRAINING, UPLINK, END_TO_END)

    def __init__(
        self,
        uplink: Any = None,
        downlink: Any = None,
        *,
        crosslinks: Sequence[Any] = (),
        snr_db: Any = 10.0,
        hop_snr_db: Sequence[Any] | None = None,
        ratio: Any = None,
        pretrained: bool | str = True,
        forwarder: Any = None,
        encoder: Any = None,
        decoder: Any = None,
        size_multiple: int | None = None,
        amplifier: phy.Amplifier | None = None,
        ofdm: phy.OFDM | None = None,
        csi: str = "perfect",
        csi_error_db: float | None = None,
        interferer: phy.Interferer | None = None,
        seed: int | None = None,
        name: str = "relay",
        built_for: float | None = None,
        parts: Parts | None = None,
        **recipe: Any,
    ) -> None:
        super().__init__(name)
        chosen = Recipe(**recipe)
        if (encoder is None) != (decoder is None) or (encoder is not None and chosen.is_digital):
            raise ValueError("give both an encoder and a decoder, or neither; they go with the analog schemes")
        if len(crosslinks) > MAX_HOPS - 2:
            raise ValueError(f"a relay has at most {MAX_HOPS} hops; got {len(crosslinks)} crosslinks")
        ratio = chosen.default_ratio if ratio is None and encoder is None else ratio
        built = self._take(chosen, parts, built_for or float(np.max(ratio or 0)))
        self._own_parts = lambda: {"encoder": encoder, "forwarder": forwarder, "decoder": decoder}
        self._hop_options = HopOptions(amplifier, ofdm, csi, csi_error_db, interferer)._asdict()
        channels = [
            phy.NTNTDL() if uplink is None else uplink,
            *crosslinks,
            phy.NTNTDL() if downlink is None else downlink,
        ]
        self.transmitter = Transmitter(built.encoder if encoder is None else encoder)
        self._hops = self._hops_on(channels, self._hop_options, seed)
        self.forwarders = _for_each_satellite(built.forwarder if forwarder is None else forwarder, len(channels) - 1)
        self.receiver = Receiver(built.decoder if decoder is None else decoder)
        self.hop_names = ("uplink_snr_db", *["crosslink_snr_db"] * len(crosslinks), "downlink_snr_db")
        self.reconstruction_loss = keras.metrics.Mean("reconstruction_loss") if self.scheme == "sfsc" else None
        self._finish(size_multiple, seed)
        if isinstance(built.forwarder, keras.layers.Layer) and not built.forwarder.built and encoder is None:
            latent, settings = ops.zeros((1, 2, 2, self.latent_channels)), self._any_settings()
            run_network(
                built.forwarder, latent, precision=latent[..., ::2], settings=settings, next_snr_db=settings.snr_db
            )
        self.hop_snr_db = [snr_db] * len(channels) if hop_snr_db is None else hop_snr_db
        self.ratio = ratio
        if parts is None and encoder is None:
            plain = Recipe(self.scheme, chosen.preset)
            sized = not plain.is_digital or math.isclose(self.max_ratio, plain.default_ratio)
            self._load(pretrained, fits=chosen == plain and sized)

    @property
    def hops(self) -> Sequence[Hop]:
        return self._hops

    def networks(self) -> dict[str, Any]:
        on_board = dict.fromkeys(part for part in self.forwarders if not isinstance(part, str))
        return super().networks() | {f"forwarder{index or ''}": part for index, part in enumerate(on_board)}

    def _snr_at(self, hop_snr_db: Any, hop: int) -> Any:
        """After that hop. Noise adds up until a satellite regenerates; past an estimate, the worst hop counts."""
        total = ops.power(10.0, -hop_snr_db[:, hop] / 10)
        if hop and (part := self.forwarders[hop - 1]) != REGENERATIVE:
            earlier = ops.power(10.0, -self._snr_at(hop_snr_db, hop - 1) / 10)
            if getattr(part, "estimates", False):
                total = ops.maximum(earlier, total)
            else:  # a transparent satellite spends a part of its power on the noise
                total = earlier + total * (1 + earlier if part == TRANSPARENT else 1)
        return -10 * ops.log10(total)

    def _snr_ahead(self, hop_snr_db: Any, hop: int) -> Any:
        """Where what is sent on that hop will next be decoded."""
        later = (index for index, part in enumerate(self.forwarders) if index >= hop and part == REGENERATIVE)
        return self._snr_at(hop_snr_db, next(later, len(self.forwarders)))

    def _told_snr_db(self, hop_snr_db: Any) -> tuple[Any, Any]:
        return self._snr_ahead(hop_snr_db, 0), self._snr_at(hop_snr_db, len(self.forwarders))

    def on_board(
        self,
        satellite: int,
        latent: Any,
        precision: Any,
        settings: Settings,
        training: bool | None = None,
        sent: Any = None,
    ) -> Any:
        """What a satellite that is not transparent makes of the latent that it received."""
        part, snr_db = self.forwarders[satellite], self._snr_at(settings.hop_snr_db, satellite)
        if part == REGENERATIVE:
            pictures = self.decode(
                latent, precision, settings._replace(last_snr_db=snr_db, hop_snr_db=snr_db[:, None]), training
            )
            ahead = settings._replace(snr_db=self._snr_ahead(settings.hop_snr_db, satellite + 1))
            return self.transmitter.encode(pictures, ahead, training)
        build_for_any_size(part, latent.shape[-1])
        known = {"settings": settings._replace(snr_db=snr_db), "next_snr_db": settings.hop_snr_db[:, satellite + 1]}
        taught = {"sent": self._sent_latent(sent, latent)} if getattr(part, "pretraining", False) else {}
        forwarded = run_network(part, latent, training, precision=precision, **known, **taught)
        if forwarded.shape[-1] != latent.shape[-1] or len(forwarded.shape) != 4:
            raise ValueError(f"a forwarder must return the shape of its input, {latent.shape}; got {forwarded.shape}")
        return forwarded

    def _between(self, latent: Any, settings: Settings) -> Any:
        for satellite, part in enumerate(self.forwarders):
            if part != TRANSPARENT:
                latent = self.on_board(satellite, latent, ops.ones_like(latent[..., ::2]), settings)
        return latent

    def carry(
        self, sent: Transmission, settings: Settings, latent_shape: Any, seeds: Any = None, training: bool | None = None
    ) -> Transmission:
        seeds, snrs_db = seeds or [None] * len(self.hops), ops.unstack(settings.hop_snr_db, axis=1)
        received = self.hops[0].carry(sent, snrs_db[0], seeds[0])
        if training and self._stage == UPLINK:
            return received
        gain = ops.rsqrt(received.noise_variance)  # equalised symbols are the received ones over this
        for satellite, part in enumerate(self.forwarders):
            hop, snr_db, seed = self.hops[satellite + 1], snrs_db[satellite + 1], seeds[satellite + 1]
            if part == TRANSPARENT:
                received, gain = hop.repeat(received, gain, snr_db, seed)
                continue
            latent = self.on_board(satellite, *self.receiver.unpack(received, latent_shape), settings, training, sent)
            received = hop.carry(self.transmitter.pack(latent, sent.payload_uses, sent.uses), snr_db, seed)
            gain = ops.rsqrt(received.noise_variance)
            if part != REGENERATIVE and not isinstance(part, IndexForwarder):
                heard_db = self._snr_at(settings.hop_snr_db, satellite)
                kept = part.noise_kept(heard_db, snr_db) if hasattr(part, "noise_kept") else 1
                share = kept / (1 + ops.power(10.0, heard_db / 10))
                received = received._replace(noise_variance=received.noise_variance + share[:, None])
        return received

    def _sent_latent(self, sent: Transmission | None, like: Any) -> Any:
        if sent is None:
            return None
        clean = sent._replace(noise_variance=ops.ones_like(sent.symbols[..., 0]))
        return self.receiver.unpack(clean, (*ops.shape(like)[1:3], like.shape[-1]))[0]

    def decode(
        self, latent: Any, precision: Any, settings: Settings, training: bool | None = None, sent: Any = None
    ) -> Any:
        if not isinstance(self.encoder, VQEncoder):
            return super().decode(latent, precision, settings, training)
        return self.receiver.decode(latent, precision, settings, training, sent=self._sent_latent(sent, latent))

    def compute_loss(self, *arguments: Any, **options: Any) -> Any:
        total = super().compute_loss(*arguments, **options)
        if self.reconstruction_loss is not None:
            self.reconstruction_loss.update_state(total - sum(self.losses))
        return total

    @property
    def from_scratch_rate(self) -> float:  # type: ignore[override]
        if self.recipe.preset == "compact":
            return super().from_scratch_rate
        return 6e-4 if self.recipe.is_large_jcm else 1e-3

    def stages(self) -> Sequence[tuple[str, float]]:
        if any(getattr(part, "estimates", False) for part in self.forwarders):
            return [(ESTIMATION, 0.2), (END_TO_END, 0.8)]
        if self.recipe.is_large_jcm:
            # Two untrained hops in a row pass so little that the decoder learns to ignore them, and never recovers.
            return [(UPLINK, 0.4), (END_TO_END, 0.6)]
        return [(PRETRAINING, 0.25), (END_TO_END, 0.75)] if self.scheme == "sfsc" else super().stages()

    def enter_stage(self, name: str) -> None:
        """In "estimation" only the forwarder learns, to recover what was sent. In "VQ-VAE" both index networks learn
        that, while the decoder trains on the true indices. "uplink" decodes what the satellite hears."""
        super().enter_stage(name)
        for network in self._flatten_layers():
            if hasattr(network, "pretraining"):
                network.pretraining = name != END_TO_END
        if ESTIMATION in dict(self.stages()):
            self.encoder.trainable = self.decoder.trainable = name != ESTIMATION

    def more_costs(self, height: int, width: int) -> dict[str, float]:
        """Of the satellites alone."""
        shape = (1, *self.latent_shape(height, width))
        on_board = (
            self.learned_weights()
            if REGENERATIVE in self.forwarders
            else self.learned_weights()[len(self.encoder.weights) + len(self.decoder.weights) :]
        )
        flops = semantic.count_flops(lambda latent: self._between(latent, self._any_settings()), shape)
        return {
            "onboard_parameters": sum(math.prod(weight.shape) for weight in on_board),
            "onboard_gflops": round(flops / 1e9, 2),
            "onboard_run_time_s": run_time_s(lambda: self._between(ops.zeros(shape), self._any_settings())),
        }

    def _sibling_options(self, scheme: str) -> dict[str, Any]:
        return {"preset": self.recipe.preset if scheme != "soft" else "compact"}

    def _route(self) -> dict[str, Any]:
        uplink, *crosslinks, downlink = (hop.air.channel for hop in self.hops)
        return {"uplink": uplink, "downlink": downlink, "crosslinks": crosslinks, **self._hop_options}

    def _own_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("hop_snr_db", "ratio", "size_multiple")} | self._own_parts()

    def replace(self, **changes: Any) -> Relay:
        if "snr_db" in changes or len(changes.get("crosslinks", self.hops[2:])) != len(self.hops) - 2:
            changes = {"hop_snr_db": None, "snr_db": self.hop_snr_db[0]} | changes
        return super().replace(**changes)


def _for_each_satellite(forwarder: Any, count: int) -> list[Any]:
    forwarders = list(forwarder) if isinstance(forwarder, list | tuple) else [forwarder] * count
    if len(forwarders) != count:
        raise ValueError(f"give one forwarder, or one for each of the {count} satellites; got {len(forwarders)}")
    for part in forwarders:
        if not isinstance(part, keras.layers.Layer):
            check_choice("forwarder", part, (TRANSPARENT, REGENERATIVE))
    return forwarders
