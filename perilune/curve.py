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
from perilune.intervals import interval
from perilune.tally import Progress

_COORDINATE_DECIMALS = 8


@dataclass(frozen=True, eq=False)
class Curve:
    """One row for each point, in order along `axis`. `curve["bler"]` is a column, as a NumPy array."""

    label: str
    axis: str
    rows: Sequence[Mapping[str, float]]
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
        """The text of `curve.csv`."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(self.columns)
        writer.writerows(
            [value if isinstance(value, int) else f"{value:.9g}" for value in row.values()] for row in self.rows
        )
        return text.getvalue()

    def plot(self, path: str | Path | None = None, *, theory: bool = True, **options: Any) -> Any:
        """`perilune.plot` for this curve alone, with its closed forms unless told otherwise."""
        from perilune.figures import plot

        return plot([self], path, theory=theory, **options)


def table_row(link: Sweepable, point: Point, progress: Progress) -> dict[str, float]:
    tally = progress.tally
    row = {name: round(float(value), _COORDINATE_DECIMALS) + 0.0 for name, value in link.coordinates(point).items()}
    for rate in link.rates:
        row |= {rate.trials: tally.units * rate.trials_per_unit, rate.errors: tally[rate.errors].total}
    by_name = sorted(link.rates, key=lambda rate: rate.name)
    row |= {rate.name: row[rate.errors] / row[rate.trials] for rate in by_name}
    for rate in by_name:
        row[f"{rate.name}_low"], row[f"{rate.name}_high"] = interval(rate, tally)
    return row | {"seconds": round(progress.seconds, 3)}
