"""From sent symbols to equalised ones."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from phy.air import subcarriers, waveform
from phy.air.interferer import Interferer
from phy.air.observation import Observation
from phy.air.statistics import Impairments, measure
from phy.channels.base import Channel
from phy.channels.flat import AWGN
from phy.checks import SNR_LIMIT_DB, as_rows, check_choice, check_number, settle
from phy.description import Described, optional_field
from phy.kernels.fading import add_faded, combine, mix
from phy.kernels.lanes import FLOAT_LANES
from phy.ofdm import OFDM, Allocation
from phy.randomness import Seed, add_noise, complex_normal

CSI = ("perfect", "ls", "noisy")
# Up to this Doppler, as a share of the subcarrier spacing, interference is modelled as Gaussian noise.
FREQUENCY_DOMAIN_DOPPLER = 0.02


class Equalised(NamedTuple):
    symbols: np.ndarray  # complex64 (..., s): received over the receiver's gain
    noise_variance: np.ndarray  # float32, as the receiver reckons it; broadcasts against `symbols`


@dataclass(frozen=True)
class Air(Described):
    """A channel, noise, channel estimation and maximum-ratio combining. Each block gets its own draw.

    `csi` is "perfect", "ls" (least squares at the pilots, linear in time) or "noisy" (the true gain plus
    independent Gaussian error of power `csi_error_db`). Without `ofdm`, the default grid is used if the channel
    has several paths or a Doppler shift, or if pilots are needed; otherwise symbols are sent one by one.
    A recorded channel narrows that grid to its band. Each antenna hears an `interferer` from a moment of its own.

    Dividing by a noisy estimate, as Sionna does, shrinks the symbols on average. `unbiased` undoes that, which
    analog symbols need.

    On a grid with domain "auto", the waveform is simulated sample by sample when Doppler exceeds 2% of the
    spacing or a path outlasts the prefix.

    >>> import phy
    >>> symbols, variance = Air(phy.Rayleigh(rx_antennas=2)).send(np.ones((5, 100)), snr_db=10, seed=1)
    >>> symbols.shape, variance.shape
    ((5, 100), (5, 100))
    """

    channel: Any = AWGN()
    _: KW_ONLY
    ofdm: OFDM | None = None
    csi: str = "perfect"
    csi_error_db: float | None = None
    unbiased: bool = False
    interferer: Interferer | None = optional_field()

    def __post_init__(self) -> None:
        check_choice("csi", self.csi, CSI)
        if (self.csi == "noisy") != (self.csi_error_db is not None):
            raise ValueError('csi "noisy" and csi_error_db go together: give both or neither')
        if self.csi == "noisy":
            check_number("csi_error_db", self.csi_error_db, -SNR_LIMIT_DB, 30)
        if not isinstance(self.channel, Channel):
            from phy.channels.sionna_model import SionnaChannel

            settle(self, channel=SionnaChannel(self.channel))
        if not isinstance(self.interferer, Interferer | None):
            raise TypeError(f"interferer must be a phy.Interferer; got {type(self.interferer).__name__}")
        if self.ofdm is None and (
            self.channel.multipath or self.channel.doppler_hz or self.csi == "ls" or self.interferer
        ):
            settle(self, ofdm=OFDM.within(self.channel.band_hz))
        if self.ofdm is None:
            return
        if not isinstance(self.ofdm, OFDM):
            raise TypeError(f"ofdm must be a phy.OFDM; OFDM.from_sionna converts a ResourceGrid. Got {self.ofdm!r}")
        if self.ofdm.bandwidth_hz > self.channel.band_hz * (1 + 1e-9):
            raise ValueError(
                f"the grid is {self.ofdm.bandwidth_hz / 1e6:g} MHz wide, and the channel was recorded over "
                f"{self.channel.band_hz / 1e6:.4g} MHz; lower --resource-blocks or --spacing-hz"
            )
        if self.interferer:
            self.interferer.cells(self.ofdm)
        if self.fades_fast:
            raise ValueError(
                "fast fading changes with every symbol, which OFDM and pilots cannot follow; use block fading"
            )
        if self.csi == "ls" and not self.ofdm.pilot_symbols:
            raise ValueError('csi "ls" needs at least one pilot symbol')
        if self.ofdm.domain == "frequency" and self._needs_waveform:
            raise ValueError(
                "the frequency domain would understate the interference: Doppler exceeds 2% of the subcarrier "
                'spacing, or a path outlasts the prefix; use domain "auto"'
            )
        self._impairments  # noqa: B018  (a channel that does not fit the grid is refused now)

    def __str__(self) -> str:
        channel, grid = self.channel, self.ofdm
        details = {
            "OFDM": grid == OFDM() and not channel.multipath,
            f"OFDM {grid and grid.subcarriers}×{grid and grid.spacing_hz / 1e3} kHz": grid not in (None, OFDM()),
            f"{channel.rx_antennas} antennas": channel.rx_antennas > 1,
            f"{channel.doppler_hz:g} Hz Doppler": channel.doppler_hz,
            f"interferer at {self.interferer and self.interferer.sir_db} dB SIR": self.interferer,
            "LS CSI": self.csi == "ls",
            f"CSI error {self.csi_error_db} dB": self.csi == "noisy",
        }
        return ", ".join([str(channel), *(text for text, shown in details.items() if shown)])

    @property
    def overhead(self) -> float:
        """Energy sent per unit of energy in the data symbols."""
        return 1.0 if self.ofdm is None else self.ofdm.overhead

    @property
    def memoryless(self) -> bool:
        """Whether the symbols of a block are disturbed independently."""
        return bool(self.ofdm is None and self.channel.memoryless and (self.fades_fast or self.csi == "perfect"))

    @cached_property
    def adds_noise_only(self) -> bool:
        return bool(self.channel == AWGN() and self.ofdm is None and self.csi == "perfect")

    @property
    def fades_fast(self) -> bool:
        return bool(self.channel.memoryless and not isinstance(self.channel, AWGN))

    @property
    def in_time_domain(self) -> bool:
        return self.ofdm is not None and (self.ofdm.domain == "time" or self._needs_waveform)

    @property
    def _needs_waveform(self) -> bool:
        assert self.ofdm is not None
        doppler_hz = abs(self.channel.doppler_hz) + self.channel.max_doppler_hz
        return bool(doppler_hz > FREQUENCY_DOMAIN_DOPPLER * self.ofdm.spacing_hz or self._impairments.outlasts_prefix)

    @cached_property
    def _impairments(self) -> Impairments:
        assert self.ofdm is not None
        return measure(self.channel, self.ofdm)

    @property
    def leakage(self) -> float:
        """Interference that fades with the signal, relative to it."""
        return 0.0 if self.ofdm is None else self._impairments.leakage

    @property
    def interference(self) -> float:
        """Interference that does not, as power at each antenna."""
        return 0.0 if self.ofdm is None else self._impairments.interference

    @property
    def estimation_error(self) -> tuple[np.ndarray, np.ndarray]:
        """(a, b) for each data symbol of a slot: least squares errs by a · noise variance + b."""
        assert self.ofdm is not None
        # Sionna's estimator leaves out b, the interpolation error, which dominates at high SNR.
        return (self.ofdm.interpolation**2).sum(axis=1), self._impairments.estimation_error

    @staticmethod
    def noise_variance(snr_db: float) -> float:
        check_number("snr_db", snr_db, -SNR_LIMIT_DB, SNR_LIMIT_DB)
        return float(10 ** (-snr_db / 10))

    def workload(self, symbols: int) -> int:
        """Roughly what a block costs in time and memory, counted in symbols sent over AWGN."""
        if self.ofdm is not None:
            rows = self.ofdm.allocate(symbols).slots * self.ofdm.symbols
            symbols = max(symbols, rows * (self.ofdm.fft_size // 2 if self.in_time_domain else FLOAT_LANES))
        return int(symbols * self.channel.rx_antennas)

    def send(self, symbols: ArrayLike, *, snr_db: float, seed: Seed) -> Equalised:
        """Blocks of unit-energy symbols (..., s), at Es/N0 = `snr_db` on each receive antenna."""
        rows, batch = as_rows("symbols", symbols, np.complex64)
        if not rows.size:
            raise ValueError("there are no symbols to send")
        noise_variance, rng = self.noise_variance(snr_db), np.random.default_rng(seed)
        if self.adds_noise_only:
            noisy = add_noise(rows, noise_variance, seed=rng)
            return Equalised(noisy.reshape(*batch, -1), np.array(noise_variance, np.float32))

        allocation = None if self.ofdm is None else self.ofdm.allocate(rows.shape[1])
        observation = self._observe(rows, allocation, noise_variance, rng)
        if self.interferer and allocation:
            self._interfere(observation, allocation, rng)
            noise_variance += self.interferer.power
        gains, gain_error = self._estimate(observation, allocation, noise_variance, rng)
        if self.unbiased and self.csi != "perfect":
            gains, gain_error = (gains / np.asarray(1 + gain_error, np.float32)), gain_error / (1 + gain_error)
        disturbance = np.broadcast_to(
            noise_variance + self.interference + gain_error, np.shape(gain_error) or rows.shape[1]
        ).astype(np.float32)
        equalised, variance = np.empty_like(rows), np.empty(rows.shape, np.float32)
        combine(observation.received, gains, disturbance, np.float32(self.leakage), equalised, variance)
        return Equalised(equalised.reshape(*batch, -1), variance.reshape(*batch, -1))

    def _observe(
        self, symbols: np.ndarray, allocation: Allocation | None, variance: float, rng: np.random.Generator
    ) -> Observation:
        if self.ofdm is None or allocation is None:
            varies = self.fades_fast
            gains = self.channel.draw(len(symbols), np.arange(symbols.shape[1] if varies else 1), seed=rng).gains[
                :, :, 0
            ]
            gains = np.ascontiguousarray(gains if varies else gains[..., 0])
            received = complex_normal((len(symbols), self.channel.rx_antennas, symbols.shape[1]), variance, seed=rng)
            add_faded(symbols, gains, received)
            return Observation(received, gains)
        link, with_pilots = (symbols, self.channel, self.ofdm, allocation), self.csi == "ls"
        if self.in_time_domain:
            return waveform.observe(*link, noise_variance=variance, rng=rng)
        return subcarriers.observe(
            *link,
            noise_variance=variance,
            interference=self.leakage + self.interference,
            with_pilots=with_pilots,
            rng=rng,
        )

    def _interfere(self, observation: Observation, allocation: Allocation, rng: np.random.Generator) -> None:
        assert self.interferer and self.ofdm
        cells, (received, _, pilots) = self.interferer.cells(self.ofdm), observation
        starts = rng.integers(len(cells), size=(*received.shape[:2], 1))

        def added(rows: np.ndarray) -> np.ndarray:
            return cells[(starts + rows)[..., None] % len(cells), allocation.columns]

        received += added(allocation.data_rows).reshape(*received.shape[:2], -1)[..., : received.shape[2]]
        if pilots is not None:
            known = np.tile(self.ofdm.pilots[:, allocation.columns], (allocation.slots, 1))
            pilots += added(allocation.pilot_rows) * known.conj()

    def _estimate(
        self, observation: Observation, allocation: Allocation | None, variance: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, Any]:
        """The receiver's gains, and the variance of their error: one number, or one for each symbol."""
        if self.csi_error_db is not None:
            error = 10 ** (self.csi_error_db / 10)
            return add_noise(observation.gains, error, seed=rng), error
        if self.csi == "perfect":
            return observation.gains, 0.0
        assert self.ofdm and allocation and observation.pilots is not None
        weights, (blocks, antennas, _, columns) = self.ofdm.interpolation, observation.pilots.shape
        by_slot = observation.pilots.reshape(blocks * antennas, allocation.slots, -1, columns)
        gains = mix(weights[None, None], by_slot).reshape(blocks, antennas, -1)
        per_noise, floor = self.estimation_error
        return gains, np.tile(per_noise * variance + floor, allocation.slots).repeat(columns)
