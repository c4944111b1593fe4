"""OFDM in the time domain: samples pass through time-varying taps, so subcarriers and symbols interfere.

Each path's copy of the signal is synthesised at its exact delay from the subcarriers. That is the continuous-time
waveform sampled, with no interpolation filter to truncate.
"""

import math

import numpy as np
from scipy import fft

from phy.air.observation import Observation, other_traffic
from phy.air.subcarriers import delay_phasors, excess_delays_s, symbol_centres_s
from phy.channels.base import Channel
from phy.kernels.fading import add_faded, mix
from phy.ofdm import OFDM, Allocation
from phy.randomness import add_noise

# Within an FFT window the fading follows a polynomial through Gauss-Legendre nodes: this many, and more when fast.
_MIN_NODES = 3
_NODES_PER_CYCLE = 6
_SAMPLES_AT_ONCE = 2**16


def observe(
    symbols: np.ndarray,
    channel: Channel,
    grid: OFDM,
    allocation: Allocation,
    *,
    noise_variance: float,
    rng: np.random.Generator,
) -> Observation:
    blocks, rows = len(symbols), allocation.slots * grid.symbols
    offsets_s, curves = window_curves(channel, grid)
    times_s = symbol_centres_s(grid, rows)[:, None] + offsets_s
    paths = channel.draw(blocks, times_s.ravel(), seed=rng)
    gains = paths.gains.reshape(*paths.gains.shape[:3], *times_s.shape)
    delays_s = excess_delays_s(paths, channel)

    used, step = grid.subcarrier_offsets, max(1, _SAMPLES_AT_ONCE // (rows * grid.fft_size))
    received, response = np.empty((2, blocks, channel.rx_antennas, rows, len(allocation.columns)), np.complex64)
    for part in (slice(start, start + step) for start in range(0, blocks, step)):
        delays = delays_s[part] if len(delays_s) > 1 else delays_s
        phasors = delay_phasors(delays, used * grid.spacing_hz)
        # A path more than a symbol late is all interference, and the previous symbol stands for the older ones.
        late = np.clip(np.ceil(delays * grid.sample_rate_hz - grid.cyclic_prefix - 1e-6), 0, grid.fft_size).astype(int)
        samples = _propagate(_fill(symbols[part], grid, allocation, rng), gains[part], curves, phasors, late, grid)
        received[part] = fft.fft(samples, norm="ortho", overwrite_x=True)[..., used[allocation.columns]]
        # A subcarrier's own gain is the mean over the part of the window that its own symbol fills.
        weights = np.cumsum(curves.T[::-1], axis=0)[::-1] / grid.fft_size
        own = np.einsum("bapri,bpi->barp", gains[part], np.vstack([weights, 0 * weights[:1]])[late])
        response[part] = mix(own, phasors[..., allocation.columns])

    def flat(values: np.ndarray) -> np.ndarray:
        return values.take(allocation.data_rows, axis=2).reshape(blocks, channel.rx_antennas, -1)

    # White noise is the same on either side of a unitary FFT, so it is drawn only where it is read.
    received = add_noise(received, noise_variance, seed=rng)
    pilots = received[:, :, allocation.pilot_rows] * _pilots(grid, allocation)[:, allocation.columns].conj()
    return Observation(flat(received), flat(response), pilots)


def window_curves(channel: Channel, grid: OFDM) -> tuple[np.ndarray, np.ndarray]:
    """Times from a window's centre, and curves (nodes, fft_size) that turn gains at those times into every sample's."""
    cycles = channel.max_doppler_hz / grid.spacing_hz
    if cycles > 4:
        raise ValueError(
            f"a Doppler spread of {channel.max_doppler_hz:.0f} Hz is over four times the subcarrier spacing"
        )
    nodes = np.polynomial.legendre.leggauss(_MIN_NODES + math.floor(_NODES_PER_CYCLE * cycles**0.5))[0]
    samples = (2 * np.arange(grid.fft_size) + 1) / grid.fft_size - 1
    vander = np.polynomial.legendre.legvander
    lagrange = np.linalg.solve(vander(nodes, len(nodes) - 1).T, vander(samples, len(nodes) - 1).T)
    # The common shift may be far faster than the fading, so it is turned exactly, not interpolated.
    shift = np.exp(1j * np.pi * channel.doppler_hz / grid.spacing_hz * (samples - nodes[:, None]))
    return nodes / (2 * grid.spacing_hz), (lagrange * shift).astype(np.complex64)


def _pilots(grid: OFDM, allocation: Allocation) -> np.ndarray:
    return np.tile(grid.pilots, (allocation.slots, 1))


def _fill(symbols: np.ndarray, grid: OFDM, allocation: Allocation, rng: np.random.Generator) -> np.ndarray:
    """(blocks, 1 + rows, subcarriers): the blocks and pilots amid other traffic, which also precedes the first slot."""
    blocks, count = symbols.shape
    shape = (blocks, 1 + allocation.slots * grid.symbols, grid.subcarriers)
    cells = other_traffic(symbols, (blocks, shape[1] * shape[2]), rng)
    cells[:, ((1 + allocation.data_rows[:, None]) * grid.subcarriers + allocation.columns).ravel()[:count]] = symbols
    cells = cells.reshape(shape)
    cells[:, 1 + allocation.pilot_rows] = _pilots(grid, allocation)
    return cells


def _propagate(
    cells: np.ndarray, gains: np.ndarray, curves: np.ndarray, phasors: np.ndarray, late: np.ndarray, grid: OFDM
) -> np.ndarray:
    """The samples (blocks, antennas, rows, fft_size) in each FFT window. Paths overrun the prefix by `late`."""
    blocks, antennas, paths, rows, _ = gains.shape
    used, window = grid.subcarrier_offsets, np.arange(grid.fft_size)
    runs = np.split(np.arange(len(used)), np.flatnonzero(np.diff(used % grid.fft_size) != 1) + 1)
    spectrum = np.zeros((blocks, 1 + rows, grid.fft_size), np.complex64)
    total = np.zeros((blocks, antennas, rows * grid.fft_size), np.complex64)
    for path in range(paths):
        for run in runs:
            source, start = slice(run[0], run[-1] + 1), used[run[0]] % grid.fft_size
            np.multiply(cells[..., source], phasors[:, :, path, source], out=spectrum[..., start : start + len(run)])
        delayed = fft.ifft(spectrum, norm="ortho")
        copy = delayed[:, 1:]
        if late[:, path].any():
            previous = np.roll(delayed[:, :-1], -grid.cyclic_prefix, axis=-1)
            copy = np.where(window < late[:, path, None, None], previous, copy)
        taps = mix(gains[:, :, path], curves[None, None])
        add_faded(np.ascontiguousarray(copy).reshape(blocks, -1), taps.reshape(total.shape), total)
    return total.reshape(blocks, antennas, rows, grid.fft_size)
