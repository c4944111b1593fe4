"""The sum-product check-node rule, in bytes and in floats. LLRs here are log p(0)/p(1).

An arithmetic turns each incoming LLR into a *strength*, joins strengths two at a time (the box-plus), and
turns the result back into an LLR. `extrinsic` does the rest for both.
"""

import functools
import operator
from typing import Any

import numpy as np

from phy.kernels.elementary import exp, log, round_to_integer
from phy.kernels.lanes import (
    Lanes,
    average,
    clip,
    maximum,
    minimum,
    multiply_add,
    saturating_add,
    saturating_subtract,
    select,
)


class FixedPoint:
    """Signed bytes in eighths of an LLR, 64 to a vector."""

    certain = 127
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
    def strength(cls, llr: Lanes) -> Lanes:
        # Complemented, so that `average`, which rounds up, rounds sizes down and weak messages can die out.
        return ~cls.size(llr)

    @classmethod
    def join(cls, a: Lanes, b: Lanes) -> Lanes:
        """The box-plus with a linear correction. In sizes: min − clip((2·knee − |a − b|) / 4, 0, min / 2)."""
        weaker = maximum(a, b)
        return average(weaker, maximum(weaker, saturating_add(average(a, b), cls._KNEE)))

    @staticmethod
    def magnitude(strength: Lanes) -> Lanes:
        return (~strength).view(np.int8)


class FloatingPoint:
    """float32, 16 to a vector. A strength is the pair of odds (even, odd), so joining needs no logarithm."""

    certain = 20.0  # as Sionna clips its messages

    @classmethod
    def from_llr(cls, llr: Lanes) -> Lanes:
        return clip(llr, -cls.certain, cls.certain)

    @staticmethod
    def to_llr(value: Lanes) -> Lanes:
        return value

    subtract = staticmethod(operator.sub)
    size = staticmethod(abs)

    @staticmethod
    def replace(posterior: Lanes, old: Lanes, new: Lanes) -> tuple[Lanes, Lanes]:
        return posterior - old + new, new

    @classmethod
    def strength(cls, llr: Lanes) -> tuple[Lanes, Lanes]:
        return llr.like(1), exp(-minimum(abs(llr), cls.certain))

    @staticmethod
    def join(a: tuple[Lanes, Lanes], b: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes]:
        return multiply_add(a[1], b[1], a[0] * b[0]), multiply_add(a[0], b[1], a[1] * b[0])

    @staticmethod
    def magnitude(strength: tuple[Lanes, Lanes]) -> Lanes:
        return log(strength[0] / strength[1])


def arithmetic_of(dtype: np.dtype) -> Any:
    return FixedPoint if dtype == np.int8 else FloatingPoint


def sign_bits(llr: Lanes) -> Lanes:
    """Integers that are negative where `llr` is, so that XOR multiplies signs."""
    return llr.view(f"i{llr.dtype.itemsize}")


def extrinsic(incoming: list[Lanes], leaf: Lanes | None) -> list[Lanes]:
    """For each of a check's `incoming` LLRs, the box-plus of all the others and of `leaf`, which gets no reply."""
    rule = arithmetic_of(incoming[0].dtype)

    def join(a: Any, b: Any) -> Any:
        return b if a is None else a if b is None else rule.join(a, b)

    def replies(strengths: list[Any], outside: Any) -> list[Any]:
        # Halving costs the same 3(d − 2) joins as a forward and a backward pass, in far shorter chains.
        if len(strengths) == 1:
            return [outside]
        left, right = strengths[: len(strengths) // 2], strengths[len(strengths) // 2 :]
        return replies(left, join(outside, total(right))) + replies(right, join(outside, total(left)))

    def total(strengths: list[Any]) -> Any:
        half = len(strengths) // 2
        return rule.join(total(strengths[:half]), total(strengths[half:])) if half else strengths[0]

    everything = incoming if leaf is None else [*incoming, leaf]
    parity = functools.reduce(operator.xor, map(sign_bits, everything))
    joined = replies([rule.strength(llr) for llr in incoming], None if leaf is None else rule.strength(leaf))
    magnitudes = map(rule.magnitude, joined)
    return [select((parity ^ sign_bits(llr)) < 0, -size, size) for llr, size in zip(incoming, magnitudes, strict=True)]
