"""What every code offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import final

import numpy as np
from numpy.typing import ArrayLike

from phy.bits import as_bit_rows
from phy.checks import as_rows, settle, whole
from phy.description import Described

MAX_BLOCK_BITS = 10_000_000


class Code(Described, ABC):
    """A block code with `k` information bits and `n` coded bits."""

    k: int
    n: int

    @property
    def rate(self) -> float:
        return self.k / self.n

    @property
    def permutation(self) -> np.ndarray | None:
        """The order in which a `Codec` hands coded bits to the bit interleaver, if not their own."""
        return None

    @property
    def llr_dtype(self) -> type:
        """The least that `_decode` needs of a demapper: float32 LLRs, int8 ones in eighths, or uint8 decisions."""
        return np.float32

    def encode(self, bits: ArrayLike) -> np.ndarray:
        """Information bits (..., k) to coded bits (..., n), uint8."""
        rows, batch = as_bit_rows(bits, self.k)
        return self._encode(rows).reshape(*batch, self.n)

    def decode(self, llr: ArrayLike) -> np.ndarray:
        """LLRs log p(1)/p(0), (..., n), to information bits (..., k), uint8. NaN is an error."""
        rows, batch = as_rows("llr", llr, np.float32, self.n)
        return self._decode(rows).reshape(*batch, self.k)

    @abstractmethod
    def _encode(self, bits: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _decode(self, llr: np.ndarray) -> np.ndarray: ...


def refuse_nan(found: object) -> None:
    if found:
        raise ValueError("the LLRs hold NaN; check the noise variance and the equaliser that made them")


@final
@dataclass(frozen=True)
class Uncoded(Code):
    """No code. A block is `k` bits; the default fills whole symbols of every named modulation."""

    k: int = 1200

    def __post_init__(self) -> None:
        k = whole("k", self.k, 1, MAX_BLOCK_BITS)
        settle(self, k=k, n=k)

    def __str__(self) -> str:
        return "uncoded"

    @property
    def llr_dtype(self) -> type:
        return np.uint8

    def _encode(self, bits: np.ndarray) -> np.ndarray:
        return bits

    def _decode(self, llr: np.ndarray) -> np.ndarray:
        if llr.dtype == np.uint8:
            return llr
        refuse_nan(np.isnan(llr).any())
        return (llr > 0).view(np.uint8)
