"""The networks of each lunar scheme, and DynaSC's distillation from a dense teacher."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from links.shipped import Lineage
from phy.checks import check_choice
from semantic.networks.base import space_to_depth
from semantic.networks.dynamic_vit import (
    BASE_SYMBOLS,
    CELL,
    SIZES,
    SYMBOLS,
    DynamicEncoder,
    Size,
    TokenDecoder,
    best_cells,
    from_cells,
    to_cells,
)

DENSE, AT_RANDOM = "deit-sc", "dynasc-random"
SCHEMES = ("dynasc", DENSE, AT_RANDOM)
_WEIGHTS = {"kl": 100.0, "ratio": 2.0, "token": 0.5, "importance": 0.5}  # beside a loss in decibels
_TEACHERS_SYMBOLS = 8


class Teacher(keras.layers.Layer):
    """Frozen dense networks. It adds the terms of Eq. 12 to the loss, and one that trains the predictor."""

    def __init__(self, size: Size) -> None:
        super().__init__(dtype="float32", name="teacher")
        self.encoder, self.decoder = DynamicEncoder(size), TokenDecoder(size)
        self.ready = self.add_weight(shape=(), initializer="zeros", trainable=False, name="ready")
        self.terms = [keras.metrics.Mean(f"{name}_loss") for name in _WEIGHTS]
        self.trainable, self.built = False, True

    def take_after(self, encoder: Any, decoder: Any) -> None:
        self.encoder.set_weights(encoder.get_weights())
        self.decoder.set_weights(decoder.get_weights())
        self.ready.assign(1)

    def outputs(self, pictures: Any, settings: Any, snr_db: Any) -> tuple[Any, Any, Any]:
        """Its latent, its picture without noise, and what each cell would lose by being dropped."""
        latent, *_ = self.encoder(pictures, settings, ops.ones_like(snr_db), snr_db > np.inf)
        grid = from_cells(latent, *(2 * length // CELL for length in ops.shape(pictures)[1:3]))
        power = 2 * ops.mean(grid[..., : 2 * _TEACHERS_SYMBOLS] ** 2, axis=(1, 2, 3)) + 1e-9
        precision = ops.zeros_like(grid[..., ::2]) + (ops.power(10.0, snr_db / 10) / power)[:, None, None, None]
        whole, base = (
            self.decoder(grid, precision * (np.arange(SYMBOLS) < count).astype(np.float32), settings)
            for count in (_TEACHERS_SYMBOLS, BASE_SYMBOLS)
        )
        lost = ops.sum(
            to_cells(space_to_depth((base - pictures) ** 2 - (whole - pictures) ** 2, CELL // 2)), axis=(2, 3)
        )
        return latent, whole, lost

    def call(self, pictures: Any, settings: Any, snr_db: Any, keep: Any, encoded: Any, decoded: Any) -> Any:
        (latent, kept, logits), (taught, picture, lost) = (
            encoded,
            map(ops.stop_gradient, self.outputs(pictures, settings, snr_db)),
        )
        # Each picture is made a distribution over its pixels.
        ours, theirs = (
            x / ops.sum(x, axis=(1, 2, 3), keepdims=True) for x in (ops.maximum(y, 0.02) for y in (decoded, picture))
        )
        errors = ops.mean(ops.square(latent - taught)[..., : 2 * _TEACHERS_SYMBOLS], axis=(2, 3))
        values = (
            ops.mean(ops.sum(ours * ops.log(ours / theirs), axis=(1, 2, 3))),
            ops.mean(ops.square(keep - ops.mean(ops.sigmoid(logits), axis=1))),
            ops.sum(kept * errors) / ops.maximum(ops.sum(kept), 1),
            ops.mean(ops.binary_crossentropy(best_cells(lost, keep), logits, from_logits=True)),
        )
        for term, weight, value in zip(self.terms, _WEIGHTS.values(), values, strict=True):
            term.update_state(value)
            self.add_loss(self.ready * weight * value)
        return decoded


class Parts(NamedTuple):
    encoder: DynamicEncoder
    decoder: TokenDecoder
    teacher: Teacher | None

    def lineage(self, recipe: "Recipe") -> Lineage:
        ends, dense = {"encoder": self.encoder, "decoder": self.decoder}, f"lunar-{DENSE}-{recipe.preset}"
        if self.teacher is None:
            return Lineage(dense, ends, [])
        taught = {"encoder": self.teacher.encoder, "decoder": self.teacher.decoder}
        parents = [(dense, ends), (dense, taught)] if recipe.preset == "compact" else []
        return Lineage(f"lunar-dynasc-{recipe.preset}", ends, parents)


@dataclass(frozen=True)
class Recipe:
    """The preset "paper" is Table IV: 12 encoder and 8 decoder blocks, of 12 heads."""

    scheme: str = SCHEMES[0]
    preset: str = "compact"

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, SCHEMES)
        check_choice("preset", self.preset, SIZES)

    def build(self, _: float) -> Parts:
        size = SIZES[self.preset]
        return Parts(DynamicEncoder(size), TokenDecoder(size), None if self.scheme == DENSE else Teacher(size))
