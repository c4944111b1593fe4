"""Time reading IQ files beside `numpy.fromfile`, from the page cache, and `perilune iq info` on a 20 GB file."""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import hil

COMPONENTS = 2**26
# What a user would write by hand to get the same complex64 samples.
BY_HAND = {
    "cf32": lambda path: np.fromfile(path, np.complex64),
    "cs16": lambda path: (np.fromfile(path, np.int16) * np.float32(2**-15)).view(np.complex64),
    "cu8": lambda path: ((np.fromfile(path, np.uint8) - np.float32(127.5)) / 127.5).view(np.complex64),
}


def best_seconds(function, *arguments, **options):
    return min(timeit.repeat(lambda: function(*arguments, **options), number=1, repeat=3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        samples = np.random.default_rng(0).random(COMPONENTS, np.float32).view(np.complex64)
        print("| Type | `hil.load(...).read()`, MS/s | NumPy, MS/s |\n|---|---|---|")
        for name, by_hand in BY_HAND.items():
            path = Path(folder) / f"samples.{name}"
            hil.save(samples, path)
            ours, theirs = (
                len(samples) / best_seconds(read, path) / 1e6 for read in (lambda p: hil.load(p).read(), by_hand)
            )
            print(f"| {name} | {ours:.0f} | {theirs:.0f} |", flush=True)
        with path.open("wb") as file:
            file.truncate(20 * 10**9)
        command = [sys.executable, "-m", "perilune", "iq", "info", path]
        print(f"\n`iq info` on 20 GB: {best_seconds(subprocess.run, command, check=True, capture_output=True):.2f} s")
