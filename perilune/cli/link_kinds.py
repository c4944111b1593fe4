"""The kinds of picture link, and each one's options."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from perilune.downlink_scenarios import DownlinkEvaluation, DownlinkSending, DownlinkTraining
from perilune.picture_scenarios import EvalScenario, SendScenario, TrainScenario
from perilune.relay_scenarios import RelayEvaluation, RelaySending, RelayTraining


class Link(StrEnum):
    direct = "direct"
    relay = "relay"
    downlink = "downlink"


LinkArgument = Annotated[Link, typer.Argument(help="The kind of link.")]
TRAINING: dict[Link, Any] = {Link.direct: TrainScenario, Link.relay: RelayTraining, Link.downlink: DownlinkTraining}
EVALUATION: dict[Link, Any] = {
    Link.direct: EvalScenario,
    Link.relay: RelayEvaluation,
    Link.downlink: DownlinkEvaluation,
}
SENDING: dict[Link, Any] = {Link.direct: SendScenario, Link.relay: RelaySending, Link.downlink: DownlinkSending}
