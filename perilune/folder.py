"""A run's output folder: one writer at a time, and no file ever half written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from perilune.record import Record
from phy.atomic import replacing

RECORD = "run.json"
TABLES = ("curve.csv", "quality.csv", "landings.csv", "sites.csv")
_RESULTS = (*TABLES, "curve.png", "quality.png", "gallery.png", "history.csv", "model.keras", "checkpoint.npz")


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Make `folder` and hold it against other runs."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; the output must be a folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # The operating system drops this lock with the process, so a killed run leaves none behind.
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another run is writing to {folder}; wait for it, or choose another folder") from None
    with lock:
        yield


def earlier_run(folder: Path, wanted: Record) -> Record | None:
    """What `folder` already has of the run `wanted`. Anything else in its place is refused."""
    if not (folder / RECORD).exists():
        for name in _RESULTS:
            if (folder / name).exists():
                raise ValueError(f"{folder} holds a {name} without its {RECORD}; choose another folder")
        return None
    earlier = Record.read(folder / RECORD)
    if difference := next(earlier.differences(wanted), None):
        raise ValueError(f"{folder} holds a different scenario ({difference}); choose another folder")
    return earlier
