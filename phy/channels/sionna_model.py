"""Any single-link Sionna channel model as a `Channel`."""

import functools
import hashlib
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, final

import numpy as np

from phy.channels.base import Channel
from phy.channels.sampling import sample_at
from phy.checks import check_positive, settle
from phy.randomness import Seed

_PROBE_DRAWS = 4096
_PROBE_STEP_S = 1e-6
_MIN_TOPOLOGY_BATCH = 64


@final
@dataclass(frozen=True)
class SionnaChannel(Channel):
    """Wraps a `sionna.phy.channel.ChannelModel` with one transmit antenna and one receiver.

    The model sets `rx_antennas`. Its gains are divided by the root of `mean_power`; by default that is measured,
    and taken as exactly 1 unless it clearly is not. `fingerprint`, a hash of seeded draws, stands for the model
    in a run's record. Do not change the model afterwards.
    """

    model: Any = field(compare=False)
    _: KW_ONLY
    mean_power: float | None = None
    fingerprint: str = field(init=False, default="")
    _max_doppler_hz: float = field(init=False, default=0.0, compare=False, repr=False)
    _paths: int = field(init=False, default=1, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        from phy.sionna_runtime import sionna

        if not isinstance(self.model, sionna.channel.ChannelModel):
            raise TypeError(f"expected a channel such as phy.Rayleigh(), or a Sionna ChannelModel; got {self.model!r}")
        if isinstance(self.model, sionna.channel.tr38901.SystemLevelChannel) and not hasattr(self.model, "_lsp"):
            raise ValueError("call set_topology on the Sionna model first")
        gains, _ = self._call(1, 1, 1 / _PROBE_STEP_S, 0)
        if self.rx_antennas not in (1, gains.shape[1]):
            raise ValueError(f"the Sionna model has {gains.shape[1]} receive antennas, not {self.rx_antennas}")
        settle(self, rx_antennas=gains.shape[1], _paths=gains.shape[2])
        gains, delays = self._sample(_PROBE_DRAWS, np.array([0, _PROBE_STEP_S]), 1 / _PROBE_STEP_S, 0)
        powers = (abs(gains[..., 0].astype(complex)) ** 2).sum(axis=2).mean(axis=1)
        if self.mean_power is None:
            is_one = abs(powers.mean() - 1) <= 5 * powers.std() / len(powers) ** 0.5 + 1e-6
            settle(self, mean_power=1.0 if is_one else float(f"{powers.mean():.4g}"))
        check_positive("the model's mean power", self.mean_power)
        # For a Jakes spectrum the maximum is √2 times the RMS. Speed may differ between draws, so take a fast one.
        change = (abs(np.diff(gains.astype(complex))) ** 2).sum(axis=(2, 3)).mean(axis=1) / np.maximum(powers, 1e-300)
        max_doppler_hz = float(np.sqrt(2 * np.quantile(change, 0.9)) / (2 * np.pi * _PROBE_STEP_S))
        summary = [powers.mean(), powers.std(), delays.mean(), delays.max(), max_doppler_hz, *abs(gains[0, :, 0, 0])]
        digest = hashlib.sha256(" ".join(f"{value:.3g}" for value in summary).encode()).hexdigest()
        settle(self, _max_doppler_hz=max_doppler_hz, fingerprint=f"{type(self.model).__name__}-{digest[:12]}")

    def __str__(self) -> str:
        return f"Sionna {type(self.model).__name__}"

    @property
    def multipath(self) -> bool:
        return self._paths > 1 or self._max_doppler_hz > 0

    @property
    def max_doppler_hz(self) -> float:
        return self._max_doppler_hz

    def _call(self, count: int, steps: int, rate_hz: float, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
        from phy.sionna_runtime import seeded

        rng, gains, delays, drawn = np.random.default_rng(seed), [], [], 0
        while drawn < count:  # system-level models fix their own batch size
            with seeded(rng):
                a, tau = map(np.asarray, self.model(count - drawn, steps, rate_hz))
            if a.ndim != 7 or (a.shape[1], *a.shape[3:5]) != (1, 1, 1) or a.shape[6] != steps or tau.ndim != 4:
                raise ValueError(
                    f"the Sionna model must have one receiver, one transmit antenna and the {steps} time steps "
                    f"asked for; its gains have shape {a.shape}"
                )
            if len(a) < min(count - drawn, _MIN_TOPOLOGY_BATCH):
                raise ValueError(
                    f"give the Sionna model's topology a batch of {_MIN_TOPOLOGY_BATCH} or more, not {len(a)}"
                )
            drawn += len(a)
            gains.append(a[:, 0, :, 0, 0])
            delays.append(tau[:, 0, 0] * gains[-1].any(axis=(1, 3)))  # unused clusters come with delays of seconds
        chosen = rng.permutation(drawn)[:count]  # not always a topology's first users
        return np.concatenate(gains)[chosen].astype(np.complex64), np.concatenate(delays)[chosen]

    def _sample(
        self, count: int, times_s: np.ndarray, max_doppler_hz: float, seed: Seed
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        return sample_at(
            functools.partial(self._call, seed=rng), count, times_s, max_doppler_hz, self.rx_antennas * self._paths
        )

    def _fade(self, count: int, times_s: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        assert self.mean_power is not None
        gains, delays = self._sample(count, times_s, self.max_doppler_hz, rng)
        return gains * np.float32(self.mean_power**-0.5), delays
