"""CS-MDMA (Section III of arXiv 2603.02536): one signal of indices into a codebook that the users split, and one
enhancement signal for each user."""

from typing import Any

import numpy as np
from keras import layers, ops

from semantic.networks.access.base import Access, to_latent, to_slots
from semantic.networks.base import Network
from semantic.networks.compact import Trunk
from semantic.networks.compact_relay import SMALL, CompactIndexNetwork, conditions_of, mixing_matrix, starting_as
from semantic.networks.indexed import LEVELS, Codebook, IndexRestorer, amplitudes, as_trusted

_SEGMENT = 2  # the values of a common codeword that belong to one user


class _Extractor(Network):
    """A linear map that starts as `matrix`, and what context and the SNRs add to it."""

    def __init__(self, matrix: np.ndarray, name: str) -> None:
        super().__init__(name=name)
        self.linear, self.trunk = starting_as(matrix, "linear"), Trunk(*SMALL)
        self.stem = layers.Dense(SMALL[0], name="stem", dtype="float32")
        self.head = layers.Dense(matrix.shape[1], kernel_initializer="zeros", name="head", dtype="float32")

    def call(self, features: Any, snr_db: Any) -> Any:
        conditions = conditions_of(*ops.unstack(snr_db, axis=1))
        return self.linear(features) + self.head(self.trunk(self.stem(features), conditions))


def _starting_maps(users: int, width: int, common: int, private: int) -> tuple[np.ndarray, ...]:
    """Untrained, the users take turns at the common indices, and each one's strongest channels cross."""
    each = common // users
    crossing = min(width, each + private)
    basis = np.zeros((width, each + private), np.float32)
    basis[:, :crossing] = mixing_matrix(width)[:, :crossing] @ mixing_matrix(crossing)
    size = users * _SEGMENT
    combined, aligned = np.zeros((users, width, common, size)), np.zeros((users, common, _SEGMENT, width))
    for user in range(users):
        own = slice(user, each * users, users)
        combined[user, :, own] = basis[:, :each, None] / size**0.5
        aligned[user, own] = basis.T[:each, None] * size**0.5 / _SEGMENT
    return combined.reshape(users * width, -1), aligned.reshape(-1, width), basis[:, each:]


class CodebookSplit(Access):
    """`terminal` is the terminals' `Codebook`, and `on_board` the relay's index network. Half of the `depth` slots
    are common, or all of them without `enhancement`."""

    def __init__(self, users: int, terminal: Codebook, on_board: Any, depth: int, enhancement: bool) -> None:
        super().__init__(users)
        self._terminal = lambda: terminal  # the encoder owns it
        self._common = depth // 2 if enhancement else depth
        self._private = -(-(depth - self._common) // users)
        self.max_depth = depth
        combined, aligned, private = _starting_maps(users, on_board.mixer.units, 2 * self._common, 2 * self._private)

        def restorer(name: str) -> IndexRestorer:
            return IndexRestorer(CompactIndexNetwork(len(LEVELS), size=SMALL), name=name)

        self.forwarder = IndexRestorer(on_board, loss_weight=None, name="forwarder")
        self.combined_extractor = _Extractor(combined, "combined_extractor")
        self.common_codebook = Codebook(users * _SEGMENT, name="common_quantisation")
        self.alignment = starting_as(aligned, "alignment")
        self.common_restorer = restorer("common_transmission")
        if enhancement:
            self.enhancement_extractor = _Extractor(private, "enhancement_extractor")
            self.enhancement_codebook = Codebook(1, name="enhancement_quantisation")
            self.enhancement_index_restorer = restorer("enhancement_transmission")
            self.enhancement_restorer = _Extractor(private.T, "enhancement_restorer")

    @property
    def slots(self) -> int:
        return self._common + self._private * self.users

    def _split(self, chosen: Any, known: Any) -> Any:
        """Eq. 30: the row's user's segments of the chosen common codewords, in the space of its latent."""
        codewords = self.common_codebook.look_up(chosen)
        segments = ops.reshape(codewords, (*ops.shape(chosen)[:3], 2 * self._common, self.users, _SEGMENT))
        own = ops.swapaxes(segments, 3, 4) * ops.one_hot(known.user, self.users)[:, None, None, :, None, None]
        return self.alignment(ops.reshape(own, ops.shape(codewords)))

    def combine(self, heard: Any, precision: Any, known: Any, training: bool | None) -> tuple[Any, Any]:
        latent = self._terminal().look_up(self.forwarder(heard, precision, known.hop_snr_db[:, 0], training=training))
        together = ops.concatenate(ops.unstack(self.grouped(latent), axis=1), axis=-1)
        combined = self.combined_extractor(together, ops.reshape(known.hop_snr_db, (-1, 2 * self.users)))
        chosen = ops.repeat(self.common_codebook(combined, training=training), self.users, axis=0)
        signal = amplitudes(chosen)
        if self._private:
            residual = self.enhancement_extractor(latent - self._split(chosen, known), known.hop_snr_db)
            private = to_slots(amplitudes(self.enhancement_codebook(residual, training=training)))
            signal = ops.concatenate([signal, to_latent(self.summed(self.to_lane(private, known)))], axis=-1)
        return signal, signal

    def separate(
        self, latent: Any, precision: Any, power: Any, known: Any, training: bool | None, truth: Any = None
    ) -> tuple[Any, Any]:
        def restored(restorer: IndexRestorer, part: Any) -> Any:
            heard, sent = part(to_slots(latent, precision)), None if truth is None else to_latent(part(to_slots(truth)))
            return restorer(to_latent(heard), heard[..., 2], known.hop_snr_db[:, 1], sent=sent, training=training)

        own = self._split(restored(self.common_restorer, lambda slots: slots[..., : self._common, :]), known)
        if self._private:
            chosen = restored(
                self.enhancement_index_restorer, lambda slots: self.from_lane(slots[..., self._common :, :], known)
            )
            own = own + self.enhancement_restorer(self.enhancement_codebook.look_up(chosen), known.hop_snr_db)
        return as_trusted(own, ops.ones_like(own[..., ::2]), known.hop_snr_db)
