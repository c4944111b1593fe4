"""One picture of any size through a `Direct` link, in bounded memory."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops

from semantic.pictures import as_picture

if TYPE_CHECKING:
    from links.direct import Direct

# Networks see tiles with this much context, which covers the compact preset's reach, so no seam shows.
_TILE, _MARGIN = 1024, 128
# A larger latent leaves in bands of rows, each with its own power scale and draw of the channel.
_BAND_VALUES = 2**22


def _tiles(length: int, multiple: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: what a network sees, the part that is kept, and where that part lies in what it sees."""
    tile, margin = (size + -size % multiple for size in (_TILE, _MARGIN))
    step = length if length <= tile + 2 * margin else tile
    for start in range(0, length, step):
        seen, stop = max(0, start - margin), min(length, start + step)
        yield slice(seen, min(length, stop + margin)), slice(start, stop), slice(start - seen, stop - seen)


def _scaled(window: tuple[slice, ...], stride: int) -> tuple[slice, ...]:
    return tuple(slice(part.start // stride, part.stop // stride) for part in window)


class Sending:
    """Encodes once; each `receive` is another pass over the channel."""

    def __init__(self, link: "Direct", picture: Any, snr_db: float, ratio: float | None) -> None:
        if ratio is not None:
            link.check_ratio(ratio)
        link.hop.air.noise_variance(snr_db)
        picture = as_picture(picture)
        self._link, self._shape, self._snr_db = link, picture.shape, snr_db
        height, width, channels = picture.shape
        self._settings, *uses = link.plan(
            height, width, *ops.convert_to_tensor(np.array([[snr_db], [ratio or 0], [channels == 1]], np.float32))
        )
        self._uses = np.array([int(counts[0]) for counts in uses])  # the payload's, and all
        axes = (_tiles(link.padded(length), link.size_multiple) for length in (height, width))
        self._tiles = [tuple(zip(*pair, strict=True)) for pair in itertools.product(*axes)]

        self._latent = np.empty(
            (link.padded(height) // link.stride, link.padded(width) // link.stride, link.latent_channels), np.float32
        )
        for seen, kept, inside in self._tiles:
            latent = link.transmitter.encode(link.prepare(picture[seen][None]), self._settings)
            self._latent[_scaled(kept, link.stride)] = ops.convert_to_numpy(latent)[0][_scaled(inside, link.stride)]

    def _bands(self) -> Iterator[tuple[slice, Any]]:
        rows = len(self._latent)
        edges = np.linspace(0, rows, min(rows, -(-self._latent.size // _BAND_VALUES)) + 1).astype(int)
        for start, stop in itertools.pairwise(edges):
            count, uses = np.maximum(1, self._uses * stop // rows - self._uses * start // rows).astype(np.int32)[
                :, None
            ]
            yield slice(start, stop), self._link.transmitter.pack(self._latent[None, start:stop], count, uses)

    @property
    def papr_db(self) -> float:
        return max(self._link.hop.papr_db(sent) for _, sent in self._bands())

    def receive(self, seed: Any) -> np.ndarray:
        link, rng = self._link, np.random.default_rng(seed)
        latent, precision = np.empty_like(self._latent), np.empty_like(self._latent[..., ::2])
        for rows, sent in self._bands():
            unpacked = link.receiver.unpack(link.hop.send(sent, snr_db=self._snr_db, seed=rng), latent[rows].shape)
            latent[rows], precision[rows] = (ops.convert_to_numpy(x)[0] for x in unpacked)

        height, width, channels = self._shape
        picture = np.empty((link.padded(height), link.padded(width), channels), np.uint8)
        for seen, kept, inside in self._tiles:
            window = (None, *_scaled(seen, link.stride))
            decoded = ops.convert_to_numpy(link.receiver.decode(latent[window], precision[window], self._settings))
            picture[kept] = np.rint(255 * decoded[0][inside][..., :channels])
        return picture[:height, :width]
