"""Frozen objects as JSON data, so that a run can record them and tell them apart."""

import dataclasses
import importlib
from typing import Any

import numpy as np


class Described:
    """A frozen dataclass that `from_description` rebuilds from `describe()`."""

    def describe(self) -> dict[str, Any]:
        """The class name and the fields, in JSON's types."""
        fields = (field.name for field in dataclasses.fields(self) if field.compare)  # type: ignore[arg-type]
        return {"type": type(self).__name__} | {name: _plain(getattr(self, name)) for name in fields}


def _plain(value: Any) -> Any:
    if isinstance(value, Described):
        return value.describe()
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def from_description(description: dict[str, Any]) -> Any:
    """Rebuild a code, modulation, channel or grid.

    >>> import phy
    >>> from_description(phy.Rician(k_factor_db=7).describe()) == phy.Rician(k_factor_db=7)
    True
    """
    fields = {
        name: from_description(value) if isinstance(value, dict) else value for name, value in description.items()
    }
    name = str(fields.pop("type", None))
    kind = getattr(importlib.import_module("phy"), name, None)
    if not (isinstance(kind, type) and issubclass(kind, Described)):
        raise ValueError(f"{name!r} is not a code, modulation, channel or grid")
    return kind(**fields)
