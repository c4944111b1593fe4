"""exp, log and the unit circle on float32 lanes, to a few units in the last place."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from phy.kernels.lanes import Lanes, maximum, multiply_add, select
from phy.kernels.memory import Complex

# Adding this leaves a float's nearest integer in its low bits; no CPU needs a library call for that.
_ROUNDER = 1.5 * 2**23
_MANTISSA_BITS = 23
_SQRT_HALF_BITS = 0x3F3504F3


def _approximate(function: Callable[..., np.ndarray], x: Lanes, degree: int, low: float, high: float) -> Lanes:
    """Evaluate the polynomial that meets `function` at the Chebyshev points of [low, high]."""
    coefficients = Chebyshev.interpolate(function, degree, (low, high)).convert(kind=Polynomial).coef
    result = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = multiply_add(result, x, coefficient)
    return result


def round_to_integer(x: Lanes) -> Lanes:
    """The nearest int32, ties to even, for |x| < 2²²."""
    return (x + _ROUNDER).view(np.int32) - int(np.float32(_ROUNDER).view(np.int32))


def rough_reciprocal(x: Lanes) -> Lanes:
    """Between 1 and 9/8 times 1/x, for positive x, in one subtraction."""
    return (2 * int(np.float32(1).view(np.int32)) - x.view(np.int32)).view(np.float32)


def exp(x: Lanes) -> Lanes:
    """eˣ for x < 88, held at e⁻⁸⁰ and above so that no slow denormal appears."""
    octaves = maximum(x, -80) * math.log2(math.e)
    shifted = octaves + _ROUNDER
    fraction = _approximate(np.exp2, octaves - (shifted - _ROUNDER), 5, -0.5, 0.5)
    return (fraction.view(np.int32) + (shifted.view(np.int32) << _MANTISSA_BITS)).view(np.float32)


def log(x: Lanes) -> Lanes:
    """The natural logarithm of positive x, with a small relative error even next to 1."""
    octaves = (x.view(np.int32) - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    excess = (x.view(np.int32) - (octaves << _MANTISSA_BITS)).view(np.float32) - 1
    slope = _approximate(lambda t: np.log1p(t) / t, excess, 7, 0.5**0.5 - 1, 2**0.5 - 1)
    return multiply_add(excess, slope, octaves.astype(np.float32) * math.log(2))


def on_circle(radius: Lanes, words: Lanes) -> Complex:
    """A point at `radius`, its angle uniform when the top 24 bits of the uint32 `words` are."""
    # The top bit picks the half plane; the 23 below it give an angle within ±π/2.
    angle = (words << 1).view(np.int32).astype(np.float32) * (math.pi / 2**32)
    square, limit = angle * angle, (math.pi / 2) ** 2
    cosine = _approximate(lambda s: np.cos(np.sqrt(s)), square, 4, 0, limit)
    sine = angle * _approximate(lambda s: np.sinc(np.sqrt(s) / np.pi), square, 4, 0, limit)
    return Complex(cosine, sine) * select(words.view(np.int32) < 0, -radius, radius)


def at_angle(radius: Lanes, words: Lanes) -> Complex:
    """A point at `radius`, and at the uint32 `words` in 2⁻³² turns."""
    # `on_circle` swaps the half planes in the second and fourth quadrants.
    return on_circle(select((words << 1).view(np.int32) < 0, -radius, radius), words)
