"""What every channel offers: a draw of path gains and delays."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phy.checks import check_number, settle, whole
from phy.description import Described
from phy.randomness import Seed

MAX_ANTENNAS = 64


@dataclass(frozen=True, eq=False)
class Paths:
    """Independent draws of a channel: h(t, τ) = Σ gains[path](t) · δ(τ − delays_s[path])."""

    gains: np.ndarray  # complex64 (draws, antennas, paths, times), the common Doppler shift included
    delays_s: np.ndarray  # float64 (draws, paths), the common delay included; may be a read-only view


@dataclass(frozen=True, kw_only=True)
class Channel(Described, ABC):
    """Fading with unit mean power at each receive antenna, under a shift and a delay that all paths share.

    `doppler_hz` is the satellite's Doppler shift as it reaches the demodulator: zero when compensated, the
    residual otherwise. It moves the fading spectrum and does not widen it.
    """

    doppler_hz: float = 0.0
    delay_s: float = 0.0
    rx_antennas: int = 1

    def __post_init__(self) -> None:
        check_number("doppler_hz", self.doppler_hz, -1e8, 1e8)
        check_number("delay_s", self.delay_s, 0)
        settle(self, rx_antennas=whole("rx_antennas", self.rx_antennas, 1, MAX_ANTENNAS))

    def __str__(self) -> str:
        return type(self).__name__

    @property
    @abstractmethod
    def multipath(self) -> bool:
        """Whether paths differ in delay or vary in time, so that a link needs an OFDM grid."""

    @property
    def memoryless(self) -> bool:
        """Whether the gains at different times are independent."""
        return False

    @property
    def max_doppler_hz(self) -> float:
        """The half-width of the fading spectrum."""
        return 0.0

    @property
    def band_hz(self) -> float:
        """The width of the band in which the channel is known."""
        return math.inf

    @property
    def snapshots(self) -> float:
        """How many different draws there are."""
        return math.inf

    @property
    def has_closed_form(self) -> bool:
        """Whether `mgf` is known."""
        return type(self).mgf is not Channel.mgf

    def mgf(self, s: np.ndarray) -> np.ndarray:
        """E[exp(−s·g)] of the power gain g summed over antennas, from which closed-form curves follow."""
        raise NotImplementedError(f"{self} has no closed form")

    def draw(self, count: int, times_s: ArrayLike, *, seed: Seed) -> Paths:
        """`count` independent draws, each sampled at `times_s`."""
        times = np.asarray(times_s, float)
        if times.ndim != 1 or not times.size or not np.isfinite(times).all():
            raise ValueError(f"times_s must be a non-empty list of finite times; got shape {times.shape}")
        count = whole("count", count, 1, 2**31)
        gains, delays = self._fade(count, times, np.random.default_rng(seed))
        gains = np.asarray(gains, np.complex64)
        if gains.ndim != 4 or gains.shape[:2] != (count, self.rx_antennas) or gains.shape[3] not in (1, len(times)):
            wanted = f"({count}, {self.rx_antennas}, paths, {len(times)} or 1)"
            raise ValueError(f"{type(self).__name__} must draw gains of shape {wanted}; got {gains.shape}")
        if not np.min(delays) >= 0:
            raise ValueError(f"{type(self).__name__} drew a negative delay")
        if self.doppler_hz:
            gains = gains * np.exp(2j * np.pi * self.doppler_hz * times).astype(np.complex64)
        return Paths(
            np.broadcast_to(gains, (*gains.shape[:-1], len(times))) if gains.shape[-1] < len(times) else gains,
            np.broadcast_to(np.asarray(delays, float) + self.delay_s, (count, gains.shape[2])),
        )

    def unending(self, *, seed: Seed) -> Callable[[np.ndarray], Paths] | None:
        """One draw without the common shift and delay, as a function of any times; None if a draw cannot go on."""
        return None

    @abstractmethod
    def _fade(self, count: int, times_s: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Any]:
        """Gains (count, antennas, paths, times or 1) and delays (paths) or (count, paths), without the common part."""


def steering(antennas: int) -> np.ndarray:
    """The direct path's phases on a half-wavelength line array, 30° off broadside: complex64 (antennas, 1, 1)."""
    return (1j ** np.arange(antennas)).astype(np.complex64)[:, None, None]


def rician_mgf(s: np.ndarray, direct_power: float, antennas: int) -> np.ndarray:
    """`Channel.mgf` for a steady direct path plus independent scatter that makes up the rest of unit power."""
    spread = 1 + (1 - direct_power) * s
    return (np.exp(-direct_power * s / spread) / spread) ** antennas
