"""Several users' blocks on the same symbols, at different powers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from phy.checks import check_number, settle, whole
from phy.codec import Codec
from phy.description import Described
from phy.payload import PayloadCodec

MAX_USERS = 8


def checked_powers(powers: Sequence[float]) -> tuple[float, ...]:
    if np.ndim(powers) != 1 or not 2 <= len(powers) <= MAX_USERS:
        raise ValueError(f"powers has a share for each of 2 to {MAX_USERS} users; got {powers!r}")
    for power in powers:
        check_number("a user's share of the power", power, 1e-9, 1)
    if not math.isclose(sum(powers), 1, abs_tol=1e-6):
        raise ValueError(f"the users' shares of the power must add up to 1; got {sum(powers):g}")
    return tuple(map(float, powers))


def cancellation_order(powers: Sequence[float], user: int) -> list[int]:
    """The users that `user` decodes, strongest first and itself last."""
    order = sorted(range(len(powers)), key=lambda other: -powers[other])
    return order[: order.index(whole("user", user, 0, len(powers) - 1)) + 1]


@dataclass(frozen=True)
class Superposition(Described):
    """x = Σ √powers[u] · xᵤ, received by successive interference cancellation. Users count from 0.

    A user decodes each stronger one, taking those still left for Gaussian noise, encodes it again and subtracts it,
    rightly or not.

    >>> import phy
    >>> noma = Superposition(phy.Codec(phy.Uncoded(4), phy.Modulation("qpsk")), [0.9, 0.1])
    >>> noma.decode(noma.encode([[0, 0, 1, 1], [1, 0, 1, 0]]), 0.001, user=1)
    array([1, 0, 1, 0], dtype=uint8)
    """

    codec: Codec | PayloadCodec
    powers: Sequence[float]

    def __post_init__(self) -> None:
        settle(self, powers=checked_powers(self.powers))

    def encode(self, bits: ArrayLike) -> np.ndarray:
        """Bits (..., users, k) to symbols (..., symbols) of unit mean energy."""
        if np.shape(bits)[-2:-1] != (len(self.powers),):
            raise ValueError(f"bits must have shape (..., {len(self.powers)}, {self.codec.k}); got {np.shape(bits)}")
        return (self.codec.encode(bits) * np.sqrt(self.powers, dtype=np.float32)[:, None]).sum(axis=-2)

    def decode(self, symbols: ArrayLike, noise_variance: ArrayLike, *, user: int) -> np.ndarray:
        """What one user's receiver makes of its own equalised symbols: its bits (..., k)."""
        rest, left, variance = np.asarray(symbols, np.complex64), 1.0, np.asarray(noise_variance, np.float32)
        crowding = 1 if self.codec.modulation.points.imag.any() else 2  # real symbols put all their power on one axis
        for layer in cancellation_order(self.powers, user):
            power, left = self.powers[layer], max(0.0, left - self.powers[layer])
            bits = self.codec.decode(rest * power**-0.5, (variance + crowding * left) / power)
            rest = rest if layer == user else rest - self.codec.encode(bits) * power**0.5
        return bits
