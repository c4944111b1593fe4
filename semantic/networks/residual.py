"""SSC's residual quantiser (arXiv 2607.19934), between the two adapters that turn latent values into vectors."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy import special
from scipy.spatial import KDTree

from semantic.networks.base import Network
from semantic.networks.compact_relay import starting_as
from semantic.quantisers import straight_through

_DECAY, _COMMITMENT = 0.99, 0.25
_DEAD = 0.02  # a codeword with less than this share of an even use is restarted
_SEARCHED = 1024  # a larger codebook is looked up in a tree
_BOOK_SPACING = 1e3
_PRIOR_ROUNDS, _PRIOR_VECTORS = 4, 4  # the usual use weighs as much as that many vectors
_BLOCK = 4  # latent channels that the adapters start by mixing


def _frame(channels: int, size: int) -> np.ndarray:
    """(channels, channels · size) with orthonormal rows: each vector sees a block of channels from its own angle."""
    frame, rng = np.zeros((channels, channels * size), np.float32), np.random.default_rng(0)
    for start in range(0, channels, _BLOCK):
        count = min(_BLOCK, channels - start)
        turns = [np.linalg.qr(rng.normal(size=(max(size, count),) * 2))[0][:count, :size] for _ in range(count)]
        left, _, right = np.linalg.svd(np.concatenate(turns, axis=1), full_matrices=False)
        frame[start : start + count, start * size : (start + count) * size] = left @ right
    return frame


def _first_codewords(count: int, size: int, steps: int) -> np.ndarray:
    """For one step, a grid whose labels are its coordinates; for more, opposite pairs at falling scales."""
    if steps > 1:
        directions = np.random.default_rng(0).normal(size=(count // 2, size))
        directions *= (np.geomspace(2, 0.4, count // 2) / np.linalg.norm(directions, axis=1))[:, None]
        return np.stack([directions, -directions], axis=1).reshape(count, size)
    bits = count.bit_length() - 1
    sides = [2 ** ((bits + axis) // size) for axis in range(size)]
    levels = (1.3 * special.ndtri((np.arange(side) + 0.5) / side) for side in sides)
    return np.stack(np.meshgrid(*levels, indexing="ij"), axis=-1).reshape(count, size)


class ResidualQuantiser(Network):
    """Each of a latent's `channels` becomes a vector of `size`, and that becomes `steps` indices into `codewords`.

    All steps share a codebook, which follows the moving average of what it stands for. With several `books`, the
    caller says which one each channel of each picture uses. Vectors are (batch, positions, channels, size).
    """

    def __init__(self, channels: int, *, codewords: int, size: int, steps: int, books: int = 1) -> None:
        super().__init__(name="quantiser")
        self.channels, self.codewords, self.size, self.steps, self.books = channels, codewords, size, steps, books
        frame = _frame(channels, size)
        self.expand, self.contract = (
            starting_as(frame * size**0.5, "expand"),
            starting_as(frame.T / size**0.5, "contract"),
        )
        start = self.first_values()["codebook"]
        self.codebook = self.add_weight(
            shape=start.shape, initializer=lambda *_, **__: start, trainable=False, name="codebook"
        )
        # Each codeword's share of each step's choices, relative to an even one.
        self.use = self.add_weight(shape=(steps, len(start)), initializer="ones", trainable=False, name="use")
        self.log_trust = self.add_weight(shape=(1,), initializer="zeros", name="film_log_trust")
        self.commitment, self.usage = keras.metrics.Mean("commitment_loss"), keras.metrics.Mean("codebook_usage")
        self.seeds = keras.random.SeedGenerator()

    def first_values(self) -> dict[str, np.ndarray]:
        codebook = np.tile(_first_codewords(self.codewords, self.size, self.steps), (self.books, 1)).astype(np.float32)
        return {"codebook": codebook, "use": np.ones((self.steps, len(codebook)), np.float32)}

    def _nearest(self, vectors: Any, book: Any) -> Any:
        codebook = ops.convert_to_tensor(self.codebook)
        if self.codewords > _SEARCHED:
            import tensorflow as tf

            found = tf.numpy_function(self._from_tree, [codebook, vectors, book], "int32", stateful=False)
            return ops.reshape(found, ops.shape(vectors)[:3])
        own = ops.take(ops.reshape(codebook, (self.books, self.codewords, self.size)), book, axis=0)
        closeness = 2 * ops.einsum("bpcd,bcnd->bpcn", vectors, own) - ops.sum(own**2, axis=-1)[:, None]
        return ops.cast(ops.argmax(closeness, axis=-1), "int32")

    def _from_tree(self, codebook: np.ndarray, vectors: np.ndarray, book: np.ndarray) -> np.ndarray:
        """One further coordinate keeps the books apart."""
        tree = KDTree(np.column_stack([codebook, np.arange(len(codebook)) // self.codewords * _BOOK_SPACING]))
        apart = np.broadcast_to(book[:, None, :, None] * _BOOK_SPACING, (*vectors.shape[:3], 1))
        return (tree.query(np.concatenate([vectors, apart], axis=-1))[1] % self.codewords).astype(np.int32)

    def look_up(self, indices: Any, book: Any) -> Any:
        """Indices (batch, positions, channels, steps) to the sum of their codewords."""
        return ops.sum(ops.take(self.codebook, indices + self.codewords * book[:, None, :, None], axis=0), axis=3)

    def call(self, latent: Any, sent: Any, book: Any, training: bool | None = None) -> tuple[Any, Any]:
        """The vectors and their indices. `sent` and `book` are (batch, channels)."""
        vectors = self.expand(latent * sent[:, None])
        vectors = ops.reshape(vectors, (*ops.shape(latent)[:2], self.channels, self.size))
        weight = sent[:, None] + ops.zeros_like(vectors[..., 0])
        weight = weight / ops.maximum(ops.sum(weight), 1)
        residual, chosen, residuals, loss = vectors, [], [], 0
        for _ in range(self.steps):
            residuals.append(ops.stop_gradient(residual))
            chosen.append(self._nearest(residuals[-1], book))
            residual = residual - self.look_up(chosen[-1][..., None], book)
            loss += ops.sum(weight * ops.mean(residual**2, axis=-1)) / self.steps
        self.commitment.update_state(loss)
        self.add_loss(_COMMITMENT * loss)
        rows = [index + self.codewords * book[:, None] for index in chosen]
        self._follow(rows, residuals, weight, training)
        return vectors, ops.stack(chosen, axis=-1)

    def _follow(self, chosen: list[Any], residuals: list[Any], weight: Any, training: bool | None) -> None:
        count = self.books * self.codewords

        def totals(values: Any, index: Any) -> Any:
            return ops.segment_sum(ops.reshape(values, (-1, values.shape[-1])), ops.reshape(index, (-1,)), count)

        use = count * ops.stack([totals(weight[..., None], index)[:, 0] for index in chosen])
        share = ops.mean(use, axis=0) / count
        self.usage.update_state(ops.exp(-ops.sum(share * ops.log(share + 1e-12))) / count)
        if not training:
            return
        sums = sum(totals(x * weight[..., None], index) for x, index in zip(residuals, chosen, strict=True))
        earlier = ops.relu(self.use)  # shipped values are rounded
        before = _DECAY * ops.mean(earlier, axis=0)[:, None] + 1e-6
        use = _DECAY * earlier + (1 - _DECAY) * use
        after = ops.mean(use, axis=0)[:, None] + 1e-6
        codebook = (before * self.codebook + (1 - _DECAY) * sums * count / self.steps) / after
        if self.codewords <= _SEARCHED:  # restarts would cost a large grid the order of its labels
            codebook = ops.where(after < _DEAD, self._badly_served(chosen, residuals), codebook)
            use = ops.where(after[:, 0] < _DEAD, 1.0, use)
        self.codebook.assign(codebook)
        self.use.assign(use)

    def _badly_served(self, chosen: list[Any], residuals: list[Any]) -> Any:
        """A vector for each codeword, drawn by its squared error as in k-means++, so that none restarts on another."""
        pool = ops.reshape(ops.stack(residuals)[:, :, :, 0], (-1, self.size))  # the first channel is always sent
        errors = pool - ops.take(self.codebook, ops.reshape(ops.stack(chosen)[..., 0], (-1,)), axis=0)
        odds = ops.log(ops.sum(errors**2, axis=1) + 1e-12)
        return ops.take(
            pool, keras.random.categorical(odds[None], self.books * self.codewords, seed=self.seeds)[0], axis=0
        )

    def expected(self, llr: Any) -> tuple[Any, Any]:
        """From LLRs (batch, positions, channels, steps, bits), with one book: the vectors' mean, and their variance
        for each value.

        How often a codeword is used differs widely between channels, rates and pictures. So that prior is estimated
        from the LLRs themselves, by expectation maximisation, for each channel and step.
        """
        bits = llr.shape[-1]
        digits = (np.arange(self.codewords) >> np.arange(bits)[::-1, None] & 1).astype(np.float32)
        likelihood = ops.softmax(ops.matmul(ops.stop_gradient(llr), digits))
        usual = (ops.relu(self.use) + 0.1) / self.codewords
        prior = usual
        for _ in range(_PRIOR_ROUNDS):
            posterior = likelihood * prior
            posterior = posterior / ops.sum(posterior, axis=-1, keepdims=True)
            prior = ops.sum(posterior, axis=1, keepdims=True) + _PRIOR_VECTORS * usual
        means, squares = (ops.matmul(posterior, x) for x in (self.codebook, ops.square(self.codebook)))
        return ops.sum(means, axis=3), ops.mean(ops.sum(squares - means**2, axis=3), axis=-1)

    def restore(self, vectors: Any, received: Any, sent: Any) -> Any:
        """The latent of the `received` vectors, with the gradient of those that were sent."""
        # The codebook follows the vectors' scale, and so do the errors. A gradient that held the errors fixed would
        # make the vectors grow without end.
        scale = ops.sqrt(ops.mean(ops.square(vectors) * sent[:, None, :, None]) + 1e-12)
        errors = ops.stop_gradient((received - vectors) / scale) * scale
        vectors = straight_through(vectors + errors, received) * sent[:, None, :, None]
        latent = self.contract(ops.reshape(vectors, (*ops.shape(vectors)[:2], self.channels * self.size)))
        blocks = np.arange(self.channels) // _BLOCK
        same = (blocks[:, None] == blocks).astype(np.float32)
        covered = ops.matmul(sent, same / same.sum(axis=0))  # a block that is cut short has fewer vectors to add up
        return latent * (sent / ops.maximum(covered, 1e-3))[:, None]

    def costs(self) -> dict[str, float]:
        """As in the paper's Table I: the values stored, and the multiplications of one vector's exhaustive search."""
        return {
            "codebook_values": math.prod(self.codebook.shape),
            "search_multiplications": self.steps * self.codewords * self.size,
        }
