"""The trained weights inside the package: arrays named by their place in the network.

The direct link's are float16. Other links start from those and move little, so they store each array's change in
whole steps, which compresses to two or three bits a weight.
"""

import hashlib
import math
from importlib import resources
from pathlib import Path
from typing import Any

import keras
import numpy as np

# Steps are these shares of a change's RMS. Rounding then costs a large matrix 4% of its change's energy.
_COARSE_STEP, _FINE_STEP, _LARGE = 0.7, 0.04, 20_000
_SMALL = 2000  # an array this small is stored as it is
_NOT_DIRECT = "/film_lower"
_STEP, _ANEW, _BASE = ":step", ":anew", ":base"


def named_variables(networks: dict[str, keras.layers.Layer]) -> dict[str, Any]:
    def walk(layer: Any, prefix: str) -> Any:
        own = [*layer._trainable_variables, *layer._non_trainable_variables]
        yield from ((f"{prefix}/{variable.name}", variable) for variable in own)
        for inner in layer._layers:
            yield from walk(inner, f"{prefix}/{inner.name}")

    return {name: variable for role, network in networks.items() for name, variable in walk(network, role)}


def _file(name: str) -> Any:
    return resources.files("links") / "weights" / f"{name}.npz"


def is_shipped(name: str) -> bool:
    return bool(_file(name).is_file())


def load_shipped(name: str, **networks: keras.layers.Layer) -> None:
    """For any but "direct", networks that start from its weights must have them already."""
    with _file(name).open("rb") as file, np.load(file) as arrays:
        if _BASE in arrays and arrays[_BASE] != _base_digest():
            raise ValueError(f"the weights {name} were made from other direct weights than these; reinstall Perilune")
        for key, variable in named_variables(networks).items():
            if key.endswith(_NOT_DIRECT) and name == "direct":
                continue
            values = arrays[key].astype(np.float32)
            if key + _STEP in arrays:
                values = values * arrays[key + _STEP] + (0 if key + _ANEW in arrays else variable.numpy())
            variable.assign(values)


def save_shipped(path: str | Path, **networks: keras.layers.Layer) -> None:
    arrays: dict[str, Any] = {key: x.numpy().astype(np.float16) for key, x in named_variables(networks).items()}
    np.savez_compressed(path, **arrays)


def save_changes(path: str | Path, backbone: dict[str, Any], **networks: keras.layers.Layer) -> None:
    """`backbone` has the direct link's encoder and decoder within `networks`, if they are."""
    with _file("direct").open("rb") as file, np.load(file) as direct:
        starts = {
            id(x): direct[key].astype(np.float32) for key, x in named_variables(backbone).items() if key in direct
        }
    arrays: dict[str, Any] = {_BASE: _base_digest()} if starts else {}
    for key, variable in named_variables(networks).items():
        if math.prod(variable.shape) < _SMALL:
            arrays[key] = variable.numpy().astype(np.float16)
            continue
        change, anew = variable.numpy() - starts.get(id(variable), 0), id(variable) not in starts
        share = _FINE_STEP if anew or change.size < _LARGE else _COARSE_STEP
        step = np.float32(max(share * np.sqrt(np.mean(change**2)), abs(change).max() / 127, 1e-12))
        arrays |= {key: np.rint(change / step).astype(np.int8), key + _STEP: step} | (
            {key + _ANEW: True} if anew else {}
        )
    np.savez_compressed(path, **arrays)


def _base_digest() -> str:
    return hashlib.sha256(_file("direct").read_bytes()).hexdigest()
