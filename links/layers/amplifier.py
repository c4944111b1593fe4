"""The transmitter's waveform through a `phy.Amplifier`."""

from typing import Any

from keras import ops

import phy
from links.layers.grid import TensorGrid, from_rows
from links.layers.iq import IQ


def waveform(symbols: IQ, grid: TensorGrid | None) -> IQ:
    """What the amplifier sees, with the symbols' mean power: OFDM samples (batch, rows, fft_size), or the symbols."""
    if grid is None:
        return symbols
    return grid.to_samples(grid.to_rows(symbols)) * (grid.grid.fft_size / grid.width) ** 0.5


def amplify(symbols: IQ, mask: Any, amplifier: phy.Amplifier, grid: TensorGrid | None) -> tuple[IQ, IQ]:
    """The distorted symbols at unit power, and their complex gain (batch, 1) on the undistorted ones.

    Distortion that falls outside the used subcarriers is filtered away.
    """
    samples = waveform(symbols, grid)
    gain, phase = amplifier.response(samples.power())
    out = samples * IQ.turn(phase) * gain
    if grid is not None:
        out = grid.to_cells(out).map(from_rows, ops.shape(mask)[1])

    def mean(values: Any) -> Any:
        return ops.sum(values * mask, axis=1, keepdims=True) / ops.sum(mask, axis=1, keepdims=True)

    out = out * ops.rsqrt(mean(out.power()) + 1e-20)
    return out, (out * symbols.conjugate()).map(mean).map(ops.stop_gradient)
