"""Quasi-cyclic encoding: each new column of Z bits is the XOR of cyclic shifts of earlier ones."""

import numpy as np

from phy.kernels.build import compiled, traced
from phy.kernels.lanes import VECTOR_BYTES, Lanes, Variable, loop, splat
from phy.kernels.memory import Buffer, copy, load_cyclic, spans


@traced
def _encode(
    bits: Buffer, steps: Buffer, terms: Buffer, z: Lanes, parity_start: Lanes, work: Buffer, out: Buffer
) -> None:
    k, columns = bits.shape[0], work.after(z)
    copy(bits, columns, k)
    for step in loop(steps.shape[0]):
        target, first_term, last_term = (steps[step][field] for field in range(3))
        for span in spans(z, VECTOR_BYTES):
            total = Variable(splat(0, np.uint8, VECTOR_BYTES))
            for term in loop(last_term, start=first_term):
                total.value ^= load_cyclic(columns.after(terms[term][0]), terms[term][1] + span.start, z, VECTOR_BYTES)
            span.write(columns.after(target), total.value)
    systematic = k - 2 * z
    copy(bits.after(2 * z), out, systematic)
    copy(columns.after(parity_start), out.after(systematic), out.shape[0] - systematic)


@compiled
def encode(
    bits: np.ndarray, steps: np.ndarray, terms: np.ndarray, z: int, parity_start: int, work: np.ndarray, out: np.ndarray
) -> None:
    """Run `steps` (target offset, first term, last term) over `terms` (source offset, shift).

    `work` is zeroed, with Z bytes before the columns and a vector after them. `out` gets the information bits
    past the first 2Z, then as many parity bits as fit.
    """
    for block in range(len(bits)):
        _encode(bits[block], steps, terms, z, parity_start, work, out[block])
