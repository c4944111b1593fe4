"""`perilune train`."""

from typing import Any

from perilune.cli.flags import LinkArgument, ScenarioArgument, flags_from, given
from perilune.cli.runs import resumable
from perilune.picture_scenarios import TrainScenario
from perilune.scenario import resolve


@flags_from(TrainScenario)
def train(link: LinkArgument, scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Train a picture link on a folder of pictures. Run it again to resume, or with more --minutes."""
    options = resolve(TrainScenario, scenario, given(flags))
    import phy.sionna_runtime  # noqa: F401  (starts TensorFlow quietly)
    from perilune import training

    with resumable(options.out):
        history = training.train(options)
    best = min(history, key=lambda row: row["val_loss"])
    which = (
        f"the weights of step {best['step']}" if best["step"] else "the starting weights, which training did not beat"
    )
    print(f"{options.out / training.MODEL} has {which}: validation PSNR {best['val_psnr']:.2f} dB")
