"""The landing as Gymnasium environments."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from scipy import special

from links.landing import flight, guidance
from links.landing.survey import ModelledSurvey, Survey
from links.landing.terrain import SHIPPED_IMAGERY
from links.landing.timing import BANDWIDTH_HZ, Computing
from phy.checks import check_number, whole
from semantic.tiles import cut_tiles

FRAME_STEPS, MAX_STEPS = 5, 900
LANDING_REWARD = 100.0  # for a perfect landing; a crash costs as much
MODELLED = "modelled"
ORBITER_DELAY_S = 0.002  # both ways, to an orbiter 300 km off
COMPUTING = Computing((0.0037, 0.0014, 0.0006))  # from `perilune latency`, on one core of an AMD EPYC (Zen 5)
_LIMITS = np.array([1e6] * 3 + [1e4] * 3 + [flight.FUEL_KG], np.float32)


class LandingVectorEnv(VectorEnv):
    """`num_envs` landers. An action is six throttles, and an observation the "lander" (position, velocity, fuel) and
    the "belief" (30, 10) about the site, which only frames that crossed `link` have moved.

    `link` is a `FrameLink`, by default DynaSC at 10 dB, or "modelled" for quick training without pictures. `images` is
    a folder, a picture, or a list of tiles. `keep` is a number, "uncertainty" or "gradient". A command is late by
    `delay_s`, by `computing`, and by the frame's time on the air. When an episode ends, `info` has its "perfect",
    "imperfect", "crash", "mean_delta", "channel_uses", "touchdown_mps" and "fuel_used_kg".
    """

    metadata: ClassVar[dict[str, Any]] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self,
        num_envs: int = 1,
        link: Any = None,
        images: str | Path | Sequence[Path] = SHIPPED_IMAGERY,
        *,
        keep: Any = guidance.KEEP_RULES[0],
        delay_s: float = ORBITER_DELAY_S,
        computing: Computing = COMPUTING,
        autoreset: bool = True,
    ) -> None:
        guidance.check_keep(keep)
        check_number("delay_s", delay_s, 0, flight.MAX_DELAY_S)
        self.num_envs, self._rule, self._delay_s, self._computing = (
            whole("num_envs", num_envs, 1, 10**5),
            keep,
            delay_s,
            computing,
        )
        self._autoreset = autoreset
        if not autoreset:
            self.metadata = {"autoreset_mode": AutoresetMode.DISABLED}  # type: ignore[misc]
        self.survey: Any = (
            ModelledSurvey(num_envs)
            if link == MODELLED
            else Survey(num_envs, link or _default_link(), self._tiles(images))
        )
        self.single_action_space = spaces.Box(0, 1, (6,), np.float32)
        belief = spaces.Box(0, 1, flight.REGIONS, np.float32)
        self.single_observation_space = spaces.Dict(lander=spaces.Box(-_LIMITS, _LIMITS), belief=belief)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.flight, self.sites, self._over = flight.Flight(num_envs), np.zeros(num_envs, int), np.ones(num_envs, bool)
        self.keep, self._late_s, self._frames, self._keeps, self._uses = np.zeros((5, num_envs))
        self._belief = np.zeros((num_envs, *flight.REGIONS), np.float32)

    def _tiles(self, images: Any) -> Sequence[Path]:
        if not isinstance(images, str | Path):
            return list(images)
        self._folder = tempfile.TemporaryDirectory()
        return cut_tiles(images, self._folder.name)

    def _observation(self) -> dict[str, np.ndarray]:
        lander = np.column_stack([self.flight.position_m, self.flight.velocity_mps, self.flight.fuel_kg.clip(0)])
        return {"lander": lander.astype(np.float32), "belief": self._belief.copy()}

    def _start(self, landers: np.ndarray) -> None:
        self.sites[landers] = self._world.integers(len(flight.CENTRES_M), size=len(landers))
        self.flight.start(landers, self._world)
        self.survey.start(landers, self.sites[landers], self._world)
        self._belief[landers] = 1 / len(flight.CENTRES_M)
        self._over[landers], self._frames[landers], self._keeps[landers], self._uses[landers] = False, 0, 0, 0

    def _look(self, throttles: np.ndarray) -> None:
        landers = np.flatnonzero(~self._over & (self.flight.steps % FRAME_STEPS == 0))
        if not len(landers):
            return
        now = guidance.Situation.of({name: values[landers] for name, values in self._observation().items()})
        keep = guidance.keep_ratio(self._rule if self.survey.has_keep else 1, now, throttles[landers])
        uses = self.survey.look(landers, self.flight.position_m[landers], keep, self._link_noise)
        self._belief[landers] = special.softmax(self.survey.log_odds[landers], axis=1).reshape(-1, *flight.REGIONS)
        self.keep[landers], self._late_s[landers] = (
            keep,
            self._delay_s + self._computing.seconds(keep) + uses / BANDWIDTH_HZ,
        )
        self._frames[landers] += 1
        self._keeps[landers] += keep
        self._uses[landers] += uses

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        # Apart, so that every link meets the same sites, starts and thrusters.
        self._world, self._thrusters, self._link_noise = map(
            np.random.default_rng, self.np_random.integers(2**62, size=3)
        )
        self._start(np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs))))
        self._look(np.zeros((self.num_envs, 6)))
        return self._observation(), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        throttles, flying = np.asarray(actions, float), ~self._over
        if throttles.shape != (self.num_envs, 6) or not np.isfinite(throttles).all():
            raise ValueError(f"actions must be finite, of shape ({self.num_envs}, 6); got shape {throttles.shape}")
        throttles = np.clip(throttles, 0, 1) * (self.flight.steps >= flight.FREE_FALL_STEPS)[:, None]
        reward = guidance.Situation.of(self._observation()).reward(throttles)
        self.flight.step(throttles, self._late_s, self._thrusters)
        terminated = self.flight.down & flying
        truncated = flying & ~terminated & (self.flight.steps >= MAX_STEPS)
        ended, speed = terminated | truncated, np.linalg.norm(self.flight.velocity_mps, axis=1)
        perfect = terminated & (speed < flight.SOFT_MPS) & (flight.region_of(self.flight.position_m) == self.sites)
        crash = truncated | (terminated & (speed > flight.CRASH_MPS))
        results = {
            "perfect": perfect,
            "imperfect": ended & ~perfect & ~crash,
            "crash": crash,
            "mean_delta": self._keeps / self._frames,
            "channel_uses": self._uses.copy(),
            "touchdown_mps": speed,
            "fuel_used_kg": flight.FUEL_KG - self.flight.fuel_kg.clip(0),
        }
        self._over |= ended
        if self._autoreset and not flying.all():
            self._start(np.flatnonzero(~flying))
        self._look(throttles)
        info = results | {f"_{name}": ended for name in results} if ended.any() else {}
        return (
            self._observation(),
            flying * (reward + LANDING_REWARD * (1.0 * perfect - crash)),
            terminated,
            truncated,
            info,
        )


def _default_link() -> Any:
    from links.landing.frame_links import SemanticFrames
    from links.lunar import Lunar

    return SemanticFrames(Lunar(), 10)


class LandingEnv(gymnasium.Env):
    """One lander, with the arguments of `LandingVectorEnv`. It renders the latest frame, as taken and as received."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}  # type: ignore[misc]

    def __init__(self, *arguments: Any, render_mode: str | None = None, **options: Any) -> None:
        self.landers, self.render_mode = LandingVectorEnv(1, *arguments, **options, autoreset=False), render_mode
        self.action_space = self.landers.single_action_space
        self.observation_space = self.landers.single_observation_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observation, info = self.landers.reset(seed=int(self.np_random.integers(2**62)))
        return {name: values[0] for name, values in observation.items()}, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.landers.step(np.reshape(action, (1, -1)))
        own = {name: values[0].item() for name, values in info.items() if not name.startswith("_")}
        return (
            {name: values[0] for name, values in observation.items()},
            float(reward[0]),
            bool(terminated[0]),
            bool(truncated[0]),
            own,
        )

    def render(self) -> Any:
        return np.hstack(self.landers.survey.frames[0])[..., None].repeat(3, axis=2) if self.render_mode else None


gymnasium.register("perilune/Landing-v0", LandingEnv, vector_entry_point=f"{__name__}:LandingVectorEnv")
