"""Random bits through index modulation, with or without a code."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, final

import numpy as np

import phy
from links.bit_link import MAX_BLOCK_SAMPLES, BitLink
from links.sweepable import Point, Rate, Reference
from phy.checks import whole
from phy.index import bounds

REVISION = 1
DEFAULT_SLOTS = 500
_BATCH_WORK = 2**20
_LINE_POINTS = 61


@final
class IndexModulated(BitLink):
    """A block is one draw of the channel: `slots` slots without a code, or one codeword.

    `air` is a `phy.PortAir` (fluid antenna or spatial modulation) or a `phy.SubcarrierAir`. Index and symbol errors are
    those of the ML detector, before any decoding.

    >>> link = IndexModulated(None, "64qam", phy.PortAir(phy.GeometricPorts(), active=4))
    >>> print(link.without_index())
    uncoded, 256QAM, no IM, 10 paths, 16 ports in 2 λ, 1 strongest active, 8 receiving
    """

    def __init__(
        self, code: Any = None, modulation: Any = "qpsk", air: Any = None, *, slots: int | None = None
    ) -> None:
        self.air: phy.IndexAir = phy.PortAir() if air is None else air
        if not isinstance(self.air, phy.IndexAir):
            raise TypeError(f"air must be a phy.PortAir or a phy.SubcarrierAir; got {air!r}")
        self.mapper = self.air.mapper(modulation)
        self.codec = None if code is None else phy.SlotCodec(code, self.mapper.bits_per_slot)
        if self.codec and slots is not None:
            raise ValueError("with a code, a draw of the channel lasts one codeword; leave slots out")
        self.slots = (
            self.codec.slots if self.codec else whole("slots", DEFAULT_SLOTS if slots is None else slots, 1, 10**7)
        )
        if self.air.workload(self.slots) > 8 * MAX_BLOCK_SAMPLES:
            raise ValueError(f"a block of {self.slots} slots is too long for this many antennas and carriers")
        self.k = self.codec.code.k if self.codec else self.slots * self.mapper.bits_per_slot

    def __str__(self) -> str:
        return f"{self.codec.code if self.codec else 'uncoded'}, {self.mapper.modulation}, {self.air}"

    def describe(self) -> dict[str, Any]:
        parts = {"code": self.codec and self.codec.code, "modulation": self.mapper.modulation, "air": self.air}
        described = {name: part and part.describe() for name, part in parts.items()}
        return {"type": "IndexModulated", "revision": REVISION, **described, "slots": self.slots}

    def without_index(self) -> IndexModulated:
        """The baseline at the same spectral efficiency, on the same draws of the channel."""
        air, modulation = self.air.without_index(self.mapper.modulation)
        return IndexModulated(self.codec and self.codec.code, modulation, air, slots=None if self.codec else self.slots)

    @property
    def snr_minus_ebn0_db(self) -> float:
        return 10 * math.log10(self.k / (self.slots * self.air.uses * self.air.overhead(self.slots)))

    @property
    def snapshots(self) -> float:
        return self.air.snapshots

    @property
    def rates(self) -> Sequence[Rate]:
        def rate(name: str, errors: str, trials: str, count: int) -> Rate:
            if self.air.memoryless and not (self.codec and name == "ber"):
                return Rate(name, errors, trials, count, burst=count // self.slots)
            return Rate(name, errors, trials, count, burst=count, rare_bursts=not self.codec and self.slots > 1)

        index = [rate("index_error_rate", "index_errors", "slots", self.slots)] if self.mapper.index_bits else []
        symbols = rate("symbol_error_rate", "symbol_errors", "symbols", self.slots * self.mapper.active)
        return (
            Rate("bler", "block_errors", "blocks", 1, burst=1),
            rate("ber", "bit_errors", "bits", self.k),
            *index,
            symbols,
        )

    @property
    def batch_size(self) -> int:
        return 1 << max(1, _BATCH_WORK // self.air.workload(self.slots)).bit_length() - 1

    def references(self, points: Sequence[Point]) -> Sequence[Reference]:
        if self.mapper.bits_per_slot > bounds.MAX_SLOT_BITS:
            return ()
        snrs_db = [point["snr_db"] for point in points]
        span, lines = np.linspace(min(snrs_db), max(snrs_db), _LINE_POINTS), []
        label = f"union bound, {self.mapper.modulation} on {self.mapper.active} of {self.mapper.carriers}"
        label += "" if self.air.ideal else ", ideal receiver"
        for name, values in phy.union_bounds(self.air, self.mapper.modulation, span).items():
            if (known := np.isfinite(values)).any() and not (self.codec and name == "ber"):
                lines.append(self.reference(label, [name], span[known], values[known]))
        return lines

    def trial(self, point: Point, seed: Any, size: int) -> dict[str, np.ndarray]:
        of_bits, of_air = np.random.default_rng(seed).spawn(2)
        if self.codec:
            bits = phy.random_bits((size, self.k), seed=of_bits)
            sent = self.mapper.map(self.codec.encode(bits))
        else:
            sent = self.mapper.random((size, self.slots), seed=of_bits)
        heard = self.air.send(sent, self.mapper.modulation, snr_db=point["snr_db"], seed=of_air)
        errors = self.mapper.errors(sent, self.mapper.detect(*heard))
        if self.codec:
            errors["bit_errors"] = phy.count_bit_errors(bits, self.codec.decode(self.mapper.demap(*heard)))
        return errors | {"block_errors": np.sign(errors["bit_errors"])}
