"""Random bits and Gaussian noise from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC 2011).

The generator is counter-based: element i of a stream depends on the key and on i alone.
"""

from typing import Any

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.elementary import log, on_circle
from phy.kernels.lanes import Lanes, loop, maximum, minimum, multiply_add, sqrt, unpack_mask, vector
from phy.kernels.memory import Buffer, Complex, spans

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10
_LOW_HALF = 0xFFFFFFFF

# Each counter gives 128 bits: one call makes `_COUNTERS` of them, enough for twice as many complex samples.
_COUNTERS = 32
NOISE_GROUP = 2 * _COUNTERS
_BITS = 128 * _COUNTERS


def _philox(first_counter: Lanes, key: Buffer) -> list[Lanes]:
    """Output words (0, 1) and (2, 3) of consecutive counters, each pair as one uint64 with the first word low."""
    # Words live in the low halves of 64-bit lanes, where the widening multiply wants them.
    counter = vector(range(_COUNTERS), np.uint64) + first_counter.astype(np.uint64)
    words = [counter, counter >> 32, counter.like(0), counter.like(0)]
    keys = [key[0].astype(np.uint64), key[1].astype(np.uint64)]
    for _ in range(_ROUNDS):
        first, second = (words[0] & _LOW_HALF) * _MULTIPLIERS[0], (words[2] & _LOW_HALF) * _MULTIPLIERS[1]
        words = [(second >> 32) ^ words[1] ^ keys[0], second, (first >> 32) ^ words[3] ^ keys[1], first]
        keys = [value + step for value, step in zip(keys, _KEY_STEPS, strict=True)]
    return [(low & _LOW_HALF) | (high << 32) for low, high in (words[:2], words[2:])]


def _box_muller(pairs: Lanes, variance: Lanes) -> Complex:
    words, count = pairs.view(np.uint32), pairs.width or 0
    first, second = words.shuffle(range(0, 2 * count, 2)), words.shuffle(range(1, 2 * count, 2))
    # The angle leaves 8 bits spare. With them the uniform reaches 2⁻⁴¹, and the tails 7.5σ.
    spare = multiply_add((second & 0xFF).view(np.int32).astype(np.float32), 2.0**-40, 2.0**-41)
    uniform = multiply_add(first.astype(np.float32), 2.0**-32, spare)
    return on_circle(sqrt(maximum(-log(uniform), 2.0**-26) * variance), second)


@traced
def add_stream(signal: Buffer | None, variance: Lanes, key: Buffer, first: Any, out: Buffer) -> None:
    """The noise from element `first` of the stream on, which is a multiple of `NOISE_GROUP`."""
    for span in spans(out.shape[0], NOISE_GROUP):
        low, high = _philox((span.start + first) >> 1, key)
        noise = _box_muller(low.shuffle(range(NOISE_GROUP), high), variance)
        span.write(out, noise if signal is None else noise + span.read(signal))


@compiled
def add_gaussians(signal: np.ndarray | None, variance: np.float32, key: np.ndarray, out: np.ndarray) -> None:
    """out = signal + CN(0, variance), on flat complex64 arrays that may be the same one."""
    add_stream(signal, variance, key, 0, out)


@traced
def _fill_bits(key: Buffer, out: Buffer) -> None:
    words = Buffer.on_stack(_BITS // 64, np.int64)
    for start in loop(out.shape[0], step=_BITS):
        for half, pairs in enumerate(_philox(start // 128, key)):
            words.store(half * _COUNTERS, pairs.view(np.int64))
        for span in spans(minimum(out.shape[0] - start, _BITS), 64):
            span.write(out.after(start), unpack_mask(words[span.start >> 6], 64).astype(np.uint8))


@compiled
def fill_bits(key: np.ndarray, out: np.ndarray) -> None:
    """Fill a flat uint8 array with zeros and ones."""
    _fill_bits(key, out)
