"""A payload of any length: CRC, segmentation, LDPC and mapping, after TS 38.212 clauses 7.2 and 5.2.2."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from phy.bits import as_bit_rows
from phy.checks import check_choice, settle, whole
from phy.codec import BlockCodec, Codec, check_symbol_count
from phy.codes.base_graph import MAX_K, standard_base_graph
from phy.codes.crc import crc, crc_length
from phy.codes.ldpc import DEFAULT_ITERATIONS, LDPC, MAX_ITERATIONS, ldpc_label
from phy.codes.ldpc_plans import DECODERS
from phy.description import Described
from phy.modulation import Modulation

MAX_PAYLOAD_BITS = 2**30
_BLOCK_CRC = "24B"


@dataclass(frozen=True)
class Payload(Described):
    """A 5G transport block: `k` payload bits, with their CRCs, in `n` coded bits."""

    k: int
    n: int
    _: KW_ONLY
    decoder: str = "layered"
    iterations: int = DEFAULT_ITERATIONS

    def __post_init__(self) -> None:
        check_choice("decoder", self.decoder, DECODERS)
        k, n = whole("k", self.k, 1, MAX_PAYLOAD_BITS), whole("n", self.n, 1, MAX_PAYLOAD_BITS)
        settle(self, k=k, n=n, iterations=whole("iterations", self.iterations, 1, MAX_ITERATIONS))

    def __str__(self) -> str:
        return f"CRC+{ldpc_label(self.k, self.n, self.decoder, self.iterations)}"


class Received(NamedTuple):
    bits: np.ndarray  # (..., k)
    intact: np.ndarray  # (...): every CRC holds
    intact_blocks: np.ndarray  # (..., code blocks)


@dataclass(frozen=True)
class PayloadCodec(BlockCodec):
    """A `Payload` on a modulation, with the same `encode` and `decode` as a `Codec`.

    `n` is rounded up to whole symbols. Where the code blocks cannot be equally long, zeros follow the
    payload's CRC; the standard avoids that case by its choice of sizes.

    >>> codec = PayloadCodec(Payload(20_000, 40_000), Modulation("16qam"))
    >>> bits = np.arange(20_000) % 3 == 0
    >>> received = codec.receive(codec.encode(bits), 0.1)
    >>> codec.blocks, bool(received.intact), bool((received.bits == bits).all())
    (3, True, True)
    """

    code: Payload
    modulation: Modulation
    demapping: str = "exact"

    def __post_init__(self) -> None:
        self._codecs  # noqa: B018  (an impossible code is refused now)

    @property
    def _crc(self) -> str:
        return "24A" if self.k > 3824 else "16"

    @property
    def _checked_bits(self) -> int:
        return self.k + crc_length(self._crc)

    @property
    def _base_graph(self) -> int:
        return standard_base_graph(self.k, self.k / self.code.n)

    @property
    def blocks(self) -> int:
        """How many code blocks carry the payload."""
        capacity = MAX_K[self._base_graph]
        return 1 if self._checked_bits <= capacity else -(-self._checked_bits // (capacity - crc_length(_BLOCK_CRC)))

    @property
    def _share(self) -> int:
        return -(-self._checked_bits // self.blocks)

    @cached_property
    def _codecs(self) -> list[tuple[int, Codec]]:
        """(count, codec): the last blocks take one more symbol each where the symbols do not divide evenly."""
        k = self._share + (crc_length(_BLOCK_CRC) if self.blocks > 1 else 0)
        symbols, longer = divmod(self.symbols, self.blocks)
        codecs = []
        for count, length in ((self.blocks - longer, symbols), (longer, symbols + 1)):
            if count:
                n = length * self.modulation.bits_per_symbol
                try:
                    code = LDPC(
                        k, n, decoder=self.code.decoder, iterations=self.code.iterations, base_graph=self._base_graph
                    )
                except ValueError as error:
                    raise ValueError(
                        f"{self.k} bits and their CRCs do not fit {self.code.n} coded bits: {error}"
                    ) from None
                codecs.append((count, Codec(code, self.modulation, self.demapping)))
        return codecs

    def encode(self, bits: ArrayLike) -> np.ndarray:
        """Bits (..., k) to complex64 symbols (..., symbols)."""
        rows, batch = as_bit_rows(bits, self.k)
        padding = np.zeros((len(rows), self.blocks * self._share - self._checked_bits), np.uint8)
        blocks = np.hstack([rows, crc(rows, self._crc), padding]).reshape(len(rows), self.blocks, self._share)
        if self.blocks > 1:
            blocks = np.concatenate([blocks, crc(blocks, _BLOCK_CRC)], axis=-1)
        parts = []
        for count, codec in self._codecs:
            parts.append(codec.encode(blocks[:, :count]).reshape(*batch, count * codec.symbols))
            blocks = blocks[:, count:]
        return np.concatenate(parts, axis=-1)

    def decode(self, symbols: ArrayLike, noise_variance: ArrayLike) -> np.ndarray:
        """Equalised symbols (..., symbols) to bits (..., k), whether or not the CRCs hold."""
        return self._join(self._decode_blocks(symbols, noise_variance))[..., : self.k]

    def receive(self, symbols: ArrayLike, noise_variance: ArrayLike) -> Received:
        """As `decode`, with the CRCs' verdicts."""
        blocks = self._decode_blocks(symbols, noise_variance)
        joined = self._join(blocks)
        intact: Any = ~crc(joined, self._crc).any(axis=-1)
        intact_blocks: Any = ~crc(blocks, _BLOCK_CRC).any(axis=-1) if self.blocks > 1 else intact[..., None]
        return Received(joined[..., : self.k], intact & intact_blocks.all(axis=-1), intact_blocks)

    def _decode_blocks(self, symbols: ArrayLike, noise_variance: ArrayLike) -> np.ndarray:
        check_symbol_count(symbols, self.symbols)
        rest = np.broadcast_arrays(symbols, np.asarray(noise_variance, np.float32))
        parts = []
        for count, codec in self._codecs:
            size = count * codec.symbols
            parts.append(codec.decode(*(x[..., :size].reshape(*x.shape[:-1], count, codec.symbols) for x in rest)))
            rest = tuple(x[..., size:] for x in rest)
        return np.concatenate(parts, axis=-2)

    def _join(self, blocks: np.ndarray) -> np.ndarray:
        return blocks[..., : self._share].reshape(*blocks.shape[:-2], self.blocks * self._share)[
            ..., : self._checked_bits
        ]
