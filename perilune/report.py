"""The papers' figures as one HTML page that needs no other file."""

import base64
import csv
import html
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from perilune.extra_figures import draw_extras
from perilune.figures import plot
from perilune.folder import TABLES
from perilune.reading import load

_HEADER = "# perilune "
_STYLE = (
    "body{font:15px system-ui;max-width:70em;margin:auto;padding:1em}img{max-width:100%;display:block}"
    "details{overflow-x:auto}td,th{padding:0 .5em;text-align:right;white-space:nowrap}"
)


class Figure(NamedTuple):
    """A scenario file whose first line is its command, and whose second says what it shows."""

    path: Path
    command: list[str]  # without the pictures
    images: str | None
    about: str

    @classmethod
    def of(cls, path: Path) -> "Figure":
        first, second, *_ = [*path.read_text(encoding="utf-8-sig").splitlines(), ""]
        words = shlex.split(first.removeprefix(_HEADER))
        images = words[-1] if words[-2:-1] == ["--images"] else None
        command = [str(path) if word.endswith(".toml") else word for word in words[: -2 if images else None]]
        return cls(path, command, images, second.removeprefix("#").strip())

    @property
    def training(self) -> Path:
        return self.path.with_stem(f"{self.path.stem}_training")

    @property
    def stored(self) -> Path:
        return self.path.parent / "results" / self.path.stem


def figures_in(folder: Path) -> list[Figure]:
    paths = (path for path in sorted(folder.rglob("*.toml")) if not path.stem.endswith("_training"))
    figures = [Figure.of(path) for path in paths if path.read_text(encoding="utf-8-sig").startswith(_HEADER)]
    if not figures:
        raise ValueError(f"{folder} has no scenario file whose first line is its command; give a clone's examples/")
    return figures


def redraw(stored: Path, out: Path) -> None:
    """The plots of the tables under `stored`."""
    folders = sorted({table.parent for name in TABLES for table in stored.rglob(name)})
    curves = list(map(load, folders))
    plot(curves, out / "plot.png")
    for folder, curve in zip(folders, curves, strict=True):
        draw_extras(curve, out / folder.relative_to(stored))


def section(figure: Figure, plots: Path, tables: Path) -> str:
    def pictures() -> Iterator[Path]:
        found = sorted(path for path in plots.rglob("*") if path.suffix in (".png", ".gif"))
        overlaid = any(path.parent == plots for path in found)
        names = [Path(name).stem for name in TABLES]
        return (path for path in found if not (overlaid and path.parent != plots and path.stem in names))

    source = "Redrawn from stored results" if tables == figure.stored else "Measured for this report"
    command = shlex.join(["perilune", *figure.command, *(["--images", figure.images] if figure.images else [])])
    parts = [f"<h2>{html.escape(figure.about)}</h2><p>{source}: <code>{html.escape(command)}</code></p>"]
    for path in pictures():
        content = base64.b64encode(path.read_bytes()).decode()
        parts.append(f'<img alt="{html.escape(path.stem)}" src="data:image/{path.suffix[1:]};base64,{content}">')
    return "\n".join([*parts, *(_table(path, path.relative_to(tables)) for path in sorted(tables.rglob("*.csv")))])


def omission(figure: Figure, cause: str) -> str:
    return f"<h2>{html.escape(figure.about)}</h2><p>Left out: {html.escape(cause)}</p>"


def _table(path: Path, name: Path) -> str:
    header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
    lines = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        for tag, row in [("th", header), *(("td", row) for row in rows)]
    )
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<details><summary>{html.escape(str(name))}</summary><table>{body}</table></details>"


def page(sections: Sequence[str]) -> str:
    title = "Perilune: the papers' figures"
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    return "\n".join([head, f"<h1>{title}</h1>", *sections, "</html>"])
