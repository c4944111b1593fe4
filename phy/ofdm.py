"""The OFDM resource grid, and where a block's symbols go on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from phy.checks import check_choice, check_number, settle, whole
from phy.description import Described

MAX_FFT_SIZE = 32768
DOMAINS = ("auto", "frequency", "time")
_MAX_OCCUPANCY = 0.85
_NORMAL_PREFIX = 144 / 2048


@dataclass(frozen=True, kw_only=True)
class OFDM(Described):
    """A slot of OFDM symbols, some of them all pilots. The default is 52 resource blocks at 30 kHz.

    `fft_size` defaults to the smallest power of two that is at most 85% occupied, and `cyclic_prefix`, in
    samples, to 5G's normal prefix. `domain` says how a channel is applied: see `phy.Air`.

    >>> grid = OFDM()
    >>> grid.fft_size, grid.cyclic_prefix, round(grid.overhead, 3)
    (1024, 72, 1.249)
    """

    subcarriers: int = 624
    spacing_hz: float = 30e3
    symbols: int = 14
    pilot_symbols: Sequence[int] = (2, 11)
    fft_size: int = 0
    cyclic_prefix: int = -1
    dc_null: bool = False
    domain: str = "auto"

    def __post_init__(self) -> None:
        check_number("spacing_hz", self.spacing_hz, 1, 1e8)
        check_choice("domain", self.domain, DOMAINS)
        subcarriers, symbols = (
            whole("subcarriers", self.subcarriers, 1, MAX_FFT_SIZE),
            whole("symbols", self.symbols, 1, 256),
        )
        fft_size = self.fft_size or 2 ** int(np.ceil(np.log2(subcarriers / _MAX_OCCUPANCY)))
        fft_size = whole("fft_size", fft_size, subcarriers + self.dc_null, MAX_FFT_SIZE)
        prefix = round(fft_size * _NORMAL_PREFIX) if self.cyclic_prefix == -1 else self.cyclic_prefix
        pilots = tuple(sorted({whole("a pilot symbol", index, 0, symbols - 1) for index in self.pilot_symbols}))
        if len(pilots) == symbols:
            raise ValueError("pilot_symbols leaves no symbol for data")
        settle(self, subcarriers=subcarriers, symbols=symbols, fft_size=fft_size, pilot_symbols=pilots)
        settle(self, cyclic_prefix=whole("cyclic_prefix", prefix, 0, fft_size))

    @classmethod
    def within(cls, band_hz: float, **options: Any) -> OFDM:
        """The grid of `options`, on fewer resource blocks than the default if `band_hz` holds no more."""
        blocks = min(band_hz / (12 * cls(**options).spacing_hz), cls.subcarriers / 12)
        options.setdefault("subcarriers", 12 * max(1, int(blocks + 1e-9)))
        return cls(**options)

    @classmethod
    def from_sionna(cls, grid: Any, *, domain: str = "auto") -> OFDM:
        """From a single-stream `ResourceGrid` whose pilots fill whole symbols. Its guard carriers are centred."""
        mask = np.asarray(grid.pilot_pattern.mask, bool)
        pilots = mask[0, 0].any(axis=1)
        if mask.shape[:2] != (1, 1) or not mask[0, 0, pilots].all():
            raise ValueError("the resource grid must have one stream, and pilots that fill whole OFDM symbols")
        return cls(
            subcarriers=int(grid.num_effective_subcarriers),
            spacing_hz=float(grid.subcarrier_spacing),
            symbols=grid.num_ofdm_symbols,
            pilot_symbols=np.flatnonzero(pilots).tolist(),
            fft_size=grid.fft_size,
            cyclic_prefix=grid.cyclic_prefix_length,
            dc_null=bool(grid.dc_null),
            domain=domain,
        )

    @cached_property
    def resource_grid(self) -> Any:
        """The same grid as a `sionna.phy.ofdm.ResourceGrid`."""
        from phy.sionna_runtime import sionna

        guards = self.fft_size - self.subcarriers - self.dc_null
        return sionna.ofdm.ResourceGrid(
            self.symbols,
            self.fft_size,
            self.spacing_hz,
            cyclic_prefix_length=self.cyclic_prefix,
            num_guard_carriers=(guards // 2, guards - guards // 2),
            dc_null=self.dc_null,
            pilot_pattern="kronecker" if self.pilot_symbols else None,
            pilot_ofdm_symbol_indices=list(self.pilot_symbols),
        )

    @cached_property
    def subcarrier_offsets(self) -> np.ndarray:
        """The used subcarriers, counted from DC: those of `resource_grid`, without loading TensorFlow."""
        span = self.subcarriers + self.dc_null
        offsets = np.arange(span) + (self.fft_size - span) // 2 - self.fft_size // 2
        return offsets[offsets != 0] if self.dc_null else offsets

    @property
    def bandwidth_hz(self) -> float:
        return self.subcarriers * self.spacing_hz

    @cached_property
    def pilots(self) -> np.ndarray:
        """Unit-modulus complex64 (pilot symbols, subcarriers)."""
        return np.array(self.resource_grid.pilot_pattern.pilots, np.complex64).reshape(-1, self.subcarriers)

    @property
    def data_symbols(self) -> tuple[int, ...]:
        return tuple(index for index in range(self.symbols) if index not in self.pilot_symbols)

    @property
    def sample_rate_hz(self) -> float:
        return self.fft_size * self.spacing_hz

    @property
    def symbol_s(self) -> float:
        """An OFDM symbol's duration, prefix included."""
        return (self.fft_size + self.cyclic_prefix) / self.sample_rate_hz

    @property
    def overhead(self) -> float:
        """Energy sent per unit of energy in the data symbols: pilots and prefix."""
        return self.symbols / len(self.data_symbols) * (1 + self.cyclic_prefix / self.fft_size)

    @cached_property
    def interpolation(self) -> np.ndarray:
        """Weights (data symbols, pilot symbols) of the line through the nearest two pilots, as Sionna's "lin"."""
        pilots, data = np.array(self.pilot_symbols), np.array(self.data_symbols)
        if len(pilots) < 2:
            return np.ones((len(data), len(pilots)))
        left = np.clip(np.searchsorted(pilots, data) - 1, 0, len(pilots) - 2)
        share = ((data - pilots[left]) / np.diff(pilots)[left])[:, None]
        return (1 - share) * np.eye(len(pilots))[left] + share * np.eye(len(pilots))[left + 1]

    def allocate(self, symbols: int) -> Allocation:
        """Room for a block: as few whole slots as hold it, on as few subcarriers, spread evenly over the band."""
        per_subcarrier = len(self.data_symbols)
        slots = -(-symbols // (per_subcarrier * self.subcarriers))
        width = -(-symbols // (per_subcarrier * slots))
        starts = self.symbols * np.arange(slots)[:, None]
        return Allocation(
            slots,
            (2 * np.arange(width) + 1) * self.subcarriers // (2 * width),
            (starts + self.data_symbols).ravel(),
            (starts + np.array(self.pilot_symbols, int)).ravel(),
        )


@dataclass(frozen=True, eq=False)
class Allocation:
    """A block fills its data rows in order, frequency first. The rest of the grid carries other traffic."""

    slots: int
    columns: np.ndarray  # indices among the used subcarriers
    data_rows: np.ndarray  # OFDM symbols, counted from the first slot
    pilot_rows: np.ndarray
