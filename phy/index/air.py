"""From index-modulated slots to what the detector takes, over ports or over subcarriers."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, final

import numpy as np

from phy.air.air import Air, Equalised
from phy.channels.flat import Rayleigh
from phy.checks import check_number, settle, whole
from phy.description import Described
from phy.index.channels import GeometricPorts, IndependentPorts, PortChannel
from phy.index.modulation import MAX_CARRIERS, IndexModulation, Slots, first_last
from phy.index.selection import check_selection, select_ports, take_ports
from phy.kernels.build import contiguous
from phy.kernels.ports import send_slots
from phy.modulation import Modulation
from phy.ofdm import OFDM
from phy.randomness import Seed, add_noise, complex_normal

_FEW_SLOTS = 6  # below this, a draw for each slot fills the vectors better


class IndexAir(Described, ABC):
    """A way to send index modulation. Each block of slots gets its own draw of the channel."""

    @abstractmethod
    def mapper(self, modulation: Any) -> IndexModulation: ...

    @abstractmethod
    def send(self, slots: Slots, modulation: Any, *, snr_db: float, seed: Seed, gain: float = 1) -> Equalised:
        """Slots (blocks, count) to symbols and variances (blocks, count, carriers), for `mapper(modulation)`.

        The symbols, but not the pilots, are sent `gain` times as large, and are returned so.
        """

    @abstractmethod
    def without_index(self, modulation: Any) -> tuple[IndexAir, Modulation]:
        """The baseline: no index bits, and a larger modulation that keeps the spectral efficiency."""

    @abstractmethod
    def grams(self, count: int, *, seed: Seed) -> np.ndarray:
        """HᴴH (count, carriers, carriers) of independent slots, at unit noise, for a transmitter's usual choice."""

    @property
    def uses(self) -> int:
        """Channel uses in a slot."""
        return 1

    @abstractmethod
    def overhead(self, slots: int) -> float:
        """Energy sent per unit of energy in a block of that many slots."""

    @abstractmethod
    def workload(self, slots: int) -> int:
        """As `Air.workload`, and the same for the baseline, so that the two are batched alike and share their draws."""

    @property
    def gram_workload(self) -> int:
        """Of one draw of `grams`."""
        return self.workload(1)

    @property
    def memoryless(self) -> bool:
        """Whether the slots of a block fail independently."""
        return False

    @property
    @abstractmethod
    def ideal(self) -> bool:
        """Whether the receiver knows the channel, and only noise disturbs it."""

    @property
    def snapshots(self) -> float:
        return math.inf


def _check_error(name: str, value: Any) -> None:
    check_number(name, value, 0, 1)


