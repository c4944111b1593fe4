"""`run.json`: everything about a run, and its checkpoint."""

from __future__ import annotations

import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from links import Reference
from perilune.tally import Progress

FORMAT_VERSION = 1
_PACKAGES = ("perilune", "numpy", "scipy", "numba", "llvmlite", "sionna-no-rt", "tensorflow", "keras")


class RecordedPoint(BaseModel):
    point: dict[str, float | str]
    progress: Progress


class Record(BaseModel):
    format: Literal["perilune-run"] = "perilune-run"
    format_version: int = FORMAT_VERSION
    label: str
    link: dict[str, Any]
    seed: int
    batch_size: int
    scenario: dict[str, Any]  # as last asked for
    axis: str
    versions: list[dict[str, str]]  # of every environment that worked on the run
    points: list[RecordedPoint] = []
    references: list[Reference] = []

    @classmethod
    def read(cls, path: Path) -> Record:
        try:
            data = json.loads(path.read_text(encoding="utf-8-sig"))
            if data["format"] != "perilune-run":
                raise ValueError(f"{path.parent} holds another kind of run, {data['format']!r:.40}")
            if data["format_version"] > FORMAT_VERSION:
                raise ValueError(f"{path} has format version {data['format_version']}; upgrade Perilune to read it")
            return cls.model_validate(data)
        except (ValidationError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise ValueError(
                f"{path} is damaged, or is not a Perilune run record; move it away to plot the table alone"
            ) from error

    def differences(self, other: Record) -> Iterator[str]:
        """Why the two records' counts cannot be added."""
        identity = {"link", "seed", "batch_size"}
        return _differences(
            "", self.model_dump(mode="json", include=identity), other.model_dump(mode="json", include=identity)
        )


def _differences(name: str, there: Any, here: Any) -> Iterator[str]:
    if not (isinstance(there, dict) and isinstance(here, dict)):
        if there != here:
            there, here = (value.get("type") if isinstance(value, dict) else value for value in (there, here))
            yield f"{name} is {there!s:.40} there and {here!s:.40} here"
    elif there.get("type") != here.get("type"):
        yield from _differences(name, there.get("type"), here.get("type"))
    else:
        for key in there | here:
            yield from _differences(key, there.get(key), here.get(key))


def environment() -> dict[str, str]:
    from llvmlite.binding import get_host_cpu_name

    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return versions | {"python": platform.python_version(), "cpu": f"{platform.machine()} {get_host_cpu_name()}"}


def files_fingerprint(files: Sequence[Path]) -> str:
    """Of the files' contents in order, so that a moved folder is still the same data."""
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return f"{len(files)} files, {digest.hexdigest()[:16]}"
