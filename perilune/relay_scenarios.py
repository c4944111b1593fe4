"""The options of `perilune train`, `eval` and `send` for a relay."""

from pathlib import Path
from typing import Annotated, Any

from perilune.hop_options import HopSNRs, TwoHops
from perilune.picture_scenarios import (
    EvalScenario,
    Preset,
    SchemeTraining,
    SendScenario,
    TrainScenario,
    default_of,
)
from perilune.scenario import lower_case, option
from perilune.settings import Count, Number, parse_values

_RECIPE = ("estimator", "transmission_weight", "quantisation_weight")


def _default_scheme(preset: str) -> dict[str, Any]:
    return {"scheme": "sfsc" if preset == "paper" else "soft"}


class _Hops(TwoHops):
    hops: Count = option("relay: the uplink, any links between satellites, and the downlink.", 2, ge=2, le=16)
    crosslink_channel: str | None = option("relay: the channel between satellites; awgn if left out.")

    def link(self, **options: Any) -> Any:
        if self.crosslink_channel and self.hops == 2:
            raise ValueError("--crosslink-channel needs --hops 3 or more")
        options |= self._path() | {
            "crosslinks": [self._other_channel(self.crosslink_channel or "awgn")] * (self.hops - 2)
        }
        return self._built("Relay", self._recipe(), options)


class _Sized(_Hops):
    preset: Preset = option("relay: compact or paper.", "compact")

    def _recipe(self) -> dict[str, Any]:
        return _default_scheme(self.preset) | {"preset": self.preset} | super()._recipe()


class RelayTraining(_Hops, SchemeTraining):
    preset: Preset = default_of(TrainScenario, "preset", "compact")  # type: ignore[assignment]
    snr: Any = default_of(TrainScenario, "snr", "-10:10:1")
    ratio: Any = default_of(TrainScenario, "ratio", None)
    out: Path = default_of(TrainScenario, "out", Path("runs/train-relay"))
    estimator: Annotated[str | None, lower_case] = option("relay: reinmax, straight-through or gumbel-softmax.")
    film: bool = option("sfsc: tell the forwarder and the restorer the SNR.", True)
    transmission_weight: Number | None = option("sfsc: of the transmission loss; 0.3 if left out.")
    quantisation_weight: Number | None = option("sfsc: of the quantisation loss; 1 if left out.")

    def _recipe(self) -> dict[str, Any]:
        return _default_scheme(self.preset) | self._given("scheme", "film", *_RECIPE)

    def ratios(self) -> list[float]:
        from links.relay_schemes import Recipe

        if self.ratio is None and self.model:
            return parse_values(self.link().ratio, "ratio")
        return parse_values(self.ratio or Recipe(preset=self.preset, **self._recipe()).default_ratio, "ratio")


class RelayEvaluation(HopSNRs, _Sized, EvalScenario):
    snr: Any = default_of(EvalScenario, "snr", "-10:10:5")
    ratio: Any = default_of(EvalScenario, "ratio", None)
    crosslink_snr: Number | None = option("relay: between satellites, if not the uplink's.")

    def axes(self) -> dict[str, Any]:
        return super().axes() | {"crosslink_snr_db": self.crosslink_snr}


class RelaySending(_Sized, SendScenario):
    ratio: Any = default_of(SendScenario, "ratio", None)
