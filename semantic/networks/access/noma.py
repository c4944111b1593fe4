"""NOMA: each user's latent as bits in BPSK, added at different powers and taken apart by successive cancellation."""

from typing import Any

import numpy as np
from keras import ops

from semantic.networks.access.base import Access, from_db, to_latent, to_slots
from semantic.networks.base import run_network
from semantic.networks.compact import PATCH_VALUES
from semantic.quantisers import straight_through

_POWER_STEP = 9.0  # from each user to the next: 0.9 and 0.1 for two
_KEPT_BY_SIGNS = 2 / np.pi  # of a Gaussian's power


def _signs(values: Any) -> Any:
    return ops.where(values < 0, -1.0, 1.0)


class NOMA(Access):
    """`encoder` gives one value for each bit. Without `knows_errors`, it trains as if no bit ever flipped."""

    takes_pictures = has_shares = True

    def __init__(self, users: int, encoder: Any, depth: int, knows_errors: bool) -> None:
        super().__init__(users)
        self.encoder, self.max_depth, self._knows_errors = encoder, depth, knows_errors

    def default_shares(self) -> list[float]:
        powers = _POWER_STEP ** -np.arange(self.users)
        return (powers / powers.sum()).tolist()

    def own_depth(self, known: Any) -> Any:
        return known.depth / 2

    def _agreement(self, known: Any) -> Any:
        """1 − 2·BER, roughly: without fades, and with the users that are not cancelled as Gaussian noise."""
        own = self.of_user(known.shares, known)
        weaker = ops.sum(known.shares * ops.cast(known.shares <= own[:, None], "float32"), axis=1) - own
        sinr = own / (from_db(-known.hop_snr_db[:, 1]) / 2 + weaker)
        return ops.erf(ops.sqrt(sinr / 2)) if self._knows_errors else ops.ones_like(own)

    def told_snr_db(self, known: Any) -> Any:
        share = _KEPT_BY_SIGNS * self._agreement(known) ** 2
        return 10 * ops.log10(share / (1 - share))

    def combine(self, heard: Any, precision: Any, known: Any, training: bool | None) -> tuple[Any, Any]:
        told = known._replace(snr_db=self.told_snr_db(known), ratio=self.own_depth(known) / PATCH_VALUES)
        values = run_network(self.encoder, heard, training, settings=told)
        bits = straight_through(ops.tanh(values), _signs(values))
        signal = self.summed(ops.stop_gradient(bits) * ops.sqrt(self.of_user(known.shares, known))[:, None, None, None])
        return to_latent(ops.stack([signal, 0 * signal], axis=-1)), bits

    def cancel(self, signal: Any, known: Any) -> Any:
        """The row's user's bits as ±1, from the real part (rows, h, w, bits) of what it received."""
        order = ops.argsort(-known.shares + 1e-7 * np.arange(self.users, dtype=np.float32), axis=1)
        amplitudes, bits = ops.sqrt(ops.take_along_axis(known.shares, order, axis=1)), 0
        for rank in range(self.users):
            decided = _signs(signal)
            signal = signal - decided * amplitudes[:, rank, None, None, None]
            bits = bits + decided * ops.cast(order[:, rank] == known.user, "float32")[:, None, None, None]
        return bits

    def separate(
        self, latent: Any, precision: Any, power: Any, known: Any, training: bool | None, truth: Any = None
    ) -> tuple[Any, Any]:
        bits, agreement = self.cancel(to_slots(latent)[..., 0], known), self._agreement(known)[:, None, None, None]
        if truth is not None:
            bits = truth if training and not self._knows_errors else straight_through(truth * agreement, bits)
        sent, share = ops.cast(precision > 0, "float32"), _KEPT_BY_SIGNS * agreement**2
        return bits * sent * ops.rsqrt(share), ops.mean(to_slots(sent), axis=-1) * share / (1 - share)
