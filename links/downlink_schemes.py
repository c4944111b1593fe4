"""The networks of each downlink scheme, and the weights that they start from."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from links import relay_schemes
from links.shipped import Lineage, Networks
from phy.checks import check_choice, whole
from semantic.networks.access.analog import MDMA, LearnedSuperposition, Orthogonal
from semantic.networks.access.base import Access
from semantic.networks.access.codebook_split import CodebookSplit
from semantic.networks.access.noma import NOMA
from semantic.networks.compact import PATCH_VALUES, SYMBOLS, CompactDecoder, CompactEncoder
from semantic.networks.compact_relay import MixedDecoder, MixedEncoder

SCHEMES = ("superposed", "orthogonal", "cs-mdma", "mdma", "noma", "noma-jscc")
MAX_USERS = 4
RATIO = 1 / 24  # of each uplink, and of the whole downlink by default
_NOMAS_BITS = 6  # for each position at the paper's ratio of 1/32


class Parts(NamedTuple):
    encoder: Any
    regenerator: Any  # the decoder on board, for a scheme that starts from pictures
    access: Access
    decoder: Any
    parents: list[tuple[str, Networks]]

    def lineage(self, recipe: "Recipe") -> Lineage:
        learned = {"access": self.access, "decoder": self.decoder}
        return Lineage(
            f"downlink-{recipe.scheme}",
            learned if self.regenerator else {"encoder": self.encoder} | learned,
            self.parents,
        )


@dataclass(frozen=True)
class Recipe:
    """Without `enhancement`, CS-MDMA sends its common signal alone. Without `overlay`, "superposed" keeps to lanes."""

    scheme: str = SCHEMES[0]
    users: int = 2
    enhancement: bool = True
    overlay: bool = True

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, SCHEMES)
        whole("users", self.users, 2, MAX_USERS)
        for name, owner in (("enhancement", "cs-mdma"), ("overlay", "superposed")):
            if not getattr(self, name) and self.scheme != owner:
                raise ValueError(f"{name} does not apply to scheme {self.scheme}; leave it out")

    def fits_shipped(self, max_ratio: float) -> bool:
        """Only CS-MDMA's networks depend on the number of users, and only a digital scheme's on the ratio."""
        sized = math.isclose(max_ratio, RATIO)
        return sized and self == Recipe(self.scheme) if self.scheme == "cs-mdma" else sized or "noma" not in self.scheme

    def build(self, ratio: float) -> Parts:
        """A digital scheme's signal is made just deep enough for `ratio`."""
        depth = min(SYMBOLS, max(2, math.ceil(ratio * PATCH_VALUES - 1e-4)))
        access: Any
        if self.scheme in ("superposed", "orthogonal"):
            access = (
                Orthogonal(self.users)
                if self.scheme == "orthogonal"
                else LearnedSuperposition(self.users, self.overlay)
            )
            ends = relay_schemes.compact_backbone("encoder", "decoder")
            relay = ends | {"forwarder": access.forwarder}
            parents = [*relay_schemes.from_backbone(ends, access.forwarder), ("relay-soft-compact", relay)]
            return Parts(ends["encoder"], None, access, ends["decoder"], parents)
        if self.scheme == "cs-mdma":
            encoder, on_board, gateway, parents = relay_schemes.Recipe("sfsc").build(RATIO)
            access = CodebookSplit(self.users, encoder.codebook, on_board.inner, depth, self.enhancement)
            relay = {"encoder": encoder, "forwarder": access.forwarder, "decoder/mixed": gateway.decoder}
            return Parts(encoder, None, access, gateway.decoder, [*parents, ("relay-sfsc-compact", relay)])

        uplink = {
            "encoder": CompactEncoder(name="encoder", trainable=False),
            "decoder": CompactDecoder(name="regenerator", trainable=False),
        }
        ends = relay_schemes.compact_backbone("backbone", "backbone")
        if self.scheme == "mdma":
            access, decoder = MDMA(self.users, ends["encoder"]), ends["decoder"]
        else:
            bits = max(depth + depth % 2, round(RATIO * PATCH_VALUES))
            groups = (_NOMAS_BITS, bits - _NOMAS_BITS)
            access = NOMA(self.users, MixedEncoder(ends["encoder"], *groups), bits, self.scheme == "noma-jscc")
            decoder = MixedDecoder(ends["decoder"], *groups)
        return Parts(uplink["encoder"], uplink["decoder"], access, decoder, [("backbone", uplink), ("backbone", ends)])
