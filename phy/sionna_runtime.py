"""Sionna and TensorFlow, imported quietly, and Sionna's global generators made safe for seeded threads.

Importing this module takes seconds and most of a gigabyte, so callers import it where they first need it.
"""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from _perilune_imports import start_tensorflow
from phy.randomness import Seed, stream_key

tf = start_tensorflow()

import sionna.phy as sionna  # noqa: E402

_generator = tf.random.Generator.from_seed(0, alg="philox")

__all__ = ["seeded", "sionna", "tf"]

_lock = threading.RLock()


@contextmanager
def seeded(seed: Seed) -> Iterator[None]:
    """Give Sionna generators of our own for one draw, and the user's back afterwards."""
    key = stream_key(seed)
    config = sionna.config
    with _lock:
        theirs = config._tf_rng, config._np_rng, config._py_rng
        # Sionna's own seed sets Philox's counter, so neighbouring seeds overlap. This sets its key.
        _generator.state.assign(np.array([0, 0, key.view(np.int64)[0]]))
        config._tf_rng, config._np_rng, config._py_rng = (
            _generator,
            np.random.default_rng(key),
            random.Random(key.tobytes()),
        )
        try:
            yield
        finally:
            config._tf_rng, config._np_rng, config._py_rng = theirs
