"""The header that GNU Radio's ZeroMQ blocks put before the samples when they pass tags."""

import struct

_HEADER = struct.Struct("=HBQQ")  # magic, version, the first sample's position in the stream, tags
_MAGIC, _VERSION = 0x5FF0, 1
_FIXED_BYTES = {0x00: 0, 0x01: 0, 0x06: 0, 0x03: 4, 0x0B: 8, 0x0D: 8, 0x04: 8, 0x05: 16}
_ELEMENT_BYTES = (1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16)
_SYMBOL, _PAIRS, _SEQUENCES, _UNIFORM = 0x02, (0x07, 0x09), (0x08, 0x0C), 0x0A


def header(position: int) -> bytes:
    return _HEADER.pack(_MAGIC, _VERSION, position, 0)


def looks_tagged(message: bytes) -> bool:
    return len(message) >= _HEADER.size and message.startswith(header(0)[:3]) and not any(message[15:19])


def split(message: bytes) -> tuple[int, bytes]:
    """The first sample's position, and the samples. Tags have no length, so each is walked through."""
    if not looks_tagged(message):
        raise ValueError("a message has no tag header; leave ?tags out, or set Pass Tags in GNU Radio")
    *_, position, tags = _HEADER.unpack_from(message)
    at = _HEADER.size
    try:
        for _ in range(tags):
            at = _skip(message, at + 8, 3)
    except (IndexError, KeyError, struct.error):
        at = len(message) + 1
    if at > len(message):
        raise ValueError("a message's tags are damaged, or hold a type that GNU Radio does not document")
    return position, message[at:]


def _skip(message: bytes, at: int, values: int) -> int:
    while values:
        kind, at, values = message[at], at + 1, values - 1
        if kind == _SYMBOL:
            at += 2 + struct.unpack_from(">H", message, at)[0]
        elif kind in _PAIRS:
            values += 2
        elif kind in _SEQUENCES:
            at, values = at + 4, values + struct.unpack_from(">I", message, at)[0]
        elif kind == _UNIFORM:
            element, count, padding = struct.unpack_from(">BIB", message, at)
            at += 6 + padding + count * _ELEMENT_BYTES[element]
        else:
            at += _FIXED_BYTES[kind]
    return at
