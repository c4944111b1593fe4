"""`perilune latency`: one frame's time and energy under the DynaSC paper's model, with measured computing times."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import phy
import semantic
from links.landing import timing
from links.landing.frame_links import JPEG_BITS
from links.lunar import FRAME, cost_of
from links.lunar_schemes import DENSE, SCHEMES
from perilune.curve import Curve
from perilune.figures import save_figure
from perilune.landing import LunarStudy
from perilune.lunar_scenarios import LatencyScenario
from perilune.settings import names_in, parse_values
from phy.checks import check_choice

_BATCH = 16  # frames timed together, so that Python's own time does not count
_FADES = 10_000


def _computing(study: LunarStudy, scheme: str) -> timing.Computing:
    frames = np.array([semantic.load_picture(study.tiles[i % len(study.tiles)], f"{FRAME}") for i in range(_BATCH)])
    if scheme == "jpeg":
        codec = semantic.JPEG()
        batch = timing.Computing.measure(
            lambda _: [codec.decode(codec.encode(x, 2, 30), x.shape) for x in frames], degree=0
        )
    else:
        link = study.link.trained_for(scheme)
        batch = timing.Computing.measure(
            lambda keep: link.predict_on_batch({"pictures": frames, "keep": np.full(_BATCH, keep, np.float32)})
        )
    return timing.Computing(tuple(x / _BATCH for x in batch.coefficients))


def _cases(schemes: list[str], keep: float) -> Iterator[tuple[str, str, float]]:
    """Each row's name, scheme and δ. The paper's dense model sends all its symbols, but it can send fewer too."""
    for scheme in schemes:
        yield scheme, scheme, 1 if scheme == "jpeg" else keep
        if scheme == DENSE:
            yield f"{DENSE} with all symbols", DENSE, 1


def latency(options: LatencyScenario) -> tuple[Curve, dict[str, Any]]:
    """The table, and each scheme's fitted coefficients."""
    for scheme in names_in(options.scheme):
        check_choice("scheme", scheme, (*SCHEMES, "jpeg"))
    study = LunarStudy(options.link(), options.images, options.ratio)
    channel, rows = study.link.hop.air.channel, []
    if not isinstance(channel, phy.Rician | phy.AWGN) or channel.rx_antennas > 1:
        raise ValueError("the model is for one antenna, on --channel rician or awgn")
    k_factor = 10 ** (channel.k_factor_db / 10) if isinstance(channel, phy.Rician) else math.inf
    fades = abs(channel.draw(_FADES, [0], seed=options.seed).gains.ravel()) ** 2
    fitted = {scheme: _computing(study, scheme) for scheme in dict.fromkeys(["jpeg", *names_in(options.scheme)])}
    for name, scheme, keep in _cases(names_in(options.scheme), options.keep):
        uses = JPEG_BITS / 2 if scheme == "jpeg" else int(FRAME**2 * study.ratio * cost_of(keep))
        bits, computing_s = (
            JPEG_BITS if scheme == "jpeg" else uses * options.bits_per_symbol,
            float(fitted[scheme].seconds(keep)),
        )
        for snr_db in parse_values(options.snr, "snr"):
            # The mean has no limit, since a fade can be as deep as any.
            sending_s = float(timing.transmission_s(bits, np.median(fades) * 10 ** (snr_db / 10), options.bandwidth_hz))
            saving = (JPEG_BITS - bits, computing_s - fitted["jpeg"].seconds(1), snr_db)
            rows.append(
                {
                    "scheme": name,
                    "snr_db": snr_db,
                    "bits": bits,
                    "computing_s": computing_s,
                    "transmission_s": sending_s,
                    "total_s": computing_s + sending_s,
                    "energy_j": options.computing_w * computing_s + options.transmitting_w * sending_s,
                    "faster_than_jpeg": float(
                        timing.chance_of_saving_time(*saving, k_factor=k_factor, bandwidth_hz=options.bandwidth_hz)
                    ),
                    "air_time_s": uses / options.bandwidth_hz,
                }
            )
    return Curve(options.label or study.link.path_label, "snr_db", rows), {
        name: x.coefficients for name, x in fitted.items()
    }


def draw_latency(curve: Curve, path: Path) -> None:
    figure = Figure(figsize=(9, 5), layout="constrained")
    figure.suptitle(curve.label, parse_math=False)
    panel, schemes, snrs_db = figure.subplots(), list(dict.fromkeys(curve["scheme"])), np.unique(curve["snr_db"])
    for index, scheme in enumerate(schemes):
        own, width = curve["scheme"] == scheme, 0.8 / len(schemes)
        places = np.searchsorted(snrs_db, curve["snr_db"][own]) + (index + 0.5) * width - 0.4
        computing_ms, sending_ms = 1000 * curve["computing_s"][own], 1000 * curve["transmission_s"][own]
        panel.bar(places, computing_ms, width, color=f"C{index}", label=f"{scheme}: computing")
        panel.bar(
            places, sending_ms, width, computing_ms, color=f"C{index}", alpha=0.45, label=f"{scheme}: transmission"
        )
    panel.set_xticks(range(len(snrs_db)), [f"{snr_db:g}" for snr_db in snrs_db])
    panel.set(xlabel="SNR (dB)", ylabel="Time of one frame (ms)")
    figure.legend(loc="outside lower center", ncols=2)
    save_figure(figure, path)
