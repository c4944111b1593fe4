"""`perilune eval`."""

from pathlib import Path
from typing import Any

import perilune
from perilune.cli.flags import ScenarioArgument, flags_from, given
from perilune.cli.link_kinds import EVALUATION, LinkArgument
from perilune.cli.runs import default_folder, resumable, run_all
from perilune.picture_scenarios import EvalScenario
from perilune.scenario import resolve_runs


@flags_from(*EVALUATION.values())
def evaluate(link: LinkArgument, scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Measure picture quality. Run it again to resume, or to add schemes or points."""
    runs, folders = resolve_runs(EVALUATION[link], scenario, given(flags)), []

    def run(options: EvalScenario) -> "perilune.Curve":
        curve, out = _run(options)
        folders.append(out)
        return curve

    parent = run_all(runs, scenario, run, "quality.png")
    if runs[0].versus:
        from perilune import folder

        table = (parent or folders[0]) / "gains.csv"
        folder.write_atomically(table, perilune.gains(folders, versus=runs[0].versus).to_csv().encode())
        print(f"Wrote {table}")


def _run(options: EvalScenario) -> tuple["perilune.Curve", Path]:
    axes, model = options.axes(), options.link()
    from perilune import evaluation

    study = evaluation.quality_of(
        model, options.pictures(options.images), **options.model_dump(include={"draws", "avif_speed", "resize"})
    )
    out = options.out or default_folder(Path("runs"), study, options.seed, prefix="eval ")
    with resumable(out):
        effort = options.model_dump(include={"scheme", "seed", "workers", "scheduler", "label"})
        curve = evaluation.evaluate(study, out=out, ratio=options.chosen_ratio(), **axes, **effort)
    print(f"Wrote quality.csv, its plots and run.json to {out}")
    return curve, out
