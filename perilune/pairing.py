"""Paired differences between schemes, picture by picture."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from perilune.curve import Curve
from perilune.folder import RECORD
from perilune.intervals import mean_and_interval
from perilune.record import Record
from perilune.scenario import slug
from perilune.tally import Sums

_PAIRED_BY = ("images", "resize")
_MATCHED_IF_POSSIBLE = ("ratio", "share", "keep")  # a scheme may have its own


class _Measured(NamedTuple):
    run: str
    scheme: str
    where: dict[str, Any]
    values: np.ndarray


def gains(runs: str | Path | Iterable[str | Path], *, versus: str) -> Curve:
    """How far every point in the folders `runs` lies above the reference's at the same SNRs, with a 95% interval.

    `versus` is a scheme or a run's label. Where several runs have that scheme, each is compared with its own.
    """
    records = [Record.read(Path(run) / RECORD) for run in ([runs] if isinstance(runs, str | Path) else runs)]
    if len({tuple(record.link.get(name) for name in _PAIRED_BY) for record in records}) != 1:
        raise ValueError("gains are paired by picture, so they need runs on the same pictures")
    points = [
        _Measured(
            slug(record.label),
            str(known.point["scheme"]),
            {name: value for name, value in known.point.items() if name not in ("scheme", "setting")},
            np.array(known.progress.tally.values),
        )
        for record in records
        for known in record.points
        if known.progress.tally.values
    ]
    references = [point for point in points if point.scheme == versus.strip().lower()]
    references = references or [point for point in points if point.run == slug(versus)]
    if not references:
        raise ValueError(f"{versus!r} is neither a scheme nor a label of these runs, so there are no gains over it")
    rows = []
    for point in points:
        if (reference := _counterpart(point, references)) is not None and reference is not point:
            count = min(len(point.values), len(reference.values))
            estimate = mean_and_interval(Sums.of(point.values[:count] - reference.values[:count]))
            gain = dict(zip(("gain_db", "gain_db_low", "gain_db_high"), estimate, strict=True))
            own = {"reference_run": reference.run}
            own |= {
                f"reference_{name}": reference.where[name] for name in _MATCHED_IF_POSSIBLE if name in reference.where
            }
            rows.append({"run": point.run, "scheme": point.scheme, **point.where, **gain, "pictures": count} | own)
    columns = dict.fromkeys((name for row in rows for name in row), np.nan)
    return Curve(f"Gain over {versus}", records[0].axis, [columns | row for row in rows])


def _counterpart(point: _Measured, references: list[_Measured]) -> _Measured | None:
    def agree(other: _Measured, names: Iterable[str]) -> bool:
        return all(other.where.get(name) == point.where.get(name) for name in names)

    found = [other for other in references if agree(other, point.where.keys() - set(_MATCHED_IF_POSSIBLE))]
    for preferred in (
        lambda other: other.run == point.run,
        *(lambda other, name=name: agree(other, [name]) for name in _MATCHED_IF_POSSIBLE),
        lambda other: other.scheme == point.scheme,
    ):
        found = list(filter(preferred, found)) or found
    if len(found) > 1:
        raise ValueError(f"several points could be the reference for {point.scheme}; name one run's label or scheme")
    return found[0] if found else None
