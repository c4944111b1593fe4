"""What a receiver has of a batch of blocks before it equalises."""

from typing import NamedTuple

import numpy as np

from phy.kernels.fading import add_faded


class Observation(NamedTuple):
    """complex64 arrays that start with (blocks, antennas)."""

    received: np.ndarray  # (..., symbols or more)
    gains: np.ndarray  # the true channel: one gain per antenna, or (..., symbols or more)
    pilots: np.ndarray | None = None  # received over sent: (..., pilot rows, columns)


def fade(symbols: np.ndarray, gains: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Add gains · symbols to `noise`, in place."""
    add_faded(symbols, gains, noise)
    return noise
