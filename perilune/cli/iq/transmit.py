"""`perilune iq transmit`."""

import math
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import hil
from hil.live.address import PIPE
from perilune.cli.flags import flags_from, given
from perilune.cli.iq.endpoints import TargetArgument, Writing, say, waveform_option
from perilune.scenario import lower_case, option
from perilune.settings import Count, Number, checked, parse_values

_FOR = {"file": ("modulation", "code_rate"), "picture": ("model", "snr", "ratio")}
_SHORT_PREAMBLE_LIMIT_DB = -3


class Transmitting(Writing):
    waveform: str = waveform_option
    payload: Annotated[Literal["file", "picture"] | None, lower_case] = option(
        "file sends the exact bytes, and picture a semantic link's symbols; by the extension if left out."
    )
    modulation: str | None = option("A file's modulation; qpsk if left out.")
    code_rate: str | None = option("A file's LDPC rate; 1/2 if left out.")
    model: Path | None = option("A picture's .keras link; the shipped weights if left out.")
    snr: Number | None = option("The Es/N0 in dB that a picture is encoded for; 10 if left out.")
    ratio: str | None = option("A picture's channel uses for each pixel value; 1/12 if left out.")
    repeats: Count = option("How many times to send it.", 1, ge=1)
    gap_s: Number = option("Silence around each burst.", 1e-3)
    backoff_db: Number = option("How far the mean power lies below full scale.", 14.0)
    rate: str | None = option("The sample rate to write; the waveform's if left out.")
    frequency: str | None = option("The centre frequency to note in the file.")
    format: str | None = option("The same as --out-format.")


def picture_link(model: Path | None) -> Any:
    """None stands for the shipped weights, which are loaded only if a picture comes."""
    if model is None:
        return None
    import links
    import phy

    return links.load(model, channel=phy.AWGN(), ofdm=None, interferer=None)


@flags_from(Transmitting)
def transmit(
    source: Annotated[str, typer.Argument(help="The file or picture to send; - for standard input.")],
    target: TargetArgument,
    **flags: Any,
) -> None:
    """Turn a file or a picture into OFDM bursts."""
    from hil.modem.files import MAX_FILE_BYTES, check_size
    from semantic.pictures import SUFFIXES, load_picture

    options, path = checked(Transmitting, **given(flags)), Path(source)
    options.out_format = options.out_format or options.format
    options.payload = options.payload or ("picture" if path.suffix.lower() in SUFFIXES else "file")
    own = options._only("payload", _FOR[options.payload], (*_FOR["file"], *_FOR["picture"]))
    payload: Any
    if options.payload == "picture":
        ratio, *more = parse_values(own.get("ratio", 1 / 12), "ratio")
        if more:
            raise ValueError("transmit takes one ratio")
        payload, link = load_picture(path), picture_link(options.model)
        if link is not None and options.ratio is None and not isinstance(link.ratio, tuple):
            ratio = link.ratio
        own = {"link": link, "snr_db": own.get("snr", 10.0), "ratio": ratio}
        if own["snr_db"] < _SHORT_PREAMBLE_LIMIT_DB and "long" not in options.waveform.lower():
            warnings.warn(f"below {_SHORT_PREAMBLE_LIMIT_DB} dB, bursts need a long --waveform", hil.CaptureWarning, 1)
    elif source == PIPE:
        payload = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    else:
        check_size(path.stat().st_size)
        with path.open("rb") as file:
            payload = file.read(MAX_FILE_BYTES + 1)

    common = options.model_dump(include={"waveform", "repeats", "gap_s", "backoff_db"})
    sent = hil.transmit(payload, sample_rate_hz=options.rate, **common, **own)
    done = options.write(hil.Stream.of(sent, center_frequency_hz=options.frequency), target)
    bursts = f"{len(sent.annotations)} burst{'s' * (len(sent.annotations) > 1)}"
    peak = f"peak {sent.peak:.3f} ({20 * math.log10(sent.peak):.1f} dB of full scale)"
    say(target, f"{done}: a {options.payload} in {bursts} at {sent.known_rate_hz / 1e6:g} MS/s, {peak}")
