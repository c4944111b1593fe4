"""Analog symbols on a shared downlink: divided channel uses, learned superposition, and MDMA."""

from typing import Any

import numpy as np
from keras import layers, ops

from semantic.networks.access.base import Access, from_db, moved, to_latent, to_slots, with_more_noise
from semantic.networks.base import run_network
from semantic.networks.compact import PATCH_VALUES, SYMBOLS
from semantic.networks.compact_relay import SoftForwarder, conditions_of

_CHANNELS = np.arange(SYMBOLS, dtype=np.int32)[None]
_OVERLAY_GAIN = 0.15  # at the start of training
_GAIN_PACE = 4.0  # the gains must move by far more than other weights do


class Orthogonal(Access):
    """The soft relay, with the downlink's channel uses divided between the users."""

    max_depth, divides, has_shares = SYMBOLS, True, True

    def __init__(self, users: int) -> None:
        super().__init__(users)
        self.forwarder = SoftForwarder(name="forwarder")

    def own_depth(self, known: Any) -> Any:
        return known.depth * self.of_user(known.shares, known)

    def combine(self, heard: Any, precision: Any, known: Any, training: bool | None) -> tuple[Any, Any]:
        up, down = ops.unstack(known.hop_snr_db, axis=1)
        return self.forwarder(heard, precision, up, down, known.grey), None

    def separate(
        self, latent: Any, precision: Any, power: Any, known: Any, training: bool | None, truth: Any = None
    ) -> tuple[Any, Any]:
        up, down = ops.unstack(known.hop_snr_db, axis=1)
        kept = self.forwarder.noise_kept(up, down) / (1 + from_db(up))
        return latent, with_more_noise(precision, (kept * power)[:, None, None, None])


class LearnedSuperposition(Orthogonal):
    """Each user has a lane, and lays further symbols over the next user's, strongest over weakest.

    A user's share fixes its energy. A network that knows the SNRs and shares spreads that energy over both.
    """

    divides, own_scales = False, True

    def __init__(self, users: int, overlay: bool = True) -> None:
        super().__init__(users)
        self._blocks, self._overlay_gain = SYMBOLS // users, _OVERLAY_GAIN * overlay
        self.max_depth = self._blocks * users
        self.film_hidden = layers.Dense(48, activation="silu", name="film_hidden", dtype="float32")
        self.film_gains = layers.Dense(SYMBOLS, kernel_initializer="zeros", name="film_gains", dtype="float32")
        falling = -np.log(1 + _CHANNELS[0]) / 2
        self.log_profile = self.add_weight(shape=(SYMBOLS,), initializer=lambda *_, **__: falling, name="log_profile")

    def own_depth(self, known: Any) -> Any:
        return known.depth / self.users

    def _lane_depth(self, known: Any) -> Any:
        return ops.cast(ops.ceil(known.depth / self.users - 1e-3), "int32")[:, None]

    def _gains(self, known: Any) -> Any:
        """Of every user's channels, (rows, users, channels)."""
        up, down = ops.unstack(known.group_snr_db, axis=-1)
        others = (ops.sum(down, axis=1, keepdims=True) - down) / (self.users - 1)
        conditions = conditions_of(up, down, down - others, 20 * ops.log10(known.shares * self.users))
        depth = self._lane_depth(known)
        start = ops.where(depth > _CHANNELS, 1.0, self._overlay_gain * ops.cast(2 * depth > _CHANNELS, "float32"))
        return start[:, None] * ops.exp(ops.clip(_GAIN_PACE * self.film_gains(self.film_hidden(conditions)), -6, 4))

    def _facing(self, slots: Any, known: Any, count: int = SYMBOLS) -> Any:
        """Each channel trades places with the one of a neighbour that it shares a slot with."""
        sources = 2 * self._lane_depth(known) - 1 - _CHANNELS[:, :count]
        return moved(slots, sources, sources >= 0)

    def combine(self, heard: Any, precision: Any, known: Any, training: bool | None) -> tuple[Any, Any]:
        forwarded = to_slots(super().combine(heard, precision, known, training)[0])
        slots = forwarded * self.of_user(self._gains(known), known)[:, None, None, :, None]
        in_lane = ops.cast(self._lane_depth(known) > _CHANNELS[:, : self._blocks], "float32")[:, None, None, :, None]
        own = self.to_lane(slots[..., : self._blocks, :] * in_lane, known)
        own += self.to_lane(self._facing(slots, known, self._blocks) * in_lane, known, 1)
        sent = ops.clip(known.depth[:, None] - np.arange(self.max_depth, dtype=np.float32), 0, 1)
        power = ops.sum(ops.mean(ops.sum(own**2, axis=-1), axis=(1, 2)) * sent, axis=1) / known.depth + 1e-12
        gain = ops.sqrt(self.of_user(known.shares, known) / power)[:, None, None, None, None]
        # The rows of a downlink differ only by this scale, which the link takes out again and sends on the side.
        return to_latent(self.summed(own * gain) / gain), None

    def separate(
        self, latent: Any, precision: Any, power: Any, known: Any, training: bool | None, truth: Any = None
    ) -> tuple[Any, Any]:
        slots, gains, in_lane = to_slots(latent, precision), self._gains(known), self._lane_depth(known) > _CHANNELS
        own = moved(self.from_lane(slots, known), _CHANNELS + 0 * known.user[:, None], in_lane)
        overlaid = self._facing(self.from_lane(slots, known, 1), known)
        slots = ops.where(in_lane[:, None, None, :, None], own, overlaid)

        energy = gains**2 * ops.exp(self.log_profile)
        energy = energy / ops.sum(energy, axis=-1, keepdims=True) * (known.shares * known.depth[:, None])[..., None]
        before, after = (
            self._facing(self.of_user(energy, known, offset)[:, None, None, :, None], known)[..., 0]
            for offset in (-1, 1)
        )
        interference = ops.where(in_lane[:, None, None], before, after) * power[:, None, None, None]
        gain = self.of_user(gains, known)[:, None, None]
        precision = with_more_noise(slots[..., 2], interference) * gain**2
        own_power = power * self.of_user(known.shares, known) * self.users
        return super().separate(
            to_latent(slots[..., :2] / ops.maximum(gain, 1e-6)[..., None]), precision, own_power, known, training
        )


