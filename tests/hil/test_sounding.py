import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import hil
import perilune
import phy
import semantic
from perilune.cli import main

GAINS, DELAYS_S = np.array([0.5, 1j, 0.3, -0.1]), np.array([0, 0.13e-6, 1.07e-6, 3.3e-6])
TRUTH = phy.Recorded([GAINS], DELAYS_S, bandwidth_hz=7e6)


def error_db(channel):
    """The snapshots' distance from the true response, at the best common phase and delay of each."""
    frequencies = np.linspace(-0.5, 0.5, 200) * channel.bandwidth_hz

    def response(gains, delays_s):
        return gains @ np.exp(-2j * np.pi * np.outer(delays_s, frequencies))

    shifted = np.array([response(GAINS, DELAYS_S + shift) for shift in np.arange(-3e-7, 2e-6, 2e-10)])
    errors = []
    for gains, delays_s in zip(channel.gains, channel.delays_s, strict=True):
        found = response(gains, delays_s)
        errors.append(
            1
            - abs(shifted.conj() @ found).max() ** 2 / np.vdot(found, found).real / np.vdot(shifted[0], shifted[0]).real
        )
    return 10 * np.log10(np.mean(errors))


@pytest.mark.parametrize("snr_db", [0, 15])
def test_our_bursts_give_the_channel_as_well_as_they_claim(snr_db):
    on_air = hil.emulate(hil.transmit(b"", repeats=12), TRUTH, snr_db=snr_db, cfo_hz=31e3, clock_ppm=20)
    channel = hil.sound(on_air).channel
    assert (channel.snapshots, channel.bandwidth_hz) == (12, 4.5e6)
    assert 10 * np.log10(channel.mean_power) == pytest.approx(-14, abs=0.3)
    assert error_db(channel) < -snr_db - 20
    assert error_db(channel) == pytest.approx(-channel.estimation_snr_db, abs=3)


@pytest.mark.parametrize("gap", [0, 3000])
def test_any_sequence_is_found_with_its_offset_and_channel(gap):
    chips = hil.tune(1.0 - 2 * phy.random_bits(1023, seed=1), sample_rate_hz=4e6, new_rate_hz=8e6).read()
    sent = np.tile(np.pad(chips, (gap, 0)), 25)
    found = hil.sound(
        hil.emulate(np.pad(sent, 500), TRUTH, sample_rate_hz=8e6, snr_db=10, cfo_hz=-23e3), hil.Reference(chips, 8e6)
    )
    np.testing.assert_allclose(
        [one.start for one in found.occurrences], 501 + gap + (gap + 2046) * np.arange(25), atol=1
    )
    np.testing.assert_allclose([one.offset_hz for one in found.occurrences], -23e3, atol=150)
    assert error_db(found.channel) < -22


@pytest.mark.parametrize("reference", ["wifi-ltf", "lte-pss", "nr-pss-30k:1"])
def test_noise_holds_no_reference(reference):
    assert hil.sound(phy.complex_normal(1_000_000, seed=1), reference, sample_rate_hz=20e6).occurrences == []


# The positions and offsets that SOURCES.md lists.
@pytest.mark.parametrize(
    ("name", "flags", "starts", "count", "offset_hz", "tolerance", "sector"),
    [
        ("wifi_11a_6mbps.cs16", "20M wifi-ltf", [211, 4474, 5413, 9634], 20, -35e3, (1, 1500), ""),
        ("wifi_11a_24mbps.cs16", "20M wifi-ltf", [203, 1632, 2502, 3739], 19, -35e3, (1, 1600), ""),
        ("wifi_11n_radiated.cs16", "20M wifi-ltf", [4610, 9481, 14339, 19186, 23638], None, -33e3, (1, 1600), ""),
        ("wifi_11n_radiated.cs16", "20M wifi-ltf", [7201], None, -16e3, (1, 1000), ""),
        ("lte_pci150.cfile", "1.92M lte-pss", [832], 1, None, (0, 0), ":0"),
        ("lte_pci301_hackrf.cs8", "19.2M lte-pss", [85960, 181960], 2, 14e3, (10, 500), ":1"),
        ("nr_n3_pci500.cf32", "15.36M nr-pss-15k --offset-hz -450e3", [2272], 1, 0, (0, 100), ":2"),
        ("nr_n78_pci500.fc32", "46.08M nr-pss-30k --offset-hz 9.84e6", [12310], 1, 0, (0, 1000), ":2"),
    ],
)
def test_other_peoples_radios(shared, capsys, name, flags, starts, count, offset_hz, tolerance, sector):
    rate, reference, *more = flags.split()
    command = [
        "iq",
        "sound",
        str(shared(f"data/iq/{name}")),
        "c.npz",
        "--json",
        "--rate",
        rate,
        "--reference",
        reference,
    ]
    assert main(command + more) == 0
    found = json.loads(capsys.readouterr().out)["occurrences"]
    assert len(found) == (count or len(found)) == phy.Recorded.load("c.npz").snapshots
    for start in starts:
        (match,) = (one for one in found if abs(one["start"] - start) <= tolerance[0])
        assert match["reference"] == reference + sector
        assert offset_hz is None or match["offset_hz"] == pytest.approx(offset_hz, abs=tolerance[1])
    assert main("ber --channel c.npz --code ldpc:100,200 --snr -5,15 --max-blocks 300 --out run".split()) == 0
    assert perilune.load("run")["bler"].tolist() == pytest.approx([1, 0], abs=0.2)
    assert main("ber --channel c.npz --snr 0 --resource-blocks 52".split()) == 2


def test_the_fine_tuning_example_runs(untraced, photograph, monkeypatch, capsys):
    hil.save(phy.complex_normal(20_000, 0.01, seed=1), "interference.sigmf", sample_rate_hz=1e6)
    Path("photos").mkdir()
    for top in (0, 200):
        semantic.save_picture(photograph[top : top + 128, :128], f"photos/{top}.png")
    monkeypatch.setattr(sys, "argv", "example interference.sigmf photos photos --steps 2 --snapshots 6".split())
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fine_tune_on_recordings.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Sounded 6 snapshots" in printed
    assert "nan" not in printed.partition("Fine-tuned on the recordings: ")[2]


@pytest.mark.parametrize(("gains", "delay"), [([1, 0.5], 200), ([0.6, 1], 12)])
def test_late_echoes_and_weak_first_paths_are_kept(gains, delay):
    chips = 1.0 - 2 * phy.random_bits(1023, seed=1)
    heard = gains[0] * np.pad(chips, (900, 900)) + gains[1] * np.pad(chips, (900 + delay, 900 - delay))
    channel = hil.sound(phy.add_noise(heard, 1e-3, seed=1), hil.Reference(chips, 5e6), sample_rate_hz=5e6).channel
    strong = abs(channel.gains) > 0.1
    np.testing.assert_allclose(abs(channel.gains[strong]), gains, atol=0.02)
    assert np.diff(channel.delays_s[strong]) * 5e6 == pytest.approx(delay, abs=0.05)
