"""What every kind of connection offers."""

from abc import ABC, abstractmethod
from typing import NamedTuple

POLL_S = 0.05


class Ended(Exception):
    """The other side has gone. The text, if there is any, is worth telling the user."""


class Arrival(NamedTuple):
    data: bytes
    lost_bytes: int = 0  # before `data`, by the sender's own count


class Inlet(ABC):
    waits = True  # whether the sender holds back, without loss, while nobody reads

    @abstractmethod
    def read(self) -> Arrival | None:
        """What has come, or None after `POLL_S` without anything. Raises `Ended`."""

    def close(self) -> None:  # noqa: B027
        pass


class Outlet(ABC):
    @abstractmethod
    def write(self, data: memoryview, position: int) -> None:
        """Whole samples, the first at `position` in the stream. Raises `Ended`."""

    def finish(self) -> None:  # noqa: B027
        """Wait until everything has left."""

    def close(self) -> None:  # noqa: B027
        pass
