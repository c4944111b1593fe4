"""Terminated convolutional codes on CommPy's trellis, with soft Viterbi decoding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, final

import numpy as np

from phy.checks import check_choice, settle, whole
from phy.codes.base import Code, refuse_nan
from phy.kernels import trellis as kernels
from phy.kernels.build import aligned_zeros, constant
from phy.kernels.lanes import FLOAT_LANES

MAX_CONSTRAINT_LENGTH = 12
MAX_OUTPUT_BITS = 8
MAX_TRELLIS_NODES = 2**27  # steps × states; the decoder keeps two bytes for each
# CCSDS 131.0-B: which of the outputs G1 and G2 are sent.
CCSDS_PUNCTURING = {
    "1/2": (),
    "2/3": ("10", "11"),
    "3/4": ("101", "110"),
    "5/6": ("10101", "11010"),
    "7/8": ("1000101", "1111010"),
}


@final
@dataclass(frozen=True)
class Convolutional(Code):
    """`k` bits through a trellis, then the tail that returns it to state 0; `n` counts the tail.

    Build one with `ccsds`, `from_generators` or `from_trellis`. `puncturing` has a string of 0 and 1 for each
    output: output i is sent at step t where `puncturing[i][t mod period]` is 1.

    >>> code = Convolutional.ccsds(8)
    >>> code.n, code.decode(2.0 * code.encode([1, 0, 1, 1, 0, 0, 1, 0]) - 1).tolist()
    (28, [1, 0, 1, 1, 0, 0, 1, 0])
    """

    k: int
    next_states: Sequence[Sequence[int]] = field(repr=False)  # [state][input word], as in CommPy
    outputs: Sequence[Sequence[int]] = field(repr=False)
    output_bits: int
    _: KW_ONLY
    puncturing: Sequence[str] = ()

    @classmethod
    def from_trellis(cls, k: int, trellis: Any, *, puncturing: Sequence[str] = ()) -> Convolutional:
        """From a `commpy.channelcoding.Trellis`, feed-forward or recursive."""
        return cls(k, trellis.next_state_table, trellis.output_table, trellis.n, puncturing=puncturing)

    @classmethod
    def from_generators(cls, k: int, generators: Sequence[int], *, puncturing: Sequence[str] = ()) -> Convolutional:
        """A rate-1/len(generators) code, written as tables print it: (0o171, 0o133) has the current bit highest."""
        return cls.from_trellis(k, _trellis(generators), puncturing=puncturing)

    @classmethod
    def ccsds(cls, k: int = 1024, rate: str = "1/2") -> Convolutional:
        """The K = 7 code of CCSDS 131.0-B. Its second output is inverted at rate 1/2, and not when punctured."""
        check_choice("rate", rate, CCSDS_PUNCTURING)
        trellis = _trellis((0o171, 0o133))
        if rate == "1/2":
            trellis.output_table ^= 1
        return cls.from_trellis(k, trellis, puncturing=CCSDS_PUNCTURING[rate])

    def __post_init__(self) -> None:
        output_bits = whole("output_bits", self.output_bits, 1, MAX_OUTPUT_BITS)
        next_states, outputs = np.array(self.next_states, int, ndmin=2), np.array(self.outputs, int, ndmin=2)
        states, inputs = next_states.shape
        balanced = np.array_equal(np.sort(next_states, axis=None), np.arange(states).repeat(inputs))
        in_range = outputs.shape == next_states.shape and np.isin(outputs, range(2**output_bits)).all()
        if not (inputs in (2, 4, 8, 16) and balanced and in_range and next_states[0, 0] == 0):
            raise ValueError("these tables are not the trellis of a convolutional code with 1 to 4 inputs")
        if _is_catastrophic(next_states, outputs):
            raise ValueError("this code is catastrophic: its generators share a factor, so errors can run on for ever")
        pattern = tuple(self.puncturing)
        if pattern and (
            len(pattern) != output_bits or len(set(map(len, pattern))) > 1 or set("".join(pattern)) - {"0"} != {"1"}
        ):
            raise ValueError(f"puncturing takes {output_bits} equally long strings of 0 and 1; got {pattern}")
        k = whole("k", self.k, 1, min(MAX_TRELLIS_NODES // states, 1_000_000))
        settle(self, k=k, output_bits=output_bits, puncturing=pattern)
        settle(self, next_states=tuple(map(tuple, next_states.tolist())), outputs=tuple(map(tuple, outputs.tolist())))
        if k % self._input_bits:
            raise ValueError(f"k must be a multiple of the trellis's {self._input_bits} inputs; got {k}")
        settle(self, n=len(self._positions))
        if self.n < k:
            raise ValueError(f"this puncturing leaves {self.n} coded bits for {k} information bits")

    def __str__(self) -> str:
        return f"convolutional({self.k}, {self.n}) K={len(self.next_states).bit_length()}"

    @property
    def _input_bits(self) -> int:
        return len(self.next_states[0]).bit_length() - 1

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.next_states), np.array(self.outputs)

    @cached_property
    def _termination(self) -> tuple[np.ndarray, int]:
        """The input that leads each state toward state 0, and the most steps that this takes."""
        next_states = self._tables[0]
        distance = np.where(np.arange(len(next_states)) == 0, 0, np.inf)
        for _ in range(len(next_states).bit_length()):
            distance = np.minimum(distance, 1 + distance[next_states].min(axis=1))
        if np.isinf(distance).any():
            raise ValueError("this trellis cannot be driven back to state 0")
        return distance[next_states].argmin(axis=1), int(distance.max())

    @property
    def _steps(self) -> int:
        return self.k // self._input_bits + self._termination[1]

    @cached_property
    def _positions(self) -> np.ndarray:
        pattern = np.array([list(row) for row in self.puncturing or "1"]).T == "1"
        return np.flatnonzero(np.resize(pattern, self._steps * self.output_bits))

    @cached_property
    def _branches(self) -> np.ndarray:
        next_states, outputs = self._tables
        sources, inputs = np.unravel_index(np.argsort(next_states, axis=None, kind="stable"), next_states.shape)
        return np.column_stack([sources, outputs[sources, inputs], inputs]).reshape(len(next_states), -1)

    @cached_property
    def permutation(self) -> np.ndarray:
        """Fixed and pseudo-random: Viterbi decoding needs neighbouring bits to fade independently."""
        return np.argsort(np.random.PCG64(0).random_raw(self.n), kind="stable")

    def _encode(self, bits: np.ndarray) -> np.ndarray:
        out = np.empty((len(bits), self._steps, self.output_bits), np.uint8)
        kernels.encode(bits, *self._tables, self._termination[0], constant(self._input_bits), out)
        coded = out.reshape(len(bits), self._steps * self.output_bits)
        return coded.take(self._positions, axis=1) if self.puncturing else coded

    def _decode(self, llr: np.ndarray) -> np.ndarray:
        refuse_nan(np.isnan(llr.min(initial=0)))
        states, out = len(self.next_states), np.empty((len(llr), self.k), np.uint8)
        kernels.viterbi(
            llr,
            self._positions,
            self._branches,
            constant(self._input_bits),
            constant(self.output_bits),
            aligned_zeros(self._steps * self.output_bits * FLOAT_LANES, np.float32),
            aligned_zeros(2 * states * FLOAT_LANES, np.float32).reshape(2, -1),
            np.empty((self._steps, states * self._input_bits), np.uint16),
            np.empty(FLOAT_LANES, np.int64),
            out,
        )
        return out


def _is_catastrophic(next_states: np.ndarray, outputs: np.ndarray) -> bool:
    """Whether some loop other than resting in state 0 sends what resting sends."""
    silent = outputs == outputs[0, 0]
    silent[0, 0] = False
    looping = np.ones(len(next_states), bool)
    while ((still := (silent & looping[next_states]).any(axis=1)) != looping).any():
        looping = still
    return bool(looping.any())


def _trellis(generators: Sequence[int]) -> Any:
    from commpy.channelcoding import Trellis  # imports Matplotlib and SymPy

    taps = [whole("a generator", generator, 1, 2**MAX_CONSTRAINT_LENGTH - 1) for generator in generators]
    if not 1 <= len(taps) <= MAX_OUTPUT_BITS or max(taps) < 2:
        raise ValueError(f"give 1 to {MAX_OUTPUT_BITS} generators, one of them with memory; got {generators}")
    # CommPy's default format reads the taps backwards.
    return Trellis(np.array([max(taps).bit_length() - 1]), np.array([taps]), polynomial_format="Matlab")
