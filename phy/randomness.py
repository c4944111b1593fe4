"""Fast seeded draws. A seed is whatever `numpy.random.default_rng` takes; a Generator advances by one draw."""

import math

import numpy as np
from numpy.typing import ArrayLike

from phy.checks import check_number
from phy.kernels.build import contiguous
from phy.kernels.noise import add_gaussians, fill_bits

Seed = int | np.random.SeedSequence | np.random.Generator


def stream_key(seed: Seed) -> np.ndarray:
    """64 well-mixed bits, as two uint32. Neighbouring seeds give unrelated keys."""
    return np.random.default_rng(seed).bit_generator.random_raw(1).view(np.uint32)


def random_bits(shape: int | tuple[int, ...], *, seed: Seed) -> np.ndarray:
    """Independent, equally likely zeros and ones, as uint8."""
    bits = np.empty(shape, np.uint8)
    fill_bits(stream_key(seed), bits.reshape(-1))
    return bits


def complex_normal(shape: int | tuple[int, ...], variance: float = 1.0, *, seed: Seed) -> np.ndarray:
    """Circular Gaussian complex64 samples: half of `variance` lies in each of I and Q."""
    return _gaussians(None, np.empty(shape, np.complex64), variance, seed)


def add_noise(signal: ArrayLike, variance: float, *, seed: Seed) -> np.ndarray:
    """`signal` plus `complex_normal` noise. For unit-energy symbols, variance = 10^(−SNR/10).

    >>> noisy = add_noise(np.ones(100_000), 0.1, seed=1)
    >>> round(float(np.var(noisy)), 2)
    0.1
    """
    clean = contiguous(signal, np.complex64)
    return _gaussians(clean.reshape(-1), np.empty_like(clean), variance, seed)


def _gaussians(signal: np.ndarray | None, out: np.ndarray, variance: float, seed: Seed) -> np.ndarray:
    check_number("variance", variance, 0, math.inf)
    add_gaussians(signal, np.float32(variance), stream_key(seed), out.reshape(-1))
    return out
