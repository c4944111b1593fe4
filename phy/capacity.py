"""Capacities in bits per complex symbol, and the limits that they put on a code. SNR is Es/N0 per antenna."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from phy.channels.base import Channel
from phy.channels.flat import AWGN
from phy.checks import SNR_LIMIT_DB, check_positive
from phy.modulation import Modulation


def _linear(snr_db: ArrayLike) -> np.ndarray:
    return 10 ** (np.asarray(snr_db, float) / 10)


def shannon(snr_db: ArrayLike, channel: Channel = AWGN()) -> np.ndarray:
    """E[log2(1 + SNR·g)]: Gaussian inputs, and on a fading channel the ergodic capacity with receiver CSI.

    >>> print(f"{shannon(0):.3f}")
    1.000
    """
    # ln(1 + x) = ∫ (1 − exp(−s·x)) exp(−s) d(ln s), and the trapezoid rule is near exact on that scale.
    step = 0.25
    s = np.exp(np.arange(-70, 4, step))
    return (1 - channel.mgf(_linear(snr_db)[..., None] * s)) @ np.exp(-s) * step / np.log(2)


def bicm(modulation: Modulation | str, snr_db: ArrayLike) -> np.ndarray:
    """What a binary code can carry over AWGN on this constellation, with exact demapping."""
    modulation = Modulation.of(modulation)
    nodes, weights = np.polynomial.hermite.hermgauss(48 if modulation.axis_levels is not None else 16)
    if modulation.axis_levels is None:
        points, axes = modulation.points, 1
        noise, weights = (nodes[:, None] + 1j * nodes).ravel(), np.outer(weights, weights).ravel()
    else:
        points, axes, noise = modulation.axis_levels, 2, nodes
    bits = np.arange(len(points))[:, None] >> np.arange(modulation.bits_per_symbol // axes) & 1

    def at(snr: float) -> float:
        lost = 0.0
        for point, label in zip(points, bits, strict=True):
            likelihoods = special.softmax(-(abs(noise[:, None] + snr**0.5 * (point - points)) ** 2), axis=1)
            lost -= weights @ np.log2(likelihoods @ (bits == label)).sum(axis=1)
        return modulation.bits_per_symbol - axes * lost / (weights.sum() * len(points))

    return np.vectorize(at)(_linear(snr_db))


def limit_snr_db(bits_per_symbol: float, capacity: Callable[[float], ArrayLike] = shannon) -> float:
    """The SNR at which `capacity(snr_db)` reaches `bits_per_symbol`.

    >>> print(f"{limit_snr_db(0.5, lambda snr_db: bicm('bpsk', snr_db)) + 3.0103:.2f}")  # Eb/N0 at rate 1/2
    0.19
    """
    check_positive("bits_per_symbol", bits_per_symbol)

    def shortfall(snr_db: float) -> float:
        return bits_per_symbol - float(np.asarray(capacity(snr_db)))

    if shortfall(SNR_LIMIT_DB) >= 0:
        raise ValueError(f"this capacity never exceeds {bits_per_symbol:g} bits per symbol")
    return float(optimize.brentq(shortfall, -SNR_LIMIT_DB, SNR_LIMIT_DB, xtol=1e-6))


def normal_approximation(k: int, symbols: int, snr_db: ArrayLike) -> np.ndarray:
    """Roughly the least BLER of any code with `k` bits in `symbols` over AWGN (Polyanskiy, Poor and Verdú, 2010)."""
    snr = _linear(snr_db)
    dispersion = snr * (snr + 2) / (snr + 1) ** 2 * np.log2(np.e) ** 2
    return special.ndtr((k - symbols * np.log2(1 + snr) - np.log2(2 * symbols) / 2) / np.sqrt(symbols * dispersion))
