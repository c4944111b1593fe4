"""Running points on several workers, with results that do not depend on them."""

import ctypes
import hashlib
import json
import platform
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Protocol

from links import Rate, Sweepable
from links.sweepable import Point
from perilune.tally import Progress, Tally

_TASKS_PER_WORKER = 2
_HEARTBEAT_SECONDS = 0.25


@dataclass(frozen=True)
class Stopping:
    """A point ends at the first of these."""

    min_errors: int
    max_blocks: int
    max_seconds: float | None

    def fraction(self, link: Sweepable, progress: Progress) -> float:
        """How near the point is to its end: 1 or more once it is there."""
        tally = progress.tally
        by_time = progress.seconds / self.max_seconds if self.max_seconds and tally.units else 0
        # Errors in a cut batch do not count, or a larger budget would stop short of an uninterrupted run.
        return max(_errors_seen(link.rates, progress.whole) / self.min_errors, tally.units / self.max_blocks, by_time)


def _errors_seen(rates: Sequence[Rate], tally: Tally) -> float:
    return min(
        [tally[rates[0].errors].nonzero, *(tally[rate.errors].effective_bursts for rate in rates if rate.rare_bursts)]
    )


def point_key(point: Point) -> str:
    """The same text for points that differ only by rounding."""
    return json.dumps(rounded(point, 9), sort_keys=True)


def rounded(point: Point, decimals: int) -> dict[str, Any]:
    return {
        name: value if isinstance(value, str) else round(float(value), decimals) + 0.0 for name, value in point.items()
    }


def batch_seed(run_seed: int, key: str, batch: int) -> int:
    return int.from_bytes(hashlib.blake2b(f"{run_seed} {key} {batch}".encode(), digest_size=16).digest())


@dataclass(frozen=True)
class Task:
    """A range of one point's batches."""

    point: Point
    seed: int
    batches: range
    max_blocks: int

    def run(self, link: Sweepable) -> list[Tally]:
        """A point cannot end on a batch without errors, so such a batch is merged into the next."""
        size, key, tallies = link.batch_size, point_key(link.seed_point(self.point)), list[Tally]()
        for batch in self.batches:
            arrays = link.trial(link.batch_point(self.point, batch), batch_seed(self.seed, key, batch), size)
            tally = Tally.of(arrays, min(size, self.max_blocks - batch * size), link.paired)
            if tallies and tally.units == size and not any(sums.squares for sums in tallies[-1].sums.values()):
                tally = tallies.pop() + tally
            tallies.append(tally)
        return tallies


class Workers(Protocol):
    @property
    def count(self) -> int:
        """Of threads; a cluster may have none for a while."""

    @property
    def task_seconds(self) -> float:
        """Long enough that handing out tasks costs little."""

    def submit(self, task: Task) -> Future[list[Tally]]: ...

    def environments(self) -> list[dict[str, str]]:
        """Of other processes."""


class Threads:
    task_seconds = 0.05

    def __init__(self, link: Sweepable, count: int) -> None:
        self._link, self.count, self._executor = link, count, ThreadPoolExecutor(count)

    def submit(self, task: Task) -> Future[list[Tally]]:
        return self._executor.submit(task.run, self._link)

    def environments(self) -> list[dict[str, str]]:
        return []

    def close(self) -> None:
        self._executor.shutdown()


class Queue:
    """One point's tasks under way. Workers run ahead, but batches are counted in order, and the point ends on the
    first one that suffices."""

    def __init__(self, link: Sweepable, point: Point, progress: Progress, seed: int, stopping: Stopping) -> None:
        self._link, self.point, self.progress, self._seed, self._stopping = link, point, progress, seed, stopping
        self.pending: deque[Future[list[Tally]]] = deque()
        self._next, self._end = progress.batches, -(-stopping.max_blocks // link.batch_size)

    @property
    def fraction(self) -> float:
        return self._stopping.fraction(self._link, self.progress)

    def fill(self, workers: Workers, room: int, per_task: int) -> int:
        """Returns the room that is left."""
        while len(self.pending) < room and self._next < self._end and self.fraction < 1:
            batches = range(self._next, min(self._next + per_task, self._end))
            self.pending.append(workers.submit(Task(self.point, self._seed, batches, self._stopping.max_blocks)))
            self._next = batches.stop
        return room - len(self.pending)

    def count_next(self, seconds: float) -> None:
        size, batches, whole, remainder = self._link.batch_size, self.progress.batches, self.progress.whole, Tally()
        for tally in self.pending.popleft().result():
            if tally.units < size:
                remainder = tally
                break
            batches, whole = batches + tally.units // size, whole + tally
            if _errors_seen(self._link.rates, whole) >= self._stopping.min_errors:
                break
        self.progress = Progress(batches, whole, remainder, seconds)

    def cancel(self) -> None:
        while self.pending:
            self.pending.pop().cancel()


def run_queues(queues: Sequence[Queue], workers: Workers) -> Generator[Queue, None, None]:
    """Yields the point under way several times a second, and once with a `fraction` of 1 or more when it ends."""
    waiting = deque(queues)
    try:
        while waiting:
            yield from _finish_first(waiting, workers)
            waiting[0].cancel()
            yield waiting.popleft()
    finally:
        for queue in waiting:
            queue.cancel()


def _finish_first(waiting: Sequence[Queue], workers: Workers) -> Iterator[Queue]:
    first, began = waiting[0], time.perf_counter()
    start = first.progress
    while first.fraction < 1:
        yield first
        done, present, turn_began = first.progress.batches - start.batches, workers.count, time.perf_counter()
        count = max(1, present)
        pace = done / count / (time.perf_counter() - began + 1e-9)
        per_task, room = max(1, int(min(done / 4, workers.task_seconds * pace))), _TASKS_PER_WORKER * count
        for queue in waiting:  # later points take the room that this one cannot use
            if (room := queue.fill(workers, room, per_task if queue is first else 1)) <= 0:
                break
        if wait([first.pending[0]], _HEARTBEAT_SECONDS).done:
            first.count_next(start.seconds + time.perf_counter() - began)
        elif not present:  # a wait for workers is not the point's time
            began += time.perf_counter() - turn_began


def keep_freed_memory() -> None:
    """Stop glibc from handing each batch's arrays back to the kernel, which then faults every page in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**27)
        mallopt(mmap_threshold, 2**25)
