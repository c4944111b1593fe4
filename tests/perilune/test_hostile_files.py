"""Damaged files give a result or a message, files never run code, and a full disk corrupts nothing."""

import errno
import io
import json
import os
import pickle
import tarfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hil
import links
import perilune
import phy
from perilune.ber_scenario import BerScenario
from perilune.cli import main
from perilune.scenario import resolve_runs
from phy.atomic import replacing

TESTS = Path(__file__).parents[1]
TLE = b"""LUCKY-7
1 44406U 19038W   20069.88080907  .00000505  00000-0  32890-4 0  9992
2 44406  97.5270  32.5584 0026284 107.4758 252.9348 15.12089395 37524
"""
META = {
    "global": {"core:datatype": "ci16_le", "core:sample_rate": 1e6, "core:num_channels": 1, "core:offset": 0},
    "captures": [{"core:sample_start": 0, "core:frequency": 2e9, "core:header_bytes": 4}, {"core:sample_start": 20}],
    "annotations": [{"core:sample_start": 3, "core:sample_count": 9, "core:label": "burst"}],
}
TOKENS = [
    *b'- " , ; [ ] { } = : . 0 9 e null true nan inf 1e999 99999999999999999999 \xff \xef\xbb\xbf \0'.split(b" "),
    b"\n",
]


def npy(array):
    np.save(stored := io.BytesIO(), array)
    return stored.getvalue()


def read_scenario(path):
    return [(run.axes(), run.link()) for run in resolve_runs(BerScenario, path, {})]


def read_capture(path):
    return hil.load(path).read()


PARSERS = {
    "a.toml": ((TESTS.parent / "examples/ldpc_awgn.toml").read_bytes(), read_scenario),
    "b.toml": ((TESTS.parent / "examples/fa_im_csi_errors.toml").read_bytes(), read_scenario),
    "a.csv": ((TESTS / "perilune/run-format-1/curve.csv").read_bytes(), perilune.load),
    "a.tle": (TLE, lambda path: phy.TLEPass(phy.read_tle(path), (53, 47), start=1583840449).at([0])),
    "a.sigmf-meta": (json.dumps(META).encode(), read_capture),
    "a.npy": (npy(np.ones((4, 2), np.complex64)), read_capture),
    "a.npz": ((TESTS / "phy/recorded-format-1.npz").read_bytes(), phy.Recorded.load),
}


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "a.sigmf-data").write_bytes(bytes(range(204)))
    return folder


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)))
@given(edits=st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 6), st.sampled_from([b"", *TOKENS])), max_size=2))
def test_a_damaged_file_is_read_or_refused(scratch, name, edits):
    content, read = PARSERS[name]
    for place, length, token in edits:
        at = place % len(content)
        content = content[:at] + token + content[at + length :]
    (scratch / name).write_bytes(content)
    with warnings.catch_warnings(action="ignore"):
        try:
            assert read(scratch / name) is not None
        except (ValueError, FileNotFoundError):
            assert edits


class Trap:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


def test_arrays_never_run_code(tmp_path):
    trap = np.array([Trap(tmp_path / "ran")])
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "a.npz", gains=trap, delays_s=trap, about=trap)
    (tmp_path / "b.npy").write_bytes(pickle.dumps(trap))
    for read, name in ((read_capture, "a.npy"), (read_capture, "b.npy"), (phy.Recorded.load, "a.npz")):
        with pytest.raises(ValueError, match=name):
            read(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("changes", [{}, {"snr_db": 3}])
def test_a_model_never_runs_code(tmp_path, changes):
    import keras

    mark = str(tmp_path / "ran")
    trap = keras.layers.Lambda(lambda x, mark=mark: open(mark, "w").close() or x)  # noqa: PTH123
    with (
        zipfile.ZipFile(TESTS / "links/direct-format-1.keras") as real,
        zipfile.ZipFile(tmp_path / "a.keras", "w") as fake,
    ):
        config = json.loads(real.read("config.json"))
        config["config"]["encoder"] = keras.saving.serialize_keras_object(trap)
        for name in real.namelist():
            fake.writestr(name, json.dumps(config) if name == "config.json" else real.read(name))
    with pytest.raises(ValueError, match="holds Python code"):
        links.load(tmp_path / "a.keras", **changes)
    assert not Path(mark).exists()


def test_an_archive_is_read_in_place_whatever_its_names(tmp_path):
    (tmp_path / "in").mkdir()
    with tarfile.open(tmp_path / "in/a.sigmf", "w") as archive:
        for suffix, content in (("meta", json.dumps(META).encode()), ("data", bytes(204))):
            member = tarfile.TarInfo(f"../out.sigmf-{suffix}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    assert len(read_capture(tmp_path / "in/a.sigmf")) == 50
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "a.sigmf"]


def test_a_scenario_file_cannot_name_a_scheduler(tmp_path):
    (tmp_path / "a.toml").write_text('ebn0 = 1\nScheduler = "none"')
    with pytest.raises(ValueError, match="give it as --scheduler"):
        read_scenario(tmp_path / "a.toml")


def test_of_two_writers_the_last_ones_file_stays_whole(tmp_path):
    with replacing(tmp_path / "a") as first:
        first.write(b"first, and longer")
        with replacing(tmp_path / "a") as second:
            second.write(b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first, and longer"]


def test_a_full_disk_leaves_the_run_as_it_was(tmp_path, monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    command = ["ber", "--out", str(tmp_path), "--ebn0"]
    assert main([*command, "1"]) == 0
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert main([*command, "1,2"]) == 2
    assert "No space left" in capsys.readouterr().err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert main([*command, "1,2"]) == 0
    assert perilune.load(tmp_path)["ebn0_db"].tolist() == [1, 2]
