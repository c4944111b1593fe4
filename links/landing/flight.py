"""Point-mass landers under lunar gravity, many at once. Axes are x along the field, y across it, and z up."""

from typing import Any

import numpy as np

REGIONS, REGION_M = (30, 10), 200.0
START_ALTITUDE_M, START_VELOCITY_MPS, FREE_FALL_STEPS = 2000.0, (10.0, 0.0, -5.0), 10
GRAVITY_MPS2, STEP_S = 1.62, 1.0
DRY_MASS_KG, FUEL_KG, EXHAUST_MPS = 800.0, 260.0, 3050.0
THRUST_N = np.array([2000, 2000, 2000, 2000, 4500, 1000.0])  # toward +x, −x, +y, −y, +z and −z
SOFT_MPS, CRASH_MPS = 2.0, 5.0
MAX_DELAY_S = 10.0
_DIRECTIONS = np.kron(np.eye(3), [[1], [-1]])
_THRUST_ERROR = 0.02


def acceleration(throttles: np.ndarray, fuel_kg: np.ndarray) -> np.ndarray:
    return (throttles * THRUST_N) @ _DIRECTIONS / (DRY_MASS_KG + fuel_kg)[:, None] - [0, 0, GRAVITY_MPS2]


def acceleration_per_throttle(fuel_kg: np.ndarray) -> np.ndarray:
    """(landers, 6, 3)."""
    return (THRUST_N[:, None] * _DIRECTIONS) / (DRY_MASS_KG + fuel_kg)[:, None, None]


def throttles_for(force_n: np.ndarray) -> np.ndarray:
    return np.clip(force_n @ _DIRECTIONS.T / THRUST_N, 0, 1)


def region_of(position_m: np.ndarray) -> np.ndarray:
    """Its number, or −1 outside the field."""
    column, row = (position_m[:, :2] // REGION_M).T
    inside = (column >= 0) & (column < REGIONS[0]) & (row >= 0) & (row < REGIONS[1])
    return np.where(inside, column * REGIONS[1] + row, -1).astype(int)


CENTRES_M = (np.indices(REGIONS).reshape(2, -1).T + 0.5) * REGION_M


class Flight:
    """A lander that has touched down keeps the place and the velocity of that moment."""

    def __init__(self, count: int) -> None:
        self.position_m, self.velocity_mps = np.zeros((2, count, 3))
        self.fuel_kg, self.steps, self.down = np.zeros(count), np.zeros(count, int), np.zeros(count, bool)
        self._commands = np.zeros((count, int(MAX_DELAY_S / STEP_S) + 2, 6))  # the newest first

    def start(self, landers: Any, rng: np.random.Generator) -> None:
        self.position_m[landers] = rng.uniform(
            [2000, 700, START_ALTITUDE_M], [4000, 1300, START_ALTITUDE_M], (len(landers), 3)
        )
        self.velocity_mps[landers], self.fuel_kg[landers] = START_VELOCITY_MPS, FUEL_KG
        self.steps[landers], self.down[landers], self._commands[landers] = 0, False, 0

    def step(self, throttles: np.ndarray, delay_s: np.ndarray, rng: np.random.Generator) -> None:
        """A command acts `delay_s` after it is given. Until then the earlier ones do."""
        self._commands = np.roll(self._commands, 1, axis=1)
        self._commands[:, 0] = np.clip(throttles, 0, 1) * (self.steps >= FREE_FALL_STEPS)[:, None]
        age, late = np.divmod(np.minimum(delay_s, MAX_DELAY_S) / STEP_S, 1)
        error, everyone = 1 + _THRUST_ERROR * rng.standard_normal(throttles.shape), np.arange(len(throttles))
        self.steps += ~self.down
        for older, share in ((1, late), (0, 1 - late)):
            self._burn(self._commands[everyone, age.astype(int) + older] * error, share * STEP_S * ~self.down)

    def _burn(self, throttles: np.ndarray, seconds: np.ndarray) -> None:
        wanted_kg = throttles @ THRUST_N / EXHAUST_MPS * seconds
        fed = np.minimum(1, self.fuel_kg / np.maximum(wanted_kg, 1e-12))
        rate = acceleration(throttles * fed[:, None], self.fuel_kg - fed * wanted_kg / 2)
        height, sinking = self.position_m[:, 2], -self.velocity_mps[:, 2]
        with np.errstate(divide="ignore", invalid="ignore"):
            impact_s = 2 * height / (sinking + np.sqrt(sinking**2 - 2 * rate[:, 2] * height))
        hits = (impact_s >= 0) & (impact_s <= seconds) & ~self.down
        flown_s = np.where(hits, impact_s, seconds)[:, None]
        self.fuel_kg -= fed * wanted_kg * flown_s[:, 0] / np.maximum(seconds, 1e-12)
        self.position_m += (self.velocity_mps + rate * flown_s / 2) * flown_s
        self.velocity_mps += rate * flown_s
        self.position_m[hits, 2], self.down = 0, self.down | hits
