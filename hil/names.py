"""What recorders say in their file names."""

import re
from typing import NamedTuple

_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_QUANTITY = re.compile(r"(?:^|[_\- ])(\d+(?:\.\d+)?)([kmg]?)(hz|sps)?(?=$|[_\- ])")
_UTC = re.compile(r"(?:gqrx_|(?=\d{8}[t_]\d{6}z))(20\d\d)([01]\d)([0-3]\d)[t_]([0-2]\d)([0-5]\d)([0-5]\d)")
_RTL_433_RATE_HZ = 250e3


class Named(NamedTuple):
    sample_rate_hz: float | None = None
    center_frequency_hz: float | None = None
    datatype: str | None = None
    datetime: str | None = None


def from_name(stem: str) -> Named:
    """Knows gqrx, rtl_433, KiwiSDR, URH, and the "…Hz" of SDR#, SDR++, HDSDR, SDRuno and SDRconnect.

    >>> from_name("g001_433.92M_1024k")
    Named(sample_rate_hz=1024000.0, center_frequency_hz=433920000.0, datatype='cu8', datetime=None)
    """
    stem = stem.lower()
    time = _UTC.search(stem)
    return _quantities(stem)._replace(datetime=time and "{}-{}-{}T{}:{}:{}Z".format(*time.groups()))


def _quantities(stem: str) -> Named:
    if re.search(r"-\d+(_\d+)?[kmg]?hz-\d+(_\d+)?[kmg]?sps", stem):  # URH writes a decimal point as _
        stem = re.sub(r"(-\d+)_(\d+[kmg]?(hz|sps))", r"\1.\2", stem)
    if match := re.search(r"gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc", stem):
        return Named(float(match[2]) or None, float(match[1]), "cf32")
    if match := re.match(r"\d{8}t\d{6}z_(\d+)_.*iq$", stem):
        return Named(None, float(match[1]))
    rates, frequencies = set(), set()
    for number, prefix, unit in _QUANTITY.findall(stem):
        value = round(float(number) * _PREFIXES[prefix], 3)
        # As in rtl_433, a bare k is a rate and a bare M a frequency.
        if unit == "sps" or (prefix, unit) == ("k", ""):
            rates.add(value)
        elif unit == "hz" or (prefix, unit) == ("m", ""):
            frequencies.add(value)
    rate, frequency = (values.pop() if len(values) == 1 else None for values in (set(rates), frequencies))
    if re.match(r"g\d{3,}_", stem) and frequency is not None:
        return Named(rate if rates else _RTL_433_RATE_HZ, frequency, "cu8")
    return Named(rate or None, frequency)


def parse_hertz(name: str, given: object) -> float:
    """A number, or text such as "2.4M", "250 kS/s" or "433.92MHz"."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e[+-]?\d{1,2})?) ?([kmg]?)(?:hz|sps|s/s)?", str(given).strip().lower())
    if not match:
        raise ValueError(f"{name} must be a number of hertz, such as 2400000, 2.4e6 or 2.4M; got {given!r}")
    return round(float(match[1]) * _PREFIXES[match[2]], 9)
