"""A satellite's pass as a table and a figure."""

import dataclasses
import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import phy

MAX_ROWS = 1_000_000
_PANELS = {
    "elevation_deg": ("Elevation (°)", 1),
    "delay_s": ("Delay (ms)", 1e3),
    "doppler_hz": ("Doppler (kHz)", 1e-3),
    "snr_db": ("SNR (dB)", 1),
}


def tabulate(orbit: phy.Pass, duration_s: float, step_s: float, **budget: Any) -> dict[str, np.ndarray]:
    """Columns by name. `budget` is as for `phy.LinkBudget`; below the horizon the SNR is NaN."""
    if duration_s / step_s > MAX_ROWS:
        raise ValueError(f"the table would have over {MAX_ROWS} rows; raise --step-s")
    times_s = step_s * np.arange(math.floor(duration_s / step_s + 1e-9) + 1)
    track = orbit.at(times_s)
    snr_db = np.where(track.elevation_deg >= 0, phy.LinkBudget(track, **budget).snr_db, np.nan)
    return {"time_s": times_s, **dataclasses.asdict(track), "snr_db": snr_db}


def to_csv(table: dict[str, np.ndarray]) -> str:
    rows = (
        ",".join("" if math.isnan(value) else f"{value:.10g}" for value in row)
        for row in zip(*table.values(), strict=True)
    )
    return "\n".join([",".join(table), *rows, ""])


def draw(table: dict[str, np.ndarray], title: str) -> Figure:
    figure = Figure(figsize=(9, 6), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for panel, (name, (label, scale)) in zip(figure.subplots(2, 2, sharex=True).flat, _PANELS.items(), strict=True):
        panel.plot(table["time_s"], scale * table[name])
        panel.set(ylabel=label)
        panel.grid(alpha=0.3)
    figure.supxlabel("Time (s)", fontsize="medium")
    return figure
