"""A sweep's tasks on Dask distributed."""

import asyncio
import functools
import logging
import math
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import Client, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from links import Sweepable
from perilune.blueprint import blueprint_of, built
from perilune.engine import Task
from perilune.record import environment
from perilune.tally import Tally

CONNECT_SECONDS = 10
# Several times what a task costs the client or the scheduler; see benchmarks/cluster.py.
_TASK_SECONDS_PER_WORKER = 0.005
_MIN_TASK_SECONDS = 0.25
_RECOUNT_SECONDS = 1.0


def _run(task: Task, blueprint: bytes) -> list[Tally]:
    return task.run(built(blueprint))


async def _fetched(remote: Any) -> list[Tally]:
    """Dask's own executor would never finish its future if the connection dropped here."""
    fetching = asyncio.ensure_future(remote)
    fetching.add_done_callback(lambda done: done.cancelled() or done.exception())  # or asyncio would log it
    try:
        return await asyncio.shield(fetching)  # Dask fetches results together, so cancelling one would cancel all
    finally:
        if not remote.done():
            remote.release()


class Cluster:
    """Workers may come and go. Dask reruns a lost task, and the sweep counts each one's result once."""

    def __init__(self, link: Sweepable, client: Any) -> None:
        self._client, self._counted, self._counted_at = client, 1, -math.inf
        # As a task's result and not as scattered data, it outlives the workers that hold it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._blueprint = client.submit(functools.partial(bytes, blueprint_of(link)), pure=False)

    @property
    def count(self) -> int:
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            before, self._counted = self._counted, sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
            if before and not self._counted:
                print("Waiting for the scheduler to have workers", file=sys.stderr)
        return self._counted

    @property
    def task_seconds(self) -> float:
        return max(_MIN_TASK_SECONDS, _TASK_SECONDS_PER_WORKER * self.count)

    def submit(self, task: Task) -> Future[list[Tally]]:
        remote = self._client.submit(functools.partial(_run, task), self._blueprint, pure=False)
        return asyncio.run_coroutine_threadsafe(_fetched(remote), self._client.loop.asyncio_loop)

    def environments(self) -> list[dict[str, str]]:
        return list(self._client.run(environment, on_error="ignore").values())


@contextmanager
def connected(link: Sweepable, scheduler: Any) -> Iterator[Cluster]:
    """`scheduler` is an address, or a client, which stays open."""
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            for logger in map(logging.getLogger, ("distributed.client", "tornado.application")):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)  # they print a traceback for every task of a lost connection
            try:
                scheduler = stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
            except (OSError, ValueError) as error:
                raise ValueError(f"no Dask scheduler answers at {scheduler!r:.80}; give tcp://HOST:PORT") from error
        elif not isinstance(scheduler, Client):
            raise TypeError(f"scheduler must be an address or a distributed.Client; got {scheduler!r:.80}")
        try:
            yield Cluster(link, scheduler)
        except KilledWorker as error:
            raise ValueError("one task killed every worker that tried it; give the workers more memory") from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise ValueError("the connection to the scheduler was lost; run the same command to resume") from error
