"""Where a command's samples come from and go to: files, or live streams."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import hil
from hil.live.address import PIPE, is_live
from perilune.orbit_options import OrbitOptions
from perilune.scenario import Scenario, option
from perilune.settings import Count, Number

SourceArgument = Annotated[
    str,
    typer.Argument(help="A recording; - for a pipe; or zmq+sub://, zmq+pull://, zmq+req:// or rtl_tcp://HOST:PORT."),
]
TargetArgument = Annotated[
    str,
    typer.Argument(
        help="A file, whose extension names the container; - for a pipe; or zmq+pub://, zmq+push:// or zmq+rep://:PORT."
    ),
]


waveform_option = option("standard, long, narrow, narrow-long, wide or wide-long.", "standard")


class Loading(Scenario):
    format: str | None = option("The type of raw samples: cf32, cs16, cs8, cu8, or a SigMF name such as ci16_be.")
    rate: str | None = option("The sample rate in Hz, such as 2.4M; overrides the file's.")
    frequency: str | None = option("The centre frequency in Hz; overrides the file's.")
    input_channel: Count | None = option("Which of a file's channels, from 0.")
    recording: str | None = option("Which recording of an archive, or which MATLAB variable.")
    verify: bool = option("Check a stored checksum.", True)
    zero_nan: bool = option("Read NaN and infinite samples as zero.", False)

    def load(self, path: str | Path) -> "hil.Capture":
        return hil.load(
            path,
            sample_rate_hz=self.rate,
            center_frequency_hz=self.frequency,
            verify=None if self.verify else False,
            channel=self.input_channel,
            **self.model_dump(include={"format", "recording", "zero_nan"}),
        )


class Patience(Scenario):
    timeout_s: Number = option("Live: how long to wait for the other program.", 30.0, gt=0)


class Reading(Patience, Loading):
    seconds: Number | None = option("Live: stop after this much signal.", gt=0)

    @contextmanager
    def open(self, source: str) -> Iterator["hil.Stream"]:
        if not is_live(source):
            if self.seconds is not None:
                raise ValueError("--seconds applies to live sources; leave it out")
            yield hil.Stream.of(self.load(source))
            return
        if self._given("input_channel", "recording"):
            raise ValueError("--input-channel and --recording apply to files; leave them out")
        options = self.model_dump(include={"format", "seconds", "timeout_s"})
        with hil.source(source, sample_rate_hz=self.rate, center_frequency_hz=self.frequency, **options) as stream:

            def finish(*_: Any) -> None:
                """The first Ctrl-C ends the stream, so that what has arrived is kept."""
                signal.signal(signal.SIGINT, earlier)
                stream.stop()

            earlier = signal.signal(signal.SIGINT, finish)
            try:
                yield stream
            finally:
                signal.signal(signal.SIGINT, earlier)


class Overwriting(Scenario):
    overwrite: bool = option("Replace the target if it exists.", False)


class Writing(Overwriting, Patience):
    out_format: str | None = option("The sample type to write.")

    def write(self, stream: "hil.Stream", target: str, gain_db: float = 0.0) -> str:
        """Returns what was done, in words."""
        if is_live(target):
            count = hil.send(stream, target, format=self.out_format, gain_db=gain_db, timeout_s=self.timeout_s)
            return f"Sent {count} samples to {'standard output' if target == PIPE else target}"
        count = hil.save(stream, target, format=self.out_format, gain_db=gain_db, overwrite=self.overwrite)
        return f"Wrote {count} samples to {target}"


class Tuning(OrbitOptions):
    offset_hz: Number = option("Where the signal lies, above the centre.", 0.0)
    mirrored: bool = option("The spectrum is mirrored: I and Q are swapped.", False)

    def tuning(self, stream: "hil.Stream") -> dict[str, Any]:
        """The arguments of `hil.tune`."""
        centre_hz = stream.center_frequency_hz
        orbit = self.orbit(centre_hz and centre_hz + self.offset_hz, stream.segments[0].datetime, guess=False)
        return {"offset_hz": self.offset_hz, "mirrored": self.mirrored, "orbit": orbit}


class Searching(Tuning, Reading):
    waveform: str = waveform_option
    max_offset_hz: Number = option("How far off the carrier may be.", 50e3, ge=0)


def say(target: str | None, text: str) -> None:
    """Words stay out of a pipe of data."""
    print(text, file=sys.stderr if target == PIPE else sys.stdout, flush=True)
