"""Each user's picture quality on a shared downlink, as something to sweep."""

import functools
import math
from collections import defaultdict
from typing import Any, final

import numpy as np

from links.downlink import Downlink
from links.downlink_schemes import RATIO
from links.latent_link import run_time_s
from links.quality import Quality, Scheme, Sender, capacity, ms_ssim_of
from links.shared_sending import SharedSending
from links.sweepable import Point
from phy.checks import check_number, whole
from semantic.codecs import stored_psnr

_FLIPS = ((), (0, 1), (1,), (0,))


@final
class SharedQuality(Quality):
    """A unit is a downlink. Its users get consecutive pictures of one size, so that each user gets every picture once.

    Where a size has too few pictures, they come round again flipped. The users' downlink SNRs are spread evenly, from
    `snr_gap_db` below the nominal one for the first user up to it for the last.
    """

    link: Downlink
    means = (*Quality.means, "power")

    @functools.cached_property
    def _scores(self) -> dict[Any, list[dict[str, np.ndarray]]]:
        return {}

    @property
    def more_axes(self) -> dict[str, Any]:
        return {"share": None, "snr_gap_db": None, "user": range(1, self.link.users + 1)}

    @functools.cached_property
    def _peers(self) -> dict[int, list[int]]:
        by_shape = defaultdict(list)
        for index in range(len(self.files)):
            by_shape[self.picture(index).shape].append(index)
        return {index: peers[at:] + peers[:at] for peers in by_shape.values() for at, index in enumerate(peers)}

    def group(self, index: int) -> list[np.ndarray]:
        peers = self._peers[index]
        places = (divmod(user, len(peers)) for user in range(self.link.users))
        return [np.flip(self.picture(peers[at]), _FLIPS[turn]) for turn, at in places]

    def original(self, point: Point, index: int) -> np.ndarray:
        return self.group(index)[int(point["user"]) - 1]

    def snrs_db(self, axes: Point) -> tuple[float, ...]:
        """Of the uplink and of the downlink."""
        up, down = (axes.get(name, axes.get("snr_db", axes.get("uplink_snr_db"))) for name in self.link.hop_names)
        return self.link.nominal([up] * self.link.users + [down] * self.link.users, self.link.ratio)[0][
            :: self.link.users
        ]

    def _below_db(self, point: Point) -> np.ndarray:
        return np.linspace(point["snr_gap_db"], 0, self.link.users)

    def point(self, **axes: Any) -> Point:
        scheme = Scheme.parse(axes["scheme"])
        link: Any = self.learned(scheme.learned) if scheme.learned else None
        share, shares = axes.get("share"), link.access.default_shares() if link else [1 / self.link.users]
        if link is not None and not link.access.has_shares:
            share = None
        elif share is not None:
            check_number("share", share, 0, 1) if link is None else link.check_share(share)
        elif link is not None and isinstance(link.share, float):
            share = link.share
        user = whole("user", axes.get("user", 1), 1, self.link.users)
        point = {
            **super().point(**axes),
            "share": shares[0] if share is None else share,
            "snr_gap_db": axes.get("snr_gap_db", 0.0),
        }
        return point | {"user": user, "downlink_snr_db": point["downlink_snr_db"] - self._below_db(point)[user - 1]}

    def coordinates(self, point: Point) -> Point:
        return {**super().coordinates(point), **{name: point[name] for name in self.more_axes}}

    def seed_point(self, point: Point) -> Point:
        return {"snr_db": point["snr_db"]}

    def _group_snrs_db(self, point: Point) -> list[float]:
        below_db = self._below_db(point)
        nominal_db = point["downlink_snr_db"] + below_db[int(point["user"]) - 1]
        return [point["uplink_snr_db"]] * self.link.users + (nominal_db - below_db).round(6).tolist()

    def _sending(self, point: Point, index: int) -> SharedSending:
        link: Any = self.learned(point["scheme"])
        share = point["share"] if link.access.has_shares else None
        return SharedSending(link, self.group(index), self._group_snrs_db(point), point["ratio"], share)

    def sender(self, point: Point, index: int) -> Sender:
        user, picture = int(point["user"]) - 1, self.original(point, index)
        scheme, uses = Scheme.parse(point["scheme"]), self.link.uses(picture.shape, point["ratio"])
        if scheme.learned:
            sending = self._sending(point, index)
            return Sender(uses, math.nan, lambda seed: sending.receive(seed)[user])
        share = (1 - point["share"]) / (self.link.users - 1) if user else point["share"]
        bits = share * uses * capacity(self.link.hops[self.link.users + user], point["downlink_snr_db"])
        if not self.link.ideal_uplink:
            bits = min(
                bits, self.link.uses(picture.shape, RATIO) * capacity(self.link.hops[user], point["uplink_snr_db"])
            )
        turn, at = divmod(user, len(self._peers[index]))
        payload = self.ladder(scheme.codec, self._peers[index][at] + turn * len(self.files)).best(
            picture, int(bits / 8)
        )
        received = self.codecs[scheme.codec].decode(payload, picture.shape) if payload else None
        return Sender(uses, math.nan, lambda seed: received)

    def trial(self, point: Point, seed: Any, size: int) -> dict[str, np.ndarray]:
        if not Scheme.parse(point["scheme"]).learned:
            return super().trial(point, seed, size) | {"power": np.array([math.nan])}
        # One transmission scores every user, and each user is a point of its own.
        key = (*(point[name] for name in ("scheme", "ratio", "share", "picture")), *self._group_snrs_db(point), seed)
        if key not in self._scores:
            self._scores[key] = self._score(point, seed)
        return self._scores[key][int(point["user"]) - 1]

    def _score(self, point: Point, seed: Any) -> list[dict[str, np.ndarray]]:
        pictures, sending, scores = self.group(point["picture"]), self._sending(point, point["picture"]), []
        for draw in np.random.SeedSequence(seed).spawn(self.draws):
            pairs = list(zip(pictures, sending.receive(draw), strict=True))
            scores.append([(stored_psnr(*pair), ms_ssim_of(*pair), *sending.signal) for pair in pairs])  # type: ignore[misc]
        names = ("psnr_db", "ms_ssim", "channel_uses", "power", "papr_db")
        return [
            dict(zip(names, means[:, None], strict=True)) | {"lost": np.array([0])} for means in np.mean(scores, axis=0)
        ]

    def _cost(self, name: str) -> dict[str, float]:
        """For the first picture of every user."""
        if name in self.codecs:
            return dict.fromkeys(("parameters", "gflops", "run_time_s"), math.nan)
        link: Any = self.learned(name)
        pictures, share = self.group(0), link.access.default_shares()[0] if link.access.has_shares else None
        seconds = run_time_s(lambda: link.send(pictures, snr_db=10, ratio=float(np.max(link.ratio)), share=share))
        gflops = round(link.flops(*pictures[0].shape[:2]) / 1e9, 2)
        return {"parameters": link.parameters, "gflops": gflops, "run_time_s": seconds}
