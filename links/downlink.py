"""A picture for each of several users, through their uplinks, one satellite and one shared downlink."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

import phy
import semantic
from links.downlink_schemes import RATIO, SCHEMES, Parts, Recipe
from links.latent_link import MIN_RATIO, channel_uses
from links.layers.ends import Receiver, Transmitter
from links.layers.hop import Hop, HopOptions, Transmission
from links.layers.side_information import side_uses
from links.picture_model import pictures_of
from links.scheme_link import SchemeLink
from links.span import Span
from phy.checks import check_number
from semantic.networks.base import serializable
from semantic.networks.compact import PATCH_VALUES

_IDEAL_SNR_DB = 20.0  # the best that the networks tell apart
_SHARE_RANGE = (0.02, 0.98)


class SharedSettings(NamedTuple):
    """`Settings`, and what every party knows of the downlink that a row's picture shares."""

    snr_db: Any
    ratio: Any
    grey: Any
    hop_snr_db: Any  # (rows, 2): the uplink's and the downlink's
    last_snr_db: Any
    user: Any  # from 0
    shares: Any  # (rows, users)
    group_snr_db: Any  # (rows, users, 2)
    depth: Any  # the downlink's channel uses for each position of the latent


@serializable
class Downlink(SchemeLink):
    """Terminals → each one's `uplink` → satellite → one signal → each user's `downlink` → that user's receiver.

    Pictures are (batch, users, H, W, 1 or 3); or (batch, H, W, 1 or 3), which are dealt to the users in turn.
    `uplink` and `downlink` are a channel, the reference one by default, or a list with one for each user. `snr_db`
    is a number or (low, high) for every hop; `uplink_snr_db` and `downlink_snr_db` list one for each user instead.

    `ratio` is the whole downlink's, for all users together; each uplink's is 1/24. `share` is the first user's part
    of the downlink, a number or (low, high): of its channel uses in "orthogonal", and of its power in "superposed" and
    NOMA. With `ideal_uplink`, the satellite hears the terminals without noise; a scheme that starts from pictures gets
    the originals. See `Recipe` for `scheme`, `users`, `enhancement` and `overlay`.
    `pretrained` starts from the scheme's shipped weights if they fit, and otherwise, or if it is "parents", from
    those that they were trained from, as for `Relay`. The options of the hops are as for `Direct`.

    >>> model = Downlink(phy.AWGN(), phy.Rayleigh(), users=3, downlink_snr_db=[0, 10, (0, 10)])
    >>> model(np.zeros((2, 3, 30, 50, 3), np.uint8)).shape
    TensorShape([2, 3, 30, 50, 3])
    """

    hop_names = ("uplink_snr_db", "downlink_snr_db")
    schemes = SCHEMES

    def __init__(
        self,
        uplink: Any = None,
        downlink: Any = None,
        *,
        snr_db: Any = 10.0,
        uplink_snr_db: Sequence[Any] | None = None,
        downlink_snr_db: Sequence[Any] | None = None,
        ratio: Any = None,
        share: Any = None,
        ideal_uplink: bool = False,
        pretrained: bool | str = True,
        amplifier: phy.Amplifier | None = None,
        ofdm: phy.OFDM | None = None,
        csi: str = "perfect",
        csi_error_db: float | None = None,
        interferer: phy.Interferer | None = None,
        seed: int | None = None,
        name: str = "downlink",
        built_for: float | None = None,
        parts: Parts | None = None,
        **recipe: Any,
    ) -> None:
        super().__init__(name)
        ratio = RATIO if ratio is None else ratio
        built = self._take(Recipe(**recipe), parts, built_for or float(np.max(ratio)))
        self.users, self.ideal_uplink = self.recipe.users, ideal_uplink
        self._hop_options = HopOptions(amplifier, ofdm, csi, csi_error_db, interferer)._asdict()
        channels = [*self._channels("uplink", uplink), *self._channels("downlink", downlink)]
        self.transmitter, self.access, self.receiver = Transmitter(built.encoder), built.access, Receiver(built.decoder)
        self.regenerator = built.regenerator and Receiver(built.regenerator, name="regenerator")
        self._hops = self._hops_on(channels, self._hop_options, seed)
        self._share = Span(self, "share")
        self._finish(None, seed)
        self.hop_snr_db = self.snrs_db(snr_db, uplink_snr_db, downlink_snr_db)
        self.ratio, self.share = ratio, share
        if parts is None:
            self._load(pretrained, fits=self.recipe.fits_shipped(self.max_ratio))

    def _channels(self, name: str, given: Any) -> list[Any]:
        if not isinstance(given, list | tuple):
            return [phy.NTNTDL() if given is None else given] * self.users
        return self._for_each_user(name, given)

    def _for_each_user(self, name: str, values: Any) -> list[Any]:
        if not isinstance(values, Sequence | np.ndarray) or len(values) != self.users:
            raise ValueError(f"{name} lists one for each of the {self.users} users; got {values!r:.80}")
        return list(values)

    def snrs_db(self, snr_db: Any, uplink_snr_db: Any, downlink_snr_db: Any) -> list[Any]:
        """Of the uplinks, then of the downlinks: from a list, or else `snr_db`, or else the model's."""
        common = self.hop_snr_db if snr_db is None else [snr_db] * len(self.hops)
        halves = zip(
            self.hop_names, (uplink_snr_db, downlink_snr_db), (common[: self.users], common[self.users :]), strict=True
        )
        return [x for name, own, usual in halves for x in (usual if own is None else self._for_each_user(name, own))]

    @property
    def hops(self) -> Sequence[Hop]:
        """The users' uplinks, then their downlinks."""
        return self._hops

    @property
    def path_label(self) -> str:
        up, down = (
            " and ".join(dict.fromkeys(str(hop.air) for hop in hops))
            for hops in (self.hops[: self.users], self.hops[self.users :])
        )
        path = f"ideal uplinks → {down}" if self.ideal_uplink else down if up == down else f"{up} → {down}"
        return f"{path}, {self.users} users"

    def describe_path(self) -> dict[str, Any]:
        return super().describe_path() | {"ideal_uplink": self.ideal_uplink, "overlay": self.recipe.overlay}

    def networks(self) -> dict[str, Any]:
        on_board = {"regenerator": self.regenerator.decoder} if self.regenerator else {}
        return super().networks() | on_board | {"access": self.access}

    @property
    def max_ratio(self) -> float:
        return self.access.max_depth / PATCH_VALUES

    def check_ratio(self, ratio: Any) -> None:
        check_number("ratio", ratio, MIN_RATIO, self.max_ratio * (1 + 1e-6))
        if self.scheme == "cs-mdma" and not math.isclose(ratio, self._built_for, rel_tol=1e-6):
            raise ValueError(f"these cs-mdma networks are for ratio 1/{1 / self._built_for:.4g}; train others")

    @property
    def share(self) -> Any:
        return self._share.get() or None

    @share.setter
    def share(self, value: Any) -> None:
        self._share.set(*((0, float) if value is None else (value, self.check_share)))

    def check_share(self, share: Any) -> None:
        if not self.access.has_shares:
            raise ValueError(f"share does not apply to scheme {self.scheme}; leave it out")
        check_number("share", share, *_SHARE_RANGE)

    def _any_settings(self) -> Any:
        ones = ops.ones((self.users,))
        return self.shared_plan(64, 64, ops.ones((self.users, 2)), ones * self._built_for, 0 * ones, 0 * ones)[0]

    def _probe(self) -> tuple[int, int]:
        self.stride, self.latent_channels = math.isqrt(PATCH_VALUES // 3), 2
        latent = self._noiseless(ops.zeros((self.users, 64, 64, 3)), skip_uplink=False)
        return self.stride, latent.shape[-1]

    def _noiseless(self, pictures: Any, skip_uplink: bool) -> Any:
        """Runs every network once, and returns the terminals' latent."""
        settings = self._any_settings()
        latent = pictures if skip_uplink else self.transmitter.encode(pictures, settings)
        heard: tuple[Any, Any] = (
            (pictures, None) if skip_uplink else self._regenerated(latent, latent[..., ::2], settings)
        )
        signal, _ = self.access.combine(*heard, settings, False)
        own, precision = self.access.separate(signal, signal[..., ::2], settings.depth, settings, False)
        self.decode(own, precision, settings)
        return latent

    @property
    def skips_uplink(self) -> bool:
        return self.ideal_uplink and self.access.takes_pictures

    @property
    def parameters(self) -> int:
        """Without the uplink's networks, where an ideal uplink leaves them idle."""
        used = [self.access, self.decoder] if self.skips_uplink else self.networks().values()
        return sum(math.prod(weight.shape) for network in used for weight in network.weights)

    def flops(self, height: int, width: int) -> int:
        """Of all networks, for one picture of each user."""
        shape = (self.users, self.padded(height), self.padded(width), 3)
        return semantic.count_flops(lambda pictures: self._noiseless(pictures, self.skips_uplink), shape)

    def _own_hops(self, values: Any) -> Any:
        user = ops.one_hot(ops.arange(ops.shape(values)[0], dtype="int32") % self.users, self.users, dtype="float32")
        return ops.sum(ops.reshape(values, (-1, 2, self.users)) * user[:, None], axis=-1)

    def _told_snr_db(self, hop_snr_db: Any) -> tuple[Any, Any]:
        worse = ops.min(hop_snr_db, axis=1)
        return hop_snr_db[:, 0] if self.regenerator else worse, worse

    def _side_snr_db(self, hop_snr_db: Any) -> Any:
        return hop_snr_db[:, 0]

    def shared_plan(
        self, height: Any, width: Any, hop_snr_db: Any, ratio: Any, grey: Any, share: Any
    ) -> tuple[SharedSettings, Any, Any]:
        """As `plan`, for the uplinks. The first user's row gives a downlink's `ratio` and `share`, where 0 is None."""
        access = self.access
        if self.ideal_uplink:
            hop_snr_db = hop_snr_db * np.array([0, 1], np.float32) + np.array([_IDEAL_SNR_DB, 0], np.float32)
        settings, count, uses = self.plan(height, width, hop_snr_db, 0 * ratio + RATIO, grey)
        ratio, share = (ops.repeat(x[:: self.users], self.users, axis=0) for x in (ratio, share))
        first, *others = access.default_shares()
        share = ops.where(share > 0, share, first)[:, None]
        shares = ops.concatenate([share, (1 - share) * np.array(others, np.float32) / (1 - first)], axis=1)
        # A grey picture has a third of the values, and a downlink is as long as its largest picture needs.
        values = ops.cast(height * width, "float32") * (
            3 - 2 * ops.repeat(ops.min(access.grouped(grey), axis=1), self.users, axis=0)
        )
        positions = ops.cast(self.padded(height) * self.padded(width) // self.stride**2, "float32")
        known = SharedSettings(
            *settings,
            user=ops.arange(ops.shape(ratio)[0], dtype="int32") % self.users,
            shares=shares,
            group_snr_db=ops.repeat(access.grouped(hop_snr_db), self.users, axis=0),
            depth=values * ratio / positions,
        )
        return known._replace(last_snr_db=access.told_snr_db(known)), count, uses

    def transmit(self, inputs: Any, training: bool | None = None) -> tuple[Transmission, Any]:
        """Rows of pictures, `users` to a downlink, to what the terminals send."""
        pictures, hop_snr_db, ratio, grey = self._drawn(inputs)
        drawn = keras.random.uniform(ops.shape(ratio), dtype="float32", seed=self.seeds) if training else 0.5
        share = 0 * ratio + self._share.at(drawn)
        _, height, width, _ = ops.shape(pictures)
        settings, count, uses = self.shared_plan(height, width, hop_snr_db, ratio, grey, share)
        return self.transmitter(self.prepare(pictures), settings, count, uses, training=training), settings

    def _cross(self, first_hop: int, sent: Transmission, settings: Any, seeds: Any) -> Transmission:
        """Each user's rows over that user's own hop."""
        received = []
        for user in range(self.users):
            hop, rows = first_hop + user, slice(user, None, self.users)
            own = Transmission(*(x[rows] for x in sent[:4]))
            snr_db = settings.hop_snr_db[rows, first_hop // self.users]
            heard = self.hops[hop].carry(own, snr_db, seeds and seeds[hop])
            if seeds:  # only the uses were sent, which differ between users
                missing = ops.shape(sent.symbols)[1] - ops.shape(heard.symbols)[1]
                heard = heard._replace(
                    symbols=ops.pad(heard.symbols, ((0, 0), (0, missing), (0, 0))),
                    noise_variance=ops.pad(heard.noise_variance, ((0, 0), (0, missing)), constant_values=1),
                )
            received.append(heard)
        return Transmission(
            *(ops.reshape(ops.stack(x, axis=1), (-1, *ops.shape(x[0])[1:])) for x in zip(*received, strict=True))
        )

    def _regenerated(self, latent: Any, precision: Any, settings: Any) -> tuple[Any, Any]:
        if not self.regenerator:
            return latent, precision
        return ops.stop_gradient(self.regenerator.decode(latent, precision, settings)), None

    def at_satellite(self, sent: Any, pictures: Any, settings: Any, latent_shape: Any, seeds: Any) -> Any:
        """What the scheme starts from: latents and their precision, or padded pictures and None."""
        if self.skips_uplink:
            return pictures, None
        if self.ideal_uplink:
            received = sent._replace(noise_variance=ops.ones_like(sent.symbols[..., 0]) * 10 ** (-_IDEAL_SNR_DB / 10))
        else:
            received = self._cross(0, sent, settings, seeds)
        return self._regenerated(*self.receiver.unpack(received, latent_shape), settings)

    def broadcast(
        self, heard: tuple[Any, Any], settings: Any, training: bool | None = None
    ) -> tuple[Transmission, Any]:
        """The part of the downlink that each user listens to, and what training may learn from."""
        signal, truth = self.access.combine(*heard, settings, training)
        positions = ops.shape(signal)[1] * ops.shape(signal)[2]
        total = self.downlink_uses(settings, positions)
        if self.access.divides:
            uses = channel_uses(ops.cast(total, "float32"), self.access.of_user(settings.shares, settings))
            side = side_uses(uses, settings.hop_snr_db[:, 1])
            count = uses - side
        else:
            scales = self.users if self.access.own_scales else 1
            side = side_uses(total // scales, ops.min(settings.group_snr_db[..., 1], axis=1))
            count = total - scales * side
        count = ops.minimum(count, positions * (signal.shape[-1] // 2))
        return self.transmitter.pack(signal, count, count + side), truth

    def downlink_uses(self, settings: Any, positions: Any) -> Any:
        return channel_uses(ops.cast(positions, "float32"), settings.depth)

    def deliver(
        self,
        signal: Transmission,
        settings: Any,
        latent_shape: Any,
        seeds: Any,
        training: bool | None = None,
        truth: Any = None,
    ) -> tuple[Any, Any]:
        """Over each user's downlink, to the latent and the precision for that user's decoder."""
        received = self._cross(self.users, signal, settings, seeds)
        unpacked = self.receiver.unpack(received, (*latent_shape[:2], 2 * self.access.slots))
        power = ops.exp(2 * ops.clip(received.side, -20, 20))
        return self.access.separate(*unpacked, power, settings, training, truth)

    def decode(self, latent: Any, precision: Any, settings: Any, training: bool | None = None, sent: Any = None) -> Any:
        ratio = self.access.own_depth(settings) / PATCH_VALUES
        return super().decode(latent, precision, settings._replace(ratio=ratio), training)

    def _through(self, inputs: Any, seeds: Any, training: bool | None) -> Any:
        given = inputs if isinstance(inputs, dict) else {"pictures": inputs}
        given = {name: ops.convert_to_tensor(value) for name, value in given.items()}
        shape = ops.shape(pictures_of(given))
        if len(shape) == 5:
            if pictures_of(given).shape[1] not in (self.users, None):
                raise ValueError(f"pictures must have shape (batch, {self.users}, height, width, 1 or 3); got {shape}")
            given = {name: self._as_rows(x) for name, x in given.items()}
        count = ops.shape(pictures_of(given))[0]
        dealt = ops.arange(count + -count % self.users, dtype="int32")  # the last downlink is filled up from the start
        given = {name: ops.take(x, dealt % ops.shape(x)[0], axis=0) if len(x.shape) else x for name, x in given.items()}

        (sent, settings), latent_shape = self.transmit(given, training), self.latent_shape(*shape[-3:-1])
        heard = self.at_satellite(sent, self.prepare(pictures_of(given)), settings, latent_shape, seeds)
        signal, truth = self.broadcast(heard, settings, training)
        arrived = self.deliver(signal, settings, latent_shape, seeds, training, truth)
        return ops.reshape(
            self.decode(*arrived, settings, training)[:count, : shape[-3], : shape[-2], : shape[-1]], shape
        )

    def _as_rows(self, values: Any) -> Any:
        """From one for each downlink, or for each user of each."""
        if len(values.shape) < 2:
            return ops.repeat(values, self.users, axis=0) if len(values.shape) else values
        return ops.reshape(values, (ops.shape(values)[0] * self.users, *ops.shape(values)[2:]))

    def send(  # type: ignore[override]
        self,
        pictures: Sequence[Any],
        *,
        snr_db: float | None = None,
        uplink_snr_db: Sequence[float] | None = None,
        downlink_snr_db: Sequence[float] | None = None,
        ratio: float | None = None,
        share: float | None = None,
        seed: Any = 0,
    ) -> list[np.ndarray]:
        """One picture for each user, over fresh seeded draws of the channels: uint8.

        Smaller pictures are padded to the largest, whose size sets the channel uses.
        """
        from links.shared_sending import SharedSending

        self.check_trained()
        pictures = self._for_each_user("pictures", pictures)
        sending = SharedSending(self, pictures, self.snrs_db(snr_db, uplink_snr_db, downlink_snr_db), ratio, share)
        return [each.reshape(np.shape(picture)) for each, picture in zip(sending.receive(seed), pictures, strict=True)]

    def _sibling_options(self, scheme: str) -> dict[str, Any]:
        return {"users": self.users}

    def _route(self) -> dict[str, Any]:
        channels = [hop.air.channel for hop in self.hops]
        own = {"uplink": channels[: self.users], "downlink": channels[self.users :], "ideal_uplink": self.ideal_uplink}
        return own | self._hop_options

    def _own_options(self) -> dict[str, Any]:
        halves = (self.hop_snr_db[: self.users], self.hop_snr_db[self.users :])
        return {"ratio": self.ratio, "share": self.share} | dict(zip(self.hop_names, halves, strict=True))

    def replace(self, **changes: Any) -> Downlink:
        return super().replace(**(dict.fromkeys(self.hop_names) if "snr_db" in changes else {}) | changes)
