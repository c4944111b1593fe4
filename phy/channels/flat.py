"""Channels with a single path."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, final

import numpy as np

from phy.channels.base import Channel, rician_mgf, steering
from phy.checks import check_choice, check_number, check_positive, settle
from phy.randomness import complex_normal

FADINGS = ("fast", "block")
# (b0, m, Ω) of land mobile satellite measurements, as commonly credited to Abdi et al., 2003.
SHADOWING = {"light": (0.158, 19.4, 1.29), "average": (0.126, 10.1, 0.835), "heavy": (0.063, 0.739, 8.97e-4)}


@final
@dataclass(frozen=True, kw_only=True)
class AWGN(Channel):
    """Gain 1: noise alone."""

    multipath = False

    @property
    def memoryless(self) -> bool:
        return True

    def mgf(self, s: np.ndarray) -> np.ndarray:
        return rician_mgf(s, 1, self.rx_antennas)

    def _fade(self, count: int, times_s: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        return np.ones((count, self.rx_antennas, 1, 1), np.complex64), 0.0


@dataclass(frozen=True, kw_only=True)
class FlatFading(Channel, ABC):
    """A direct path plus Gaussian scatter, drawn anew for each time ("fast") or held for a draw ("block").

    Scatter is independent between antennas. The direct path is common to them, with a uniform phase.
    """

    fading: str = "fast"
    multipath = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("fading", self.fading, FADINGS)

    @property
    def memoryless(self) -> bool:
        return self.fading == "fast"

    @property
    @abstractmethod
    def direct_power(self) -> float:
        """The direct path's share of the mean power."""

    def mgf(self, s: np.ndarray) -> np.ndarray:
        return rician_mgf(s, self.direct_power, self.rx_antennas)

    def _shadow(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        """The direct path's amplitude, relative to its root mean square."""
        return 1

    def _fade(self, count: int, times_s: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        times = len(times_s) if self.memoryless else 1
        gains = complex_normal((count, self.rx_antennas, 1, times), 1 - self.direct_power, seed=rng)
        if self.direct_power:
            direct = self.direct_power**0.5 * np.exp(2j * np.pi * rng.random((count, 1, 1, 1))).astype(np.complex64)
            gains += direct * steering(self.rx_antennas) * self._shadow((count, 1, 1, times), rng)
        return gains, 0.0

    def _label(self, name: str) -> str:
        return name if self.memoryless else f"block {name}"


@final
@dataclass(frozen=True, kw_only=True)
class Rayleigh(FlatFading):
    """Scatter alone: h ~ CN(0, 1)."""

    direct_power = 0.0

    def __str__(self) -> str:
        return self._label("Rayleigh")


@final
@dataclass(frozen=True, kw_only=True)
class Rician(FlatFading):
    """A steady direct path, `k_factor_db` stronger than the scatter."""

    k_factor_db: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("k_factor_db", self.k_factor_db, -100, 100)

    def __str__(self) -> str:
        return self._label(f"Rician K={self.k_factor_db:.4g} dB")

    @property
    def direct_power(self) -> float:
        return 1 / (1 + 10 ** (-self.k_factor_db / 10))


@final
@dataclass(frozen=True)
class ShadowedRician(FlatFading):
    """A Nakagami-m direct path of mean power Ω plus scatter of power 2·b0, scaled to unit mean power.

    `shadowing` is "light", "average", "heavy" or (b0, m, Ω). The SNR is the mean received one, so the loss
    that shadowing causes, `mean_gain_db`, belongs in the link budget.

    >>> round(ShadowedRician("heavy").mean_gain_db, 1)
    -9.0
    """

    shadowing: Any = "average"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.shadowing, str):
            check_choice("shadowing", self.shadowing, SHADOWING)
            return
        if np.shape(self.shadowing) != (3,):
            raise ValueError(f"shadowing must be {', '.join(SHADOWING)} or (b0, m, omega); got {self.shadowing!r}")
        settle(self, shadowing=tuple(self.shadowing))
        for name, value in zip(("b0", "m", "omega"), self.shadowing, strict=True):
            check_positive(name, value)

    def __str__(self) -> str:
        return self._label(f"shadowed Rician {self.shadowing}")

    @property
    def _parameters(self) -> tuple[float, float, float]:
        return SHADOWING.get(self.shadowing, self.shadowing)

    @property
    def mean_gain_db(self) -> float:
        """10·log10(2·b0 + Ω), which the draws leave out."""
        b0, _, omega = self._parameters
        return float(10 * np.log10(2 * b0 + omega))

    @property
    def direct_power(self) -> float:
        b0, _, omega = self._parameters
        return float(omega / (2 * b0 + omega))

    def mgf(self, s: np.ndarray) -> np.ndarray:
        m, spread = self._parameters[1], 1 + (1 - self.direct_power) * s
        return (1 / spread) ** self.rx_antennas * (1 + self.rx_antennas * self.direct_power * s / (m * spread)) ** -m

    def _shadow(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        m = float(self._parameters[1])
        return np.sqrt(rng.standard_gamma(m, shape, np.float32) / m)
