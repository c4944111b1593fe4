"""`perilune iq receive`."""

import dataclasses
import itertools
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import hil
from hil.live.address import PIPE
from perilune.cli.flags import JsonFlag, flags_from, given
from perilune.cli.iq.endpoints import Overwriting, Searching, SourceArgument, say
from perilune.cli.iq.transmit import picture_link
from perilune.scenario import option
from perilune.settings import Count, checked
from phy.atomic import check_free, replacing

NOT_WHOLE = 1
_HEADING = f"{'sample':>12} {'message':>9} {'burst':>9} {'snr_db':>7} {'offset_hz':>10} {'evm_%':>7}  crc"


class Receiving(Overwriting, Searching):
    model: Path | None = option("The transmitter's .keras link; the shipped weights if left out.")
    messages: Count | None = option("Stop after this many whole files or pictures.", ge=1)


@flags_from(Receiving)
def receive(
    source: SourceArgument,
    target: Annotated[
        str | None, typer.Argument(help="Where the file or picture goes; received.bin or received.png if left out.")
    ] = None,
    as_json: JsonFlag = False,
    **flags: Any,
) -> None:
    """Find bursts, and write what they carry. The exit status is 1 unless all of it is whole."""
    options, report = checked(Receiving, **given(flags)), dict[str, list[Any]](bursts=[], messages=[])
    if target not in (None, PIPE):
        check_free(Path(str(target)), options.overwrite)
    written: list[Path] = []
    with options.open(source) as stream:
        search = options.model_dump(include={"waveform", "max_offset_hz"}) | options.tuning(stream)
        counts: Counter[str] = Counter()
        for event in hil.listen(stream, link=picture_link(options.model), **search):
            if isinstance(event, hil.Burst):
                report["bursts"] += [dataclasses.asdict(event)] if as_json else []
                lines = [_row(event)] if counts["bursts"] else [_HEADING, _row(event)]
                counts.update(bursts=1, unread=event.crc == "no header", repeated=bool(event.repeats_left))
            else:
                where = None if event.refusal else _write(event, target, options.overwrite, written)
                report["messages"].append({name: getattr(event, name) for name in _FACTS} | {"path": where})
                counts["whole" if event.whole else "damaged"] += 1
                lines = [f"Wrote the {event.kind} to {where}" if event.whole else _damaged(event, where)]
            if not as_json:
                say(target, "\n".join(lines))
            if counts["whole"] == options.messages:
                break
    if as_json:
        say(target, json.dumps(report, indent=1))
    for refusal in filter(None, (message["refusal"] for message in report["messages"])):
        raise ValueError(refusal)
    if not report["messages"]:
        rate = "--rate" if stream.sample_rate_hz else "--rate (the waveform's was assumed)"
        found = "no burst could be read" if counts["bursts"] else "no burst was found"
        print(f"perilune: {found}; check --waveform, {rate}, --offset-hz and --mirrored", file=sys.stderr)
    elif counts["unread"]:
        print(f"Note: {counts['unread']} of the bursts could not be read; a message may be missing", file=sys.stderr)
    if counts["damaged"] or not counts["whole"] or (counts["unread"] and not counts["repeated"]):
        raise typer.Exit(NOT_WHOLE)


_FACTS = ("kind", "name", "bursts", "lost", "whole", "refusal")


def _row(burst: "hil.Burst") -> str:
    place = "" if burst.index is None else f"{burst.index + 1}/{burst.count}"
    evm = "" if burst.evm_percent is None else f"{burst.evm_percent:.1f}"
    measured = f"{burst.snr_db:7.1f} {burst.offset_hz:10.0f} {evm:>7}"
    return f"{burst.start:12} {burst.message or '':>9} {place:>9} {measured}  {burst.crc}"


def _damaged(message: "hil.Message", where: str | None) -> str:
    if message.refusal:
        return f"The {message.kind} is refused"
    return f"The {message.kind} is damaged: {message.damage}. " + (f"What arrived is in {where}" if where else "")


def _write(message: "hil.Message", target: str | None, overwrite: bool, written: list[Path]) -> str | None:
    """Later messages get numbered names, and a damaged one is marked in its name."""
    from semantic.pictures import SUFFIXES, picture_bytes

    is_picture = message.kind == "picture"
    path = Path(target if target and target != PIPE else f"received.{'png' if is_picture else 'bin'}")
    if is_picture and path.suffix.lower() not in SUFFIXES:
        path = path.with_name(f"{path.name}.png")
    content = picture_bytes(message.salvaged, path) if is_picture else message.salvaged
    if target == PIPE:
        if message.whole:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        return "standard output" if message.whole else None
    mark = "" if message.whole else ".damaged"
    names = (path.with_stem(f"{path.stem}{f'-{number}' * (number > 1)}{mark}") for number in itertools.count(1))
    path = next(name for name in names if name not in written and (overwrite or not name.exists()))
    with replacing(path) as file:
        file.write(content)
    written.append(path)
    return str(path)
