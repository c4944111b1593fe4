"""`perilune report`."""

from pathlib import Path
from typing import Annotated

import typer

_MEASURING = ("ber", "eval", "land", "sites", "latency")


def report(
    scenarios: Annotated[Path, typer.Argument(help="A folder of scenario files.")] = Path("examples"),
    data: Annotated[
        Path | None, typer.Option(help="A folder with kodak, streets/test or moon/test: measure on those again.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for report.html and the runs.")] = Path("runs/report"),
) -> None:
    """Put the papers' figures into one HTML page, from the shipped weights and stored results."""
    from perilune import folder
    from perilune import report as pages
    from perilune.cli import app

    if data is not None and not data.is_dir():
        raise ValueError(f"--data {data} is not a folder")
    figures, sections = pages.figures_in(scenarios), []
    for figure in figures:
        verb = " ".join(figure.command[:1])
        if verb not in _MEASURING or any(word.startswith("--scheduler") for word in figure.command):
            raise ValueError(f"{figure.path}: a report runs only {', '.join(_MEASURING)}, on this machine")
    for figure in figures:
        places = [root / figure.images for root in (data, scenarios.resolve().parent) if root and figure.images]
        images = next(filter(Path.exists, places), None)
        runnable = not figure.training.exists() and (images or not figure.images)
        own = out / figure.path.relative_to(scenarios).with_suffix("")
        try:
            if figure.stored.exists() and not (data and runnable):
                pages.redraw(figure.stored, own := own.with_name(f"{own.name}_stored"))
                sections.append(pages.section(figure, own, figure.stored))
            elif runnable:
                flags = ["--out", str(own), *(["--images", str(images)] if images else [])]
                if status := app([*figure.command, *flags], prog_name="perilune", standalone_mode=False):
                    raise typer.Exit(status)
                sections.append(pages.section(figure, own, own))
            else:
                raise ValueError("it has no stored results, and its pictures or models are not here")
        except ValueError as error:
            print(f"Left out {figure.path}: {error}")
            sections.append(pages.omission(figure, str(error)))
    out.mkdir(parents=True, exist_ok=True)
    folder.write_atomically(out / "report.html", pages.page(sections).encode())
    print(f"Wrote {out / 'report.html'}")
