"""One radio hop: side information, amplifier, channel and equaliser."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

import phy
from links.layers import side_information
from links.layers.amplifier import amplify, waveform
from links.layers.channel import ChannelLayer
from links.layers.grid import TensorGrid
from links.layers.iq import IQ, amid_traffic, first, to_complex, to_pairs
from semantic.quantisers import straight_through


class Transmission(NamedTuple):
    """What a transmitter hands to a hop, and with `noise_variance`, what a receiver gets."""

    symbols: Any  # (batch, s, 2): unit mean power over the first `payload_uses`; ignored after them
    side: Any  # (batch,): a real number of modest size
    payload_uses: Any  # (batch,) int32
    uses: Any  # (batch,) int32, at most s: the payload's and the side information's
    noise_variance: Any = None  # (batch, s)


def with_side(sent: Transmission) -> Any:
    """The symbols that go on the air: the payload's, then the side information's."""
    payload = sent.symbols * first(sent.payload_uses, ops.shape(sent.symbols)[1])[..., None]
    return side_information.embed(payload, sent.side, sent.payload_uses, sent.uses)


def heard(symbols: Any, variance: Any, payload_uses: Any, uses: Any) -> Transmission:
    """What a receiver makes of those symbols once they are equalised."""
    side = side_information.extract(symbols, variance, payload_uses, uses)
    return Transmission(symbols, side, payload_uses, uses, variance)


class Hop(keras.layers.Layer):
    """Carries a `Transmission` at Es/N0 = `snr_db` (batch,), through `amplifier` if there is one, and `air`.

    The SNR refers to the power that leaves the amplifier, so back-off costs no SNR here. The receiver knows the
    amplifier's mean gain and distortion.
    """

    def __init__(
        self, air: phy.Air, amplifier: phy.Amplifier | None = None, seed: int | None = None, name: str = "hop"
    ) -> None:
        super().__init__(dtype="float32", name=name)
        if not isinstance(amplifier, phy.Amplifier | None):
            raise TypeError(f"amplifier must be phy.Rapp(...) or phy.Saleh(...); got {amplifier!r}")
        self.air, self.amplifier = air, amplifier
        self.channel = ChannelLayer(air, seed)
        self._grid = None if air.ofdm is None else TensorGrid(air.ofdm)
        self.built = True

    def call(self, sent: Transmission, snr_db: Any) -> Transmission:
        return self.carry(sent, snr_db)

    def send(self, sent: Transmission, *, snr_db: float, seed: Any) -> Transmission:
        """One picture through `phy.Air` itself: seeded, on a fresh draw of the channel, and without gradients."""
        return self.carry(sent, np.array([snr_db]), seed)

    def carry(self, sent: Transmission, snr_db: Any, seed: Any = None) -> Transmission:
        """As `send` if there is a seed, and otherwise as `call`."""
        if seed is not None:
            sent = sent._replace(symbols=sent.symbols[:, : int(ops.max(sent.uses))])
        received = heard(*self._cross(with_side(sent), sent.uses, snr_db, seed), sent.payload_uses, sent.uses)
        return received._replace(side=straight_through(sent.side, received.side))

    def repeat(self, received: Transmission, gain: Any, snr_db: Any, seed: Any = None) -> tuple[Transmission, Any]:
        """A transparent satellite: what it heard is amplified to unit power, fades and noise and all.

        It heard `received` times `gain`, give or take a constant; the same is returned for this hop's receiver, which
        knows every hop's channel, as pilots that pass through would tell it.
        """
        mask = first(received.uses, ops.shape(received.symbols)[1])
        power = ops.sum(mask * IQ.of(received.symbols).power() * gain**2, axis=1) / ops.sum(mask, axis=1)
        gain = ops.stop_gradient(gain * ops.rsqrt(power + 1e-30)[:, None])
        symbols, variance = self._cross(received.symbols * (gain * mask)[..., None], received.uses, snr_db, seed)
        added = ops.minimum(variance / gain**2, 1e18)
        after = heard(symbols / gain[..., None], received.noise_variance + added, received.payload_uses, received.uses)
        return after._replace(side=straight_through(received.side, after.side)), ops.rsqrt(added)

    def send_symbols(self, symbols: np.ndarray, *, snr_db: float, seed: Any) -> tuple[np.ndarray, np.ndarray]:
        """The same for complex unit-power symbols ([batch,] s) alone: equalised symbols and their noise variance."""
        if self.amplifier is None:
            return self.air.send(symbols, snr_db=snr_db, seed=seed)
        rows = np.atleast_2d(symbols)
        pairs, variance = self._amplified(to_pairs(rows), ops.ones(rows.shape), self._through_air(snr_db, seed))
        return to_complex(pairs).reshape(symbols.shape), ops.convert_to_numpy(variance).reshape(symbols.shape)

    def papr_db(self, sent: Transmission | np.ndarray) -> float:
        """Of one picture's waveform before the amplifier: OFDM samples on a grid, and symbols without one."""
        pairs = to_pairs(sent[None]) if isinstance(sent, np.ndarray) else with_side(sent)[:, : int(sent.uses[0])]
        return float(phy.papr_db(to_complex(waveform(IQ.of(pairs), self._grid).pairs()).ravel()))

    def _through_air(self, snr_db: float, seed: Any) -> Any:
        def channel(symbols: Any) -> tuple[np.ndarray, np.ndarray]:
            equalised, variance = self.air.send(to_complex(symbols), snr_db=snr_db, seed=seed)
            return to_pairs(equalised), np.broadcast_to(variance, equalised.shape).copy()

        return channel

    def _cross(self, symbols: Any, uses: Any, snr_db: Any, seed: Any) -> tuple[Any, Any]:
        length = ops.shape(symbols)[1]
        symbols = symbols if self._grid is None else amid_traffic(symbols, uses, length)
        if seed is None:
            return self._amplified(symbols, first(uses, length), lambda symbols: self.channel(symbols, snr_db))
        return self._amplified(symbols, first(uses, length), self._through_air(float(f"{float(snr_db[0]):.7g}"), seed))

    def _amplified(self, symbols: Any, mask: Any, channel: Any) -> tuple[Any, Any]:
        if self.amplifier is None:
            return tuple(channel(symbols))
        out, gain = amplify(IQ.of(symbols), mask, self.amplifier, self._grid)
        symbols, variance = channel(out.pairs())
        kept = ops.clip(gain.power(), 1e-6, 1)
        return (IQ.of(symbols) * gain.conjugate() * (1 / kept)).pairs(), (variance + 1 - kept) / kept


class HopOptions(NamedTuple):
    """Those of `hop_on` that all hops of a link share."""

    amplifier: phy.Amplifier | None
    ofdm: phy.OFDM | None
    csi: str
    csi_error_db: float | None
    interferer: phy.Interferer | None


def hop_on(channel: Any, *, amplifier: Any, seed: int | None, name: str = "hop", **air: Any) -> Hop:
    """With the unbiased equaliser that analog symbols need."""
    return Hop(phy.Air(channel, **air, unbiased=True), amplifier, seed, name)
