"""A code joined to a modulation: information bits to symbols and back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from phy.checks import check_choice, settle
from phy.codes.base import Code, Uncoded
from phy.description import Described
from phy.modulation import DEMAPPINGS, Modulation


@dataclass(frozen=True)
class Codec(Described):
    """Bit-interleaved coded modulation, with the 5G bit interleaver between the code and the mapper.

    `demapping` defaults to "exact" under a code. Without one it defaults to "max-log", which picks the nearest
    point, as the closed forms assume.
    """

    code: Code
    modulation: Modulation
    demapping: str | None = None

    def __post_init__(self) -> None:
        if self.demapping is None:
            settle(self, demapping="max-log" if isinstance(self.code, Uncoded) else "exact")
        check_choice("demapping", self.demapping, DEMAPPINGS)

    @property
    def k(self) -> int:
        return self.code.k

    @property
    def symbols(self) -> int:
        """Symbols in a block."""
        return -(-self.code.n // self.modulation.bits_per_symbol)

    @cached_property
    def _inverse_permutation(self) -> np.ndarray | None:
        return None if self.code.permutation is None else np.argsort(self.code.permutation)

    def encode(self, bits: ArrayLike) -> np.ndarray:
        """Bits (..., k) to complex64 symbols (..., symbols) of unit mean energy."""
        coded = self.code.encode(bits)
        if self.code.permutation is not None:
            coded = coded.take(self.code.permutation, axis=-1)
        return self.modulation.map(coded, interleave=True)

    def decode(self, symbols: ArrayLike, noise_variance: ArrayLike) -> np.ndarray:
        """Equalised symbols (..., symbols), and a variance that broadcasts against them, to bits (..., k)."""
        check_symbol_count(symbols, self.symbols)
        hard = isinstance(self.code, Uncoded)
        demapped = self.modulation.demap(
            symbols, noise_variance, demapping=str(self.demapping), interleave=True, hard=hard
        )
        demapped = demapped[..., : self.code.n]
        if self._inverse_permutation is not None:
            demapped = demapped.take(self._inverse_permutation, axis=-1)
        return demapped if hard else self.code.decode(demapped)


def check_symbol_count(symbols: ArrayLike, count: int) -> None:
    if np.shape(symbols)[-1:] != (count,):
        raise ValueError(f"symbols must have shape (..., {count}); got {np.shape(symbols)}")
