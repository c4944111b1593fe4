"""Samples to files and pictures, with a report on every burst."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hil.modem.demodulator import Demodulator, Heard, equalise
from hil.modem.files import FileAssembly
from hil.modem.header import FILE, Header
from hil.modem.messages import Assembly, Message
from hil.modem.pictures import picture_assembly
from hil.modem.waveform import Waveform, interleaver

_UNDER_WAY, _REMEMBERED = 64, 1024


@dataclass(frozen=True)
class Burst:
    """`crc` is "ok" or "failed"; for a picture, "none" or "cut"; or "no header", which leaves the rest None."""

    start: int
    time_s: float
    snr_db: float
    offset_hz: float  # what was left after any `offset_hz` and `orbit`
    crc: str
    evm_percent: float | None = None
    message: str | None = None
    index: int | None = None  # from 0
    count: int | None = None
    repeats_left: int | None = None


@dataclass(frozen=True, eq=False)
class Reception:
    bursts: list[Burst]
    messages: list[Message]

    @property
    def content(self) -> Any:
        """The one file or picture. It is an error if there is none, or several, or if it is damaged."""
        if len(self.messages) != 1:
            raise ValueError(f"{len(self.messages)} messages were received, in {len(self.bursts)} bursts")
        return self.messages[0].content


def receive(samples: Any, waveform: str | Waveform = "standard", *, link: Any = None, **options: Any) -> Reception:
    """Everything in `samples`, which is whatever `Stream.of` takes. `link` decodes pictures; by default, the shipped.

    Options: `sample_rate_hz`, `max_offset_hz` (50 kHz), and `mirrored`, `offset_hz` and `orbit` as for `hil.tune`.

    >>> import hil
    >>> sent = hil.transmit(b"hello")
    >>> receive(hil.emulate(sent, snr_db=5, cfo_hz=30e3)).content
    b'hello'
    """
    events = list(listen(samples, waveform, link=link, **options))
    return Reception([e for e in events if isinstance(e, Burst)], [e for e in events if isinstance(e, Message)])


def listen(
    samples: Any, waveform: str | Waveform = "standard", *, link: Any = None, **options: Any
) -> Iterator[Burst | Message]:
    """As `receive`, one at a time: each burst as it ends, each message once it is whole, and damaged ones last."""
    demodulator = Demodulator(samples, waveform, **options)
    waveform = demodulator.waveform
    inbox = _Inbox(link)
    for heard in demodulator:
        if (header := heard.header) is None:
            yield _report(heard, "no header")
            continue
        order, inverse = interleaver(header.cells)
        payload = equalise(heard.estimate, waveform, waveform.header_rows, header.cells)
        crc, sent = inbox.assembly(header).add(header, payload[0][inverse], payload[1][inverse], heard.kept_snr)
        if sent is None:
            error = equalise(heard.estimate, waveform, 0, waveform.header_cells)[0] - header.symbols(waveform)
        else:
            error = payload[0] - sent[order]
        evm_percent = 100 * math.sqrt(np.square(abs(error)).mean(dtype=float))
        yield _report(heard, crc, evm_percent, header.message.hex(), header.index, header.count, header.repeats_left)
        yield from inbox.ready(header)
    yield from inbox.rest()


class _Inbox:
    """The messages under way, least recently heard first, and the names of those that were delivered."""

    def __init__(self, link: Any) -> None:
        self._link = link
        self._open: dict[tuple[Any, ...], Assembly] = {}
        self._delivered: deque[tuple[Any, ...]] = deque(maxlen=_REMEMBERED)

    @staticmethod
    def _key(header: Header) -> tuple[Any, ...]:
        return header.kind, header.message, header.count, header.details, header.kind == FILE and header.cells

    def assembly(self, header: Header) -> Assembly:
        found = self._open.pop(key := self._key(header), None)
        found = found or (FileAssembly(header) if header.kind == FILE else picture_assembly(header, self._link))
        if key not in self._delivered:
            self._open[key] = found
        return found

    def ready(self, latest: Header) -> Iterator[Message]:
        more_copies = latest.repeats_left or latest.index < latest.count - 1
        for key, assembly in list(self._open.items()):
            waits = assembly.improves and more_copies and key == self._key(latest)
            if (assembly.complete and not waits) or len(self._open) > _UNDER_WAY:
                message = self._open.pop(key).message()
                self._delivered += [key] if message.whole or message.refusal else []
                yield message

    def rest(self) -> Iterator[Message]:
        return (assembly.message() for assembly in self._open.values())


def _report(heard: Heard, *more: Any) -> Burst:
    return Burst(heard.start, heard.time_s, 10 * math.log10(heard.estimate.snr), heard.offset_hz, *more)
