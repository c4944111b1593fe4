"""Picture quality against SNR or ratio."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from perilune.curve import Curve

_MAX_BANDS = 2  # more merge into one wash
_TITLES = {"psnr_db": "PSNR (dB)", "ms_ssim": "MS-SSIM"}


def draw_quality(
    figure: Any, curves: Sequence[Curve], labels: Sequence[str], axis: str, axis_title: str
) -> dict[str, Any]:
    """A line for each scheme of each curve, with its 95% band. Returns the legend's entries."""
    other = "ratio" if axis == "snr_db" else "snr_db"
    lines: dict[str, list[Mapping[str, Any]]] = {}
    for curve, label in zip(curves, labels, strict=True):
        for row in curve.rows:
            held = row.get(other, math.nan)
            parts = [row.get("scheme"), f"ratio 1/{1 / held:.3g}" if other == "ratio" else f"{held:g} dB", label]
            shown = [True, other in row, len(curves) > 1]
            lines.setdefault(", ".join(filter(None, itertools.compress(parts, shown))) + _cost(row), []).append(row)
    if len(curves) == 1:
        figure.suptitle(labels[0], parse_math=False)

    measures = [
        name for name in _TITLES if any(math.isfinite(row.get(name, math.nan)) for c in curves for row in c.rows)
    ]
    legend = {}
    for measure, panel in zip(measures, figure.subplots(1, len(measures), squeeze=False)[0], strict=True):
        panel.set(xlabel=axis_title, ylabel=_TITLES[measure])
        panel.grid(alpha=0.4)
        bands = []
        for index, (label, rows) in enumerate(lines.items()):
            rows.sort(key=lambda row: row[axis])
            x, y, low, high = (
                np.array([row.get(name, math.nan) for row in rows])
                for name in (axis, measure, f"{measure}_low", f"{measure}_high")
            )
            bound = "capacity" in rows[0].get("scheme", "")
            (legend[label],) = panel.plot(x, y, "--" if bound else "-o", color=f"C{index}", markersize=4)
            bands.append((x, low, high))
        panel.set_ylim(panel.get_ylim())  # the bands of a few pictures are wide, and must not set the scale
        for index, band in enumerate(bands if len(bands) <= _MAX_BANDS else []):
            panel.fill_between(*band, color=f"C{index}", alpha=0.08, linewidth=0)
    return legend


def _cost(row: Mapping[str, Any]) -> str:
    formats = {
        "parameters": (1e6, "{:.2f} M parameters"),
        "gflops": (1, "{:.3g} GFLOPs"),
        "run_time_s": (1, "{:.2g} s"),
    }
    known = [
        text.format(row[name] / unit)
        for name, (unit, text) in formats.items()
        if math.isfinite(row.get(name, math.nan))
    ]
    return f" ({', '.join(known)})" if known and "capacity" not in row.get("scheme", "") else ""
