"""The `perilune` command. Each subcommand imports what it needs when it runs, so `--help` is instant."""

import sys

import typer

from perilune.cli.ber import ber
from perilune.cli.demo import demo
from perilune.cli.plot import plot

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    help="Simulate radio links for space.", add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for command in (demo, ber, plot):
    app.command()(command)


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return app(arguments or ["--help"], prog_name="perilune", standalone_mode=False) or 0
    except typer.Abort:
        return INTERRUPTED
    except typer.TyperException as error:
        cause = error.format_message()
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ValueError as error:
        cause = str(error)
    print(f"perilune: {cause}", file=sys.stderr)
    return BAD_INPUT
