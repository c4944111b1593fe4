"""What a receiver knows of a channel on a grid without seeing the draw. Measured, so that any model serves."""

from typing import NamedTuple

import numpy as np

from phy.air import waveform
from phy.air.subcarriers import excess_delays_s
from phy.channels.base import Channel
from phy.modulation import Modulation
from phy.ofdm import OFDM
from phy.randomness import random_bits

_CELLS = 2**22  # resource elements to average over
_MIN_DRAWS = 64
_DELAY_DRAWS = 1024


class Impairments(NamedTuple):
    outlasts_prefix: bool
    leakage: float  # interference from the common Doppler shift, which fades with the signal: relative to it
    interference: float  # from the fading's own motion and from late paths, which does not: power at each antenna
    estimation_error: np.ndarray  # of least squares without noise: mean square for each data symbol of a slot


def measure(channel: Channel, grid: OFDM) -> Impairments:
    """Send noiseless slots through the time domain and see what differs from gain × symbol."""
    rng, count = np.random.default_rng(0), len(grid.data_symbols) * min(grid.subcarriers, 48)
    draws = max(_MIN_DRAWS, _CELLS // (grid.symbols * grid.fft_size * channel.rx_antennas))
    allocation = grid.allocate(count)
    symbols = Modulation("qpsk").map(random_bits((draws, 2 * count), seed=rng))
    seen = waveform.observe(symbols, channel, grid, allocation, noise_variance=0, rng=rng)
    kept = max(float(np.sinc(channel.doppler_hz / grid.spacing_hz)) ** 2, 1e-12)
    leakage = 1 / kept - 1
    power = abs(seen.gains) ** 2
    unexplained = abs(seen.received - seen.gains * symbols[:, None]) ** 2 - leakage * power
    # It matters most in a null, where the neighbours that leak in are stronger than the subcarrier itself.
    interference = max(0.0, float(unexplained.mean()), float(unexplained[power <= np.quantile(power, 0.1)].mean()))
    estimates = grid.interpolation @ seen.pilots
    error = np.mean(abs(estimates - seen.gains.reshape(estimates.shape)) ** 2, axis=(0, 1, 3))
    longest_s = excess_delays_s(channel.draw(_DELAY_DRAWS, [0.0], seed=rng), channel).max()
    return Impairments(longest_s * grid.sample_rate_hz > grid.cyclic_prefix + 1e-6, leakage, interference, error)
