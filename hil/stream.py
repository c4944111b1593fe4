"""Samples that arrive in chunks, and a window onto them by position."""

from __future__ import annotations

import dataclasses
import itertools
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hil.capture import Annotation, Capture, CaptureWarning, Segment
from hil.formats import arrays
from hil.names import parse_hertz

_CHUNK_SAMPLES = 2**17


@dataclass(eq=False)
class Stream:
    """Chunks of complex64 samples, each made or read when it is asked for. Iterate over it, or `read` it, once."""

    chunks: Iterable[Any] = field(repr=False)
    sample_rate_hz: float | None = None
    segments: Sequence[Segment] = (Segment(0, 0),)
    annotations: Sequence[Annotation] = field(default=(), repr=False)
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False)
    length: int | None = None  # roughly, where it is known beforehand
    capture: Capture | None = field(default=None, repr=False)  # if the samples can also be looked at out of turn
    notes: list[str] = field(default_factory=list)
    _started: bool = field(default=False, init=False, repr=False)

    @classmethod
    def of(cls, samples: Any, sample_rate_hz: Any = None, center_frequency_hz: Any = None) -> Stream:
        """From a stream, a `Capture`, an array or an iterator of arrays. The two numbers override its own."""
        if not isinstance(samples, Stream):
            samples = cls(samples) if isinstance(samples, Iterator) else cls._of_capture(as_capture(samples))
        changes: dict[str, Any] = {}
        if sample_rate_hz is not None:
            changes["sample_rate_hz"] = parse_hertz("the sample rate", sample_rate_hz) or None
        if center_frequency_hz is not None:
            frequency_hz = parse_hertz("the frequency", center_frequency_hz)
            changes["segments"] = [dataclasses.replace(s, center_frequency_hz=frequency_hz) for s in samples.segments]
        kept = {part.name: getattr(samples, part.name) for part in dataclasses.fields(Stream) if part.init}
        return Stream(**kept | changes | {"chunks": samples}) if changes else samples

    @classmethod
    def _of_capture(cls, capture: Capture) -> Stream:
        kept = (capture.sample_rate_hz, capture.segments, capture.annotations, capture.fields)
        return cls(capture.chunks(_CHUNK_SAMPLES), *kept, length=len(capture), capture=capture)

    @property
    def center_frequency_hz(self) -> float | None:
        return self.segments[0].center_frequency_hz

    @property
    def known_rate_hz(self) -> float:
        return known_rate(self.sample_rate_hz)

    def __iter__(self) -> Iterator[np.ndarray]:
        if self._started:
            raise ValueError("a stream can be read only once; keep what its read() returns")
        self._started = True
        trusted = self.capture is not None or isinstance(self.chunks, Stream)
        return iter(self.chunks) if trusted else map(_checked, self.chunks)

    def read(self) -> np.ndarray:
        """All of it."""
        return np.concatenate([np.empty(0, np.complex64), *self])

    def note(self, text: str) -> None:
        self.notes.append(text)
        warnings.warn(text, CaptureWarning, stacklevel=2)


def known_rate(rate_hz: float | None) -> float:
    if rate_hz is None:
        raise ValueError("the sample rate is not known; give --rate (sample_rate_hz in Python)")
    return rate_hz


def silence(count: int) -> Iterator[np.ndarray]:
    return (np.zeros(min(_CHUNK_SAMPLES, count - done), np.complex64) for done in range(0, count, _CHUNK_SAMPLES))


def _checked(chunk: Any) -> np.ndarray:
    samples = np.ascontiguousarray(chunk, np.complex64)
    if samples.ndim != 1:
        raise ValueError(f"a chunk is a row of samples; got shape {samples.shape}")
    if not np.isfinite(samples.view(np.float32)).all():
        raise ValueError("the stream has NaN or infinite samples; check its sample type")
    return samples


def as_capture(samples: Any) -> Capture:
    if isinstance(samples, Capture):
        return samples
    array = np.asarray(samples)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "cf":
        hint = "; hil.load opens a file" if isinstance(samples, str | Path) else ""
        raise ValueError(f"samples are a row of complex numbers; got {array.dtype} of shape {array.shape}{hint}")
    array = array.astype(np.complex64, copy=False)
    store = arrays.store_of("samples", array.__getitem__, array.shape, array.dtype, None)
    return Capture(Path("the array"), store, segments=[Segment(0, len(array))])


class Tape:
    """Reads chunks as far as it is asked to. Before the first sample and after the last, it is silent."""

    def __init__(self, chunks: Iterable[np.ndarray]) -> None:
        self._source, self._held = iter(chunks), deque[tuple[int, np.ndarray]]()
        self.end, self.ended = 0, False  # of what has arrived; whether that is all

    def fill(self, stop: int) -> int:
        while self.end < stop and not self.ended:
            chunk = next(self._source, None)
            self.ended = chunk is None
            if chunk is not None and len(chunk):
                self._held.append((self.end, chunk))
                self.end += len(chunk)
        return self.end

    def read(self, start: int, stop: int) -> np.ndarray:
        """The samples from `start` to `stop`, which the caller must not change."""
        self.fill(stop)
        held = itertools.takewhile(lambda entry: entry[0] < stop, self._held)
        parts = [chunk[max(0, start - at) : stop - at] for at, chunk in held if at + len(chunk) > start]
        before = min(stop, 0) - min(start, 0)
        after = stop - start - before - sum(map(len, parts))
        if len(parts) == 1 and not before and not after:
            return parts[0]
        return np.concatenate([np.zeros(before, np.complex64), *parts, np.zeros(after, np.complex64)])

    def forget(self, before: int) -> None:
        while self._held and self._held[0][0] + len(self._held[0][1]) <= before:
            self._held.popleft()
