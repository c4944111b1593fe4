"""A sweep on the screen: a line for each finished point, and a live one for the point under way."""

import time
from collections.abc import Mapping
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from links import Sweepable
from links.sweepable import Point
from perilune.tally import Progress

_TEXT_WIDTH = 22
_LOG_SECONDS = 10.0  # where there is no terminal to redraw


class Display:
    def __init__(self, link: Sweepable, label: str, axis: str, points: int, *, shown: bool) -> None:
        self._link, self._label, self._axis, self._shown = link, label, axis, shown
        self._points, self._finished = points, 0
        console = Console(stderr=True)
        self._live = shown and (console.is_terminal or console.is_jupyter)
        columns = BarColumn(20), TextColumn("{task.description}", markup=False), TimeRemainingColumn()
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
        text = f"{self._finished + 1}/{self._points}, {self._axis} {position:.6g}: {trials:,} {rate.trials}, "
        text += f"{rate.errors} {tally[rate.errors].total}"
        self._bar.update(self._task, description=text, completed=fraction)
        if self._shown and not self._live and time.monotonic() - self._logged_at > _LOG_SECONDS:
            self._bar.console.print(text, markup=False, highlight=False)
            self._logged_at = time.monotonic()

    def finish(self, row: Mapping[str, Any]) -> None:
        self._bar.reset(self._task)
        self._finished += 1
        self._logged_at = time.monotonic()
        if not self._shown:
            return
        link, first = self._link, self._link.rates[0]
        cells = {name: value.ljust(_TEXT_WIDTH) for name, value in row.items() if isinstance(value, str)}
        cells |= {
            name: f"{row[name]:.3f}" for name in row if name.endswith(("snr_db", "ebn0_db")) or name == self._axis
        }
        cells |= {name: f"{row[name]:.4f}" for name in ("ratio", "share", *link.with_intervals) if name in row}
        cells |= {"keep": f"{row['keep']:g}"} if isinstance(row.get("keep"), float) else {}
        cells |= {"user": f"{row['user']:g}"} if "user" in row else {}
        cells |= {name: f"{row[name]:d}" for name in (first.trials, first.errors)}
        for rate in link.rates:
            cells[rate.name] = f"{row[rate.name]:.3e}" if row[rate.errors] else f"<{row[f'{rate.name}_high']:.1e}"
        cells["seconds"] = f"{row['seconds']:.2f}"
        names = [name.ljust(_TEXT_WIDTH) if isinstance(row[name], str) else name for name in cells]
        for line in [[*cells.values()]] if self._has_header else [names, [*cells.values()]]:
            print(" ".join(text.rjust(max(10, len(name))) for name, text in zip(cells, line, strict=True)), flush=True)
        self._has_header = True
