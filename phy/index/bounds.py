"""Union bounds for index modulation: Σ Q(‖H·(x − z)‖ / √(2·N0)) over pairs of slots, averaged over H.

Selected ports have no closed-form distribution, so H and x are sampled and every z is summed. Deep fades rule at high
SNR; where too few were drawn for a sound mean, the bound is NaN.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from phy.index.air import IndexAir
from phy.index.modulation import Slots

MAX_SLOT_BITS = 12
_TERMS, _TERMS_AT_ONCE, _MAX_WORK = 2**23, 2**17, 2**24
_DROPPED_BITS = 17  # of a float32 distance, which leaves 64 bins an octave
_MAX_RELATIVE_ERROR = 0.1


def union_bounds(air: IndexAir, modulation: Any, snr_db: ArrayLike, *, terms: int = _TERMS) -> dict[str, np.ndarray]:
    """`ber`, `index_error_rate` and `symbol_error_rate` at each Es/N0, uncoded, for a receiver that knows H."""
    mapper, rng = air.mapper(modulation), np.random.default_rng(0)
    if mapper.bits_per_slot > MAX_SLOT_BITS:
        raise ValueError(f"the union bound takes up to {MAX_SLOT_BITS} bits a slot; got {mapper.bits_per_slot}")
    count = 2**mapper.bits_per_slot
    slots = mapper.map(np.arange(count)[:, None] >> np.arange(mapper.bits_per_slot)[::-1] & 1)
    words = np.ascontiguousarray(mapper.symbols(slots))
    # What a wrong word costs depends only on the bits that differ, which are the digits of sent ^ wrong.
    wrong = Slots(slots.pattern[:, None], slots.labels[:, None])
    costs = mapper.errors(wrong, Slots(0 * wrong.pattern, 0 * wrong.labels))
    kinds, kind_of = np.unique(np.array(list(costs.values())), axis=1, return_inverse=True)

    # Weak symbols cause most index errors, so they are sampled more often and weighted less.
    chances = 1 + (inverse := 1 / np.maximum((abs(words) ** 2).sum(axis=1), 1e-3) ** 2) / inverse.mean()
    samples = max(256, min(terms // count, terms * (_MAX_WORK // _TERMS) // air.workload(1)))
    sent, grams = rng.choice(count, samples, p=chances / chances.sum()), air.grams(samples, seed=rng)
    weights, keys = (chances.mean() / chances / samples)[sent], []
    features = np.column_stack([abs(words) ** 2, -2 * words.real, -2 * words.imag])
    for part in np.array_split(np.arange(samples), -(-samples * count // _TERMS_AT_ONCE)):
        heard = np.einsum("sij,sj->si", grams[part], words[sent[part]])
        own = (words[sent[part]].conj() * heard).real.sum(axis=1, keepdims=True)
        known = np.column_stack([np.einsum("sii->si", grams[part]).real, heard.real, heard.imag]).astype(np.float32)
        distances = np.maximum(own + np.einsum("sf,fw->sw", known, features.T.copy()), 1e-30).astype(np.float32)
        keys.append(
            (distances.view(np.int32) >> _DROPPED_BITS) * kinds.shape[1] + kind_of[sent[part, None] ^ np.arange(count)]
        )
    flat, each = np.concatenate(keys, axis=None), weights.repeat(count)
    size = (flat.max() // kinds.shape[1] + 1) * kinds.shape[1]
    held, squares = (np.bincount(flat, values, size).reshape(-1, kinds.shape[1]) for values in (each, each**2))

    bins = np.flatnonzero(held.any(axis=1)).astype(np.int32)
    distances = (bins << _DROPPED_BITS | 1 << _DROPPED_BITS - 1).view(np.float32).astype(float)
    tails = special.ndtr(-np.sqrt(np.multiply.outer(10 ** (np.asarray(snr_db, float) / 10), distances) / 2))
    shares = kinds / np.array([[mapper.bits_per_slot], [1], [mapper.active]])
    bounds, errors = tails @ held[bins] @ shares.T, np.sqrt(tails**2 @ squares[bins] @ shares.T**2)
    sound = np.where(errors < _MAX_RELATIVE_ERROR * bounds, np.minimum(bounds, 1), np.nan)
    return dict(zip(("ber", "index_error_rate", "symbol_error_rate"), np.moveaxis(sound, -1, 0), strict=True))
