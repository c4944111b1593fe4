"""Picture quality of several schemes over the same hops, as something to sweep."""

from __future__ import annotations

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import phy
import semantic
from links.conventional import Setting, coding_of, or_mid_grey
from links.latent_link import LatentLink, run_time_s
from links.sweepable import Point, Rate, Sweepable
from semantic.codecs import Ladder, stored_psnr
from semantic.graphs import graphed
from semantic.metrics import MS_SSIM_MIN_SIZE

BEST_FIXED = "best-fixed"
MAX_MS_SSIM_PIXELS = 16_000_000


@dataclass(frozen=True)
class Scheme:
    """A scheme's name, taken apart: a learned one, or codec + "ldpc" or "capacity", with a setting if it is fixed."""

    codec: str = ""
    code: str = ""
    setting: str = ""
    learned: str = ""

    @classmethod
    def parse(cls, text: str) -> Scheme:
        """A name that is not a conventional scheme's is left for the link to know."""
        match = re.fullmatch(r"(jpeg|avif)\+(?:(capacity)|(ldpc)(?::(.+))?)", name := text.strip().lower())
        if not match:
            return cls(learned=name)
        codec, code, setting = match[1], match[2] or match[3], match[4] or ""
        return cls(codec, code, setting if setting in ("", BEST_FIXED) else str(Setting.parse(setting)))

    def __str__(self) -> str:
        return f"{self.codec}+{self.code}{self.setting and ':'}{self.setting}" if self.codec else self.learned


class Sender(NamedTuple):
    """A picture, encoded and ready."""

    uses: int
    papr_db: float
    receive: Callable[[Any], np.ndarray | None]  # from a seed to the picture, or None if it is lost
    dropped: np.ndarray | None = None  # after `receive`, the pixels of tokens that were not sent in full


