"""`perilune demo`."""

from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import typer

import perilune
from perilune.ber_scenario import BerScenario
from perilune.cli.ber import run
from perilune.picture_scenarios import SendScenario

_SCENARIOS: list[dict[str, Any]] = [
    {"code": "ldpc:2304,11520", "ebn0": "-0.6:0.2:0.2"},
    {"code": "ldpc:2304,4608", "ebn0": "0.4:1.4:0.2"},
    {"code": "ldpc:2304,4608", "modulation": "16qam", "ebn0": "2.4:3.6:0.2"},
    {"code": "ldpc:2304,4608", "modulation": "16qam", "channel": "ntn-tdl-d", "csi": "ls", "ebn0": "4:14:2"},
]


def demo(out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("runs/demo")) -> None:
    """Draw 5G LDPC curves, and send a photograph over a satellite channel."""
    curves = [run(BerScenario(min_errors=50, **options), out) for options in _SCENARIOS]
    perilune.plot(curves, out / "demo.png")
    print("\nSending a photograph over NTN-TDL-D")
    _send_photograph(out / "picture.png")
    print(f"All curves: {out / 'demo.png'}\nThe photograph: {out / 'picture.png'}")


def _send_photograph(path: Path) -> None:
    link = SendScenario(channel="ntn-tdl-d").link()
    from perilune import evaluation, gallery

    study = evaluation.quality_of(link, [resources.files("perilune") / "data" / "astronaut.webp"])
    snrs_db, ratio = [{"snr_db": snr_db} for snr_db in (-10.0, 0.0, 10.0)], 1 / 12
    schemes = evaluation.calibrate(study, "semantic,avif+ldpc,avif+ldpc:qpsk:1/2", snrs_db, [ratio])
    gallery.draw_gallery(study, schemes, snrs_db, ratio, path)
