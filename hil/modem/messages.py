"""What a receiver collects from bursts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hil.modem.header import Header


@dataclass(frozen=True, eq=False)
class Message:
    """A file's bytes or a picture. Unless it is `whole`, `content` refuses, and `salvaged` has what there is."""

    kind: str  # "file" or "picture"
    name: str  # the same in each of its bursts
    bursts: int
    lost: list[int]  # bursts that never arrived whole, from 0
    whole: bool
    salvaged: Any = field(repr=False)  # lost parts of a file are zeros

    @property
    def content(self) -> Any:
        if not self.whole:
            raise ValueError(f"the {self.kind} is damaged: {self.damage}; `salvaged` has what arrived")
        return self.salvaged

    @property
    def damage(self) -> str:
        listed = ", ".join(str(index + 1) for index in self.lost[:20]) + ", …" * (len(self.lost) > 20)
        return f"{len(self.lost)} of {self.bursts} bursts were lost ({listed})" if self.lost else "its checksum fails"


class Assembly(ABC):
    """The bursts of one message so far. A repeat fills what is missing."""

    kind: str

    def __init__(self, header: Header) -> None:
        self._header = header
        self._arrived: set[int] = set()

    @property
    def complete(self) -> bool:
        return len(self._arrived) == self._header.count

    @abstractmethod
    def add(self, header: Header, symbols: np.ndarray, variance: np.ndarray) -> tuple[bool | None, np.ndarray | None]:
        """Take a burst's equalised payload. Returns whether its CRCs hold, and what was sent, if those are known."""

    @abstractmethod
    def _salvage(self) -> tuple[Any, bool]:
        """The content, and whether it passes the check on the whole."""

    def message(self) -> Message:
        content, sound = self._salvage()
        lost = [index for index in range(self._header.count) if index not in self._arrived]
        return Message(self.kind, self._header.message.hex(), self._header.count, lost, sound and not lost, content)
