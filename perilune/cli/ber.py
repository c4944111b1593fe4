"""`perilune ber`."""

from pathlib import Path
from typing import Any

import perilune
from perilune.ber_scenario import BerScenario
from perilune.cli.flags import ScenarioArgument, flags_from, given
from perilune.cli.runs import default_folder, resumable, run_all
from perilune.scenario import resolve_runs
from perilune.settings import Effort


@flags_from(BerScenario)
def ber(scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Measure bit and block error rates. Run it again to resume, or to add points or errors."""
    scenarios = resolve_runs(BerScenario, scenario, given(flags))
    for each in scenarios[1:]:
        each.axes(), each.link()  # a mistake in the last run is named before the first starts
    run_all(scenarios, scenario, run, "curves.png")


def run(scenario: BerScenario, parent: Path = Path("runs")) -> "perilune.Curve":
    axes: dict[str, Any] = scenario.axes()
    link = scenario.link()
    out = scenario.out or default_folder(parent, link, scenario.seed)
    with resumable(out):
        options = scenario.model_dump(include={*Effort.model_fields, "label", "theory"})
        curve = perilune.sweep(link, out=out, **options, **axes)
    print(f"Wrote curve.csv, curve.png and run.json to {out}")
    return curve
