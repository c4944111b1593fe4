"""From a burst's pilots to its channel.

Pilots are smoothed in time by cutting off their cosine series, and in frequency by projecting them onto the delays
where paths are heard. Both cuts are chosen from the data, so a still, flat channel costs almost nothing, and a fast
or dispersive one is still followed.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg, ndimage
from threadpoolctl import ThreadpoolController

from hil.modem.waveform import Waveform

MAX_CLOCK_ERROR = 100e-6  # a sample clock's, and a pass's stretching of time
DELAY_WINDOW = (-0.08, 1.2)  # in cyclic prefixes: nearly all that the pilots can tell apart
_DELAYS_PER_CELL = 2
_NOISE_FLOOR, _SILENT = 1e-7, 1e-5


@dataclass(frozen=True, eq=False)
class Estimate:
    cells: np.ndarray  # (rows, subcarriers) as received, without the remaining frequency and clock offsets
    response: np.ndarray  # the same shape
    disturbance: np.ndarray  # the same shape: noise, interference and the estimate's error
    cycles_per_row: float  # the frequency offset that was taken out
    snr: float

    def worst_snr(self, rows: int) -> float:
        """Of any so many rows in a run."""
        each = np.square(abs(self.response)).mean(axis=1) / self.disturbance.min(axis=1)
        return float(ndimage.uniform_filter1d(each, rows).min())


def estimate(cells: np.ndarray, waveform: Waveform) -> Estimate:
    """`cells` are (rows, subcarriers), in which every pilot was sent as 1."""
    offsets, pilots = waveform.grid.subcarrier_offsets, waveform.pilot_columns
    stretch = waveform.row_samples / waveform.grid.fft_size
    common, slope = _turn_rates(cells[:, pilots], offsets[pilots], MAX_CLOCK_ERROR * stretch)
    cells = cells * _phasors(-(common + slope * offsets), len(cells))
    response, fitted = _smooth(cells[:, pilots], waveform)

    power, unexplained = np.square(abs(response)), np.square(abs(cells[:, pilots] - response[:, pilots]))
    kept = max(1.0, unexplained.size - fitted) / unexplained.size  # the rest of the noise went into the fit
    unexplained = unexplained / np.float32(kept) + np.float32(_NOISE_FLOOR * power.mean() + 1e-30)
    received = np.square(abs(cells))
    live = (row_power := received.mean(axis=1)) >= _SILENT * row_power.max()  # not an overrun's zeros
    by_row = np.full(len(cells), np.inf)
    by_row[live], by_pilot, steady = _apportion(unexplained[live])
    noise, error = float(unexplained[live].mean()), steady * (1 - kept)
    # A tone between two pilots shows only as more power than is accounted for.
    by_column = np.maximum(
        np.interp(offsets, offsets[pilots], by_pilot),
        _excess(received.mean(axis=0) - by_row[live].mean(), power.mean(axis=0) + steady, len(cells) / 4),
    )
    disturbance = (steady + error + by_row).astype(np.float32)[:, None] + by_column.astype(np.float32)
    return Estimate(cells, response, disturbance, common, max(float(power.mean()) - error, 1e-30) / noise)


def _apportion(noise: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Powers (rows, pilots) as what pulses add to some rows, what tones add to some pilots, and the rest."""
    by_row, by_pilot = np.zeros(len(noise)), np.zeros(noise.shape[1])
    for _ in range(2):
        each = noise[by_row == 0].mean(axis=0)
        by_pilot = _excess(each, float(np.median(each)), len(noise))
        each = noise[:, by_pilot == 0].mean(axis=1)
        by_row = _excess(each, float(np.median(each)), noise.shape[1])
    return by_row, by_pilot, float(each[by_row == 0].mean())


def _excess(measured: np.ndarray, expected: float | np.ndarray, averaged: float) -> np.ndarray:
    """What exceeds the expected power by far more than a mean of so many values would by chance."""
    return np.where(measured > expected * (1 + 5 / averaged**0.5 + 8 / averaged), measured - expected, 0)


