"""`perilune demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import perilune
from perilune.cli.ber import run
from perilune.scenario import BerScenario

_SCENARIOS: list[dict[str, Any]] = [
    {"code": "ldpc:2304,11520", "ebn0": "-0.6:0.2:0.2"},
    {"code": "ldpc:2304,4608", "ebn0": "0.4:1.4:0.2"},
    {"code": "ldpc:2304,4608", "modulation": "16qam", "ebn0": "2.4:3.6:0.2"},
    {"code": "ldpc:2304,4608", "modulation": "16qam", "channel": "ntn-tdl-d", "csi": "ls", "ebn0": "4:14:2"},
]


def demo(out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("runs/demo")) -> None:
    """Draw 5G LDPC curves over AWGN and over a satellite channel."""
    curves = [run(BerScenario(min_errors=50, **options), out) for options in _SCENARIOS]
    perilune.plot(curves, out / "demo.png")
    print(f"\nAll curves: {out / 'demo.png'}")
