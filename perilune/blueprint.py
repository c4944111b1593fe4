"""A link as bytes that another process builds it from: its settings, weights and pictures, and nothing live."""

import copyreg
import functools
import hashlib
import io
import pickle
import tempfile
import threading
from pathlib import Path
from typing import Any

import cloudpickle

from links import Sweepable
from perilune.engine import keep_freed_memory
from perilune.folder import write_atomically

MAX_CARRIED_BYTES = 256 * 10**6
_building = threading.Lock()


class _Pickler(cloudpickle.Pickler):
    """Leaves out what an object has cached, such as Sionna's blocks. Keras turns a model into its saved file."""

    carried_bytes = 0

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path) and value.is_file():
            self.carried_bytes += value.stat().st_size
            if self.carried_bytes > MAX_CARRIED_BYTES:
                return Path, (str(value.resolve()),)
            return _unpacked, (value.suffix, value.read_bytes())
        kind, state = type(value), getattr(value, "__dict__", {})
        if kind.__reduce__ is object.__reduce__ and not isinstance(value, type):
            kept = {
                name: x
                for name, x in state.items()
                if not isinstance(getattr(kind, name, 0), functools.cached_property)
            }
            if len(kept) < len(state):
                return copyreg.__newobj__, (kind,), kept  # type: ignore[attr-defined]
        return super().reducer_override(value)


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _unpacked(suffix: str, content: bytes) -> Path:
    path = Path(_folder().name, hashlib.sha256(content).hexdigest() + suffix)
    if not path.exists():
        write_atomically(path, content)
    return path


def blueprint_of(link: Sweepable) -> bytes:
    content = io.BytesIO()
    try:
        _Pickler(content).dump((link, link.describe()))
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(f"this link cannot be sent to a worker: {error}") from error
    return content.getvalue()


@functools.lru_cache(4)
def _built(blueprint: bytes) -> Sweepable:
    link, description = pickle.loads(blueprint)
    if link.describe() != description:
        raise ValueError("a worker builds another link from this description; install the same Perilune everywhere")
    keep_freed_memory()
    return link


def built(blueprint: bytes) -> Sweepable:
    """Once for each process, whose threads share it."""
    with _building:
        return _built(blueprint)
