"""Running one point on several workers, with a result that does not depend on them."""

import ctypes
import hashlib
import json
import platform
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, replace
from typing import Any

from links import Rate, Sweepable
from links.sweepable import Point
from perilune.tally import Progress, Tally

_TASK_SECONDS = 0.05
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


def run_point(
    link: Sweepable,
    point: Point,
    progress: Progress,
    *,
    seed: int,
    stopping: Stopping,
    executor: Executor,
    workers: int,
) -> Generator[Progress, None, None]:
    """Continue from `progress`, yielding several times a second; the last value is the finished point.

    Workers run ahead, but batches are counted in order and the point ends on the first one that suffices.
    """
    size, key, finished = link.batch_size, point_key(link.seed_point(point)), threading.Event()
    last_batch = (stopping.max_blocks - 1) // size

    def run(batches: range) -> list[Tally]:
        tallies = []
        for batch in batches:
            if finished.is_set():
                break
            arrays = link.trial(link.batch_point(point, batch), batch_seed(seed, key, batch), size)
            tallies.append(Tally.of(arrays, min(size, stopping.max_blocks - batch * size), link.paired))
        return tallies

    pending: deque[Future[list[Tally]]] = deque()
    began, first_batch, next_batch, earlier_seconds = (
        time.perf_counter(),
        progress.batches,
        progress.batches,
        progress.seconds,
    )
    try:
        while stopping.fraction(link, progress) < 1:
            done = progress.batches - first_batch
            per_task = max(1, int(min(done / 4, _TASK_SECONDS * done / workers / (time.perf_counter() - began + 1e-9))))
            while len(pending) < _TASKS_PER_WORKER * workers and next_batch <= last_batch:
                batches = range(next_batch, min(next_batch + per_task, last_batch + 1))
                pending.append(executor.submit(run, batches))
                next_batch = batches.stop
            if wait([pending[0]], _HEARTBEAT_SECONDS).done:
                progress = _count(link, progress, pending.popleft().result(), stopping)
                progress = replace(progress, seconds=earlier_seconds + time.perf_counter() - began)
            yield progress
    finally:
        finished.set()


def _count(link: Sweepable, progress: Progress, tallies: list[Tally], stopping: Stopping) -> Progress:
    size, rates = link.batch_size, link.rates
    batches, whole = progress.batches, progress.whole
    for tally in tallies:
        if tally.units < size:
            return Progress(batches, whole, tally)
        batches, whole = batches + 1, whole + tally
        if _errors_seen(rates, whole) >= stopping.min_errors:
            break
    return Progress(batches, whole)


def keep_freed_memory() -> None:
    """Stop glibc from handing each batch's arrays back to the kernel, which then faults every page in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**27)
        mallopt(mmap_threshold, 2**25)
