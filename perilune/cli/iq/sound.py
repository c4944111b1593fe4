"""`perilune iq sound`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import hil
from perilune.cli.flags import JsonFlag, flags_from, given
from perilune.cli.iq.endpoints import Overwriting, Searching, SourceArgument
from perilune.scenario import load_beside, option
from perilune.settings import checked
from phy.atomic import check_free

_COLUMNS = ("start", "time_s", "offset_hz", "snr_db", "reference")


class SoundingOptions(Overwriting, Searching):
    reference: str | None = option(
        "wifi-ltf, lte-pss, nr-pss-15k, nr-pss-30k (the last three may end in :0, :1 or :2), or an IQ file of what was "
        "sent; bursts of --waveform if left out."
    )

    def known(self, stream: "hil.Stream") -> Any:
        if self.reference is None or not Path(self.reference).suffix:
            return self.reference
        from hil.sounding.references import MAX_SAMPLES

        sent = load_beside(self.reference)
        rate_hz = sent.sample_rate_hz or stream.known_rate_hz
        if len(sent) > MAX_SAMPLES:
            raise ValueError(f"a reference has at most {MAX_SAMPLES} samples, and {sent.path} has {len(sent)}")
        return hil.Reference(sent.read(), rate_hz, name=sent.path.name)


@flags_from(SoundingOptions)
def sound(
    source: SourceArgument,
    target: Annotated[Path | None, typer.Argument(help="The recorded channel to write, such as channel.npz.")] = None,
    as_json: JsonFlag = False,
    **flags: Any,
) -> None:
    """Find a known signal, and save the channel that it crossed, for --channel."""
    options = checked(SoundingOptions, **given(flags))
    if target is not None:
        check_free(target, options.overwrite)
    with options.open(source) as stream:
        search = options.model_dump(include={"waveform", "max_offset_hz"}) | options.tuning(stream)
        found = hil.sound(stream, options.known(stream), **search)
    channel = found.channel
    if target is not None:
        channel.save(target, overwrite=options.overwrite)
    if as_json:
        about = {name: getattr(channel, name) for name in ("snapshots", "bandwidth_hz", "estimation_snr_db")}
        occurrences = [{name: getattr(one, name) for name in _COLUMNS} for one in found.occurrences]
        print(json.dumps(about | {"occurrences": occurrences}, indent=1))
        return
    print(f"{'sample':>12} {'snr_db':>7} {'offset_hz':>10} {'paths':>6}  reference")
    for one in found.occurrences:
        print(f"{one.start:12} {one.snr_db:7.1f} {one.offset_hz:10.0f} {len(one.fit.gains):6}  {one.reference}")
    print(
        f"{channel.snapshots} snapshot{'s' * (channel.snapshots > 1)} over {channel.bandwidth_hz / 1e6:.4g} MHz, "
        f"estimated at {channel.estimation_snr_db:.1f} dB" + (f". Wrote {target}" if target else "")
    )
