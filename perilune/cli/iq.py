"""`perilune iq`."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import hil
from perilune.cli.flags import flags_from, given
from perilune.scenario import option
from perilune.settings import Count, Settings, checked

app = typer.Typer(help="Work with IQ recordings.", rich_markup_mode=None)
Recording = Annotated[Path, typer.Argument(help="SigMF, WAV, .npy, .mat or raw samples.")]
Whole = Annotated[bool, typer.Option("--whole", help="Read every sample of a long recording, not pieces of it.")]


class Loading(Settings):
    format: str | None = option("The type of raw samples: cf32, cs16, cs8, cu8, or a SigMF name such as ci16_be.")
    rate: str | None = option("The sample rate in Hz, such as 2.4M; overrides the file's.")
    frequency: str | None = option("The centre frequency in Hz; overrides the file's.")
    channel: Count | None = option("Which channel of several, from 0.")
    recording: str | None = option("Which recording of an archive, or which MATLAB variable.")
    verify: bool = option("Check a stored checksum.", True)
    zero_nan: bool = option("Read NaN and infinite samples as zero.", False)


@contextmanager
def _opened(path: Path, flags: dict[str, Any], *, show_notes: bool = True) -> Iterator["hil.Capture"]:
    options = checked(Loading, **given(flags))
    with warnings.catch_warnings(record=True, action="always", category=hil.CaptureWarning) as notes:
        yield hil.load(
            path,
            sample_rate_hz=options.rate,
            center_frequency_hz=options.frequency,
            verify=None if options.verify else False,
            **options.model_dump(include={"format", "channel", "recording", "zero_nan"}),
        )
    for note in notes if show_notes else []:
        print(f"Note: {note.message}", file=sys.stderr)


@app.command()
@flags_from(Loading)
def info(
    file: Recording,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    whole: Whole = False,
    **flags: Any,
) -> None:
    """Describe a recording."""
    with _opened(file, flags, show_notes=False) as capture:
        summary = hil.summarise(capture, whole=whole)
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


@app.command()
@flags_from(Loading)
def convert(
    source: Recording,
    target: Annotated[
        Path, typer.Argument(help="Its extension names the container: .sigmf-meta, .sigmf, .wav, .cs16, …")
    ],
    out_format: Annotated[str | None, typer.Option(help="The sample type to write.")] = None,
    gain_db: Annotated[float, typer.Option(help="Scale the samples.")] = 0.0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the target if it exists.")] = False,
    **flags: Any,
) -> None:
    """Write a recording in another container or sample type."""
    with _opened(source, flags) as capture:
        hil.save(capture, target, format=out_format, gain_db=gain_db, overwrite=overwrite)
    print(f"Wrote {len(capture)} samples to {target}")


@app.command()
@flags_from(Loading)
def plot(
    file: Recording,
    target: Annotated[Path | None, typer.Argument(help="A .png, .pdf or .svg file; NAME.png if left out.")] = None,
    out: Annotated[Path | None, typer.Option(help="The same, as a flag.")] = None,
    whole: Whole = False,
    **flags: Any,
) -> None:
    """Draw a recording's spectrum, waterfall and envelope."""
    from perilune.figures import save_figure

    path = target or out or Path(f"{file.stem}.png")
    with _opened(file, flags) as capture:
        save_figure(hil.plot(capture, whole=whole), path)
    print(f"Wrote {path}")
