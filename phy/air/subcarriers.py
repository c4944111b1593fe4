"""OFDM in the frequency domain: each resource element is multiplied by the channel at its own time and frequency."""

import numpy as np

from phy.air.observation import Observation, other_traffic
from phy.channels.base import Channel, Paths
from phy.kernels.fading import add_faded, mix
from phy.ofdm import OFDM, Allocation
from phy.randomness import add_noise, complex_normal

# Interference this far below the noise (0.004 dB) is not worth drawing.
_NEGLIGIBLE = 1e-3
# The nearest subcarriers interfere most, and are drawn as symbols. The sum of all the others is Gaussian.
_NEAREST = np.array([1, 1, 2, 2])


def excess_delays_s(paths: Paths, channel: Channel) -> np.ndarray:
    """Delays as a receiver sees them once it has removed the common one: (draws, paths), or (1, paths) if all agree."""
    delays = paths.delays_s
    return (delays[:1] if (delays == delays[:1]).all() else delays) - channel.delay_s


def delay_phasors(delays_s: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
    """complex64 (draws, 1, paths, frequencies)."""
    return np.exp(-2j * np.pi * delays_s[:, None, :, None] * frequencies_hz).astype(np.complex64)


def symbol_centres_s(grid: OFDM, symbols: int) -> np.ndarray:
    """The middle of each FFT window."""
    return np.arange(symbols) * grid.symbol_s + (grid.cyclic_prefix + (grid.fft_size - 1) / 2) / grid.sample_rate_hz


def observe(
    symbols: np.ndarray,
    channel: Channel,
    grid: OFDM,
    allocation: Allocation,
    *,
    noise_variance: float,
    interference: float,
    with_pilots: bool,
    rng: np.random.Generator,
) -> Observation:
    blocks, count = symbols.shape
    paths = channel.draw(blocks, symbol_centres_s(grid, allocation.slots * grid.symbols + 1), seed=rng)
    frequencies_hz = grid.subcarrier_offsets[allocation.columns] * grid.spacing_hz
    phasors = delay_phasors(excess_delays_s(paths, channel), frequencies_hz)

    def respond(gains: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return mix(gains.mT[:, :, rows], phasors).reshape(blocks, channel.rx_antennas, -1)

    def interfere(received: np.ndarray, rows: np.ndarray) -> None:
        if interference < _NEGLIGIBLE * noise_variance:
            return
        # A channel that changes by Δ across the FFT window lets in jΔ / 2πd of the subcarrier d away: Δ²/12 in all.
        shape, shares = (blocks, received.shape[-1]), 1 / (2 * np.pi * _NEAREST)
        nearest = sum(np.complex64(1j * share) * other_traffic(symbols, shape, rng) for share in shares)
        change = np.diff(paths.gains) * (grid.fft_size / (grid.fft_size + grid.cyclic_prefix))
        add_faded(add_noise(nearest, 1 / 12 - shares @ shares, seed=rng), respond(change, rows), received)

    gains = respond(paths.gains, allocation.data_rows)
    received = complex_normal((blocks, channel.rx_antennas, count), noise_variance, seed=rng)
    add_faded(symbols, gains, received)
    interfere(received, allocation.data_rows)
    if not with_pilots:
        return Observation(received, gains)
    # Dividing by a unit-modulus pilot leaves circular noise as it is.
    pilots = add_noise(respond(paths.gains, allocation.pilot_rows), noise_variance, seed=rng)
    interfere(pilots, allocation.pilot_rows)
    return Observation(received, gains, pilots.reshape(*pilots.shape[:2], -1, len(allocation.columns)))
