"""The options of `perilune train`, `eval` and `send` for a relay."""

from pathlib import Path
from typing import Annotated, Any, Literal

from perilune.picture_scenarios import EvalScenario, PictureOptions, SendScenario, TrainScenario, default_of
from perilune.scenario import Scenario, lower_case, option
from perilune.settings import Count, Number, parse_values

_RECIPE = ("estimator", "transmission_weight", "quantisation_weight")
Preset = Annotated[Literal["compact", "paper"], lower_case]


class _Hops(PictureOptions):
    channel: str = default_of(PictureOptions, "channel", "ntn-tdl-d")
    downlink_channel: str | None = option("relay: the downlink's channel, if it is not --channel.")
    hops: Count = option("relay: the uplink, any links between satellites, and the downlink.", 2, ge=2, le=16)
    crosslink_channel: str | None = option("relay: the channel between satellites; awgn if left out.")

    def link(self, **options: Any) -> Any:
        import links
        import phy.sionna_runtime  # noqa: F401  (starts TensorFlow quietly)

        if self.constellation is not None:
            raise ValueError("a relay's scheme sets its constellation; leave --constellation out")
        if self.crosslink_channel and self.hops == 2:
            raise ValueError("--crosslink-channel needs --hops 3 or more")
        air = self.air()
        uplink = air.pop("channel")
        crosslinks = [self._other_channel(self.crosslink_channel or "awgn")] * (self.hops - 2)
        downlink = self._other_channel(self.downlink_channel) if self.downlink_channel else uplink
        options |= air | {
            "uplink": uplink,
            "downlink": downlink,
            "crosslinks": crosslinks,
            "amplifier": self._amplifier(),
        }
        if self.model is not None:
            return links.load(self.model, **options)
        return links.Relay(**self._recipe() | options)

    def _other_channel(self, name: str) -> Any:
        """With those of the channel options that apply to it."""
        other = self.model_copy(update={"channel": name})
        other._from_file = set(type(self).model_fields) - {"channel"}
        return other.air()["channel"]

    def _recipe(self) -> dict[str, Any]:
        raise NotImplementedError


class _Sized(Scenario):
    preset: Preset = option("relay: compact or paper.", "compact")

    def _first_learned(self, schemes: Any) -> dict[str, Any]:
        names = [name.strip().lower() for name in (schemes.split(",") if isinstance(schemes, str) else schemes)]
        fallback = "sfsc" if self.preset == "paper" else "soft"
        return {
            "scheme": next((name for name in names if "+" not in name and name != "semantic"), fallback),
            "preset": self.preset,
        }


class RelayTraining(_Hops, TrainScenario):
    preset: Preset = default_of(TrainScenario, "preset", "compact")  # type: ignore[assignment]
    snr: Any = default_of(TrainScenario, "snr", "-10:10:1")
    ratio: Any = default_of(TrainScenario, "ratio", None)
    out: Path = default_of(TrainScenario, "out", Path("runs/train-relay"))
    scheme: Annotated[str | None, lower_case] = option(
        "relay: soft (the default), sfsc, tm-deepjscc, rm-deepjscc, tm-jcm or rm-jcm."
    )
    from_direct: bool = option("relay: start from the direct link's weights, not the scheme's own.", False)
    estimator: Annotated[str | None, lower_case] = option("relay: reinmax, straight-through or gumbel-softmax.")
    film: bool = option("sfsc: tell the forwarder and the restorer the SNR.", True)
    transmission_weight: Number | None = option("sfsc: of the transmission loss; 0.3 if left out.")
    quantisation_weight: Number | None = option("sfsc: of the quantisation loss; 1 if left out.")

    def _recipe(self) -> dict[str, Any]:
        scheme = self.scheme or ("sfsc" if self.preset == "paper" else "soft")
        return {"scheme": scheme, "film": self.film, **self._given(*_RECIPE)}

    def pretrained(self) -> bool | str:
        return "direct" if self.from_direct and not self.from_scratch else super().pretrained()

    def ratios(self) -> list[float]:
        from links.relay_schemes import Recipe

        if self.model and (self._given("scheme", *_RECIPE) or not self.film):
            raise ValueError("--model brings its own scheme; leave out the options that choose one")
        if self.ratio is None and self.model:
            return parse_values(self.link().ratio, "ratio")
        return parse_values(self.ratio or Recipe(preset=self.preset, **self._recipe()).default_ratio, "ratio")


class RelayEvaluation(_Sized, _Hops, EvalScenario):
    snr: Any = default_of(EvalScenario, "snr", "-10:10:5")
    ratio: Any = default_of(EvalScenario, "ratio", None)
    uplink_snr: Any = option("relay: the uplink's SNRs, if not --snr. With --downlink-snr, every pair is run.")
    downlink_snr: Any = option("relay: the downlink's, if not --snr.")
    crosslink_snr: Number | None = option("relay: between satellites, if not the uplink's.")

    def _recipe(self) -> dict[str, Any]:
        return self._first_learned(self.scheme)

    def snrs(self) -> dict[str, Any]:
        if self.uplink_snr is not None and self.downlink_snr is not None and "snr" in self.model_fields_set:
            raise ValueError("--snr is left with no hop; give it, or both --uplink-snr and --downlink-snr")
        own = {
            f"{name}_db": values for name, values in self._given("uplink_snr", "downlink_snr", "crosslink_snr").items()
        }
        return own if {"uplink_snr_db", "downlink_snr_db"} <= own.keys() else own | super().snrs()


class RelaySending(_Sized, _Hops, SendScenario):
    ratio: Any = default_of(SendScenario, "ratio", None)

    def _recipe(self) -> dict[str, Any]:
        return self._first_learned(self.scheme)
