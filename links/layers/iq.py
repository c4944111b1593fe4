"""Complex arithmetic on pairs of real tensors, which every Keras backend can differentiate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops


@dataclass(frozen=True)
class IQ:
    real: Any
    imag: Any

    @classmethod
    def of(cls, pairs: Any) -> IQ:
        return cls(pairs[..., 0], pairs[..., 1])

    @classmethod
    def constant(cls, values: np.ndarray) -> IQ:
        return cls.of(ops.convert_to_tensor(to_pairs(values)))

    @classmethod
    def turn(cls, radians: Any) -> IQ:
        return cls(ops.cos(radians), ops.sin(radians))

    def pairs(self) -> Any:
        return ops.stack([self.real, self.imag], axis=-1)

    def map(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> IQ:
        return IQ(function(self.real, *arguments, **options), function(self.imag, *arguments, **options))

    def __getitem__(self, index: Any) -> IQ:
        return IQ(self.real[index], self.imag[index])

    def __add__(self, other: IQ) -> IQ:
        return IQ(self.real + other.real, self.imag + other.imag)

    def __mul__(self, other: Any) -> IQ:
        return self._product(ops.multiply, other) if isinstance(other, IQ) else self.map(ops.multiply, other)

    def einsum(self, subscripts: str, other: IQ) -> IQ:
        return self._product(lambda a, b: ops.einsum(subscripts, a, b), other)

    def _product(self, times: Callable[[Any, Any], Any], other: IQ) -> IQ:
        return IQ(
            times(self.real, other.real) - times(self.imag, other.imag),
            times(self.real, other.imag) + times(self.imag, other.real),
        )

    def conjugate(self) -> IQ:
        return IQ(self.real, -self.imag)

    def power(self) -> Any:
        return ops.square(self.real) + ops.square(self.imag)

    def noisy(self, variance: Any, seed: keras.random.SeedGenerator) -> IQ:
        """Plus circular noise. Half of `variance`, which broadcasts, lies in each of I and Q."""
        return self.map(
            lambda part: (
                part + ops.sqrt(variance / 2) * keras.random.normal(ops.shape(part), dtype="float32", seed=seed)
            )
        )

    def fft(self) -> IQ:
        """Unitary, along the last axis."""
        return IQ(*ops.fft((self.real, self.imag))) * self.real.shape[-1] ** -0.5

    def ifft(self) -> IQ:
        return self.conjugate().fft().conjugate()


def to_pairs(values: np.ndarray) -> np.ndarray:
    return np.stack([values.real, values.imag], axis=-1).astype(np.float32, copy=False)


def to_complex(pairs: Any) -> np.ndarray:
    return np.ascontiguousarray(ops.convert_to_numpy(pairs), np.float32).view(np.complex64)[..., 0]


def scatter_keys(count: Any) -> Any:
    """Keys whose order visits 0 … count − 1 so that every prefix is evenly spread: steps of the golden ratio."""
    return ops.arange(count, dtype="int32") * -1640531527


def scrambling_signs(count: Any) -> Any:
    """Fixed pseudo-random ±1, (count, 2). Without them, symbols with a common mean add up to a spike in OFDM."""
    mixed = scatter_keys(2 * count)
    for multiplier in (-2048144789, -1028477387):
        mixed = ops.bitwise_xor(mixed, ops.right_shift(mixed, 15)) * multiplier
    return ops.reshape(ops.where(mixed < 0, -1.0, 1.0), (-1, 2))


def first(counts: Any, length: Any) -> Any:
    """A float mask (batch, length) of each row's first `counts` places."""
    return ops.cast(ops.arange(length, dtype="int32") < counts[:, None], "float32")


def take_rows(values: Any, indices: Any) -> Any:
    """values[b, indices[b, i]] for values (batch, n, d)."""
    batch, count, _ = ops.shape(values)
    offsets = count * ops.arange(batch, dtype="int32")[:, None]
    return ops.take(ops.reshape(values, (-1, values.shape[-1])), indices + offsets, axis=0)


def amid_traffic(symbols: Any, counts: Any, length: Any) -> Any:
    """Each row's first `counts` pairs, then scrambled repeats of them up to `length`, which stand for other traffic."""
    index = ops.arange(length, dtype="int32")
    repeated = take_rows(symbols, index % counts[:, None])
    return ops.where(
        (index < counts[:, None])[..., None], repeated, ops.stop_gradient(repeated) * scrambling_signs(length)
    )
