"""In these files, each learned array is filled with its own number, so they are small and show where it lands."""

from pathlib import Path

import numpy as np
import pytest

import links

STORED = sorted(Path(__file__).parent.glob("numbered-format-1/*.keras"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_model_stored_in_format_1_opens_whole(path):
    link = links.load(path)
    assert f"{link.name}-{link.scheme}" == path.stem
    assert [np.unique(weight).item() for weight in link.learned_weights()] == list(range(len(link.learned_weights())))
