"""One index-modulated hop, for training and for seeded runs alike."""

import functools
from typing import Any

import keras
import numpy as np
from keras import ops

import phy
from links.layers.index import IndexLayer
from links.layers.iq import to_pairs

SNRS_DB = np.arange(-10, 41, 2.0, dtype=np.float32)  # where a link measures its hop
DRAWS = 64


def at_snr(table: np.ndarray, snr_db: Any) -> Any:
    """Interpolates values measured at `SNRS_DB`."""
    distance = ops.abs(ops.clip(snr_db, SNRS_DB[0], SNRS_DB[-1])[:, None] - SNRS_DB) / (SNRS_DB[1] - SNRS_DB[0])
    return ops.sum(ops.relu(1 - distance) * table.astype(np.float32), axis=1)


class SlotHop(keras.layers.Layer):
    """Carries bits (batch, slots, bits per slot). With a seed, it goes through `air` itself, on fresh draws."""

    amplifier = None

    def __init__(self, air: phy.IndexAir, modulation: Any, seed: int | None = None) -> None:
        super().__init__(dtype="float32", name="hop")
        self.air, self.layer = air, IndexLayer(air, modulation, seed)
        self.mapper = self.layer.mapper
        self.built = True

    def _sent(self, bits: Any, snr_db: Any, seed: Any, gain: float = 1) -> Any:
        slots = self.mapper.map(ops.convert_to_numpy(bits).astype(np.uint8))
        return self.air.send(
            slots, self.mapper.modulation, snr_db=float(f"{float(snr_db[0]):.7g}"), seed=seed, gain=gain
        )

    def carry(self, bits: Any, snr_db: Any, seed: Any = None, gain: float = 1) -> tuple[Any, Any]:
        """Each carrier's equalised symbol (batch, slots, carriers, 2) and its noise variance, with `gain` undone."""
        if seed is None:
            symbols, variance = self.layer.carriers(gain * self.layer.symbols(bits), snr_db)
        else:
            symbols, variance = self._sent(bits, snr_db, seed, gain)
            symbols = to_pairs(symbols)
        return symbols / gain, variance / gain**2

    def detect(self, bits: Any, snr_db: Any, seed: Any = None) -> tuple[Any, Any]:
        """The ML detector's bits, and their LLRs."""
        if seed is None:
            return self.layer.detect(*self.carry(bits, snr_db))
        heard = self._sent(bits, snr_db, seed)
        return self.mapper.bits(self.mapper.detect(*heard)).astype(np.float32), self.mapper.demap(*heard)


@functools.lru_cache(maxsize=64)
def word_error_rates(air: phy.IndexAir, modulation: phy.Modulation, word_bits: int) -> np.ndarray:
    """(2, SNRs): how often that many bits in a row arrive wrong, in the index and in the symbol stream."""
    mapper = air.mapper(modulation)
    slots, rates = mapper.random((4 * DRAWS, 240), seed=0), np.zeros((2, len(SNRS_DB)))
    for column, snr_db in enumerate(SNRS_DB.tolist()):
        found = mapper.detect(*air.send(slots, modulation, snr_db=snr_db, seed=1))
        wrong = mapper.bits(type(slots)(slots.pattern ^ found.pattern, slots.labels ^ found.labels))
        for row, stream in enumerate(np.split(wrong, [mapper.index_bits], axis=-1)):
            words = np.resize(stream, (stream.size // word_bits, word_bits))
            rates[row, column] = np.count_nonzero(words @ np.ones(word_bits, np.uint8)) / max(1, len(words))
    return rates
