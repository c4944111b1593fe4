"""The quantiser of each spatial scheme, and the networks around it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import semantic
from links.shipped import Lineage
from phy.checks import check_choice, whole
from semantic.networks.residual import ResidualQuantiser

GEOMETRIC = "ssc-geometric"
SCHEMES = (GEOMETRIC, "ssc", "ssc-posterior", "ssc-no-im", "ssc-no-split", "sdac", "moc-rvq", "esc-mvq")
PRESETS = {"compact": (8, 64), "swinjscc": (16, 320)}  # the stride and the depth of the latent
MAX_BPP = 6.0  # of networks that are not built for more
_ONE_STEP = ("sdac", "esc-mvq")
_BOOKS = {"moc-rvq": 8, "esc-mvq": 4}
_MAX_WORD_BITS = 16


class Parts(NamedTuple):
    encoder: Any
    quantiser: ResidualQuantiser | None
    decoder: Any

    def lineage(self, recipe: "Recipe") -> Lineage:
        ends = {"encoder": self.encoder, "decoder": self.decoder}
        networks = ends | ({"quantiser": self.quantiser} if self.quantiser else {})
        parents = ("backbone", "direct") if recipe.scheme == GEOMETRIC else ("backbone",)
        starts = self.quantiser.first_values() if self.quantiser else {}
        return Lineage(
            f"spatial-{recipe.scheme}",
            networks,
            [(x, ends) for x in parents if recipe.preset == "compact"],
            {f"quantiser/{name}": values for name, values in starts.items()},
        )


@dataclass(frozen=True)
class Recipe:
    """`steps`, `codewords` and `codeword_size` are the paper's Nq, Ne and de. The schemes of one step get a codebook
    as large as all those steps together."""

    scheme: str = GEOMETRIC
    preset: str = "compact"
    steps: int = 4
    codewords: int = 16
    codeword_size: int = 4

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, SCHEMES)
        check_choice("preset", self.preset, PRESETS)
        whole("steps", self.steps, 1, 16)
        whole("codeword_size", self.codeword_size, 1, 64)
        if whole("codewords", self.codewords, 2, 1024).bit_count() != 1:
            raise ValueError(f"codewords must be a power of two; got {self.codewords}")
        if self.scheme == GEOMETRIC and not self.has_usual_sizes:
            raise ValueError(f"the codebook of {GEOMETRIC} is the constellation's; leave its sizes out, or use ssc")
        if self.scheme in _ONE_STEP and self.value_bits > _MAX_WORD_BITS:
            raise ValueError(f"{self.scheme} would need 2^{self.value_bits} codewords; the limit is 2^{_MAX_WORD_BITS}")

    @property
    def has_usual_sizes(self) -> bool:
        return (self.steps, self.codewords, self.codeword_size) == (
            Recipe.steps,
            Recipe.codewords,
            Recipe.codeword_size,
        )

    @property
    def value_bits(self) -> int:
        """For each value of the latent."""
        return self.steps * (self.codewords.bit_length() - 1)

    def build(self, bpp: float) -> Parts:
        """The adapters are made wide enough for `bpp`, if the latent is."""
        encoder, decoder = (
            kind(name=role) for kind, role in zip(semantic.PRESETS[self.preset], ("encoder", "decoder"), strict=True)
        )
        if self.scheme == GEOMETRIC:
            return Parts(encoder, None, decoder)
        stride, depth = PRESETS[self.preset]
        channels = min(depth, 2 * math.ceil(max(bpp, MAX_BPP) * stride**2 / self.value_bits / 2 - 1e-4))
        steps, codewords = (1, 2**self.value_bits) if self.scheme in _ONE_STEP else (self.steps, self.codewords)
        sizes = {
            "codewords": codewords,
            "size": self.codeword_size,
            "steps": steps,
            "books": _BOOKS.get(self.scheme, 1),
        }
        return Parts(encoder, ResidualQuantiser(channels, **sizes), decoder)
