"""A pass from two-line elements, propagated by Skyfield's SGP4."""

import datetime as dt
import functools
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, final

import numpy as np
from skyfield.api import EarthSatellite, load, wgs84

from phy.checks import check_number, settle
from phy.orbits.passes import MAX_PASS_S, Pass

MAX_AGE_DAYS = 60
MAX_FILE_BYTES = 50_000_000
_SEARCH_DAYS = 7
_LINE_LENGTH = 69
_RISE, _SET = 0, 2


def read_tle(path: str | Path, satellite: str | None = None) -> str:
    """One satellite's two lines from a file of one or many. `satellite` is its name or catalogue number."""
    path = Path(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB, too large for a file of two-line elements")
    found = _entries(path.read_text(encoding="utf-8-sig", errors="replace"))
    if not found:
        raise ValueError(f"{path} has no two-line elements: lines that start with 1 and 2, in UTF-8")
    if satellite is not None:
        wanted = satellite.strip().lower()
        found = [(name, tle) for name, tle in found if wanted == name.lower() or wanted.zfill(5) == tle[2:7].lower()]
    if len(distinct := {tle for _, tle in found}) != 1:
        of = "" if satellite is None else f" of {satellite!r}"
        raise ValueError(f"{path} has {len(distinct)} sets of elements{of}; --satellite must name exactly one")
    return distinct.pop()


def _entries(text: str) -> list[tuple[str, str]]:
    lines = ["", *filter(None, (line.replace("\xa0", " ").strip() for line in text.splitlines()))]
    return [
        (name.removeprefix("0 "), f"{first}\n{second}")
        for name, first, second in zip(lines, lines[1:], lines[2:], strict=False)
        if first.startswith("1 ") and second.startswith("2 ")
    ]


def _checked_lines(text: str) -> str:
    """SGP4 reads by column and checks nothing, so a damaged line would give a wrong orbit."""
    entries = _entries(text)
    if len(entries) != 1:
        raise ValueError(f"a TLE is one pair of lines that start with 1 and 2; got {len(entries)} pairs")
    first, second = entries[0][1].splitlines()
    for line in (first, second):
        if len(line) != _LINE_LENGTH:
            raise ValueError(f"TLE line {line[0]} has {len(line)} characters, not {_LINE_LENGTH}; keep its spaces")
        if str(sum(map(int, re.findall("[0-9]", line[:-1].replace("-", "1")))) % 10) != line[-1]:
            raise ValueError(f"TLE line {line[0]} does not match its checksum, the last digit")
    if first[2:7] != second[2:7]:
        raise ValueError(f"the TLE's lines are of different satellites, {first[2:7]} and {second[2:7]}")
    return entries[0][1]


def utc(moment: Any) -> dt.datetime:
    """From a datetime, ISO 8601 text or Unix time. Without a zone, it is UTC."""
    text = str(moment).strip()
    try:
        if re.fullmatch(r"\d{9,10}(\.\d*)?", text):
            return dt.datetime.fromtimestamp(float(text), dt.UTC)
        parsed = dt.datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"a time is ISO 8601, such as 2020-03-10T11:40:49Z, or Unix seconds; got {moment!r}") from None
    return parsed.astimezone(dt.UTC) if parsed.tzinfo else parsed.replace(tzinfo=dt.UTC)


@final
@dataclass(frozen=True)
class TLEPass(Pass):
    """`station` is (latitude north, longitude east) in degrees, and optionally a height in metres, on WGS 84.

    Without `start`, the pass is the first to rise through `min_elevation_deg` after the elements' epoch.
    """

    tle: str
    station: Sequence[float]
    _: KW_ONLY
    start: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.shape(self.station) not in ((2,), (3,)):
            raise ValueError(f"a station is latitude, longitude and optionally height in metres; got {self.station!r}")
        station = (*self.station, 0.0)[:3]
        limits = {"latitude": (-90, 90), "longitude": (-180, 360), "height": (-500, 1e5)}
        for (name, bounds), value in zip(limits.items(), station, strict=True):
            check_number(f"the station's {name}", value, *bounds)
        settle(self, tle=_checked_lines(self.tle), station=station)
        epoch = self._satellite.epoch.utc_datetime()
        if self.start is None:
            settle(self, start=epoch)
            settle(self, start=self._next_rise())
        settle(self, start=utc(self.start))
        if abs(self.start - epoch).days >= MAX_AGE_DAYS:
            raise ValueError(
                f"the TLE is of {epoch:%Y-%m-%d}, over {MAX_AGE_DAYS} days from {self.start:%Y-%m-%d}; use a nearer one"
            )

    @functools.cached_property
    def _satellite(self) -> Any:
        return EarthSatellite(*self.tle.splitlines(), ts=load.timescale(builtin=True))

    @property
    def _site(self) -> Any:
        return wgs84.latlon(*self.station)

    def _moments(self, times_s: Any) -> Any:
        scale = self._satellite.epoch.ts
        start = scale.from_datetime(self.start)
        return scale.tt_jd(start.whole, start.tt_fraction + np.asarray(times_s) / 86400)

    def _first(self, event: int, within_s: float) -> dt.datetime | None:
        moments, events = self._satellite.find_events(
            self._site, self._moments(0), self._moments(within_s), self.min_elevation_deg
        )
        return moments[events == event][0].utc_datetime() if event in events else None

    def _next_rise(self) -> dt.datetime:
        if rise := self._first(_RISE, _SEARCH_DAYS * 86400):
            return rise.replace(microsecond=0) + dt.timedelta(seconds=1)
        if self._look(np.zeros(1))[1] < self.min_elevation_deg:
            raise ValueError(
                f"the satellite does not rise to {self.min_elevation_deg:g}° at this station within {_SEARCH_DAYS} days"
            )
        return self.start  # it never sets

    def following(self) -> "TLEPass":
        """This pass if the satellite is up at the start, and otherwise the next one."""
        up = self.at(0).elevation_deg >= self.min_elevation_deg
        return self if up else replace(self, start=self._next_rise())

    @property
    def datetime(self) -> str:
        return self.start.isoformat().replace("+00:00", "Z")

    @property
    def duration_s(self) -> float:
        if self.at(0).elevation_deg < self.min_elevation_deg:
            return 0.0
        end = self._first(_SET, MAX_PASS_S)
        return MAX_PASS_S if end is None else (end - self.start).total_seconds()

    def _look(self, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        elevation, _, distance = (self._satellite - self._site).at(self._moments(times_s)).altaz()
        if not np.isfinite(distance.km).all():
            raise ValueError(f"SGP4 finds no orbit from this TLE at {self.datetime}; the satellite may have decayed")
        return distance.km, elevation.degrees
