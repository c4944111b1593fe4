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
from perilune.reading import RATES, load

_TITLES = {
    "ebn0_db": "$E_b/N_0$ (dB)",
    "snr_db": "SNR, $E_s/N_0$ (dB)",
    "bler": "Block error rate",
    "ber": "Bit error rate",
}
_MARKERS = "osD^PX*"
_FORMATS = ("png", "pdf", "svg", "eps", "jpg")


def plot(
    curves: Iterable[Curve | str | Path],
    path: str | Path | None = None,
    *,
    axis: str | None = None,
    theory: bool = False,
) -> Figure:
    """Overlay curves, run folders or CSV files: BLER and BER side by side, with 95% intervals.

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
    if path is not None and Path(path).suffix[1:].lower() not in _FORMATS:
        raise ValueError(f"a plot's name must end in .{', .'.join(_FORMATS)}; got {path}")

    rates = [name[:-5] for name in loaded[0].columns if name.endswith("_high") and name[:-5] not in RATES]
    rates = [rate for rate in RATES if any(rate in curve.columns for curve in loaded)] + rates
    if path is None:
        from matplotlib.pyplot import figure as new_figure
    figure = (Figure if path else new_figure)(figsize=(10, 4.6 + 0.1 * len(loaded)), layout="constrained")
    legend: dict[str, Any] = {}
    for rate, panel in zip(rates, figure.subplots(1, len(rates), squeeze=False)[0], strict=True):
        panel.set(xlabel=_TITLES.get(axis, axis), ylabel=_TITLES.get(rate, rate), yscale="log")
        panel.grid(which="major", alpha=0.4)
        for index, (curve, label) in enumerate(zip(loaded, _distinct_labels(loaded), strict=True)):
            if rate in curve.columns:
                legend |= _draw_curve(panel, curve, label, axis, rate, index)
        panel.set_ylim(top=min(panel.get_ylim()[1], 1.5))  # also keeps closed forms from stretching the axis
        if theory:
            legend |= _draw_references(panel, loaded, axis, rate)
    texts = figure.legend(
        legend.values(), [" "] * len(legend), loc="outside lower center", ncols=2, frameon=False
    ).get_texts()
    for text, label in zip(texts, legend, strict=True):
        text.set(text=label, parse_math=False)  # a user's $ or leading _ is just text
    if path is not None:
        _save(figure, Path(path))
    return figure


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
    # A lower bound from one or two bursts can be vanishingly small; it must not stretch the axis.
    panel.vlines(x[seen], np.maximum(low, y / 100)[seen], high[seen], color=colour, linewidth=1)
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
        for reference, style in zip(curve.references, styles, strict=False):
            if rate in reference.rates and axis in reference.positions:
                look = {"color": "0.3" if len(curves) == 1 else f"C{index}", "linestyle": style, "linewidth": 1}
                x = reference.positions[axis]
                drawn[reference.label] = (
                    panel.plot(x, reference.values, **look)[0] if reference.values else panel.axvline(x[0], **look)
                )
    return drawn


def _save(figure: Figure, path: Path) -> None:
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower(), dpi=130)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, image.getvalue())
