"""What a receiver has of a batch of blocks before it equalises."""

from typing import NamedTuple

import numpy as np


class Observation(NamedTuple):
    """complex64 arrays that start with (blocks, antennas)."""

    received: np.ndarray  # (..., symbols or more)
    gains: np.ndarray  # the true channel: one gain per antenna, or (..., symbols or more)
    pilots: np.ndarray | None = None  # received over sent: (..., pilot rows, columns)


def other_traffic(symbols: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """What the rest of the grid carries: independent symbols from the same alphabet as `symbols`."""
    pool = np.concatenate([symbols, -symbols], axis=None)
    return pool.take(rng.integers(pool.size, size=shape, dtype=np.int32))
