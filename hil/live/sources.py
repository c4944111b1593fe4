"""A live source as a `Stream`. A thread keeps reading, so that a pause in the work loses nothing."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from hil.capture import Segment
from hil.datatypes import Datatype
from hil.live.address import PIPE, SOURCES, Address
from hil.live.pipe import PipeInlet
from hil.live.ports import POLL_S, Arrival, Ended, Inlet
from hil.live.rtl_tcp import DEFAULT_RATE_HZ, RtlTcpInlet
from hil.names import parse_hertz
from hil.stream import Stream, known_rate, silence
from phy.checks import check_number, check_positive

DEFAULT_TIMEOUT_S = 30.0
BUFFER_BYTES = 2**27
_CHUNK_BYTES = 2**20
_MAX_FILLED_SAMPLES = 2**27


class Source(Stream):
    """Samples that were lost read as zeros, so that time stays true. `stop` ends the stream, from any thread."""

    def __init__(
        self,
        name: str,
        inlet: Inlet,
        datatype: Datatype,
        rate_hz: float | None,
        frequency_hz: float | None,
        timeout_s: float,
        limit: float,
    ) -> None:
        super().__init__(self._samples(), rate_hz, [Segment(0, 0, frequency_hz)])
        self.lost_samples, self._limit = 0, limit
        self._name, self._inlet, self._datatype, self._timeout_s = name, inlet, datatype, timeout_s
        self._waiting: deque[Arrival | Exception] = deque()
        self._changed, self._held_bytes, self._stopped, self._filled_up = threading.Condition(), 0, False, False
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)
        self._reader.start()

    def stop(self) -> None:
        self._stopped = True

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._reader.join()

    def _keep_reading(self) -> None:
        last, dropped, heard = time.monotonic(), 0, False
        try:
            while not self._stopped:
                if self._held_bytes >= BUFFER_BYTES and self._inlet.waits:
                    self._filled_up, last = True, time.monotonic()
                    time.sleep(POLL_S / 10)
                elif arrival := self._inlet.read():
                    last, heard = time.monotonic(), True
                    if self._held_bytes >= BUFFER_BYTES:
                        dropped += arrival.lost_bytes + len(arrival.data)
                    else:
                        self._put(Arrival(arrival.data, arrival.lost_bytes + dropped))
                        dropped = 0
                elif time.monotonic() - last > self._timeout_s:
                    silence = f"{self._name} sent nothing for {self._timeout_s:g} s"
                    raise (
                        Ended(silence) if heard else TimeoutError(f"{silence}; check the address, or raise --timeout-s")
                    )
            raise Ended
        except Exception as ending:
            self._put(Arrival(b"", dropped))
            self._put(ending)
        finally:
            self._inlet.close()

    def _put(self, item: Arrival | Exception) -> None:
        with self._changed:
            self._waiting.append(item)
            self._held_bytes += len(item.data) if isinstance(item, Arrival) else 0
            self._changed.notify()

    def _take(self) -> Arrival:
        """Everything up to the next gap, within a chunk's size."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            if not isinstance(first := self._waiting.popleft(), Arrival):
                raise first
            parts, size = [first.data], len(first.data)
            while (
                size < _CHUNK_BYTES
                and self._waiting
                and isinstance(more := self._waiting[0], Arrival)
                and not more.lost_bytes
            ):
                self._waiting.popleft()
                parts.append(more.data)
                size += len(more.data)
            self._held_bytes -= size
        return Arrival(b"".join(parts), first.lost_bytes)

    def _samples(self) -> Iterator[np.ndarray]:
        width, partial, position, began, warned = self._datatype.sample_bytes, b"", 0, time.monotonic(), False
        has_nan = False
        with self:
            while position < self._limit:
                try:
                    data, lost_bytes = self._take()
                except Ended as ending:
                    if partial and not self._stopped:
                        self.note(f"{self._name} ended in the middle of a sample, which is left out")
                    if str(ending):
                        self.note(f"{ending}, after {position} samples")
                    return
                if lost_bytes:
                    lost = -(-(len(partial) + lost_bytes) // width)
                    data, partial = data[lost * width - len(partial) - lost_bytes :], b""
                    self.note(f"overrun: {lost} samples from {self._name} were lost at sample {position}")
                    self.lost_samples += lost
                    yield from silence(filled := int(min(lost, _MAX_FILLED_SAMPLES, self._limit - position)))
                    position += filled
                data = partial + data
                samples = np.empty(int(min(len(data) // width, self._limit - position)), np.complex64)
                stored, partial = np.frombuffer(data, np.uint8, len(samples) * width), data[len(samples) * width :]
                self._datatype.decode(self._datatype.components(stored).reshape(-1, self._datatype.parts), samples)
                if not np.isfinite(samples.view(np.float32)).all():
                    broken = ~np.isfinite(samples)
                    if not has_nan:
                        self.note(f"from sample {position + broken.argmax()} on, NaN reads as zero; check --format")
                    samples[broken], has_nan = 0, True
                position += len(samples)
                if (
                    self._filled_up
                    and not warned
                    and position < (self.sample_rate_hz or 0) * (time.monotonic() - began)
                ):
                    warned = True
                    self.note(f"overrun: the work is slower than {self._name}, so a radio behind it loses samples")
                yield samples


def source(
    address: str,
    *,
    format: str | None = None,
    sample_rate_hz: Any = None,
    center_frequency_hz: Any = None,
    seconds: float | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
) -> Source:
    """Start reading "-", "zmq+sub://HOST:PORT", "zmq+pull://…", "zmq+req://…" or "rtl_tcp://…".

    The stream ends with its sender, after `seconds` of samples, or after `timeout_s` without any.
    """
    check_positive("timeout_s", timeout_s)
    rate_hz = None if sample_rate_hz is None else parse_hertz("the sample rate", sample_rate_hz) or None
    frequency_hz = None if center_frequency_hz is None else parse_hertz("the frequency", center_frequency_hz)
    where = None if address == PIPE else Address.parse(address, SOURCES)
    is_rtl = where is not None and where.scheme == "rtl_tcp"
    if where is None and format is None:
        raise ValueError(
            "a pipe does not say what its samples are; give --format: cu8 from rtl_sdr, cf32 from GNU Radio"
        )
    datatype = Datatype.parse(format or ("cu8" if is_rtl else "cf32"))
    if is_rtl and str(datatype) != "cu8":
        raise ValueError(f"rtl_tcp sends cu8, not {datatype}; leave out --format")
    rate_hz = rate_hz or (DEFAULT_RATE_HZ if is_rtl else None)
    limit = math.inf
    if seconds is not None:
        check_number("seconds", seconds, 1 / known_rate(rate_hz), 1e9)
        limit = round(seconds * (rate_hz or 0))
    inlet: Inlet
    if where is None:
        inlet = PipeInlet()
    elif is_rtl:
        inlet = RtlTcpInlet(where, rate_hz or 0, frequency_hz, timeout_s)
    else:
        from hil.live.zeromq import ZeroMQInlet

        inlet = ZeroMQInlet(where, datatype.sample_bytes)
    return Source(str(where or "standard input"), inlet, datatype, rate_hz, frequency_hz, timeout_s, limit)
