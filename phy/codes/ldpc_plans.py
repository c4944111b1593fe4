"""A lifted graph as the tables and scratch memory that the LDPC kernels take."""

from typing import NamedTuple

import numpy as np

from phy.codes.base import refuse_nan
from phy.codes.base_graph import CORE_ROWS, LiftedGraph
from phy.kernels import ldpc_decoder, ldpc_encoder
from phy.kernels.build import aligned_zeros
from phy.kernels.check_nodes import arithmetic_of
from phy.kernels.lanes import VECTOR_BYTES

# Rows depend on each other, so a ring of fewer vectors than this leaves the CPU waiting.
_MIN_RING_VECTORS = 2.5


class Decoder(NamedTuple):
    dtype: type
    flooding: bool
    # The light rows come last. Starting with them fills in the punctured bits first and saves about an iteration.
    last_row_first: bool


DECODERS = {
    "layered": Decoder(np.int8, flooding=False, last_row_first=True),
    "flooding": Decoder(np.float32, flooding=True, last_row_first=True),
    "layered-float": Decoder(np.float32, flooding=False, last_row_first=False),
}


class EncoderPlan:
    """Back-substitution through the double-diagonal core, then one step for each further row."""

    def __init__(self, graph: LiftedGraph) -> None:
        self._graph = graph
        shifts, info, z = graph.shifts, graph.info_columns, graph.z

        def edges(row: int, start: int, stop: int) -> list[tuple[int, int]]:
            return [(column, shifts[row, column]) for column in range(start, stop) if shifts[row, column] >= 0]

        partial = [shifts.shape[1] + row for row in range(CORE_ROWS)]  # spare columns: each core row's information part
        program = [(partial[row], edges(row, 0, info)) for row in range(CORE_ROWS)]
        # Adding the core rows cancels all parity but one shifted copy of the first column.
        odd_shift = np.bitwise_xor.reduce([shift for shift in shifts[:CORE_ROWS, info] if shift >= 0])
        program.append((info, [(column, -odd_shift % z) for column in partial]))
        for row in range(CORE_ROWS - 1):
            program.append((info + row + 1, [(partial[row], 0), *edges(row, info, info + row + 1)]))
        program += [(info + row, edges(row, 0, info + CORE_ROWS)) for row in range(CORE_ROWS, len(shifts))]

        bounds = np.cumsum([0, *(len(terms) for _, terms in program)])
        self._steps = np.column_stack([[target * z for target, _ in program], bounds[:-1], bounds[1:]])
        self._terms = np.array([(column * z, shift) for _, terms in program for column, shift in terms])
        self._work_size = (partial[-1] + 2) * z + VECTOR_BYTES

    def run(self, bits: np.ndarray) -> np.ndarray:
        """(blocks, k) to (blocks, distinct bits)."""
        graph = self._graph
        out = np.empty((len(bits), graph.distinct_bits), np.uint8)
        work = np.zeros(self._work_size, np.uint8)
        ldpc_encoder.encode(bits, self._steps, self._terms, graph.z, graph.parity_start, work, out)
        return out


class DecoderPlan:
    """One schedule and arithmetic on one graph. With `update_leaves`, every parity bit gets a posterior too."""

    def __init__(self, graph: LiftedGraph, decoder: Decoder, *, update_leaves: bool = False) -> None:
        self._dtype, self._flooding = arithmetic_of(decoder.dtype).dtype, decoder.flooding
        shifts, z = graph.shifts, graph.z
        self._width = VECTOR_BYTES // self._dtype.itemsize
        slots = 1
        while z * slots < _MIN_RING_VECTORS * self._width and slots < min(self._width, ldpc_decoder.MAX_SLOTS):
            slots *= 2

        order = np.arange(len(shifts))[:: -1 if decoder.last_row_first else 1]
        rotations = np.array([column[column >= 0][-1] for column in shifts[order].T])
        previous, rows = rotations.copy(), []
        edges: list[tuple[int, int, int]] = []
        for index, row in zip(order, shifts[order], strict=True):
            columns = np.flatnonzero(row >= 0).tolist()
            leaf = -1 if update_leaves or index < CORE_ROWS else columns.pop()
            rows.append((len(edges), len(columns), leaf))
            edges += [(c, (row[c] - previous[c]) % z * slots, (row[c] - rotations[c]) % z * slots) for c in columns]
            previous[columns] = row[columns]
        padded_ring = -(-z * slots // self._width) * self._width
        self._graph = ldpc_decoder.Graph(
            np.array(rows), np.array(edges), rotations, graph.k, z, graph.parity_start, slots, z * slots, padded_ring
        )

    def _allocate(self) -> ldpc_decoder.Work:
        graph, dtype = self._graph, self._dtype
        columns = len(graph.rotations)
        stride = 2 * graph.padded_ring + self._width
        buffers = np.arange(columns + graph.rows[:, 1].max()) * stride
        channel, result = np.zeros((2, (columns + 1) * graph.z + 2 * self._width), dtype)
        channel[graph.z + graph.k : graph.z + graph.parity_start] = arithmetic_of(dtype).certain
        return ldpc_decoder.Work(
            posteriors=aligned_zeros(len(buffers) * stride, dtype),
            snapshot=aligned_zeros(len(buffers) * stride, dtype) if self._flooding else None,
            buffers=buffers,
            snapshot_buffers=buffers.copy(),
            messages=aligned_zeros(len(graph.edges) * graph.padded_ring, dtype),
            channel=channel,
            result=result,
            blocks=np.zeros(graph.slots, np.int64),
            ages=np.zeros(graph.slots, np.int64),
        )

    def run(self, llr: np.ndarray, iterations: int, length: int, *, soft: bool = False) -> np.ndarray:
        """LLRs (blocks, distinct bits) to the first `length` bits of each codeword, or to their LLRs.

        Soft output runs every iteration, because stopping early would understate its confidence.
        """
        out = np.empty((len(llr), length), np.float32 if soft else np.uint8)
        refuse_nan(ldpc_decoder.decode(llr, self._graph, self._allocate(), iterations, not soft, out) >= 0)
        return out