class Quality(Sweepable):
    """A unit is a picture, averaged over `draws` transmissions. Every scheme sees the same fades and noise.

    `settings` maps (scheme, each hop's SNR, ratio) to the modulation and code rate of an adaptive scheme.
    """

    table = "quality"
    means: tuple[str, ...] = ("channel_uses", "psnr_db", "ms_ssim", "papr_db")
    with_intervals = ("psnr_db", "ms_ssim")
    other_schemes: Sequence[str] = ()  # that are neither learned nor a codec with a code
    paired = "psnr_db"
    batch_size = 1

    def __init__(
        self,
        link: LatentLink,
        files: Sequence[Path],
        *,
        draws: int,
        identity: Mapping[str, Any],
        avif_speed: int = 6,
        resize: str | None = None,
    ) -> None:
        self.link, self.files, self.draws, self._identity = link, files, draws, identity
        self.codecs = {"jpeg": semantic.JPEG(), "avif": semantic.AVIF(avif_speed)}
        self.coding = coding_of(link)
        self.settings: dict[tuple[str, tuple[float, ...], float], str] = {}
        self._resize = resize

    @functools.cached_property
    def picture(self) -> Callable[[int], np.ndarray]:
        return functools.lru_cache(4)(lambda index: semantic.load_picture(self.files[index], self._resize))

    @functools.cached_property
    def cost(self) -> Callable[[str], dict[str, float]]:
        return functools.cache(self._cost)

    @functools.cached_property
    def _ladders(self) -> dict[str, dict[int, Ladder]]:
        return defaultdict(dict)

    def __str__(self) -> str:
        amplifier = self.link.hops[0].amplifier
        driven = f", {type(amplifier).__name__} amplifier at {amplifier.backoff_db:g} dB back-off" if amplifier else ""
        return f"{self.link.path_label}{driven}"

    def describe(self) -> dict[str, Any]:
        own = {"draws": self.draws, "avif_speed": self.codecs["avif"].speed}  # type: ignore[attr-defined]
        return {"type": "Quality", "revision": 1, **self.link.describe_path(), **own, **self._identity}

    @property
    def rates(self) -> Sequence[Rate]:
        return (Rate("lost_fraction", "lost", "transmissions", self.draws, burst=1),)

    @property
    def snapshots(self) -> float:
        return self.link.channel_snapshots

    def learned(self, name: str) -> LatentLink:
        return self.link.trained_for(name)

    def snrs_db(self, axes: Point) -> tuple[float, ...]:
        """Of each hop: its own axis, or else `snr_db`, or else the first hop's."""
        if unknown := {name for name in axes if name.endswith("snr_db")} - {"snr_db", *self.link.hop_names}:
            raise ValueError(f"this link has no hop for {min(unknown)}")
        common = axes.get("snr_db", axes.get(self.link.hop_names[0]))
        return self.link.nominal([axes.get(name, common) for name in self.link.hop_names], self.link.max_ratio)[0]

    def point(self, **axes: Any) -> Point:
        scheme, snrs_db, ratio = Scheme.parse(axes["scheme"]), self.snrs_db(axes), axes["ratio"]
        name, setting = str(scheme), scheme.setting
        if scheme.learned:
            link = self.learned(scheme.learned)
            link.check_ratio(ratio)
            # The run's record has the weights of one link, so any other's are part of its points.
            name, setting = link.scheme, "" if link is self.link else f"weights {link.fingerprint[:8]}"
        elif scheme.code == "ldpc" and not setting:
            setting = self.settings[name, snrs_db, ratio]
        hops = dict(zip(self.link.hop_names, snrs_db, strict=True))
        return {"scheme": name, "snr_db": axes.get("snr_db", snrs_db[0]), "ratio": ratio, "setting": setting} | hops

    def seed_point(self, point: Point) -> Point:
        return {name: value for name, value in self.coordinates(point).items() if name != "scheme"}

    def batch_point(self, point: Point, batch: int) -> Point:
        return {**point, "picture": batch}

    def coordinates(self, point: Point) -> Point:
        return {name: point[name] for name in ("scheme", "snr_db", "ratio", *self.link.hop_names)}

    def notes(self, point: Point) -> Point:
        scheme = Scheme.parse(point["scheme"])
        return {"setting": point["setting"], **self.cost(scheme.codec or scheme.learned)}

    @property
    def more_axes(self) -> dict[str, Any]:
        """Besides the scheme, the ratio and the SNRs, with their defaults."""
        return {}

    def original(self, point: Point, index: int) -> np.ndarray:
        return self.picture(index)

    def ladder(self, codec: str, index: int) -> Ladder:
        return self._ladders[codec].setdefault(index, Ladder(self.codecs[codec]))

    def sender(self, point: Point, index: int) -> Sender:
        picture, scheme = self.picture(index), Scheme.parse(point["scheme"])
        snrs_db, uses = self.snrs_db(point), self.link.uses(picture.shape, point["ratio"])
        if scheme.learned:
            sending = self.learned(scheme.learned).sending(picture, snrs_db, point["ratio"])
            return Sender(sending.uses, sending.papr_db, sending.receive)

        codec, ladder = self.codecs[scheme.codec], self.ladder(scheme.codec, index)
        decode = functools.cache(lambda payload: payload and codec.decode(payload, picture.shape))
        if scheme.code == "capacity":
            payload = ladder.best(picture, int(uses * min(map(capacity, self.link.hops, snrs_db)) / 8))
            return Sender(uses, math.nan, lambda seed: decode(payload))
        setting = Setting.parse(point["setting"])
        payload = ladder.best(picture, self.coding.budget(setting, uses))
        symbols = None if payload is None else self.coding.modulate(payload, setting, uses)
        return Sender(
            uses,
            self.coding.papr_db(symbols),
            lambda seed: decode(self.coding.deliver(symbols, setting, snrs_db=snrs_db, seed=seed)),
        )

    def trial(self, point: Point, seed: Any, size: int) -> dict[str, np.ndarray]:
        picture, sender = self.original(point, point["picture"]), self.sender(point, point["picture"])
        scores, lost, last = [], 0, None
        for draw in np.random.SeedSequence(seed).spawn(self.draws):
            received = sender.receive(draw)
            lost += received is None
            shown = or_mid_grey(received, picture)
            scores.append(scores[-1] if shown is last else (stored_psnr(picture, shown), ms_ssim_of(picture, shown)))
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

    def _cost(self, name: str) -> dict[str, float]:
        """Of a codec or a learned scheme, for the first picture at up to ratio 1/12. A codec's search is left out."""
        picture = self.picture(0)
        if name in self.codecs:
            setting, uses = Setting("16qam", "1/2"), self.link.uses(picture.shape, min(1 / 12, self.link.max_ratio))

            def both_ends() -> Any:
                payload, symbols = self.codecs[name].encode(picture, 0, 50), self.coding.modulate(b"", setting, uses)
                self.coding.deliver(symbols, setting, snrs_db=[20] * len(self.link.hops), seed=0)
                return self.codecs[name].decode(payload, picture.shape)

            counted = dict.fromkeys(("parameters", "gflops", *self.link.more_costs(1, 1)), math.nan)
        else:
            link = self.learned(name)
            both_ends = functools.partial(link.send, picture, snr_db=10, ratio=min(1 / 12, link.max_ratio))
            counted = {"parameters": link.parameters, "gflops": round(link.flops(*picture.shape[:2]) / 1e9, 2)}
            counted |= link.more_costs(*picture.shape[:2])
        return counted | {"run_time_s": run_time_s(both_ends)}


def capacity(hop: Any, snr_db: float) -> float:
    """Ergodic, with an ideal receiver and amplifier, and without an interferer."""
    if isinstance(hop.air, phy.IndexAir):
        raise ValueError("index modulation has no +capacity scheme; use +ldpc")
    channel = hop.air.channel
    if channel.has_closed_form:
        return float(phy.capacity.shannon(snr_db, channel))
    power = (abs(channel.draw(20_000, [0], seed=0).gains.sum(axis=2)) ** 2).sum(axis=1)
    return float(np.log2(1 + power * 10 ** (snr_db / 10)).mean())


def ms_ssim_of(original: np.ndarray, received: np.ndarray) -> float:
    if min(original.shape[:2]) < MS_SSIM_MIN_SIZE or original[..., 0].size > MAX_MS_SSIM_PIXELS:
        return math.nan
    # One colour at a time, to bound the memory.
    planes = ((original[None, ..., c, None], received[None, ..., c, None]) for c in range(original.shape[2]))
    return float(np.mean([graphed("ms_ssim", semantic.ms_ssim, *pair) for pair in planes]))
