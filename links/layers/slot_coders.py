"""The two ways in which a latent crosses an index-modulated hop. Each returns it with its precision."""

import functools
from typing import Any

import numpy as np
from keras import ops

from links.layers.ends import Receiver, Transmitter
from links.layers.hop import heard, with_side
from links.layers.iq import first, scatter_keys
from links.layers.side_information import side_uses
from links.layers.slot_hop import DRAWS, SNRS_DB, SlotHop, at_snr, word_error_rates
from links.layers.slot_quantiser import SlotQuantiser, spread
from links.layers.splitter import StreamSplitter
from semantic.networks.residual import ResidualQuantiser
from semantic.quantisers import straight_through

_BEST_SNR_DB = 20.0  # about what quantising leaves
_BOOK_SNRS_DB = np.array([5, 10, 16], np.float32)  # where ESC-MVQ moves on to its next codebook


class GeometricCoder:
    """Analog symbols and their side information, spread over the slots and rounded to them."""

    def __init__(self, hop: SlotHop, transmitter: Transmitter, receiver: Receiver) -> None:
        self._hop, self._transmitter, self._receiver = hop, transmitter, receiver
        self.quantiser = SlotQuantiser(hop.layer)

    def _estimate(self, values: Any, snr_db: Any, seed: Any) -> tuple[Any, Any]:
        return self.quantiser.expected(*self._hop.carry(self.quantiser.bits(values), snr_db, seed, self.quantiser.gain))

    @functools.cached_property
    def snrs_db(self) -> np.ndarray:
        """What each of `SNRS_DB` leaves of an analog symbol's."""
        values = (
            np.random.default_rng(0).normal(0, 0.5**0.5, (DRAWS, 64, self._hop.mapper.active, 2)).astype(np.float32)
        )
        errors = np.array([np.mean(self._estimate(values, snr_db, seed=0)[1]) for snr_db in SNRS_DB[:, None]])
        return 10 * np.log10(np.maximum(1 / errors - 1, 0.01))

    def slots(self, slots: Any, positions: Any) -> Any:
        return slots

    def carry(self, latent: Any, slots: Any, settings: Any, seed: Any, training: bool | None) -> tuple[Any, Any]:
        (batch, height, width, _), active = ops.shape(latent), self._hop.mapper.active
        room, whole = slots * active, height * width * (latent.shape[-1] // 2)
        uses = ops.minimum(room, whole * 9 // 8)
        side = side_uses(ops.minimum(room, whole), settings.snr_db)
        uses = ops.minimum(uses, whole + side)
        sent = self._transmitter.pack(latent, uses - side, uses)
        symbols, length = with_side(sent), ops.max(slots) * active

        def resized(values: Any, length: Any) -> Any:
            return ops.pad(values, ((0, 0), (0, ops.maximum(length - ops.shape(values)[1], 0)), (0, 0)))[:, :length]

        # With more room than symbols, spreading gives each of them more energy.
        gain = ops.sqrt(ops.cast(room, "float32") / ops.cast(uses, "float32"))[:, None, None]
        values = spread(resized(ops.stop_gradient(symbols), length) * gain, room)
        mean, variance = self._estimate(ops.reshape(values, (batch, -1, active, 2)), settings.hop_snr_db[:, 0], seed)
        mask = first(room, length)
        variance = ops.sum(ops.reshape(variance, (batch, -1)) * mask, axis=1) / ops.sum(mask, axis=1)
        kept = ops.maximum(1 - variance, 1e-3)[:, None, None]  # a posterior mean is shrunk by this
        estimate = spread(ops.reshape(mean, (batch, -1, 2)), room, back=True) / (kept * gain)
        estimate = straight_through(symbols, resized(estimate, ops.shape(symbols)[1]))
        noise = variance[:, None] / (kept * gain**2)[..., 0] + ops.zeros_like(symbols[..., 0])
        received = heard(estimate, noise, sent.payload_uses, uses)
        received = received._replace(side=straight_through(sent.side, received.side))
        return self._receiver.unpack(received, (height, width, latent.shape[-1]))


class ResidualCoder:
    """Adapter → residual quantiser → stream splitter → ML detection → dequantiser, as `scheme` varies them."""

    def __init__(
        self, hop: SlotHop, quantiser: ResidualQuantiser, scheme: str, safer: str | None, corrupt_step: int | None
    ) -> None:
        self._hop, self._quantiser, self._scheme, self._safer, self._corrupt_step = (
            hop,
            quantiser,
            scheme,
            safer,
            corrupt_step,
        )
        index_bits, word_bits = hop.mapper.index_bits, quantiser.codewords.bit_length() - 1
        self.splitter = StreamSplitter(
            quantiser.steps,
            word_bits,
            index_bits,
            hop.mapper.bits_per_slot - index_bits,
            scheme not in ("ssc-no-split", "moc-rvq"),
        )

    @functools.cached_property
    def index_is_safer(self) -> np.ndarray:
        """At each of `SNRS_DB`, by simulation. Where neither stream erred, the last finding holds."""
        if self._safer:
            return np.full(len(SNRS_DB), self._safer == "index")
        index, symbol = word_error_rates(self._hop.air, self._hop.mapper.modulation, self.splitter.word_bits)
        decided = np.maximum.accumulate(np.where(index != symbol, np.arange(len(SNRS_DB)), 0))
        return (index < symbol)[decided]

    @functools.cached_property
    def snrs_db(self) -> np.ndarray:
        """About what each of `SNRS_DB` leaves of the latent's: one scale for every modulation and antenna."""
        shares = np.array([self.splitter.index_bits, self.splitter.symbol_bits]) / self._hop.mapper.bits_per_slot
        return -10 * np.log10(
            10 ** (-_BEST_SNR_DB / 10) + shares @ word_error_rates(self._hop.air, self._hop.mapper.modulation, 4)
        )

    def _channels(self, slots: Any, positions: Any) -> Any:
        bits = positions * self.splitter.steps * self.splitter.word_bits
        # `slots` was rounded down, and the lack of a part of one must not cost a whole channel.
        return ops.minimum(((slots + 1) * self._hop.mapper.bits_per_slot - 1) // bits, self._quantiser.channels)

    def slots(self, slots: Any, positions: Any) -> Any:
        """Those that whole channels of the latent fill. A picture too small for one gets one."""
        return self.splitter.slots(ops.maximum(self._channels(slots, positions), 1) * positions)

    def channels(self, slots: Any, positions: Any) -> Any:
        return ops.maximum(self._channels(slots, positions), 1)

    def _book(self, snr_db: Any) -> Any:
        by_snr = ops.sum(ops.cast(snr_db[:, None] > _BOOK_SNRS_DB, "int32"), axis=1, keepdims=True)
        channel = np.arange(self._quantiser.channels, dtype=np.int32)
        return by_snr + 0 * channel if self._scheme == "esc-mvq" else 0 * by_snr + channel % self._quantiser.books

    def carry(self, latent: Any, slots: Any, settings: Any, seed: Any, training: bool | None) -> tuple[Any, Any]:
        quantiser, (batch, height, width, _), snr_db = self._quantiser, ops.shape(latent), settings.hop_snr_db[:, 0]
        positions, depth = height * width, quantiser.channels
        channels = self.channels(slots, positions)
        sent, book, order = first(channels, depth), self._book(settings.snr_db), ops.argsort(scatter_keys(positions))
        values = ops.take(ops.reshape(latent[..., :depth], (batch, positions, depth)), order, axis=1)
        vectors, indices = quantiser(values, sent, book, training=training)

        layout = channels * positions, at_snr(self.index_is_safer, snr_db) >= 0.5
        by_channel = ops.reshape(ops.swapaxes(indices, 1, 2), (batch, -1, quantiser.steps))
        hard, llr = self._hop.detect(self.splitter.split(by_channel, *layout), snr_db, seed)
        soft = self._scheme == "ssc-posterior"
        merged = self.splitter.merge(llr if soft else 2 * hard - 1, depth * positions, *layout)
        merged = ops.swapaxes(ops.reshape(merged, (batch, depth, positions, *merged.shape[2:])), 1, 2)
        if self._corrupt_step:
            merged = merged * self._corruption(positions, depth)

        if soft:
            received, variance = quantiser.expected(merged)
            # The decoder expects an unbiased latent, and a posterior mean is shrunk by this, in each channel.
            power = ops.mean(received**2, axis=(1, 3))[:, None]
            kept = ops.maximum(power / (power + ops.mean(variance, axis=1, keepdims=True) + 1e-9), 0.2)
            received, variance = received / kept[..., None], variance / kept
            noise = ops.sum(variance * sent[:, None], axis=-1, keepdims=True) / ops.sum(sent, axis=1)[:, None, None]
            noise = (
                ops.stop_gradient(noise) / quantiser.size + ops.power(10.0, -settings.snr_db / 10)[:, None, None] / 2
            )
        else:
            received = quantiser.look_up(self.splitter.indices(merged), book)
            noise = ops.power(10.0, -settings.snr_db / 10)[:, None, None] + ops.zeros_like(values[..., :1])
        precision = ops.exp(quantiser.log_trust) / noise * sent[:, None, ::2]

        def as_latent(values: Any, channels: int) -> Any:
            values = ops.pad(
                ops.take(values, ops.argsort(order), axis=1), ((0, 0), (0, 0), (0, channels - values.shape[-1]))
            )
            return ops.reshape(values, (batch, height, width, channels))

        restored = quantiser.restore(vectors, received, sent)
        return as_latent(restored, latent.shape[-1]), as_latent(precision, latent.shape[-1] // 2)

    def _corruption(self, positions: Any, depth: int) -> Any:
        """Signs that make every index of one step another, at random."""
        steps, bits = self.splitter.steps, self.splitter.word_bits
        wrong = 1 + ops.right_shift(scatter_keys(positions * depth), 8) % (2**bits - 1)
        flips = ops.right_shift(ops.reshape(wrong, (positions, depth, 1, 1)), np.arange(bits, dtype=np.int32)) % 2
        return 1 - 2 * ops.cast(flips, "float32") * (np.arange(1, steps + 1) == self._corrupt_step)[:, None]
