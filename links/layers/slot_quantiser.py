"""A quantiser whose codewords lie as the slots do, so that a likely detection error is a small one."""

import functools
from typing import Any, NamedTuple

import numpy as np
from keras import ops

import phy
from links.layers.index import IndexLayer
from links.layers.iq import take_rows

_SAMPLES, _ROUNDS = 2**20, 20  # of Lloyd's algorithm; the samples count once for each codeword that is tried
_MIXING_STEPS = (0.382, 0.859, 0.127, 0.664, 0.291, 0.947, 0.518, 0.043, 0.736, 0.205)


def spread(values: Any, count: Any, *, back: bool = False) -> Any:
    """Mixes each row's first `count` of (batch, n, d) so that all are alike and nearly Gaussian: orthogonally, in
    pairs whose places add up to a new constant at each step."""
    place, count = ops.arange(ops.shape(values)[1], dtype="int32"), count[:, None]
    for share in _MIXING_STEPS[:: -1 if back else 1]:
        constant = ops.cast(ops.cast(count, "float32") * share**1.5 + 100 * share, "int32")
        partner = ops.where(place < count, (constant - place) % count, place)
        other, sign = take_rows(values, partner), ops.cast(ops.sign(partner - place), "float32")[..., None]
        values = ops.where(sign == 0, values, (other + sign * values) * 0.5**0.5)
    return values


class Codewords(NamedTuple):
    """For unit-power Gaussian pairs: a codeword is its pattern's offset plus a level from each axis."""

    levels: np.ndarray  # (axes, levels, 2), in the order of the constellation's labels
    offsets: np.ndarray  # (patterns, active, 2)
    level_use: np.ndarray  # (axes, levels)
    pattern_use: np.ndarray
    error: float  # of quantising a pair
    power: float  # of the constellation's points, used so


def nearest(values: Any, levels: Any, offsets: Any) -> tuple[Any, Any]:
    """Pairs (batch, slots, active, 2) to the pattern (batch, slots) and the levels (batch, slots, active, axes)."""

    def closeness(rest: Any) -> Any:
        flat = ops.matmul(rest, 2 * levels.reshape(-1, 2).T) - (levels**2).sum(axis=-1).ravel()
        return ops.reshape(flat, (*ops.shape(rest)[:-1], *levels.shape[:2]))

    rests = values[:, :, None] - offsets
    scores = ops.sum(ops.max(closeness(rests), axis=-1), axis=(3, 4)) - ops.sum(rests**2, axis=(3, 4))
    pattern = ops.argmax(scores, axis=2) if len(offsets) > 1 else ops.zeros_like(scores[..., 0], "int32")
    return pattern, ops.argmax(closeness(values - ops.take(offsets, pattern, axis=0)), axis=-1)


@functools.lru_cache(maxsize=16)
def _codewords(mapper: phy.IndexModulation) -> Codewords:
    """Lloyd's algorithm, from the constellation with the patterns on a finer grid within each point's cell."""
    points, patterns = IndexLayer.axes_of(mapper.modulation), len(mapper.patterns)
    gaps = abs(mapper.modulation.points[:, None] - mapper.modulation.points)
    scale, shifts = 1 + 0.08 * mapper.modulation.bits_per_symbol, np.zeros((patterns, 2 * mapper.active), np.float32)
    for bit in range(mapper.index_bits):
        depth, axis = divmod(bit, 2 * mapper.active)
        shifts[:, -1 - axis] += (
            ((np.arange(patterns) >> bit & 1) - 0.5) * scale * gaps[gaps > 0].min() / 2 ** (depth + 1)
        )
    levels, offsets = points * scale, shifts.reshape(patterns, -1, 2)
    count = max(16 * patterns, 2 * _SAMPLES // (patterns * mapper.active * points[..., 0].size))
    samples = np.random.default_rng(0).normal(0, 0.5**0.5, (min(count, 2**15), mapper.active, 2)).astype(np.float32)

    def moved(table: np.ndarray, chosen: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums, use = np.zeros_like(table), np.bincount(chosen.ravel(), minlength=len(table)) + 1
        np.add.at(sums, chosen, errors)
        return (table + (sums.T / use).T / 2).astype(np.float32), (use / use.sum()).astype(np.float32)

    along = abs(points).sum(axis=1) > 0 if len(points) > 1 else np.ones((1, 2))
    for _ in range(_ROUNDS):
        pattern, labels = (ops.convert_to_numpy(x)[0] for x in nearest(samples[None], levels, offsets))
        errors = samples - offsets[pattern] - levels[np.arange(len(levels)), labels].sum(axis=2)
        offsets, pattern_use = moved(offsets, pattern, errors)
        axes = (moved(table, labels[..., axis], errors * along[axis]) for axis, table in enumerate(levels))
        levels, level_use = map(np.array, zip(*axes, strict=True))
    power = float((level_use * (points**2).sum(axis=-1)).sum())
    return Codewords(levels, offsets, level_use, pattern_use, float(2 * np.mean(errors**2)), power)


class SlotQuantiser:
    """Unit-power Gaussian pairs (batch, slots, active, 2) to the bits of slots, and back by the posterior mean."""

    def __init__(self, layer: IndexLayer) -> None:
        self._layer, self.codewords = layer, _codewords(layer.mapper)

    @property
    def gain(self) -> float:
        """Inner points are used the most, so all are sent this much larger, to keep the power at 1."""
        return float(self.codewords.power**-0.5)

    def bits(self, values: Any) -> Any:
        return self._layer.bits_of(*nearest(values, self.codewords.levels, self.codewords.offsets))

    def expected(self, symbols: Any, variance: Any) -> tuple[Any, Any]:
        """From what the hop returns: the mean, and the variance of each pair with that of quantising."""
        levels, offsets, level_use, pattern_use, error, _ = self.codewords
        likelihood, placed = self._layer.likelihood(symbols, variance) + np.log(level_use), self._layer.placed
        evidence = ops.matmul(ops.sum(ops.logsumexp(likelihood, axis=-1), axis=-1), placed.sum(axis=1).T)
        weights = ops.softmax(evidence + np.log(pattern_use)) if len(placed) > 1 else ops.ones_like(evidence)
        table = np.concatenate([levels, (levels**2).sum(axis=-1, keepdims=True)], axis=-1).reshape(-1, 3)
        given = ops.matmul(ops.reshape(ops.softmax(likelihood), (*ops.shape(variance), len(table))), table)
        given = ops.take(given, self._layer.mapper.patterns, axis=2)  # (batch, slots, patterns, active, 3)
        squares = given[..., 2] + ops.sum((2 * given[..., :2] + offsets) * offsets, axis=-1)
        mean = ops.sum(weights[..., None, None] * (given[..., :2] + offsets), axis=2)
        return mean, ops.relu(ops.sum(weights[..., None] * squares, axis=2) - ops.sum(mean**2, axis=-1)) + error
