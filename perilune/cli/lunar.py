"""`perilune land`, `sites`, `latency` and `train-lander`."""

import json
import math
from pathlib import Path
from typing import Any

import perilune
from _perilune_imports import start_tensorflow
from perilune.cli.flags import ScenarioArgument, flags_from, given
from perilune.cli.runs import default_folder, resumable, run_all
from perilune.lunar_scenarios import LanderTraining, LandScenario, LatencyScenario, SitesScenario
from perilune.scenario import resolve, resolve_runs

_EFFORT = {"seed", "workers", "scheduler", "label"}


@flags_from(LandScenario)
def land(scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Land on the Moon by pictures that crossed a link. Run it again to resume, or to add points or episodes."""
    run_all(resolve_runs(LandScenario, scenario, given(flags)), scenario, _land, "landings.png")


def _land(options: LandScenario) -> "perilune.Curve":
    link = options.link()
    from perilune.descent import draw_descent
    from perilune.landing import LandingStudy

    landing = LandingStudy(link, options.images, options.ratio, options.policy, options.delay_s)
    out = options.out or default_folder(Path("runs"), landing.study, options.seed, prefix="land ")
    with resumable(out):
        effort = options.model_dump(include=_EFFORT)
        curve = landing.land(options.scheme, options.snr, options.keep, options.episodes, out=out, **effort)
    _report_thresholds(curve)
    if options.descent:
        reward = draw_descent(landing.study, landing.first_point, options.seed, out)
        print(f"Drew the first episode, whose reward is {reward:.2f}")
    print(f"Wrote landings.csv, its plots and run.json to {out}")
    return curve


def _report_thresholds(curve: "perilune.Curve") -> None:
    from links.landing.timing import crossing

    lines: dict[str, dict[float, Any]] = {}
    for row in curve.rows:
        lines.setdefault(row["scheme"] + f" (keep {row['keep']})" * (row["keep"] != "1"), {})[row["snr_db"]] = row
    for name, rows in lines.items():
        jpeg, best = lines.get("jpeg", {}), rows[max(rows)]["perfect"]
        findings = {"perfect landings halve": {x: row["perfect"] - best / 2 for x, row in rows.items()}}
        if rows is not jpeg:  # a difference within the intervals counts as no lead
            leads = {x: rows[x]["reward_low"] - jpeg[x]["reward_high"] for x in rows.keys() & jpeg.keys()}
            findings["its reward's clear lead over JPEG's ends"] = leads
        for finding, above in findings.items():
            if not math.isnan(snr_db := crossing(list(above), list(above.values()))):
                low, high = max(x for x in above if x <= snr_db), min(x for x in above if x >= snr_db)
                print(f"{name}: {finding} between {low:g} and {high:g} dB, at about {snr_db:.0f}")
            elif len(above) > 1:
                print(f"{name}: there is no SNR in this range where {finding}")


@flags_from(SitesScenario)
def sites(scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Measure how often a received frame finds its place among 300 lunar crops."""
    run_all(resolve_runs(SitesScenario, scenario, given(flags)), scenario, _search, "sites.png")


def _search(options: SitesScenario) -> "perilune.Curve":
    link = options.link()
    from perilune.landing import SiteStudy

    search = SiteStudy(link, options.images, options.ratio)
    out = options.out or default_folder(Path("runs"), search.study, options.seed, prefix="sites ")
    with resumable(out):
        curve = search.search(
            options.scheme, options.snr, options.keep, options.queries, out=out, **options.model_dump(include=_EFFORT)
        )
    print(f"Wrote sites.csv, sites.png and run.json to {out}")
    return curve


@flags_from(LatencyScenario)
def latency(scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Time the lunar link's computing here, and work out a frame's time and energy at each SNR."""
    options = resolve(LatencyScenario, scenario, given(flags))
    start_tensorflow()
    from perilune import folder
    from perilune import latency as model
    from perilune.record import environment

    (curve, coefficients), out = model.latency(options), options.out or Path("runs/latency")
    record = {
        "format_version": 1,
        "scenario": options.model_dump(mode="json"),
        "computing_s": coefficients,
        "versions": environment(),
    }
    with folder.claim(out):
        folder.write_atomically(out / "latency.csv", curve.to_csv().encode())
        folder.write_atomically(out / "latency.json", json.dumps(record, indent=1).encode())
        model.draw_latency(curve, out / "latency.png")
    print(f"{curve.to_csv()}Wrote latency.csv, latency.png and latency.json to {out}")


@flags_from(LanderTraining)
def train_lander(scenario: ScenarioArgument = None, **flags: Any) -> None:
    """Train the lander's policy by reinforcement learning."""
    options = resolve(LanderTraining, scenario, given(flags))
    start_tensorflow()
    from perilune.policy_training import POLICY, train_policy

    train_policy(options.steps, options.seed, options.out)
    print(f"Wrote {options.out / POLICY}; give it to `perilune land --policy`")
