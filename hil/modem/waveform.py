"""What a burst looks like: a rising and a falling chirp, then OFDM symbols with a comb of pilots."""

from __future__ import annotations

import functools
import hashlib
import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import phy
from phy.checks import check_choice

MAX_PAYLOAD_ROWS = 256
PILOT_SPACING = 6
_TAPER_SAMPLES = 16
_MIN_HEADER_ROWS = 4


def fixed_bytes(label: str, count: int) -> np.ndarray:
    """Pseudo-random uint8 that no library's version can change."""
    return np.frombuffer(hashlib.shake_128(label.encode()).digest(count), np.uint8)


@functools.lru_cache(maxsize=16)
def interleaver(cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of a payload's symbols each cell holds, and the inverse. A fade or a dropout then strikes them evenly."""
    stride = next(step for step in itertools.count(cells * 618 // 1000) if math.gcd(step, cells) == 1)
    return np.arange(cells) * stride % cells, np.arange(cells) * pow(stride, -1, cells) % cells


@dataclass(frozen=True)
class Waveform:
    """A row is one OFDM symbol, and a cell one data subcarrier of it."""

    name: str
    grid: phy.OFDM
    chirp_samples: int
    min_header_cells: int

    @classmethod
    def of(cls, waveform: str | Waveform) -> Waveform:
        if isinstance(waveform, cls):
            return waveform
        check_choice("waveform", name := str(waveform).strip().lower(), WAVEFORMS)
        return WAVEFORMS[name]

    @property
    def sample_rate_hz(self) -> float:
        return self.grid.sample_rate_hz

    @property
    def row_samples(self) -> int:
        return self.grid.fft_size + self.grid.cyclic_prefix

    @cached_property
    def pilot_columns(self) -> np.ndarray:
        steps = self.grid.subcarriers // PILOT_SPACING
        return (np.arange(steps + 1) * (self.grid.subcarriers - 1) + steps // 2) // steps

    @cached_property
    def data_columns(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.grid.subcarriers), self.pilot_columns)

    @property
    def header_rows(self) -> int:
        return max(_MIN_HEADER_ROWS, -(-self.min_header_cells // len(self.data_columns)))

    @property
    def header_cells(self) -> int:
        return self.header_rows * len(self.data_columns)

    @property
    def max_cells(self) -> int:
        """Of a burst's payload."""
        return MAX_PAYLOAD_ROWS * len(self.data_columns)

    def rows(self, cells: int) -> int:
        """Of a burst with that payload."""
        return self.header_rows + -(-cells // len(self.data_columns))

    def samples(self, cells: int) -> int:
        return 2 * self.chirp_samples + self.rows(cells) * self.row_samples

    @property
    def chirp_slope(self) -> float:
        """In cycles per sample squared."""
        return self.grid.subcarriers / self.grid.fft_size / self.chirp_samples

    @cached_property
    def chirp(self) -> np.ndarray:
        """The rising one, across the band at unit amplitude. Its conjugate falls."""
        times = np.arange(self.chirp_samples) - (self.chirp_samples - 1) / 2
        taper = np.sin(np.pi / 2 * np.minimum(1, (self.chirp_samples / 2 - abs(times)) / _TAPER_SAMPLES))
        return (taper * np.exp(1j * np.pi * self.chirp_slope * times**2)).astype(np.complex64)

    @cached_property
    def rotations(self) -> np.ndarray:
        """The quarter turn (rows, subcarriers) that every pilot and cell is given, so that no pattern makes a peak."""
        shape = (self.rows(self.max_cells), self.grid.subcarriers)
        return np.array([1, 1j, -1, -1j], np.complex64)[fixed_bytes("cells", shape[0] * shape[1]).reshape(shape) % 4]


def _presets() -> dict[str, Waveform]:
    presets = []
    for width, (subcarriers, spacing_hz, size) in {
        "narrow": (72, 15e3, 128),
        "standard": (300, 15e3, 512),
        "wide": (624, 30e3, 1024),
    }.items():
        grid = phy.OFDM(
            subcarriers=subcarriers,
            spacing_hz=spacing_hz,
            fft_size=size,
            cyclic_prefix=size // 8,
            pilot_symbols=(),
            dc_null=True,
        )
        long = "long" if width == "standard" else f"{width}-long"
        presets += [Waveform(width, grid, 1024, 1400), Waveform(long, grid, 8192, 16000)]
    return {preset.name: preset for preset in presets}


WAVEFORMS = _presets()
