"""The trained weights inside the package: float16 arrays named by their place in the network."""

from importlib import resources
from pathlib import Path
from typing import Any

import keras
import numpy as np


def _variables(networks: dict[str, keras.layers.Layer]) -> dict[str, Any]:
    def walk(layer: Any, prefix: str) -> Any:
        own = [*layer._trainable_variables, *layer._non_trainable_variables]
        yield from ((f"{prefix}/{variable.name}", variable) for variable in own)
        for inner in layer._layers:
            yield from walk(inner, f"{prefix}/{inner.name}")

    return {name: variable for role, network in networks.items() for name, variable in walk(network, role)}


def load_shipped(name: str, **networks: keras.layers.Layer) -> None:
    with (resources.files("links") / "weights" / f"{name}.npz").open("rb") as file, np.load(file) as arrays:
        for key, variable in _variables(networks).items():
            variable.assign(arrays[key].astype(np.float32))


def save_shipped(path: str | Path, **networks: keras.layers.Layer) -> None:
    arrays: dict[str, Any] = {
        key: variable.numpy().astype(np.float16) for key, variable in _variables(networks).items()
    }
    np.savez_compressed(path, **arrays)
