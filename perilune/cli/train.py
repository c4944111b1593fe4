"""`perilune train`."""

from typing import Any

from _perilune_imports import start_tensorflow
from perilune.cli.flags import ScenarioArgument, flags_from, given
from perilune.cli.link_kinds import TRAINING, LinkArgument
from perilune.cli.runs import in_own_folders, resumable
from perilune.picture_scenarios import TrainScenario
from perilune.scenario import resolve_runs


@flags_from(*TRAINING.values())
def train(link: LinkArgument, scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Train a picture link on a folder of pictures. Run it again to resume, or with more --minutes."""
    for options in in_own_folders(resolve_runs(TRAINING[link], scenario, given(flags)), scenario):
        _train(options)


def _train(options: TrainScenario) -> None:
    start_tensorflow()
    from perilune import training

    with resumable(options.out):
        history = training.train(options)
    best = min(history, key=lambda row: row["val_loss"])
    which = (
        f"the weights of step {best['step']}" if best["step"] else "the starting weights, which training did not beat"
    )
    print(f"{options.out / training.MODEL} has {which}: validation PSNR {best['val_psnr']:.2f} dB")
