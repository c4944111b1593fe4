"""Checking what users type, with the same rules in Python, in scenario files and on the command line."""

import difflib
import itertools
import math
from collections.abc import Collection, Iterable
from fractions import Fraction
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

DEFAULT_MIN_ERRORS = 100
DEFAULT_MAX_BLOCKS = 1_000_000
MAX_POINTS, MAX_COMBINATIONS = 1000, 100_000

Model = TypeVar("Model", bound=BaseModel)


def _number(value: Any) -> Any:
    """Let a count be written as 1e7."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return float(value) if isinstance(value, str) and "e" in value.lower() and value[:1].isdigit() else value


Count = Annotated[int, BeforeValidator(_number)]
Number = Annotated[float, BeforeValidator(_number)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class Machines(Settings):
    workers: Count | None = Field(None, ge=1, le=1024, description="Threads; all cores if left out.")
    scheduler: str | None = Field(None, description="A Dask scheduler's address, to run on its workers instead.")


class _Budget(Settings):
    min_errors: Count = Field(DEFAULT_MIN_ERRORS, ge=1, description="Stop a point after this many block errors.")
    max_blocks: Count = Field(DEFAULT_MAX_BLOCKS, ge=1, le=10**15, description="Stop a point after this many blocks.")
    max_seconds: Number | None = Field(None, gt=0, description="Stop a point after this long.")
    seed: Count = Field(0, ge=0, description="The run's seed.")


class Effort(Machines, _Budget):
    """pydantic lists the fields of the last base first, and the help follows that order."""


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
            raise ValueError(f"unknown option {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))


def checked(model: type[Model], /, **values: Any) -> Model:
    """`model(**values)`, with its first complaint as a one-line ValueError."""
    try:
        return model(**values)
    except ValidationError as error:
        problem = error.errors()[0]
    name = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        refuse_unknown([name], model.model_fields)
    if problem["type"] == "missing":
        raise ValueError(f"give --{name}")
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    raise ValueError(f"{name} {message}; got {problem['input']!r}" if name else message)


def parse_values(given: Any, name: str) -> list[float]:
    """A number, several, or text: "a,b,c", "START:STOP:STEP" with both ends included, or a mix. 1/12 is a number.

    >>> parse_values("-1:0:0.25,3", "snr")
    [-1.0, -0.75, -0.5, -0.25, 0.0, 3.0]
    """
    try:
        items = given.split(",") if isinstance(given, str) else given if hasattr(given, "__iter__") else [given]
        values = list(itertools.islice(itertools.chain.from_iterable(map(_expand, items)), MAX_POINTS + 1))
    except (ArithmeticError, TypeError, ValueError):
        values = []
    if not values or not all(map(math.isfinite, values)):
        raise ValueError(
            f"{name} must be numbers, as a,b,c or START:STOP:STEP with a step toward STOP; got {given!r:.60}"
        )
    if len(values) > MAX_POINTS:
        raise ValueError(f"{name} has more than {MAX_POINTS} points")
    return values


def names_in(given: Any) -> list[str]:
    """From a list, or from text with commas."""
    listed = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    return [str(name).strip().lower() for name in listed]


def check_point_count(axes: dict[str, Any]) -> None:
    if (count := math.prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        raise ValueError(f"these axes make {count:,} points; the limit is {MAX_COMBINATIONS:,}")


def combinations(axes: dict[str, Any]) -> list[dict[str, Any]]:
    check_point_count(axes)
    return [dict(zip(axes, at, strict=True)) for at in itertools.product(*axes.values())]


def _exact(numerator: str, denominator: str = "1") -> Fraction:
    # By way of float, so that an absurd exponent overflows and is not written out.
    return Fraction(repr(float(numerator))) / Fraction(repr(float(denominator)))


def _expand(item: Any) -> Any:
    parts = [_exact(*part.split("/")) for part in str(item).replace("−", "-").split(":")]
    if len(parts) == 1:
        return [float(parts[0])]
    start, stop, step = parts
    if (stop - start) / step < 0:
        raise ValueError
    return itertools.chain((float(start + i * step) for i in range(math.ceil((stop - start) / step))), [float(stop)])
