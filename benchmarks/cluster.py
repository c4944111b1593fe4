"""What a task costs the sweep's client and Dask's scheduler, on loopback. Prints a Markdown table."""

import subprocess
import sys
import tempfile
import time
from collections import deque

import distributed
import numpy as np

import links
import perilune
import phy
from perilune.cluster import connected
from perilune.engine import Task

TASKS, IN_FLIGHT, WORKERS = 4000, 2000, 1000


class Nothing(links.Sweepable):
    rates = (links.Rate("fer", "lost", "frames", 1, burst=1),)
    batch_size = 1

    def describe(self):
        return {"type": "Nothing"}

    def trial(self, point, seed, size):
        return {"lost": np.zeros(size, int)}


def seconds_per_task(client):
    """Of the client's and the scheduler's processors, with as many tasks under way as 1,000 workers would have."""

    def clocks():
        return np.array([time.process_time(), client.run_on_scheduler(lambda: time.process_time())])

    with connected(Nothing(), client) as cluster:
        cluster.submit(Task({"p": 0}, 0, range(1), 1)).result()
        began, pending = clocks(), deque()
        for batch in range(TASKS):
            pending.append(cluster.submit(Task({"p": 0}, 0, range(batch, batch + 1), TASKS)))
            if len(pending) >= IN_FLIGHT:
                pending.popleft().result()
        for future in pending:
            future.result()
        return (clocks() - began) / TASKS


def blocks_per_second(**where):
    link = links.Coded(phy.LDPC(2304, 4608))
    perilune.sweep(link, ebn0_db=3, max_blocks=10_000, progress=False, **where)
    (row,) = perilune.sweep(link, ebn0_db=3, max_blocks=2e6, progress=False, **where).rows
    return row["blocks"] / row["seconds"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        dask, file = [sys.executable, "-m", "dask"], ["--scheduler-file", f"{folder}/scheduler.json"]
        local = ["--host", "127.0.0.1", "--no-dashboard", *file]
        commands = (
            [*dask, "scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", *local],
            [*dask, "worker", "--nworkers", "2", "--nthreads", "1", *local],
        )
        processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
        try:
            with distributed.Client(scheduler_file=file[1]) as client:
                client.wait_for_workers(2)
                print(f"| Part | ms for each task | Shortest task for {WORKERS:,} workers, s |\n|---|---|---|")
                for name, seconds in zip(("Client", "Scheduler"), seconds_per_task(client), strict=True):
                    print(f"| {name} | {1000 * seconds:.2f} | {WORKERS * seconds:.1f} |")
                ratio = blocks_per_second(scheduler=client) / blocks_per_second(workers=2)
                print(f"\nTwo worker processes run an LDPC link at {ratio:.0%} of two threads' speed.")
        finally:
            for process in reversed(processes):
                process.terminate()
                process.wait()
