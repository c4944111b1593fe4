"""A measured frequency response as a few paths, by matching pursuit: the strongest first, until only noise is left."""

import math
from typing import NamedTuple

import numpy as np
from scipy import signal

MAX_PATHS = 16
_DELAYS_PER_CELL = 64  # a path between two of them leaves −36 dB unexplained, which further paths take up
_DYNAMIC_RANGE = 1e-5
_FALSE_PATH_LOG = 11  # a path made of noise could be the first, and would then delay all the others
_SWEEPS = 3
_RIDGE = 1e-4  # keeps close paths from growing large and cancelling


class Fit(NamedTuple):
    gains: np.ndarray  # (paths,), at the centre of the band
    delays_s: np.ndarray
    power: float  # of the response, averaged over the band
    error: float  # the same of its expected error
    snr: float  # of the measurement: what the paths explain over what they do not


def fit_paths(received: np.ndarray, sent: np.ndarray, spacing_hz: float, window_s: tuple[float, float]) -> Fit:
    """Spectra on evenly spaced frequencies, lowest first, where received = response · sent + white noise."""
    count, weights = len(sent), abs(sent.astype(complex)) ** 2
    step_s = 1 / (_DELAYS_PER_CELL * count * spacing_hz)
    size = math.ceil((window_s[1] - window_s[0]) / step_s) + 1

    def over_delays(values: np.ndarray, first_s: float, points: int) -> np.ndarray:
        transformed = signal.czt(
            values, points, np.exp(2j * np.pi * spacing_hz * step_s), np.exp(-2j * np.pi * spacing_hz * first_s)
        )
        return (
            transformed
            * np.exp(-1j * np.pi * (count - 1) * spacing_hz * (first_s + step_s * np.arange(points)))
            / weights.sum()
        )

    match = over_delays(received * sent.conj().astype(complex), window_s[0], size)
    pulse = over_delays(weights, -(size - 1) * step_s, 2 * size - 1)

    def pulse_at(place: int) -> np.ndarray:
        return pulse[size - 1 - place : 2 * size - 1 - place]

    def solve(places: list[int]) -> tuple[np.ndarray, np.ndarray]:
        overlap = pulse[size - 1 + np.subtract.outer(places, places)]
        gains = np.linalg.solve(overlap + _RIDGE * np.eye(len(places)), match[places])
        return gains, match - sum(gain * pulse_at(place) for gain, place in zip(gains, places, strict=True))

    total, rest = float(np.sum(abs(received.astype(complex)) ** 2) / weights.sum()), match
    threshold, places = math.log(size / _DELAYS_PER_CELL + 1) + _FALSE_PATH_LOG, []
    while True:
        places.append(int(abs(rest).argmax()))
        for _ in range(_SWEEPS):
            gains, rest = solve(places)
            for index, gain in enumerate(gains):
                rest = rest + gain * pulse_at(places[index])
                places[index] = int(abs(rest).argmax())
                rest = rest - rest[places[index]] * pulse_at(places[index])
        gains, rest = solve(places)
        explained = float(np.vdot(gains, match[places] + rest[places]).real)
        # A path has a gain and a delay: one and a half complex numbers.
        noise = max(total - explained, 1e-9 * total) / (count - 1.5 * len(places))
        if len(places) >= min(MAX_PATHS, count // 4) or abs(rest).max() ** 2 < max(
            threshold * noise, _DYNAMIC_RANGE * total
        ):
            error = max(1.5 * len(places) * noise, float(abs(rest).max() ** 2))
            return Fit(
                gains,
                window_s[0] + step_s * np.array(places),
                explained,
                error,
                max(explained - error, 1e-30) / (noise * count),
            )
