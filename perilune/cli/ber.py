"""`perilune ber`."""

from pathlib import Path
from typing import Any

import perilune
from perilune.ber_scenario import BerScenario
from perilune.cli.flags import ScenarioArgument, flags_from, given
from perilune.cli.runs import default_folder, resumable
from perilune.scenario import resolve
from perilune.settings import Effort


@flags_from(BerScenario)
def ber(scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Measure bit and block error rates. Run it again to resume, or to add points or errors."""
    run(resolve(BerScenario, scenario, given(flags)))


def run(scenario: BerScenario, parent: Path = Path("runs")) -> "perilune.Curve":
    axes: dict[str, Any] = scenario.axes()
    link = scenario.link()
    out = scenario.out or default_folder(parent, link, scenario.seed)
    with resumable(out):
        options = scenario.model_dump(include={*Effort.model_fields, "label", "theory"})
        curve = perilune.sweep(link, out=out, **options, **axes)
    print(f"Wrote curve.csv, curve.png and run.json to {out}")
    return curve
