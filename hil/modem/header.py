"""The bytes at the head of every burst, which is all that a receiver needs to use that burst."""

from __future__ import annotations

import functools
import struct
from dataclasses import astuple, dataclass

import numpy as np

import phy
from hil.modem.waveform import Waveform

FORMAT_VERSION = 1
FILE, PICTURE = 1, 2
_LAYOUT = struct.Struct(">BB4sIII16sB")


class NewerFormat(Exception):
    pass


@dataclass(frozen=True)
class Header:
    kind: int
    message: bytes  # tells one message from another
    index: int
    count: int  # of the message's bursts
    cells: int  # of this burst's payload
    details: bytes  # as the kind defines them
    repeats_left: int = 0  # of the whole message, up to 255

    def symbols(self, waveform: Waveform) -> np.ndarray:
        packed = np.frombuffer(_LAYOUT.pack(FORMAT_VERSION, *astuple(self)), np.uint8)
        return _codec(waveform.header_cells).encode(np.unpackbits(packed))

    @classmethod
    def decode(cls, symbols: np.ndarray, noise_variance: np.ndarray, waveform: Waveform) -> Header | None:
        received = _codec(waveform.header_cells).receive(symbols, noise_variance)
        version, *fields = _LAYOUT.unpack(np.packbits(received.bits).tobytes())
        if not received.intact or not version:  # silence decodes to zeros, whose CRC holds
            return None
        if version > FORMAT_VERSION:
            raise NewerFormat
        header = cls(*fields)
        valid = (
            header.kind in (FILE, PICTURE) and header.index < header.count and 0 < header.cells <= waveform.max_cells
        )
        return header if valid else None


@functools.cache
def _codec(cells: int) -> phy.PayloadCodec:
    return phy.PayloadCodec(phy.Payload(8 * _LAYOUT.size, 2 * cells, decoder="layered-float"), phy.Modulation("qpsk"))
