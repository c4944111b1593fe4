"""A sweep on the screen: a line for each finished point, and a live one for the point under way."""

import time
from collections.abc import Mapping
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from links import Sweepable
from links.sweepable import Point
from perilune.tally import Progress

_LOG_SECONDS = 10.0  # where there is no terminal to redraw


class Display:
    def __init__(self, link: Sweepable, label: str, axis: str, *, shown: bool) -> None:
        self._link, self._label, self._axis, self._shown = link, label, axis, shown
        console = Console(stderr=True)
        self._live = shown and (console.is_terminal or console.is_jupyter)
        columns = BarColumn(20), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
        # Redirected output must stay where it was sent, not move to the bar's stream.
        self._bar = Bar(
            *columns, console=console, transient=True, disable=not self._live, redirect_stdout=Console().is_terminal
        )
        self._task = self._bar.add_task("", total=1)
        self._logged_at, self._has_header = time.monotonic(), False

    def __enter__(self) -> Self:
        if self._shown:
            print(self._label, flush=True)
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def update(self, point: Point, progress: Progress, fraction: float) -> None:
        rate, tally = self._link.rates[0], progress.tally
        position = self._link.coordinates(point)[self._axis]
        trials = tally.units * rate.trials_per_unit
        text = f"{self._axis} {position:.6g}: {tally[rate.errors].total} errors in {trials:,} {rate.trials}"
        self._bar.update(self._task, description=text, completed=fraction)
        if self._shown and not self._live and time.monotonic() - self._logged_at > _LOG_SECONDS:
            self._bar.console.print(text, markup=False, highlight=False)
            self._logged_at = time.monotonic()

    def finish(self, row: Mapping[str, float]) -> None:
        self._bar.reset(self._task)
        self._logged_at = time.monotonic()
        if not self._shown:
            return
        first = self._link.rates[0]
        cells = {name: f"{value:.3f}" for name, value in row.items() if name.endswith("_db")}
        cells |= {name: f"{row[name]:d}" for name in (first.trials, first.errors)}
        for rate in self._link.rates:
            cells[rate.name] = f"{row[rate.name]:.3e}" if row[rate.errors] else f"<{row[f'{rate.name}_high']:.1e}"
        cells["seconds"] = f"{row['seconds']:.2f}"
        for line in [[*cells.values()]] if self._has_header else [[*cells], [*cells.values()]]:
            print(" ".join(text.rjust(max(10, len(name))) for name, text in zip(cells, line, strict=True)), flush=True)
        self._has_header = True
