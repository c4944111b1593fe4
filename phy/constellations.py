"""The named constellations, before normalisation. Point i carries the bits of i, most significant first."""

import functools
from collections.abc import Callable, Sequence

import numpy as np


def gray_pam(bits: int) -> np.ndarray:
    """One axis of the square QAM of TS 38.211 clause 5.1, which is also Sionna's."""
    levels = np.array([1.0, -1.0])
    for bit in range(1, bits):
        levels = np.concatenate([2**bit - levels, levels - 2**bit])
    return levels


def square(levels: np.ndarray) -> np.ndarray:
    """The product of two axes: I takes the first, third, … bits of a label and Q the others."""
    axis_bits = len(levels).bit_length() - 1
    digits = np.arange(len(levels) ** 2)[:, None] >> np.arange(2 * axis_bits)[::-1] & 1
    weights = 1 << np.arange(axis_bits)[::-1]
    return levels[digits[:, ::2] @ weights] + 1j * levels[digits[:, 1::2] @ weights]


def _qam(bits: int) -> np.ndarray:
    """With an odd number of bits, a Gray rectangle whose outer columns fold onto its top and bottom: a cross."""
    if bits % 2 == 0:
        return square(gray_pam(bits // 2))
    across, up = (axis.ravel() for axis in np.meshgrid(gray_pam(bits // 2 + 1), gray_pam(bits // 2), indexing="ij"))
    if bits == 3:
        return across + 1j * up
    unit, x, y = 2 ** (bits // 2 - 1), abs(across), abs(up)
    folded = np.where(y > unit, x - 2 * unit + 1j * (4 * unit - y), 4 * unit - x + 1j * (y + 2 * unit))
    quadrant = np.where(x > 3 * unit, folded, x + 1j * y)
    return np.sign(across) * quadrant.real + 1j * np.sign(up) * quadrant.imag


def _gray_psk(order: int) -> np.ndarray:
    steps = np.arange(order)
    return np.exp(2j * np.pi * np.argsort(steps ^ steps >> 1) / order)


def _rings(radii: list[float], rings: str, degrees: Sequence[float]) -> np.ndarray:
    return np.array([radii[int(ring)] for ring in rings.replace(" ", "")]) * np.exp(1j * np.radians(degrees))


# DVB-S2 (EN 302 307-1) labels, with the ring ratios of code rate 3/4.
def _apsk16() -> np.ndarray:
    degrees = [angle for first in (45, 15, 75, 45) for angle in (first, -first, 180 - first, first - 180)]
    return _rings([1, 2.85], "1111 1111 1111 0000", degrees)


def _apsk32() -> np.ndarray:
    degrees = [
        *(45, 75, -45, -75, 135, 105, -135, -105),
        *(22.5, 67.5, -45, -90, 135, 90, -157.5, -112.5),
        *(15, 45, -15, -45, 165, 135, -165, -135),
        *(0, 45, -22.5, -67.5, 157.5, 112.5, 180, -135),
    ]
    return _rings([1, 2.84, 5.27], "11111111 22222222 10101010 22222222", degrees)


NAMED: dict[str, Callable[[], np.ndarray]] = {
    "bpsk": lambda: gray_pam(1),
    "qpsk": lambda: square(gray_pam(1)),
    "8psk": lambda: _gray_psk(8),
    **{f"{2**bits}qam": functools.partial(_qam, bits) for bits in range(3, 13)},
    "16apsk": _apsk16,
    "32apsk": _apsk32,
}
