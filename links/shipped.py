"""The trained weights inside the package: arrays named by their place in the network.

`backbone` is a fixed checkpoint of the direct link. Every link starts from it and moves little, so a link's file has
each array's change in whole steps, which compresses well.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# Steps are these shares of a change's RMS. Most of a large matrix's change is the noise of training, unless it moved
# far, so no step is more than the medium share of the values' own RMS.
_COARSE_STEP, _MEDIUM_STEP, _FINE_STEP = 2.0, 0.3, 0.12
_SMALL, _LARGE = 1000, 20_000  # values; a small array is stored as it is
_DEAD_ZONE = 0.12  # rounding leans toward zero, which saves more room than it costs accuracy
_OPTIONAL = "/film_lower"  # which the direct link's networks lack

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


class _Stored(NamedTuple):
    values: np.ndarray  # whole steps as int8, or float16
    step: float = 1.0
    is_change: bool = False


def _read(name: str) -> tuple[dict[str, _Stored], str]:
    """A file's arrays, and the digest of those that it was made from."""
    with _file(name).open("rb") as file, np.load(file) as archive:
        rest, about, arrays = (
            {kind: archive[kind] for kind in ("int8", "float16")},
            json.loads(archive["about"][()]),
            {},
        )
    for key, (kind, size, *others) in about["arrays"].items():
        values, rest[kind] = np.split(rest[kind], [size])
        arrays[key] = _Stored(values, *others)
    return arrays, about["base"]


def _write(path: Path, arrays: dict[str, _Stored], base: str) -> None:
    """Joined, since hundreds of an archive's entries would be a fifth of it."""
    listed = {key: (str(x.values.dtype), x.values.size, x.step, x.is_change) for key, x in arrays.items()}
    joined: dict[str, Any] = {
        kind: np.concatenate(
            [np.empty(0, kind), *(x.values.ravel() for x in arrays.values() if x.values.dtype == kind)]
        )
        for kind in ("int8", "float16")
    }
    np.savez_compressed(path, about=json.dumps({"arrays": listed, "base": base}).encode(), **joined)


def _assign(arrays: dict[str, _Stored], networks: Networks) -> None:
    for key, variable in named_variables(networks).items():
        if key in arrays or not key.endswith(_OPTIONAL):
            values, step, is_change = arrays[key]
            variable.assign(values.reshape(variable.shape).astype(np.float32) * step + is_change * variable.numpy())


@dataclass(frozen=True)
class Lineage:
    """The file `name` holds what training changed in `networks`, after they had loaded `parents` in order.

    `starts` are first values, by name, that no parent gives but that are always the same.
    """

    name: str
    networks: Networks
    parents: Sequence[tuple[str, Networks]]
    starts: Mapping[str, np.ndarray] = field(default_factory=dict)

    def load(self, *, own: bool) -> bool:
        """The parents' weights, and the changes too if `own` and they ship. Returns whether they were loaded."""
        for name, networks in self.parents:
            _assign(_read(name)[0], networks)
        for key, values in self.starts.items():
            named_variables(self.networks)[key].assign(values)
        if not (own and _file(self.name).is_file()):
            return False
        arrays, base = _read(self.name)
        if base != self._digest():
            raise ValueError(f"the weights {self.name} were made from other weights than these; reinstall Perilune")
        _assign(arrays, self.networks)
        return True

    def save(self, folder: str | Path, fineness: float = 1) -> None:
        variables = named_variables(self.networks)
        trained = {key: variable.numpy() for key, variable in variables.items()}
        self.load(own=False)
        inherited = {id(x) for _, networks in self.parents for x in named_variables(networks).values()}
        arrays = {}
        for key, variable in variables.items():
            start = variable.numpy() if id(variable) in inherited else self.starts.get(key)
            arrays[key] = _packed(key, trained[key], start, fineness)
            variable.assign(trained[key])
        _write(Path(folder) / f"{self.name}.npz", arrays, self._digest())

    def _digest(self) -> str:
        return hashlib.sha256(b"".join(_file(name).read_bytes() for name, _ in self.parents)).hexdigest()


def _packed(key: str, values: np.ndarray, start: np.ndarray | None, fineness: float) -> _Stored:
    # The layers outside a trunk carry the picture itself, so rounding them shows the most.
    inner = "/trunk/" in key or "quantiser/" in key  # a large codebook's values each serve few vectors
    if values.size < _SMALL or (start is None and not inner and values.size < 2 * _LARGE):
        return _Stored(values.astype(np.float16))
    change = values if start is None else values - start
    share = _FINE_STEP if start is None or not inner else _MEDIUM_STEP if change.size < _LARGE else _COARSE_STEP
    step = min(share * np.sqrt(np.mean(change**2)), _MEDIUM_STEP * np.sqrt(np.mean(values**2)))
    step = max(step / fineness, abs(change).max() / 127, 1e-12)
    steps = np.sign(change) * np.floor(abs(change) / step + 0.5 - _DEAD_ZONE)
    fitted = np.sum(steps * change) / max(np.sum(steps**2), 1)
    return _Stored(steps.astype(np.int8), float(fitted), start is not None)
