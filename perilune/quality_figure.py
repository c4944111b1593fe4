"""Picture quality against SNR or ratio."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from perilune.curve import Curve

_HOPS = ("uplink_snr_db", "crosslink_snr_db", "downlink_snr_db")
_MAX_BANDS = 2  # more merge into one wash
_STYLES = ("-o", ":s", "-.^")  # the colours repeat after ten lines
_TITLES = {"psnr_db": "PSNR (dB)", "ms_ssim": "MS-SSIM"}


def draw_quality(
    figure: Any, curves: Sequence[Curve], labels: Sequence[str], axis: str, axis_title: str
) -> dict[str, Any]:
    """A line for each scheme of each curve, with its 95% band. Returns the legend's entries."""
    lines: dict[str, list[Mapping[str, Any]]] = {}
    for curve, label in zip(curves, labels, strict=True):
        held = _held_columns(curve, axis)
        if axis == "snr_db" and "downlink_snr_db" in held and "uplink_snr_db" in set(curve.columns) - set(held):
            axis_title = "Uplink SNR (dB)"
        for row in curve.rows:
            settings = [_held(name, row[name]) for name in held]
            if row.get("scheme") == "jpeg":  # the lunar link's, which takes its 32 Kb at any ratio
                settings = [f"{row['channel_uses']:,.0f} channel uses"] if "channel_uses" in row else []
            parts = [row.get("scheme"), *settings, label if len(curves) > 1 else None]
            lines.setdefault(", ".join(filter(None, parts)) + _cost(row), []).append(row)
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
            (legend[label],) = panel.plot(
                x, y, "--" if bound else _STYLES[index // 10 % 3], color=f"C{index}", markersize=4
            )
            bands.append((x, low, high))
        panel.set_ylim(panel.get_ylim())  # the bands of a few pictures are wide, and must not set the scale
        for index, band in enumerate(bands if len(bands) <= _MAX_BANDS else []):
            panel.fill_between(*band, color=f"C{index}", alpha=0.08, linewidth=0)
    return legend


def _held_columns(curve: Curve, axis: str) -> list[str]:
    """Those that tell one line from another."""

    def differs(name: str) -> bool:
        if name in ("share", "snr_gap_db", "keep"):
            return len({(row["scheme"], row[name]) for row in curve.rows}) > len(set(curve["scheme"]))
        if name == "downlink_snr_db" and "user" in curve.columns:  # a gap shifts all but the last user's
            return any(row[name] != row[axis] for row in curve.rows if row["user"] == max(curve["user"]))
        return not np.array_equal(curve[name], curve[axis])

    names = ("ratio", *_HOPS, "share", "snr_gap_db", "keep")
    held = [name for name in names if name != axis and name in curve.columns and differs(name)]
    held += ["snr_db"] if axis == "ratio" and not held and "snr_db" in curve.columns else []
    return held + ["user"] * ("user" in curve.columns)


def _held(name: str, value: float) -> str:
    if name.endswith("_db"):
        return f"{name.removesuffix('_db').replace('snr', '').replace('_', ' ').strip()} {value:g} dB".strip()
    return f"ratio 1/{1 / value:.3g}" if name == "ratio" else f"{name} {value:.3g}"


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
