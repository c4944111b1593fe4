"""A client of rtl_tcp, which serves an RTL-SDR's cu8 samples."""

import socket
import struct

from hil.live.address import Address
from hil.live.ports import POLL_S, Arrival, Ended, Inlet
from phy.checks import check_number

DEFAULT_RATE_HZ = 2.048e6
_FREQUENCY, _RATE, _MANUAL_GAIN, _GAIN, _CORRECTION = 1, 2, 3, 4, 5
_GREETING_BYTES = 12


class RtlTcpInlet(Inlet):
    waits = False

    def __init__(self, address: Address, rate_hz: float, frequency_hz: float | None, timeout_s: float) -> None:
        if not (225e3 < rate_hz <= 300e3 or 900e3 < rate_hz <= 3.2e6) or rate_hz % 1:
            raise ValueError(
                f"an RTL-SDR takes a whole rate of 225,001 to 300,000 or 900,001 to 3,200,000; got {rate_hz:g}"
            )
        commands = {_RATE: rate_hz, _MANUAL_GAIN: "gain_db" in address.options}
        if frequency_hz is not None:
            check_number("the frequency", frequency_hz, 0, 2**32 - 1)
            commands[_FREQUENCY] = frequency_hz
        for name, code, scale in (("gain_db", _GAIN, 10), ("ppm", _CORRECTION, 1)):
            if name in address.options:
                commands[code] = scale * _number(name, address.options[name])
        self._address = address
        try:
            self._socket = socket.create_connection((address.host, address.port), timeout_s)
        except OSError as error:
            raise ConnectionError(
                f"{address} does not answer ({error.strerror or error}); is rtl_tcp running?"
            ) from None
        try:
            with self._socket.makefile("rb", buffering=0) as file:
                greeting = b""
                while len(greeting) < _GREETING_BYTES and (more := file.read(_GREETING_BYTES - len(greeting))):
                    greeting += more
            if not greeting.startswith(b"RTL0"):
                raise ConnectionError
            self._socket.sendall(
                b"".join(struct.pack(">BI", code, round(value) % 2**32) for code, value in commands.items())
            )
        except OSError:
            self.close()
            raise ConnectionError(
                f"{address} did not greet as rtl_tcp does; it may be busy with another client"
            ) from None
        self._socket.settimeout(POLL_S)

    def read(self) -> Arrival | None:
        try:
            data = self._socket.recv(2**20)
        except TimeoutError:
            return None
        except OSError:
            data = b""
        if not data:
            raise Ended(f"{self._address} went away")
        return Arrival(data)

    def close(self) -> None:
        self._socket.close()


def _number(name: str, text: str) -> float:
    try:
        value: object = float(text)
    except ValueError:
        value = text
    check_number(name, value, -1000, 1000)
    return float(text)
