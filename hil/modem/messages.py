"""What a receiver collects from bursts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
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
    refusal: str | None = None  # why it was not decoded at all

    @property
    def content(self) -> Any:
        if self.refusal:
            raise ValueError(self.refusal)
        if not self.whole:
            raise ValueError(f"the {self.kind} is damaged: {self.damage}; `salvaged` has what arrived")
        return self.salvaged

    @property
    def damage(self) -> str:
        listed = ", ".join(str(index + 1) for index in self.lost[:20]) + ", …" * (len(self.lost) > 20)
        return (
            f"{len(self.lost)} of {self.bursts} bursts were lost or cut ({listed})"
            if self.lost
            else "its checksum fails"
        )


class Assembly(ABC):
    """The bursts of one message so far. A repeat fills what is missing."""

    kind: str

    def __init__(self, header: Header) -> None:
        self._header = header
        self._arrived: set[int] = set()

    @property
    def complete(self) -> bool:
        return len(self._arrived) == self._header.count

    @property
    def improves(self) -> bool:
        """Whether a repeat is of use once the message is complete."""
        return False

    @abstractmethod
    def add(self, header: Header, symbols: np.ndarray, variance: np.ndarray, kept_snr: float) -> tuple[str, Any]:
        """Take a burst's equalised payload, whose worst stretch has `kept_snr` of its header's SNR.

        Returns the verdict for `Burst.crc`, and the symbols that were sent if they are known.
        """

    @abstractmethod
    def _salvage(self) -> tuple[Any, bool]:
        """The content, and whether it passes the check on the whole."""

    def message(self) -> Message:
        content, verified = self._salvage()
        lost = [index for index in range(self._header.count) if index not in self._arrived]
        return Message(self.kind, self._header.message.hex(), self._header.count, lost, verified and not lost, content)


class Refused(Assembly):
    """A picture that cannot be decoded here."""

    kind = "picture"

    def __init__(self, header: Header, reason: str) -> None:
        super().__init__(header)
        self._reason = reason

    @property
    def complete(self) -> bool:
        return True

    def add(self, header: Header, symbols: np.ndarray, variance: np.ndarray, kept_snr: float) -> tuple[str, Any]:
        return "none", None

    def _salvage(self) -> tuple[Any, bool]:
        return None, False

    def message(self) -> Message:
        return replace(super().message(), lost=[], refusal=self._reason)