@final
@dataclass(frozen=True)
class PortAir(IndexAir):
    """The transmitter selects `active` ports, and sends each slot from one of them: y = hᵢ·s + n.

    With a CSI error ε, that end sees √(1 − ε²)·H + ε·ΔH, where ΔH is another draw of the channel. With `pilots`,
    each port sends that many at the start of a block, and both ends use the least-squares estimate.
    """

    channel: PortChannel = GeometricPorts()
    _: KW_ONLY
    active: int = 4
    selection: str = "exhaustive"
    csi_error_tx: float = 0.0
    csi_error_rx: float = 0.0
    pilots: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.channel, PortChannel):
            raise TypeError(f"channel must be phy.GeometricPorts, JakesPorts or IndependentPorts; got {self.channel!r}")
        settle(
            self,
            active=whole("active", self.active, 1, self.channel.ports),
            pilots=whole("pilots", self.pilots, 0, 10**6),
        )
        if self.active.bit_count() != 1 or self.active > MAX_CARRIERS:
            raise ValueError(
                f"the ports that are active must number a power of two up to {MAX_CARRIERS}; got {self.active}"
            )
        check_selection(self.selection, self.channel.ports, self.active)
        _check_error("csi_error_tx", self.csi_error_tx)
        _check_error("csi_error_rx", self.csi_error_rx)
        if self.csi_error_tx and (self.selection == "fixed" or self.active == self.channel.ports):
            raise ValueError("csi_error_tx does not apply where no ports are selected; leave it out")
        if self.pilots and (self.csi_error_tx or self.csi_error_rx):
            raise ValueError("give CSI errors or pilots, not both")

    def __str__(self) -> str:
        scheme = "no IM" if self.active == 1 else "SM" if isinstance(self.channel, IndependentPorts) else "FA-IM"
        details = {
            f"{self.active} {self.selection}".removesuffix(" exhaustive") + " active": self.active < self.channel.ports,
            f"{self.channel.rx_antennas} receiving": True,
            f"transmitter CSI error {self.csi_error_tx:g}": self.csi_error_tx,
            f"receiver CSI error {self.csi_error_rx:g}": self.csi_error_rx,
            f"{self.pilots} pilot{'s' * (self.pilots > 1)} a port": self.pilots,
        }
        return ", ".join([scheme, str(self.channel), *(text for text, shown in details.items() if shown)])

    def mapper(self, modulation: Any) -> IndexModulation:
        return _mapper(Modulation.of(modulation), self.active, 1)

    def without_index(self, modulation: Any) -> tuple[PortAir, Modulation]:
        """The strongest port; or the first, if the transmitter selects nothing and so needs no CSI."""
        plain_sm = isinstance(self.channel, IndependentPorts) and self.active == self.channel.ports
        chooses = self.selection != "fixed" and not plain_sm
        return replace(self, active=1, selection="strongest" if chooses else "fixed"), self.mapper(
            modulation
        ).plain_modulation()

    def overhead(self, slots: int) -> float:
        return 1 + self.pilots * (self.active if self.selection == "fixed" else self.channel.ports) / slots

    def workload(self, slots: int) -> int:
        drawing = self.channel.ports * self.channel.rx_antennas * -(-getattr(self.channel, "paths", 1) // 16)
        return slots * (self.channel.rx_antennas + 4) + drawing

    @property
    def gram_workload(self) -> int:
        sets = math.comb(self.channel.ports, self.active) if self.selection == "exhaustive" else 0
        return self.workload(1) + sets // 16 + self.active**2

    @property
    def ideal(self) -> bool:
        return not (self.csi_error_rx or self.pilots)

    def draw(self, count: int, *, snr_db: float, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
        """The selected ports' channel (count, antennas, active), and what the receiver takes it to be."""
        # Each part has its own generator, so that links that differ in CSI or selection see the same channels.
        own, at_tx, at_rx = np.random.default_rng(seed).spawn(3)
        channels = believed = self.channel.draw(count, seed=own)
        if self.pilots:
            believed = add_noise(channels.T, Air.noise_variance(snr_db) / self.pilots, seed=at_tx).T
        elif self.csi_error_tx:
            believed = _blurred(channels, self.channel.draw(count, seed=at_tx), self.csi_error_tx)
        chosen = select_ports(believed, self.active, self.selection)
        gains = take_ports(channels, chosen)
        if self.csi_error_rx:
            return gains, _blurred(gains, take_ports(self.channel.draw(count, seed=at_rx), chosen), self.csi_error_rx)
        return gains, take_ports(believed, chosen) if self.pilots else gains

    def disturbance(self, noise_variance: Any) -> Any:
        """What the receiver allows for at each antenna: the noise, and its mean error in the gain."""
        if self.pilots:
            return noise_variance * (1 + 1 / self.pilots)
        return noise_variance + 2 - 2 * math.sqrt(1 - self.csi_error_rx**2) if self.csi_error_rx else noise_variance

    def send(self, slots: Slots, modulation: Any, *, snr_db: float, seed: Seed, gain: float = 1) -> Equalised:
        rng, noise_variance, (blocks, count) = np.random.default_rng(seed), Air.noise_variance(snr_db), _shape(slots)
        gains, known = (matrices.T for matrices in self.draw(blocks, snr_db=snr_db, seed=rng))
        if 1 < count < _FEW_SLOTS:
            gains, known = gains.repeat(count, axis=2), known.repeat(count, axis=2)
        symbols = (gain * Modulation.of(modulation).points).astype(np.complex64).take(slots.labels.reshape(-1))
        received = complex_normal((self.channel.rx_antennas, blocks * count), noise_variance, seed=rng)
        combined, variance = (np.empty((self.active, blocks * count), dtype) for dtype in (np.complex64, np.float32))
        pattern, disturbance = (
            contiguous(slots.pattern, np.uint16).reshape(-1),
            np.float32(self.disturbance(noise_variance)),
        )
        send_slots(pattern, symbols, gains, contiguous(known, np.complex64), disturbance, received, combined, variance)
        return Equalised(first_last(combined, (blocks, count)), first_last(variance, (blocks, count)))

    def grams(self, count: int, *, seed: Seed) -> np.ndarray:
        gains = replace(self, pilots=0, csi_error_rx=0).draw(count, snr_db=0, seed=seed)[0].T
        return np.array([(row.conj() * gains).sum(axis=1) for row in gains]).transpose(2, 0, 1)


@final
@dataclass(frozen=True)
class SubcarrierAir(IndexAir):
    """OFDM-IM: `active` of each group of `subcarriers` are on, and share the energy of all of them.

    A group's subcarriers are spread evenly over the block's band. `air` is a `phy.Air`, by default with independent
    Rayleigh fading on every subcarrier. With `csi_error_rx` ε, the receiver sees √(1 − ε²)·h + ε·CN(0, 1).
    """

    air: Air = Air(Rayleigh())
    _: KW_ONLY
    subcarriers: int = 4
    active: int = 2
    csi_error_rx: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.air, Air):
            settle(self, air=Air(self.air))
        shape = IndexModulation("bpsk", self.subcarriers, self.active)
        settle(self, subcarriers=shape.carriers, active=shape.active)
        whole(
            "a group's subcarriers", self.subcarriers, 1, self.air.ofdm.subcarriers if self.air.ofdm else MAX_CARRIERS
        )
        check_number("csi_error_rx", self.csi_error_rx, 0, 0.999)
        if self.csi_error_rx and self.air.csi != "perfect":
            raise ValueError(f'give csi_error_rx or csi "{self.air.csi}", not both')

    def __str__(self) -> str:
        scheme = "no IM" if self.active == self.subcarriers else f"OFDM-IM {self.active} of {self.subcarriers}"
        return f"{scheme}, {self.air}" + f", receiver CSI error {self.csi_error_rx:g}" * bool(self.csi_error_rx)

    def mapper(self, modulation: Any) -> IndexModulation:
        return _mapper(Modulation.of(modulation), self.subcarriers, self.active)

    def without_index(self, modulation: Any) -> tuple[SubcarrierAir, Modulation]:
        return replace(self, active=self.subcarriers), self.mapper(modulation).plain_modulation(self.subcarriers)

    @property
    def uses(self) -> int:
        return self.subcarriers

    def overhead(self, slots: int) -> float:
        return self.air.overhead

    def workload(self, slots: int) -> int:
        return 3 * self.air.workload(max(slots, 12 if self.air.ofdm else 1) * self.subcarriers)

    @property
    def ideal(self) -> bool:
        air = self.air
        return (
            not (self.csi_error_rx or air.interferer) and air.csi == "perfect" and air.leakage + air.interference < 1e-5
        )

    @property
    def snapshots(self) -> float:
        return self.air.channel.snapshots

    @property
    def memoryless(self) -> bool:
        return self.air.memoryless

    @property
    def boost(self) -> float:
        """Of an active subcarrier's amplitude."""
        return math.sqrt(self.subcarriers / self.active)

    @functools.cached_property
    def receiver(self) -> tuple[Air, float]:
        """An `Air` that has the CSI error, and the factor that turns what it equalises into the mapper's scale."""
        if not self.csi_error_rx:
            return self.air, 1 / self.boost
        kept = 1 - self.csi_error_rx**2
        noisy = replace(self.air, csi="noisy", csi_error_db=max(-150, 10 * math.log10(self.csi_error_rx**2 / kept)))
        return noisy, 1 / (self.boost * math.sqrt(kept))

    def _through(self, air: Air, cells: np.ndarray, snr_db: float, seed: Seed) -> list[np.ndarray]:
        blocks, count, _ = cells.shape
        # Filled up to whole subcarriers of a slot, or a group would lie along one of them.
        rows = 1 if self.air.ofdm is None else len(self.air.ofdm.data_symbols)
        cells = cells.take(np.arange(count + -count % rows), axis=1, mode="wrap") if count % rows else cells
        order, inverse = _interleaver(self.air.ofdm, cells.shape[1] * self.subcarriers)
        heard = air.send(cells.mT.reshape(blocks, -1).take(inverse, axis=1), snr_db=snr_db, seed=seed)
        return [
            x.take(order, axis=1).reshape(blocks, self.subcarriers, -1).mT[:, :count]
            for x in np.broadcast_arrays(*heard)
        ]

    def send(self, slots: Slots, modulation: Any, *, snr_db: float, seed: Seed, gain: float = 1) -> Equalised:
        _shape(slots)
        air, scale = self.receiver
        symbols, variance = self._through(
            air, self.mapper(modulation).symbols(slots) * (gain * self.boost), snr_db, seed
        )
        return Equalised(symbols * scale, variance * scale**2)

    def grams(self, count: int, *, seed: Seed) -> np.ndarray:
        air = replace(self.air, csi="perfect", csi_error_db=None, interferer=None)
        variance = self._through(air, np.ones((count, 1, self.subcarriers), np.complex64), -30, seed)[1][:, 0]
        return (self.boost**2 * 1e3 / variance)[:, None] * np.eye(self.subcarriers, dtype=np.float32)


_mapper = functools.lru_cache(maxsize=64)(IndexModulation)


def _blurred(channels: np.ndarray, errors: np.ndarray, share: float) -> np.ndarray:
    return math.sqrt(1 - share**2) * channels + share * errors


def _shape(slots: Slots) -> tuple[int, int]:
    if slots.pattern.ndim != 2 or not slots.pattern.size:
        raise ValueError(f"slots must have shape (blocks, count); got {slots.pattern.shape}")
    return slots.pattern.shape


@functools.lru_cache(maxsize=16)
def _interleaver(grid: OFDM | None, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """A block's cells from its lowest subcarrier to its highest, and the inverse."""
    order = np.argsort(np.arange(cells) % (cells if grid is None else len(grid.allocate(cells).columns)), kind="stable")
    return order, np.argsort(order)
