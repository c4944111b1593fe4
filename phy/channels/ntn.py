"""The 3GPP non-terrestrial tapped delay lines, drawn by Sionna's TDL from our tables."""

import functools
import json
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from importlib import resources
from typing import Any, final

import numpy as np
from scipy.constants import speed_of_light

from phy.channels.base import Channel, Paths, rician_mgf, steering
from phy.channels.sampling import Sampler, sample_at
from phy.checks import check_choice, check_number, settle
from phy.kernels.fading import mix
from phy.randomness import Seed

PROFILES = ("A", "B", "C", "D", "A100", "C5")
DEFAULT_DELAY_SPREAD_S = 100e-9
_DIRECT_PATH_DOPPLER = 0.7  # of the maximum; TR 38.901 clause 7.7.2
_SINUSOIDS = 20  # for each tap
# Beyond this many Doppler cycles, single precision would blur the sinusoids' phases.
_SINGLE_PRECISION_CYCLES = 100


def _table_path(profile: str) -> Any:
    return resources.files("phy.channels") / "profiles" / f"NTN-TDL-{profile}.json"


@functools.cache
def _table(profile: str) -> dict[str, Any]:
    return json.loads(_table_path(profile).read_text())


@final
@dataclass(frozen=True)
class NTNTDL(Channel):
    """Profiles A to D of TR 38.811 clause 6.9.2, and A100 and C5 of TS 38.101-5 annex B.

    C, D and C5 have a direct path. A to D scale to `delay_spread_s`, 100 ns by default; the other two have
    fixed delays. Each scattered tap has the Jakes spectrum of a terminal moving at `speed_mps`.

    >>> paths = NTNTDL("D").draw(1000, [0, 1e-3], seed=1)
    >>> paths.gains.shape, (paths.delays_s[0] * 1e9).round().tolist()
    ((1000, 1, 3, 2), [0.0, 56.0, 733.0])
    """

    profile: str = "D"
    _: KW_ONLY
    delay_spread_s: float | None = None
    carrier_hz: float = 2e9
    speed_mps: float = 10.0
    multipath = True

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, profile=str(self.profile).upper())
        check_choice("profile", self.profile, PROFILES)
        check_number("carrier_hz", self.carrier_hz, 1e5, 1e13)
        check_number("speed_mps", self.speed_mps, 0, 1e5)
        if _table(self.profile)["scale_delays"]:
            if self.delay_spread_s is None:
                settle(self, delay_spread_s=DEFAULT_DELAY_SPREAD_S)
            check_number("delay_spread_s", self.delay_spread_s, 0, 1e-3)
        elif self.delay_spread_s is not None:
            raise ValueError(
                f"profile {self.profile} has fixed delays; leave delay_spread_s out, or use profile A to D"
            )

    def __str__(self) -> str:
        name = f"NTN-TDL{'-' if len(self.profile) == 1 else ''}{self.profile}"
        if self.delay_spread_s not in (None, DEFAULT_DELAY_SPREAD_S):
            name += f" {1e9 * (self.delay_spread_s or 0):g} ns"
        reference = (self.speed_mps, self.carrier_hz) == (NTNTDL.speed_mps, NTNTDL.carrier_hz)
        return name if reference else f"{name} fD={self.max_doppler_hz:.0f} Hz"

    @property
    def max_doppler_hz(self) -> float:
        return float(self.speed_mps * self.carrier_hz / speed_of_light)

    def mgf(self, s: np.ndarray) -> np.ndarray:
        return rician_mgf(s, self._powers[0], self.rx_antennas)

    @property
    def _powers(self) -> tuple[float, np.ndarray]:
        """Of the direct path, and of each tap's scatter."""
        table = _table(self.profile)
        powers = 10 ** (np.array(table["powers"]) / 10)
        return table["los"] * powers[0] / powers.sum(), powers[table["los"] :] / powers.sum()

    @property
    def _delays_s(self) -> np.ndarray:
        table = _table(self.profile)
        return np.array(table["delays"][table["los"] :]) * (
            1e-9 if self.delay_spread_s is None else self.delay_spread_s
        )

    def unending(self, *, seed: Seed) -> Callable[[np.ndarray], Paths]:
        """Sionna's sum of sinusoids, with angles and phases that are kept."""
        rng, (direct, scatter) = np.random.default_rng(seed), self._powers
        angles = 2 * np.pi / _SINUSOIDS * (np.arange(_SINUSOIDS) + rng.uniform(-0.5, 0.5, (len(scatter), _SINUSOIDS)))
        shifts = np.column_stack([np.cos(angles), np.full(len(scatter), _DIRECT_PATH_DOPPLER)]) * self.max_doppler_hz
        amplitudes = np.exp(2j * np.pi * rng.random((self.rx_antennas, *shifts.shape)))
        amplitudes[..., :-1] *= np.sqrt(scatter[:, None] / _SINUSOIDS)
        amplitudes[..., -1:] = amplitudes[0, 0, -1] * steering(self.rx_antennas) * direct**0.5
        amplitudes[:, 1:, -1] = 0
        delays_s = self._delays_s[None]

        def at(times_s: np.ndarray) -> Paths:
            radians = (2 * np.pi * (shifts[..., None] * times_s % 1)).astype(np.float32)
            gains = mix(amplitudes.swapaxes(0, 1)[None], (np.cos(radians) + 1j * np.sin(radians))[None])
            return Paths(gains.swapaxes(1, 2), delays_s)

        return at

    def _fade(self, count: int, times_s: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        from phy.sionna_runtime import seeded

        table = _table(self.profile)
        precision = "single" if np.ptp(times_s) * self.max_doppler_hz < _SINGLE_PRECISION_CYCLES else "double"
        with seeded(rng):
            sampler = _sampler(self.profile, self.carrier_hz, self.speed_mps, self.rx_antennas, precision)
            gains, _ = sample_at(sampler, count, times_s, self.max_doppler_hz, self.rx_antennas * table["num_clusters"])
        if self.rx_antennas > 1:
            # Sionna gives every antenna the same direct path. Turning the circular scatter with it changes nothing.
            gains *= steering(self.rx_antennas)
        return gains, self._delays_s


@functools.lru_cache(maxsize=64)
def _sampler(profile: str, carrier_hz: float, speed_mps: float, antennas: int, precision: str) -> Sampler:
    from phy.sionna_runtime import sionna, tf

    model = sionna.channel.tr38901.TDL(
        "A",
        DEFAULT_DELAY_SPREAD_S,
        float(carrier_hz),
        los_angle_of_arrival=math.acos(_DIRECT_PATH_DOPPLER),
        num_sinusoids=_SINUSOIDS,
        min_speed=float(speed_mps),
        num_rx_ant=antennas,
        precision=precision,
    )
    model._load_parameters(str(_table_path(profile)))  # there is no public way to give it a table

    # As one graph, a draw costs a tenth of the eager calls and leaves the GIL free.
    @tf.function(input_signature=[tf.TensorSpec([], tf.int32), *[tf.TensorSpec([], model.rdtype)] * 2], autograph=False)
    def graph(count: Any, steps: Any, rate_hz: Any) -> tuple[Any, Any]:
        gains, delays = model(count, steps, rate_hz)
        return tf.cast(gains[:, 0, :, 0, 0], tf.complex64), delays[:, 0, 0]

    def sampler(count: int, steps: int, rate_hz: float) -> tuple[np.ndarray, np.ndarray]:
        gains, delays = graph(count, float(steps), rate_hz)
        return gains.numpy(), delays.numpy()

    return sampler
