import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import signal

import hil
import links
import perilune
import phy
import semantic
from hil.modem import header
from perilune.cli import main
from semantic.codecs import stored_psnr

DATA = np.random.default_rng(0).bytes(20_000)
WORST = {"cfo_hz": -49.9e3, "drift_hz_per_s": 600, "clock_ppm": 40, "dc_db": 0}
RATE = 7.68e6


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, 9000),
    st.sampled_from(list(hil.WAVEFORMS)),
    st.sampled_from([("bpsk", "1/5"), ("qpsk", "1/2"), ("16apsk", 0.75), ("256qam", "5/6")]),
    st.floats(-50e3, 50e3),
    st.floats(-40, 40),
    st.floats(-80, 40),
)
def test_any_file_arrives_at_any_offset_and_level(size, waveform, setting, cfo_hz, clock_ppm, gain_db):
    sent = hil.transmit(DATA[:size], waveform, modulation=setting[0], code_rate=setting[1], gap_s=size * 1e-7)
    on_air = hil.emulate(sent, snr_db=30, cfo_hz=cfo_hz, clock_ppm=clock_ppm, drift_hz_per_s=-600, gain_db=gain_db)
    assert hil.receive(on_air, waveform).content == DATA[:size]


@pytest.mark.parametrize("data", [bytes(9000), b"\xff" * 9000, DATA])
def test_bursts_back_off_and_report_their_peak(data):
    sent = hil.transmit(data, modulation="16qam")
    samples = sent.read()
    burst = samples[sent.annotations[0].start :][: sent.annotations[0].count]
    assert 10 * np.log10(np.mean(abs(burst) ** 2)) == pytest.approx(-14, abs=0.1)
    assert sent.peak == abs(samples).max() < 0.9
    assert abs(hil.transmit(data, backoff_db=0, sample_rate_hz=10e6).read()).max() < 1


def test_the_report_gives_the_true_position_snr_offset_and_evm():
    sent = hil.transmit(DATA)
    bursts = hil.receive(hil.emulate(sent, snr_db=12, cfo_hz=12_345)).bursts
    assert [(b.start, b.index, b.count, b.crc) for b in bursts] == [
        (a.start, i, 3, "ok") for i, a in enumerate(sent.annotations)
    ]
    for burst in bursts:
        assert burst.snr_db == pytest.approx(12, abs=0.15)
        assert burst.offset_hz == pytest.approx(12_345, abs=1)
        assert burst.evm_percent == pytest.approx(100 * 10**-0.6, rel=0.02)


@pytest.mark.parametrize(("size", "modulation", "snrs_db"), [(100, "qpsk", "1:2.2:0.1"), (300, "16qam", "6:7.2:0.1")])
def test_it_is_within_half_a_decibel_of_a_receiver_that_knows_everything(size, modulation, snrs_db):
    ideal = perilune.sweep(
        links.Coded(phy.Payload(8 * size, 16 * size), modulation), snr_db=snrs_db, max_blocks=5000, progress=False
    )
    at_1_percent = np.interp(2, -np.log10(ideal["bler"] + 1e-9), ideal["snr_db"])
    sent = hil.transmit(DATA[:size], modulation=modulation, repeats=500, gap_s=1e-4)
    bursts = hil.receive(hil.emulate(sent, snr_db=at_1_percent + 0.5, **WORST)).bursts
    assert sum(burst.crc == "ok" for burst in bursts) >= 495


@pytest.mark.parametrize("waveform", ["long", "narrow-long", "wide-long"])
def test_the_long_preamble_acquires_at_minus_10_db(waveform):
    sent = hil.transmit(b"moon", waveform, code_rate="1/32", repeats=20)
    bursts = hil.receive(hil.emulate(sent, snr_db=-10, **WORST), waveform).bursts
    assert [burst.crc for burst in bursts] == ["ok"] * 20


