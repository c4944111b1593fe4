"""The options that name a satellite's pass."""

from pathlib import Path
from typing import Any

from perilune.scenario import Scenario, option
from perilune.settings import Number, parse_values

_OF_TLE, _OF_CIRCLE = ("satellite", "start"), ("max_elevation_deg", "after_s")


class OrbitOptions(Scenario):
    tle: Path | None = option("A file of two-line elements.")
    satellite: str | None = option("With --tle: its name or number, if the file has several.")
    station: str | None = option("With --tle: latitude north,longitude east[,height in metres].")
    start: str | None = option(
        "With --tle: the time in UTC, as ISO 8601 or Unix seconds; a recording's own if left out."
    )
    altitude_km: Number | None = option("In place of --tle: a circular orbit.")
    max_elevation_deg: Number | None = option("With --altitude-km: where the pass culminates; 90 if left out.")
    after_s: Number | None = option("With --altitude-km: start this long after the satellite has risen.")
    min_elevation_deg: Number | None = option("Where a pass begins and ends; 10 if left out.")
    carrier_hz: Number | None = option("The carrier; a recording's frequency if left out, or else 2e9.", gt=0)

    def orbit(self, carrier_hz: float | None = None, start: str | None = None, *, guess: bool = True) -> Any:
        """The arguments stand in for options that were left out. Unless `guess`, one of the two must be known."""
        if self.tle is None and self.altitude_km is None:
            for name in self._given("station", "min_elevation_deg", *_OF_TLE, *_OF_CIRCLE):
                raise ValueError(f"--{name.replace('_', '-')} needs --tle or --altitude-km")
            return None
        if self.tle is not None and self.altitude_km is not None:
            raise ValueError("give --tle or --altitude-km, not both")
        for name in self._given(*(_OF_CIRCLE if self.tle else _OF_TLE)):
            raise ValueError(
                f"--{name.replace('_', '-')} does not apply with {'--tle' if self.tle else '--altitude-km'}"
            )
        import phy

        carrier_hz, start = self.carrier_hz or carrier_hz, self.start or start
        if not (guess or carrier_hz):
            raise ValueError("the Doppler shift depends on the carrier; give --frequency or --carrier-hz")
        common = self._given("min_elevation_deg") | ({"carrier_hz": carrier_hz} if carrier_hz else {})
        if self.tle is None:
            return phy.CircularPass(self.altitude_km or 0, **self._given(*_OF_CIRCLE), **common)
        if self.station is None:
            raise ValueError("give --station, as latitude,longitude in degrees north and east")
        if not (guess or start):
            raise ValueError("the recording does not say when it began; give --start")
        station = parse_values(self.station, "station") if ":" not in self.station else [self.station]
        return phy.TLEPass(phy.read_tle(self.tle, self.satellite), station, start=start, **common)  # type: ignore[arg-type]
