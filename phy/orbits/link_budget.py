"""The link budget of TR 38.821 clause 6.1.3."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np
from scipy.constants import Boltzmann

from phy.checks import check_number, check_positive
from phy.orbits.geometry import Geometry
from phy.orbits.passes import Track

_AMBIENT_K = 290.0


@dataclass(frozen=True, eq=False)
class LinkBudget:
    """CNR = EIRP + G/T − k − losses − bandwidth, in decibels. Losses are positive numbers.

    The TR's handheld downlink, study case 9:

    >>> budget = LinkBudget(
    ...     Geometry(600, 30), eirp_dbw=48.8, g_over_t_db_per_k=-31.6, bandwidth_hz=30e6,
    ...     atmospheric_loss_db=0.1, shadow_margin_db=3, scintillation_loss_db=2.2,
    ... )
    >>> print(f"{budget.snr_db:.1f}")
    6.6
    """

    geometry: Geometry | Track
    _: KW_ONLY
    eirp_dbw: float
    g_over_t_db_per_k: float
    bandwidth_hz: float
    atmospheric_loss_db: float = 0.0
    shadow_margin_db: float = 0.0
    scintillation_loss_db: float = 0.0
    polarization_loss_db: float = 0.0
    additional_loss_db: float = 0.0

    def __post_init__(self) -> None:
        check_number("eirp_dbw", self.eirp_dbw)
        check_number("g_over_t_db_per_k", self.g_over_t_db_per_k)
        check_positive("bandwidth_hz", self.bandwidth_hz)
        for name, loss in self._losses_db.items():
            check_number(name, loss, 0)

    @staticmethod
    def g_over_t(gain_dbi: float, noise_figure_db: float, antenna_temperature_k: float = _AMBIENT_K) -> float:
        """A receiver's figure of merit in dB/K."""
        temperature_k = antenna_temperature_k + _AMBIENT_K * (10 ** (noise_figure_db / 10) - 1)
        check_positive("the system noise temperature", temperature_k)
        return float(gain_dbi - 10 * np.log10(temperature_k))

    @property
    def _losses_db(self) -> dict[str, float]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name.endswith("_db")}

    @property
    def total_loss_db(self) -> Any:
        """Free space and every other loss."""
        return self.geometry.free_space_loss_db + sum(self._losses_db.values())

    @property
    def snr_db(self) -> Any:
        """The CNR, which is Es/N0 when `bandwidth_hz` is the symbol rate or the used subcarriers' span."""
        return (
            self.eirp_dbw + self.g_over_t_db_per_k - self.total_loss_db - 10 * np.log10(Boltzmann * self.bandwidth_hz)
        )
