"""`perilune ber`."""

import hashlib
import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import perilune
from perilune.cli.flags import flags_from
from perilune.scenario import BerScenario, resolve
from perilune.settings import Effort


@flags_from(BerScenario)
def ber(
    scenario: Annotated[Path | None, typer.Argument(help="A TOML file of these options.")] = None, **flags: Any
) -> None:
    """Measure bit and block error rates. Run it again to resume, or to add points or errors."""
    run(resolve(scenario, {name: value for name, value in flags.items() if value is not None}))


def run(scenario: BerScenario, parent: Path = Path("runs")) -> "perilune.Curve":
    axes: dict[str, Any] = scenario.axes()
    link = scenario.link()
    out = scenario.out or parent / _folder_name(link, scenario.seed)
    try:
        options = scenario.model_dump(include={*Effort.model_fields, "label", "theory"})
        curve = perilune.sweep(link, out=out, **options, **axes)
    except perilune.Interrupted:
        print(f"Stopped. {out} has the work so far; the same command resumes.", file=sys.stderr)
        raise
    print(f"Wrote curve.csv, curve.png and run.json to {out}")
    return curve


def _folder_name(link: Any, seed: int) -> str:
    """The same for the same scenario, so that repeating a command resumes it."""
    digest = hashlib.sha256(json.dumps([link.describe(), link.batch_size, seed], sort_keys=True).encode()).hexdigest()
    return f"{re.sub(r'[^a-z0-9]+', '-', str(link).lower()).strip('-')[:60]}-{digest[:6]}"
