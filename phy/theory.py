"""Closed-form error rates without a code: nearest-point detection, perfect CSI, maximum-ratio combining.

Every rate is a weighted sum of Craig's integrals, (1/π) ∫₀^φ E[exp(−a·SNR·g / sin²θ)] dθ, so a channel enters
only through `Channel.mgf` (Simon and Alouini's method).
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from phy.channels.base import Channel
from phy.channels.flat import AWGN
from phy.modulation import Modulation
from phy.superposition import cancellation_order, checked_powers

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(200)
_MAX_SUPERPOSED_LEVELS = 64
# (a, φ): weight. With φ = π/2 the integral is the Gaussian tail Q(√(2·a·SNR·g)).
Terms = dict[tuple[float, float], float]


def is_exact(modulation: Modulation | str) -> bool:
    """Whether `ber` is exact, as for square QAM and PSK, and not a union bound."""
    modulation = Modulation.of(modulation)
    return modulation.axis_levels is not None or _is_psk(modulation)


def ber(modulation: Modulation | str, snr_db: ArrayLike, channel: Channel = AWGN()) -> np.ndarray:
    """The uncoded bit error rate at each Es/N0; for APSK and other irregular constellations, its union bound.

    >>> print(f"{ber('bpsk', 9.6):.2e}")
    9.74e-06
    """
    modulation = Modulation.of(modulation)
    if modulation.axis_levels is not None:
        terms = _axis_terms(modulation.axis_levels)
    else:
        terms = _psk_terms(modulation.points) if _is_psk(modulation) else _union_terms(modulation.points)
    return np.clip(_integrate(terms, snr_db, channel), 0, 0.5)


def has_superposed_form(modulation: Modulation | str, users: int) -> bool:
    levels = _levels(Modulation.of(modulation))
    return levels is not None and len(levels) ** users <= _MAX_SUPERPOSED_LEVELS


def superposed_ber(
    modulation: Modulation | str, powers: Sequence[float], user: int, snr_db: ArrayLike, channel: Channel = AWGN()
) -> np.ndarray:
    """The uncoded bit error rate of one user of a `Superposition`, exactly, for BPSK and square QAM."""
    powers, levels = checked_powers(powers), _levels(Modulation.of(modulation))
    if levels is None or not has_superposed_form(modulation, len(powers)):
        raise ValueError(
            f"the closed form takes BPSK and square QAM, up to {_MAX_SUPERPOSED_LEVELS} levels of all users"
        )
    # On one axis, cancellation decides by thresholds: each layer's own, around every sum of the layers before it.
    amplitudes, order = np.sqrt(powers), cancellation_order(powers, user)
    midpoints, sums, thresholds = np.convolve(np.sort(levels), [0.5, 0.5], "valid"), np.zeros(1), np.zeros(0)
    for layer in order:
        thresholds = np.union1d(thresholds, np.add.outer(sums, amplitudes[layer] * midpoints).round(12))
        sums = np.add.outer(sums, amplitudes[layer] * levels).ravel()
    rest = np.convolve([thresholds[0] - 1, *thresholds, thresholds[-1] + 1], [0.5, 0.5], "valid")
    for layer in order:
        decided = abs(rest[:, None] - amplitudes[layer] * levels).argmin(axis=1)
        rest = rest - amplitudes[layer] * levels[decided]

    sent = np.indices([len(levels)] * len(powers)).reshape(len(powers), -1)
    costs = np.bitwise_count(sent[user][:, None] ^ decided) / (sent.shape[1] * np.log2(len(levels)))
    gaps = (thresholds - (amplitudes @ levels[sent])[:, None]).round(12)
    without_noise = costs[np.arange(len(costs)), (gaps < 0).sum(axis=1)].sum()
    terms = _gather(gaps**2, np.pi / 2, np.where(gaps < 0, -1, 1) * np.diff(costs))
    return np.maximum(without_noise + _integrate(terms, snr_db, channel), 0)


def _levels(modulation: Modulation) -> np.ndarray | None:
    return modulation.points.real if modulation.constellation == "bpsk" else modulation.axis_levels


def _integrate(terms: Terms, snr_db: ArrayLike, channel: Channel) -> np.ndarray:
    snr = 10 ** (np.asarray(snr_db, float)[..., None] / 10)
    total = np.zeros(snr.shape[:-1])
    for (a, limit), weight in terms.items():
        angles = (_NODES + 1) * limit / 2
        total = total + weight * limit / (2 * np.pi) * (channel.mgf(a * snr / np.sin(angles) ** 2) @ _WEIGHTS)
    return total


def _bit_distances(labels: np.ndarray) -> np.ndarray:
    """The share of bits wrong when label i is taken for label j, weighted by the chance that i was sent."""
    return np.bitwise_count(labels[:, None] ^ labels) / (len(labels) * np.log2(len(labels)))


def _gather(a: np.ndarray, limits: ArrayLike, weights: np.ndarray) -> Terms:
    terms: Terms = defaultdict(float)
    for value, limit, weight in np.broadcast(a, limits, weights):
        terms[float(f"{value:.12g}"), float(limit)] += float(weight)
    return {key: weight for key, weight in terms.items() if weight}


def _axis_terms(levels: np.ndarray) -> Terms:
    """Crossing a decision boundary, away from the sent level, trades one neighbour's bit errors for the next's."""
    labels = np.argsort(levels)
    gaps = (levels[labels][1:] + levels[labels][:-1]) / 2 - levels[labels][:, None]
    return _gather(gaps**2, np.pi / 2, np.sign(gaps) * np.diff(_bit_distances(labels)))


def _is_psk(modulation: Modulation) -> bool:
    turned = (modulation.points / modulation.points[0]) ** len(modulation.points)
    return bool(np.allclose(turned, 1))


def _psk_terms(points: np.ndarray) -> Terms:
    """The same around a circle. The phase errs by more than ψ, one way, with half the integral up to π − ψ."""
    order = len(points)
    distances = _bit_distances(np.argsort(np.angle(points)))
    by_steps = np.array([np.trace(np.roll(distances, -steps, axis=1)) for steps in range(order // 2 + 1)])
    boundaries = (2 * np.arange(order // 2) + 1) * np.pi / order
    return _gather(np.sin(boundaries) ** 2, np.pi - boundaries, np.diff(by_steps))


def _union_terms(points: np.ndarray) -> Terms:
    # Rounding distances down to a fine ladder keeps the bound a bound, and the terms few.
    others = ~np.eye(len(points), dtype=bool)
    rungs, rung = np.unique(np.floor(500 * np.log(abs(points[:, None] - points)[others] ** 2 / 4)), return_inverse=True)
    return _gather(np.exp(rungs / 500), np.pi / 2, np.bincount(rung, _bit_distances(np.arange(len(points)))[others]))
