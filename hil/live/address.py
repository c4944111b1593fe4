"""Where a live stream is."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

PIPE = "-"
SOURCES = ("zmq+sub", "zmq+pull", "zmq+req", "rtl_tcp")
SINKS = ("zmq+pub", "zmq+push", "zmq+rep")
LOOPBACK = "127.0.0.1"
_RTL_TCP_PORT = 1234


def is_live(text: object) -> bool:
    return text == PIPE or bool(re.match(r"[\w+-]{2,}://", str(text)))


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int
    options: dict[str, str]

    @classmethod
    def parse(cls, text: str, schemes: tuple[str, ...]) -> Address:
        scheme, _, rest = text.strip().partition("://")
        scheme = scheme.lower().replace("rtl-", "rtl_").replace("rtltcp", "rtl_tcp")
        if scheme not in schemes:
            role = "source" if schemes == SOURCES else "sink"
            raise ValueError(f"a live {role} is - or starts with {', '.join(f'{s}://' for s in schemes)}; got {text!r}")
        try:
            parts = urlsplit(f"//{rest}")
            port = parts.port or (_RTL_TCP_PORT if scheme == "rtl_tcp" else 0)
        except ValueError:
            port = 0
        if not port or parts.path.strip("/"):
            raise ValueError(
                f"write the address as {scheme}://HOST:PORT, or {scheme}://:PORT on this machine; got {text!r}"
            )
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        allowed = {"rtl_tcp": ["gain_db", "ppm"]}.get(
            scheme, ["bind", "connect", "tags", *["key"] * (scheme[-2:] == "ub")]
        )
        for name, value in options.items():
            if name not in allowed:
                raise ValueError(f"{scheme} takes the options {', '.join(allowed)}; got {name!r}")
            if value and name in ("bind", "connect", "tags"):
                raise ValueError(f"write ?{name} without a value, or leave it out")
        return cls(scheme, parts.hostname or LOOPBACK, port, options)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"
