"""The 5G NR LDPC code."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import final

import numpy as np
from numpy.typing import ArrayLike

from phy.checks import as_rows, check_choice, settle, whole
from phy.codes.base import MAX_BLOCK_BITS, Code
from phy.codes.base_graph import MAX_K, LiftedGraph, lift, standard_base_graph
from phy.codes.ldpc_plans import DECODERS, DecoderPlan, EncoderPlan

MIN_K = 12
MAX_ITERATIONS = 10_000
DEFAULT_ITERATIONS = 20


def ldpc_label(k: int, n: int, decoder: str, iterations: int) -> str:
    """Names whatever is not the default."""
    label = f"LDPC({k}, {n})" + ("" if decoder == "layered" else f" {decoder}")
    return label + ("" if iterations == DEFAULT_ITERATIONS else f" {iterations} it.")


@final
@dataclass(frozen=True)
class LDPC(Code):
    """One code block of TS 38.212 with redundancy version 0, bit for bit Sionna's `LDPC5GEncoder`.

    Below the mother code's rate, bits repeat. `decoder` is "layered" (8-bit sum-product), "flooding" (Sionna's
    floating-point belief propagation) or "layered-float"; each stops once its checks hold. `base_graph` is 1
    or 2, and the standard's choice by default. The bit interleaver depends on the modulation, so `Codec` applies it.

    >>> code = LDPC(100, 300)
    >>> bits = np.arange(100) % 2
    >>> bool((code.decode(8.0 * code.encode(bits) - 4) == bits).all())
    True
    """

    k: int
    n: int
    _: KW_ONLY
    decoder: str = "layered"
    iterations: int = DEFAULT_ITERATIONS
    base_graph: int | None = None

    def __post_init__(self) -> None:
        k, n = whole("k", self.k, 1, MAX_BLOCK_BITS), whole("n", self.n, 1, MAX_BLOCK_BITS)
        if not MIN_K <= k <= MAX_K[1]:
            raise ValueError(f"one LDPC block holds {MIN_K} to {MAX_K[1]} bits, not {k}; phy.Payload takes any length")
        if n <= k:
            raise ValueError(f"n must exceed k, which comes first; got k = {k}, n = {n}")
        check_choice("decoder", self.decoder, DECODERS)
        base_graph = self.base_graph
        if base_graph is None:
            base_graph = 1 if k > MAX_K[2] else standard_base_graph(k, k / n)
        check_choice("base_graph", base_graph, MAX_K)
        if k > MAX_K[base_graph]:
            raise ValueError(f"base graph {base_graph} holds at most {MAX_K[base_graph]} bits, not {k}")
        iterations = whole("iterations", self.iterations, 1, MAX_ITERATIONS)
        settle(self, k=k, n=n, iterations=iterations, base_graph=int(base_graph))
        if not self.graph.recovers_unsent_bits(DEFAULT_ITERATIONS):
            raise ValueError(
                f"LDPC ({k}, {n}) cannot be decoded even without noise: too little parity is sent; raise n"
            )

    def __str__(self) -> str:
        return ldpc_label(self.k, self.n, self.decoder, self.iterations)

    @cached_property
    def graph(self) -> LiftedGraph:
        assert self.base_graph is not None
        return lift(self.k, self.n, self.base_graph)

    @property
    def llr_dtype(self) -> type:
        # Repeated bits are added up before they are rounded.
        return DECODERS[self.decoder].dtype if self.graph.distinct_bits == self.n else np.float32

    @cached_property
    def _encoder(self) -> EncoderPlan:
        return EncoderPlan(self.graph)

    @cached_property
    def _decoder(self) -> DecoderPlan:
        return DecoderPlan(self.graph, DECODERS[self.decoder])

    @cached_property
    def _codeword_decoder(self) -> DecoderPlan:
        return DecoderPlan(self.graph, DECODERS[self.decoder], update_leaves=True)

    def _encode(self, bits: np.ndarray) -> np.ndarray:
        distinct = self._encoder.run(bits)
        whole_copies, rest = divmod(self.n, distinct.shape[1])
        return distinct if distinct.shape[1] == self.n else np.hstack([distinct] * whole_copies + [distinct[:, :rest]])

    def _add_repeats(self, llr: np.ndarray) -> np.ndarray:
        size = self.graph.distinct_bits
        if size == self.n:
            return llr
        copies, rest = divmod(self.n, size)
        total = llr[:, : copies * size].reshape(len(llr), copies, size).sum(axis=1)
        total[:, :rest] += llr[:, copies * size :]
        return total

    def _decode(self, llr: np.ndarray) -> np.ndarray:
        return self._decoder.run(self._add_repeats(llr), self.iterations, self.k)

    def posteriors(self, llr: ArrayLike, *, codeword: bool = False) -> np.ndarray:
        """Decoded LLRs, float32: of the information bits (..., k), or of the sent bits (..., n) if `codeword`."""
        rows, batch = as_rows("llr", llr, np.float32, self.n)
        positions = self.graph.sent_positions(self.n) if codeword else np.arange(self.k)
        plan = self._codeword_decoder if codeword else self._decoder
        decoded = plan.run(self._add_repeats(rows), self.iterations, positions.max() + 1, soft=True)
        return decoded[:, positions].reshape(*batch, len(positions))
