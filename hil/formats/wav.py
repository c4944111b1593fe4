"""WAV and RF64 with I and Q as two channels.

The chunks are walked here because libsndfile cannot open a KiwiSDR's many `data` chunks, and reads a file whose
header is wrong as empty or short without a word.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from hil.capture import Capture, Segment
from hil.datatypes import Datatype
from hil.stores import ByteRanges

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_UNKNOWN_SIZE = 0xFFFFFFFF
_SAME_AUDIO = 0.9999  # correlation between the channels


def read(path: Path) -> Capture:
    chunks: dict[bytes, bytes] = {}
    ranges, notes = [], []
    with path.open("rb") as file:
        riff = file.read(12)
        if riff[:4] not in (b"RIFF", b"RF64", b"BW64") or riff[8:] != b"WAVE":
            raise ValueError(f"{path} is not a WAV file; for raw samples, give their type with --format")
        for name, offset, declared, size in _walk(file, path.stat().st_size):
            if name == b"data":
                ranges.append((offset, size))
                if size != declared:
                    notes.append(
                        f"its header gives {declared} bytes of samples, and the file has {size}; those are read"
                    )
            elif name in (b"fmt ", b"auxi"):
                file.seek(offset)
                chunks[name] = file.read(min(size, 64))
    if len(chunks.get(b"fmt ", b"")) < 16 or not ranges:
        raise ValueError(f"{path} is a WAV file without its fmt or data chunk")

    tag, channels, rate_hz, _, frame_bytes, _ = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
    tag = int.from_bytes(chunks[b"fmt "][24:26], "little") if tag == _EXTENSIBLE else tag
    bits = 8 * frame_bytes // max(1, channels)
    if not channels or bits not in {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}.get(tag, ()):
        raise ValueError(f"{path} is compressed or unusual audio (format {tag}, {bits} bits), not PCM or float IQ")
    datatype = Datatype(channels % 2 == 0, "f" if tag == _FLOAT else "u" if bits == 8 else "i", bits)
    store = ByteRanges(lambda: path.open("rb"), ranges, datatype, channels // datatype.parts)
    if channels == 1:
        notes.append("it is mono audio, not IQ")
    elif datatype.is_complex and _is_doubled_audio(store):
        notes.append("its two channels are the same, so it is mono audio, not IQ")
    return Capture(
        path,
        store,
        float(rate_hz) or None,
        [Segment(0, store.samples, *_auxiliary(chunks.get(b"auxi", b"")))],
        notes=notes,
    )


def _walk(file: IO[bytes], length: int) -> Iterator[tuple[bytes, int, int, int]]:
    """(name, offset, declared size, true size) of each chunk."""

    def starts_chunk(at: int) -> bool:
        file.seek(at)
        header = file.read(8)
        if len(header) < 8:
            return False
        fits = at + 8 + int.from_bytes(header[4:], "little") <= length
        return header[:4].rstrip().replace(b"_", b"").isalnum() and (fits or header[:4] in (b"data", b"kiwi"))

    at, long_size, is_kiwi = 12, _UNKNOWN_SIZE, False
    while at + 8 <= length:
        file.seek(at)
        name, declared = struct.unpack("<4sI", file.read(8))
        at, is_kiwi = at + 8, is_kiwi or name == b"kiwi"
        if name == b"ds64":
            long_size = int.from_bytes(file.read(16)[8:], "little")
        declared = long_size if (name, declared) == (b"data", _UNKNOWN_SIZE) else declared
        size, end = min(declared, length - at), at + declared + declared % 2
        # A recorder that was interrupted, or whose 32-bit size overflowed, leaves samples where a chunk should start.
        if name == b"data" and end < length and not is_kiwi and not starts_chunk(end):
            size, end = length - at, length
        yield name, at, declared, size
        at = end


def _auxiliary(payload: bytes) -> tuple[float | None, str | None]:
    """The centre frequency and start time of SpectraVue's `auxi` chunk. Other programs put XML under that name."""
    if len(payload) < 36:
        return None, None
    year, month, _, day, hour, minute, second, millisecond = struct.unpack_from("<8H", payload)
    frequency_hz = float(int.from_bytes(payload[32:36], "little")) or None
    if not (1970 <= year <= 2200 and 1 <= month <= 12):
        return None if any(payload[:16]) else frequency_hz, None
    return frequency_hz, f"{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{millisecond:03}Z"


def _is_doubled_audio(store: ByteRanges) -> bool:
    middle = np.empty(min(store.samples, 2**16), np.complex64)
    with store.open(0) as read_into:
        read_into((store.samples - len(middle)) // 2, middle)
    if len(middle) < 100 or not np.isfinite(middle).all():
        return False
    i, q = (part - part.mean() for part in (middle.real.astype(float), middle.imag.astype(float)))
    return bool(i @ q > _SAME_AUDIO * (i @ i + q @ q) / 2)