class MDMA(Access):
    """Model division multiple access (Zhang et al., 2023): a part of the users' latents is sent once, as their mean.

    That part is a fixed set of channels, half as many as a user's own, since no receiver knows a picture's choice.
    """

    takes_pictures = True

    def __init__(self, users: int, encoder: Any) -> None:
        super().__init__(users)
        self.encoder, self._blocks = encoder, SYMBOLS // users
        self.max_depth = self._blocks * users

    def _split(self, known: Any) -> tuple[Any, Any]:
        """The shared slots, and each user's own, (rows, 1)."""
        shared = ops.maximum(ops.round(known.depth / (2 * self.users + 1)), 1)
        own = ops.ceil((known.depth - shared) / self.users - 1e-3)
        return ops.cast(shared, "int32")[:, None], ops.cast(own, "int32")[:, None]

    def own_depth(self, known: Any) -> Any:
        return ops.cast(ops.add(*self._split(known))[:, 0], "float32")

    def told_snr_db(self, known: Any) -> Any:
        return known.hop_snr_db[:, 1]

    def combine(self, heard: Any, precision: Any, known: Any, training: bool | None) -> tuple[Any, Any]:
        told = known._replace(snr_db=self.told_snr_db(known), ratio=self.own_depth(known) / PATCH_VALUES)
        slots = to_slots(run_network(self.encoder, heard, training, settings=told))
        (shared, own), places = self._split(known), _CHANNELS[:, : self.max_depth]
        lanes = self.to_lane(slots[..., : self._blocks, :], known)
        signal = moved(slots, own + places, shared > places) / self.users
        return to_latent(self.summed(signal + moved(lanes, places - shared, shared <= places))), None

    def separate(
        self, latent: Any, precision: Any, power: Any, known: Any, training: bool | None, truth: Any = None
    ) -> tuple[Any, Any]:
        slots, (shared, own), places = to_slots(latent, precision), self._split(known), _CHANNELS[:, : self.max_depth]
        lanes = moved(slots, shared + places, shared + places < self.max_depth)
        personal = moved(self.from_lane(lanes, known), _CHANNELS + 0 * own, own > _CHANNELS)
        common = moved(slots, _CHANNELS - own, shared + own > _CHANNELS)
        # The mean holds the other users' values too, which are as strong as this user's.
        others = (self.users - 1) * power[:, None, None, None]
        precision = personal[..., 2] + with_more_noise(common[..., 2] / self.users**2, others)
        return to_latent(personal + common * self.users), precision
