"""The other end of GNU Radio's ZeroMQ stream blocks. As there, sinks bind and sources connect."""

import struct
import time
from collections.abc import Callable
from typing import Any

import zmq
from zmq.utils.monitor import recv_monitor_message

from hil.live import tags
from hil.live.address import Address
from hil.live.ports import POLL_S, Arrival, Ended, Inlet, Outlet

# XPUB, unlike PUB, learns when somebody subscribes, and can wait where PUB would drop.
_KINDS = {"sub": zmq.SUB, "pull": zmq.PULL, "req": zmq.REQ, "pub": zmq.XPUB, "push": zmq.PUSH, "rep": zmq.REP}
_MESSAGE_SAMPLES = 2**13
_REQUEST = struct.Struct("=I")
_POLL_MS = int(1000 * POLL_S)


class _Socket:
    def __init__(self, address: Address, binds: bool) -> None:
        self.address, self.kind = address, address.scheme.removeprefix("zmq+")
        self.key, self.tagged = address.options.get("key", "").encode(), "tags" in address.options
        self._context = zmq.Context()
        self.socket = self._context.socket(_KINDS[self.kind])
        self.socket.setsockopt(zmq.IPV6, ":" in address.host)
        self.socket.setsockopt(zmq.IMMEDIATE, self.kind == "push")
        if self.kind in ("pub", "push"):  # with little in flight, a peer that leaves early is noticed
            self.socket.setsockopt(zmq.SNDHWM, 4)
            self.socket.setsockopt(zmq.SNDBUF, 2**18)
        if self.kind == "sub":
            self.socket.subscribe(self.key)
        if self.kind == "pub":
            self.socket.setsockopt(zmq.XPUB_NODROP, 1)
        self._events = self.socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
        self._peers, self._met = 0, False
        host = {"localhost": "127.0.0.1"}.get(
            address.host, f"[{address.host}]" if ":" in address.host else address.host
        )
        binds = "bind" in address.options or (binds and "connect" not in address.options)
        try:
            (self.socket.bind if binds else self.socket.connect)(f"tcp://{host}:{address.port}")
        except zmq.ZMQError as error:
            self.close()
            raise ConnectionError(
                f"cannot {'listen on' if binds else 'connect to'} {address}: {zmq.strerror(error.errno or 0)}"
            ) from None

    @property
    def deserted(self) -> bool:
        while self._events.poll(0):
            joined = recv_monitor_message(self._events)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED
            self._peers, self._met = max(0, self._peers + (1 if joined else -1)), self._met or joined
        return self._met and not self._peers

    def close(self, linger_s: float = 0) -> None:
        if not self.socket.closed:
            self.socket.disable_monitor()
            self._events.close(0)
            self.socket.close(int(1000 * linger_s))
            self._context.term()


class ZeroMQInlet(Inlet):
    def __init__(self, address: Address, sample_bytes: int) -> None:
        self._link, self._sample_bytes = _Socket(address, binds=False), sample_bytes
        self.waits, self._asked = self._link.kind != "sub", False
        self._next: int | None = None

    def read(self) -> Arrival | None:
        link = self._link
        if link.kind == "req" and not self._asked and link.socket.poll(_POLL_MS, zmq.POLLOUT):
            link.socket.send(_REQUEST.pack(8 * _MESSAGE_SAMPLES))
            self._asked = True
        if not link.socket.poll(_POLL_MS):
            if link.deserted and not link.socket.poll(_POLL_MS):
                raise Ended(f"{link.address} went away")
            return None
        message, lost, self._asked = link.socket.recv_multipart()[-1], 0, False
        if link.tagged:
            position, message = tags.split(message)
            lost, self._next = (
                max(0, position - (self._next or position)),
                position + len(message) // self._sample_bytes,
            )
        elif self._next is None and tags.looks_tagged(message):
            raise ValueError(f"{link.address} passes tags; add ?tags to the address")
        else:
            self._next = 0
        if len(message) % self._sample_bytes:
            raise ValueError(f"{link.address} sent {len(message)} bytes, which is not whole samples; check --format")
        return Arrival(message, lost * self._sample_bytes)

    def close(self) -> None:
        self._link.close()


class ZeroMQOutlet(Outlet):
    def __init__(self, address: Address, sample_bytes: int, timeout_s: float) -> None:
        self._link, self._sample_bytes, self._timeout_s = _Socket(address, binds=True), sample_bytes, timeout_s
        self._subscribed = False

    def write(self, data: memoryview, position: int) -> None:
        link = self._link
        while data:
            count = _MESSAGE_SAMPLES
            if link.kind == "rep":
                request = self._patiently(lambda: link.socket.recv(zmq.NOBLOCK), zmq.POLLIN)
                count = max(1, _REQUEST.unpack(request)[0]) if len(request) == _REQUEST.size else count
            if link.kind == "pub" and not self._subscribed:
                self._subscribed = bool(self._patiently(lambda: link.socket.recv(zmq.NOBLOCK), zmq.POLLIN))
            part, data = data[: count * self._sample_bytes], data[count * self._sample_bytes :]
            frames = [*filter(None, [link.key]), (tags.header(position) if link.tagged else b"") + part]
            self._patiently(lambda frames=frames: link.socket.send_multipart(frames, zmq.NOBLOCK), zmq.POLLOUT)
            position += len(part) // self._sample_bytes

    def _patiently(self, attempt: Callable[..., Any], event: int) -> Any:
        deadline = time.monotonic() + self._timeout_s
        while not self._link.deserted:
            try:
                return attempt()
            except zmq.Again:
                if time.monotonic() > deadline:
                    raise Ended(f"nothing read from {self._link.address} for {self._timeout_s:g} s") from None
                if self._link.socket.poll(_POLL_MS, event) and self._link.kind == "pub":
                    time.sleep(0.001)  # XPUB always polls as writable
        raise Ended(f"the peer on {self._link.address} went away")

    def finish(self) -> None:
        began = time.monotonic()
        self._link.close(self._timeout_s)
        if time.monotonic() - began >= 0.99 * self._timeout_s:
            raise Ended(f"the peer on {self._link.address} did not take the last samples within {self._timeout_s:g} s")

    def close(self) -> None:
        self._link.close()
