"""`perilune iq info`, `convert` and `plot`."""

import json
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import hil
from perilune.cli.flags import JsonFlag, flags_from, given
from perilune.cli.iq.endpoints import (
    Loading,
    Overwriting,
    Reading,
    SourceArgument,
    TargetArgument,
    Tuning,
    Writing,
    say,
)
from perilune.scenario import option
from perilune.settings import Number, checked
from phy.atomic import check_free

Recording = Annotated[Path, typer.Argument(help="SigMF, WAV, .npy, .mat or raw samples.")]
Whole = Annotated[bool, typer.Option("--whole", help="Read every sample of a long recording, not pieces of it.")]


class Converting(Tuning, Writing, Reading):
    gain_db: Number = option("Scale the samples.", 0.0)
    out_rate: str | None = option("Resample to this rate.")
    remove_dc: bool = option("Subtract the mean.", False)


class Plotting(Overwriting, Loading):
    pass


@flags_from(Loading)
def info(file: Recording, as_json: JsonFlag = False, whole: Whole = False, **flags: Any) -> None:
    """Describe a recording."""
    with warnings.catch_warnings(action="ignore", category=hil.CaptureWarning):  # the summary has them
        summary = hil.summarise(checked(Loading, **given(flags)).load(file), whole=whole)
    if as_json:
        print(json.dumps(summary, indent=1))
        return
    notes = summary.pop("notes")
    for name, value in summary.items():
        text = (
            f"{value:.3f}"
            if value is not None and name.endswith("_db")
            else f"{value:.12g}"
            if isinstance(value, float)
            else value
        )
        print(f"{name:<21}{'unknown' if value is None else text}")
    for note in notes:
        print(f"Note: {note}")


@flags_from(Converting)
def convert(source: SourceArgument, target: TargetArgument, **flags: Any) -> None:
    """Copy samples to another container, type or stream; retune them, or take out a satellite's Doppler shift."""
    options = checked(Converting, **given(flags))
    with options.open(source) as stream:
        tuning: dict[str, Any] = options.tuning(stream) | {
            "remove_dc": options.remove_dc,
            "new_rate_hz": options.out_rate,
        }
        say(
            target,
            options.write(hil.tune(stream, **tuning) if any(tuning.values()) else stream, target, options.gain_db),
        )


@flags_from(Plotting)
def plot(
    file: Recording,
    target: Annotated[Path | None, typer.Argument(help="A .png, .pdf or .svg file; NAME.png if left out.")] = None,
    out: Annotated[Path | None, typer.Option(help="The same, as a flag.")] = None,
    whole: Whole = False,
    **flags: Any,
) -> None:
    """Draw a recording's spectrum, waterfall and envelope."""
    from perilune.figures import save_figure

    options, path = checked(Plotting, **given(flags)), target or out or Path(f"{file.stem}.png")
    check_free(path, options.overwrite)  # it may be the very picture that the recording carries
    save_figure(hil.plot(options.load(file), whole=whole), path)
    print(f"Wrote {path}")
