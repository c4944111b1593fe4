"""Picture quality over the uplink's and the downlink's SNR."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from perilune.curve import Curve
from perilune.figures import save_figure

_AXES = ("uplink_snr_db", "downlink_snr_db")


def draw_surface(curve: Curve, ratio: float, path: Path) -> None:
    """A panel for each scheme, on one colour scale, with the PSNR written in each cell that was measured."""
    rows = [row for row in curve.rows if np.isclose(row["ratio"], ratio) and row.get("user", 1) == 1]
    schemes = list(dict.fromkeys(row["scheme"] for row in rows))
    ups, downs = (sorted({row[axis] for row in rows}) for axis in _AXES)
    scores = np.full((len(schemes), len(downs), len(ups)), np.nan)
    for row in rows:
        scores[schemes.index(row["scheme"]), downs.index(row[_AXES[1]]), ups.index(row[_AXES[0]])] = row["psnr_db"]
    side = 1.5 + 0.45 * max(len(ups), len(downs), 6)
    figure = Figure(figsize=(side * len(schemes) + 1, side), layout="constrained")
    figure.suptitle(curve.label, parse_math=False, fontsize="medium")
    panels = figure.subplots(1, len(schemes), squeeze=False)[0]
    for panel, scheme, values in zip(panels, schemes, scores, strict=True):
        image = panel.imshow(
            values,
            origin="lower",
            cmap="YlGnBu_r",
            vmin=np.nanmin(scores) - 0.4 * np.ptp(scores[np.isfinite(scores)]),
            vmax=np.nanmax(scores),
        )
        for down, up in np.argwhere(np.isfinite(values)):
            panel.text(up, down, f"{values[down, up]:.1f}", ha="center", va="center", fontsize=8)
        panel.set_xticks(range(len(ups)), [f"{snr_db:g}" for snr_db in ups])
        panel.set_yticks(range(len(downs)), [f"{snr_db:g}" for snr_db in downs])
        panel.set(xlabel="Uplink SNR (dB)", ylabel="Downlink SNR (dB)", title=scheme)
    figure.colorbar(image, ax=panels, label="PSNR (dB)")
    save_figure(figure, path)
