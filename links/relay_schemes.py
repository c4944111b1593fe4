"""The networks of each relay scheme, at each size."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import semantic
from links.shipped import Lineage, Networks
from phy.checks import check_choice, check_number
from semantic.estimators import ESTIMATORS
from semantic.networks import compact, jcm, sfsc
from semantic.networks.base import Weighted
from semantic.networks.compact_relay import (
    CompactIndexNetwork,
    EstimatingIndexNetwork,
    MixedDecoder,
    MixedEncoder,
    SoftForwarder,
)
from semantic.networks.indexed import (
    LEVELS,
    QUANTISATION_WEIGHT,
    TRANSMISSION_WEIGHT,
    Codebook,
    IndexForwarder,
    IndexRestorer,
    JCMEncoder,
    VQDecoder,
    VQEncoder,
)

TRANSPARENT, REGENERATIVE = "transparent", "regenerative"
SCHEMES = ("soft", "sfsc", "tm-deepjscc", "rm-deepjscc", "tm-jcm", "rm-jcm")
PRESETS = ("compact", "paper")
_MIN_SNR_DB = -22.0  # two transparent hops at −10 dB come to −21


def compact_backbone(*names: str) -> dict[str, Any]:
    kinds = zip(("encoder", "decoder"), semantic.PRESETS["compact"], names, strict=True)
    return {role: kind(name=name, min_snr_db=_MIN_SNR_DB) for role, kind, name in kinds}  # type: ignore[call-arg]


def from_backbone(ends: Networks, on_board: Any = None) -> list[tuple[str, Networks]]:
    """The parents of a link with these ends, and with a network `on_board` that has an estimator."""
    fronts = [] if on_board is None else [{"decoder": on_board.estimator.front}]
    return [("backbone", networks) for networks in (ends, *fronts)]


class Parts(NamedTuple):
    encoder: Any
    forwarder: Any  # a network, or the name of what the satellite does without one
    decoder: Any
    parents: list[tuple[str, Networks]]

    def lineage(self, recipe: "Recipe") -> Lineage:
        networks = {role: part for role, part in self._asdict().items() if getattr(part, "built", False)}
        return Lineage(f"relay-{recipe.scheme}-{recipe.preset}", networks, self.parents)


@dataclass(frozen=True)
class Recipe:
    """`estimator` defaults to ReinMax for SFSC and Gumbel-softmax for JCM. The last three are SFSC's alone."""

    scheme: str = SCHEMES[0]
    preset: str = "compact"
    estimator: str | None = None
    film: bool = True
    transmission_weight: float = TRANSMISSION_WEIGHT
    quantisation_weight: float = QUANTISATION_WEIGHT

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, SCHEMES)
        check_choice("preset", self.preset, PRESETS)
        check_choice("estimator", self.estimator or ESTIMATORS[0], ESTIMATORS)
        check_number("transmission_weight", self.transmission_weight, 0)
        check_number("quantisation_weight", self.quantisation_weight, 0)
        if (self.scheme, self.preset) == ("soft", "paper"):
            raise ValueError("the paper has no soft scheme; use preset compact, or another scheme")
        own = {"film", "transmission_weight", "quantisation_weight"} if self.scheme != "sfsc" else set()
        for name in own | (set() if self.is_digital else {"estimator"}):
            if getattr(self, name) != getattr(Recipe, name):
                raise ValueError(f"{name} does not apply to scheme {self.scheme}; leave it out")

    @property
    def is_digital(self) -> bool:
        return self.scheme == "sfsc" or self.scheme.endswith("jcm")

    @property
    def is_large_jcm(self) -> bool:
        return self.scheme.endswith("jcm") and self.preset == "paper"

    @property
    def default_ratio(self) -> float:
        return 1 / 32 if self.preset == "paper" and not self.is_digital else 1 / 24

    def build(self, ratio: float) -> Parts:
        """A digital scheme's latent is made just deep enough for `ratio`."""
        forwarder = {"tm": TRANSPARENT, "rm": REGENERATIVE}.get(self.scheme[:2])
        if self.is_digital:
            return self._digital(ratio, forwarder)
        if self.preset == "paper":
            decoder = Weighted(semantic.DeepJSCCDecoder(name="inner"))
            return Parts(semantic.DeepJSCCEncoder(name="encoder"), forwarder, decoder, [])
        ends, soft = compact_backbone("encoder", "decoder"), None if forwarder else SoftForwarder(name="forwarder")
        return Parts(ends["encoder"], forwarder or soft, ends["decoder"], from_backbone(ends, soft))

    def _digital(self, ratio: float, forwarder: str | None) -> Parts:
        inner: Any
        on_board: Any
        at_gateway: Any
        if self.preset == "compact":
            depth = 2 * min(compact.SYMBOLS, math.ceil(ratio * compact.PATCH_VALUES - 1e-4))
            ends, size = compact_backbone("backbone", "backbone"), 1
            inner, decoder = MixedEncoder(ends["encoder"], depth), MixedDecoder(ends["decoder"], depth)
            on_board = None if forwarder else EstimatingIndexNetwork(depth, self.film)
            parents, at_gateway = from_backbone(ends, on_board), CompactIndexNetwork
        elif forwarder:
            parents, depth, inner, decoder = [], jcm.DEPTH, jcm.JCMFeatures(), Weighted(jcm.JCMDecoder())
        else:
            parents, size, inner, decoder = [], sfsc.CODEWORD_SIZE, sfsc.SFSCEncoder(), sfsc.SFSCDecoder()
            on_board, at_gateway = sfsc.SFSCIndexNetwork(len(LEVELS), self.film), sfsc.SFSCIndexNetwork
        if forwarder:
            return Parts(JCMEncoder(inner, depth, self.estimator or "gumbel-softmax"), forwarder, decoder, parents)
        estimator = self.estimator or "reinmax"
        codebook = Codebook(size, estimator, self.quantisation_weight)
        restorer = IndexRestorer(at_gateway(len(LEVELS), self.film), estimator, self.transmission_weight)
        return Parts(
            VQEncoder(inner, codebook),
            IndexForwarder(on_board, estimator),
            VQDecoder(restorer, codebook, decoder),
            parents,
        )
