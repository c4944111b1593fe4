"""What the commands that write a run's folder share."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import perilune
from perilune.scenario import slug


def default_folder(parent: Path, link: Any, seed: int, prefix: str = "") -> Path:
    """The same for the same scenario, so that repeating a command resumes it."""
    digest = hashlib.sha256(json.dumps([link.describe(), link.batch_size, seed], sort_keys=True).encode()).hexdigest()
    return parent / f"{slug(f'{prefix}{link}')}-{digest[:6]}"


def run_all(
    scenarios: Sequence[Any], path: Path | None, run: Callable[[Any], "perilune.Curve"], plot: str
) -> Path | None:
    """Each of a file's runs gets a folder within the output's, which is returned, and all of them one plot."""
    if path is None or len(scenarios) == 1:
        run(scenarios[0])
        return None
    out = scenarios[0].out or Path("runs") / path.stem
    curves = [run(scenario.model_copy(update={"out": out / slug(scenario.label)})) for scenario in scenarios]
    perilune.plot(curves, out / plot, theory=getattr(scenarios[0], "theory", False))
    print(f"Wrote {out / plot}")
    return out


@contextmanager
def resumable(out: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"Stopped. {out} has the work so far; the same command resumes.", file=sys.stderr)
        raise
