"""Loading saved links. Importing this module is all that plain `keras.saving.load_model` needs."""

import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import keras

import links.layers.index  # noqa: F401
import phy
import semantic.networks.presets  # noqa: F401  (registers the networks)
from links.direct import Direct


def load(path: str | Path, **changes: Any) -> Direct:
    """A link saved with `model.save`. `changes` are as for `Direct.replace`, and give a link that is not compiled."""
    path = Path(path)
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                config = json.loads(archive.read("config.json"))
                ours = config["registered_name"] == keras.saving.get_registered_name(Direct)
                weights = archive.read("model.weights.h5")
        except (zipfile.BadZipFile, KeyError, ValueError):
            ours = False
    if not ours:
        raise ValueError(f"{path} is not a saved Perilune link, or is damaged")
    if not changes:
        return keras.saving.load_model(path)
    # The stored channel may be one that cannot be rebuilt, so it is not built at all.
    replaced = {"channel": phy.AWGN().describe()} if "channel" in changes else {}
    model = Direct.from_config(config["config"] | replaced)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "model.weights.h5").write_bytes(weights)
        model.load_weights(Path(folder) / "model.weights.h5")
    return model.replace(**changes)
