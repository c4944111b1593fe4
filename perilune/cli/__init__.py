"""The `perilune` command. Each subcommand imports what it needs when it runs, so `--help` is instant."""

import gc
import importlib.metadata
import sys
import warnings
from typing import Any, NoReturn

import typer

from hil.capture import CaptureWarning
from perilune.cli import iq
from perilune.cli.ber import ber
from perilune.cli.demo import demo
from perilune.cli.evaluate import evaluate
from perilune.cli.lunar import land, latency, sites, train_lander
from perilune.cli.orbit import orbit
from perilune.cli.plot import plot
from perilune.cli.report import report
from perilune.cli.send import send
from perilune.cli.train import train

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    help="Simulate radio links for space.", add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
app.command()(demo)
app.command()(ber)
app.command()(train)
app.command("eval")(evaluate)
app.command()(send)
app.command()(land)
app.command()(sites)
app.command()(latency)
app.command()(train_lander)
app.command()(plot)
app.command()(report)
app.command()(orbit)
app.add_typer(iq.app, name="iq")


def _show_note(message: Any, *_: Any, **__: Any) -> None:
    print(f"Note: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        print(importlib.metadata.version("perilune"))
        return 0
    try:
        with warnings.catch_warnings(action="always", category=CaptureWarning):
            warnings.showwarning = _show_note
            return app(arguments or ["--help"], prog_name="perilune", standalone_mode=False) or 0
    except typer.Abort:
        return INTERRUPTED
    except typer.TyperException as error:
        cause = error.format_message()
        cause += "; join values with commas" if "extra argument" in cause else ""
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ValueError as error:
        cause = str(error)
    print(f"perilune: {cause}", file=sys.stderr)
    return BAD_INPUT


def run() -> NoReturn:
    """`main` as a process of its own."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a log on Windows has no λ
    status = main()
    gc.freeze()  # or Python would spend up to a second on TensorFlow's objects as it exits
    sys.exit(status)
