"""`perilune orbit`."""

import json
from pathlib import Path
from typing import Any

from perilune.cli.flags import flags_from, given
from perilune.orbit_options import OrbitOptions
from perilune.scenario import option
from perilune.settings import Number, checked

FORMAT, FORMAT_VERSION = "perilune-pass", 1
_SHOWN_ROWS = 15
_FORMATS = {
    "time_s": ".1f",
    "elevation_deg": ".1f",
    "slant_range_km": ".1f",
    "delay_s": ".6f",
    "doppler_hz": ".1f",
    "snr_db": ".1f",
}
_BUDGET = {"eirp_dbw", "g_over_t_db_per_k", "bandwidth_hz", "additional_loss_db"}


class PassScenario(OrbitOptions):
    duration_s: Number | None = option("How long from the start; until the pass ends if left out.", ge=0, le=86400)
    step_s: Number = option("Between rows.", 1.0, gt=0)
    eirp_dbw: Number = option("The transmitter; the defaults are TR 38.821's S-band downlink to a handheld.", 48.8)
    g_over_t_db_per_k: Number = option("The receiver.", -31.6)
    bandwidth_hz: Number = option("The bandwidth of the SNR.", 30e6)
    additional_loss_db: Number = option("Every loss but free space.", 0.0)
    out: Path = option("The folder for pass.csv, pass.png and run.json.", Path("runs/orbit"))


@flags_from(PassScenario)
def orbit(**flags: Any) -> None:
    """Tabulate elevation, delay, Doppler and SNR over a pass: the one under way at --start, or the next."""
    options = checked(PassScenario, **given(flags))
    if (path := options.orbit()) is None:
        raise ValueError("give --tle and --station, or --altitude-km")
    from perilune import folder, pass_table
    from perilune.figures import save_figure
    from perilune.record import environment

    if options.tle and options.duration_s is None:
        path = path.following()
    duration_s = path.duration_s if options.duration_s is None else options.duration_s
    table = pass_table.tabulate(path, duration_s, options.step_s, **options.model_dump(include=_BUDGET))
    name = f"From {path.datetime}" if options.tle else f"A circular orbit at {options.altitude_km:g} km"
    title = f"{name}, at {path.carrier_hz / 1e6:.10g} MHz"
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "scenario": options.model_dump(mode="json"),
        "orbit": repr(path),
    }
    with folder.claim(options.out):
        stored = options.out / folder.RECORD
        if stored.exists() and FORMAT not in stored.read_text(errors="replace"):
            raise ValueError(f"{options.out} holds another kind of run; choose another --out")
        folder.write_atomically(options.out / "pass.csv", pass_table.to_csv(table).encode())
        save_figure(pass_table.draw(table, title), options.out / "pass.png")
        folder.write_atomically(stored, json.dumps(record | {"versions": [environment()]}, indent=1).encode())

    print(title, " ".join(f"{name:>14}" for name in _FORMATS), sep="\n")
    last = len(table["time_s"]) - 1
    for row in sorted({round(last * step / (_SHOWN_ROWS - 1)) for step in range(_SHOWN_ROWS)}):
        print(" ".join(f"{table[name][row]:14{form}}" for name, form in _FORMATS.items()))
    print(f"Wrote pass.csv, pass.png and run.json to {options.out}")
