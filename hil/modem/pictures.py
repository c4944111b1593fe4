"""A semantic link's symbols in bursts. They are dealt out in turn, so a lost burst blurs the picture evenly."""

import functools
import hashlib
import math
import struct
from typing import Any

import numpy as np

from hil.modem.header import PICTURE, Header
from hil.modem.messages import Assembly, Refused
from hil.modem.waveform import Waveform
from phy.checks import whole

_DETAILS = struct.Struct(">HHBfh5s")  # height, width, channels, ratio, SNR in 0.01 dB, weights
_ERASED_VARIANCE = 1e12
_CUT = 0.1  # a burst has dropped out where its SNR falls to this share of its header's


@functools.cache
def _shipped() -> Any:
    import links

    return links.Direct()


def _framing(link: Any, details: bytes) -> Any:
    from links.sending import Framing

    *shape, ratio, snr, _ = _DETAILS.unpack(details)
    return Framing.at(link, tuple(shape), snr / 100, ratio or None)


def picture_bursts(
    picture: Any, waveform: Waveform, link: Any, snr_db: float | None, ratio: float | None
) -> tuple[list[Header], Any]:
    """The headers, and a function from a burst's index to its payload's symbols."""
    from semantic.pictures import as_picture

    picture, link = as_picture(picture), link or _shipped()
    if link.scheme != "semantic":
        raise ValueError("the modem is one hop of plain symbols; give it a direct link")
    (snr_db,), ratio = link.nominal(snr_db, ratio)
    whole("a picture's longer side", max(picture.shape), 1, 2**16 - 1)
    details = _DETAILS.pack(*picture.shape, ratio or 0, round(100 * snr_db), bytes.fromhex(link.fingerprint)[:5])
    symbols = _framing(link, details).to_symbols(picture)
    count, name = math.ceil(len(symbols) / waveform.max_cells), hashlib.sha256(picture.tobytes()).digest()[:4]
    headers = [Header(PICTURE, name, index, count, len(symbols[index::count]), details) for index in range(count)]
    return headers, lambda index: symbols[index::count]


def picture_assembly(header: Header, link: Any) -> Assembly:
    link, wanted = link or _shipped(), _DETAILS.unpack(header.details)[-1].hex()
    if link.fingerprint.startswith(wanted):
        return _PictureAssembly(header, link)
    own = link.fingerprint[: len(wanted)]
    return Refused(header, f"a picture was sent with weights {wanted}, not {own}; give the transmitter's --model")


class _PictureAssembly(Assembly):
    """Copies of a symbol are combined by their precision."""

    kind, improves = "picture", True

    def __init__(self, header: Header, link: Any) -> None:
        super().__init__(header)
        self._framing = _framing(link, header.details)
        self._weighted = np.zeros(self._framing.uses, np.complex64)
        self._precision = np.full(self._framing.uses, 1 / _ERASED_VARIANCE, np.float32)

    def add(self, header: Header, symbols: np.ndarray, variance: np.ndarray, kept_snr: float) -> tuple[str, Any]:
        dealt = slice(header.index, None, header.count)
        self._weighted[dealt] += symbols * (1 / variance)
        self._precision[dealt] += 1 / variance
        if kept_snr < _CUT:
            return "cut", None
        self._arrived.add(header.index)
        return "none", None

    def _salvage(self) -> tuple[np.ndarray, bool]:
        return self._framing.from_symbols(self._weighted / self._precision, 1 / self._precision), True
