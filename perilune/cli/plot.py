"""`perilune plot`."""

import dataclasses
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import perilune


class Axis(StrEnum):
    ebn0 = "ebn0"
    snr = "snr"
    ratio = "ratio"


def _within(run: Path) -> list[Path]:
    """The runs of a scenario file's folder, or else the one run."""
    inner = [] if (run / "run.json").exists() else sorted(record.parent for record in run.glob("*/run.json"))
    return inner or [run]


def plot(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, folders of them, or CSV files.")],
    out: Annotated[Path, typer.Option(help="A .png, .pdf or .svg file, or a folder for plot.png.")] = Path("plot.png"),
    axis: Annotated[Axis | None, typer.Option(help="The horizontal axis; the first run's if left out.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="A curve's name; give it once for each run.")] = None,
    theory: Annotated[bool, typer.Option(help="Draw each run's closed forms and capacity limits.")] = False,
) -> None:
    """Overlay runs in one plot."""
    runs = [inner for run in runs for inner in _within(run)]
    curves = [perilune.load(run) for run in runs]
    if label:
        if len(label) != len(curves):
            raise ValueError(f"there are {len(curves)} runs and {len(label)} labels; give --label once for each run")
        curves = [dataclasses.replace(curve, label=name) for curve, name in zip(curves, label, strict=True)]
    path = out / "plot.png" if out.is_dir() or not out.suffix else out
    perilune.plot(curves, path, axis=axis and (axis if axis == Axis.ratio else f"{axis}_db"), theory=theory)
    print(f"Wrote {path}")
