"""Flat channels from each of a transmitter's ports to each receive antenna, with unit mean power on every pair."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, final

import numpy as np
from scipy import special

from phy.channels.base import MAX_ANTENNAS
from phy.channels.flat import FlatFading, Rayleigh
from phy.checks import check_choice, settle, whole
from phy.description import Described
from phy.index.apertures import MAX_PORTS, Aperture, direction
from phy.kernels.build import aligned_zeros, contiguous
from phy.kernels.fading import mix
from phy.kernels.lanes import FLOAT_LANES
from phy.kernels.ports import add_up_paths
from phy.randomness import Seed, complex_normal

_PAPERS_ANTENNA = Aperture.grid(16, width=2)


class PortChannel(Described, ABC):
    ports: int
    rx_antennas: int

    def draw(self, count: int, *, seed: Seed) -> np.ndarray:
        """Independent matrices H, complex64 (count, rx_antennas, ports)."""
        return self._draw(whole("count", count, 1, 2**31), np.random.default_rng(seed)).T

    @abstractmethod
    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(ports, rx_antennas, count)."""


@dataclass(frozen=True)
class _FluidAntenna(PortChannel, ABC):
    aperture: Aperture = _PAPERS_ANTENNA

    def __post_init__(self) -> None:
        if not isinstance(self.aperture, Aperture):
            raise TypeError(
                f"aperture must be a phy.Aperture, such as Aperture.grid(16, width=2); got {self.aperture!r}"
            )

    @property
    def ports(self) -> int:  # type: ignore[override]
        return len(self.aperture)

    def _label(self, name: str) -> str:
        spans = np.ptp(self.aperture.positions, axis=0)
        return (
            f"{name}, {self.ports} ports in {'×'.join(f'{span:g}' for span in spans[: 1 + self.aperture.is_planar])} λ"
        )


@final
@dataclass(frozen=True)
class GeometricPorts(_FluidAntenna):
    """H = Σ α · a_r · a_tᴴ / √paths, with α ~ CN(0, 1) and azimuths uniform within ±90°.

    At a planar end, elevations are uniform within ±90° too. `receiver` is an `Aperture`, or a number of antennas
    on a half-wavelength line.

    >>> GeometricPorts().draw(5, seed=1).shape
    (5, 8, 16)
    """

    _: KW_ONLY
    receiver: Any = 8
    paths: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        receiver = (
            self.receiver
            if isinstance(self.receiver, Aperture)
            else Aperture.grid(whole("receiver", self.receiver, 1, MAX_ANTENNAS))
        )
        whole("receiver", len(receiver), 1, MAX_ANTENNAS)
        settle(self, receiver=receiver, paths=whole("paths", self.paths, 1, 1000))

    def __str__(self) -> str:
        return self._label(f"{self.paths} paths")

    @property
    def rx_antennas(self) -> int:  # type: ignore[override]
        return len(self.receiver)

    @cached_property
    def _positions(self) -> list[np.ndarray]:
        return [np.array(end.positions, np.float32) for end in (self.aperture, self.receiver)]

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        def angles() -> np.ndarray:
            return (rng.random((self.paths, count), np.float32) - 0.5) * np.pi

        level = np.zeros((self.paths, count), np.float32)
        directions = np.concatenate(
            [direction(angles(), angles() if end.is_planar else level) for end in (self.aperture, self.receiver)]
        )
        strengths = complex_normal((self.paths, count), 1 / self.paths, seed=rng)
        gains = np.empty((self.ports, self.rx_antennas, count), np.complex64)
        scratch = aligned_zeros(2 * self.paths * (self.rx_antennas + 1) * FLOAT_LANES, np.float32)
        add_up_paths(strengths, directions, *self._positions, scratch, gains)
        return gains


@final
@dataclass(frozen=True)
class JakesPorts(_FluidAntenna):
    """Rayleigh fading, independent between receive antennas. Ports d wavelengths apart correlate by J₀(2πd) under
    "2d" `scattering`, the default for a line, and by sin(2πd) / 2πd under "3d", the default for a plane."""

    _: KW_ONLY
    rx_antennas: int = 8
    scattering: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, scattering=self.scattering or ("3d" if self.aperture.is_planar else "2d"))
        settle(self, rx_antennas=whole("rx_antennas", self.rx_antennas, 1, MAX_ANTENNAS))
        check_choice("scattering", self.scattering, ("2d", "3d"))

    def __str__(self) -> str:
        return self._label(f"Jakes {self.scattering}")

    @cached_property
    def correlation(self) -> np.ndarray:
        points = np.array(self.aperture.positions)
        distances = np.linalg.norm(points[:, None] - points, axis=-1)
        return special.j0(2 * np.pi * distances) if self.scattering == "2d" else np.sinc(2 * distances)

    @cached_property
    def _root(self) -> np.ndarray:
        values, vectors = np.linalg.eigh(self.correlation)
        kept = values > 1e-9 * values.max()
        return contiguous(vectors[:, kept] * np.sqrt(values[kept]), np.complex64)

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        white = complex_normal((1, 1, self._root.shape[1], self.rx_antennas * count), seed=rng)
        return mix(self._root[None, None], white).reshape(self.ports, self.rx_antennas, count)


@final
@dataclass(frozen=True)
class IndependentPorts(PortChannel):
    """Separate transmit antennas, each with its own draw of a flat `fading`, which sets the receive antennas."""

    ports: int = 4
    fading: Any = Rayleigh(rx_antennas=4)

    def __post_init__(self) -> None:
        if not isinstance(self.fading, FlatFading) or self.fading.doppler_hz:
            raise ValueError(
                f"the antennas' channel must be Rayleigh, Rician or shadowed Rician, without Doppler; got {self.fading}"
            )
        settle(self, ports=whole("ports", self.ports, 1, MAX_PORTS), fading=replace(self.fading, fading="block"))

    def __str__(self) -> str:
        return f"{str(self.fading).removeprefix('block ')}, {self.ports} transmit antennas"

    @property
    def rx_antennas(self) -> int:  # type: ignore[override]
        return int(self.fading.rx_antennas)

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        gains = self.fading.draw(self.ports * count, [0], seed=rng).gains
        return np.ascontiguousarray(gains.reshape(self.ports, count, -1).mT)
