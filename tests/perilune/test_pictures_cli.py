import csv
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import links
import perilune
import phy
import semantic
from links import conventional
from perilune import calibration, evaluation
from perilune.cli import main
from semantic.codecs import stored_psnr


@pytest.fixture(autouse=True)
def _pictures(tmp_path, monkeypatch, photograph):
    monkeypatch.chdir(tmp_path)
    Path("pictures").mkdir()
    semantic.save_picture(photograph[:176, 128:320], "pictures/a.png")
    semantic.save_picture(photograph[300:476, :192], "pictures/b.png")
    semantic.save_picture(photograph[200:263, 300:381, 1], "pictures/c.PNG")
    Path("pictures/notes.txt").touch()


def rows(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def test_every_scheme_is_measured_in_the_same_channel_uses():
    schemes = "semantic,jpeg+ldpc,avif+ldpc,avif+ldpc:16qam:1/2,avif+capacity"
    assert main(["eval", "direct", "--images", "pictures", "--scheme", schemes, "--snr", "-10,10", "--out", "run"]) == 0
    curve = perilune.load("run")
    psnr = {scheme: curve["psnr_db"][curve["scheme"] == scheme] for scheme in schemes.split(",")}
    assert curve["channel_uses"] == pytest.approx((2 * 176 * 192 // 4 + 63 * 81 // 12) / 3)
    assert (psnr["avif+capacity"] > psnr["avif+ldpc"]).all()
    assert (psnr["avif+ldpc"] > psnr["jpeg+ldpc"]).all()
    assert (psnr["avif+ldpc"] > psnr["avif+ldpc:16qam:1/2"]).all()

    pictures = [semantic.load_picture(file) for file in semantic.picture_files("pictures")]
    grey = np.mean([stored_psnr(picture, np.full_like(picture, 128)) for picture in pictures])
    assert psnr["avif+ldpc:16qam:1/2"][0] == pytest.approx(grey)
    assert curve["lost_fraction"][curve["scheme"] == "avif+ldpc:16qam:1/2"].tolist() == [1, 0]
    assert (curve["psnr_db_low"] < curve["psnr_db"]).all()
    assert curve["parameters"][curve["scheme"] == "semantic"][0] == links.Direct().parameters
    assert {"quality.png", "gallery.png", "run.json"} < {path.name for path in Path("run").iterdir()}
    assert main(["plot", "run", "run/quality.csv", "--out", "both.png"]) == 0


def test_an_evaluation_extends_and_refuses_other_pictures():
    link = links.Direct(phy.Rayleigh(fading="block"), ratio=1 / 24)
    options = {"draws": 2, "progress": False}
    perilune.evaluate(link, "pictures", snr_db=0, out="run", workers=1, **options)
    extended = perilune.evaluate(link, "pictures", snr_db=[0, 5], out="run", **options)
    assert extended["psnr_db"] == pytest.approx(
        perilune.evaluate(link, "pictures", snr_db=[0, 5], **options)["psnr_db"]
    )
    assert extended["ratio"] == pytest.approx(1 / 24)
    Path("pictures/a.png").unlink()
    with pytest.raises(ValueError, match="images is 3 files"):
        perilune.evaluate(link, "pictures", snr_db=0, out="run", **options)


def test_the_chosen_setting_arrives_and_a_slightly_faster_one_does_not():
    study = evaluation.quality_of(links.Direct(), "pictures/a.png")
    with ThreadPoolExecutor() as executor:
        chosen = conventional.Setting.parse(calibration.Calibration(study, executor).best("jpeg", [(3,)], 1 / 12))
    faster, uses = study.coding.settings[study.coding.settings.index(chosen) + 2], 176 * 192 // 4
    assert 0.7 < 8 * study.coding.budget(chosen, uses) / uses / phy.capacity.shannon(3) < 1

    def arrives(setting):
        symbols = study.coding.modulate(b"picture", setting, uses)
        assert np.mean(abs(symbols) ** 2) == pytest.approx(1, abs=0.03)
        return [study.coding.deliver(symbols, setting, snrs_db=[3], seed=seed) for seed in range(20)]

    assert all(payload.startswith(b"picture\0") for payload in arrives(chosen))
    assert None in arrives(faster)


@pytest.mark.parametrize("flags", ["", "--scheme avif+ldpc:qpsk:1/2 --amplifier rapp --channel ntn-tdl-d"])
def test_send_writes_what_arrived(flags, capsys):
    assert main(["send", "pictures/a.png", "--snr", "15", "--out", "got.png", *flags.split()]) == 0
    psnr = stored_psnr(semantic.load_picture("pictures/a.png"), semantic.load_picture("got.png"))
    assert psnr > 26
    assert f"8448 channel uses: PSNR {psnr:.2f} dB" in capsys.readouterr().out


def test_training_survives_a_kill_and_its_model_evaluates():
    command = (
        "train direct --images pictures --preset deepjscc --crop 32 --snr 10 --ratio 1/6 --out run --minutes".split()
    )
    script = f"from perilune import cli, training; training._CHECKPOINT_SECONDS = 0.5; cli.main({[*command, '9']})"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and checkpointed()["step"] < 150:
            time.sleep(0.2)
        process.kill()
    killed_at = checkpointed()
    assert main([*command, str(killed_at["seconds"] / 60 + 0.02)]) == 0
    first, *_, last = rows("run/history.csv")
    assert int(last["step"]) > killed_at["step"] >= 150
    assert float(last["psnr"]) > float(first["val_psnr"]) + 3  # two pictures teach too little about the third
    assert (
        main(["eval", "direct", "--images", "pictures", "--model", "run/model.keras", "--snr", "10", "--out", "ev"])
        == 0
    )
    assert float(rows("ev/quality.csv")[0]["parameters"]) < 2e5
    assert main([*command, "1", "--channel", "rayleigh"]) == 2


def checkpointed():
    if not Path("run/checkpoint.npz").exists():
        return {"step": 0}
    with np.load("run/checkpoint.npz") as stored:
        return json.loads(str(stored["state"]))


def test_fine_tuning_starts_from_the_shipped_weights(
    untraced,
):
    assert main("train direct --images pictures --crop 32 --snr 10 --ratio 1/12 --minutes 0.001 --out run".split()) == 0
    assert float(rows("run/history.csv")[0]["val_psnr"]) > 27


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("eval direct", "give --images"),
        ("eval direct --images nowhere", "does not exist"),
        ("eval rocket --images pictures", "direct"),
        ("eval direct --images pictures --scheme bpg", "avif+ldpc"),
        ("eval direct --images pictures --scheme avif+ldpc:qpsk:2/1", "code rate"),
        ("eval direct --images pictures --ratio 1/2", "ratio must be"),
        ("eval direct --images pictures --model pictures/a.png", "not a saved Perilune link"),
        ("eval direct --images pictures --backoff-db 3", "does not apply"),
        ("send pictures/notes.txt", "notes.txt is not a picture"),
        ("send pictures/a.png --out pictures/a.png", "overwrite"),
        ("send pictures/a.png --out a.txt", "extension"),
        ("train direct --images pictures/a.png", "at least two"),
        ("train direct --images pictures --loss ms-ssim --crop 64", "161"),
    ],
)
def test_bad_input_is_one_line_and_status_2(capsys, command, message):
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("runs").exists()
