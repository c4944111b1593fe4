import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import links
import perilune
import phy
from perilune.ber_scenario import BerScenario
from perilune.cli import main
from perilune.scenario import resolve


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recorded_link(flags):
    assert main(["ber", *flags.split(), "--snr", "-3", "--max-blocks", "1e1", "--out", "run"]) == 0
    return json.loads(Path("run/run.json").read_text())["link"]


@pytest.mark.parametrize(
    ("flags", "link"),
    [
        ("", links.Coded),
        (
            "--code LDPC:100,300 --decoder flooding --iterations 5 --modulation 16-QAM --demapping max-log",
            lambda: links.Coded(phy.LDPC(100, 300, decoder="flooding", iterations=5), "16qam", demapping="max-log"),
        ),
        ("--code ldpc:9000,20000", lambda: links.Coded(phy.Payload(9000, 20000))),
        ("--code ccsds:96,3/4", lambda: links.Coded(phy.Convolutional.ccsds(96, "3/4"))),
        ("--code conv:50,15,17", lambda: links.Coded(phy.Convolutional.from_generators(50, (0o15, 0o17)))),
        ("--code none:7 --modulation 1,1j,-1j,-1", lambda: links.Coded(phy.Uncoded(7), [1, 1j, complex(0, -1), -1])),
        (
            "--channel rician --k-factor-db -2 --rx 2",
            lambda: links.Coded(channel=phy.Rician(k_factor_db=-2, rx_antennas=2)),
        ),
        ("--channel rayleigh --csi ls", lambda: links.Coded(channel=phy.Rayleigh(fading="block"), csi="ls")),
        ("--channel shadowed-rician --shadowing 0.1,2,1", lambda: links.Coded(channel=phy.ShadowedRician((0.1, 2, 1)))),
        ("--channel ntn-tdl-d --residual-doppler-hz -900", lambda: links.Coded(channel=phy.NTNTDL(doppler_hz=-900))),
        (
            "--resource-blocks 4 --spacing-hz 15e3 --pilot-symbols 3 --csi noisy --csi-error-db -9",
            lambda: links.Coded(
                ofdm=phy.OFDM(subcarriers=48, spacing_hz=15e3, pilot_symbols=[3]), csi="noisy", csi_error_db=-9
            ),
        ),
    ],
)
def test_flags_name_the_same_link_as_python(flags, link):
    assert recorded_link(flags) == link().describe()


def test_a_conformance_suffix_is_the_maximum_doppler():
    assert resolve(BerScenario, None, {"channel": "NTN-TDLC5-1200"}).link().air.channel.max_doppler_hz == pytest.approx(
        1200
    )


def test_flags_override_a_scenario_file():
    Path("s.toml").write_text('\ufeffcode = "ldpc:100,200"\r\nebn0 = [1, 2]\r\nmax-blocks = 1e3\r\nseed = 4\r\n')
    scenario = resolve(BerScenario, Path("s.toml"), {"snr": "-1:0:1", "seed": "5"})
    assert (scenario.code, scenario.max_blocks, scenario.seed) == ("ldpc:100,200", 1000, 5)
    assert scenario.axes() == {"snr_db": [-1, 0]}


def test_a_flag_that_replaces_the_channel_drops_the_files_options_for_it():
    Path("s.toml").write_text('channel = "rician"\nk_factor_db = 3\n')
    assert main(["ber", "s.toml", "--channel", "awgn", "--snr", "1", "--snr", "2,3", "--out", "run"]) == 0
    curve = perilune.load("run")
    assert (curve.label, curve["snr_db"].tolist()) == ("uncoded, QPSK, AWGN", [1, 2, 3])


