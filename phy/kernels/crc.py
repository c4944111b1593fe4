"""Polynomial division a byte at a time."""

import numpy as np

from phy.kernels.build import compiled


@compiled
def remainders(octets: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """The remainder of each row, in the top bits of a uint32."""
    for block in range(len(octets)):
        register = np.uint32(0)
        for octet in octets[block]:
            register = np.uint32(register << 8) ^ table[(register >> 24) ^ octet]
        out[block] = register
