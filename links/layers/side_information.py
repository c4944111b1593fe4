"""One real number, sent on a few symbols after the payload: here, the logarithm of a picture's power scale.

It rides on the phase of constant-power symbols, turned once, twice, four and eight times. The fast turns give
accuracy and the slow ones say which turn it is, so the estimate degrades smoothly and has no cliff.
"""

from typing import Any

import numpy as np
from keras import ops

from links.layers.iq import IQ, first, scrambling_signs

_TURNS = np.array([1, 2, 4, 8], np.float32)
_CANDIDATES = np.linspace(-np.pi, np.pi, 2049, dtype=np.float32)[1::2]
_PRIOR_WEIGHT = 4.0  # pulls toward zero when next to nothing was heard
_TOTAL_SNR = 48.0


def side_uses(uses: Any, snr_db: Any) -> Any:
    """How many of a picture's channel uses carry it: under 1% where the SNR allows, and never over an eighth."""
    uses = ops.cast(uses, "float32")
    wanted = ops.maximum(ops.clip(uses / 128, 8, 192), _TOTAL_SNR * ops.power(10.0, -snr_db / 10))
    return ops.cast(ops.minimum(wanted, uses / 8), "int32")


def _places(payload_uses: Any, uses: Any, length: Any) -> tuple[Any, Any]:
    """A mask (batch, length) of the side symbols, and each place's index into `_TURNS`."""
    return first(uses, length) - first(payload_uses, length), ops.arange(length, dtype="int32") % len(_TURNS)


def embed(symbols: Any, side: Any, payload_uses: Any, uses: Any) -> Any:
    length = ops.shape(symbols)[1]
    mask, tiers = _places(payload_uses, uses, length)
    turned = IQ.turn(2 * ops.arctan(ops.stop_gradient(side)[:, None] / 2) * _TURNS).pairs()
    return symbols + ops.take(turned, tiers, axis=1) * mask[..., None] * scrambling_signs(length)


def extract(symbols: Any, variance: Any, payload_uses: Any, uses: Any) -> Any:
    """The posterior mean, from equalised symbols."""
    length = ops.shape(symbols)[1]
    mask, tiers = _places(payload_uses, uses, length)
    weighted = ops.stop_gradient(symbols * (mask / variance)[..., None]) * scrambling_signs(length)
    heard = ops.einsum("bsi,st->bti", weighted, ops.one_hot(tiers, len(_TURNS), dtype="float32"))
    patterns = IQ.turn(_CANDIDATES[:, None] * _TURNS).pairs()
    posterior = ops.softmax(2 * ops.einsum("bti,cti->bc", heard, patterns) + _PRIOR_WEIGHT * np.cos(_CANDIDATES))
    return 2 * ops.tan(ops.sum(posterior * _CANDIDATES, axis=1) / 2)
