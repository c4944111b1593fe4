"""Bit errors per block."""

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.lanes import VECTOR_BYTES, Lanes, Variable, count_true, splat
from phy.kernels.memory import Buffer, spans


@traced
def _differences(sent: Buffer, decoded: Buffer) -> Lanes:
    total = Variable(splat(0, np.int64))
    for span in spans(sent.shape[0], VECTOR_BYTES):
        total.value += count_true(~span.read(sent).equals(span.read(decoded)))
    return total.value


@compiled
def count_differences(sent: np.ndarray, decoded: np.ndarray, out: np.ndarray) -> None:
    for block in range(len(out)):
        out[block] = _differences(sent[block], decoded[block])
