"""The options of the lunar link's commands."""

import math
import tempfile
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr

from perilune.picture_scenarios import (
    EvalScenario,
    PictureOptions,
    Preset,
    SchemeTraining,
    SendScenario,
    TrainScenario,
    default_of,
    first_learned,
)
from perilune.scenario import Scenario, option
from perilune.settings import Count, Machines, Number, names_in, parse_values

_KEEP = "lunar: δ, the share of tokens that are sent in full"


class _Lunar(PictureOptions):
    channel: str = default_of(PictureOptions, "channel", "rician")
    preset: Preset = option("relay, lunar: compact or paper.", "compact")
    _folders: list[Any] = PrivateAttr(default_factory=list)

    def air(self) -> dict[str, Any]:
        """The paper's Rician channel, where the options leave it open."""
        own = {"k_factor_db": 10 * math.log10(5), "fading": "block"} if self.channel.lower() == "rician" else {}
        return PictureOptions.air(self.model_copy(update=own | self._given(*own)))

    def link(self, **options: Any) -> Any:
        import links

        if self.constellation is not None:
            raise ValueError("a lunar link sends analog symbols; leave --constellation out")
        learned = [name for name in names_in(self._given("scheme").get("scheme", ())) if name in links.Lunar.schemes]
        recipe = {"preset": self.preset} | first_learned(learned)
        return self._built("Lunar", recipe, options | self.air() | {"amplifier": self._amplifier()})

    def pictures(self, source: Path) -> Path:
        """Its tiles, for as long as these options live."""
        from semantic.tiles import cut_tiles

        self._folders.append(tempfile.TemporaryDirectory())
        cut_tiles(source, self._folders[-1].name)
        return Path(self._folders[-1].name)


class LunarTraining(_Lunar, SchemeTraining):  # type: ignore[misc]
    snr: Any = default_of(TrainScenario, "snr", "-15:20:1")
    ratio: Any = default_of(TrainScenario, "ratio", "1/32")
    crop: Count = default_of(TrainScenario, "crop", 128)
    batch_size: Count = default_of(TrainScenario, "batch_size", 16)
    out: Path = default_of(TrainScenario, "out", Path("runs/train-lunar"))
    keep: Any = option(f"{_KEEP}. In training, it is drawn between the lowest and the highest.", "0.05,1")

    def link(self, **options: Any) -> Any:
        keeps = parse_values(self.keep, "keep")
        return super().link(**options, keep=(min(keeps), max(keeps)))


class LunarEvaluation(_Lunar, EvalScenario):
    snr: Any = default_of(EvalScenario, "snr", "-10:10:5")
    ratio: Any = default_of(EvalScenario, "ratio", "1/32")
    keep: Any = option(f"{_KEEP}; one or more.", "0.7")

    def axes(self) -> dict[str, Any]:
        return super().axes() | {"keep": self.keep}


class LunarSending(_Lunar, SendScenario):
    ratio: Any = default_of(SendScenario, "ratio", "1/32")
    keep: Number = option(f"{_KEEP}.", 0.7)

    def link(self, **options: Any) -> Any:
        return super().link(**options, keep=self.keep)


class _Study(Scenario):
    scheme: Any = option("One or more of dynasc, deit-sc, dynasc-random, jpeg, thumbnail and avif+ldpc.", "dynasc")
    snr: Any = option("Es/N0 in dB: START:STOP:STEP or a,b,c.", "10")
    ratio: str = option("Channel uses for each pixel when every token is kept.", "1/32")
    images: Path | None = option("Lunar imagery, a folder or one picture; a shipped picture if left out.")
    seed: Count = option("The run's seed.", 0, ge=0)
    label: str | None = option("The run's name in plots.")
    out: Path | None = option("The run's folder; one under runs/ if left out.")


class LunarStudyScenario(Machines, _Lunar, _Study):
    """Landings or site searches."""


class LandScenario(LunarStudyScenario):
    episodes: Count = option("Landings at each point.", 200, ge=1, le=10**7)
    keep: Any = option(
        "δ: one or more of a number, uncertainty, and gradient, which is the paper's rule.", "uncertainty"
    )
    policy: str | None = option("A file from train-lander, or guidance for the classical law; the shipped if left out.")
    delay_s: Number = option("Propagation both ways, beside the frame's computing and air time.", 0.002, ge=0, le=10)
    descent: bool = option("Also draw the first point's first episode, and animate its frames.", False)


class SitesScenario(LunarStudyScenario):
    snr: Any = default_of(LunarStudyScenario, "snr", "-20:0:5")
    keep: Any = option("δ; one or more.", "0.7")
    queries: Count = option("At each point. The 300 crops take turns.", 300, ge=1, le=10**7)


class LatencyScenario(_Lunar, _Study):
    scheme: Any = option("One or more of dynasc, deit-sc, dynasc-random and jpeg.", "dynasc,deit-sc,jpeg")
    snr: Any = default_of(_Study, "snr", "-20:10:5")
    keep: Number = option("δ. The dense deit-sc has a row in the same channel uses, and one at δ = 1.", 0.7, ge=0, le=1)
    bandwidth_hz: Number = option("Of the link.", 3e6, gt=0)
    bits_per_symbol: Number = option("What a semantic symbol counts for, in the time at capacity.", 8.0, gt=0)
    computing_w: Number = option("The power that computing draws.", 10.0, ge=0)
    transmitting_w: Number = option("The power that transmitting draws.", 20.0, ge=0)


class LanderTraining(Scenario):
    steps: Count = option("Of the environment, over all landers.", 5_000_000, ge=1, le=10**10)
    seed: Count = option("The run's seed.", 0, ge=0, lt=2**31 - 1)
    out: Path = option("The run's folder.", Path("runs/train-lander"))
