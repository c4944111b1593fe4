"""A satellite's range as time goes by, and the delay, Doppler shift and loss that follow from it."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, final

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike
from scipy.constants import speed_of_light

from phy.checks import check_number
from phy.orbits.geometry import EARTH_RADIUS_KM, Geometry, free_space_loss_db

# Over a piece of this length, a polynomial of this degree follows even a 160 km orbit's range to a millimetre.
_PIECE_S, _DEGREE = 16.0, 12
MAX_PASS_S = 86400.0


@dataclass(frozen=True, eq=False)
class Track:
    """Arrays over the times asked for. A `LinkBudget` takes a track in place of a `Geometry`."""

    elevation_deg: np.ndarray
    slant_range_km: np.ndarray
    delay_s: np.ndarray
    doppler_hz: np.ndarray
    doppler_rate_hz_per_s: np.ndarray
    free_space_loss_db: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Pass(ABC):
    """Times are seconds from the start. Range is geometric: there is no atmosphere, and light's travel time is not
    taken off the satellite's position."""

    carrier_hz: float = 2e9
    min_elevation_deg: float = 10.0

    def __post_init__(self) -> None:
        check_number("carrier_hz", self.carrier_hz, 1e5, 1e13)
        check_number("min_elevation_deg", self.min_elevation_deg, 0, 89)

    @property
    @abstractmethod
    def duration_s(self) -> float:
        """From the start until the satellite sinks below `min_elevation_deg`; at most a day."""

    @property
    def datetime(self) -> str | None:
        """The start in ISO 8601, if the pass has a date."""
        return None

    @abstractmethod
    def _look(self, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Range in km and elevation in degrees."""

    @functools.cached_property
    def _piece(self) -> Any:
        """Smooth, cheap stand-ins for `_look`: the delay with its two derivatives, and the sine of the elevation."""

        @functools.lru_cache(maxsize=8)
        def piece(index: int) -> list[Chebyshev]:
            domain = (index * _PIECE_S, (index + 1) * _PIECE_S)
            times_s = (index + 0.5 + np.polynomial.chebyshev.chebpts2(3 * _DEGREE) / 2) * _PIECE_S
            range_km, elevation_deg = self._look(times_s)
            delay, sine = (
                Chebyshev.fit(times_s, values, _DEGREE, domain)
                for values in (range_km * 1e3 / speed_of_light, np.sin(np.radians(elevation_deg)))
            )
            return [delay, delay.deriv(), delay.deriv(2), sine]

        return piece

    def at(self, times_s: ArrayLike) -> Track:
        times = np.asarray(times_s, float)
        if not (abs(times) <= 30 * MAX_PASS_S).all():
            raise ValueError("times_s must be finite, and within 30 days of the start")
        values, pieces = np.empty((4, *times.shape)), np.floor(times / _PIECE_S)
        for index in np.unique(pieces):
            values[:, pieces == index] = [curve(times[pieces == index]) for curve in self._piece(int(index))]
        delay_s, rate, acceleration, sine = values
        return Track(
            np.degrees(np.arcsin(np.clip(sine, -1, 1))),
            delay_s * speed_of_light / 1e3,
            delay_s,
            -rate * self.carrier_hz,
            -acceleration * self.carrier_hz,
            free_space_loss_db(delay_s, self.carrier_hz),
        )


@final
@dataclass(frozen=True)
class CircularPass(Pass):
    """The orbit of a `Geometry`, which culminates at `max_elevation_deg`.

    It starts `after_s` after the satellite has risen through `min_elevation_deg`.

    >>> overhead = CircularPass(600, min_elevation_deg=30)
    >>> print(f"{overhead.duration_s:.0f} s, {overhead.at(0).doppler_hz:.0f} Hz")
    247 s, 39928 Hz
    """

    altitude_km: float
    _: KW_ONLY
    max_elevation_deg: float = 90.0
    after_s: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("altitude_km", self.altitude_km, 160, 100_000)
        check_number("max_elevation_deg", self.max_elevation_deg, self.min_elevation_deg, 90)
        check_number("after_s", self.after_s, -MAX_PASS_S, MAX_PASS_S)

    def _central_cosine(self, elevation_deg: float) -> float:
        """Of the angle at the Earth's centre between the station and the satellite."""
        range_km, radius_km = (
            Geometry(self.altitude_km, elevation_deg).slant_range_km,
            EARTH_RADIUS_KM + self.altitude_km,
        )
        return min(1.0, (EARTH_RADIUS_KM**2 + radius_km**2 - range_km**2) / (2 * EARTH_RADIUS_KM * radius_km))

    @property
    def _angular_speed(self) -> float:
        return Geometry(self.altitude_km, 90).angular_speed

    @property
    def _culmination_s(self) -> float:
        angle = math.acos(self._central_cosine(self.min_elevation_deg) / self._central_cosine(self.max_elevation_deg))
        return angle / self._angular_speed if self._angular_speed else MAX_PASS_S / 2

    @property
    def duration_s(self) -> float:
        return float(np.clip(2 * self._culmination_s - self.after_s, 0, MAX_PASS_S))

    def _look(self, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        along = self._angular_speed * (times_s + self.after_s - self._culmination_s)
        cosine, radius_km = (
            self._central_cosine(self.max_elevation_deg) * np.cos(along),
            EARTH_RADIUS_KM + self.altitude_km,
        )
        range_km = np.sqrt(self.altitude_km**2 + 2 * EARTH_RADIUS_KM * radius_km * (1 - cosine))
        return range_km, np.degrees(np.arcsin(np.clip((radius_km * cosine - EARTH_RADIUS_KM) / range_km, -1, 1)))
