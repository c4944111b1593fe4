"""`perilune train-lander`: proximal policy optimisation (Schulman et al., 2017) on the modelled survey."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from links.landing import policy
from links.landing.environment import LANDING_REWARD, MODELLED, LandingVectorEnv
from perilune import folder
from perilune.curve import Curve

POLICY = "policy.keras"
_LANDERS, _HORIZON, _EPOCHS, _MINIBATCHES = 256, 64, 4, 8
_DISCOUNT, _TRACE, _CLIP, _LEARNING_RATE = 0.9, 0.8, 0.2, 1.5e-3
_LANDING_WEIGHT = 0.02  # the last step's reward would otherwise drown the others


class _ActorCritic(keras.Model):
    def __init__(self) -> None:
        super().__init__(name="actor_critic")
        self.actor, self.critic = policy.perceptron(3), policy.perceptron(1)
        self.log_deviation = self.add_weight(shape=(3,), initializer=keras.initializers.Constant(-1.0))

    def call(self, features: Any) -> tuple[Any, Any]:
        return self.actor(features), self.critic(features)[:, 0]

    def compute_loss(self, x: Any = None, y: Any = None, y_pred: Any = None, *_: Any, **__: Any) -> Any:
        (actions, old_log_density, advantages, returns), (means, values) = y, y_pred
        log_density = -ops.sum(((actions - means) * ops.exp(-self.log_deviation)) ** 2 / 2 + self.log_deviation, axis=1)
        odds = ops.exp(log_density - old_log_density)
        gain = ops.minimum(odds * advantages, ops.clip(odds, 1 - _CLIP, 1 + _CLIP) * advantages)
        return ops.mean((values - returns) ** 2 / 2 - gain)


def _rollouts(model: _ActorCritic, seed: int) -> Iterator[tuple[list[np.ndarray], dict[str, float]]]:
    """Each is features, actions, their log densities, advantages and returns; and how its episodes ended."""
    landers, rng = LandingVectorEnv(_LANDERS, MODELLED, delay_s=policy.MAX_TRAINED_DELAY_S), np.random.default_rng(seed)
    features, ended = policy.features(landers.reset(seed=seed)[0]), np.zeros(_LANDERS, bool)
    while True:
        steps, counts, log_deviation = [], np.zeros(3), model.log_deviation.numpy()
        for _ in range(_HORIZON):
            (means, values), noise, real = model.predict_on_batch(features), rng.standard_normal((_LANDERS, 3)), ~ended
            actions = means + noise * np.exp(log_deviation)
            observation, rewards, terminated, truncated, info = landers.step(policy.throttles_of(actions))
            perfect, crash, ended = info.get("perfect", 0), info.get("crash", 0), terminated | truncated
            rewards = rewards - (1 - _LANDING_WEIGHT) * LANDING_REWARD * (1.0 * perfect - crash)
            steps.append(
                (features, actions, -np.sum(noise**2 / 2 + log_deviation, axis=1), values, rewards, ended, real)
            )
            features, counts = policy.features(observation), counts + [np.sum(x) for x in (ended, perfect, crash)]
        *inputs, values, rewards, endings, real = map(np.array, zip(*steps, strict=True))
        advantages, ahead, later = np.zeros_like(values), model.predict_on_batch(features)[1], 0
        for step in reversed(range(_HORIZON)):
            future = _DISCOUNT * ~endings[step]
            advantages[step] = later = rewards[step] + future * (ahead + _TRACE * later) - values[step]
            ahead = values[step]
        scaled = (advantages - advantages[real].mean()) / (advantages[real].std() + 1e-8)
        with np.errstate(invalid="ignore"):
            results = {
                "step_reward": rewards[real].mean(),
                "perfect": counts[1] / counts[0],
                "crash": counts[2] / counts[0],
            }
        yield [x[real].astype(np.float32) for x in (*inputs, scaled, advantages + values)], results


def train_policy(steps: int, seed: int, out: Path) -> list[dict[str, float]]:
    """Returns the history. The policy and the history are saved as it goes."""
    keras.utils.set_random_seed(seed)
    model, rounds, history, rng = _ActorCritic(), -(-steps // (_LANDERS * _HORIZON)), [], np.random.default_rng(seed)
    model.compile(keras.optimizers.Adam(global_clipnorm=1.0), jit_compile=False)
    with folder.claim(out), tempfile.TemporaryDirectory() as scratch:
        if any((out / name).exists() for name in (POLICY, "history.csv", folder.RECORD)):
            raise ValueError(f"{out} already holds a run; choose another folder")
        for done, ((features, *targets), results) in zip(range(rounds), _rollouts(model, seed), strict=False):
            model.optimizer.learning_rate = _LEARNING_RATE * (1 - done / rounds)
            for rows in rng.integers(len(features), size=(_EPOCHS * _MINIBATCHES, _LANDERS * _HORIZON // _MINIBATCHES)):
                model.train_on_batch(features[rows], tuple(x[rows] for x in targets))
            history.append({"steps": (done + 1) * _LANDERS * _HORIZON, **results})
            if done % 10 == 9 or done == rounds - 1:
                print(" ".join(f"{name} {round(value, 3)}" for name, value in history[-1].items()), flush=True)
                model.actor.save(Path(scratch) / POLICY)
                folder.write_atomically(out / POLICY, (Path(scratch) / POLICY).read_bytes())
                folder.write_atomically(out / "history.csv", Curve("", "steps", history).to_csv().encode())
    return history
