"""The contract between a link and the sweep. Links never call the sweep."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Point = Mapping[str, float]


@dataclass(frozen=True)
class Rate:
    """An error rate. Its fields are also the table's column names."""

    name: str
    errors: str  # the array of `trial` that counts its errors
    trials: str
    trials_per_unit: int
    burst: int  # the most errors that one independent event can cause


@dataclass(frozen=True)
class Reference:
    """A closed form to draw beside a curve: a line if it has `values`, else a vertical limit."""

    label: str
    rates: Sequence[str]  # the panels that it belongs in
    positions: Mapping[str, Sequence[float]]  # on each axis that the curve can be drawn against
    values: Sequence[float] = ()


class Sweepable(ABC):
    """Anything that `perilune.sweep` can run. `trial` is called from several threads at once."""

    @property
    @abstractmethod
    def rates(self) -> Sequence[Rate]:
        """What is measured. A point stops on the units in which the first of these has an error."""

    @property
    @abstractmethod
    def batch_size(self) -> int:
        """Units in one `trial`. It must depend on the link alone, since the draws depend on it."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """JSON data that differs between any two links whose results must not be mixed."""

    @abstractmethod
    def trial(self, point: Point, seed: Any, size: int) -> Mapping[str, np.ndarray]:
        """Error counts by name, with one row for each of `size` independent units."""

    def point(self, **axes: float) -> Point:
        """The one spelling of a point given by the user's axes. Seeds are hashed from it."""
        return axes

    def coordinates(self, point: Point) -> Mapping[str, float]:
        """The first columns of the point's row in the table."""
        return point

    def references(self, points: Sequence[Point]) -> Sequence[Reference]:
        return ()
