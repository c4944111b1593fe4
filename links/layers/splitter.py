"""Semantic-aware stream splitting: Algorithm 1 of the SSC paper, bit by bit, so that any lengths fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from links.layers.iq import scrambling_signs, take_rows


@dataclass(frozen=True)
class StreamSplitter:
    """Indices (batch, vectors, steps) of `word_bits` each, to and from slots of `index_bits` + `symbol_bits`.

    A row sends its first `count` vectors. With `by_importance` the first step leads, and otherwise the steps take
    turns. The leading indices fill the index stream where `index_first` (batch,), and else the symbol stream.
    """

    steps: int
    word_bits: int
    index_bits: int
    symbol_bits: int
    by_importance: bool = True

    @property
    def _width(self) -> int:
        return self.index_bits + self.symbol_bits

    def slots(self, count: Any) -> Any:
        return (count * self.steps * self.word_bits + self._width - 1) // self._width

    def _signs(self, slots: Any) -> Any:
        """Scrambling uses all symbols alike, so that their power is 1 whatever the codewords' use."""
        return ops.reshape(scrambling_signs(slots * self._width)[:, 0], (slots, self._width))

    def split(self, indices: Any, count: Any, index_first: Any) -> Any:
        """Bits (batch, slots, bits per slot), as floats."""
        (batch, vectors, _), own = ops.shape(indices), self.slots(count)[:, None, None]
        slots, lead = ops.max(own), ops.cast(index_first, "int32")[:, None, None]
        slot, column = ops.arange(slots, dtype="int32")[:, None], np.arange(self._width, dtype=np.int32)
        place = ops.where(
            column < self.index_bits,
            slot * self.index_bits + column + (1 - lead) * own * self.symbol_bits,
            slot * self.symbol_bits + column - self.index_bits + lead * own * self.index_bits,
        )
        turn, vector = place // self.word_bits // count[:, None, None], place // self.word_bits % count[:, None, None]
        step = (turn if self.by_importance else turn + vector) % self.steps
        words = take_rows(
            ops.reshape(indices, (batch, vectors * self.steps, 1)), ops.reshape(vector * self.steps + step, (batch, -1))
        )
        bits = (
            ops.right_shift(
                ops.reshape(words, (batch, slots, self._width)), self.word_bits - 1 - place % self.word_bits
            )
            % 2
        )
        return (1 - self._signs(slots) * ops.cast(1 - 2 * bits, "float32")) / 2

    def merge(self, llr: Any, vectors: Any, count: Any, index_first: Any) -> Any:
        """The slots' LLRs, or their bits as ±1, to (batch, vectors, steps, word bits). Past `count` they are junk."""
        batch, slots, _ = ops.shape(llr)
        count, lead = count[:, None, None, None], ops.cast(index_first, "bool")[:, None, None, None]
        vector, step = (
            ops.arange(vectors, dtype="int32")[:, None, None] % count,
            np.arange(self.steps, dtype=np.int32)[:, None],
        )
        turn = step if self.by_importance else (step - vector) % self.steps
        place = (turn * count + vector) * self.word_bits + np.arange(self.word_bits, dtype=np.int32)
        first = self.slots(count) * ops.where(lead, self.index_bits, self.symbol_bits)
        on_index, place = (place < first) == lead, ops.where(place < first, place, place - first)
        width = ops.where(on_index, max(1, self.index_bits), self.symbol_bits)
        source = place // width * self._width + place % width + ops.where(on_index, 0, self.index_bits)
        values = take_rows(ops.reshape(llr * self._signs(slots), (batch, -1, 1)), ops.reshape(source, (batch, -1)))
        return ops.reshape(values, (batch, vectors, self.steps, self.word_bits))

    def indices(self, llr: Any) -> Any:
        """Of what `merge` returns."""
        return ops.sum(ops.cast(llr > 0, "int32") * (1 << np.arange(self.word_bits, dtype=np.int32)[::-1]), axis=-1)
