"""The trained weights inside the package: arrays named by their place in the network.

The direct link's are float16. Other links start from those and move little, so they store each array's change in
whole steps, which compresses to a bit or two a weight.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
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

Networks = dict[str, Any]  # by the first part of their arrays' names


def named_variables(networks: Networks) -> dict[str, Any]:
    def walk(layer: Any, prefix: str) -> Any:
        own = [*layer._trainable_variables, *layer._non_trainable_variables]
        yield from ((f"{prefix}/{variable.name}", variable) for variable in own)
        for inner in layer._layers:
            yield from walk(inner, f"{prefix}/{inner.name}")

    return {name: variable for role, network in networks.items() for name, variable in walk(network, role)}


def _file(name: str) -> Any:
    return resources.files("links") / "weights" / f"{name}.npz"


def load_shipped(name: str, **networks: keras.layers.Layer) -> None:
    with _file(name).open("rb") as file, np.load(file) as arrays:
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


@dataclass(frozen=True)
class Lineage:
    """The file `name` holds what training changed in `networks`, after they had loaded `parents` in order."""

    name: str
    networks: Networks
    parents: Sequence[tuple[str, Networks]]

    def load(self, *, own: bool) -> bool:
        """The parents' weights, and the changes too if `own` and they ship. Returns whether they were loaded."""
        for name, networks in self.parents:
            load_shipped(name, **networks)
        if not (own and _file(self.name).is_file()):
            return False
        with _file(self.name).open("rb") as file, np.load(file) as arrays:
            if arrays[_BASE] != self._digest():
                raise ValueError(f"the weights {self.name} were made from other weights than these; reinstall Perilune")
        load_shipped(self.name, **self.networks)
        return True

    def save(self, folder: str | Path) -> None:
        variables = named_variables(self.networks)
        trained = {key: variable.numpy() for key, variable in variables.items()}
        self.load(own=False)
        inherited = {id(x) for _, networks in self.parents for x in named_variables(networks).values()}
        arrays: dict[str, Any] = {_BASE: self._digest()}
        for key, variable in variables.items():
            arrays |= _packed(key, trained[key], variable.numpy() if id(variable) in inherited else None)
            variable.assign(trained[key])
        np.savez_compressed(Path(folder) / f"{self.name}.npz", **arrays)

    def _digest(self) -> str:
        return hashlib.sha256(b"".join(_file(name).read_bytes() for name, _ in self.parents)).hexdigest()


def _packed(key: str, values: np.ndarray, start: np.ndarray | None) -> dict[str, Any]:
    if math.prod(values.shape) < _SMALL:
        return {key: values.astype(np.float16)}
    change = values if start is None else values - start
    share = _FINE_STEP if start is None or change.size < _LARGE else _COARSE_STEP
    step = np.float32(max(share * np.sqrt(np.mean(change**2)), abs(change).max() / 127, 1e-12))
    anew = {key + _ANEW: True} if start is None else {}
    return {key: np.rint(change / step).astype(np.int8), key + _STEP: step} | anew
