"""One picture of any size through a link, in bounded memory."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops

from links.layers.hop import Transmission, heard, with_side
from links.layers.iq import to_complex, to_pairs
from semantic.pictures import as_picture

if TYPE_CHECKING:
    from links.latent_link import LatentLink

# Networks see tiles with this much context, which covers the compact preset's reach, so no seam shows.
_TILE, _MARGIN = 1024, 128


def _tiles(length: int, multiple: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: what a network sees, the part that is kept, and where that part lies in what it sees."""
    tile, margin = (size + -size % multiple for size in (_TILE, _MARGIN))
    step = length if length <= tile + 2 * margin else tile
    for start in range(0, length, step):
        seen, stop = max(0, start - margin), min(length, start + step)
        yield slice(seen, min(length, stop + margin)), slice(start, stop), slice(start - seen, stop - seen)


def _scaled(window: tuple[slice, ...], stride: int) -> tuple[slice, ...]:
    return tuple(slice(part.start // stride, part.stop // stride) for part in window)


class Framing:
    """What both ends know of a picture of `shape`, (H, W, 1 or 3): its tiles, its bands and their channel uses."""

    def __init__(self, link: "LatentLink", shape: tuple[int, ...], plan: tuple[Any, Any, Any]) -> None:
        self._link, self._shape, (self.settings, *uses) = link, shape, plan
        height, width, _ = shape
        axes = (_tiles(link.padded(length), link.size_multiple) for length in (height, width))
        self._tiles = [tuple(zip(*pair, strict=True)) for pair in itertools.product(*axes)]
        self._latent_shape = link.latent_shape(height, width)
        rows, totals = self._latent_shape[0], np.array([int(counts[0]) for counts in uses])
        step = link.size_multiple // link.stride  # a satellite's networks see whole bands
        count = min(rows // step, -(-link.padded(height) * link.padded(width) // link.band_pixels))
        edges = step * np.linspace(0, rows // step, count + 1).astype(int)
        self._bands = [slice(*pair) for pair in itertools.pairwise(edges.tolist())]
        # For each band: the payload's uses and all, as batches of one.
        self._uses = np.maximum(1, np.diff(edges[:, None] * totals // rows, axis=0)).astype(np.int32)[..., None]

    @classmethod
    def at(cls, link: "LatentLink", shape: tuple[int, ...], snr_db: Any, ratio: float | None) -> "Framing":
        given = (link.nominal(snr_db, ratio or link.max_ratio)[0], ratio or 0, float(shape[2] == 1))
        return cls(link, shape, link.plan(shape[0], shape[1], *(ops.convert_to_tensor([x], "float32") for x in given)))

    def bands(self) -> list[tuple[slice, tuple[int, ...]]]:
        """Each one's rows of the latent, and its shape."""
        return [(rows, (rows.stop - rows.start, *self._latent_shape[1:])) for rows in self._bands]

    @property
    def uses(self) -> int:
        return int(self._uses[:, 1].sum())

    def latent(self, picture: np.ndarray) -> np.ndarray:
        link, latent = self._link, np.empty(self._latent_shape, np.float32)
        for seen, kept, inside in self._tiles:
            tile = link.transmitter.encode(link.prepare(picture[seen][None]), self.settings)
            latent[_scaled(kept, link.stride)] = ops.convert_to_numpy(tile)[0][_scaled(inside, link.stride)]
        return latent

    def encode(self, picture: np.ndarray) -> list[Transmission]:
        """One transmission for each band."""
        link, latent = self._link, self.latent(picture)
        packed = (
            link.transmitter.pack(latent[None, rows], *uses) for rows, uses in zip(self._bands, self._uses, strict=True)
        )
        return [
            sent._replace(symbols=ops.convert_to_numpy(sent.symbols)[:, : int(sent.uses[0])].copy()) for sent in packed
        ]

    def receive(self, bands: Iterable[Transmission]) -> np.ndarray:
        pairs = zip(bands, self.bands(), strict=True)
        return self.decode(self._link.receiver.unpack(received, shape) for received, (_, shape) in pairs)

    def decode(self, bands: Iterable[tuple[Any, Any]]) -> np.ndarray:
        """From each band's latent and precision."""
        link, (latent, precision) = (
            self._link,
            (np.concatenate([x[0] for x in part]) for part in zip(*bands, strict=True)),
        )
        height, width, channels = self._shape
        picture = np.empty((link.padded(height), link.padded(width), channels), np.uint8)
        for seen, kept, inside in self._tiles:
            window = (None, *_scaled(seen, link.stride))
            decoded = ops.convert_to_numpy(link.decode(latent[window], precision[window], self.settings))
            picture[kept] = np.rint(255 * decoded[0][inside][..., :channels])
        return picture[:height, :width]

    def carry(self, bands: Iterable[Transmission], seed: Any) -> Iterator[Transmission]:
        seeds = self._link.hop_seeds(seed)
        for (_, shape), sent in zip(self.bands(), bands, strict=True):
            yield self._link.carry(sent, self.settings, shape, seeds)

    def to_symbols(self, picture: np.ndarray) -> np.ndarray:
        """All that a modem must carry, side information included: complex64 (uses,)."""
        return np.concatenate([to_complex(with_side(sent))[0] for sent in self.encode(picture)])

    def from_symbols(self, symbols: np.ndarray, noise_variance: np.ndarray) -> np.ndarray:
        """The picture from those symbols, equalised, and each one's noise variance."""
        edges = np.cumsum(self._uses[:-1, 1, 0])
        bands = zip(np.split(symbols, edges), np.split(noise_variance, edges), self._uses, strict=True)
        return self.receive(heard(to_pairs(part[None]), variance[None], *uses) for part, variance, uses in bands)


class Sending:
    """Encodes once; each `receive` is another pass over the link's hops."""

    def __init__(self, link: "LatentLink", picture: Any, snr_db: Any, ratio: float | None) -> None:
        picture = as_picture(picture)
        self._hop, self._framing = link.hops[0], Framing.at(link, picture.shape, snr_db, ratio)
        self._bands, self.uses = self._framing.encode(picture), self._framing.uses

    @property
    def papr_db(self) -> float:
        return max(map(self._hop.papr_db, self._bands))

    def receive(self, seed: Any) -> np.ndarray:
        return self._framing.receive(self._framing.carry(self._bands, seed))


class LatentSending:
    """The same for a link that takes a latent across by itself, in slots."""

    papr_db = math.nan

    def __init__(self, link: Any, picture: Any, snr_db: Any, ratio: float | None) -> None:
        picture = as_picture(picture)
        self._link, self._framing = link, Framing.at(link, picture.shape, snr_db, ratio)
        self._latent, self.uses = self._framing.latent(picture), self._framing.uses * link.air.uses

    def receive(self, seed: Any) -> np.ndarray:
        seeds, bands = self._link.hop_seeds(seed), (self._latent[None, rows] for rows, _ in self._framing.bands())
        return self._framing.decode(self._link.cross(band, self._framing.settings, seeds) for band in bands)