@pytest.mark.parametrize(
    "channel",
    [
        phy.NTNTDL("B", delay_spread_s=1e-6, speed_mps=50),
        phy.Recorded([[0.5, 1, 0.7j]], [0, 3e-6, 7e-6], bandwidth_hz=5e6),
    ],
    ids=["fast", "strongest late"],
)
def test_multipath_is_equalised(channel):
    assert hil.receive(hil.emulate(hil.transmit(DATA, modulation="16qam"), channel, snr_db=22, **WORST)).content == DATA


def test_phase_noise_a_tone_and_pulses_are_ridden_out():
    count = np.arange(400_000)
    disturbance = np.exp(0.5j * count) + 10 * phy.complex_normal(len(count), seed=1) * (count % 40_000 < 300)
    interferer = phy.Interferer(disturbance, sample_rate_hz=RATE, sir_db=3)
    assert (
        hil.receive(hil.emulate(hil.transmit(DATA), snr_db=10, linewidth_hz=100, interferer=interferer)).content == DATA
    )


def test_another_rate_an_offset_a_mirror_and_a_wide_search():
    samples = signal.resample_poly(hil.transmit(DATA, "narrow").read(), 25, 8)
    capture = (samples * np.exp(2j * np.pi * (1.2e6 + 150e3) / 6e6 * np.arange(len(samples)))).conj() + 0.1
    options = {"sample_rate_hz": 6e6, "offset_hz": 1.2e6, "mirrored": True}
    found = hil.receive(capture, "narrow", max_offset_hz=200e3, **options)
    assert found.content == DATA
    assert found.bursts[0].start == pytest.approx(6000, abs=2)
    assert found.bursts[0].offset_hz == pytest.approx(150e3, abs=5)


def test_small_chunks_and_no_gaps_lose_nothing():
    samples = hil.transmit(DATA[:50], repeats=9, gap_s=0).read()
    for chunks in (1, 500):
        assert [b.crc for b in hil.receive(iter(np.array_split(samples, chunks))).bursts] == ["ok"] * 9


@pytest.mark.parametrize("waveform", ["standard", "narrow-long"])
def test_noise_silence_tones_and_sweeps_yield_nothing(waveform):
    count = np.arange(300_000)
    parts = [phy.complex_normal(8_000_000, seed=1), np.zeros(len(count)), np.exp(0.1j * count), count % 9000 == 0]
    parts += [np.tile(hil.WAVEFORMS[waveform].chirp, 20)]
    assert hil.receive(np.concatenate(parts).astype(np.complex64), waveform).bursts == []


@pytest.mark.filterwarnings("ignore::hil.CaptureWarning")
def test_other_peoples_signals_yield_nothing(shared):
    for path in shared("data/iq").iterdir():
        if path.suffix not in (".md", ".sigmf-data"):
            assert hil.receive(hil.load(path), sample_rate_hz=RATE).bursts == [], path


def test_a_lost_burst_is_named_and_a_repeat_fills_it():
    sent = hil.transmit(DATA, repeats=2)
    samples, bursts = sent.read(), sent.annotations
    samples[bursts[1].start : bursts[2].start] = 0
    (message,) = hil.receive(samples[: bursts[3].start]).messages
    assert (message.whole, message.lost, message.salvaged[:6000]) == (False, [1], DATA[:6000])
    with pytest.raises(ValueError, match="1 of 3 bursts were lost or cut"):
        _ = message.content
    assert hil.receive(samples).content == DATA


@pytest.mark.parametrize("kept", [0.03, 0.06, 0.3])
def test_a_capture_that_ends_inside_a_burst_is_not_whole(kept, photograph):
    for payload in (DATA[:7000], photograph[:400, :400]):
        samples = hil.transmit(payload, gap_s=0).read()
        assert not any(message.whole for message in hil.receive(samples[: int(kept * len(samples))]).messages)


