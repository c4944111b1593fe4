"""Time the whole FA-IM chain beside vectorised NumPy, both on all cores. Prints a Markdown table."""

import itertools
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import links
import perilune
import phy
from phy.cores import usable_cores

SNR_DB, ANTENNAS, ACTIVE, PATHS, WIDTH = 10, 8, 4, 10, 2
SECONDS, ROUNDS = 1.0, 3


def numpy_chain(ports, modulation, slots, selection):
    """A function from a seed to (slots, index errors): batched determinants, then ML by one matrix product.

    It works in single precision (NumPy takes determinants in double), on minors of one Gram matrix, and in batches
    that fit the cache.
    """
    points = phy.Modulation(modulation).points.astype(np.complex64)
    sets = np.array(list(itertools.combinations(range(ports), ACTIVE)))
    if selection == "fixed":
        sets = np.linspace(0, ports - 1, ACTIVE).round().astype(int)[None]
    draws = max(1, min(2**15 // len(sets), 2**20 // (slots * ACTIVE * len(points))))

    def run(seed):
        rng = np.random.default_rng(seed)

        def normal(*shape):
            return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] * 0.5**0.5

        leaving, arriving = np.sin(np.pi * (rng.random((2, draws, 1, PATHS), np.float32) - 0.5))
        a_t = np.exp(2j * np.pi * WIDTH / (ports - 1) * np.arange(ports, dtype=np.float32)[:, None] * leaving)
        a_r = np.exp(1j * np.pi * np.arange(ANTENNAS, dtype=np.float32)[:, None] * arriving)
        channels = (a_r * normal(draws, 1, PATHS) / PATHS**0.5) @ a_t.conj().mT
        gram = np.eye(ports, dtype=np.float32) + channels.conj().mT @ channels / ACTIVE
        best = sets[np.linalg.det(gram[:, sets[:, :, None], sets[:, None]]).real.argmax(axis=1)]
        chosen = np.take_along_axis(channels, best[:, None], axis=2).mT
        words = np.ascontiguousarray((chosen[:, :, None] * points[:, None]).reshape(draws, -1, ANTENNAS))
        sent = rng.integers(words.shape[1], size=(draws, slots))
        received = words[np.arange(draws)[:, None], sent] + normal(draws, slots, ANTENNAS) * 10 ** (-SNR_DB / 20)
        closeness = received.view(np.float32) @ words.view(np.float32).mT
        closeness -= (abs(words) ** 2).sum(axis=2)[:, None] / 2
        return draws * slots, np.count_nonzero(closeness.argmax(axis=2) // len(points) != sent // len(points))

    return run


def numpy_speed(run, first_seed):
    def keep_running(seeds):
        return [run(seed) for seed in itertools.takewhile(lambda _: time.perf_counter() < began + SECONDS, seeds)]

    began, cores = time.perf_counter(), usable_cores()
    with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        parts = pool.map(keep_running, (itertools.count(first_seed + core, cores) for core in range(cores)))
        slots, errors = np.concatenate(list(parts)).sum(axis=0)
    return slots / (time.perf_counter() - began), errors / slots


def our_speed(link, seed):
    curve = perilune.sweep(
        link, snr_db=SNR_DB, min_errors=10**12, max_blocks=10**12, max_seconds=SECONDS, seed=seed, progress=False
    )
    return curve["slots"][0] / curve["seconds"][0], curve["index_error_rate"][0]


def fluid(ports, modulation, slots, selection):
    channel = phy.GeometricPorts(phy.Aperture.grid(ports, width=WIDTH), receiver=ANTENNAS, paths=PATHS)
    return links.IndexModulated(None, modulation, phy.PortAir(channel, active=ACTIVE, selection=selection), slots=slots)


if __name__ == "__main__":
    print(
        "| Ports | QAM | Slots a draw | Selection | Slots/s | Index errors | NumPy, slots/s | Index errors | Ratio |"
        + "\n"
        + "|---" * 9
        + "|"
    )
    for case in (
        (16, "64qam", 500, "exhaustive"),
        (16, "64qam", 1, "exhaustive"),
        (16, "64qam", 500, "fixed"),
        (16, "256qam", 500, "exhaustive"),
        (16, "4096qam", 500, "exhaustive"),
        (64, "64qam", 500, "exhaustive"),
        (64, "64qam", 1, "exhaustive"),
    ):
        rounds = [
            (our_speed(fluid(*case), seed), numpy_speed(numpy_chain(*case), seed * 10**6)) for seed in range(ROUNDS)
        ]
        ours, theirs = np.max(rounds, axis=0)[:, 0]
        rates = np.mean(rounds, axis=0)[:, 1]
        cells = (
            case[0],
            case[1][:-3],
            *case[2:],
            f"{ours:,.0f}",
            f"{rates[0]:.3f}",
            f"{theirs:,.0f}",
            f"{rates[1]:.3f}",
            f"{ours / theirs:.0f}×",
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    print("\n| Link | Slots/s |\n|---|---|")
    for link in (
        fluid(64, "64qam", 1, "greedy"),
        links.IndexModulated(phy.LDPC(4000, 8000), "64qam"),
        links.IndexModulated(None, "16qam", phy.PortAir(phy.IndependentPorts()), slots=1),
        links.IndexModulated(None, "16qam", phy.SubcarrierAir(phy.NTNTDL())),
    ):
        print(
            f"| {link}; {link.slots} a draw | {max(our_speed(link, seed)[0] for seed in range(ROUNDS)):,.0f} |",
            flush=True,
        )

    with tempfile.TemporaryDirectory() as folder:
        scenario, began = Path(__file__).parents[1] / "examples" / "fa_im_figure_5.toml", time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "perilune", "ber", scenario, "--out", folder], check=True, capture_output=True
        )
        print(f"\n`perilune ber examples/{scenario.name}`: {time.perf_counter() - began:.1f} s")
