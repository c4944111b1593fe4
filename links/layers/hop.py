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

    def __init__(self, air: phy.Air, amplifier: phy.Amplifier | None = None, seed: int | None = None) -> None:
        super().__init__(dtype="float32", name="hop")
        self.air, self.amplifier = air, amplifier
        self.channel = ChannelLayer(air, seed)
        self._grid = None if air.ofdm is None else TensorGrid(air.ofdm)
        self.built = True

    def call(self, sent: Transmission, snr_db: Any) -> Transmission:
        received = self._carry(sent, lambda symbols: self.channel(symbols, snr_db))
        return received._replace(side=straight_through(sent.side, received.side))

    def send(self, sent: Transmission, *, snr_db: float, seed: Any) -> Transmission:
        """One picture through `phy.Air` itself: seeded, on a fresh draw of the channel, and without gradients."""
        return self._carry(sent._replace(symbols=sent.symbols[:, : int(sent.uses[0])]), self._through_air(snr_db, seed))

    def send_symbols(self, symbols: np.ndarray, *, snr_db: float, seed: Any) -> tuple[np.ndarray, np.ndarray]:
        """The same for complex unit-power symbols (s,) alone: equalised symbols and their noise variance."""
        if self.amplifier is None:
            return self.air.send(symbols, snr_db=snr_db, seed=seed)
        pairs, variance = self._amplified(
            to_pairs(symbols[None]), ops.ones((1, len(symbols))), self._through_air(snr_db, seed)
        )
        return to_complex(pairs)[0], ops.convert_to_numpy(variance)[0]

    def papr_db(self, sent: Transmission | np.ndarray) -> float:
        """Of one picture's waveform before the amplifier: OFDM samples on a grid, and symbols without one."""
        pairs = to_pairs(sent[None]) if isinstance(sent, np.ndarray) else with_side(sent)[:, : int(sent.uses[0])]
        return float(phy.papr_db(to_complex(waveform(IQ.of(pairs), self._grid).pairs()).ravel()))

    def _through_air(self, snr_db: float, seed: Any) -> Any:
        def channel(symbols: Any) -> tuple[np.ndarray, np.ndarray]:
            equalised, variance = self.air.send(to_complex(symbols), snr_db=snr_db, seed=seed)
            return to_pairs(equalised), np.broadcast_to(variance, equalised.shape).copy()

        return channel

    def _carry(self, sent: Transmission, channel: Any) -> Transmission:
        symbols, length = with_side(sent), ops.shape(sent.symbols)[1]
        if self._grid is not None:
            symbols = amid_traffic(symbols, sent.uses, length)
        symbols, variance = self._amplified(symbols, first(sent.uses, length), channel)
        return heard(symbols, variance, sent.payload_uses, sent.uses)

    def _amplified(self, symbols: Any, mask: Any, channel: Any) -> tuple[Any, Any]:
        if self.amplifier is None:
            return tuple(channel(symbols))
        out, gain = amplify(IQ.of(symbols), mask, self.amplifier, self._grid)
        symbols, variance = channel(out.pairs())
        kept = ops.clip(gain.power(), 1e-6, 1)
        return (IQ.of(symbols) * gain.conjugate() * (1 / kept)).pairs(), (variance + 1 - kept) / kept
