"""Index modulation as a layer: bits in, detected bits out."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

import phy
from links.layers.channel import Bank, ChannelLayer
from links.layers.grid import TensorGrid
from links.layers.iq import IQ, to_pairs
from semantic.networks.base import serializable

_DRAWS = 1024
# With pilots, the ports that get selected depend on the SNR, so there are draws for each of these.
_PILOT_SNRS_DB = np.arange(-10, 31, 2.0)
_MIN_POWER = _MIN_PROBABILITY = 1e-18


class Detection(NamedTuple):
    """Both are (batch, slots, bits per slot)."""

    bits: Any
    llr: Any


class _Ports(Bank):
    """`phy.PortAir` on tensors: every port's value (batch, slots, ports) to its combined symbol and noise variance."""

    def __init__(self, air: phy.PortAir, seed: int | None) -> None:
        super().__init__("ports", seed)
        self.air, self._snrs_db = air, _PILOT_SNRS_DB if air.pilots else np.zeros(1)
        self.gains, self.errors = self.fill_bank("gains", "errors")

    def draw(self) -> tuple[np.ndarray, ...]:
        """The gains, and the receiver's errors in them; with pilots, at unit noise."""
        drawn = np.array([self.air.draw(_DRAWS, snr_db=snr_db, seed=self.rng) for snr_db in self._snrs_db.tolist()])
        errors = (drawn[:, 1] - drawn[:, 0]) * 10 ** (self._snrs_db / 20)[:, None, None, None]
        return to_pairs(np.concatenate(drawn[:, 0])), to_pairs(np.concatenate(errors))

    def call(self, sent: Any, snr_db: Any) -> tuple[Any, Any]:
        noise = ops.power(10.0, -snr_db / 10)[:, None, None]
        level = ops.cast(ops.argmin(ops.abs(snr_db[:, None] - self._snrs_db.astype(np.float32)), axis=1), "int32")
        picks = level * _DRAWS + keras.random.randint(ops.shape(level), 0, _DRAWS, seed=self.seeds)
        gains, errors = (IQ.of(ops.take(bank, picks, axis=0)) for bank in (self.gains, self.errors))
        known = gains + errors * (ops.sqrt(noise) if self.air.pilots else 1.0)
        received = gains.einsum("bap,bsp->bsa", IQ.of(sent)).noisy(noise, self.seeds)
        inverse = 1 / ops.maximum(ops.sum(known.power(), axis=1, keepdims=True), _MIN_POWER)
        combined = known.conjugate().einsum("bap,bsa->bsp", received) * inverse
        return combined.pairs(), self.air.disturbance(noise) * inverse + ops.zeros_like(combined.real)


class _Subcarriers(keras.layers.Layer):
    """`phy.SubcarrierAir` likewise."""

    def __init__(self, air: phy.SubcarrierAir, seed: int | None) -> None:
        super().__init__(dtype="float32", name="subcarriers")
        (plain, self._scale), self._boost = air.receiver, air.boost
        self.channel, self._groups, self._sources = ChannelLayer(plain, seed), 1, np.arange(air.subcarriers)
        if (grid := plain.ofdm) is not None:
            # For each cell of an OFDM slot, in the layer's order: the group and the carrier that it holds.
            rows, across = len(grid.data_symbols), grid.subcarriers // air.subcarriers
            carrier, group = np.divmod(TensorGrid(grid).order % (across * air.subcarriers), across)
            self._groups = rows * across
            self._sources = ((group[:, None] + across * np.arange(rows)) * air.subcarriers + carrier[:, None]).ravel()
        self._places = np.unique(self._sources, return_index=True)[1]
        self.built = True

    def call(self, sent: Any, snr_db: Any) -> tuple[Any, Any]:
        (batch, slots), carriers = ops.shape(sent)[:2], sent.shape[2]
        whole = ops.take(sent, ops.arange(slots + -slots % self._groups) % slots, axis=1)
        cells = ops.take(ops.reshape(whole, (batch, -1, self._groups * carriers, 2)), self._sources, axis=2)
        symbols, variance = self.channel(ops.reshape(cells, (batch, -1, 2)) * self._boost, snr_db)

        def by_group(values: Any) -> Any:
            values = ops.take(
                ops.reshape(values, (batch, -1, len(self._sources), values.shape[-1])), self._places, axis=2
            )
            return ops.reshape(values, (batch, -1, carriers, values.shape[-1]))[:, :slots]

        return by_group(symbols) * self._scale, by_group(variance[..., None])[..., 0] * self._scale**2


def _digits(count: int) -> np.ndarray:
    """The bits of 0 … count − 1, most significant first."""
    return np.arange(count)[:, None] >> np.arange(count.bit_length() - 1)[::-1] & 1


def _number(bits: Any) -> Any:
    return ops.cast(
        ops.sum(ops.round(bits) * (2.0 ** np.arange(bits.shape[-1], dtype=np.float32)[::-1]), axis=-1), "int32"
    )


def _probabilities(weights: Any, digits: np.ndarray) -> Any:
    """From a distribution over numbers to each bit's chances of 0 and 1, (..., bits, 2)."""
    return ops.einsum("...n,nbv->...bv", weights, np.eye(2, dtype=np.float32)[digits])


