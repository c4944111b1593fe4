"""What links that carry random bits share: points on the two SNR axes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

import phy
from links.sweepable import Point, Reference, Sweepable

MAX_BLOCK_SAMPLES = 4_000_000


class BitLink(Sweepable, ABC):
    axes: Sequence[str] = ("snr_db", "ebn0_db")

    @property
    @abstractmethod
    def snr_minus_ebn0_db(self) -> float:
        """Information bits per channel use, less the energy spent on pilots and prefix."""

    def point(self, **axes: float) -> Point:
        if set(axes) not in ({"snr_db"}, {"ebn0_db"}):
            raise ValueError(f"give the points as either snr_db or ebn0_db; got {', '.join(axes) or 'neither'}")
        snr_db = axes["snr_db"] if "snr_db" in axes else axes["ebn0_db"] + self.snr_minus_ebn0_db
        phy.Air.noise_variance(snr_db)
        return {"snr_db": snr_db}

    def coordinates(self, point: Point) -> dict[str, float]:
        return {"snr_db": point["snr_db"], "ebn0_db": point["snr_db"] - self.snr_minus_ebn0_db}

    def reference(self, label: str, rates: Sequence[str], snr_db: Any, values: Any = ()) -> Reference:
        at_db = np.atleast_1d(snr_db)
        positions = {"snr_db": at_db.tolist(), "ebn0_db": (at_db - self.snr_minus_ebn0_db).tolist()}
        return Reference(label, rates, positions, np.asarray(values).tolist())
