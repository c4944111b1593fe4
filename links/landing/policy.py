"""The learned controller: a small network from the situation to the three forces."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from links.landing import flight
from links.landing.guidance import Situation
from links.shipped import Lineage

FEATURES = 12
MAX_TRAINED_DELAY_S = 0.2  # more than a link to an orbiter has, for a margin
_FORCE_N, _HOVER_N = np.array([2000, 2000, 2900.0]), np.array([0, 0, 1600.0])


def features(observation: Mapping[str, np.ndarray]) -> np.ndarray:
    now = Situation.of(observation)
    miss = now.wanted_velocity_mps - now.velocity_mps
    others = (np.log1p(now.altitude_m) / 4 - 1, now.fuel_kg / 130 - 1, now.confidence)
    return np.column_stack([np.tanh(miss / 3), miss / 30, now.velocity_mps / 30, *others]).astype(np.float32)


def perceptron(outputs: int) -> keras.Model:
    hidden = [keras.layers.Dense(64, "tanh", name=f"hidden{index}") for index in range(2)]
    last = keras.layers.Dense(outputs, kernel_initializer="zeros", name="out")
    return keras.Sequential([keras.Input((FEATURES,)), *hidden, last])


def throttles_of(actions: np.ndarray) -> np.ndarray:
    return flight.throttles_for(actions * _FORCE_N + _HOVER_N)


class Policy:
    """Observations to throttles. It is the shipped one, or that of a file from `perilune train-lander`."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.network: Any = perceptron(3)
        if path is None:
            self.lineage().load(own=True)
            return
        Path(path).stat()
        try:
            self.network.load_weights(path)
        except (ValueError, OSError, KeyError):
            raise ValueError(f"{path} is not a policy from `perilune train-lander`, or is damaged") from None

    def lineage(self) -> Lineage:
        return Lineage("lander", {layer.name: layer for layer in self.network.layers}, [])

    def __call__(self, observation: Mapping[str, np.ndarray]) -> np.ndarray:
        return throttles_of(self.network.predict_on_batch(features(observation)))
