"""The contract between a link and the sweep. Links never call the sweep."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Point = Mapping[str, Any]  # numbers, and text such as a scheme's name


@dataclass(frozen=True)
class Rate:
    """An error rate. Its fields are also the table's column names."""

    name: str
    errors: str  # the array of `trial` that counts its errors
    trials: str
    trials_per_unit: int
    burst: int  # the most errors that one independent event can cause
    # Whether most errors lie in a few large bursts. A point then also waits until `min_errors` of those are seen.
    rare_bursts: bool = False


@dataclass(frozen=True)
class Reference:
    """A closed form to draw beside a curve: a line if it has `values`, else a vertical limit."""

    label: str
    rates: Sequence[str]  # the panels that it belongs in
    positions: Mapping[str, Sequence[float]]  # on each axis that the curve can be drawn against
    values: Sequence[float] = ()


class Sweepable(ABC):
    """Anything that `perilune.sweep` can run. `trial` is called from several threads at once."""

    axes: Sequence[str] = ()  # all that `point` takes; if given, a sweep refuses any other name
    table = "curve"  # the name of its CSV file and plot
    means: Sequence[str] = ()  # arrays of `trial` to average over the units; NaN marks a unit that has no value
    with_intervals: Sequence[str] = ()  # those of `means` that get a confidence interval
    paired: str | None = None  # an array whose every value the run keeps, so that points can be compared unit by unit

    @property
    @abstractmethod
    def rates(self) -> Sequence[Rate]:
        """What is measured. A point stops on the units in which the first of these has an error."""

    @property
    @abstractmethod
    def batch_size(self) -> int:
        """Units in one `trial`. It must depend on the link alone, since the draws depend on it."""

    @property
    def snapshots(self) -> float:
        """How many measured channels the units are drawn from. However many units run, intervals count no more."""
        return math.inf

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """JSON data that differs between any two links whose results must not be mixed."""

    @abstractmethod
    def trial(self, point: Point, seed: Any, size: int) -> Mapping[str, np.ndarray]:
        """Error counts and values by name, with one row for each of `size` independent units."""

    def point(self, **axes: Any) -> Point:
        """The one spelling of a point given by the user's axes."""
        return axes

    def seed_point(self, point: Point) -> Point:
        """The part of a point that seeds are hashed from. Points that agree in it see the same draws."""
        return point

    def batch_point(self, point: Point, batch: int) -> Point:
        """What `trial` is given for a batch, for links that work through a list."""
        return point

    def coordinates(self, point: Point) -> Point:
        """The first columns of the point's row in the table."""
        return point

    def notes(self, point: Point) -> Point:
        """Its last columns."""
        return {}

    def references(self, points: Sequence[Point]) -> Sequence[Reference]:
        return ()
