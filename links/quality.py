"""Picture quality of several schemes over one hop, as something to sweep."""

from __future__ import annotations

import functools
import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, final

import numpy as np

import phy
import semantic
from links import conventional
from links.conventional import Setting, or_mid_grey
from links.direct import Direct
from links.sending import Sending
from links.sweepable import Point, Rate, Sweepable
from semantic.codecs import Ladder, stored_psnr
from semantic.metrics import MS_SSIM_MIN_SIZE

BEST_FIXED = "best-fixed"
MAX_MS_SSIM_PIXELS = 16_000_000


@dataclass(frozen=True)
class Scheme:
    """A scheme's name, taken apart: "semantic", or codec + "ldpc" or "capacity", with a setting if it is fixed."""

    codec: str = ""
    code: str = ""
    setting: str = ""

    @classmethod
    def parse(cls, text: str) -> Scheme:
        match = re.fullmatch(r"semantic|(jpeg|avif)\+(ldpc|capacity)(?::(.+))?", text.strip().lower())
        if not match or (match[2] == "capacity" and match[3]):
            raise ValueError(
                "a scheme is semantic, jpeg+ldpc, avif+ldpc, jpeg+capacity or avif+capacity, and +ldpc may end in "
                f":{BEST_FIXED} or a setting like :16qam:1/2; got {text!r}"
            )
        codec, code, setting = match.groups("")
        return cls(codec, code, setting if setting in ("", BEST_FIXED) else str(Setting.parse(setting)))

    def __str__(self) -> str:
        return f"{self.codec}+{self.code}{self.setting and ':'}{self.setting}" if self.codec else "semantic"


class Sender(NamedTuple):
    """A picture, encoded and ready."""

    uses: int
    papr_db: float
    receive: Callable[[Any], np.ndarray | None]  # from a seed to the picture, or None if it is lost


