"""Mapping bits to a constellation, and demapping to LLRs."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phy.bits import as_bit_rows
from phy.checks import as_rows, check_choice, settle
from phy.constellations import NAMED, square
from phy.description import Described
from phy.kernels.awgn_chain import through_awgn
from phy.kernels.build import aligned_zeros, constant, contiguous
from phy.kernels.mapping import demap_planes, map_planes
from phy.kernels.noise import NOISE_GROUP
from phy.randomness import Seed, stream_key

DEMAPPINGS = ("exact", "max-log")
MAX_POINTS = 4096
_CACHED_SYMBOLS = 2048


def point_table(points: np.ndarray) -> np.ndarray:
    return np.array([points.real, points.imag, abs(points) ** 2], np.float32)


@dataclass(frozen=True)
class Modulation(Described):
    """A constellation with unit mean energy, given by name or as 2^m points.

    Names: bpsk, qpsk, 8psk, 8qam to 4096qam in powers of two, 16apsk, 32apsk. Point i of a list carries the
    bits of i, most significant first; the list is scaled to unit mean energy.

    >>> qam = Modulation("16qam")
    >>> symbols = qam.map([0, 0, 1, 1, 1, 0, 0, 0])
    >>> (qam.demap(symbols, 0.1) > 0).astype(int)
    array([0, 0, 1, 1, 1, 0, 0, 0])
    """

    constellation: Any

    def __post_init__(self) -> None:
        if isinstance(self.constellation, str):
            name = re.sub(r"[-_ ]", "", self.constellation.lower())
            check_choice("modulation", name, NAMED)
            settle(self, constellation=name)
            return
        try:
            points = np.asarray(self.constellation, dtype=complex)
        except (TypeError, ValueError):
            raise TypeError(f"a modulation is a name or a list of complex points; got {self.constellation!r}") from None
        if points.ndim != 1 or not 2 <= points.size <= MAX_POINTS or points.size.bit_count() != 1:
            raise ValueError(f"a constellation is a list of 2, 4, 8, … {MAX_POINTS} points; got shape {points.shape}")
        if not np.isfinite(points).all() or len(np.unique(points)) < len(points):
            raise ValueError("constellation points must be finite and distinct")
        settle(self, constellation=tuple(points.tolist()))

    @classmethod
    def of(cls, modulation: Any) -> Modulation:
        """`modulation` itself, or the one that it names or lists."""
        return modulation if isinstance(modulation, cls) else cls(modulation)

    def __str__(self) -> str:
        return self.constellation.upper() if isinstance(self.constellation, str) else f"{len(self.points)} points"

    @cached_property
    def points(self) -> np.ndarray:
        """complex128 (2^m,), read-only."""
        given = self.constellation
        points = np.asarray(NAMED[given]() if isinstance(given, str) else given, dtype=complex)
        points /= np.sqrt(np.mean(abs(points) ** 2))
        points.flags.writeable = False
        return points

    @property
    def bits_per_symbol(self) -> int:
        return len(self.points).bit_length() - 1

    @cached_property
    def axis_levels(self) -> np.ndarray | None:
        """The amplitudes of one axis, if I and Q carry alternate bits on the same amplitudes."""
        if self.bits_per_symbol % 2:
            return None
        labels = square(np.arange(2 ** (self.bits_per_symbol // 2)))
        levels = self.points[labels.imag == 0].real
        return levels if np.allclose(square(levels), self.points, rtol=0, atol=1e-9) else None

    @cached_property
    def kernel_arguments(self) -> tuple[np.ndarray, int, int]:
        points, axes = (self.points, 1) if self.axis_levels is None else (self.axis_levels, 2)
        return point_table(points), constant(axes), constant(self.bits_per_symbol // axes)

    def map(self, bits: ArrayLike, *, interleave: bool = False) -> np.ndarray:
        """Bits (..., n) to complex64 symbols (..., ⌈n/m⌉). The first bits are sent again to fill the last symbol.

        A symbol takes m consecutive bits or, with `interleave`, one bit from each m-th of the block: the bit
        interleaver of TS 38.212 clause 5.4.2.2.
        """
        planes, batch = self._planes(bits, interleave)
        symbols = np.empty((len(planes), planes.shape[2]), np.complex64)
        map_planes(planes, *self.kernel_arguments, symbols)
        return symbols.reshape(*batch, planes.shape[2])

    def _planes(self, bits: ArrayLike, interleave: bool) -> tuple[np.ndarray, tuple[int, ...]]:
        rows, batch = as_bit_rows(bits)
        m, n = self.bits_per_symbol, rows.shape[1]
        count = -(-n // m)
        if n % m:
            rows = np.concatenate([rows, rows[:, np.arange(-n % m) % n]], axis=1)
        planes = rows.reshape(len(rows), m, count) if interleave else rows.reshape(len(rows), count, m).mT
        return np.ascontiguousarray(planes), batch

    def over_awgn(
        self, bits: ArrayLike, noise_variance: float, *, demapping: str, dtype: Any, seed: Seed
    ) -> np.ndarray:
        """Exactly `map`, `add_noise` and `demap` with the interleaver, in one pass."""
        planes, batch = self._planes(bits, interleave=True)
        size = planes.shape[2]
        group = NOISE_GROUP // math.gcd(NOISE_GROUP, size)
        group = min(group * max(1, _CACHED_SYMBOLS // (group * size)), max(1, len(planes)))
        received, exact = np.empty(planes.shape, dtype), constant(demapping == "exact")
        scratch = aligned_zeros(group * size, np.complex64)
        through_awgn(
            planes, *self.kernel_arguments, exact, np.float32(noise_variance), stream_key(seed), scratch, received
        )
        return received.reshape(*batch, self.bits_per_symbol * size)

    def demap(
        self,
        symbols: ArrayLike,
        noise_variance: ArrayLike,
        *,
        demapping: str = "exact",
        interleave: bool = False,
        dtype: Any = np.float32,
    ) -> np.ndarray:
        """Equalised symbols (..., s) to LLRs log p(1)/p(0), (..., s·m); with `dtype` uint8, to decided bits.

        `noise_variance` counts I and Q together and broadcasts against `symbols`. With weights
        exp(−|y − p|² / variance), "exact" sums over the points on each side of a bit and "max-log" keeps the largest.
        """
        check_choice("demapping", demapping, DEMAPPINGS)
        check_choice("dtype", np.dtype(dtype).name, ("float32", "uint8", "int8"))
        rows, batch = as_rows("symbols", symbols, np.complex64)
        m, count = self.bits_per_symbol, rows.shape[1]
        variance = np.asarray(noise_variance, np.float32)
        if not variance.min(initial=0) >= 0:
            raise ValueError("noise_variance must not be negative or NaN")
        if variance.shape[-1:] in ((), (1,)):
            variance = np.broadcast_to(variance, (*batch, 1)).flatten()
        elif variance.shape != (*batch, count):
            variance = np.broadcast_to(variance, (*batch, count)).reshape(rows.shape)
        else:
            variance = variance.reshape(rows.shape)
        planes = np.empty((len(rows), m, count), dtype)
        exact = constant(demapping == "exact")
        if not demap_planes(rows, contiguous(variance, np.float32), *self.kernel_arguments, exact, planes):
            raise ValueError("symbols must be finite; mark an erased one with an infinite noise_variance")
        return (planes if interleave else planes.mT).reshape(*batch, m * count)
