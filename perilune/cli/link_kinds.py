"""The kinds of picture link, and each one's options."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from perilune.downlink_scenarios import DownlinkEvaluation, DownlinkSending, DownlinkTraining
from perilune.lunar_scenarios import LunarEvaluation, LunarSending, LunarTraining
from perilune.picture_scenarios import EvalScenario, SendScenario, TrainScenario
from perilune.relay_scenarios import RelayEvaluation, RelaySending, RelayTraining
from perilune.spatial_scenarios import SpatialEvaluation, SpatialSending, SpatialTraining


class Link(StrEnum):
    direct = "direct"
    relay = "relay"
    downlink = "downlink"
    spatial = "spatial"
    lunar = "lunar"


LinkArgument = Annotated[Link, typer.Argument(help="The kind of link.")]
TRAINING: dict[Link, Any] = {
    Link.direct: TrainScenario,
    Link.relay: RelayTraining,
    Link.downlink: DownlinkTraining,
    Link.spatial: SpatialTraining,
    Link.lunar: LunarTraining,
}
EVALUATION: dict[Link, Any] = {
    Link.direct: EvalScenario,
    Link.relay: RelayEvaluation,
    Link.downlink: DownlinkEvaluation,
    Link.spatial: SpatialEvaluation,
    Link.lunar: LunarEvaluation,
}
SENDING: dict[Link, Any] = {
    Link.direct: SendScenario,
    Link.relay: RelaySending,
    Link.downlink: DownlinkSending,
    Link.spatial: SpatialSending,
    Link.lunar: LunarSending,
}
