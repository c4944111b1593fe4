"""The conventional way to send a picture: a codec, CRC, 5G LDPC and QAM, over the same hops as a semantic link."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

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

    def budget(self, uses: int) -> int:
        """Payload bytes in this many channel uses."""
        return int(Fraction(self.rate) * _modulation(self.modulation).bits_per_symbol * uses / 8)


_modulation = functools.cache(phy.Modulation)


def _settings() -> tuple[Setting, ...]:
    settings, bits = [], 0.004
    while bits < max(_USED_UP_TO.values()):
        name = next(name for name, limit in _USED_UP_TO.items() if bits < limit)
        settings.append(Setting(name, f"{bits / _modulation(name).bits_per_symbol:.3g}"))
        bits += min(0.06 * bits, 0.08)
    return tuple(settings)


SETTINGS = _settings()  # in order of bits per symbol, in steps of at most 6%


@functools.lru_cache(maxsize=512)
def _payload_codec(setting: Setting, uses: int) -> phy.PayloadCodec | None:
    modulation = _modulation(setting.modulation)
    try:
        return phy.PayloadCodec(phy.Payload(8 * setting.budget(uses), uses * modulation.bits_per_symbol), modulation)
    except ValueError:
        return None  # too few channel uses for a byte and its CRC


@functools.lru_cache(maxsize=4)
def _interleaver(uses: int) -> tuple[np.ndarray, np.ndarray]:
    """Spreads every code block over the whole transmission, so that each gets all of its time diversity."""
    order = np.random.default_rng(0).permutation(uses)
    return order, np.argsort(order)


def modulate(payload: bytes, setting: Setting, uses: int) -> np.ndarray | None:
    """`payload` and its padding, scrambled, as exactly `uses` symbols; None if they cannot hold a code."""
    codec = _payload_codec(setting, uses)
    if codec is None:
        return None
    bits = np.unpackbits(np.frombuffer(payload.ljust(codec.k // 8, b"\0"), np.uint8))
    return codec.encode(bits ^ phy.random_bits(codec.k, seed=0))[_interleaver(uses)[0]]


def deliver(
    symbols: np.ndarray | None, setting: Setting, link: LatentLink, *, snrs_db: Sequence[float], seed: object
) -> bytes | None:
    """Send what `modulate` made over the link's hops, decoding and forwarding between them.

    Returns the payload with its padding, or None if a CRC fails on any hop.
    """
    codec = None if symbols is None else _payload_codec(setting, len(symbols))
    if symbols is None or codec is None:
        return None
    for hop, snr_db, rng in zip(link.hops, snrs_db, link.hop_seeds(seed), strict=True):
        heard = np.broadcast_arrays(*hop.send_symbols(symbols, snr_db=snr_db, seed=rng))
        received = codec.receive(*(values[_interleaver(len(symbols))[1]] for values in heard))
        if not received.intact:
            return None
    return np.packbits(received.bits ^ phy.random_bits(codec.k, seed=0)).tobytes()


def or_mid_grey(received: np.ndarray | None, original: np.ndarray) -> np.ndarray:
    """What is shown and scored: a lost picture counts as mid-grey."""
    return np.full_like(original, MID_GREY) if received is None else received
