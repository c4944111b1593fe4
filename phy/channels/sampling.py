"""Sionna's models sample evenly from t = 0. This draws them at any times, and no more densely than they vary."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from phy.kernels.fading import mix

# Cubic interpolation between samples this many Doppler cycles apart errs by less than −80 dB.
_CYCLES_PER_STEP = 0.02
_MAX_STEPS = 1_000_000
_MAX_MATRIX_STEPS = 16
# Sionna holds about 20 sinusoids and several temporaries for each gain.
_GAINS_PER_CALL = 2**17

Sampler = Callable[[int, int, float], tuple[np.ndarray, np.ndarray]]


def sample_at(
    sampler: Sampler, count: int, times_s: np.ndarray, max_doppler_hz: float, gains_per_time: int
) -> tuple[np.ndarray, np.ndarray]:
    """Gains (count, antennas, paths, times or 1) and delays (count, paths).

    `sampler(count, steps, rate_hz)` returns the same for evenly spaced times.
    """
    span_s = float(np.ptp(times_s))
    cycles = span_s * max_doppler_hz
    steps = max(4, int(np.ceil(cycles / _CYCLES_PER_STEP)) + 1) if cycles else 1
    even = np.linspace(times_s.min(), times_s.max(), len(times_s))
    direct = steps == 1 or (len(times_s) <= steps and np.allclose(times_s, even, rtol=0, atol=1e-9 * span_s))
    if direct:
        steps = min(steps, len(times_s))
    if steps > _MAX_STEPS:
        raise ValueError(f"times_s would take {steps} samples of the fading; the limit is {_MAX_STEPS}")

    rate_hz = (steps - 1) / span_s if steps > 1 else 1.0
    per_call = max(1, _GAINS_PER_CALL // (steps * gains_per_time))
    parts = [sampler(min(per_call, count - done), steps, rate_hz) for done in range(0, count, per_call)]
    gains, delays = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return (gains if direct else _interpolate(gains, (times_s - times_s.min()) * rate_hz)), delays


def _interpolate(gains: np.ndarray, positions: np.ndarray) -> np.ndarray:
    steps = gains.shape[-1]
    if steps > _MAX_MATRIX_STEPS:
        return np.ascontiguousarray(CubicSpline(np.arange(steps), gains, axis=-1)(positions), np.complex64)
    basis = np.ascontiguousarray(_cardinal_splines(steps)(positions).T, np.complex64)
    return mix(gains.reshape(1, 1, -1, steps), basis[None, None]).reshape(*gains.shape[:-1], len(positions))


@functools.cache
def _cardinal_splines(steps: int) -> CubicSpline:
    return CubicSpline(np.arange(steps), np.eye(steps))
