"""Filters on a stream of samples. The first two take complex samples as float32 pairs, which needs no shuffles."""

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.elementary import at_angle
from phy.kernels.lanes import FLOAT_LANES, Lanes, Variable, loop, multiply_add, splat, vector
from phy.kernels.memory import Buffer, spans

POSITION_BITS = 40  # of a position in the input, after the binary point
_WIDTH = 2 * FLOAT_LANES  # enough independent sums to hide the latency of a multiply-add


@traced
def _filter_between(pairs: Buffer, before: Buffer, after: Buffer, per_sample: Lanes, out: Buffer) -> None:
    for span in spans(out.shape[0], _WIDTH):
        sums = [Variable(splat(0, np.float32, _WIDTH)) for _ in range(4)]
        for tap in loop(before.shape[0]):
            values, first, last = span.read(pairs.after(2 * tap)), before[tap], after[tap]
            for total, weight in zip(sums, (first.real, first.imag, last.real, last.imag), strict=True):
                total.value = multiply_add(values, weight, total.value)
        share = (
            vector([i // 2 for i in range(_WIDTH)], np.float32) + (span.start >> 1).astype(np.float32)
        ) * per_sample
        by_real, by_imag = (multiply_add(sums[i + 2].value - sums[i].value, share, sums[i].value) for i in range(2))
        times_j = by_imag.shuffle(i ^ 1 for i in range(_WIDTH)) * vector([-1, 1] * (_WIDTH // 2), np.float32)
        span.write(out, by_real + times_j)


@compiled
def varying_filter(pairs: np.ndarray, taps: np.ndarray, step: int, out: np.ndarray) -> None:
    """out[n] = Σ taps(n)[i] · samples[n + i]. Row r of `taps` holds at n = r · step, and a line joins the rows."""
    for row in range(len(taps) - 1):
        start = 2 * row * step
        _filter_between(pairs[start:], taps[row], taps[row + 1], np.float32(1 / step), out[start : start + 2 * step])


@traced
def _interpolate(pairs: Buffer, table: Buffer, first: Lanes, step: Lanes, out: Buffer) -> None:
    for index in loop(out.shape[0] >> 1):
        position = first + index * step
        phase = (position & (2**POSITION_BITS - 1)) * table.shape[0]
        share = (phase & (2**POSITION_BITS - 1)).astype(np.float32) * 2.0**-POSITION_BITS
        window, row = pairs.after(2 * (position >> POSITION_BITS)), table[phase >> POSITION_BITS]
        total = Variable(splat(0, np.float32, _WIDTH))
        for at in loop(row.shape[1], step=_WIDTH):
            weights = multiply_add(row[1].load(at, _WIDTH), share, row[0].load(at, _WIDTH))
            total.value = multiply_add(window.load(at, _WIDTH), weights, total.value)
        folded = total.value
        while (width := folded.width or 0) > 2:
            folded = folded.shuffle(range(width // 2)) + folded.shuffle(range(width // 2, width))
        out.store(2 * index, folded)


@compiled
def interpolate(pairs: np.ndarray, table: np.ndarray, first: int, step: int, out: np.ndarray) -> None:
    """Windows that start at fixed-point positions, weighted by `table` (phases, value and slope, a multiple of 32)."""
    _interpolate(pairs, table, first, step, out)


@traced
def _turn(samples: Buffer, turns: Buffer, gain: Lanes, gain_step: Lanes, out: Buffer) -> None:
    for span in spans(out.shape[0]):
        index = vector(range(FLOAT_LANES), np.uint64) + span.start.astype(np.uint64)
        words = (((index * turns[2] + turns[1]) * index + turns[0]) >> 32).astype(np.uint32)
        radius = multiply_add(index.astype(np.int32).astype(np.float32), gain_step, gain)
        span.write(out, span.read(samples) * at_angle(radius, words))


@compiled
def turn(samples: np.ndarray, turns: np.ndarray, gain: np.float32, gain_step: np.float32, out: np.ndarray) -> None:
    """out[n] = samples[n] · (gain + n · gain_step), turned by turns[0] + turns[1]·n + turns[2]·n² in 2⁻⁶⁴ cycles."""
    _turn(samples, turns, gain, gain_step, out)
