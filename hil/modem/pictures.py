"""A semantic link's symbols in bursts. They are dealt out in turn, so a lost burst blurs the picture evenly."""

import functools
import hashlib
import math
import struct
from typing import Any

import numpy as np

from hil.modem.header import PICTURE, Header
from hil.modem.messages import Assembly
from hil.modem.waveform import Waveform
from phy.checks import SNR_LIMIT_DB, check_number, whole

_DETAILS = struct.Struct(">HHBfh5s")  # height, width, channels, ratio, SNR in 0.01 dB, weights
_ERASED_VARIANCE = 1e12


@functools.cache
def _shipped() -> Any:
    import links
    import phy.sionna_runtime  # noqa: F401  (starts TensorFlow quietly)

    return links.Direct()


def _framing(link: Any, details: bytes) -> Any:
    from links.sending import Framing

    *shape, ratio, snr, _ = _DETAILS.unpack(details)
    return Framing(link, tuple(shape), snr / 100, ratio or None)


def picture_bursts(
    picture: Any, waveform: Waveform, link: Any, snr_db: float | None, ratio: float | None
) -> tuple[list[Header], Any]:
    """The headers, and a function from a burst's index to its payload's symbols."""
    from semantic.pictures import as_picture

    picture, link = as_picture(picture), link or _shipped()
    snr_db, ratio = link.nominal(snr_db, ratio)
    check_number("snr_db", snr_db, -SNR_LIMIT_DB, SNR_LIMIT_DB)
    whole("a picture's longer side", max(picture.shape), 1, 2**16 - 1)
    details = _DETAILS.pack(*picture.shape, ratio or 0, round(100 * snr_db), bytes.fromhex(link.fingerprint)[:5])
    symbols = _framing(link, details).to_symbols(picture)
    count, name = math.ceil(len(symbols) / waveform.max_cells), hashlib.sha256(picture.tobytes()).digest()[:4]
    headers = [Header(PICTURE, name, index, count, len(symbols[index::count]), details) for index in range(count)]
    return headers, lambda index: symbols[index::count]


class PictureAssembly(Assembly):
    kind = "picture"

    def __init__(self, header: Header, link: Any) -> None:
        super().__init__(header)
        link, wanted = link or _shipped(), _DETAILS.unpack(header.details)[-1].hex()
        if not link.fingerprint.startswith(wanted):
            raise ValueError(
                f"the picture was sent with weights {wanted}, and these are {link.fingerprint[: len(wanted)]}; "
                "give the transmitter's --model"
            )
        self._framing = _framing(link, header.details)
        self._symbols = np.zeros(self._framing.uses, np.complex64)
        self._variance = np.full(self._framing.uses, _ERASED_VARIANCE, np.float32)

    def add(self, header: Header, symbols: np.ndarray, variance: np.ndarray) -> tuple[None, None]:
        if header.index not in self._arrived:
            dealt = slice(header.index, None, header.count)
            self._symbols[dealt], self._variance[dealt] = symbols, np.minimum(variance, _ERASED_VARIANCE)
            if np.isfinite(variance).all():
                self._arrived.add(header.index)
        return None, None

    def _salvage(self) -> tuple[np.ndarray, bool]:
        return self._framing.from_symbols(self._symbols, self._variance), True
