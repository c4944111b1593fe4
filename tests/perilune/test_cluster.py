"""A real scheduler and worker processes, on loopback."""

import asyncio
import functools
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import dask
import distributed
import pytest

import links
import perilune
import phy
import semantic
from perilune import blueprint, cluster, engine
from perilune.cli import main
from perilune.tally import Progress

LINK = links.Coded(phy.LDPC(256, 512))
LONG = "ber --code ldpc:256,512 --ebn0 3.5 --min-errors 1e6 --max-blocks 3e6".split()


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50, "memory_limit": 0}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counts(curve):
    timed = ("seconds", "run_time_s")
    return [{name: repr(value) for name, value in row.items() if not name.endswith(timed)} for row in curve.rows]


def blocks_saved(folder):
    record = Path(folder, "run.json")
    return (
        sum(x["progress"]["whole"]["units"] for x in json.loads(record.read_text())["points"]) if record.exists() else 0
    )


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("local")
    assert main([*LONG, "--out", str(out)]) == 0
    return counts(perilune.load(out))


@pytest.mark.parametrize("link", [LINK, links.Coded(None, "16qam", phy.Rayleigh(fading="block"))], ids=str)
def test_counts_equal_the_local_ones(client, link, caplog):
    options = {"ebn0_db": [1, 3, 5], "min_errors": 30, "max_blocks": 50_001, "progress": False}
    assert counts(perilune.sweep(link, scheduler=client, **options)) == counts(perilune.sweep(link, **options))
    assert not [record for record in caplog.records if record.name == "asyncio" and record.levelname == "ERROR"]


def test_killing_a_worker_changes_no_count(client, long_run):
    def kill():
        wait_for(lambda: blocks_saved("run"))
        killed_at.append(blocks_saved("run"))
        os.kill(next(iter(client.cluster.workers.values())).pid, signal.SIGKILL)

    killed_at, killer = [], threading.Thread(target=kill)
    killer.start()
    assert main([*LONG, "--scheduler", client.scheduler.address, "--out", "run"]) == 0
    killer.join()
    assert killed_at[0] < blocks_saved("run")
    assert counts(perilune.load("run")) == long_run


def test_a_killed_client_resumes_where_it_was(client, long_run):
    command = [*LONG, "--scheduler", client.scheduler.address, "--out", "run"]
    with subprocess.Popen([sys.executable, "-m", "perilune", *command], stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: blocks_saved("run"))
        process.kill()
    saved = blocks_saved("run")
    assert 0 < saved < 3e6
    assert main([*command, "--max-blocks", "1"]) == 0
    assert blocks_saved("run") == saved
    assert main(command) == 0
    assert counts(perilune.load("run")) == long_run


def test_pictures_and_landings_equal_the_local_ones(client, photograph):
    Path("photos").mkdir()
    for index in range(3):
        semantic.save_picture(photograph[100 * index : 100 * index + 48, 200:264], f"photos/{index}.png")
    options = {"scheme": "semantic,jpeg+ldpc:qpsk:1/2", "snr_db": [0, 10], "draws": 2, "progress": False}
    link = links.Direct(phy.Rayleigh(fading="block"), ratio=1 / 6)
    remote, local = (perilune.evaluate(link, "photos", scheduler=at, **options) for at in (client, None))
    assert remote["psnr_db"] == pytest.approx(local["psnr_db"], abs=1e-3)
    remote, local = (
        perilune.land(scheme="thumbnail", episodes=1, scheduler=at, progress=False) for at in (client, None)
    )
    assert remote["reward"] == pytest.approx(local["reward"], abs=1e-3)


def test_waiting_for_a_first_worker_is_not_the_points_time(monkeypatch):
    clock, answer = itertools.count(), Future()
    monkeypatch.setattr(engine, "time", SimpleNamespace(perf_counter=lambda: next(clock) * 1e-6 + 1000 * waits))
    queue = engine.Queue(LINK, LINK.point(ebn0_db=1), Progress(), 0, engine.Stopping(1, 1, None))
    workers, waits = SimpleNamespace(count=0, task_seconds=1, submit=lambda task: answer), 0

    def waited(futures, seconds):
        nonlocal waits
        if waits == 3:
            answer.set_result(engine.Task(queue.point, 0, range(1), 1).run(LINK))
        waits += not answer.done()
        return SimpleNamespace(done=answer.done())

    monkeypatch.setattr(engine, "wait", waited)
    list(engine.run_queues([queue], workers))
    assert (waits, queue.progress.tally.units) == (3, 1)
    assert queue.progress.seconds < 1


