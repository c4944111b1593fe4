"""A picture over one hop."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import phy
import semantic
from links.latent_link import LatentLink
from links.layers.ends import Receiver, Settings, Transmitter
from links.layers.hop import Hop, HopOptions, Transmission, hop_on
from links.shipped import Lineage
from phy.checks import check_choice
from semantic.networks.base import serializable


@serializable
class Direct(LatentLink):
    """Encoder → hop → decoder, as a plain Keras model from pictures (batch, H, W, 1 or 3) to received pictures.

    `snr_db` and `ratio` are numbers, or (low, high) to draw for each picture; both can be set later without
    retracing. Inputs may also be a dict of "pictures" and, for each picture, "snr_db" or "ratio".

    `preset` is "compact", which starts from the shipped weights if `pretrained`, "deepjscc" or "swinjscc";
    `send` and `perilune.evaluate` refuse the last two until they are trained, unless `pretrained` is False.
    Or give your own fully convolutional `encoder` and `decoder`, which take pictures padded to `size_multiple`;
    their `ratio` defaults to None, which sends the whole latent and the side information on top.
    `constellation` rounds the symbols to a `phy.Modulation`. See `phy.Air` for `channel`, `ofdm`, `csi`,
    `csi_error_db` and `interferer`.

    >>> import numpy as np
    >>> model = Direct(phy.Rayleigh(), snr_db=5, ratio=1 / 24)
    >>> model(np.zeros((2, 30, 50, 3), np.uint8)).shape
    TensorShape([2, 30, 50, 3])
    """

    def __init__(
        self,
        channel: Any = None,
        *,
        snr_db: Any = 10.0,
        ratio: Any = None,
        preset: str = "compact",
        pretrained: bool = True,
        encoder: Any = None,
        decoder: Any = None,
        size_multiple: int | None = None,
        constellation: Any = None,
        amplifier: phy.Amplifier | None = None,
        ofdm: phy.OFDM | None = None,
        csi: str = "perfect",
        csi_error_db: float | None = None,
        interferer: phy.Interferer | None = None,
        seed: int | None = None,
        name: str = "direct",
    ) -> None:
        super().__init__(name)
        if (encoder is None) != (decoder is None):
            raise ValueError("give both an encoder and a decoder, or neither")
        own = encoder is not None
        if not own:
            check_choice("preset", preset, semantic.PRESETS)
            encoder, decoder = (
                kind(name=role) for kind, role in zip(semantic.PRESETS[preset], ("encoder", "decoder"), strict=True)
            )
        self.constellation = None if constellation is None else phy.Modulation.of(constellation)
        self._hop_options = HopOptions(amplifier, ofdm, csi, csi_error_db, interferer)._asdict()
        self.transmitter = Transmitter(encoder, self.constellation and self.constellation.points)
        self.hop = hop_on(phy.AWGN() if channel is None else channel, **self._hop_options, seed=seed)
        self.receiver = Receiver(decoder)
        self._finish(size_multiple, seed)
        if not own and preset == "compact" and pretrained:
            self._lineage().load(own=True)
        elif not own and pretrained:
            self._untrained = self.fingerprint
        self.snr_db = snr_db
        self.ratio = 1 / 12 if ratio is None and not own else ratio

    def _lineage(self) -> Lineage:
        return Lineage("direct", self.networks(), [("backbone", self.networks())])

    def save_as_shipped(self, folder: str | Path) -> None:
        self._lineage().save(folder, fineness=6)

    @property
    def hops(self) -> Sequence[Hop]:
        return (self.hop,)

    def carry(
        self, sent: Transmission, settings: Settings, latent_shape: Any, seeds: Any = None, training: bool | None = None
    ) -> Transmission:
        return self.hop.carry(sent, settings.snr_db, seeds and seeds[0])

    def _options(self) -> dict[str, Any]:
        own = ("snr_db", "ratio", "encoder", "decoder", "size_multiple", "constellation", "seed", "name")
        return {"channel": self.hop.air.channel, **self._hop_options} | {name: getattr(self, name) for name in own}
