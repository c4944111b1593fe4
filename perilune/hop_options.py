"""The options that links with an uplink and a downlink share."""

from typing import Any

from perilune.picture_scenarios import PictureOptions, default_of
from perilune.scenario import Scenario, option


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

    def axes(self) -> dict[str, Any]:
        own = {f"{name}_db": values for name, values in self._given("uplink_snr", "downlink_snr").items()}
        if len(own) == 2 and "snr" in self.model_fields_set:
            raise ValueError("--snr is left with no hop; give it, or both --uplink-snr and --downlink-snr")
        return own if len(own) == 2 else own | {"snr_db": self._given("snr")["snr"]}
