"""Memoryless power amplifiers. The input has unit mean power, `backoff_db` below the input that saturates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike

from phy.checks import check_number
from phy.description import Described


@dataclass(frozen=True)
class Amplifier(Described, ABC):
    backoff_db: float = 6.0

    def __post_init__(self) -> None:
        check_number("backoff_db", self.backoff_db, -20, 100)

    def response(self, power: Any) -> tuple[Any, Any]:
        """Amplitude gain and phase in radians at each input power. It is plain arithmetic, so tensors work too."""
        return self._response(power * 10 ** (-self.backoff_db / 10))

    @abstractmethod
    def _response(self, drive: Any) -> tuple[Any, Any]: ...

    def apply(self, samples: ArrayLike) -> np.ndarray:
        """Complex samples through the amplifier, whose small-signal gain is 1."""
        gain, phase = self.response(np.abs(samples) ** 2)
        return samples * (gain * np.cos(phase) + 1j * (gain * np.sin(phase)) if np.any(phase) else gain)


@final
@dataclass(frozen=True)
class Rapp(Amplifier):
    """A solid-state amplifier: gain (1 + drive^p)^(−1/2p) with p = `smoothness`, and no phase shift."""

    smoothness: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("smoothness", self.smoothness, 1, 6)

    def _response(self, drive: Any) -> tuple[Any, Any]:
        return (1 + drive**self.smoothness) ** (-0.5 / self.smoothness), 0 * drive


@final
@dataclass(frozen=True)
class Saleh(Amplifier):
    """A travelling-wave tube, with the coefficients of Saleh (1981). Past saturation its output falls."""

    def _response(self, drive: Any) -> tuple[Any, Any]:
        square = drive / 1.1517
        return 1 / (1 + drive), 4.0033 * square / (1 + 9.1040 * square)


def papr_db(samples: ArrayLike) -> np.ndarray:
    """Peak over mean power along the last axis.

    >>> print(f"{papr_db([1, 1j, -1, 3]):.2f}")
    4.77
    """
    power = np.abs(samples) ** 2
    return 10 * np.log10(power.max(axis=-1) / power.mean(axis=-1))
