import csv
import gc
import random
import sys
import warnings
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(autouse=True)
def _short_validation(monkeypatch):
    monkeypatch.setattr("perilune.training_data._MIN_VALIDATION_CASES", 4)


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(0)  # which Keras draws its seeds from


@pytest.fixture(scope="module", autouse=True)
def _seeded_and_freed():
    random.seed(0)
    yield
    if "keras" in sys.modules:
        sys.modules["keras"].utils.clear_session(free_memory=False)
        gc.collect()
        gc.freeze()  # TensorFlow never frees its graphs, and every later collection would walk them


@pytest.fixture
def untraced(tf):
    """For a few steps of training whose graph another test traces: tracing takes far longer than they do."""
    tf.config.run_functions_eagerly(True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Even though the `tf.config.experimental_run_functions_eagerly`")
        yield
    tf.config.run_functions_eagerly(False)


@pytest.fixture(scope="session")
def shared():
    """A function from a path under ../shared to that path; the test is skipped where it is absent."""

    def find(relative):
        if not (SHARED / relative).exists():
            pytest.skip(f"../shared/{relative} is not here")
        return SHARED / relative

    return find


@pytest.fixture(scope="session")
def published(shared):
    """A function from a reference file and column values to the matching rows."""

    def rows(name, **wanted):
        with shared(f"reference/ldpc/{name}.csv").open() as file:
            return [row for row in csv.DictReader(file) if all(row[key] == str(wanted[key]) for key in wanted)]

    return rows


@pytest.fixture(scope="session")
def sionna():
    from phy.sionna_runtime import sionna

    return sionna


@pytest.fixture(scope="session")
def tf():
    from phy.sionna_runtime import tf

    return tf


@pytest.fixture(scope="session")
def photograph():
    import semantic

    return semantic.load_picture(Path(__file__).parents[1] / "perilune" / "data" / "astronaut.webp")