def test_without_out_each_scenario_gets_a_folder_and_plot_overlays_them(capsys):
    for flags in ("--ebn0 1", "--ebn0 2", "--ebn0 1 --modulation 8psk"):
        assert main(["ber", *flags.split()]) == 0
    runs = sorted(Path("runs").iterdir())
    assert [len(perilune.load(run)) for run in runs] == [1, 2]
    assert "uncoded, 8PSK, AWGN" in capsys.readouterr().out
    assert main(["plot", *map(str, runs), "--axis", "snr", "--theory", "--out", "both.svg"]) == 0
    assert "8PSK" in Path("both.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ber", "--ebn0 or --snr"),
        ("ber --snr 1 --ebn0 1", "--ebn0 or --snr"),
        ("ber --snr 1:x", "START:STOP:STEP"),
        ("ber --snr 1 --code ldpc:100", "ldpc:K,N"),
        ("ber --snr 1 --code ldpc:64,68", "even without noise"),
        ("ber --snr 1 --decoder flooding", "does not apply to code none"),
        ("ber --snr 1 --modulation 17qam", "16qam"),
        ("ber --snr 1 --channel tdl", "ntn-tdl-a"),
        ("ber --snr 1 --k-factor-db 3", "does not apply to channel awgn"),
        ("ber --snr 1 --workers many", "workers should be"),
        ("ber --snr 1 --min-error 3", "--min-errors"),
        ("ber --snr 1 --out typo.toml", "is a file"),
        ("ber typo.toml", "did you mean 'modulation'"),
        ("ber missing.toml", "No such file"),
        ("plot nowhere", "does not exist"),
    ],
)
def test_bad_input_is_one_line_and_status_2(capsys, command, message):
    Path("typo.toml").write_text('modulaton = "qpsk"')
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["ber", "--help"], {"numba", "tensorflow"}),
        (["iq", "info", "a.cu8"], {"numba", "tensorflow", "scipy"}),
        (["ber", "--code", "ldpc:64,128", "--snr", "0"], {"tensorflow"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(arguments, unwanted):
    Path("a.cu8").write_bytes(b"iq")
    script = f"import sys; from perilune.cli import main; assert main({arguments}) == 0; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not unwanted & set(loaded)


def test_tensorflow_starts_and_sends_without_a_word():
    script = "import numpy, links; links.Spatial(scheme='ssc').send(numpy.zeros((8, 8), 'uint8'))"
    bare = {name: value for name, value in os.environ.items() if not name.startswith("TF")}
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, env=bare, check=True).stderr == b""


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stopped_run_resumes_to_the_same_counts(stop, status):
    command = ["ber", "--code", "ldpc:256,512", "--ebn0", "3", "--min-errors", "1e9"]
    endless = [sys.executable, "-m", "perilune", *command, "--max-blocks", "1e12", "--out", "stopped"]
    with subprocess.Popen(
        endless, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not Path("stopped/curve.csv").exists():
            time.sleep(0.05)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == status
    budget = str(perilune.load("stopped")["blocks"][0] + 500_000)
    for out in ("stopped", "whole"):
        assert main([*command, "--max-blocks", budget, "--out", out]) == 0
    assert perilune.load("stopped")["bit_errors"] == perilune.load("whole")["bit_errors"] > 0


def test_demo_draws_falling_curves():
    assert main(["demo"]) == 0
    curves = [perilune.load(table) for table in Path("runs/demo").glob("*/curve.csv")]
    assert len(curves) == 4
    assert all(curve["bler"][0] > 0.5 and curve["bler"][-1] < 1e-3 for curve in curves)
    assert Path("runs/demo/demo.png").stat().st_size > 20_000
    assert Path("runs/demo/picture.png").stat().st_size > 500_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (rb'out = "C:\Users\me"', "single quotes"),
        (rb'out = "runs\test"', "single quotes"),
        ("snr = 1".encode("utf-16"), "not in UTF-8"),
    ],
)
def test_a_scenario_from_windows_is_told_what_to_change(capsys, content, cause):
    Path("windows.toml").write_bytes(content)
    assert main(["ber", "windows.toml", "--snr", "1"]) == 2
    assert cause in capsys.readouterr().err


def test_a_label_that_the_screen_cannot_show_does_not_stop_the_run():
    command = [sys.executable, "-m", "perilune", *"ber --snr 1 --max-blocks 1 --label λ --out run".split()]
    subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert perilune.load("run").label == "λ"