@final
class Quality(Sweepable):
    """A unit is a picture, averaged over `draws` transmissions. Every scheme sees the same fades and noise.

    `settings` maps (scheme, SNR, ratio) to the modulation and code rate of an adaptive scheme.
    """

    table = "quality"
    means = ("channel_uses", "psnr_db", "ms_ssim", "papr_db")
    with_intervals = ("psnr_db", "ms_ssim")
    batch_size = 1

    def __init__(
        self, link: Direct, files: Sequence[Path], *, draws: int, identity: Mapping[str, Any], avif_speed: int = 6
    ) -> None:
        self.link, self.files, self.draws, self._identity = link, files, draws, identity
        self.codecs = {"jpeg": semantic.JPEG(), "avif": semantic.AVIF(avif_speed)}
        self.settings: dict[tuple[str, float, float], str] = {}
        self.picture = functools.lru_cache(4)(lambda index: semantic.load_picture(files[index]))
        self.cost = functools.cache(self._cost)
        self._ladders: dict[str, dict[int, Ladder]] = defaultdict(dict)

    def __str__(self) -> str:
        amplifier = self.link.hop.amplifier
        driven = f", {type(amplifier).__name__} amplifier at {amplifier.backoff_db:g} dB back-off" if amplifier else ""
        return f"{self.link.hop.air}{driven}"

    def describe(self) -> dict[str, Any]:
        parts = {"constellation": self.link.constellation, "amplifier": self.link.hop.amplifier}
        link = {name: part and part.describe() for name, part in parts.items()}
        own = {"draws": self.draws, "avif_speed": self.codecs["avif"].speed}  # type: ignore[attr-defined]
        return {"type": "Quality", "revision": 1, "air": self.link.hop.air.describe(), **link, **own, **self._identity}

    @property
    def rates(self) -> Sequence[Rate]:
        return (Rate("lost_fraction", "lost", "transmissions", self.draws, burst=1),)

    @property
    def snapshots(self) -> float:
        return self.link.hop.air.channel.snapshots

    def point(self, **axes: Any) -> Point:
        self.link.hop.air.noise_variance(axes["snr_db"])
        self.link.check_ratio(axes["ratio"])
        scheme = Scheme.parse(axes["scheme"])
        adaptive = scheme.code == "ldpc" and not scheme.setting
        setting = self.settings[str(scheme), axes["snr_db"], axes["ratio"]] if adaptive else scheme.setting
        return {"scheme": str(scheme), "snr_db": axes["snr_db"], "ratio": axes["ratio"], "setting": setting}

    def seed_point(self, point: Point) -> Point:
        return {"snr_db": point["snr_db"], "ratio": point["ratio"]}

    def batch_point(self, point: Point, batch: int) -> Point:
        return {**point, "picture": batch}

    def coordinates(self, point: Point) -> Point:
        return {name: point[name] for name in ("scheme", "snr_db", "ratio")}

    def notes(self, point: Point) -> Point:
        scheme = Scheme.parse(point["scheme"])
        return {"setting": point["setting"], **self.cost(scheme.codec)}

    def ladder(self, codec: str, index: int) -> Ladder:
        return self._ladders[codec].setdefault(index, Ladder(self.codecs[codec]))

    def sender(self, point: Point, index: int) -> Sender:
        picture, scheme, hop = self.picture(index), Scheme.parse(point["scheme"]), self.link.hop
        snr_db, uses = point["snr_db"], self.link.uses(picture.shape, point["ratio"])
        if not scheme.codec:
            sending = Sending(self.link, picture, snr_db, point["ratio"])
            return Sender(uses, sending.papr_db, sending.receive)

        codec, ladder = self.codecs[scheme.codec], self.ladder(scheme.codec, index)
        decode = functools.cache(lambda payload: payload and codec.decode(payload, picture.shape))
        if scheme.code == "capacity":
            payload = ladder.best(picture, int(uses * self.capacity(snr_db) / 8))
            return Sender(uses, math.nan, lambda seed: decode(payload))
        setting = Setting.parse(point["setting"])
        payload = ladder.best(picture, setting.budget(uses))
        symbols = None if payload is None else conventional.modulate(payload, setting, uses)
        papr_db = math.nan if symbols is None else hop.papr_db(symbols)
        return Sender(
            uses, papr_db, lambda seed: decode(conventional.deliver(symbols, setting, hop, snr_db=snr_db, seed=seed))
        )

    def capacity(self, snr_db: float) -> float:
        """Ergodic, with an ideal receiver and amplifier."""
        channel = self.link.hop.air.channel
        if channel.has_closed_form:
            return float(phy.capacity.shannon(snr_db, channel))
        power = (abs(channel.draw(20_000, [0], seed=0).gains.sum(axis=2)) ** 2).sum(axis=1)
        return float(np.log2(1 + power * 10 ** (snr_db / 10)).mean())

    def trial(self, point: Point, seed: Any, size: int) -> dict[str, np.ndarray]:
        picture, sender = self.picture(point["picture"]), self.sender(point, point["picture"])
        scores, lost, last = [], 0, None
        for draw in np.random.SeedSequence(seed).spawn(self.draws):
            received = sender.receive(draw)
            lost += received is None
            shown = or_mid_grey(received, picture)
            scores.append(scores[-1] if shown is last else (stored_psnr(picture, shown), _ms_ssim(picture, shown)))
            last = shown
        psnr_db, ms_ssim = np.mean(scores, axis=0)
        values = {
            "psnr_db": psnr_db,
            "ms_ssim": ms_ssim,
            "papr_db": sender.papr_db,
            "channel_uses": float(sender.uses),
            "lost": lost,
        }
        return {name: np.array([value]) for name, value in values.items()}

    def _cost(self, codec: str) -> dict[str, float]:
        """Of both ends for the first picture at ratio 1/12. A codec's time leaves out the search for its quality."""
        link, picture, ratio = self.link, self.picture(0), min(1 / 12, self.link.max_ratio)
        if codec:
            setting, uses = Setting("16qam", "1/2"), link.uses(picture.shape, ratio)

            def both_ends() -> Any:
                payload = self.codecs[codec].encode(picture, 0, 50)
                conventional.deliver(conventional.modulate(b"", setting, uses), setting, link.hop, snr_db=20, seed=0)
                return self.codecs[codec].decode(payload, picture.shape)

            counted = {"parameters": math.nan, "gflops": math.nan}
        else:
            both_ends = functools.partial(link.send, picture, snr_db=10, ratio=ratio)
            counted = {"parameters": link.parameters, "gflops": round(link.flops(*picture.shape[:2]) / 1e9, 2)}
        times = []
        for _ in range(2):
            began = time.perf_counter()
            both_ends()
            times.append(time.perf_counter() - began)
        return counted | {"run_time_s": round(min(times), 3)}


def _ms_ssim(original: np.ndarray, received: np.ndarray) -> float:
    if min(original.shape[:2]) < MS_SSIM_MIN_SIZE or original[..., 0].size > MAX_MS_SSIM_PIXELS:
        return math.nan
    planes = range(original.shape[2])  # one at a time, to bound the memory
    return float(
        np.mean([semantic.ms_ssim(original[None, ..., c, None], received[None, ..., c, None]) for c in planes])
    )
