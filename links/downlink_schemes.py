"""The networks of each downlink scheme, and the weights that they start from."""

import math
from typing import Any, NamedTuple

from links.relay_schemes import Recipe, compact_backbone
from links.shipped import Lineage, Networks
from phy.checks import check_choice
from semantic.networks.access.analog import MDMA, LearnedSuperposition, Orthogonal
from semantic.networks.access.base import Access
from semantic.networks.access.codebook_split import CodebookSplit
from semantic.networks.access.noma import NOMA
from semantic.networks.compact import PATCH_VALUES, SYMBOLS, CompactDecoder, CompactEncoder
from semantic.networks.compact_relay import MixedDecoder, MixedEncoder

SCHEMES = ("superposed", "orthogonal", "cs-mdma", "mdma", "noma", "noma-jscc")
RATIO = 1 / 24  # of each uplink, and of the whole downlink by default


class Parts(NamedTuple):
    encoder: Any
    regenerator: Any  # the decoder on board, for a scheme that starts from pictures
    access: Access
    decoder: Any
    parents: list[tuple[str, Networks]]

    def lineage(self, scheme: str) -> Lineage:
        learned = {"access": self.access, "decoder": self.decoder}
        return Lineage(
            f"downlink-{scheme}", learned if self.regenerator else {"encoder": self.encoder} | learned, self.parents
        )


def build(scheme: str, users: int, ratio: float, enhancement: bool) -> Parts:
    """A digital scheme's signal is made just deep enough for `ratio`."""
    check_choice("scheme", scheme, SCHEMES)
    if not enhancement and scheme != "cs-mdma":
        raise ValueError(f"enhancement does not apply to scheme {scheme}; leave it out")
    depth = min(SYMBOLS, max(2, math.ceil(ratio * PATCH_VALUES - 1e-4)))
    access: Any
    if scheme in ("superposed", "orthogonal"):
        access = (LearnedSuperposition if scheme == "superposed" else Orthogonal)(users)
        ends = compact_backbone("encoder", "decoder")
        relay = ends | {"forwarder": access.forwarder}
        return Parts(ends["encoder"], None, access, ends["decoder"], [("direct", ends), ("relay-soft-compact", relay)])
    if scheme == "cs-mdma":
        encoder, _, gateway, ends = Recipe("sfsc").build(RATIO)
        access = CodebookSplit(users, encoder.codebook, encoder.inner.mixer.units, depth, enhancement)
        relay = {"encoder": encoder, "forwarder": access.forwarder, "decoder/mixed": gateway.decoder}
        return Parts(encoder, None, access, gateway.decoder, [("direct", ends), ("relay-sfsc-compact", relay)])

    uplink = {
        "encoder": CompactEncoder(name="encoder", trainable=False),
        "decoder": CompactDecoder(name="regenerator", trainable=False),
    }
    ends = compact_backbone("backbone", "backbone")
    if scheme == "mdma":
        access, decoder = MDMA(users, ends["encoder"]), ends["decoder"]
    else:
        bits = max(depth + depth % 2, round(RATIO * PATCH_VALUES))
        access = NOMA(users, MixedEncoder(ends["encoder"], bits), bits, knows_errors=scheme == "noma-jscc")
        decoder = MixedDecoder(ends["decoder"], bits, 2 * SYMBOLS)
    return Parts(uplink["encoder"], uplink["decoder"], access, decoder, [("direct", uplink), ("direct", ends)])
