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


def in_own_folders(scenarios: Sequence[Any], path: Path | None) -> list[Any]:
    """Several runs of a file each get a folder within the output's, which by default is named after the file."""
    if path is None or len(scenarios) == 1:
        return list(scenarios)
    out = scenarios[0].out if "out" in scenarios[0].model_fields_set else Path("runs") / path.stem
    return [scenario.model_copy(update={"out": out / slug(scenario.label)}) for scenario in scenarios]


def run_all(
    scenarios: Sequence[Any], path: Path | None, run: Callable[[Any], "perilune.Curve"], plot: str
) -> Path | None:
    """Several runs get one plot, and the folder that holds it is returned."""
    scenarios = in_own_folders(scenarios, path)
    curves, out = list(map(run, scenarios)), scenarios[0].out
    if len(curves) == 1:
        return None
    out = out.parent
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
