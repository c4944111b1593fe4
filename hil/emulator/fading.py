"""A `phy.Channel` as a filter on a stream."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

import phy
from hil.stream import Tape

# A line between gains this many Doppler cycles apart errs by less than −70 dB.
_CYCLES_PER_ROW = 0.008
_DEFAULT_REDRAW_S = 1.0
_MAX_ROWS_PER_DRAW = 2**16
_MAX_TAPS = 2**14


class Fading:
    """One antenna of a channel without its common shift and delay.

    A draw lasts for `redraw_s`. By default it lasts for ever, unless it varies in time and cannot be continued.
    """

    def __init__(
        self, channel: phy.Channel, rate_hz: float, *, block: int, antenna: int, redraw_s: float | None, seed: int
    ) -> None:
        self._channel = (
            dataclasses.replace(channel, doppler_hz=0, delay_s=0) if channel.doppler_hz or channel.delay_s else channel
        )
        self._rate_hz, self._antenna, self._seed = rate_hz, antenna, seed
        self._blocks_per_draw: float = math.inf
        spread_hz = channel.max_doppler_hz
        if spread_hz > rate_hz / 16:
            raise ValueError(f"a Doppler spread of {spread_hz:.0f} Hz needs a sample rate of {16 * spread_hz:.0f} Hz")
        if spread_hz and channel.unending(seed=0) is None:
            longest_s = _MAX_ROWS_PER_DRAW * _CYCLES_PER_ROW / spread_hz
            redraw_s = redraw_s or min(_DEFAULT_REDRAW_S, longest_s)
            if redraw_s > longest_s:
                raise ValueError(f"a draw of {channel} can last {longest_s:.3g} s; lower redraw_s")
        if redraw_s:
            self._blocks_per_draw = math.ceil(redraw_s * rate_hz / block)
            block = max(1, round(redraw_s * rate_hz / self._blocks_per_draw))
        self._block = block
        self._step = int(np.clip(_CYCLES_PER_ROW * rate_hz / spread_hz, 1, block)) if spread_hz else block
        self._rows = np.arange(0, block + self._step, self._step)

    def apply(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        tape = Tape(chunks)
        filters = self._each_sample() if self._channel.memoryless else self._filters()
        for start, (run, before, after) in zip(itertools.count(0, self._block), filters):
            faded = run(tape.read(start - before, start + self._block + after))
            if start >= tape.end:
                return
            yield faded[: tape.end - start]
            tape.forget(start - _MAX_TAPS)

    def _seeds(self) -> Iterator[np.random.Generator]:
        return (np.random.default_rng([self._seed, 1, draw]) for draw in itertools.count())

    def _each_sample(self) -> Iterator[tuple[Callable[..., np.ndarray], int, int]]:
        times_s = np.arange(self._block) / self._rate_hz
        for rng in self._seeds():
            yield self._channel.draw(1, times_s, seed=rng).gains[0, self._antenna, 0].__mul__, 0, 0

    def _filters(self) -> Iterator[tuple[Callable[..., np.ndarray], int, int]]:
        """For each block: its filter, and how many samples that needs before and after the block."""
        for rng in self._seeds():
            for index, (gains, delays_s) in enumerate(self._draw(rng)):
                if not index:
                    pulses, before, after = _pulses(delays_s * self._rate_hz)
                taps = np.einsum("pr,pl->rl", gains, pulses)
                yield (lambda samples, taps=taps: phy.dsp.varying_filter(samples, taps, self._step)), before, after

    def _draw(self, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Gains (paths, rows) and delays for each block of one draw."""
        starts = itertools.takewhile(
            lambda start: start < self._blocks_per_draw * self._block, itertools.count(0, self._block)
        )
        if unending := self._channel.unending(seed=rng):
            for start in starts:
                paths = unending((start + self._rows) / self._rate_hz)
                yield paths.gains[0, self._antenna], paths.delays_s[0]
            return
        varies = bool(self._channel.max_doppler_hz)
        positions = np.add.outer(list(starts) if varies else [0], self._rows)
        paths = self._channel.draw(1, positions.ravel() / self._rate_hz, seed=rng)
        blocks = paths.gains[0, self._antenna].reshape(-1, *positions.shape).swapaxes(0, 1)
        yield from ((gains, paths.delays_s[0]) for gains in (blocks if varies else (blocks[0] for _ in starts)))


def _pulses(delays: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Each path's taps (paths, lags), and how far they reach into the past and the future."""
    reach = phy.dsp.REACH if (abs(delays - delays.round()) > 1e-6).any() else 0
    before = round(delays.max()) + reach
    if before + reach > _MAX_TAPS:
        raise ValueError(f"the channel's echoes span {before} samples at this rate; the limit is {_MAX_TAPS}")
    return phy.dsp.windowed_sinc(np.arange(-reach, before + 1) - delays[:, None]).astype(np.complex64), before, reach
