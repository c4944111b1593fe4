"""Where a capture's samples lie: in byte ranges of a file, or in an array that a library opens."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import IO, Any

import numpy as np

from hil.datatypes import Datatype

Opener = Callable[[], AbstractContextManager[IO[bytes]]]
Reader = Callable[[int, np.ndarray], None]  # fills complex64 samples from a position on
_BLOCK_BYTES = 2**18  # converted while still in cache
_NATIVE = Datatype(True, "f", 32)


class Store(ABC):
    datatype: Datatype
    channels: int
    samples: int

    @abstractmethod
    def open(self, channel: int) -> AbstractContextManager[Reader]: ...


class ByteRanges(Store):
    """Interleaved channels in (offset, length) ranges of a stream. What does not make a whole sample is `left_over`."""

    def __init__(
        self, opener: Opener, ranges: Sequence[tuple[int, int]], datatype: Datatype, channels: int = 1
    ) -> None:
        self._opener, self.datatype, self.channels = opener, datatype, channels
        self._frame_bytes = datatype.sample_bytes * channels
        self._offsets, lengths = np.array(ranges, np.int64).reshape(-1, 2).T
        self._ends = np.cumsum(lengths // self._frame_bytes)
        self.samples = int(self._ends[-1]) if len(ranges) else 0
        self.left_over = int((lengths % self._frame_bytes).sum())

    @contextmanager
    def open(self, channel: int) -> Iterator[Reader]:
        as_stored = self.datatype == _NATIVE and self.channels == 1
        block = np.empty(max(_BLOCK_BYTES, self._frame_bytes), np.uint8)

        def read(position: int, out: np.ndarray) -> None:
            while len(out):
                index = int(np.searchsorted(self._ends, position, "right"))
                count = min(
                    len(out),
                    int(self._ends[index]) - position,
                    len(out) if as_stored else len(block) // self._frame_bytes,
                )
                stored = out[:count].view(np.uint8) if as_stored else block[: count * self._frame_bytes]
                file.seek(
                    int(self._offsets[index] + (position - (self._ends[index - 1] if index else 0)) * self._frame_bytes)
                )
                if file.readinto(stored) != len(stored):  # type: ignore[attr-defined]
                    raise ValueError(
                        f"the data ends early, near sample {position}: the file has shrunk or is cut short"
                    )
                if not as_stored:
                    frames = self.datatype.components(stored).reshape(count, self.channels, self.datatype.parts)
                    self.datatype.decode(frames[:, channel], out[:count])
                position, out = position + count, out[count:]

        with self._opener() as file:
            yield read


class Array(Store):
    """`columns(start, stop, channel)` gives the stored numbers, (samples, parts)."""

    def __init__(
        self, columns: Callable[[int, int, int], Any], datatype: Datatype, samples: int, channels: int
    ) -> None:
        self._columns, self.datatype, self.samples, self.channels = columns, datatype, samples, channels

    @contextmanager
    def open(self, channel: int) -> Iterator[Reader]:
        yield lambda position, out: self.datatype.decode(self._columns(position, position + len(out), channel), out)


def sha512(opener: Opener, offset: int, length: int) -> str:
    digest = hashlib.sha512()
    with opener() as file:
        file.seek(offset)
        while length and (block := file.read(min(length, 16 * _BLOCK_BYTES))):
            digest.update(block)
            length -= len(block)
    return digest.hexdigest()
