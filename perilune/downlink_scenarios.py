"""The options of `perilune train`, `eval` and `send` for a shared downlink."""

from pathlib import Path
from typing import Any

from perilune.hop_options import HopSNRs, TwoHops
from perilune.picture_scenarios import (
    EvalScenario,
    SchemeTraining,
    SendScenario,
    TrainScenario,
    default_of,
)
from perilune.scenario import option
from perilune.settings import Count, Number, parse_values

_SHARE = "downlink: the first user's part of the channel uses or power"


class _Shared(TwoHops):
    users: Count | None = option("downlink: how many share it; 2 if left out.")
    ideal_uplink: bool = option("downlink: the uplinks have no noise.", False)

    def link(self, **options: Any) -> Any:
        options |= self._path() | self._given("users") | {"ideal_uplink": self.ideal_uplink}
        return self._built("Downlink", self._recipe(), options)


class DownlinkTraining(_Shared, SchemeTraining):
    snr: Any = default_of(TrainScenario, "snr", "-10:10:1")
    ratio: Any = default_of(TrainScenario, "ratio", None)
    out: Path = default_of(TrainScenario, "out", Path("runs/train-downlink"))
    enhancement: bool = option("cs-mdma: send the enhancement signals.", True)
    share: Any = option(f"{_SHARE}. In training, it is drawn between the lowest and the highest.")

    def link(self, **options: Any) -> Any:
        if options.pop("preset", "compact") != "compact":
            raise ValueError("a downlink has only the compact preset")
        shares = {} if self.share is None else {"share": parse_values(self.share, "share")}
        return super().link(**options, **{name: (min(values), max(values)) for name, values in shares.items()})

    def _recipe(self) -> dict[str, Any]:
        return {"enhancement": self.enhancement, **self._given("scheme")}

    def ratios(self) -> list[float]:
        from links.downlink_schemes import RATIO

        return parse_values(self.ratio or (self.link().ratio if self.model else RATIO), "ratio")


class DownlinkEvaluation(HopSNRs, _Shared, EvalScenario):
    snr: Any = default_of(EvalScenario, "snr", "-10:10:5")
    ratio: Any = default_of(EvalScenario, "ratio", None)
    share: Any = option(f"{_SHARE}; one or more.")
    overlay: bool = option("superposed: --no-overlay keeps each user to a lane, with the same weights.", True)
    snr_gap: Any = option("downlink: how many dB the first user's downlink lies below the last one's.")

    def _recipe(self) -> dict[str, Any]:
        if self.model and not self.overlay:
            raise ValueError("--no-overlay is for the shipped weights; leave it or --model out")
        return super()._recipe() | {"overlay": self.overlay}

    def axes(self) -> dict[str, Any]:
        return super().axes() | {"share": self.share, "snr_gap_db": self.snr_gap}


class DownlinkSending(_Shared, SendScenario):
    ratio: Any = default_of(SendScenario, "ratio", None)
    share: Number | None = option(f"{_SHARE}.")

    def link(self, **options: Any) -> Any:
        return super().link(**options, **self._given("share"))
