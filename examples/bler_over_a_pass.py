"""From a link budget to the block error rate at each elevation of a pass."""

import numpy as np

import links
import perilune
import phy

elevations_deg = np.array([10, 20, 30, 50])
budget = phy.LinkBudget(
    phy.Geometry(altitude_km=600, elevation_deg=elevations_deg),
    eirp_dbw=48.8,
    g_over_t_db_per_k=-31.6,
    bandwidth_hz=30e6,
    scintillation_loss_db=2.2,
)
link = links.Coded(phy.LDPC(2304, 4608), "qpsk", phy.NTNTDL("D"), csi="ls")
curve = perilune.sweep(link, snr_db=budget.snr_db, max_blocks=50_000, progress=False)
for elevation_deg, row in zip(elevations_deg, curve.rows, strict=True):
    print(f"{elevation_deg}°: SNR {row['snr_db']:.1f} dB, BLER {row['bler_low']:.1e} to {row['bler_high']:.1e}")
