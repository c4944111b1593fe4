"""Sufficient statistics of a point: a few sums, however long it runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Sums(NamedTuple):
    total: int = 0
    squares: int = 0
    nonzero: int = 0


@dataclass(frozen=True)
class Tally:
    units: int = 0
    sums: Mapping[str, Sums] = field(default_factory=dict)

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], units: int) -> Tally:
        """Of the first `units` rows of each array."""
        rows = {name: np.asarray(array[:units], np.int64) for name, array in arrays.items()}
        return cls(units, {name: Sums(int(x.sum()), int(x @ x), int(np.count_nonzero(x))) for name, x in rows.items()})

    def __getitem__(self, name: str) -> Sums:
        return self.sums.get(name, Sums())

    def __add__(self, other: Tally) -> Tally:
        sums = {
            name: Sums(*map(sum, zip(self[name], other[name], strict=True))) for name in {**self.sums, **other.sums}
        }
        return Tally(self.units + other.units, sums)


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
