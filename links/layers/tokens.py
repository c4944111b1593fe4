"""A latent of kept and dropped tokens as symbols: every token's first ones, the kept tokens' others, and the positions.

The positions are a bit for each cell, repeated as the SNR asks. The receiver weighs every pattern that fills a group's
quota, and trusts a cell's symbols only as far as it is sure that they are that cell's. So there is no cliff.
"""

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from links.layers.hop import Transmission
from links.layers.iq import first, scrambling_signs, take_rows
from links.layers.side_information import side_uses
from semantic.networks.dynamic_vit import (
    BASE_SYMBOLS,
    GROUP,
    SYMBOLS,
    TOKENS,
    in_groups,
    kept_first,
    quotas,
    take_cells,
)

_PATTERNS = (np.arange(2**GROUP)[:, None] >> np.arange(GROUP) & 1).astype(np.float32)
# For each pattern and cell: which of the group's kept cells it is, one-hot.
_TURNS = (np.eye(GROUP + 1, dtype=np.float32)[(_PATTERNS.cumsum(axis=1) * _PATTERNS).astype(int)][..., 1:]).reshape(
    2**GROUP, -1
)


class TokenPlan(NamedTuple):
    """What both ends know, (batch,) each."""

    keep: Any
    at_random: Any
    count: Any  # of the tokens' symbols
    position_uses: Any
    uses: Any
    kept: Any  # cells

    @classmethod
    def of(cls, cells: Any, uses: Any, snr_db: Any, keep: Any, at_random: Any) -> "TokenPlan":
        kept = quotas(keep, cells)[:, -1]
        wanted = ops.cast(cells, "float32") * ops.maximum(0.5, ops.power(10.0, -snr_db / 10))
        told = ops.logical_and(ops.logical_not(at_random), ops.logical_and(kept > 0, kept < cells))
        position_uses = ops.where(told, ops.minimum(ops.cast(ops.ceil(wanted), "int32"), uses // 12), 0)
        extra = position_uses + side_uses(uses, snr_db + 3)
        count = ops.minimum(uses - extra, TOKENS * (cells * BASE_SYMBOLS + kept * (SYMBOLS - BASE_SYMBOLS)))
        return cls(keep, at_random, count, position_uses, count + extra, kept)


def pack(latent: Any, kept: Any, plan: TokenPlan) -> Transmission:
    """Channel by channel, so that a shorter transmission loses the weakest."""
    batch, cells = ops.shape(kept)
    length, tokens = ops.max(plan.uses), TOKENS * cells
    place, own = ops.arange(length, dtype="int32"), TOKENS * ops.maximum(plan.kept, 1)[:, None]
    detail = place - tokens * BASE_SYMBOLS
    channel = ops.where(detail < 0, place // tokens, ops.minimum(BASE_SYMBOLS + detail // own, SYMBOLS - 1))
    token = ops.where(detail < 0, place % tokens, tokens + detail % own)
    both = ops.concatenate([latent, take_cells(latent, kept_first(kept))], axis=1)
    mask = first(plan.count, length)[..., None]
    symbols = take_rows(ops.reshape(both, (batch, -1, 2)), token * SYMBOLS + channel) * mask
    power = ops.sum(symbols**2, axis=(1, 2)) / ops.cast(plan.count, "float32") + 1e-20
    bits = take_rows(2 * kept[..., None] - 1, _cell_of_each_value(plan, length, cells))
    positions = ops.reshape(bits, (batch, length, 2)) * 0.5**0.5 * (1 - mask)
    symbols = (symbols * ops.rsqrt(power)[:, None, None] + positions) * scrambling_signs(length)
    return Transmission(symbols, ops.log(power) / 2, plan.count + plan.position_uses, plan.uses)


def _cell_of_each_value(plan: TokenPlan, length: Any, cells: Any) -> Any:
    return (ops.arange(2 * length, dtype="int32") - 2 * plan.count[:, None]) % cells


def _turns(symbols: Any, variance: Any, plan: TokenPlan, cells: Any) -> tuple[Any, Any]:
    """For each cell: its likeliest place among the kept ones, and the chance that it is kept in that place."""
    batch, length = ops.shape(variance)
    mask = first(plan.count + plan.position_uses, length) - first(plan.count, length)
    values = ops.reshape(ops.stop_gradient(symbols) * (8**0.5 * mask / variance)[..., None], (-1,))
    cell = _cell_of_each_value(plan, length, cells) + cells * ops.arange(batch, dtype="int32")[:, None]
    llr = ops.reshape(ops.segment_sum(values, ops.reshape(cell, (-1,)), batch * cells), (batch, cells))
    known = -50.0 * ops.cast(ops.arange(cells, dtype="int32") % GROUP, "float32")
    llr, before = ops.where(plan.at_random[:, None], known, ops.clip(llr, -50, 50)), quotas(plan.keep, cells)
    allowed = ops.diff(before, axis=1)[..., None] == _PATTERNS.sum(axis=1).astype(np.int32)
    posterior = ops.softmax(ops.where(allowed, ops.matmul(in_groups(llr, -1e4), _PATTERNS.T), -1e9))
    chances = ops.reshape(ops.matmul(posterior, _TURNS), (batch, -1, GROUP, GROUP))
    turn = before[:, :-1, None] + ops.cast(ops.argmax(chances, axis=-1), "int32")
    return tuple(ops.reshape(x, (batch, -1))[:, :cells] for x in (turn, ops.max(chances, axis=-1)))


def unpack(received: Transmission, plan: TokenPlan, cells: Any) -> tuple[Any, Any]:
    """The latent (batch, cells, 4, channels) and its symbols' precision, which is 0 where nothing was sent."""
    batch, length = ops.shape(received.noise_variance)
    symbols, tokens = received.symbols * scrambling_signs(length), TOKENS * cells
    turn, chance = (x[..., None, None] for x in _turns(symbols, received.noise_variance, plan, cells))
    within, channel = np.arange(TOKENS, dtype=np.int32)[:, None], np.arange(SYMBOLS, dtype=np.int32)
    base = channel * tokens + TOKENS * ops.arange(cells, dtype="int32")[:, None, None] + within
    detail = (
        tokens * BASE_SYMBOLS
        + (channel - BASE_SYMBOLS) * TOKENS * plan.kept[:, None, None, None]
        + TOKENS * turn
        + within
    )
    place = ops.where(channel < BASE_SYMBOLS, base, detail)
    chance = ops.where(channel < BASE_SYMBOLS, 1.0, chance) * ops.cast(
        place < plan.count[:, None, None, None], "float32"
    )
    heard = ops.concatenate([symbols, received.noise_variance[..., None]], axis=-1)
    heard = ops.reshape(
        take_rows(heard, ops.reshape(ops.minimum(place, length - 1), (batch, -1))), (batch, cells, TOKENS, SYMBOLS, 3)
    )
    scale = ops.exp(ops.clip(received.side, -20, 20))[:, None, None, None]
    # A symbol that is another cell's is noise of about the transmission's power.
    precision = chance / ((heard[..., 2] + 1 - chance) * scale**2 + 1e-12)
    latent = heard[..., :2] * (scale * ops.cast(chance > 0, "float32"))[..., None]
    return ops.reshape(latent, (batch, cells, TOKENS, 2 * SYMBOLS)), precision
