"""Random bits through a code, a modulation and a channel."""

import math
from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike

import phy
from links.bit_link import MAX_BLOCK_SAMPLES, BitLink
from links.coded_references import references
from links.sweepable import Point, Rate, Reference

# Raise this when a change alters what a seed produces in distribution, so that old runs are not extended.
REVISION = 1
# About a millisecond of work: long beside Python's overhead, and small enough for the last-level cache.
_BATCH_BITS = 2**20


@final
class Coded(BitLink):
    """A block of bits, encoded, sent through its own draw of the channel, and decoded.

    `code` is a `phy.Code`, a `phy.Payload` or None. `modulation` is a name, a list of points or a
    `phy.Modulation`. `channel` is a `phy.Channel` or a Sionna channel model, and AWGN by default. See `phy.Air`
    for `ofdm`, `csi`, `csi_error_db` and `interferer`, and `phy.Codec` for `demapping`.

    >>> link = Coded(phy.LDPC(512, 1024), "16qam")
    >>> link.trial(link.point(ebn0_db=6), seed=1, size=3)["bit_errors"]
    array([0, 0, 0])
    """

    def __init__(
        self,
        code: Any = None,
        modulation: Any = "qpsk",
        channel: Any = None,
        *,
        ofdm: Any = None,
        csi: str = "perfect",
        csi_error_db: float | None = None,
        interferer: phy.Interferer | None = None,
        demapping: str | None = None,
    ) -> None:
        code, modulation = phy.Uncoded() if code is None else code, phy.Modulation.of(modulation)
        self.codec: phy.Codec | phy.PayloadCodec
        if isinstance(code, phy.Code):
            self.codec = phy.Codec(code, modulation, demapping)
        elif isinstance(code, phy.Payload):
            self.codec = phy.PayloadCodec(code, modulation, demapping or "exact")
        else:
            raise TypeError(f"code must be None or a code from phy, such as phy.LDPC(2304, 4608); got {code!r}")
        self.air = phy.Air(
            phy.AWGN() if channel is None else channel,
            ofdm=ofdm,
            csi=csi,
            csi_error_db=csi_error_db,
            interferer=interferer,
        )
        if self.codec.symbols * self.air.channel.rx_antennas > MAX_BLOCK_SAMPLES:
            raise ValueError(f"a block's symbols times the receive antennas must not exceed {MAX_BLOCK_SAMPLES}")

    def __str__(self) -> str:
        unusual = self.codec.demapping != ("max-log" if isinstance(self.codec.code, phy.Uncoded) else "exact")
        return f"{self.codec.code}, {self.codec.modulation}{f' {self.codec.demapping}' * unusual}, {self.air}"

    def describe(self) -> dict[str, Any]:
        return {"type": "Coded", "revision": REVISION, "codec": self.codec.describe(), "air": self.air.describe()}

    @property
    def snr_minus_ebn0_db(self) -> float:
        return 10 * math.log10(self.codec.k / self.codec.symbols / self.air.overhead)

    @property
    def rates(self) -> Sequence[Rate]:
        k, m = self.codec.k, self.codec.modulation.bits_per_symbol
        uncoded, memoryless = isinstance(self.codec.code, phy.Uncoded), self.air.memoryless
        burst = min(m, k) if uncoded and memoryless else k
        return (
            Rate("bler", "block_errors", "blocks", 1, burst=1),
            Rate("ber", "bit_errors", "bits", k, burst, rare_bursts=uncoded and not memoryless),
        )

    @property
    def snapshots(self) -> float:
        return self.air.channel.snapshots

    @property
    def batch_size(self) -> int:
        return max(1, _BATCH_BITS // max(self.codec.code.n, 2 * self.air.workload(self.codec.symbols)))

    def references(self, points: Sequence[Point]) -> Sequence[Reference]:
        return references(self.codec, self.air, [point["snr_db"] for point in points], self.reference)

    def send(self, bits: ArrayLike, *, snr_db: float, seed: Any) -> np.ndarray:
        """Your own bits (..., k) through the link: what the receiver decodes."""
        if self.air.adds_noise_only and isinstance(self.codec, phy.Codec):
            return self.codec.over_awgn(bits, self.air.noise_variance(snr_db), seed=seed)
        return self.codec.decode(*self.air.send(self.codec.encode(bits), snr_db=snr_db, seed=seed))

    def trial(self, point: Point, seed: Any, size: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(seed)
        bits = phy.random_bits((size, self.codec.k), seed=rng)
        errors = phy.count_bit_errors(bits, self.send(bits, snr_db=point["snr_db"], seed=rng))
        return {"block_errors": np.sign(errors), "bit_errors": errors}
