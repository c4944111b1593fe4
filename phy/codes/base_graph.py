"""The 5G LDPC construction of TS 38.212 clause 5.3.2, on Sionna's tables."""

import functools
import importlib.metadata
from dataclasses import dataclass

import numpy as np

CORE_ROWS = 4
MAX_K = {1: 8448, 2: 3840}
_SET_BASES = (2, 3, 5, 7, 9, 11, 13, 15)
_LIFTINGS = sorted((a << j, index) for index, a in enumerate(_SET_BASES) for j in range(8) if a << j <= 384)


def standard_base_graph(payload_bits: int, rate: float) -> int:
    """Clause 7.2.2. `payload_bits` excludes any CRC."""
    return 2 if payload_bits <= 292 or (payload_bits <= 3824 and rate <= 0.67) or rate <= 0.25 else 1


@functools.cache
def _shift_table(base_graph: int) -> np.ndarray:
    """(set index, row, column), −1 where there is no edge."""
    # Reading the file, not importing its package, spares an AWGN run TensorFlow's start-up.
    sionna = importlib.metadata.distribution("sionna-no-rt")
    path = sionna.locate_file(f"sionna/phy/fec/ldpc/codes/5G_bg{base_graph}.csv")
    lines = np.genfromtxt(str(path), delimiter=";", skip_header=2, dtype=int, filling_values=0)
    rows, columns = np.maximum.accumulate(lines[:, 0]), lines[:, 1]
    table = np.full((len(_SET_BASES), rows.max() + 1, columns.max() + 1), -1)
    table[:, rows, columns] = lines[:, 2:].T
    return table


@dataclass(frozen=True, eq=False)
class LiftedGraph:
    """The part of a base graph that one (k, n) uses: no rows for unsent parity, no columns of fillers alone.

    Check i of a row involves bit (i + shift) mod Z of each column whose shift is not −1.
    """

    k: int
    z: int
    shifts: np.ndarray
    info_columns: int
    distinct_bits: int  # sent bits before repetition begins

    @property
    def parity_start(self) -> int:
        return self.info_columns * self.z

    def sent_positions(self, n: int) -> np.ndarray:
        """Where each of `n` sent bits lies in the codeword: rate matching with redundancy version 0."""
        circular = np.r_[2 * self.z : self.k, self.parity_start : self.shifts.shape[1] * self.z]
        return np.resize(circular[: self.distinct_bits], n)

    def recovers_unsent_bits(self, rounds: int) -> bool:
        """Whether belief propagation finds the punctured information bits when all sent bits are certain."""
        unknown = np.ones(self.shifts.shape[1] * self.z, bool)
        unknown[self.sent_positions(self.distinct_bits)] = unknown[self.k : self.parity_start] = False
        checks = [
            np.flatnonzero(row >= 0)[:, None] * self.z + (row[row >= 0, None] + np.arange(self.z)) % self.z
            for row in self.shifts
        ]
        for _ in range(rounds):
            for solved in [bits[:, unknown[bits].sum(axis=0) == 1] for bits in checks]:
                unknown[solved] = False
            if not unknown[: self.k].any():
                return True
        return False


def lift(k: int, n: int, base_graph: int) -> LiftedGraph:
    table = _shift_table(base_graph)
    all_rows, all_info = table.shape[1], table.shape[2] - table.shape[1]
    used_info = all_info if base_graph == 1 or k > 640 else 9 if k > 560 else 8 if k > 192 else 6
    z, set_index = next(lifting for lifting in _LIFTINGS if used_info * lifting[0] >= k)
    parity_bits = min(n - (k - 2 * z), all_rows * z)
    rows = max(CORE_ROWS, -(-parity_bits // z))
    # Base graph 1 keeps its filler columns: they are few, and the decoder is unrolled for its row weights.
    info_columns = all_info if base_graph == 1 else -(-k // z)
    shifts = table[set_index, :rows][:, np.r_[:info_columns, all_info : all_info + rows]]
    return LiftedGraph(k, z, np.where(shifts < 0, -1, shifts % z), info_columns, k - 2 * z + parity_bits)
