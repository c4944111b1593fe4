"""Tensors of symbols on a `phy.OFDM` grid."""

from typing import Any

import numpy as np
from keras import ops

import phy
from links.layers.iq import IQ, amid_traffic


class TensorGrid:
    """A row is one OFDM symbol. Its subcarriers are filled in an order that spreads any part of it over the band."""

    def __init__(self, grid: phy.OFDM) -> None:
        self.grid, self.width = grid, grid.subcarriers
        self.order = np.argsort(np.arange(self.width) * (5**0.5 - 1) / 2 % 1)
        self.offsets = grid.subcarrier_offsets[self.order]
        self._bins = self.offsets % grid.fft_size
        self._columns = np.full(grid.fft_size, self.width)  # unused bins read a column of zeros
        self._columns[self._bins] = np.arange(self.width)

    def to_rows(self, symbols: IQ, multiple: int = 1) -> IQ:
        """(batch, symbols) to (batch, rows, width), with other traffic up to a `multiple` of rows."""
        batch, count = ops.shape(symbols.real)
        counts = ops.zeros((batch,), "int32") + count
        return IQ.of(amid_traffic(symbols.pairs(), counts, count + -count % (multiple * self.width))).map(
            ops.reshape, (batch, -1, self.width)
        )

    def to_samples(self, cells: IQ) -> IQ:
        """(..., width) to one FFT window each, (..., fft_size)."""
        padding = [(0, 0)] * (len(cells.real.shape) - 1) + [(0, 1)]
        return cells.map(ops.pad, padding).map(ops.take, self._columns, axis=-1).ifft()

    def to_cells(self, samples: IQ) -> IQ:
        return samples.fft().map(ops.take, self._bins, axis=-1)


def from_rows(cells: Any, count: Any) -> Any:
    """(batch, ...) to its first `count` cells, (batch, count)."""
    return ops.reshape(cells, (ops.shape(cells)[0], -1))[:, :count]
