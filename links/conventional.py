"""The conventional way to send a picture: a codec, CRC, 5G LDPC and QAM, over the same hops as a semantic link."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

import phy
from links.latent_link import LatentLink

MID_GREY = 128
_MAX_RATE = 0.93
# Bits per symbol up to which each modulation needs the least SNR.
_USED_UP_TO = {"qpsk": 1.3, "16qam": 2.7, "64qam": 4.6, "256qam": 7.2}


@dataclass(frozen=True)
class Setting:
    """A modulation, and a code rate that counts payload bits over coded bits. Written "16qam:1/2"."""

    modulation: str
    rate: str

    @classmethod
    def parse(cls, text: str) -> Setting:
        match = re.fullmatch(r"(\w+):(\d{0,4}\.\d{1,6}|\d{1,6}/[1-9]\d{0,5})", text)
        if not match or not 0 < Fraction(match[2]) <= _MAX_RATE:
            raise ValueError(
                f"a setting is a modulation and a code rate up to {_MAX_RATE}, as in 16qam:1/2; got {text!r}"
            )
        return cls(phy.Modulation(match[1]).constellation, match[2])

    def __str__(self) -> str:
        return f"{self.modulation}:{self.rate}"


_modulation = functools.cache(phy.Modulation)


@functools.lru_cache(maxsize=512)
def _payload_codec(payload_bytes: int, bits: int, modulation: str | int) -> Any:
    """On a named modulation, or on slots of that many bits. None if there is no room for a byte and its CRC."""
    try:
        payload = phy.Payload(8 * payload_bytes, bits)
    except ValueError:
        return None
    return (
        phy.SlotCodec(payload, modulation)
        if isinstance(modulation, int)
        else phy.PayloadCodec(payload, _modulation(modulation))
    )


@functools.lru_cache(maxsize=4)
def _interleaver(uses: int) -> tuple[np.ndarray, np.ndarray]:
    """Spreads every code block over the whole transmission, so that each gets all of its time diversity."""
    order = np.random.default_rng(0).permutation(uses)
    return order, np.argsort(order)


class Coding:
    """Payloads over the hops of `link`, decoded and forwarded between them."""

    def __init__(self, link: LatentLink) -> None:
        self._link: Any = link

    def _bits_per_use(self, modulation: str) -> Fraction:
        return Fraction(_modulation(modulation).bits_per_symbol)

    @functools.cached_property
    def settings(self) -> list[Setting]:
        """In order of bits for each channel use, in steps of at most 6%."""
        settings, bits = [], 0.004
        for name, limit in _USED_UP_TO.items():
            while (rate := bits / self._bits_per_use(name)) < limit / _modulation(name).bits_per_symbol:
                settings.append(Setting(name, f"{rate:.3g}"))
                bits += min(0.06 * bits, 0.08)
        return settings

    def budget(self, setting: Setting, uses: int) -> int:
        """Payload bytes in this many channel uses."""
        return int(Fraction(setting.rate) * self._bits_per_use(setting.modulation) * uses / 8)

    def _codec(self, setting: Setting, uses: int) -> Any:
        return _payload_codec(
            self.budget(setting, uses), int(uses * self._bits_per_use(setting.modulation)), setting.modulation
        )

    def modulate(self, payload: bytes, setting: Setting, uses: int) -> np.ndarray | None:
        """`payload` and its padding, scrambled, as exactly `uses` symbols; None if they cannot hold a code."""
        if (codec := self._codec(setting, uses)) is None:
            return None
        bits = np.unpackbits(np.frombuffer(payload.ljust(self.budget(setting, uses), b"\0"), np.uint8))
        symbols = codec.encode(bits ^ phy.random_bits(len(bits), seed=0))
        return symbols[_interleaver(len(symbols))[0]]

    def _hear(self, symbols: np.ndarray, setting: Setting, hop: Any, **draw: Any) -> Any:
        heard = np.broadcast_arrays(*hop.send_symbols(symbols, **draw))
        return self._codec(setting, len(symbols)).receive(*(x[_interleaver(len(symbols))[1]] for x in heard))

    def deliver(
        self, symbols: np.ndarray | None, setting: Setting, *, snrs_db: Sequence[float], seed: object
    ) -> bytes | None:
        """What `modulate` made, to the payload with its padding; or None if a CRC fails on any hop."""
        if symbols is None:
            return None
        for hop, snr_db, rng in zip(self._link.hops, snrs_db, self._link.hop_seeds(seed), strict=True):
            received = self._hear(symbols, setting, hop, snr_db=snr_db, seed=rng)
            if not received.intact:
                return None
        return np.packbits(received.bits ^ phy.random_bits(len(received.bits), seed=0)).tobytes()

    def papr_db(self, symbols: np.ndarray | None) -> float:
        return math.nan if symbols is None else self._link.hops[0].papr_db(symbols)


class SlotCoding(Coding):
    """The same over index modulation, whose index bits are coded with the rest. Its symbols are slots of bits."""

    def _bits_per_use(self, modulation: str) -> Fraction:
        return Fraction(self._link.air.mapper(modulation).bits_per_slot, self._link.air.uses)

    def _codec(self, setting: Setting, uses: int) -> Any:
        width = self._link.air.mapper(setting.modulation).bits_per_slot
        return _payload_codec(self.budget(setting, uses), uses // self._link.air.uses * width, width)

    def _hear(self, symbols: np.ndarray, setting: Setting, hop: Any, **draw: Any) -> Any:
        air, mapper = self._link.air, self._link.air.mapper(setting.modulation)
        llr = mapper.demap(*air.send(mapper.map(symbols[None]), mapper.modulation, **draw))[0]
        codec = self._codec(setting, len(symbols) * air.uses)
        return codec.binary.receive(*codec.as_binary(llr[_interleaver(len(symbols))[1]]))

    def papr_db(self, symbols: np.ndarray | None) -> float:
        return math.nan


def coding_of(link: LatentLink) -> Coding:
    return (SlotCoding if isinstance(link.hops[0].air, phy.IndexAir) else Coding)(link)


def or_mid_grey(received: np.ndarray | None, original: np.ndarray) -> np.ndarray:
    """What is shown and scored: a lost picture counts as mid-grey."""
    return np.full_like(original, MID_GREY) if received is None else received
