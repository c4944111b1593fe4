"""Standard input and output."""

import os
import select
import sys

from hil.live.ports import POLL_S, Arrival, Ended, Inlet, Outlet


class PipeInlet(Inlet):
    def __init__(self) -> None:
        if sys.stdin.isatty():
            raise ValueError("- reads samples from a pipe, and standard input is a terminal")
        self._descriptor = sys.stdin.fileno()

    def read(self) -> Arrival | None:
        if not select.select([self._descriptor], [], [], POLL_S)[0]:
            return None
        if not (data := os.read(self._descriptor, 2**20)):
            raise Ended
        return Arrival(data)


class PipeOutlet(Outlet):
    def __init__(self) -> None:
        if sys.stdout.isatty():
            raise ValueError("- writes samples to a pipe, and standard output is a terminal")
        self._descriptor = sys.stdout.fileno()

    def write(self, data: memoryview, position: int) -> None:
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except BrokenPipeError:
            raise Ended("the program that read the pipe went away") from None
