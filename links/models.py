"""Loading saved links. Importing this module is all that plain `keras.saving.load_model` needs."""

import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import keras

import phy
import semantic.networks.presets  # noqa: F401  (registers the networks)
from links.direct import Direct
from links.downlink import Downlink
from links.latent_link import LatentLink
from links.lunar import Lunar
from links.relay import Relay
from links.spatial import Spatial

_KINDS = {keras.saving.get_registered_name(kind): kind for kind in (Direct, Relay, Downlink, Spatial, Lunar)}


def unpickled(build: Any, arguments: tuple[Any, ...]) -> Any:
    """Keras's own way, from a module that has registered the networks."""
    return build(*arguments)


def _has_code(config: Any) -> bool:
    """Keras's safe mode refuses it too, with advice to turn that mode off."""
    if isinstance(config, dict):
        return config.get("class_name") == "__lambda__" or any(map(_has_code, config.values()))
    return isinstance(config, list) and any(map(_has_code, config))


def load(path: str | Path, **changes: Any) -> Any:
    """A link saved with `model.save`. `changes` are as for `replace`, and give a link that is not compiled."""
    path = Path(path)
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                config = json.loads(archive.read("config.json"))
                kind: type[LatentLink] | None = _KINDS[config["registered_name"]]
                weights = archive.read("model.weights.h5")
        except (zipfile.BadZipFile, KeyError, ValueError):
            kind = None
    if kind is None:
        raise ValueError(f"{path} is not a saved Perilune link, or is damaged")
    if _has_code(config):
        raise ValueError(
            f"{path} holds Python code, a Lambda layer, and is not loaded; save a registered layer instead"
        )
    if not changes:
        return keras.saving.load_model(path)
    # The stored channel may be one that cannot be rebuilt, so it is not built at all.
    if foreign := changes.keys() - config["config"].keys() - {"snr_db", "ratio", "interferer"}:
        raise ValueError(f"{path} is a {kind.__name__.lower()} link, which has no {min(foreign)}")
    replaced: dict[str, Any] = dict.fromkeys(changes.keys() & {"channel", "uplink", "downlink"}, phy.AWGN().describe())
    if "air" in changes:
        replaced |= {"air": phy.PortAir().describe(), "modulation": "64qam"}
    if "crosslinks" in changes:
        replaced["crosslinks"] = [phy.AWGN().describe()] * len(config["config"]["crosslinks"])
    model = kind.from_config(config["config"] | replaced)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "model.weights.h5").write_bytes(weights)
        model.load_weights(Path(folder) / "model.weights.h5")
    return model.replace(**changes)
