"""DynaSC's networks (arXiv 2510.06916): a vision transformer that spends its later blocks on the tokens that matter.

A token is 16×16 grey pixels. Tokens are kept or dropped in cells of four, and latents are (batch, cells, 4, channels)
with the cells in `cell_order`. Untrained, the pair is a linear code, as the compact backbone is.
"""

from typing import Any, NamedTuple

import numpy as np
from keras import layers, ops
from scipy.fft import dct

from semantic.graphs import Graphed
from semantic.networks.base import Network, depth_to_space, space_to_depth
from semantic.networks.compact import near_identity_filter, pass_through

PATCH, CELL, TOKENS = 16, 32, 4
SYMBOLS, BASE_SYMBOLS = 16, 2  # the most that a token sends, and what a dropped one does
GROUP = 8  # cells that share a quota, so that an error in their positions harms no others
_RESIDUAL_SCALE = 0.125


class Size(NamedTuple):
    width: int
    heads: int
    hidden: int
    encoder_blocks: int
    decoder_blocks: int


SIZES = {"compact": Size(96, 2, 192, 5, 4), "paper": Size(768, 12, 2048, 12, 8)}


def _patch_basis() -> tuple[np.ndarray, np.ndarray]:
    """Cosines, strongest first, and the root of each one's typical amplitude."""
    cosines = dct(np.eye(PATCH), norm="ortho", axis=0)
    amplitudes = 1.5 / (1 + 2.5 * np.hypot(*np.indices((PATCH, PATCH)).reshape(2, -1))) ** 1.1
    order = np.argsort(-amplitudes, kind="stable")
    return np.kron(cosines, cosines)[order].astype(np.float32), np.sqrt(amplitudes[order]).astype(np.float32)


_BASIS, _SCALES = _patch_basis()


def cell_order(cells: Any) -> Any:
    """Steps of the golden ratio, so that every group is spread over the picture."""
    return ops.argsort(ops.arange(cells, dtype="float32") * 0.618034 % 1)


def to_cells(tokens: Any) -> Any:
    """From (batch, rows, columns, channels)."""
    cells = ops.reshape(space_to_depth(tokens, 2), (ops.shape(tokens)[0], -1, TOKENS, tokens.shape[-1]))
    return ops.take(cells, cell_order(ops.shape(cells)[1]), axis=1)