def test_a_newer_format_is_named(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(header, "FORMAT_VERSION", 2)
        samples = hil.transmit(b"x").read()
    with pytest.warns(hil.CaptureWarning, match="newer"):
        assert [burst.crc for burst in hil.receive(samples).bursts] == ["no header"]


def test_format_1_is_received():
    found = hil.receive(hil.load(Path(__file__).with_name("bursts-format-1.cs8")), "narrow")
    assert found.content == b"Perilune, burst format 1"


def test_a_picture_is_as_good_as_in_simulation_and_survives_a_lost_burst(photograph):
    link = links.Direct()
    for waveform, snr_db in (("narrow", 10), ("long", -10)):
        received = hil.receive(
            hil.emulate(hil.transmit(photograph, waveform, snr_db=snr_db), snr_db=snr_db, **WORST), waveform
        ).content
        simulated = np.mean(
            [stored_psnr(photograph, link.send(photograph, snr_db=snr_db, seed=seed)) for seed in range(2)]
        )
        assert stored_psnr(photograph, received) == pytest.approx(simulated, abs=0.35)
    sent = hil.transmit(photograph, "narrow")
    (message,) = hil.receive(sent.read()[sent.annotations[1].start :], "narrow").messages
    assert (message.whole, message.lost) == (False, [0])
    assert stored_psnr(photograph, message.salvaged) > 20


def test_other_weights_are_refused(photograph):
    other = links.Direct(preset="deepjscc")
    samples = hil.transmit(photograph[:33, :47, :1], link=other).read()
    assert hil.receive(samples, link=other).content.shape == (33, 47, 1)
    with pytest.raises(ValueError, match="sent with weights"):
        _ = hil.receive(samples).content
    refused, following = hil.receive(np.concatenate([samples, hil.transmit(b"next").read()])).messages
    assert (refused.whole, following.content) == (False, b"next")


@pytest.mark.parametrize("damage", ["zeros", "noise", "dropped", "little"])
def test_a_picture_whose_burst_drops_out_is_not_whole_and_a_repeat_mends_it(photograph, damage):
    picture, sent = photograph[:256, :256], hil.transmit(photograph[:256, :256], repeats=2)
    samples, (first, second) = sent.read(), sent.annotations
    struck = np.arange(first.start + first.count // 2, first.start + first.count)[
        : 4000 if damage == "little" else None
    ]
    samples[struck] *= damage == "dropped"
    samples = hil.emulate(samples, sample_rate_hz=RATE, snr_db=10).read()
    samples[struck] *= damage in ("noise", "dropped")
    samples = np.delete(samples, struck[:1000]) if damage == "dropped" else samples
    once = hil.receive(samples[: second.start - 2000])
    assert (once.bursts[0].crc, once.messages[0].whole) == ("cut", False)
    assert stored_psnr(picture, hil.receive(samples).content) > stored_psnr(picture, links.Direct().send(picture)) - 0.3


def test_a_burst_without_its_header_is_not_a_success(capsys):
    second = hil.transmit(b"second", gap_s=0).read()
    hil.save(np.concatenate([hil.transmit(b"first").read(), second * (np.arange(len(second)) < 2048)]), "rx.cf32")
    assert run("receive rx.cf32") == 1
    assert "could not be read" in capsys.readouterr().err


def run(command):
    return main(["iq", *command.split()])


def test_the_commands_close_the_loop_over_a_pass(tle, photograph, capsys):
    Path("a.txt").write_bytes(DATA)
    semantic.save_picture(photograph[:100, :150], "a.PNG")
    where, fading = f"--tle {tle} --station 53.72,47.57", "--channel NTN-TDL-C --speed-mps 1"
    for name, got in (("a.txt", "b.txt"), ("a.PNG", "b.png")):
        assert run(f"transmit {name} tx.sigmf-meta --frequency 12G --rate 10M --format cs16 --overwrite") == 0
        assert "peak 0." in capsys.readouterr().out
        assert run(f"emulate tx.sigmf-meta rx.sigmf --snr 15 {fading} --adc-bits 8 {where} --overwrite") == 0
        capsys.readouterr()
        assert run(f"receive rx.sigmf {got} {where} --json") == 0
        assert all(abs(burst["offset_hz"]) < 60 for burst in json.loads(capsys.readouterr().out)["bursts"])
    assert Path("b.txt").read_bytes() == DATA
    assert stored_psnr(photograph[:100, :150], semantic.load_picture("b.png")) > 26


def test_a_damaged_file_never_gets_the_name_of_a_whole_one(capsys):
    samples = np.concatenate(
        [hil.transmit(b"one").read(), hil.transmit(DATA).read()[:200_000], hil.transmit(b"two").read()]
    )
    hil.save(samples, "rx.cf32")
    Path("out-2.bin").write_text("mine")
    assert run("receive rx.cf32 out.bin") == 1
    assert "bursts were lost" in capsys.readouterr().out
    files = {path.name: path.read_bytes()[:4] for path in Path().glob("out*")}
    assert files == {"out.bin": b"one", "out-2.bin": b"mine", "out-3.bin": b"two", "out.damaged.bin": DATA[:4]}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("transmit a.bin tx.cf32 --waveform huge", "waveform must be one of"),
        ("transmit a.bin tx.cf32 --code-rate 2", "code rate"),
        ("transmit a.bin tx.cf32 --snr 3", "does not apply"),
        ("transmit a.bin tx.cf32 --rate 2.4M", "needs 5.625 MS/s"),
        ("transmit a.bin rx.cf32", "exists"),
        ("transmit none.bin tx.cf32", "No such file"),
        ("receive rx.cf32 a.bin", "exists"),
        ("receive rx.cf32 --tle lucky.tle --station 1,2", "--frequency"),
        ("receive rx.cf32 --tle lucky.tle --station 1,2 --frequency 1G", "--start"),
        ("receive -", "--format"),
        ("receive tcp://localhost:1", "zmq+sub://"),
        ("emulate rx.cf32 out.cf32 --snr 3", "--rate"),
        ("emulate rx.cf32 out.cf32 --rate 1M --sir-db 3", "go together"),
        ("emulate rx.cf32 out.cf32 --rate 1M --station 1,2", "needs --tle"),
        ("emulate rx.cf32 out.cs8 --rate 1M --snr -20", "would clip"),
        ("sound rx.cf32 out.npz", "not found"),
        ("sound rx.cf32 out.npz --rate 1M --reference gsm", "wifi-ltf"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(command, cause, tle, capsys):
    Path("a.bin").write_bytes(b"mine")
    hil.save(phy.complex_normal(10_000, 0.1, seed=1), "rx.cf32")
    assert run(command) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["a.bin", "lucky.tle", "rx.cf32"]


@pytest.mark.parametrize("name", ["narrow", "wide"])
def test_sionnas_demodulator_finds_the_pilots(sionna, name):
    waveform = hil.WAVEFORMS[name]
    grid, stream = waveform.grid, hil.transmit(DATA[:300], name, gap_s=0, backoff_db=20)
    cells = sionna.ofdm.OFDMDemodulator(grid.fft_size, 0, grid.cyclic_prefix)(
        body := stream.read()[2 * waveform.chirp_samples :]
    ).numpy()
    np.testing.assert_allclose(sionna.ofdm.OFDMModulator(grid.cyclic_prefix)(cells), body, atol=1e-6)
    used = cells[:, grid.subcarrier_offsets + grid.fft_size // 2] * 10 * (grid.subcarriers / grid.fft_size) ** 0.5
    pilots = waveform.pilot_columns
    np.testing.assert_allclose(used[:, pilots], waveform.rotations[: len(used), pilots], atol=1e-4)


def test_a_file_is_sent_and_received_without_tensorflow():
    script = "import hil, sys; print(hil.receive(hil.transmit(b'light')).content, 'tensorflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "b'light' False\n"
