"""A recording: what is known of it, and its samples on demand."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hil.stores import Reader, Store

CHUNK_SAMPLES = 2**20


class CaptureWarning(UserWarning):
    """A file opened, but something about it deserves to be known."""


@dataclass(frozen=True)
class Segment:
    """An unbroken stretch of a recording, which SigMF calls a capture."""

    start: int
    count: int
    center_frequency_hz: float | None = None
    datetime: str | None = None  # of its first sample, ISO 8601 in UTC
    global_index: int | None = None  # its place in the original stream; a jump shows lost samples
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False)  # the rest of its SigMF entry


@dataclass(frozen=True)
class Annotation:
    start: int
    count: int
    fields: Mapping[str, Any]  # the rest of its SigMF entry, such as "core:label"

    def without_frequencies(self) -> Annotation:
        """For a signal that has moved."""
        kept = {key: value for key, value in self.fields.items() if "core:freq_" not in key}
        return Annotation(self.start, self.count, kept)


@dataclass(frozen=True, eq=False)
class Capture:
    """One channel of a recording. Samples are complex64 on one scale, and none is read until asked for.

    `capture[a:b]` is `capture.read(a, b - a)`. NaN or infinite samples are an error unless `zero_nan`.
    """

    path: Path
    store: Store = field(repr=False)
    sample_rate_hz: float | None = None
    segments: Sequence[Segment] = ()
    annotations: Sequence[Annotation] = field(default=(), repr=False)
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False)  # SigMF's descriptive globals
    notes: Sequence[str] = ()
    checksum_holds: Callable[[], bool] | None = field(default=None, repr=False)  # None once known, or without one
    channel: int = 0
    zero_nan: bool = False

    def __len__(self) -> int:
        return self.store.samples

    @property
    def datatype(self) -> str:
        return str(self.store.datatype)

    @property
    def channels(self) -> int:
        return self.store.channels

    @property
    def center_frequency_hz(self) -> float | None:
        """Of the first segment."""
        return self.segments[0].center_frequency_hz

    def verify(self) -> None:
        """Read all the data, and raise if it does not match a stored checksum."""
        if self.checksum_holds is not None and not self.checksum_holds():
            raise ValueError(f"{self.path} does not match its checksum (core:sha512); --no-verify opens it anyway")

    def __getitem__(self, part: slice) -> np.ndarray:
        if not isinstance(part, slice) or part.step not in (None, 1):
            raise TypeError("a capture takes a slice without a step, such as [:1000]")
        start, stop, _ = part.indices(len(self))
        return self.read(start, max(0, stop - start))

    def read(self, start: int = 0, count: int | None = None) -> np.ndarray:
        """`count` samples from `start` on, or as many as there are."""
        start, stop = self._span(start, count)
        with self.store.open(self.channel) as reader:
            return self._checked(reader, start, stop)

    def chunks(self, size: int = CHUNK_SAMPLES, start: int = 0, count: int | None = None) -> Iterator[np.ndarray]:
        """The same samples, `size` at a time."""
        if size < 1:
            raise ValueError(f"a chunk has at least one sample; got {size}")
        start, stop = self._span(start, count)
        with self.store.open(self.channel) as reader:
            for position in range(start, stop, size):
                yield self._checked(reader, position, min(stop, position + size))

    def _span(self, start: int, count: int | None) -> tuple[int, int]:
        if not 0 <= start <= len(self) or (count or 0) < 0:
            raise ValueError(f"{self.path} has {len(self)} samples; cannot read {count or 'all'} from {start} on")
        return start, len(self) if count is None else min(len(self), start + count)

    def _checked(self, reader: Reader, start: int, stop: int) -> np.ndarray:
        samples = np.empty(stop - start, np.complex64)
        for at in range(0, len(samples), 2**16):  # small enough to check while it is in cache
            part = samples[at : at + 2**16]
            reader(start + at, part)
            if self.store.datatype.kind == "f" and not np.isfinite(part.view(np.float32)).all():
                broken = ~np.isfinite(part)
                if not self.zero_nan:
                    raise ValueError(
                        f"{self.path}: sample {start + at + broken.argmax()} is NaN or infinite; "
                        "check the sample type, or give --zero-nan"
                    )
                part[broken] = 0
        return samples