def from_cells(cells: Any, rows: Any, columns: Any) -> Any:
    cells = ops.take(cells, ops.argsort(cell_order(ops.shape(cells)[1])), axis=1)
    return depth_to_space(ops.reshape(cells, (-1, rows // 2, columns // 2, TOKENS * cells.shape[-1])), 2)


def quotas(keep: Any, cells: Any) -> Any:
    """The cells kept in all groups before each one, and then in all: (batch, groups + 1)."""
    edges = ops.minimum(GROUP * ops.arange((cells + GROUP - 1) // GROUP + 1, dtype="int32"), cells)
    return ops.cast(keep[:, None] * ops.cast(edges, "float32") + 0.5, "int32")


def in_groups(values: Any, filler: float) -> Any:
    """(batch, cells) to (batch, groups, GROUP)."""
    padded = ops.pad(values, ((0, 0), (0, -ops.shape(values)[1] % GROUP)), constant_values=filler)
    return ops.reshape(padded, (ops.shape(values)[0], -1, GROUP))


def best_cells(scores: Any, keep: Any) -> Any:
    """1 for the cells that fill their group's quota with the highest scores, and 0 for the others."""
    batch, cells = ops.shape(scores)
    ranks = ops.argsort(ops.argsort(-in_groups(scores, -1e30), axis=-1), axis=-1)
    kept = ranks < ops.diff(quotas(keep, cells), axis=1)[..., None]
    return ops.cast(ops.reshape(kept, (batch, -1))[:, :cells], "float32")


def kept_first(kept: Any) -> Any:
    cells = ops.shape(kept)[1]
    return ops.argsort(ops.arange(cells, dtype="int32") - cells * ops.cast(kept, "int32"), axis=1)


def take_cells(values: Any, cells: Any) -> Any:
    """values[b, cells[b, i]] for values (batch, n, 4, channels)."""
    batch, count = ops.shape(values)[:2]
    return ops.take(
        ops.reshape(values, (-1, *values.shape[2:])), cells + count * ops.arange(batch, dtype="int32")[:, None], axis=0
    )


def _normalised(x: Any) -> Any:
    return x * ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + 0.1)


def _distances(places: Any) -> Any:
    """Between all tokens of (batch, tokens, 2), as (batch, 1, tokens, tokens)."""
    return ops.add(*(ops.abs(axis[:, :, None] - axis[:, None]) for axis in ops.unstack(places, axis=-1)))[:, None]


def _places(rows: Any, columns: Any) -> Any:
    grid = ops.meshgrid(*(ops.arange(length, dtype="float32") for length in (rows, columns)), indexing="ij")
    return ops.stack(grid, axis=-1)[None]


class _Block(layers.Layer):
    """Attention, which each head weakens with distance at its own rate; then a gated perceptron.

    Where all tokens are present, a depthwise filter tells it their neighbours apart.
    """

    def __init__(self, size: Size, name: str, filtered: bool) -> None:
        super().__init__(name=name)
        self._size, zeros = size, {"use_bias": False, "kernel_initializer": "zeros"}
        self.qkv, self.project = (
            layers.Dense(3 * size.width, use_bias=False, name="qkv"),
            layers.Dense(size.width, name="project", **zeros),
        )
        self.gate, self.value = (layers.Dense(size.hidden, use_bias=False, name=name) for name in ("gate", "value"))
        self.out = layers.Dense(size.width, name="out", **zeros)
        self.film_shift = layers.Dense(size.hidden, kernel_initializer="zeros", name="film_shift")
        options = {"padding": "same", "use_bias": False, "depthwise_initializer": near_identity_filter}
        self.filter = layers.DepthwiseConv2D(3, name="filter", **options) if filtered else None
        self.built = True

    def call(self, x: Any, bias: Any, settings: Any, columns: Any = None) -> Any:
        (batch, tokens, _), (width, heads, *_) = ops.shape(x), self._size
        qkv = ops.reshape(self.qkv(_normalised(x)), (batch, tokens, 3, heads, width // heads))
        query, key, value = ops.unstack(ops.transpose(qkv, (2, 0, 3, 1, 4)))
        weights = ops.softmax(ops.matmul(query * (width / heads) ** -0.5, ops.swapaxes(key, -1, -2)) + bias)
        mixed = ops.reshape(ops.swapaxes(ops.matmul(weights, value), 1, 2), (batch, tokens, width))
        h = x = x + _RESIDUAL_SCALE * self.project(mixed)
        if self.filter is not None:
            h = ops.reshape(
                self.filter(ops.reshape(x, (batch, -1, ops.shape(columns)[0], width))), (batch, tokens, width)
            )
        h = _normalised(h)
        return x + _RESIDUAL_SCALE * self.out(
            ops.silu(self.gate(h) + self.film_shift(settings)[:, None]) * self.value(h)
        )


class _Trunk(layers.Layer):
    def __init__(self, size: Size, blocks: int, filtered: int) -> None:
        super().__init__(name="trunk")
        self.film_hidden = layers.Dense(48, activation="silu", name="film_hidden")
        self.film_out = layers.Dense(16, activation="silu", name="film_out")
        self.blocks = [_Block(size, f"block{index}", index < filtered) for index in range(blocks)]
        self._slopes = np.geomspace(1, 0.2, size.heads, dtype=np.float32)[:, None, None]
        self.built = True

    def run(self, blocks: slice, x: Any, places: Any, settings: Any, columns: Any = None, absent: Any = None) -> Any:
        """Tokens (batch, n, width) at `places` (batch or 1, n, 2). Those that are `absent` are not attended to."""
        bias = -self._slopes * _distances(places) - (0 if absent is None else 1e4 * absent[:, None, None])
        bias, settings = ops.cast(bias, self.compute_dtype), self.film_out(self.film_hidden(settings))
        for block in self.blocks[blocks]:
            x = block(x, bias, settings, columns)
        return ops.cast(x, "float32")


class DynamicEncoder(Network, Graphed):
    """Grey pictures to latents, the cells that were kept, and the predictor's logit of keeping each.

    Dropped tokens leave after the first block. Where `at_random`, the first cells of each group are kept. `most` is
    the largest number of kept cells, for a caller that knows it and needs fixed shapes.
    """

    size_multiple = CELL

    def __init__(self, size: Size, name: str = "encoder", trainable: bool = True) -> None:
        super().__init__(name=name, trainable=trainable)
        self.graph_key = size.heads
        self.stem, self.trunk = pass_through(size.width, "stem"), _Trunk(size, size.encoder_blocks, filtered=1)
        self.head = pass_through(2 * SYMBOLS, "head")
        self.film_gain = layers.Dense(2 * SYMBOLS, kernel_initializer="zeros", name="film_gain", dtype="float32")
        self.predictor = layers.Dense(32, activation="silu", name="predictor", dtype="float32")
        self.predictor_out = layers.Dense(1, kernel_initializer="zeros", name="film_predictor", dtype="float32")

    def _importance(self, coefficients: Any, features: Any, keep: Any) -> Any:
        """It starts from the energy that dropping a cell would lose."""
        lost = (coefficients * _SCALES)[..., 2 * BASE_SYMBOLS : SYMBOLS]
        energy = ops.log(ops.sum(to_cells(lost**2), axis=(2, 3)) + 1e-4)
        energy = energy - ops.mean(energy, axis=1, keepdims=True)
        learned = ops.mean(self.predictor_out(self.predictor(ops.abs(ops.stop_gradient(features))))[..., 0], axis=-1)
        return 2 * energy + learned + ops.log((keep + 0.01) / (1.01 - keep))[:, None]

    def call(self, pictures: Any, settings: Any, keep: Any, at_random: Any, most: int = 0) -> tuple[Any, Any, Any]:
        coefficients = ops.matmul(space_to_depth(pictures - 0.45, PATCH), _BASIS.T / _SCALES)
        (batch, rows, columns, _), width = ops.shape(coefficients), self.stem.units
        places, x = _places(rows, columns), ops.reshape(self.stem(coefficients), (batch, -1, width))
        x = self.trunk.run(slice(1), x, ops.reshape(places, (1, -1, 2)), settings, places[0, 0])
        x = to_cells(ops.reshape(x, (batch, rows, columns, width)))
        logits = self._importance(coefficients, x, keep)
        first = -ops.arange(ops.shape(logits)[1], dtype="float32")
        kept = best_cells(ops.where(at_random[:, None], first, logits), keep)

        counts, order = ops.sum(ops.cast(kept, "int32"), axis=1), kept_first(kept)
        chosen = order[:, : most or ops.maximum(ops.max(counts), 1)]
        absent = ops.cast(
            ops.arange(TOKENS * ops.shape(chosen)[1], dtype="int32") >= TOKENS * counts[:, None], "float32"
        )
        places = ops.reshape(ops.take(to_cells(places)[0], chosen, axis=0), (batch, -1, 2))
        deep = self.trunk.run(
            slice(1, None), ops.reshape(take_cells(x, chosen), (batch, -1, width)), places, settings, None, absent
        )
        back = ops.minimum(ops.argsort(order, axis=1), ops.shape(chosen)[1] - 1)
        x = ops.where(kept[..., None, None] > 0, take_cells(ops.reshape(deep, (batch, -1, TOKENS, width)), back), x)
        return self.head(x) * ops.exp(self.film_gain(settings))[:, None, None], kept, logits


class TokenDecoder(Network, Graphed):
    """A noisy latent and its precision, each (batch, rows, columns, ·), to a grey picture."""

    def __init__(self, size: Size, name: str = "decoder", trainable: bool = True) -> None:
        super().__init__(name=name, trainable=trainable)
        self.graph_key = size.heads
        self.stem = pass_through(size.width, "stem", inputs=2 * SYMBOLS)
        self.trunk, self.head = _Trunk(size, size.decoder_blocks, size.decoder_blocks), pass_through(PATCH**2, "head")
        initial = np.log(_SCALES[: 2 * SYMBOLS : 2] ** 2)
        self.log_prior = self.add_weight(shape=(SYMBOLS,), initializer=lambda *_, **__: initial, name="log_prior")

    def call(self, latent: Any, precision: Any, settings: Any) -> Any:
        batch, rows, columns, _ = ops.shape(latent)
        level = ops.clip(ops.log(ops.mean(precision[..., 0], axis=(1, 2)) + 1e-20), -6, 8)
        settings = ops.concatenate([settings, level[:, None] / 3 - 1], axis=-1)
        trust = precision / (precision + ops.exp(-self.log_prior))
        x = self.stem(ops.concatenate([latent * ops.repeat(trust, 2, axis=-1), trust], axis=-1))
        places = _places(rows, columns)
        x = self.trunk.run(
            slice(None),
            ops.reshape(x, (batch, -1, x.shape[-1])),
            ops.reshape(places, (1, -1, 2)),
            settings,
            places[0, 0],
        )
        patches = ops.matmul(self.head(x), _BASIS * _SCALES[:, None])
        return depth_to_space(ops.reshape(patches, (batch, rows, columns, PATCH**2)), PATCH) + 0.45
