"""The sweep: every point of a link, with checkpoints and progress."""

import inspect
import json
import math
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from links import Sweepable
from links.sweepable import Point
from perilune import folder
from perilune.curve import Curve, table_row
from perilune.display import Display
from perilune.engine import Queue, Stopping, Threads, Workers, keep_freed_memory, point_key, run_queues
from perilune.record import Record, RecordedPoint, environment
from perilune.settings import (
    DEFAULT_MAX_BLOCKS,
    DEFAULT_MIN_ERRORS,
    Effort,
    checked,
    combinations,
    parse_values,
    refuse_unknown,
)
from perilune.tally import Progress
from phy.cores import usable_cores

_CHECKPOINT_SECONDS = 1.0
_RUN_OPTIONS = ("seed", "workers", "scheduler", "out", "label", "progress", "max_seconds")


class Names(list[str]):
    """An axis whose values are text, as the schemes are."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a sweep. `curve` is what it had by then."""

    def __init__(self, curve: Curve) -> None:
        super().__init__()
        self.curve = curve


def sweep(
    link: Sweepable,
    *,
    min_errors: int = DEFAULT_MIN_ERRORS,
    max_blocks: float = DEFAULT_MAX_BLOCKS,
    max_seconds: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    out: str | Path | None = None,
    label: str | None = None,
    progress: bool = True,
    theory: bool = True,
    **axes: Any,
) -> Curve:
    """Measure `link` at the points given as `ebn0_db=` or `snr_db=`: a number, numbers, or "START:STOP:STEP".

    A point stops at `min_errors` failed blocks, or at `max_blocks` or `max_seconds`. Counts depend on `seed`, and
    not on `workers` (all cores by default) or on interruptions. With `out`, the run is saved there every second,
    and a later call resumes or extends it; the curve then has every point in the folder. `scheduler` is a Dask
    scheduler's address or a `distributed.Client`, whose workers then do the work.

    >>> import links
    >>> curve = sweep(links.Coded(None, "bpsk"), ebn0_db=[4, 6], progress=False)
    >>> print(*(f"{ber:.0e}" for ber in curve["ber"]))
    1e-02 2e-03
    """
    if not isinstance(link, Sweepable):
        raise TypeError(f"sweep takes a link, such as links.Coded(...); got {link!r}")
    effort = checked(
        Effort, min_errors=min_errors, max_blocks=max_blocks, max_seconds=max_seconds, seed=seed, workers=workers
    )
    if scheduler is not None and workers is not None:
        raise ValueError("a scheduler brings its own workers; leave workers out")
    stopping = Stopping(effort.min_errors, effort.max_blocks, effort.max_seconds)
    values = {
        name: list(given) if name == "scheme" or isinstance(given, Names) else parse_values(given, name)
        for name, given in axes.items()
    }
    if link.axes:
        check_options(axes, sweep, *link.axes)
    asked = [link.point(**at) for at in combinations(values)]
    points = {point_key(point): json.loads(point_key(point)) for point in asked}
    keep_freed_memory()
    link.trial(
        link.batch_point(asked[0], 0), 0, 1
    )  # compile, and meet any error, before a clock runs or a folder is made
    record = Record(
        label=label or str(link),
        link=link.describe(),
        seed=effort.seed,
        batch_size=link.batch_size,
        scenario=values | asdict(stopping),
        axis=next(name for name in values if name != "scheme"),
        versions=[environment()],
    )
    with ExitStack() as stack:
        pool = stack.enter_context(_workers(link, effort.workers, scheduler))
        run = _Run(link, record, None if out is None else Path(out))
        if run.folder is not None:
            stack.enter_context(folder.claim(run.folder))
            run.continue_from(folder.earlier_run(run.folder, record), keep_label=label is None)
        record.references = list(link.references([*points.values(), *(known.point for known in run.points.values())]))
        run.save()
        queues = [Queue(link, point, run.progress(key), record.seed, stopping) for key, point in points.items()]
        try:
            with (
                Display(link, record.label, record.axis, len(points), shown=progress) as display,
                closing(run_queues(queues, pool)) as steps,
            ):
                for queue in steps:
                    run.update(queue.point, queue.progress)
                    display.update(queue.point, queue.progress, queue.fraction)
                    if queue.fraction >= 1:
                        display.finish(table_row(link, queue.point, queue.progress))
            run.add_versions(pool.environments())
        except KeyboardInterrupt:
            raise Interrupted(run.curve()) from None
        finally:
            run.save()
            run.draw(theory=theory)
        return run.curve()


def check_options(options: Iterable[str], function: Callable[..., Any], *more: str) -> None:
    """Of a `function` that hands them on to `sweep`, which would take a misspelt one for an axis."""
    own = inspect.signature(function).parameters.values()
    refuse_unknown(options, [*_RUN_OPTIONS, *more, *(each.name for each in own if each.kind != each.VAR_KEYWORD)])


def _workers(link: Sweepable, threads: int | None, scheduler: Any) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return closing(Threads(link, threads or usable_cores()))
    try:
        from perilune.cluster import connected
    except ModuleNotFoundError as error:
        raise ValueError(f'a scheduler needs {error.name}: pip install ".[cluster]" in the clone') from None
    return connected(link, scheduler)


class _Run:
    """The points measured so far, and their copy on disk."""

    def __init__(self, link: Sweepable, record: Record, out: Path | None) -> None:
        self.link, self.record, self.folder = link, record, out
        self.points: dict[str, RecordedPoint] = {}
        self._saved_at = -math.inf

    def continue_from(self, earlier: Record | None, *, keep_label: bool) -> None:
        if earlier is None:
            return
        self.points = {point_key(known.point): known for known in earlier.points}
        own, self.record.versions = self.record.versions, earlier.versions
        self.add_versions(own)
        if keep_label:
            self.record.label = earlier.label

    def add_versions(self, environments: list[dict[str, str]]) -> None:
        for versions in environments:
            if versions not in self.record.versions:
                self.record.versions.append(versions)

    def progress(self, key: str) -> Progress:
        return self.points[key].progress if key in self.points else Progress()

    def update(self, point: Point, progress: Progress) -> None:
        if progress.tally.units:
            self.points[point_key(point)] = RecordedPoint.model_construct(point=point, progress=progress)
            if time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS:
                self.save()

    def curve(self) -> Curve:
        rows = [table_row(self.link, known.point, known.progress) for known in self.points.values()]
        return Curve(
            self.record.label,
            self.record.axis,
            sorted(rows, key=lambda row: [*row.values()][:3]),
            self.record.references,
        )

    def save(self) -> None:
        if self.folder is None:
            return
        self.record.points = list(self.points.values())
        folder.write_atomically(self.folder / folder.RECORD, self.record.model_dump_json(indent=1).encode())
        if self.points:
            folder.write_atomically(self.folder / f"{self.link.table}.csv", self.curve().to_csv().encode())
        self._saved_at = time.monotonic()

    def draw(self, *, theory: bool) -> None:
        if self.folder is not None and self.points:
            self.curve().plot(self.folder / f"{self.link.table}.png", theory=theory)
