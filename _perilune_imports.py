"""How the rooms import their heavy parts: on first use, and without TensorFlow's start-up chatter.

It lies outside the rooms because `phy` and `semantic` both need it, and do not know each other.
"""

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import lazy_loader

_STDERR, _LOG_LEVEL = 2, "TF_CPP_MIN_LOG_LEVEL"
_muting = threading.Lock()


@contextmanager
def _without_collecting() -> Iterator[None]:
    """An import makes little garbage, and looking for it is a quarter of TensorFlow's start."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@contextmanager
def _without_chatter() -> Iterator[None]:
    """TensorFlow's C++ side logs to descriptor 2 before it reads any setting. Real failures still raise."""
    if "tensorflow" in sys.modules or sys.stderr is None or not _muting.acquire(blocking=False):
        yield
        return
    own_level = _LOG_LEVEL not in os.environ
    os.environ.setdefault(_LOG_LEVEL, "3")  # it logs harmless fallbacks as errors
    original = os.dup(_STDERR)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), _STDERR)
        yield
        if "tensorflow" in sys.modules:
            sys.modules["tensorflow"].config.list_physical_devices()  # it complains if it finds no GPU
    finally:
        if own_level:  # TensorFlow has read it by now, if it loaded
            del os.environ[_LOG_LEVEL]
        os.dup2(original, _STDERR)
        os.close(original)
        _muting.release()


def start_tensorflow() -> Any:
    with _without_collecting(), _without_chatter():
        import tensorflow

    return tensorflow


def lazy_room(room: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A room's `__getattr__`, `__dir__` and `__all__`, from its `__init__.pyi`."""
    find, listing, names = lazy_loader.attach_stub(room, file)

    def first_use(name: str) -> Any:
        if name not in names:
            return find(name)
        with _without_collecting(), _without_chatter():
            value = find(name)
        setattr(sys.modules[room], name, value)
        return value

    return first_use, listing, names
