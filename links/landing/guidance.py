"""What a controller makes of an observation: where to go, the reward, the keep ratio, and a classical law."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from links.landing import flight
from phy.checks import check_number

KEEP_RULES = ("uncertainty", "gradient")
_SEARCH_ALTITUDE_M, _GLIDE_SLOPE, _RESERVE_KG, _ALTITUDE_PER_KG = 1500.0, 0.4, 70.0, 12.0
_PATIENCE_M = 1500.0  # a region this much further away must be e times as likely
_TRACKING_COST, _TRACKING_MPS, _FUEL_COST = 0.1, 3.0, 0.02
_KAPPA, _CENTRE = 25.0, 0.09  # of Eq. 7, which then gives δ from 0.2 to 0.9
_MIN_KEEP = 0.1


class Situation(NamedTuple):
    """A row for each lander."""

    offset_m: np.ndarray  # to the middle of the region that it makes for
    altitude_m: np.ndarray
    floor_m: np.ndarray  # it stays above this while it is unsure or far off, as long as the fuel allows
    velocity_mps: np.ndarray
    fuel_kg: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(cls, observation: Mapping[str, np.ndarray]) -> "Situation":
        lander = np.atleast_2d(observation["lander"])
        belief, offsets = (
            observation["belief"].reshape(len(lander), -1),
            flight.CENTRES_M.T[:, None].astype(np.float32) - lander.T[:2, :, None],
        )
        distances = np.hypot(*offsets)
        chosen = np.arange(len(lander)), np.argmax(belief * np.exp(-distances / _PATIENCE_M), axis=1)
        wanted_m = np.maximum(_SEARCH_ALTITUDE_M * (1 - belief[chosen] / 0.9), _GLIDE_SLOPE * (distances[chosen] - 50))
        floor_m = np.maximum(0, np.minimum(wanted_m, _ALTITUDE_PER_KG * (lander[:, 6] - _RESERVE_KG)))
        return cls(offsets[:, *chosen].T, lander[:, 2], floor_m, lander[:, 3:6], lander[:, 6], belief[chosen])

    @property
    def wanted_velocity_mps(self) -> np.ndarray:
        """One that the thrusters can always brake from, and that touches down at 1 m/s."""
        distance_m, gap_m = np.hypot(*self.offset_m.T) + 1e-9, self.altitude_m - self.floor_m
        speed = np.min([np.sqrt(1.8 * distance_m), distance_m / 8, 0.2 * self.altitude_m + 0.2], axis=0).clip(max=45)
        sinking = np.clip(np.minimum(gap_m / 8 + 1, np.sqrt(1.6 * np.maximum(gap_m, 0) + 1)), -5, 30)
        return np.column_stack([self.offset_m * (speed / distance_m)[:, None], -sinking])

    def _miss_mps(self, throttles: np.ndarray) -> np.ndarray:
        reached = self.velocity_mps + flight.STEP_S * flight.acceleration(throttles, self.fuel_kg)
        return reached - self.wanted_velocity_mps

    def reward(self, throttles: np.ndarray) -> np.ndarray:
        """r(b, u): what a step costs in fuel, and in missing the velocity that the belief calls for."""
        miss = np.sqrt(1 + np.sum(self._miss_mps(throttles) ** 2, axis=1) / _TRACKING_MPS**2) - 1
        return -_TRACKING_COST * miss - _FUEL_COST * throttles @ flight.THRUST_N / flight.EXHAUST_MPS * flight.STEP_S

    def reward_gradient(self, throttles: np.ndarray) -> np.ndarray:
        """∂r/∂u, (landers, 6)."""
        miss = self._miss_mps(throttles) / _TRACKING_MPS
        slope = miss / np.sqrt(1 + np.sum(miss**2, axis=1, keepdims=True)) * _TRACKING_COST / _TRACKING_MPS
        tracking = np.einsum("lti,li->lt", flight.acceleration_per_throttle(self.fuel_kg), slope)
        return -flight.STEP_S * (tracking + _FUEL_COST * flight.THRUST_N / flight.EXHAUST_MPS)


def check_keep(rule: Any) -> None:
    if rule not in KEEP_RULES:
        if isinstance(rule, str):
            raise ValueError(f"keep is a number from 0 to 1, {' or '.join(KEEP_RULES)}; got {rule!r}")
        check_number("keep", rule, 0, 1)


def keep_ratio(rule: Any, situation: Situation, throttles: np.ndarray) -> np.ndarray:
    """δ: a fixed one, Eq. 7 on the length of the reward's gradient, or one that falls as the belief settles."""
    if rule == "gradient":
        return special.expit(_KAPPA * (_CENTRE - np.linalg.norm(situation.reward_gradient(throttles), axis=1)))
    if rule == "uncertainty":
        return _MIN_KEEP + (1 - _MIN_KEEP) * np.sqrt(np.clip(1 - situation.confidence, 0, 1))
    return np.full(len(throttles), float(rule))


def zem_zev(observation: Mapping[str, np.ndarray]) -> np.ndarray:
    """Throttles by the energy-optimal feedback law of zero-effort miss and velocity, with a receding time to go."""
    now = Situation.of(observation)
    reach = np.minimum(1, 2 * now.altitude_m / (np.hypot(*now.offset_m.T) + 1e-9))
    aim_m = np.column_stack([now.offset_m * reach[:, None], now.floor_m - now.altitude_m - 2.5])
    to_go_s = np.maximum(8, np.sqrt(2 * np.linalg.norm(aim_m, axis=1, keepdims=True)))
    wanted = 6 * aim_m / to_go_s**2 - 4 * now.velocity_mps / to_go_s + [0, 0, flight.GRAVITY_MPS2]
    return flight.throttles_for(wanted * (flight.DRY_MASS_KG + now.fuel_kg)[:, None])