def _phasors(cycles: np.ndarray, rows: int) -> np.ndarray:
    """exp(2πj · row · cycles), (rows, len(cycles))."""
    radians = np.outer(np.arange(rows, dtype=np.float32), (2 * np.pi * cycles).astype(np.float32))
    phasors = np.empty(radians.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(radians), np.sin(radians)
    return phasors


def _turn_rates(pilots: np.ndarray, offsets: np.ndarray, max_slope: float) -> tuple[float, float]:
    """Pilots turn by common + slope · offset cycles in a row: the line through their spectra that holds most power."""
    size, edge = fft.next_fast_len(3 * len(pilots)), abs(offsets).max()
    spectra = np.square(abs(fft.fft(pilots, size, axis=0)))
    tilt = round(max_slope * edge * size)
    centre = int(ndimage.uniform_filter1d(spectra.sum(axis=1), 2 * tilt + 1, mode="wrap").argmax())
    commons, slopes = centre + np.arange(-2 * tilt - 1, 2 * tilt + 2), np.arange(-tilt, tilt + 1) / edge
    bins = commons[:, None, None] + np.rint(np.outer(slopes, offsets)).astype(int)
    held = spectra[bins % size, np.arange(len(offsets))].sum(axis=2)
    best = np.unravel_index(held.argmax(), held.shape)
    common, slope = (commons[best[0]] / size + 0.5) % 1 - 0.5, slopes[best[1]] / size

    # What is left between the grid's points shows as a turn from the burst's first half to its second.
    half, still = len(pilots) // 2, pilots * _phasors(-(common + slope * offsets), len(pilots))
    turned = still[:half].sum(axis=0).conj() * still[-half:].sum(axis=0)
    angle, cycles_per_radian = float(np.angle(turned.sum())), 1 / (2 * np.pi * (len(pilots) - half))
    if tilt:
        lean = offsets @ (turned * np.exp(-1j * angle)).imag / (offsets**2 @ abs(turned) + 1e-30)
        slope += lean * cycles_per_radian
    return float(common + angle * cycles_per_radian), float(slope)


@functools.cache
def _steering(waveform: Waveform) -> np.ndarray:
    """The response (delays, subcarriers) of a path at each delay of the window."""
    grid = waveform.grid
    step = grid.fft_size / grid.subcarriers / _DELAYS_PER_CELL
    delays = np.arange(DELAY_WINDOW[0] * grid.cyclic_prefix, DELAY_WINDOW[1] * grid.cyclic_prefix, step)
    return np.exp(-2j * np.pi * np.outer(delays, grid.subcarrier_offsets) / grid.fft_size).astype(np.complex64)


@functools.cache
def _taper(count: int) -> np.ndarray:
    return np.kaiser(count + 2, 5)[1:-1].astype(np.float32)


def _orders(energy: np.ndarray, noise: float) -> np.ndarray:
    """How many terms along axis 0 to keep for the least expected error: Mallows's rule."""
    gains = np.cumsum(energy - 2 * noise, axis=0)
    return np.where(gains.max(axis=0) > 0, gains.argmax(axis=0) + 1, 0)


@ThreadpoolController().wrap(limits=1, user_api="blas")  # on matrices this small, threads cost tenfold
def _smooth(pilots: np.ndarray, waveform: Waveform) -> tuple[np.ndarray, float]:
    """The response on every subcarrier, and about how many complex numbers were fitted to get it."""
    rows, count = pilots.shape
    series = fft.dct(pilots, axis=0, norm="ortho")
    column_noise = (
        np.square(abs(series[rows // 2 :])).mean(axis=0) + _NOISE_FLOOR * np.square(abs(pilots)).mean() + 1e-30
    )
    struck = _excess(column_noise, float(np.median(column_noise)), rows / 2) > 0
    noise = float(column_noise[~struck].mean())
    weights = np.where(struck, np.sqrt(noise / column_noise), 1).astype(np.float32)
    series *= weights
    slow = series[: max(1, int(_orders(np.square(abs(series)).mean(axis=1), noise)))]

    steering = _steering(waveform)
    at_pilots, taper = steering[:, waveform.pilot_columns] * weights, _taper(count)
    profile = np.square(abs((slow * taper) @ at_pilots.conj().T)).sum(axis=0) / np.square(taper * weights).sum()
    heard = (profile > noise * (len(slow) + 3 * len(slow) ** 0.5 + 2)) | (profile == profile.max())
    amplitudes = np.sqrt(np.maximum(profile[heard] - noise * len(slow), noise) / (count * _DELAYS_PER_CELL))[:, None]
    left, strengths, directions = linalg.svd(amplitudes * at_pilots[heard], full_matrices=False, check_finite=False)
    rank = max(1, int(np.count_nonzero(strengths**2 > 0.5 * noise)))
    spread = (left[:, :rank] / strengths[:rank]).conj().T @ (amplitudes * steering[heard])

    # Turned so that the first direction is the channel itself, which alone must follow a common phase.
    terms = series @ directions[:rank].conj().T
    turn = linalg.eigh(terms[: len(slow)].conj().T @ terms[: len(slow)], check_finite=False)[1][:, ::-1]
    terms = terms @ turn
    orders = _orders(np.square(abs(terms)), noise)
    orders[0] = max(1, orders[0])
    courses = fft.idct(terms * (np.arange(rows)[:, None] < orders), axis=0, norm="ortho")[:, orders > 0]
    used = np.count_nonzero(orders)
    return courses @ (turn.conj().T @ spread)[orders > 0], float(orders.sum() + used * (rank - used) + 1)
