"""One picture for each user through a shared downlink, in bounded memory."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops

from links.layers.hop import Transmission, with_side
from links.layers.iq import to_complex
from links.sending import Framing
from semantic.pictures import as_picture

if TYPE_CHECKING:
    from links.downlink import Downlink


def _row(values: Any, user: int) -> Any:
    return type(values)(*(x if x is None else x[user : user + 1] for x in values))


def _stacked(sent: Sequence[Transmission]) -> Transmission:
    length = max(each.symbols.shape[1] for each in sent)
    symbols = [np.pad(each.symbols, ((0, 0), (0, length - each.symbols.shape[1]), (0, 0))) for each in sent]
    others = zip(*(each[1:4] for each in sent), strict=True)
    return Transmission(*(ops.concatenate(list(x)) for x in (symbols, *others)))


class SharedSending:
    """Encodes once; each `receive` is another pass over the link's hops. `snr_db` has one for each of them."""

    def __init__(
        self, link: "Downlink", pictures: Sequence[Any], snr_db: Any, ratio: float | None, share: float | None
    ) -> None:
        snrs_db, ratio = link.nominal(snr_db, ratio)
        if share is not None:
            link.check_share(share)
        elif np.ndim(link.share):
            raise ValueError("this model draws its share from a range; give one")
        pictures = [as_picture(picture) for picture in pictures]
        self._link, self._shapes = link, [picture.shape for picture in pictures]
        height, width, _ = np.max(self._shapes, axis=0).tolist()
        self._pictures = [np.pad(x, ((0, height - len(x)), (0, width - x.shape[1]), (0, 0)), "edge") for x in pictures]
        rows = (
            np.reshape(snrs_db, (2, -1)).T,
            [ratio] * link.users,
            [picture.shape[2] == 1 for picture in pictures],
            [share or link.share or 0] * link.users,
        )
        self._settings, *uses = link.shared_plan(
            height, width, *(ops.convert_to_tensor(np.array(x, np.float32)) for x in rows)
        )
        self._framings = [
            Framing(link, picture.shape, (_row(self._settings, user), *(x[user : user + 1] for x in uses)))
            for user, picture in enumerate(self._pictures)
        ]
        encoded = (
            []
            if link.skips_uplink
            else [each.encode(x) for each, x in zip(self._framings, self._pictures, strict=True)]
        )
        self._bands = [_stacked(band) for band in zip(*encoded, strict=True)]
        self.signal: tuple[int, float, float] | None = None

    def _arrivals(self, seed: Any) -> Iterator[tuple[Any, Any]]:
        link, seeds, measured = self._link, self._link.hop_seeds(seed), []
        for index, (rows, shape) in enumerate(self._framings[0].bands()):
            sent = pictures = None
            if link.skips_uplink:
                lines = slice(rows.start * link.stride, rows.stop * link.stride)
                pictures = ops.concatenate([link.prepare(picture[None, lines]) for picture in self._pictures])
            else:
                sent = self._bands[index]
            signal, _ = link.broadcast(link.at_satellite(sent, pictures, self._settings, shape, seeds), self._settings)
            measured.append(self._on_air(signal))
            yield link.deliver(signal, self._settings, shape, seeds)
        symbols = np.concatenate(measured)
        self.signal = len(symbols), float(np.mean(abs(symbols) ** 2)), link.hops[-1].papr_db(symbols)

    def _on_air(self, signal: Transmission) -> np.ndarray:
        """Every symbol that the satellite sends, once."""
        access, symbols = self._link.access, to_complex(with_side(signal))
        starts = [0] + [0 if access.divides else int(count) for count in signal.payload_uses[1:]]
        parts = [row[start : int(end)] for row, start, end in zip(symbols, starts, signal.uses, strict=True)]
        return np.concatenate(parts if access.divides or access.own_scales else parts[:1])

    def receive(self, seed: Any) -> list[np.ndarray]:
        """Each user's picture. `signal` is then the downlink's channel uses, mean power and PAPR."""
        arrivals = list(self._arrivals(seed))
        decoded = (
            framing.decode((latent[user : user + 1], precision[user : user + 1]) for latent, precision in arrivals)
            for user, framing in enumerate(self._framings)
        )
        return [picture[:height, :width] for picture, (height, width, _) in zip(decoded, self._shapes, strict=True)]
