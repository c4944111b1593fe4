"""`perilune eval`."""

from pathlib import Path
from typing import Any

from perilune.cli.flags import LinkArgument, ScenarioArgument, flags_from, given
from perilune.cli.runs import default_folder, resumable
from perilune.picture_scenarios import EvalScenario
from perilune.scenario import resolve


@flags_from(EvalScenario)
def evaluate(link: LinkArgument, scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Measure picture quality. Run it again to resume, or to add schemes or points."""
    options = resolve(EvalScenario, scenario, given(flags))
    model = options.link()
    from perilune import evaluation

    study = evaluation.quality_of(model, options.images, draws=options.draws, avif_speed=options.avif_speed)
    out = options.out or default_folder(Path("runs"), study, options.seed, prefix="eval ")
    with resumable(out):
        effort = options.model_dump(include={"scheme", "ratio", "seed", "workers"})
        evaluation.evaluate(study, snr_db=options.snr, out=out, **effort)
    print(f"Wrote quality.csv, quality.png, gallery.png and run.json to {out}")
