"""Samples to files and pictures, with a report on every burst."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hil.modem.demodulator import Demodulator, Heard, equalise
from hil.modem.files import FileAssembly
from hil.modem.header import FILE
from hil.modem.messages import Assembly, Message
from hil.modem.pictures import PictureAssembly
from hil.modem.waveform import Waveform


@dataclass(frozen=True)
class Burst:
    """`crc` is "ok", "failed", "none" for a picture's analog symbols, or "no header", which leaves the rest None."""

    start: int
    time_s: float
    snr_db: float
    offset_hz: float  # what was left after any `offset_hz` and `orbit`
    crc: str
    evm_percent: float | None = None
    message: str | None = None
    index: int | None = None  # from 0
    count: int | None = None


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
    assemblies: dict[tuple[Any, ...], Assembly] = {}
    delivered = set()
    for heard in demodulator:
        if (header := heard.header) is None:
            yield _report(heard, "no header")
            continue
        key = (header.kind, header.message, header.count, header.details, header.kind == FILE and header.cells)
        assembly = assemblies.pop(key, None) or (
            FileAssembly(header) if header.kind == FILE else PictureAssembly(header, link)
        )
        symbols, variance = equalise(heard.estimate, waveform, waveform.header_rows, header.cells)
        intact, sent = assembly.add(header, symbols, variance)
        if sent is None:
            symbols, sent = equalise(heard.estimate, waveform, 0, waveform.header_cells)[0], header.symbols(waveform)
        evm_percent = 100 * math.sqrt(np.square(abs(symbols - sent)).mean(dtype=float))
        crc = {True: "ok", False: "failed", None: "none"}[intact]
        yield _report(heard, crc, evm_percent, header.message.hex(), header.index, header.count)
        if key in delivered:
            continue
        if assembly.complete and (message := assembly.message()).whole:
            delivered.add(key)
            yield message
        else:
            assemblies[key] = assembly
    for assembly in assemblies.values():
        yield assembly.message()


def _report(heard: Heard, *more: Any) -> Burst:
    return Burst(heard.start, heard.time_s, 10 * math.log10(heard.estimate.snr), heard.offset_hz, *more)
