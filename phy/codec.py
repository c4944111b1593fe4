"""A code joined to a modulation: information bits to symbols and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phy.checks import as_rows, check_choice, check_number, settle
from phy.codes.base import Code, Uncoded
from phy.description import Described
from phy.modulation import DEMAPPINGS, Modulation
from phy.randomness import Seed


class BlockCodec(Described):
    code: Any
    modulation: Modulation

    @property
    def k(self) -> int:
        return int(self.code.k)

    @property
    def symbols(self) -> int:
        """Symbols in a block."""
        return int(-(-self.code.n // self.modulation.bits_per_symbol))


@dataclass(frozen=True)
class Codec(BlockCodec):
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

    @cached_property
    def _inverse_permutation(self) -> np.ndarray | None:
        return None if self.code.permutation is None else np.argsort(self.code.permutation)

    def encode(self, bits: ArrayLike) -> np.ndarray:
        """Bits (..., k) to complex64 symbols (..., symbols) of unit mean energy."""
        return self.modulation.map(self._coded(bits), interleave=True)

    def decode(self, symbols: ArrayLike, noise_variance: ArrayLike) -> np.ndarray:
        """Equalised symbols (..., symbols), and a variance that broadcasts against them, to bits (..., k)."""
        check_symbol_count(symbols, self.symbols)
        return self._decoded(self.modulation.demap(symbols, noise_variance, interleave=True, **self._demapper))

    def over_awgn(self, bits: ArrayLike, noise_variance: float, *, seed: Seed) -> np.ndarray:
        """Exactly `encode`, `add_noise` and `decode`, without the symbols' trips through memory."""
        check_number("noise_variance", noise_variance, 0)
        return self._decoded(self.modulation.over_awgn(self._coded(bits), noise_variance, seed=seed, **self._demapper))

    @property
    def _demapper(self) -> dict[str, Any]:
        return {"demapping": self.demapping, "dtype": self.code.llr_dtype}

    def _coded(self, bits: ArrayLike) -> np.ndarray:
        coded = self.code.encode(bits)
        return coded if self.code.permutation is None else coded.take(self.code.permutation, axis=-1)

    def _decoded(self, demapped: np.ndarray) -> np.ndarray:
        order = self._inverse_permutation
        demapped = demapped[..., : self.code.n] if order is None else demapped.take(order, axis=-1)
        rows, batch = as_rows("llr", demapped, demapped.dtype)
        return self.code._decode(rows).reshape(*batch, self.k)


def check_symbol_count(symbols: ArrayLike, count: int) -> None:
    if np.shape(symbols)[-1:] != (count,):
        raise ValueError(f"symbols must have shape (..., {count}); got {np.shape(symbols)}")
