"""Where the ports of a fluid antenna, or the elements of an array, lie."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.constants import speed_of_light

from phy.checks import check_number, settle, whole
from phy.description import Described

MAX_PORTS = 1024


@dataclass(frozen=True)
class Aperture(Described):
    """Points (across, up) in wavelengths, in a plane that faces the other end: Sionna's y and z.

    >>> Aperture.grid(3, width=1).positions
    ((-0.5, 0.0), (0.0, 0.0), (0.5, 0.0))
    """

    positions: Sequence[Sequence[float]]

    def __post_init__(self) -> None:
        points = np.asarray(self.positions, float)
        if (
            points.ndim != 2
            or points.shape[1] != 2
            or not 1 <= len(points) <= MAX_PORTS
            or not (abs(points) <= 1e3).all()
        ):
            raise ValueError(
                f"positions are 1 to {MAX_PORTS} pairs of wavelengths within ±1000; got shape {points.shape}"
            )
        settle(self, positions=tuple(map(tuple, (points.round(12) + 0.0).tolist())))

    def __len__(self) -> int:
        return len(self.positions)

    @classmethod
    def grid(cls, ports: Any, *, width: Any = None) -> Aperture:
        """A line of `ports`, or (across, up) of them, from end to end of `width`; half a wavelength apart without it.

        They are numbered as in Sionna's `AntennaArray`: column by column, each from the top.
        """
        if np.shape(ports) not in ((), (2,)) or np.shape(width) not in ((), np.shape(ports)):
            raise ValueError(
                f"ports and width are numbers for a line, or pairs for a plane; got {ports!r} and {width!r}"
            )
        counts = [whole("ports", count, 1, MAX_PORTS) for count in (*np.ravel(ports).tolist(), 1)[:2]]
        whole("ports", counts[0] * counts[1], 1, MAX_PORTS)
        widths = [(count - 1) / 2 for count in counts] if width is None else np.broadcast_to(width, 2).tolist()
        for value in widths:
            check_number("width", value, 0, 1e3)
        across, up = (np.linspace(-span / 2, span / 2, n) * (n > 1) for span, n in zip(widths, counts, strict=True))
        return cls([(y, z) for y in across for z in up[::-1]])

    @classmethod
    def from_sionna(cls, array: Any, carrier_hz: float) -> Aperture:
        """The positions of a single-polarised `AntennaArray` or `PanelArray` that was built for `carrier_hz`."""
        if array.polarization != "single":
            raise ValueError("the array must have one polarisation; element patterns are not modelled")
        return cls((np.asarray(array.ant_pos, float)[:, 1:] * carrier_hz / speed_of_light).round(6).tolist())

    @property
    def is_planar(self) -> bool:
        return len({up for _, up in self.positions}) > 1

    def steering(self, azimuth: Any, elevation: Any = 0.0) -> np.ndarray:
        """exp(2πj · position · direction), (..., ports), at angles in radians from broadside."""
        return np.exp(
            2j
            * np.pi
            * np.stack(direction(*np.broadcast_arrays(azimuth, elevation)), axis=-1)
            @ np.transpose(self.positions)
        )


def direction(azimuth: np.ndarray, elevation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its cosines across and up."""
    return np.sin(azimuth) * np.cos(elevation), np.sin(elevation)
