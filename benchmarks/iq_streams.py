"""Time the emulator beside GNU Radio and the receiver beside real time, and measure what synchronisation costs."""

import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np

import hil
import links
import perilune
import phy
from benchmarks.iq_files import best_seconds

GNURADIO_PYTHON = os.environ.get("GNURADIO_PYTHON", "/usr/bin/python3")
SAMPLES, CFO_HZ = 20_000_000, 40e3
FLAWS = {"cfo_hz": 49e3, "drift_hz_per_s": 600, "clock_ppm": 40, "dc_db": -3}
DATA = np.random.default_rng(0).bytes(500_000)


def gnuradio_speed(channel, rate_hz):
    """With its own suggested 8 sinusoids, and the fewest taps that hold the paths; ours has 20, and 32 more taps."""
    paths = channel.draw(2000, [0], seed=0)
    delays = paths.delays_s[0] * rate_hz
    work = {
        "samples": SAMPLES // 10,
        "sinusoids": 8,
        "doppler": channel.max_doppler_hz / rate_hz,
        "k_factor": 10**1.1707,
        "delays": delays.tolist(),
        "magnitudes": np.sqrt(np.mean(abs(paths.gains[:, 0, :, 0]) ** 2, axis=0)).tolist(),
        "taps": math.ceil(delays.max()) + 1,
        "offset": CFO_HZ / rate_hz,
    }
    command = [GNURADIO_PYTHON, Path(__file__).with_name("gnuradio_channel.py"), json.dumps(work)]
    runs = [subprocess.run(command, capture_output=True) for _ in range(3)]
    return math.nan if runs[0].returncode else work["samples"] / min(float(run.stdout.split()[-1]) for run in runs)


def time_emulator():
    samples, channel = np.resize(hil.transmit(DATA).read(), SAMPLES), phy.NTNTDL("D")
    everything = {
        "orbit": phy.CircularPass(600),
        "amplifier": phy.Rapp(),
        "linewidth_hz": 10,
        "iq_gain_db": 0.1,
        "adc_bits": 12,
    }
    print("| NTN-TDL-D, noise and | Rate, MS/s | Emulator, MS/s | GNU Radio, MS/s | Ratio |\n|---|---|---|---|---|")
    for name, rate_hz, options in (
        ("Doppler", 7.68e6, {"cfo_hz": CFO_HZ}),
        ("Doppler", 30.72e6, {"cfo_hz": CFO_HZ}),
        ("a pass", 30.72e6, {"orbit": phy.CircularPass(600)}),
        ("a pass and every flaw", 30.72e6, everything | FLAWS | {"gain_db": -10}),
    ):

        def run(rate_hz=rate_hz, options=options):
            return sum(map(len, hil.emulate(samples, channel, sample_rate_hz=rate_hz, snr_db=10, **options)))

        ours, theirs = SAMPLES / best_seconds(run), gnuradio_speed(channel, rate_hz) if name == "Doppler" else math.nan
        peer = "| |" if math.isnan(theirs) else f"{theirs / 1e6:.2f} | {ours / theirs:.0f}× |"
        print(f"| {name} | {rate_hz / 1e6:g} | {ours / 1e6:.0f} | {peer}", flush=True)


def time_receiver():
    def on_air(payload, waveform="standard", channel=None, snr_db=3, **options):
        return hil.emulate(hil.transmit(payload, waveform, **options), channel, snr_db=snr_db, **FLAWS)

    print("\n| Received | MS/s | Of real time |\n|---|---|---|")
    for name, waveform, stream in (
        ("Noise alone", "standard", hil.Stream.of(phy.complex_normal(SAMPLES, seed=0), 7.68e6)),
        ("A file, QPSK 1/2, 3 dB", "standard", on_air(DATA)),
        ("The same, captured at 20 MS/s", "standard", on_air(DATA, sample_rate_hz=20e6)),
        (
            "A file, 64-QAM 3/4, NTN-TDL-A, 35 dB",
            "standard",
            on_air(4 * DATA, "standard", phy.NTNTDL("A"), 35, modulation="64qam", code_rate=0.75),
        ),
        ("400 bursts a second of 500 bytes", "standard", on_air(DATA[:500], repeats=400)),
        ("A file, `long`", "long", on_air(DATA, "long")),
        ("A file, `wide`", "wide", on_air(DATA, "wide")),
    ):
        samples, rate_hz = stream.read(), stream.sample_rate_hz
        speed = len(samples) / best_seconds(hil.receive, samples, waveform, sample_rate_hz=rate_hz)
        print(f"| {name} | {speed / 1e6:.0f} | {speed / rate_hz:.1f}× |", flush=True)


def snr_at_1_percent(bler_at, snr_db):
    """Steps up by 0.1 dB until the BLER is under 1e-2, and interpolates its logarithm."""
    while (before := bler_at(snr_db)) <= 1e-2:
        snr_db -= 0.1
    while (after := bler_at(snr_db := snr_db + 0.1)) > 1e-2:
        before = after
    return snr_db - 0.1 * np.log(1e-2 / max(after, 1e-4)) / np.log(before / max(after, 1e-4))


def measure_loss(bursts=2000):
    print("\n| Burst | Perfect receiver, dB | Ours, dB | Loss |\n|---|---|---|---|")
    for size, modulation, waveform, start_db in (
        (100, "qpsk", "standard", 1.2),
        (1000, "qpsk", "standard", 0.7),
        (300, "64qam", "narrow", 10.6),
    ):
        link = links.Coded(phy.Payload(8 * size, 16 * size), modulation)
        sent = hil.transmit(DATA[:size], waveform, modulation=modulation, repeats=bursts, gap_s=1e-4)
        samples, rate_hz = sent.read(), sent.sample_rate_hz

        def ours(snr_db, samples=samples, rate_hz=rate_hz, waveform=waveform):
            on_air = hil.emulate(
                samples,
                sample_rate_hz=rate_hz,
                snr_db=snr_db,
                seed=round(10 * snr_db),
                bandwidth_hz=hil.WAVEFORMS[waveform].grid.bandwidth_hz,
                **FLAWS,
            )
            return 1 - sum(burst.crc == "ok" for burst in hil.receive(on_air, waveform).bursts) / bursts

        ideal_db = snr_at_1_percent(
            lambda snr_db, link=link: perilune.sweep(link, snr_db=snr_db, progress=False)["bler"][0], start_db
        )
        ours_db = snr_at_1_percent(ours, round(ideal_db - 0.1, 1))
        print(
            f"| {size} bytes, {modulation} 1/2, `{waveform}` |",
            f"{ideal_db:.2f} | {ours_db:.2f} | {ours_db - ideal_db:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    time_emulator()
    time_receiver()
    measure_loss()
