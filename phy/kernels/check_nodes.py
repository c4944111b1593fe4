"""The sum-product check-node rule, in bytes and in floats. LLRs here are log p(0)/p(1).

An arithmetic stores *beliefs* in a form of its own. `subtract` takes a check's last message out of a posterior,
`replies` answers what is left of each, and `replace` puts an answer in.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from phy.kernels.elementary import exp, log, rough_reciprocal, round_to_integer
from phy.kernels.lanes import (
    Lanes,
    average,
    clip,
    maximum,
    multiply_add,
    saturating_add,
    saturating_subtract,
    select,
)

Pair = tuple[Lanes, Lanes]


def _of_the_others(values: list[Any], leaf: Any, join: Callable[[Any, Any], Any]) -> list[Any]:
    """For each of `values`, the join of all the others and of `leaf`, if there is one."""
    if len(values) == 1:
        return [leaf]

    def total(values: list[Any]) -> Any:
        half = len(values) // 2
        return join(total(values[:half]), total(values[half:])) if half else values[0]

    def beyond(half: list[Any]) -> Any:
        return total(half) if leaf is None else join(leaf, total(half))

    # Halving costs the same 3(d − 2) joins as a forward and a backward pass, in far shorter chains.
    left, right = values[: len(values) // 2], values[len(values) // 2 :]
    return _of_the_others(left, beyond(right), join) + _of_the_others(right, beyond(left), join)


class FixedPoint:
    """Signed bytes in eighths of an LLR, 64 to a vector."""

    undecided, certain, saturated = 0, 127, 127
    _STEPS_PER_LLR = 8
    _KNEE = 9  # half the gap between two inputs, in steps, at which the box-plus needs no more correction

    @classmethod
    def from_llr(cls, llr: Lanes) -> Lanes:
        return round_to_integer(clip(llr * cls._STEPS_PER_LLR, -cls.certain, cls.certain)).astype(np.int8)

    @classmethod
    def to_llr(cls, value: Lanes) -> Lanes:
        return value.astype(np.float32) * (1 / cls._STEPS_PER_LLR)

    subtract = staticmethod(saturating_subtract)

    @staticmethod
    def signed(llr: Lanes) -> Lanes:
        return llr

    @staticmethod
    def size(llr: Lanes) -> Lanes:
        return abs(llr).view(np.uint8)  # unsigned, because −128 has no signed opposite

    @staticmethod
    def replace(posterior: Lanes, old: Lanes, new: Lanes) -> tuple[Lanes, Lanes]:
        """The posterior with message `old` replaced by `new`, and the message to remember."""
        # Remember only what a saturated posterior accepted. It then always equals the channel's LLR plus the
        # stored messages; otherwise later subtractions erase other checks' evidence and an error floor follows.
        updated = saturating_add(posterior, saturating_subtract(new, old))
        return updated, old + (updated - posterior)

    @classmethod
    def _join(cls, a: Lanes, b: Lanes) -> Lanes:
        """The box-plus with a linear correction. In sizes: min − clip((2·knee − |a − b|) / 4, 0, min / 2)."""
        weaker = maximum(a, b)
        return average(weaker, maximum(weaker, saturating_add(average(a, b), cls._KNEE)))

    @classmethod
    def replies(cls, incoming: list[Lanes], leaf: Lanes | None) -> list[Lanes]:
        parity = functools.reduce(operator.xor, incoming if leaf is None else [*incoming, leaf])
        # Complemented, so that `average`, which rounds up, rounds sizes down and weak messages can die out.
        joined = _of_the_others(
            [~cls.size(llr) for llr in incoming], None if leaf is None else ~cls.size(leaf), cls._join
        )
        sizes = [(~each).view(np.int8) for each in joined]
        return [select((parity ^ llr) < 0, -size, size) for llr, size in zip(incoming, sizes, strict=True)]


class FloatingPoint:
    """The odds p(0)/p(1) in float32, 16 to a vector, so that an iteration needs no exponential and no logarithm."""

    _MAX_LLR = 20.0  # as Sionna clips its messages
    # Less any message, a saturated posterior is still certain; and no product leaves float32's range.
    undecided, certain, saturated = 1.0, math.exp(_MAX_LLR), math.exp(45)

    @classmethod
    def from_llr(cls, llr: Lanes) -> Lanes:
        half = clip(llr, -cls._MAX_LLR, cls._MAX_LLR) * 0.5
        return exp(half) / exp(-half)  # exactly 1 for an erasure

    to_llr = staticmethod(log)

    @classmethod
    def subtract(cls, posterior: Lanes, message: Lanes) -> Pair:
        """The probabilities of 0 and of 1, times a common factor near 1."""
        scale = rough_reciprocal(posterior + message)
        return maximum(posterior * scale, 1 / cls.certain), maximum(message * scale, 1 / cls.certain)

    @staticmethod
    def signed(odds: Lanes) -> Lanes:
        """Integers with the sign of the LLR, and in proportion to it within 0.06."""
        return odds.view(np.int32) - odds.like(1).view(np.int32)

    size = staticmethod(abs)

    @classmethod
    def replace(cls, posterior: Lanes, old: Lanes, new: Pair) -> tuple[Lanes, Lanes]:
        """As in bytes, a message is remembered as far as the posterior accepted it."""
        updated = clip(posterior * new[0] / (old * new[1]), 1 / cls.saturated, cls.saturated)
        return updated, old * updated / posterior

    @staticmethod
    def _join(a: Pair, b: Pair) -> Pair:
        return multiply_add(a[1], b[1], a[0] * b[0]), multiply_add(a[0], b[1], a[1] * b[0])

    @classmethod
    def replies(cls, incoming: list[Pair], leaf: Lanes | None) -> list[Pair]:
        return _of_the_others(incoming, None if leaf is None else cls.subtract(leaf, leaf.like(1)), cls._join)


def arithmetic_of(dtype: np.dtype) -> Any:
    return FixedPoint if dtype == np.int8 else FloatingPoint
