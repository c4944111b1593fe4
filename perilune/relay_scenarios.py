"""The options of `perilune train`, `eval` and `send` for a relay."""

from pathlib import Path
from typing import Annotated, Any, Literal

from perilune.picture_scenarios import (
    EvalScenario,
    PictureOptions,
    SchemeTraining,
    SendScenario,
    TrainScenario,
    default_of,
    first_learned,
)
from perilune.scenario import Scenario, lower_case, option
from perilune.settings import Count, Number, parse_values

_RECIPE = ("estimator", "transmission_weight", "quantisation_weight")
Preset = Annotated[Literal["compact", "paper"], lower_case]


class TwoHops(PictureOptions):
    channel: str = default_of(PictureOptions, "channel", "ntn-tdl-d")
    downlink_channel: str | None = option("relay, downlink: the downlink's channel, if it is not --channel.")

    def _path(self) -> dict[str, Any]:
        if self.constellation is not None:
            raise ValueError("this link's scheme sets its constellation; leave --constellation out")
        air = self.air()
        uplink = air.pop("channel")
        downlink = self._other_channel(self.downlink_channel) if self.downlink_channel else uplink
        return air | {"uplink": uplink, "downlink": downlink, "amplifier": self._amplifier()}

    def _other_channel(self, name: str) -> Any:
        """With those of the channel options that apply to it."""
        other = self.model_copy(update={"channel": name})
        other._from_file = set(type(self).model_fields) - {"channel"}
        return other.air()["channel"]


class HopSNRs(Scenario):
    uplink_snr: Any = option(
        "relay, downlink: the uplink's SNRs, if not --snr. With --downlink-snr, every pair is run."
    )
    downlink_snr: Any = option("relay, downlink: the downlink's, if not --snr.")

    def snrs(self) -> dict[str, Any]:
        own = {f"{name}_db": values for name, values in self._given("uplink_snr", "downlink_snr").items()}
        if len(own) == 2 and "snr" in self.model_fields_set:
            raise ValueError("--snr is left with no hop; give it, or both --uplink-snr and --downlink-snr")
        return own if len(own) == 2 else own | {"snr_db": self._given("snr")["snr"]}


class _Hops(TwoHops):
    hops: Count = option("relay: the uplink, any links between satellites, and the downlink.", 2, ge=2, le=16)
    crosslink_channel: str | None = option("relay: the channel between satellites; awgn if left out.")

    def link(self, **options: Any) -> Any:
        import links

        if self.crosslink_channel and self.hops == 2:
            raise ValueError("--crosslink-channel needs --hops 3 or more")
        options |= self._path() | {
            "crosslinks": [self._other_channel(self.crosslink_channel or "awgn")] * (self.hops - 2)
        }
        if self.model is not None:
            return links.load(self.model, **options)
        return links.Relay(**self._recipe() | options)

    def _recipe(self) -> dict[str, Any]:
        raise NotImplementedError


class _Sized(Scenario):
    preset: Preset = option("relay: compact or paper.", "compact")

    def _first_learned(self, schemes: Any) -> dict[str, Any]:
        return {"scheme": "sfsc" if self.preset == "paper" else "soft", "preset": self.preset} | first_learned(schemes)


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
        scheme = self.scheme or ("sfsc" if self.preset == "paper" else "soft")
        return {"scheme": scheme, "film": self.film, **self._given(*_RECIPE)}

    def ratios(self) -> list[float]:
        from links.relay_schemes import Recipe

        if self.ratio is None and self.model:
            return parse_values(self.link().ratio, "ratio")
        return parse_values(self.ratio or Recipe(preset=self.preset, **self._recipe()).default_ratio, "ratio")


class RelayEvaluation(HopSNRs, _Sized, _Hops, EvalScenario):
    snr: Any = default_of(EvalScenario, "snr", "-10:10:5")
    ratio: Any = default_of(EvalScenario, "ratio", None)
    crosslink_snr: Number | None = option("relay: between satellites, if not the uplink's.")

    def _recipe(self) -> dict[str, Any]:
        return self._first_learned(self.scheme)

    def snrs(self) -> dict[str, Any]:
        return super().snrs() | {"crosslink_snr_db": self.crosslink_snr}


class RelaySending(_Sized, _Hops, SendScenario):
    ratio: Any = default_of(SendScenario, "ratio", None)

    def _recipe(self) -> dict[str, Any]:
        return self._first_learned(self.scheme)
