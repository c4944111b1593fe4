"""A code on slots of any number of bits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phy.codec import Codec
from phy.codes.base import Code
from phy.modulation import Modulation
from phy.payload import Payload, PayloadCodec


@dataclass(frozen=True)
class SlotCodec:
    """As the 5G bit interleaver does, it gives each code block's first bits the first place in the slots."""

    code: Any  # a `Code` or a `Payload`
    bits_per_slot: int

    def __post_init__(self) -> None:
        if not isinstance(self.code, Code | Payload):
            raise TypeError(f"code must be None or a code from phy, such as phy.LDPC(2304, 4608); got {self.code!r}")

    @cached_property
    def binary(self) -> Codec | PayloadCodec:
        """The code on BPSK, whose symbols stand for bits and LLRs."""
        return (PayloadCodec if isinstance(self.code, Payload) else Codec)(self.code, Modulation("bpsk"), "exact")

    @property
    def slots(self) -> int:
        return int(-(-self.code.n // self.bits_per_slot))

    @cached_property
    def _order(self) -> tuple[np.ndarray, np.ndarray]:
        """The coded bit in each place, and each coded bit's place. The first bits are sent again to fill up."""
        order = np.argsort(np.arange(self.code.n) * getattr(self.binary, "blocks", 1) % self.code.n, kind="stable")
        return np.resize(order, self.slots * self.bits_per_slot), np.argsort(order)

    def encode(self, bits: ArrayLike) -> np.ndarray:
        """Bits (..., k) to bits (..., slots, bits_per_slot)."""
        coded = (self.binary.encode(bits).real < 0).view(np.uint8).take(self._order[0], axis=-1)
        return coded.reshape(*coded.shape[:-1], self.bits_per_slot, self.slots).mT

    def as_binary(self, llr: np.ndarray) -> tuple[np.ndarray, float]:
        """LLRs (..., slots, bits_per_slot) as the symbols and the noise variance that `binary` takes."""
        return llr.mT.reshape(*llr.shape[:-2], -1).take(self._order[1], axis=-1) * np.complex64(-1), 4.0

    def decode(self, llr: np.ndarray) -> np.ndarray:
        return self.binary.decode(*self.as_binary(llr))
