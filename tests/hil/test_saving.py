import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sigmf
import soundfile
from scipy.io import loadmat, savemat

import hil
from hil.figure import measure
from perilune.cli import main

TONE = (0.5 * np.exp(2j * np.pi * 0.125 * np.arange(3001))).astype(np.complex64)


def from_sigmf(path):
    recording = sigmf.fromfile(path)
    recording.validate()
    return recording.read_samples()


@pytest.mark.filterwarnings("ignore::hil.CaptureWarning")
@pytest.mark.parametrize(
    ("name", "datatype", "read", "step"),
    [
        ("a.sigmf-meta", None, from_sigmf, 0),
        ("a.sigmf-data", "ci16_be", from_sigmf, 2**-15),
        ("a.sigmf", "cs8", from_sigmf, 2**-7),
        ("a.wav", None, lambda path: soundfile.read(path)[0] @ [1, 1j], 0),
        ("a.rf64", "cs16", lambda path: soundfile.read(path)[0] @ [1, 1j], 2**-15),
        ("a.npy", None, np.load, 0),
        ("a.mat", None, lambda path: loadmat(path)["iq"][:, 0], 0),
        ("a.cfile", None, lambda path: np.fromfile(path, np.complex64), 0),
        ("a.cu8", None, lambda path: (np.fromfile(path, np.uint8).reshape(-1, 2) / 127.5 - 1) @ [1, 1j], 2**-7),
    ],
)
def test_other_programs_read_what_is_written(name, datatype, read, step):
    hil.save(TONE, name, format=datatype, sample_rate_hz=48000)
    for samples in (read(name), hil.load(name).read()):
        np.testing.assert_allclose(samples, TONE, atol=0.72 * step, rtol=0)


def test_sigmf_to_sigmf_keeps_the_bytes_and_the_metadata(shared):
    for name in ("doorbell_two_captures", "V16-beacon-NB-IoT-uplink"):
        original = hil.load(shared(f"data/iq/{name}.sigmf-meta"))
        hil.save(original, f"{name}.sigmf-meta")
        copy = hil.load(name)
        assert (
            copy.path.with_suffix(".sigmf-data").read_bytes() == original.path.with_suffix(".sigmf-data").read_bytes()
        )
        assert (copy.segments, copy.annotations, copy.fields) == (
            original.segments,
            original.annotations,
            original.fields,
        )


@pytest.mark.parametrize("name", ["a.cs16", "a.sigmf-meta", "a.sigmf", "a.wav"])
def test_clipping_is_refused_and_leaves_the_old_file_as_it_was(tmp_path, name):
    options = {"format": "cs16", "sample_rate_hz": None if name == "a.cs16" else 1}
    hil.save(TONE, name, **options)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    late_peak = np.r_[np.zeros(2**20 + 5), 2j]
    with pytest.raises(ValueError, match="exists"):
        hil.save(TONE, name, **options)
    with pytest.raises(ValueError, match=r"at least 6\.1 dB"):
        hil.save(late_peak, name, overwrite=True, **options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    hil.save(late_peak, name, overwrite=True, gain_db=-6.1, **options)
    assert hil.load(name)[-1:] == pytest.approx(0.991j, abs=1e-3)


def test_metadata_that_is_not_kept_is_named():
    with pytest.warns(hil.CaptureWarning, match=r"sample rate \(48000 Hz\), centre frequency \(437525000 Hz\)"):
        hil.save(TONE, "a.cf32", sample_rate_hz="48k", center_frequency_hz="437.525 MHz")


def test_the_plot_measures_a_tone_where_and_when_it_is():
    hil.save(np.r_[np.zeros(3001), TONE], "a.cf32")
    spectra, mean, peak = measure(hil.load("a.cf32"), whole=False)
    assert spectra[-1].argmax() == spectra.shape[1] * (0.5 + 0.125)
    assert [spectra[-1].sum(), mean[-1], peak[-1], mean[0]] == pytest.approx([0.25, 0.25, 0.25, 0])


def test_the_commands(tmp_path, capsys):
    TONE.tofile("a.bin")
    assert main(["iq", "info", "a.bin"]) == 2
    assert "--format" in capsys.readouterr().err
    assert main(["iq", "convert", "a.bin", "b.sigmf", "--format", "cf32", "--rate", "1e6", "--out-format", "cs16"]) == 0
    assert main(["iq", "plot", "b.sigmf"]) == main(["iq", "info", "b.sigmf"]) == 0
    assert [main(["iq", "plot", "b.sigmf", *flags]) for flags in ([], ["--overwrite"])] == [2, 0]
    assert "center_frequency_hz  unknown" in capsys.readouterr().out
    assert main(["iq", "info", "b.sigmf", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["samples"], summary["sample_rate_hz"], summary["datatype"]) == (3001, 1e6, "ci16_le")
    assert summary["mean_power_db"] == pytest.approx(-6.02, abs=0.01)
    assert (tmp_path / "b.png").stat().st_size > 10_000


def test_names_give_urhs_decimals_and_gqrxs_time():
    for name in ("USRP-433_92MHz-2_5MSps.cf32", "gqrx_20230806_151838_433920000_2500000_fc.raw"):
        TONE.tofile(name)
        capture = hil.load(name)
        assert (capture.center_frequency_hz, capture.sample_rate_hz) == (433.92e6, 2.5e6)
    assert capture.segments[0].datetime == "2023-08-06T15:18:38Z"
    with pytest.warns(hil.CaptureWarning, match="start time"):
        hil.save(capture, "a.mat")


def test_matlab_arrays_i_and_q_are_one_signal():
    savemat("a.mat", {"Q": TONE.imag, "i": TONE.real, "fc": np.nan})
    assert np.array_equal(hil.load("a.mat").read(), TONE)
    assert hil.load("a.mat").center_frequency_hz is None


@pytest.mark.parametrize("kind", ["zip", "gz"])
def test_a_flipped_bit_in_a_compressed_archive_is_named(kind):
    hil.save(TONE, "a.sigmf-meta")
    hil.save(TONE, "b.sigmf")
    with zipfile.ZipFile("zip", "w") as archive:
        for name in ("a.sigmf-data", "a.sigmf-meta"):
            archive.write(name)
    content = bytearray(Path("zip").read_bytes() if kind == "zip" else gzip.compress(Path("b.sigmf").read_bytes(), 0))
    content[9000] ^= 1
    Path(f"c.sigmf.{kind}").write_bytes(content)
    with pytest.raises(ValueError, match="not a whole SigMF archive"):
        hil.load(f"c.sigmf.{kind}", verify=False).read()


def test_sigmf_keeps_extensions_and_each_captures_own_keys():
    TONE.tofile("a.sigmf-data")
    extensions = [{"name": "my", "version": "1.0.0", "optional": True}]
    header = {"core:datatype": "cf32_le", "core:extensions": extensions}
    Path("a.sigmf-meta").write_text(
        json.dumps({"global": header, "captures": [{"core:sample_start": 0, "my:gain": 3}]})
    )
    hil.save(hil.load("a.sigmf-meta"), "b.sigmf-meta")
    copy = json.loads(Path("b.sigmf-meta").read_text())
    assert (copy["global"]["core:extensions"], copy["captures"][0]["my:gain"]) == (extensions, 3)
