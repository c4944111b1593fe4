"""The sum-product check-node rule, in bytes and in floats. LLRs here are log p(0)/p(1).

An arithmetic stores *beliefs* as integers that have the sign of their LLR. `subtract` takes a check's last
message out of a posterior, `replies` answers what is left of each, and `replace` puts an answer in.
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

    dtype, certain = np.dtype(np.int8), 127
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
    """The odds p(0)/p(1), 16 to a vector, so that an iteration needs no exponential and no logarithm.

    A posterior's LLR can reach 620, whose odds no float32 holds. So a belief is a float32's bits, less those of 1,
    with two bits moved from the mantissa to the exponent. A message has no need of that, and keeps all its bits.
    """

    _MAX_LLR = 20.0  # as Sionna clips its messages
    _ONE, _MOVED_BITS, _OCTAVE = 0x3F800000, 2, 2**21
    dtype, certain = np.dtype(np.int32), (int(np.float32(math.exp(_MAX_LLR)).view(np.int32)) - _ONE) >> _MOVED_BITS

    @classmethod
    def _odds(cls, belief: Lanes, moved_bits: int = _MOVED_BITS) -> Lanes:
        return ((belief << moved_bits) + cls._ONE).view(np.float32)

    @classmethod
    def _belief(cls, odds: Lanes) -> Lanes:
        return (odds.view(np.int32) - (cls._ONE - 2**cls._MOVED_BITS // 2)) >> cls._MOVED_BITS

    @classmethod
    def from_llr(cls, llr: Lanes) -> Lanes:
        half = clip(llr, -cls._MAX_LLR, cls._MAX_LLR) * 0.5
        return cls._belief(exp(half) / exp(-half))  # exactly 0 for an erasure

    @classmethod
    def to_llr(cls, belief: Lanes) -> Lanes:
        octaves = (belief + cls._OCTAVE // 2) & -cls._OCTAVE
        return log(cls._odds(belief - octaves)) + octaves.astype(np.float32) * (math.log(2) / cls._OCTAVE)

    @classmethod
    def subtract(cls, posterior: Lanes, message: Lanes) -> Pair:
        """The probabilities of 0 and of 1, times a common factor near 1."""
        zero, one = cls._odds(clip(posterior, -3 * cls.certain, 3 * cls.certain)), cls._odds(message, 0)
        scale, least = rough_reciprocal(zero + one), math.exp(-cls._MAX_LLR)
        return maximum(zero * scale, least), maximum(one * scale, least)

    size = staticmethod(abs)

    @classmethod
    def replace(cls, posterior: Lanes, old: Lanes, new: Pair) -> tuple[Lanes, Lanes]:
        change = new[0] / (cls._odds(old, 0) * new[1])
        updated = (posterior & -cls._OCTAVE) + cls._belief(cls._odds(posterior & (cls._OCTAVE - 1)) * change)
        return updated, (cls._odds(old, 0) * change).view(np.int32) - cls._ONE

    @staticmethod
    def _join(a: Pair, b: Pair) -> Pair:
        # Fused, the two would round differently, and iterations would grow that into a belief about an erased bit.
        return a[0] * b[0] + a[1] * b[1], a[0] * b[1] + a[1] * b[0]

    @classmethod
    def replies(cls, incoming: list[Pair], leaf: Lanes | None) -> list[Pair]:
        return _of_the_others(incoming, None if leaf is None else cls.subtract(leaf, leaf.like(0)), cls._join)


def arithmetic_of(dtype: Any) -> Any:
    """From the type of its beliefs, or of the LLRs that it takes."""
    return FixedPoint if dtype == np.int8 else FloatingPoint
