"""A channel that was measured: snapshots of `Paths`, and the file that holds them."""

from __future__ import annotations

import dataclasses
import functools
import json
import zipfile
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import IO, Any, final

import numpy as np

from phy.atomic import replacing
from phy.channels.base import Channel
from phy.checks import check_number, check_positive, settle
from phy.description import data_field, fingerprint_of

FORMAT, FORMAT_VERSION = "perilune recorded channel", 1
MAX_GAINS = 2**24
_FACTS = ("bandwidth_hz", "estimation_snr_db", "source")


@final
@dataclass(frozen=True)
class Recorded(Channel):
    """Each draw is one of the snapshots, `gains` and `delays_s` (snapshots, paths), at a random phase and held still.

    The snapshots are scaled together to unit mean power over `bandwidth_hz`, outside which nothing is known.
    `recorded[:10]` is the first ten as a channel of their own.

    >>> echo = Recorded([[2, 1j], [1, 2]], [0, 1e-6], bandwidth_hz=5e6)
    >>> echo.snapshots, echo.draw(3, [0], seed=1).gains.shape
    (2, (3, 1, 2, 1))
    """

    gains: np.ndarray = data_field()
    delays_s: np.ndarray = data_field()
    _: KW_ONLY
    bandwidth_hz: float = field()
    estimation_snr_db: float | None = None  # the power of the measured responses over that of their errors
    source: str = data_field(default="")
    fingerprint: str = ""  # of the snapshots; always worked out anew
    multipath = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("bandwidth_hz", self.bandwidth_hz)
        if self.estimation_snr_db is not None:
            check_number("estimation_snr_db", self.estimation_snr_db)
        if self.rx_antennas != 1:
            raise ValueError("a recorded channel has one receive antenna")
        gains, delays_s = np.array(self.gains, np.complex64), np.asarray(self.delays_s, float)
        if gains.ndim != 2 or not 0 < gains.size <= MAX_GAINS or delays_s.shape not in (gains.shape, gains.shape[1:]):
            raise ValueError(
                f"gains must be (snapshots, paths), 1 to {MAX_GAINS} in all, and delays_s the same or (paths); "
                f"got {gains.shape} and {delays_s.shape}"
            )
        if not (np.isfinite(gains).all() and gains.any() and ((delays_s >= 0) & (delays_s < 1)).all()):
            raise ValueError("gains must be finite and not all zero, and delays_s from 0 to 1")
        delays_s = np.broadcast_to(delays_s, gains.shape).copy()
        gains.flags.writeable = delays_s.flags.writeable = False
        settle(self, gains=gains, delays_s=delays_s, fingerprint=fingerprint_of(gains, delays_s))

    def __str__(self) -> str:
        return f"recorded {self.source}".strip()

    @property
    def snapshots(self) -> int:
        return len(self.gains)

    @property
    def band_hz(self) -> float:
        return self.bandwidth_hz

    def __getitem__(self, part: slice) -> Recorded:
        return dataclasses.replace(self, gains=self.gains[part], delays_s=self.delays_s[part])

    @functools.cached_property
    def mean_power(self) -> float:
        """Of the snapshots as they were measured."""
        gains, total = self.gains.astype(complex), 0.0
        for path in range(gains.shape[1]):
            overlap = np.sinc(self.bandwidth_hz * (self.delays_s - self.delays_s[:, path, None]))
            total += np.vdot(gains[:, path], (gains * overlap).sum(axis=1)).real
        return total / self.snapshots

    def _fade(self, count: int, times_s: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        chosen = rng.integers(self.snapshots, size=count)
        scale = np.exp(2j * np.pi * rng.random((count, 1))) * self.mean_power**-0.5
        return (self.gains[chosen] * scale)[:, None, :, None], self.delays_s[chosen]

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """As a NumPy archive of `gains`, `delays_s` and `about`, which is JSON."""
        about = {"format": FORMAT, "version": FORMAT_VERSION, "snapshots": self.snapshots}
        about |= {name: getattr(self, name) for name in _FACTS}
        with replacing(Path(path), overwrite=overwrite) as file:
            np.savez(file, gains=self.gains, delays_s=self.delays_s, about=json.dumps(about, default=float))

    @classmethod
    def load(cls, path: str | Path) -> Recorded:
        with Path(path).open("rb") as file:
            try:
                stored = _arrays(file)
                about = json.loads(str(stored["about"])) if stored else {}
                readable = about.get("format") == FORMAT and about["version"] <= FORMAT_VERSION
                arguments: dict[str, Any] = {
                    name: (stored | about)[name] for name in ("gains", "delays_s", *_FACTS) if readable
                }
            except Exception:  # a damaged archive fails in a dozen ways, between zipfile and NumPy
                about, arguments = {}, {}
        if arguments:
            return cls(**arguments)
        if about.get("format") == FORMAT:
            raise ValueError(f"{path} was saved by a newer Perilune; upgrade to load it")
        raise ValueError(
            f"{path} is not a recorded channel of at most {MAX_GAINS} gains, or is damaged; see `iq sound`"
        )


def _arrays(file: IO[bytes]) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        small = sum(member.file_size for member in archive.infolist()) <= 32 * MAX_GAINS
        return {Path(name).stem: np.lib.format.read_array(archive.open(name)) for name in archive.namelist() if small}
