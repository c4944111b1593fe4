"""Curves as a Matplotlib figure."""

import io
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from perilune.curve import Curve
from perilune.folder import write_atomically
from perilune.landing_figure import draw_outcomes
from perilune.quality_figure import draw_quality
from perilune.reading import RATES, load

_TITLES = {
    "ebn0_db": "$E_b/N_0$ (dB)",
    "snr_db": "SNR, $E_s/N_0$ (dB)",
    "uplink_snr_db": "Uplink SNR (dB)",
    "downlink_snr_db": "Downlink SNR (dB)",
    "ratio": "Bandwidth ratio",
    "keep": "Keep ratio δ",
    "share": "Share of user 1",
    "snr_gap_db": "SNR gap (dB)",
    "bler": "Block error rate",
    "ber": "Bit error rate",
    "index_error_rate": "Index error rate",
    "symbol_error_rate": "Symbol error rate",
}
_DRAWN_BY = {"psnr_db": draw_quality, "perfect": draw_outcomes, "accuracy": draw_outcomes}
_MARKERS = "osD^PX*"
_HALF_WIDTH_CHARACTERS = 62
_FORMATS = ("png", "pdf", "svg", "eps", "jpg")


def plot(
    curves: Iterable[Curve | str | Path],
    path: str | Path | None = None,
    *,
    axis: str | None = None,
    theory: bool = False,
) -> Figure:
    """Overlay curves, run folders or CSV files: BLER and BER, or PSNR and MS-SSIM, with 95% intervals.

    A point without errors is drawn as a triangle at its upper bound. `axis` is "ebn0_db" or "snr_db", by default
    the one that the first curve was swept along. With `path` the figure is saved there; without, it joins
    pyplot's, so a notebook or `plt.show()` displays it.
    """
    given = [curves] if isinstance(curves, Curve | str | Path) else curves
    loaded = [curve if isinstance(curve, Curve) else load(curve) for curve in given]
    if not loaded or not all(loaded):
        raise ValueError("there are no points to plot")
    axis = axis or loaded[0].axis
    for curve in loaded:
        if axis not in curve.columns:
            raise ValueError(f"{curve.label} has no column {axis}; choose another axis")

    kinds = {next((draw for name, draw in _DRAWN_BY.items() if name in curve.columns), None) for curve in loaded}
    if len(kinds) > 1:
        raise ValueError("error rates, picture quality and landings cannot share a plot")

    if path is None:
        from matplotlib.pyplot import figure as new_figure
    figure = (Figure if path else new_figure)(figsize=(11, 5), layout="constrained")
    if draw := kinds.pop():
        legend = draw(figure, loaded, _distinct_labels(loaded), axis, _TITLES.get(axis, axis))
    else:
        legend = _draw_rates(figure, [each for curve in loaded for each in _by_user(curve)], axis, theory)
    columns = 2 if max(map(len, legend), default=0) <= _HALF_WIDTH_CHARACTERS else 1
    figure.set_figheight(figure.get_figheight() + 0.2 * len(legend) / columns)
    texts = figure.legend(
        legend.values(), [" "] * len(legend), loc="outside lower center", ncols=columns, frameon=False
    ).get_texts()
    for text, label in zip(texts, legend, strict=True):
        text.set(text=label, parse_math=False)  # a user's $ or leading _ is just text
    if path is not None:
        save_figure(figure, Path(path))
    return figure


def _by_user(curve: Curve) -> list[Curve]:
    if "user" not in curve.columns:
        return [curve]
    return [
        Curve(
            f"{curve.label}: user {user:g}",
            curve.axis,
            [row for row in curve.rows if row["user"] == user],
            [reference for reference in curve.references if reference.label.startswith(f"user {user:g}:")],
        )
        for user in np.unique(curve["user"])
    ]


def _draw_rates(figure: Figure, curves: list[Curve], axis: str, theory: bool) -> dict[str, Any]:
    own = [name.removesuffix("_high") for name in curves[0].columns if name.endswith("_high")]
    rates = [rate for rate in dict.fromkeys([*RATES, *own]) if any(rate in curve.columns for curve in curves)]
    legend: dict[str, Any] = {}
    rows = 2 if len(rates) == 4 else 1
    figure.set_figheight(figure.get_figheight() + 3.5 * (rows - 1))
    for rate, panel in zip(rates, figure.subplots(rows, len(rates) // rows, squeeze=False).flat, strict=True):
        panel.set(
            xlabel=_TITLES.get(axis, axis), ylabel=_TITLES.get(rate, rate), yscale="log", ylim=_limits(curves, rate)
        )
        panel.grid(which="major", alpha=0.4)
        for index, (curve, label) in enumerate(zip(curves, _distinct_labels(curves), strict=True)):
            if rate in curve.columns:
                legend |= _draw_curve(panel, curve, label, axis, rate, index)
        if theory:
            legend |= _draw_references(panel, curves, axis, rate)
    return legend


def _limits(curves: list[Curve], rate: str) -> tuple[float, float]:
    """At least a decade, set by the rates and upper bounds. Lower bounds and closed forms may run off the bottom."""
    shown = np.concatenate(
        [curve[name] for curve in curves for name in (rate, f"{rate}_high") if name in curve.columns]
    )
    shown = shown[shown > 0] if shown.any() else np.ones(1)
    top = min(1.5, 2 * shown.max())
    return min(shown.min() / 3, top / 15), top


def _distinct_labels(curves: list[Curve]) -> list[str]:
    labels = [curve.label for curve in curves]
    return [f"{label} (#{index + 1})" if labels.count(label) > 1 else label for index, label in enumerate(labels)]


def _draw_curve(panel: Any, curve: Curve, label: str, axis: str, rate: str, index: int) -> dict[str, Any]:
    x, y, colour = curve[axis], curve[rate], f"C{index}"
    low, high = (curve[rate + end] if rate + end in curve.columns else y for end in ("_low", "_high"))
    seen, bounded = y > 0, (y == 0) & (high > 0)
    (line,) = panel.plot(
        x, np.where(seen, y, np.nan), color=colour, marker=_MARKERS[index % len(_MARKERS)], markersize=4
    )
    panel.vlines(x[seen], low[seen], high[seen], color=colour, linewidth=1)
    if not bounded.any():
        return {label: line}
    panel.plot(x[bounded], high[bounded], "v", color=colour, fillstyle="none")
    return {
        label: line,
        "no error seen: upper bound": Line2D([], [], marker="v", color="0.3", fillstyle="none", linestyle=""),
    }


def _draw_references(panel: Any, curves: list[Curve], axis: str, rate: str) -> dict[str, Any]:
    drawn, styles = {}, itertools.cycle(["--", ":", "-."])
    for index, curve in enumerate(curves):
        style_of = dict(zip(dict.fromkeys(reference.label for reference in curve.references), styles, strict=False))
        for reference in curve.references:
            style = style_of[reference.label]
            if rate in reference.rates and axis in reference.positions:
                look = {"color": "0.3" if len(curves) == 1 else f"C{index}", "linestyle": style, "linewidth": 1}
                x = reference.positions[axis]
                drawn[reference.label] = (
                    panel.plot(x, reference.values, **look)[0] if reference.values else panel.axvline(x[0], **look)
                )
    return drawn


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix[1:].lower() not in _FORMATS:
        raise ValueError(f"a plot's name must end in .{', .'.join(_FORMATS)}; got {path}")
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower(), dpi=130)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, image.getvalue())