def test_a_result_that_cannot_be_fetched_ends_the_sweep_with_advice(client, monkeypatch):
    async def dropped(*_, **__):
        raise distributed.comm.CommClosedError

    monkeypatch.setattr(client, "_gather", dropped)
    with pytest.raises(ValueError, match="the same command to resume"):
        perilune.sweep(LINK, ebn0_db=1, scheduler=client, progress=False)


def test_a_blueprint_has_nothing_that_was_cached():
    link = links.Coded(phy.LDPC(256, 512), "16qam", phy.NTNTDL(), csi="ls")
    fresh, errors = blueprint.blueprint_of(link), link.trial({"snr_db": 7}, 0, 20)["bit_errors"]
    assert len(blueprint.blueprint_of(link)) == pytest.approx(len(fresh), abs=100)
    assert blueprint.built(fresh).trial({"snr_db": 7}, 0, 20)["bit_errors"].tolist() == errors.tolist()


def test_a_scheduler_that_is_not_there_is_named(capsys, monkeypatch):
    monkeypatch.setattr("perilune.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert main(f"ber --ebn0 1 --scheduler 127.0.0.1:{deaf.getsockname()[1]} --out run".split()) == 2
    assert "no Dask scheduler answers" in capsys.readouterr().err
    assert not Path("run").exists()


def test_fit_takes_a_distribution_strategy():
    script = """
import numpy as np, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import links, phy, semantic
pictures = np.broadcast_to(np.linspace(0, 0.3, 16, dtype=np.float32)[:, None], (64, 16, 16, 3))
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    model = links.Direct(phy.Rayleigh(), preset="deepjscc", snr_db=(5, 15), ratio=1 / 12)
    model.compile(optimizer="adam")
first, *_, last = model.fit(pictures, batch_size=8, epochs=4, verbose=0).history["psnr"]
assert last > first + 3, (first, last)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_manuals_slurm_function_gives_the_local_counts(tmp_path, monkeypatch):
    """This `sbatch` runs a job's script here."""
    for name, script in (
        ("sbatch", 'setsid bash -c "$(cat "$1")" >job.log 2>&1 & echo $!'),
        ("scancel", 'kill -- "-$1"'),
    ):
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    manual, namespace = (Path(__file__).parents[2] / "docs/clusters.md").read_text(), {"perilune": perilune}
    exec(manual.partition("## SLURM")[2].split("```")[1].removeprefix("python"), namespace)
    on_loopback = {
        "jobqueue.slurm.scheduler-options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
        "jobqueue.slurm.worker-extra-args": ["--host 127.0.0.1", "--no-dashboard", "--dashboard-address 127.0.0.1:0"],
    }
    curves = []
    with dask.config.set(on_loopback):  # in a thread, since a sweep without workers waits for ever
        sweep = functools.partial(namespace["sweep_on_slurm"], LINK, 1, ebn0_db=[1, 2])
        threading.Thread(target=lambda: curves.append(sweep()), daemon=True).start()
        wait_for(lambda: curves)
    assert counts(curves[0]) == counts(perilune.sweep(LINK, ebn0_db=[1, 2]))


def test_cancelling_a_task_whose_result_is_being_fetched_harms_no_other(client, monkeypatch):
    monkeypatch.setattr(client, "_gather_semaphore", gate := asyncio.Semaphore(0))
    with cluster.connected(LINK, client) as workers:
        first, second = (workers.submit(engine.Task(LINK.point(ebn0_db=1), seed, range(1), 5)) for seed in (0, 1))
        wait_for(lambda: len(client._gather_keys or ()) == 2)
        assert first.cancel()
        client.sync(asyncio.sleep, 0.1)
        client.loop.add_callback(gate.release)
        assert second.result(120)[0].units == 5
