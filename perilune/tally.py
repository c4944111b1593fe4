"""Sufficient statistics of a point: a few sums, however long a count of errors runs."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Sums(NamedTuple):
    total: int | float = 0
    squares: int | float = 0
    nonzero: int = 0  # of real values: how many are not NaN

    @classmethod
    def of(cls, values: np.ndarray) -> Sums:
        if values.dtype.kind == "f":
            reals = values[~np.isnan(values)].astype(float)
            return cls(float(reals.sum()), float(reals @ reals), len(reals))
        counts = values.astype(np.int64, copy=False)
        return cls(int(counts.sum()), int(counts @ counts), int(np.count_nonzero(counts)))

    @property
    def effective_bursts(self) -> float:
        """How many equal bursts would weigh as these do: few, if the largest dominate."""
        return self.total**2 / self.squares if self.squares else 0


@dataclass(frozen=True)
class Tally:
    units: int = 0
    sums: Mapping[str, Sums] = field(default_factory=dict)
    values: tuple[float, ...] = ()  # each unit's, of the one array that a link keeps for paired comparisons

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], units: int, kept: str | None = None) -> Tally:
        """Of the first `units` rows of each array."""
        sums = {name: Sums.of(np.asarray(array[:units])) for name, array in arrays.items()}
        return cls(units, sums, tuple(arrays[kept][:units].tolist()) if kept else ())

    def __getitem__(self, name: str) -> Sums:
        return self.sums.get(name, Sums())

    def __add__(self, other: Tally) -> Tally:
        sums = {name: Sums._make(map(operator.add, self[name], other[name])) for name in {**self.sums, **other.sums}}
        return Tally(self.units + other.units, sums, self.values + other.values)


@dataclass(frozen=True)
class Progress:
    """How far a point has come. A budget may end inside a batch; `remainder` is that batch's counted part.

    It is kept apart so that a larger budget can redo the batch whole, as if the run had never stopped.
    """

    batches: int = 0
    whole: Tally = Tally()
    remainder: Tally = Tally()
    seconds: float = 0.0

    @property
    def tally(self) -> Tally:
        return self.whole + self.remainder if self.remainder.units else self.whole
