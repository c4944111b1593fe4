"""Random bits for several users on one downlink, in the power domain."""

import math
from collections.abc import Sequence
from typing import Any, final

import numpy as np

import phy
from links.bit_link import BitLink
from links.coded import Coded
from links.sweepable import Point, Rate, Reference
from phy.checks import check_number, whole

REVISION = 1
_LINE_POINTS = 101


@final
class Superposed(BitLink):
    """Every user has the code, the modulation and the channel model of the `Coded` link `each`, and its own draws.

    By default there are two users, with the weaker one's constellation well inside the other's cells: 0.9 and 0.1 on
    QPSK. The SNR is that of the whole signal, and a user's is `gains_db` above it. Sweep it along `user` too, from 1.

    >>> link = Superposed(Coded(None, "qpsk"), [0.9, 0.1], gains_db=[0, 10])
    >>> link.trial(link.point(snr_db=20, user=2), seed=1, size=3)["bit_errors"]
    array([0, 0, 0])
    """

    axes = (*BitLink.axes, "user")

    def __init__(self, each: Coded, powers: Sequence[float] | None = None, *, gains_db: Any = None) -> None:
        if not isinstance(each, Coded):
            raise TypeError(f"each must be a links.Coded; got {each!r}")
        if powers is None:
            weak = 1 / (1 + 2.25 * max(4, len(each.codec.modulation.points)))
            powers = (1 - weak, weak)
        self.each, self.superposition = each, phy.Superposition(each.codec, powers)
        self.users = len(self.superposition.powers)
        self.gains_db = [0.0] * self.users if gains_db is None else np.ravel(gains_db).tolist()
        if len(self.gains_db) != self.users:
            raise ValueError(f"give a gain for each of the {self.users} users; got {gains_db!r}")
        for gain_db in self.gains_db:
            check_number("a user's gain", gain_db, -100, 100)

    def __str__(self) -> str:
        def listed(values: Sequence[float]) -> str:
            return "/".join(f"{value:g}" for value in values)

        gains = f" at {listed(self.gains_db)} dB" if any(self.gains_db) else ""
        return f"NOMA {listed(self.superposition.powers)}{gains}, {self.each}"

    def describe(self) -> dict[str, Any]:
        own = {"powers": list(self.superposition.powers), "gains_db": self.gains_db}
        return {"type": "Superposed", "revision": REVISION, "each": self.each.describe(), **own}

    @property
    def snr_minus_ebn0_db(self) -> float:
        return self.each.snr_minus_ebn0_db + 10 * math.log10(self.users)

    @property
    def rates(self) -> Sequence[Rate]:
        return self.each.rates

    @property
    def snapshots(self) -> float:
        return self.each.snapshots

    @property
    def batch_size(self) -> int:
        return max(1, self.each.batch_size // self.users)

    def point(self, **axes: float) -> Point:
        if "user" not in axes:
            raise ValueError(f"give the users to measure, as user={list(range(1, self.users + 1))}")
        user = whole("user", axes.pop("user"), 1, self.users)
        return {**super().point(**axes), "user": user}

    def coordinates(self, point: Point) -> dict[str, float]:
        return super().coordinates(point) | {"user": point["user"]}

    def references(self, points: Sequence[Point]) -> Sequence[Reference]:
        codec, air = self.each.codec, self.each.air
        known = isinstance(codec.code, phy.Uncoded) and air.channel.has_closed_form and not air.interferer
        if not (known and phy.theory.has_superposed_form(codec.modulation, self.users)):
            return ()
        snrs_db = [point["snr_db"] for point in points]
        span, ideal = np.linspace(min(snrs_db), max(snrs_db), _LINE_POINTS), ", ideal receiver" * (air.csi != "perfect")
        return [
            self.reference(
                f"user {user + 1}: closed form{ideal}",
                ["ber"],
                span,
                phy.theory.superposed_ber(
                    codec.modulation, self.superposition.powers, user, span + gain_db, air.channel
                ),
            )
            for user, gain_db in enumerate(self.gains_db)
        ]

    def trial(self, point: Point, seed: Any, size: int) -> dict[str, np.ndarray]:
        rng, user = np.random.default_rng(seed), round(point["user"]) - 1
        bits = phy.random_bits((size, self.users, self.each.codec.k), seed=rng)
        heard = self.each.air.send(
            self.superposition.encode(bits), snr_db=point["snr_db"] + self.gains_db[user], seed=rng
        )
        errors = phy.count_bit_errors(bits[:, user], self.superposition.decode(*heard, user=user))
        return {"block_errors": np.sign(errors), "bit_errors": errors}
