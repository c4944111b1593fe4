"""A sweep's table."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from links import Reference, Sweepable
from links.sweepable import Point
from perilune.engine import rounded
from perilune.intervals import interval, mean_and_interval
from perilune.tally import Progress

_COORDINATE_DECIMALS = 8


@dataclass(frozen=True, eq=False)
class Curve:
    """One row for each point, in order along `axis`. `curve["bler"]` is a column, as a NumPy array."""

    label: str
    axis: str
    rows: Sequence[Mapping[str, Any]]
    references: Sequence[Reference] = ()

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0]) if self.rows else []

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> np.ndarray:
        if self.rows and column not in self.columns:
            raise KeyError(f"no column {column!r}; there are {', '.join(self.columns)}")
        return np.array([row[column] for row in self.rows])

    def __repr__(self) -> str:
        return f"<Curve {self.label!r}: {len(self)} points; {', '.join(self.columns)}>"

    def to_csv(self) -> str:
        """The text of its CSV file."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(self.columns)
        writer.writerows(map(_cell, row.values()) for row in self.rows)
        return text.getvalue()

    def plot(self, path: str | Path | None = None, *, theory: bool = True, **options: Any) -> Any:
        """`perilune.plot` for this curve alone, with its closed forms unless told otherwise."""
        from perilune.figures import plot

        return plot([self], path, theory=theory, **options)


def _cell(value: Any) -> Any:
    return value if isinstance(value, int | str) else "" if np.isnan(value) else f"{value:.9g}"


def table_row(link: Sweepable, point: Point, progress: Progress) -> dict[str, Any]:
    tally = progress.tally
    row = rounded(link.coordinates(point), _COORDINATE_DECIMALS)
    for name in link.means:
        row[name], low, high = mean_and_interval(tally[name], link.snapshots)
        row |= {f"{name}_low": low, f"{name}_high": high} if name in link.with_intervals else {}
    for rate in link.rates:
        row |= {rate.trials: tally.units * rate.trials_per_unit, rate.errors: tally[rate.errors].total}
    by_name = sorted(link.rates, key=lambda rate: rate.name)
    row |= {rate.name: row[rate.errors] / row[rate.trials] for rate in by_name}
    for rate in by_name:
        row[f"{rate.name}_low"], row[f"{rate.name}_high"] = interval(rate, tally, link.snapshots)
    return row | dict(link.notes(point)) | {"seconds": round(progress.seconds, 3)}
