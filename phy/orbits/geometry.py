"""A satellite on a circular orbit, seen from a spherical Earth that does not turn (TR 38.811 clauses 6.6.2, 6.9.2)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.constants import speed_of_light

from phy.checks import check_number, check_positive

EARTH_RADIUS_KM = 6371.0
GEOSTATIONARY_ALTITUDE_KM = 35786.0
_EARTH_GM_KM3_S2 = 3.986004418e5
_LIGHT_KM_S = speed_of_light / 1e3


@dataclass(frozen=True, eq=False)
class Geometry:
    """One moment, or an array of moments, of an overhead pass. The satellite approaches unless `receding`.

    Within 100 km of the geostationary altitude the satellite stands still, and has no Doppler shift.

    >>> leo = Geometry(altitude_km=600, elevation_deg=30)
    >>> print(f"{leo.slant_range_km:.1f} km, {leo.delay_s * 1e3:.3f} ms, {leo.doppler_hz:.0f} Hz")
    1075.1 km, 3.586 ms, 39928 Hz
    """

    altitude_km: float
    elevation_deg: ArrayLike
    _: KW_ONLY
    carrier_hz: float = 2e9
    receding: bool = False

    def __post_init__(self) -> None:
        check_number("altitude_km", self.altitude_km, 1, 100_000)
        check_positive("carrier_hz", self.carrier_hz)
        for extreme in (np.min(self.elevation_deg), np.max(self.elevation_deg)):
            check_number("elevation_deg", extreme.item(), 0, 90)

    @property
    def _orbit_radius_km(self) -> float:
        return EARTH_RADIUS_KM + self.altitude_km

    @property
    def angular_speed(self) -> float:
        """In radians a second."""
        geostationary = abs(self.altitude_km - GEOSTATIONARY_ALTITUDE_KM) <= 100
        return 0.0 if geostationary else self.speed_mps / 1e3 / self._orbit_radius_km

    @property
    def _closing_speed_km_s(self) -> Any:
        speed = self.angular_speed * EARTH_RADIUS_KM * np.cos(np.radians(self.elevation_deg))
        return -speed if self.receding else speed

    @property
    def speed_mps(self) -> float:
        """The orbital speed."""
        return float(1e3 * np.sqrt(_EARTH_GM_KM3_S2 / self._orbit_radius_km))

    @property
    def slant_range_km(self) -> Any:
        rise = EARTH_RADIUS_KM * np.sin(np.radians(self.elevation_deg))
        return np.sqrt(rise**2 + self._orbit_radius_km**2 - EARTH_RADIUS_KM**2) - rise

    @property
    def delay_s(self) -> Any:
        """One way."""
        return self.slant_range_km / _LIGHT_KM_S

    @property
    def doppler_hz(self) -> Any:
        return self._closing_speed_km_s / _LIGHT_KM_S * self.carrier_hz

    @property
    def doppler_rate_hz_per_s(self) -> Any:
        # Twice differentiating d² = R² + r² − 2Rr·cos γ, where γ is the angle at the Earth's centre.
        distance = self.slant_range_km
        radii_cosine = (EARTH_RADIUS_KM**2 + self._orbit_radius_km**2 - distance**2) / 2
        acceleration = (radii_cosine * self.angular_speed**2 - self._closing_speed_km_s**2) / distance
        return -acceleration / _LIGHT_KM_S * self.carrier_hz

    @property
    def free_space_loss_db(self) -> Any:
        return free_space_loss_db(self.delay_s, self.carrier_hz)


def free_space_loss_db(delay_s: Any, carrier_hz: float) -> Any:
    return 20 * np.log10(4 * np.pi * delay_s * carrier_hz)
