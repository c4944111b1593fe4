"""Landings and site searches against SNR."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from perilune.curve import Curve

TITLES = {
    "reward": "Total reward",
    "perfect": "Perfect landings",
    "crash": "Crashes",
    "accuracy": "Site-search accuracy",
}


def draw_outcomes(
    figure: Any, curves: Sequence[Curve], labels: Sequence[str], axis: str, axis_title: str
) -> dict[str, Any]:
    """A line for each scheme and keep rule, with 95% intervals. Returns the legend's entries."""
    lines: dict[str, list[Any]] = {}
    for curve, label in zip(curves, labels, strict=True):
        for row in curve.rows:
            keep = f"keep {row['keep']}" if row.get("keep", 1) not in (1, "1") else None
            lines.setdefault(
                ", ".join(filter(None, [row.get("scheme"), keep, label if len(curves) > 1 else None])), []
            ).append(row)
    if len(curves) == 1:
        figure.suptitle(labels[0], parse_math=False)
    measures, legend = [name for name in TITLES if any(name in curve.columns for curve in curves)], {}
    for measure, panel in zip(measures, figure.subplots(1, len(measures), squeeze=False)[0], strict=True):
        panel.set(xlabel=axis_title, ylabel=TITLES[measure])
        if measure != "reward":
            panel.set_ylim(-0.02, 1.02)
        panel.grid(alpha=0.4)
        for index, (label, rows) in enumerate(lines.items()):
            x, y, low, high = np.array(
                sorted(
                    [row.get(name, np.nan) for name in (axis, measure, f"{measure}_low", f"{measure}_high")]
                    for row in rows
                )
            ).T
            (legend[label],) = panel.plot(x, y, "-o", color=f"C{index}", markersize=4)
            panel.vlines(x, low, high, color=f"C{index}", linewidth=1)
    return legend
