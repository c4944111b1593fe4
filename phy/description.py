"""Frozen objects as JSON data, so that a run can record them and tell them apart."""

import base64
import dataclasses
import hashlib
import importlib
import io
from typing import Any

import numpy as np


class Described:
    """A frozen dataclass that `from_description` rebuilds from `describe(with_data=True)`."""

    def describe(self, *, with_data: bool = False) -> dict[str, Any]:
        """The class name and the fields, in JSON's types. Measured arrays are a fingerprint unless `with_data`."""
        described = {"type": type(self).__name__}
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if (field.compare or (with_data and field.metadata.get("data"))) and not (
                value is None and field.metadata.get("optional")
            ):
                described[field.name] = _plain(value, with_data)
        return described


def data_field(**options: Any) -> Any:
    """For what only `with_data` describes, such as an array that a `fingerprint` field stands for."""
    return dataclasses.field(compare=False, repr=False, metadata={"data": True}, **options)


def optional_field() -> Any:
    """For a field that descriptions leave out while it is None."""
    return dataclasses.field(default=None, metadata={"optional": True})


def fingerprint_of(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def _plain(value: Any, with_data: bool) -> Any:
    if isinstance(value, Described):
        return value.describe(with_data=with_data)
    if isinstance(value, np.ndarray):
        np.save(stored := io.BytesIO(), value)
        return {"type": "array", "npy": base64.b64encode(stored.getvalue()).decode()}
    if isinstance(value, tuple | list):
        return [_plain(item, with_data) for item in value]
    if isinstance(value, complex):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def from_description(description: dict[str, Any]) -> Any:
    """Rebuild a code, modulation, channel or grid.

    >>> import phy
    >>> from_description(phy.Rician(k_factor_db=7).describe()) == phy.Rician(k_factor_db=7)
    True
    """
    if description.get("type") == "array":
        return np.load(io.BytesIO(base64.b64decode(description["npy"])))
    fields = {
        name: from_description(value) if isinstance(value, dict) else value for name, value in description.items()
    }
    name = str(fields.pop("type", None))
    kind = getattr(importlib.import_module("phy"), name, None)
    if not (isinstance(kind, type) and issubclass(kind, Described)):
        raise ValueError(f"{name!r} is not a code, modulation, channel or grid")
    return kind(**fields)
