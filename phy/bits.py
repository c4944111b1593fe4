"""Bits are uint8 arrays of zeros and ones, batch first."""

import numpy as np
from numpy.typing import ArrayLike

from phy.checks import as_rows
from phy.kernels.counting import count_differences


def as_bit_rows(bits: ArrayLike, length: int | None = None) -> tuple[np.ndarray, tuple[int, ...]]:
    """`as_rows` for bits, which may come as any numeric type."""
    array = np.asarray(bits)
    binary = array.max(initial=0) <= 1 if array.dtype == np.uint8 else np.all((array == 0) | (array == 1))
    if not binary:
        raise ValueError("bits must be 0 or 1; unpack bytes with numpy.unpackbits")
    return as_rows("bits", array.astype(np.uint8, copy=False), np.uint8, length)


def count_bit_errors(sent: ArrayLike, decoded: ArrayLike) -> np.ndarray:
    """How many bits differ in each block: two arrays (..., k) give int64 (...).

    >>> count_bit_errors([[0, 1, 1], [0, 0, 0]], [[0, 1, 1], [1, 0, 1]])
    array([0, 2])
    """
    if np.shape(sent) != np.shape(decoded):
        raise ValueError(f"sent and decoded bits differ in shape: {np.shape(sent)} and {np.shape(decoded)}")
    rows, batch = as_bit_rows(sent)
    errors = np.empty(len(rows), np.int64)
    count_differences(rows, as_bit_rows(decoded)[0], errors)
    return errors.reshape(batch)
