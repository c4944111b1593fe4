"""Which of a transmitter's ports to use."""

import math

import numpy as np
from numpy.typing import ArrayLike

from phy.checks import check_choice, whole
from phy.kernels import port_selection
from phy.kernels.build import aligned_zeros, constant, contiguous
from phy.kernels.lanes import FLOAT_LANES

SELECTIONS = ("exhaustive", "greedy", "strongest", "fixed")
MAX_SETS = 1_000_000


def check_selection(selection: str, ports: int, active: int) -> None:
    check_choice("selection", selection, SELECTIONS)
    whole("active", active, 1, ports)
    if selection == "exhaustive" and (sets := math.comb(ports, active)) > MAX_SETS:
        raise ValueError(
            f"exhaustive selection would try {sets:.3g} sets of {active} among {ports} ports, and the limit is "
            f"{MAX_SETS:,}; use --selection greedy"
        )


def select_ports(channels: ArrayLike, active: int, selection: str = "exhaustive") -> np.ndarray:
    """For each H of (draws, antennas, ports), the chosen ports in rising order: (draws, active).

    "exhaustive" and "greedy" maximise log det(I + HᴴH / active) over them, "strongest" takes the largest norms, and
    "fixed" spreads them evenly from the first port to the last.

    >>> select_ports([[[2, 1.9, 0], [0, 0, 1.5]]], 2), select_ports([[[2, 1.9, 0], [0, 0, 1.5]]], 2, "strongest")
    (array([[0, 2]], dtype=int32), array([[0, 1]], dtype=int32))
    """
    gains = np.asarray(channels).T
    if gains.ndim != 3 or not gains.size:
        raise ValueError(f"channels must have shape (draws, antennas, ports); got {gains.T.shape}")
    ports, antennas, draws = gains.shape
    check_selection(selection, ports, active)
    if selection == "fixed" or active == ports:
        return np.tile(np.rint(np.linspace(0, ports - 1, active)).astype(np.int32), (draws, 1))
    gains = contiguous(
        np.pad(gains, ((0, 0), (0, 0), (0, -draws % FLOAT_LANES))) if draws % FLOAT_LANES else gains, np.complex64
    )
    if not np.isfinite(gains.view(np.float32)).all():
        raise ValueError("channels must be finite")

    def scratch(rows: int, vectors: int) -> np.ndarray:
        return aligned_zeros(rows * vectors * FLOAT_LANES, np.float32).reshape(rows, -1)

    chosen = np.zeros((active, gains.shape[2]), np.int32)
    factors, pivots = scratch(active, 2 * ports), scratch(active + 1, ports)
    if selection == "exhaustive" and active > 1:
        gram, products = scratch(ports, 2 * ports), scratch(1, active + 2)[0]
        port_selection.choose_exhaustively(gains, np.zeros(active, np.int64), gram, factors, pivots, products, chosen)
        return chosen[:, :draws].T
    picked = scratch(1, 2 * (antennas + active))[0]
    port_selection.choose_greedily(gains, constant(selection == "greedy"), picked, factors, pivots, chosen)
    return np.sort(chosen[:, :draws].T, axis=1)


def take_ports(channels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The chosen columns of each matrix: (draws, antennas, active)."""
    out = np.empty((chosen.shape[1], *channels.T.shape[1:]), np.complex64)
    port_selection.take_ports(contiguous(channels.T, np.complex64), contiguous(chosen.T, np.int32), out)
    return out.T
