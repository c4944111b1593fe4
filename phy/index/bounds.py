"""Union bounds for index modulation: Σ Q(‖H·(x − z)‖ / √(2·N0)) over pairs of slots, averaged over H.

Selected ports have no closed-form distribution, so H and x are sampled and every z is summed. Deep fades rule at high
SNR; from where too few were drawn for a steady mean, the bound is NaN.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from phy.index.air import IndexAir
from phy.index.modulation import Slots

MAX_SLOT_BITS = 12
_TERMS, _GROUPS = 2**23, 32
_DISTANCES = (1e-10, 1e6)
_LADDER_DB = np.arange(-20, 81, 2.0)
_DROPPED_BITS = 17  # of a float32 distance, which leaves 64 bins an octave
_MAX_RELATIVE_ERROR = 0.07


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
    samples = max(8, min(terms // count, 2 * terms // air.gram_workload) // _GROUPS)
    features = (
        np.array([abs(words) ** 2, -2 * words.real, -2 * words.imag]).transpose(0, 2, 1).reshape(-1, count).copy()
    )
    shares = kinds / np.array([[mapper.bits_per_slot], [1], [mapper.active]])
    first, last = np.array(_DISTANCES, np.float32).view(np.int32) >> _DROPPED_BITS

    def histogram() -> np.ndarray:
        """What errors at each squared distance would cost, (bins, 3), from one group of samples."""
        sent, grams = rng.choice(count, samples, p=chances / chances.sum()), air.grams(samples, seed=rng)
        heard = np.einsum("sij,sj->si", grams, words[sent])
        own = (words[sent].conj() * heard).real.sum(axis=1, keepdims=True)
        known = np.column_stack([np.einsum("sii->si", grams).real, heard.real, heard.imag]).astype(np.float32)
        distances = np.clip(own + np.einsum("sf,fw->sw", known, features), *_DISTANCES).astype(np.float32)
        keys = ((distances.view(np.int32) >> _DROPPED_BITS) - first) * kinds.shape[1] + kind_of[
            sent[:, None] ^ np.arange(count)
        ]
        weights = (chances.mean() / chances / samples)[sent].repeat(count)
        held = np.bincount(keys.ravel(), weights, (last - first + 1) * kinds.shape[1])
        return np.einsum("bk,rk->br", held.reshape(-1, kinds.shape[1]), shares)

    centres = (np.arange(first, last + 1, dtype=np.int32) << _DROPPED_BITS | 1 << _DROPPED_BITS - 1).view(np.float32)
    # The bound is trusted up to the first SNR of a ladder at which the groups disagree.
    snrs_db = np.concatenate([np.ravel(snr_db), _LADDER_DB])
    tails = special.ndtr(-np.sqrt(np.outer(10 ** (snrs_db / 10), centres) / 2))
    groups = np.array([tails @ histogram() for _ in range(_GROUPS)])
    bounds = groups.mean(axis=0)
    doubtful = ((groups / (bounds + 1e-300)).std(axis=0, ddof=1) > _MAX_RELATIVE_ERROR * _GROUPS**0.5) | (
        bounds < 1e-30
    )
    limits_db = np.where(doubtful, snrs_db[:, None], np.inf).min(axis=0)
    trusted = np.where(snrs_db[:, None] < limits_db, np.minimum(bounds, 1), np.nan)[: np.size(snr_db)]
    names = ("ber", "index_error_rate", "symbol_error_rate")
    return {name: values.reshape(np.shape(snr_db)) for name, values in zip(names, trusted.T, strict=True)}
