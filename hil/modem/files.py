"""A file in bursts: each is a 5G transport block of its own, and a digest covers the whole."""

import functools
import hashlib
import math
import operator
import struct
from fractions import Fraction
from typing import Any

import numpy as np

import phy
from hil.modem.header import FILE, Header
from hil.modem.messages import Assembly
from hil.modem.waveform import Waveform, fixed_bytes
from phy.checks import check_choice

MAX_FILE_BYTES = 2**28
MODULATIONS = ("bpsk", "qpsk", "8psk", "16qam", "64qam", "256qam", "1024qam", "16apsk", "32apsk")  # by their number
_RATES = (Fraction(1, 32), Fraction(9, 10))
_MIN_BURST_BYTES = 32
_DETAILS = struct.Struct(">IBH9s")  # length, modulation, bytes in a burst, more of the digest
_MAX_BURST_BYTES = 2**16 - 1


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"a file may have {MAX_FILE_BYTES // 2**20} MB; got {size} bytes")


def file_bursts(data: bytes, waveform: Waveform, modulation: str, code_rate: Any) -> tuple[list[Header], Any]:
    """The headers, and a function from a burst's index to its payload's symbols."""
    check_size(len(data))
    mapping = phy.Modulation.of(modulation)
    check_choice("modulation", mapping.constellation, MODULATIONS)
    bits_per_cell = _rate(code_rate) * mapping.bits_per_symbol
    count = max(1, math.ceil(len(data) / min(_MAX_BURST_BYTES, waveform.max_cells * bits_per_cell // 8)))
    size = max(_MIN_BURST_BYTES, math.ceil(len(data) / count))
    cells, digest = math.ceil(8 * size / bits_per_cell), hashlib.sha256(data).digest()
    details = _DETAILS.pack(len(data), MODULATIONS.index(mapping.constellation), size, digest[4:13])
    codec = _codec(size, cells, mapping.constellation)

    def symbols(index: int) -> np.ndarray:
        part = np.frombuffer(data[index * size : (index + 1) * size].ljust(size, b"\0"), np.uint8)
        return codec.encode(np.unpackbits(part ^ fixed_bytes("bytes", size)))

    return [Header(FILE, digest[:4], index, count, cells, details) for index in range(count)], symbols


def _rate(given: Any) -> Fraction:
    try:
        rate = Fraction(functools.reduce(operator.truediv, map(float, str(given).split("/")))).limit_denominator(1024)
    except (ValueError, ArithmeticError):
        rate = Fraction(0)
    if not _RATES[0] <= rate <= _RATES[1]:
        raise ValueError(f"the code rate must be from {_RATES[0]} to {_RATES[1]}, such as 1/2; got {given!r}")
    return rate


@functools.lru_cache(maxsize=16)
def _codec(size: int, cells: int, modulation: str) -> phy.PayloadCodec:
    mapping = phy.Modulation(modulation)
    return phy.PayloadCodec(phy.Payload(8 * size, cells * mapping.bits_per_symbol), mapping)


class FileAssembly(Assembly):
    kind = "file"

    def __init__(self, header: Header) -> None:
        super().__init__(header)
        self._length, modulation, self._size, self._digest = _DETAILS.unpack(header.details)
        check_size(self._length)
        self._codec = _codec(self._size, header.cells, MODULATIONS[modulation])
        self._parts: dict[int, bytes] = {}

    def add(self, header: Header, symbols: np.ndarray, variance: np.ndarray, kept_snr: float) -> tuple[str, Any]:
        received = self._codec.receive(symbols, variance)
        # Erased symbols decode to zeros, whose CRC holds; scrambled bytes are never all zero.
        if not (received.intact and received.bits.any()):
            return "failed", None
        self._parts[header.index] = (np.packbits(received.bits) ^ fixed_bytes("bytes", self._size)).tobytes()
        self._arrived.add(header.index)
        return "ok", self._codec.encode(received.bits)

    def _salvage(self) -> tuple[bytes, bool]:
        data = b"".join(self._parts.get(index, bytes(self._size)) for index in range(self._header.count))[
            : self._length
        ]
        return data, hashlib.sha256(data).digest()[:13] == self._header.message + self._digest
