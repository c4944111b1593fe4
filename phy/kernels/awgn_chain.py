"""Mapping, noise and demapping a few blocks at a time, so that the symbols never leave the cache."""

import numpy as np

from phy.kernels.build import compiled
from phy.kernels.mapping import demap_block, map_block
from phy.kernels.noise import add_stream


@compiled
def through_awgn(
    sent: np.ndarray,
    points: np.ndarray,
    axes: int,
    axis_bits: int,
    exact: int,
    variance: np.float32,
    key: np.ndarray,
    symbols: np.ndarray,
    received: np.ndarray,
) -> None:
    """Planes of bits to planes of LLRs. `symbols` is flat scratch for a whole number of blocks and of noise groups."""
    size = sent.shape[2]
    group = len(symbols) // size
    for first in range(0, len(sent), group):
        blocks = min(group, len(sent) - first)
        for i in range(blocks):
            map_block(sent[first + i], points, axes, axis_bits, symbols[i * size : (i + 1) * size])
        add_stream(symbols, variance, key, first * size, symbols[: blocks * size])
        for i in range(blocks):
            demap_block(
                symbols[i * size : (i + 1) * size], variance, points, axes, axis_bits, exact, received[first + i]
            )
