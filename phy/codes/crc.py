"""The cyclic redundancy checks of TS 38.212 clause 5.1."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from phy.bits import as_bit_rows
from phy.checks import check_choice
from phy.kernels.crc import remainders

POLYNOMIALS = {"24A": 0x1864CFB, "24B": 0x1800063, "24C": 0x1B2B117, "16": 0x11021, "11": 0xE21, "6": 0x61}


def crc_length(kind: str) -> int:
    return POLYNOMIALS[kind].bit_length() - 1


@functools.cache
def _byte_table(kind: str) -> np.ndarray:
    polynomial = POLYNOMIALS[kind] << (32 - crc_length(kind))
    table = np.arange(256) << 24
    for _ in range(8):
        table = table << 1 ^ (table >> 31) * polynomial
    return table.astype(np.uint32)


def crc(bits: ArrayLike, kind: str = "24A") -> np.ndarray:
    """The parity bits (..., L) to append to `bits` (..., length). `kind`: 24A, 24B, 24C, 16, 11 or 6.

    >>> check = crc(np.unpackbits(np.frombuffer(b"123456789", np.uint8)), "16")
    >>> np.packbits(check).tobytes().hex()
    '31c3'
    """
    check_choice("kind", kind, POLYNOMIALS)
    rows, batch = as_bit_rows(bits)
    # The register starts at zero, so leading zeros change nothing.
    octets = np.packbits(np.hstack([np.zeros((len(rows), -rows.shape[1] % 8), np.uint8), rows]), axis=1)
    registers = np.empty(len(rows), np.uint32)
    remainders(octets, _byte_table(kind), registers)
    length = crc_length(kind)
    return (registers[:, None] >> np.arange(31, 31 - length, -1) & 1).astype(np.uint8).reshape(*batch, length)
