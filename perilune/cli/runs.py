"""What the commands that write a run's folder share."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def default_folder(parent: Path, link: Any, seed: int, prefix: str = "") -> Path:
    """The same for the same scenario, so that repeating a command resumes it."""
    digest = hashlib.sha256(json.dumps([link.describe(), link.batch_size, seed], sort_keys=True).encode()).hexdigest()
    return parent / f"{re.sub(r'[^a-z0-9]+', '-', f'{prefix}{link}'.lower()).strip('-')[:60]}-{digest[:6]}"


@contextmanager
def resumable(out: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"Stopped. {out} has the work so far; the same command resumes.", file=sys.stderr)
        raise