@serializable
class IndexLayer(keras.layers.Layer):
    """Bits (batch, slots, bits per slot), as floats, and `snr_db` (batch,) to a `Detection`. A row gets one draw.

    Forward, the bits are the ML detector's decisions and the LLRs are exact. Backward, a bit passes its gradient
    times 1 − 2p, where p is the posterior chance that it is wrong: the slope of a binary symmetric channel's mean
    output. An LLR has the gradient of that bit, twice over.

    >>> layer = IndexLayer(phy.PortAir(active=4), "16qam")
    >>> layer(np.ones((2, 50, 6), np.float32), np.array([0, 60], np.float32)).bits.numpy()[1].min()
    np.float32(1.0)
    """

    def __init__(self, air: Any, modulation: Any, seed: int | None = None, name: str = "index_modulation") -> None:
        super().__init__(dtype="float32", name=name)
        if not isinstance(air, phy.PortAir | phy.SubcarrierAir):
            raise TypeError(f"air must be a phy.PortAir or a phy.SubcarrierAir; got {air!r}")
        self.air, self.mapper, self.seed = air, air.mapper(modulation), seed
        self.carriers = _Ports(air, seed) if isinstance(air, phy.PortAir) else _Subcarriers(air, seed)
        self._axes = self.axes_of(self.mapper.modulation)
        self.placed = np.eye(self.mapper.carriers, dtype=np.float32)[self.mapper.patterns]
        self.built = True

    def call(self, bits: Any, snr_db: Any) -> Detection:
        if len(bits.shape) != 3 or bits.shape[-1] != self.mapper.bits_per_slot:
            raise ValueError(f"bits must have shape (batch, slots, {self.mapper.bits_per_slot}); got {bits.shape}")
        snr_db = ops.reshape(ops.cast(snr_db, "float32"), (-1,)) + ops.zeros_like(bits[:, 0, 0])
        hard, llr = self.detect(*self.carriers(self.symbols(ops.stop_gradient(bits)), snr_db))
        change = (bits - ops.stop_gradient(bits)) * ops.abs(ops.tanh(llr / 2))
        return Detection(hard + change, llr + 2 * change)

    def symbols(self, bits: Any) -> Any:
        """As `phy.IndexModulation.symbols`, from bits: (batch, slots, carriers, 2)."""
        mapper, (batch, slots, _) = self.mapper, ops.shape(bits)
        labels = ops.reshape(
            bits[..., mapper.index_bits :], (batch, slots, mapper.active, mapper.modulation.bits_per_symbol)
        )
        points = ops.take(to_pairs(mapper.modulation.points), _number(labels), axis=0)
        placed = ops.take(self.placed, _number(bits[..., : mapper.index_bits]), axis=0)
        return ops.sum(placed[..., None] * points[:, :, :, None], axis=2)

    @staticmethod
    def axes_of(modulation: phy.Modulation) -> np.ndarray:
        """A square QAM is two axes of levels, and any other constellation one axis of points: (axes, levels, 2)."""
        levels = modulation.axis_levels
        return to_pairs(modulation.points[None] if levels is None else np.array([levels, 1j * levels]))

    def likelihood(self, symbols: Any, variance: Any) -> Any:
        """Its logarithm for each level against silence, (batch, slots, carriers, axes, levels)."""
        closeness = ops.einsum("bsci,ali->bscal", symbols, 2 * self._axes) - (self._axes**2).sum(axis=-1)
        return closeness / ops.clip(variance, 1e-25, 1e25)[..., None, None]

    def _in_order(self, values: Any) -> Any:
        """(batch, slots, active, axes, bits of an axis) to the slot's order, in which the axes alternate."""
        bits = self.mapper.bits_per_slot - self.mapper.index_bits
        return ops.reshape(ops.swapaxes(values, 3, 4), (*ops.shape(values)[:2], bits))

    def bits_of(self, pattern: Any, levels: Any) -> Any:
        """Of patterns (batch, slots) and levels (batch, slots, active, axes)."""
        of_patterns, of_levels = (_digits(x).astype(np.float32) for x in (len(self.placed), self._axes.shape[1]))
        labels = self._in_order(ops.take(of_levels, levels, axis=0))
        return ops.concatenate([ops.take(of_patterns, pattern, axis=0), labels], axis=-1)

    def detect(self, symbols: Any, variance: Any) -> tuple[Any, Any]:
        """As `phy.IndexModulation.detect` and `demap`: bits and LLRs."""
        likelihood, members = self.likelihood(symbols, variance), self.placed.sum(axis=1).T
        of_patterns, of_levels = _digits(len(self.placed)), _digits(self._axes.shape[1])
        winner = ops.argmax(ops.matmul(ops.sum(ops.max(likelihood, axis=-1), axis=-1), members), axis=-1)
        active = ops.take(self.mapper.patterns.astype(np.int32), winner, axis=0)[..., None]
        hard = self.bits_of(winner, ops.take_along_axis(ops.argmax(likelihood, axis=-1), active, axis=2))

        weights = (
            ops.softmax(ops.matmul(ops.sum(ops.logsumexp(likelihood, axis=-1), axis=-1), members))
            if len(self.placed) > 1
            else ops.ones_like(variance[..., :1])
        )
        given = _probabilities(ops.softmax(likelihood), of_levels)
        mixed = ops.einsum("bskc,bscamv->bskamv", ops.einsum("bsp,pkc->bskc", weights, self.placed), given)
        index, label = (
            ops.log(chances[..., 1] + _MIN_PROBABILITY) - ops.log(chances[..., 0] + _MIN_PROBABILITY)
            for chances in (_probabilities(weights, of_patterns), mixed)
        )
        return hard, ops.concatenate([index, self._in_order(label)], axis=-1)

    def get_config(self) -> dict[str, Any]:
        parts = {"air": self.air, "modulation": self.mapper.modulation}
        return {name: part.describe(with_data=True) for name, part in parts.items()} | {
            "seed": self.seed,
            "name": self.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "IndexLayer":
        return cls(**config | {name: phy.from_description(config[name]) for name in ("air", "modulation")})
