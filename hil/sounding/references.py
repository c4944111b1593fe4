"""Known signals to sound with."""

from __future__ import annotations

import re
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from hil.level import occupied
from phy.checks import check_positive, settle, whole

NAMES = "wifi-ltf, lte-pss[:N], nr-pss-15k[:N] or nr-pss-30k[:N], where N is 0, 1 or 2"
MIN_SAMPLES, MAX_SAMPLES = 32, 2**18
# IEEE 802.11-2020 equation 17-8, subcarriers −26 to 26.
_WIFI_LTF = "++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++"
_LTE_ROOTS = (25, 29, 34)  # TS 36.211 clause 6.11.1


@dataclass(frozen=True, eq=False)
class Reference:
    """Samples that are sent exactly so. If the last `prefix` of them are also sent before them, say so."""

    samples: np.ndarray
    sample_rate_hz: float
    _: KW_ONLY
    prefix: int = 0
    bandwidth_hz: float | None = None  # around 0 Hz; if None, the band is where 99% of the power lies
    name: str = "a reference"

    def __post_init__(self) -> None:
        check_positive("the reference's sample rate", self.sample_rate_hz)
        samples = np.array(self.samples, np.complex64)
        if samples.ndim != 1 or not np.isfinite(samples).all():
            raise ValueError(f"a reference is a row of finite samples; got shape {samples.shape}")
        samples = samples if self.prefix else np.trim_zeros(samples, "b")
        whole("the reference's length", len(samples), MIN_SAMPLES, MAX_SAMPLES)
        settle(self, samples=samples, prefix=whole("prefix", self.prefix, 0, len(samples)))
        if not samples.any() or self.cells < MIN_SAMPLES / 2:
            raise ValueError("the reference is too much like a tone to tell paths apart; use a longer or wider one")

    @cached_property
    def spectrum(self) -> np.ndarray:
        """Power, lowest frequency first."""
        return fft.fftshift(abs(fft.fft(self.samples.astype(complex))) ** 2)

    @property
    def cells(self) -> float:
        """How many independent values it holds: its duration times its effective bandwidth."""
        smooth = np.convolve(self.spectrum, np.ones(8), "same")
        return float(smooth.sum() ** 2 / (smooth**2).sum())

    @cached_property
    def band_hz(self) -> tuple[float, float]:
        if self.bandwidth_hz is not None:
            return -self.bandwidth_hz / 2, self.bandwidth_hz / 2
        size = len(self.samples)
        low, high = ((edge - size // 2 - 0.5) * self.sample_rate_hz / size for edge in occupied(self.spectrum))
        return max(low, -self.sample_rate_hz / 2), min(high, self.sample_rate_hz / 2)

    @property
    def as_sent(self) -> np.ndarray:
        return np.concatenate([self.samples[len(self.samples) - self.prefix :], self.samples])


def named(text: str) -> list[Reference]:
    """The one of that name or, without its N, all three."""
    name = text.strip().lower()
    if name == "wifi-ltf":
        values = np.zeros(105)
        values[::2] = ["-0+".index(sign) - 1 for sign in _WIFI_LTF]  # on every other bin, since it is sent twice
        return [_symbol(name, values, 128, 32, 156_250)]
    if not (match := re.fullmatch(r"(lte-pss|nr-pss-(15|30)k)(?::([012]))?", name)):
        raise ValueError(f"a reference is {NAMES}, or an IQ file; got {text!r}")
    return [
        _symbol(f"{match[1]}:{n}", _nr_pss(n), 256, 18, 1e3 * int(match[2]))
        if match[2]
        else _symbol(f"{match[1]}:{n}", _lte_pss(n), 128, 9, 15e3)
        for n in ([int(match[3])] if match[3] else range(3))
    ]


def _symbol(name: str, values: np.ndarray, size: int, prefix: int, spacing_hz: float) -> Reference:
    """One OFDM symbol, with the middle value on DC."""
    spectrum = np.zeros(size, complex)
    spectrum[np.arange(len(values)) - len(values) // 2] = values
    return Reference(
        fft.ifft(spectrum),
        size * spacing_hz,
        prefix=prefix,
        bandwidth_hz=len(np.trim_zeros(values)) * spacing_hz,
        name=name,
    )


def _lte_pss(sector: int) -> np.ndarray:
    n = np.arange(63)
    return np.exp(-1j * np.pi * _LTE_ROOTS[sector] * n * (n + 1) / 63) * (n != 31)


def _nr_pss(sector: int) -> np.ndarray:
    """TS 38.211 clause 7.4.2.2."""
    bits = [0, 1, 1, 0, 1, 1, 1]
    while len(bits) < 127:
        bits.append(bits[-3] ^ bits[-7])
    return np.pad(1 - 2 * np.roll(bits, -43 * sector), (0, 2))  # so that the centre of its block lies on DC
