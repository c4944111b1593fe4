import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import links
import perilune
import phy
from perilune import folder
from perilune.settings import parse_values

LINK = links.Coded(phy.LDPC(256, 512))


class Coins(links.Sweepable):
    """A link of a user's own, which can be made to fail."""

    rates = (links.Rate("fer", "lost", "frames", 1, burst=1),)
    batch_size = 10

    def __init__(self, fail_with=None):
        self.fail_with = fail_with

    def describe(self):
        return {"type": "Coins"}

    def trial(self, point, seed, size):
        if self.fail_with and point["p"] < 0.1:
            raise self.fail_with
        return {"lost": np.random.default_rng(seed).random(size) < point["p"]}


def sweep(link=LINK, **options):
    return perilune.sweep(link, progress=False, **options)


def counts(curve):
    return [{name: value for name, value in row.items() if name != "seconds"} for row in curve.rows]


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def test_a_point_stops_on_errors_or_on_its_budget():
    noisy, clean = sweep(ebn0_db=[2, 8], min_errors=50, max_blocks=30_001).rows
    assert noisy["block_errors"] >= 50
    assert noisy["blocks"] < 30_001
    assert (clean["blocks"], clean["block_errors"], clean["bler"], clean["bler_low"]) == (30_001, 0, 0, 0)
    assert clean["bler_high"] == pytest.approx(3.689 / 30_001, rel=1e-3)


def test_a_point_stops_on_time():
    (row,) = sweep(ebn0_db=8, max_blocks=1e12, max_seconds=0.2).rows
    assert row["seconds"] >= 0.2
    assert 0 < row["blocks"] < 1e12


@pytest.mark.parametrize("link", [LINK, links.Coded(phy.LDPC(256, 512), "qpsk", phy.NTNTDL())], ids=str)
def test_counts_depend_on_the_seed_alone(link):
    alone = sweep(link, snr_db=[2.5, 6], workers=1, max_blocks=20_000)
    assert counts(sweep(link, snr_db=[6, 1, 2.5, 2.5], workers=5, max_blocks=20_000))[1:] == counts(alone)
    assert counts(sweep(link, snr_db=[2.5, 6], seed=1, max_blocks=20_000)) != counts(alone)


def test_an_extended_run_equals_one_that_never_stopped(tmp_path):
    final = {"ebn0_db": [2, 2.5, 3], "min_errors": 60, "max_blocks": 70_000}
    sweep(ebn0_db=[2.5, 3], min_errors=10, max_blocks=4321, out=tmp_path)
    sweep(snr_db=2, min_errors=20, max_blocks=100, out=tmp_path)
    assert counts(sweep(**final, out=tmp_path)) == counts(sweep(**final))


def test_asking_for_less_loses_nothing(tmp_path):
    before = sweep(ebn0_db=[2, 5], max_blocks=5000, out=tmp_path, label="mine")
    after = sweep(ebn0_db=2, min_errors=1, max_blocks=10, out=tmp_path)
    assert (after.rows, after.label) == (before.rows, "mine")


def test_the_folder_holds_the_table_the_plot_and_the_record(tmp_path):
    curve = sweep(ebn0_db="1:2:0.5", seed=3, out=tmp_path)
    header = "snr_db,ebn0_db,blocks,block_errors,bits,bit_errors,ber,bler,ber_low,ber_high,bler_low,bler_high,seconds"
    assert (tmp_path / "curve.csv").read_text().splitlines()[0] == header
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["seed"], record["scenario"]["ebn0_db"]) == (3, [1, 1.5, 2])
    assert record["versions"][0]["sionna-no-rt"] == "1.2.2"
    assert phy.from_description(record["link"]["codec"]) == LINK.codec
    for name in curve.columns:
        np.testing.assert_allclose(perilune.load(tmp_path)[name], curve[name], rtol=1e-8)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"link": links.Coded(phy.LDPC(256, 512, iterations=5))}, "iterations is 20 there and 5 here"),
        ({"link": links.Coded(phy.LDPC(256, 512), channel=phy.Rayleigh())}, "channel is AWGN there and Rayleigh here"),
        ({"seed": 1}, "seed is 0 there and 1 here"),
    ],
)
def test_another_scenario_leaves_the_folder_untouched(tmp_path, other, message):
    sweep(ebn0_db=1, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        sweep(ebn0_db=1, out=tmp_path, **other)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("curve.csv", "mine", "without its run.json"),
        ("run.json", "[1, 2", "damaged"),
        ("run.json", "[]", "not a Perilune run"),
        ("run.json", '{"format": "perilune-run", "format_version": 99}', "upgrade"),
    ],
)
def test_files_that_are_not_ours_are_kept(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        sweep(ebn0_db=1, out=tmp_path)
    assert (tmp_path / name).read_text() == text


def test_two_runs_cannot_share_a_folder(tmp_path):
    with folder.claim(tmp_path), pytest.raises(ValueError, match="another run"):
        sweep(ebn0_db=1, out=tmp_path)


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt, perilune.Interrupted), (RuntimeError, RuntimeError)]
)
def test_a_failure_keeps_the_finished_points(tmp_path, failure, raised):
    with pytest.raises(raised):
        sweep(Coins(failure), p=[0.5, 0.05], out=tmp_path)
    assert len((tmp_path / "curve.csv").read_text().splitlines()) == 2
    assert counts(sweep(Coins(), p=[0.5, 0.05], out=tmp_path)) == counts(sweep(Coins(), p=[0.5, 0.05]))


def test_a_run_stored_in_format_1_opens_and_extends(tmp_path):
    shutil.copytree(Path(__file__).parent / "run-format-1", tmp_path, dirs_exist_ok=True)
    stored = perilune.load(tmp_path)
    extended = sweep(ebn0_db=1, out=tmp_path)
    assert stored["ebn0_db"].tolist() == [2, 6]
    assert extended["bit_errors"].tolist()[1:] == stored["bit_errors"].tolist()


def test_memory_does_not_grow_with_the_run():
    def peak(blocks):
        tracemalloc.start()
        sweep(Coins(), p=0, max_blocks=blocks, workers=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(300_000) < peak(3000) + 2_000_000


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("0:0.3:0.1", [0, 0.1, 0.2, 0.3]),
        ("0:1:0.4", [0, 0.4, 0.8, 1]),
        ("2:-2:-2", [2, 0, -2]),
        ("−3, 1", [-3, 1]),
        (range(2), [0, 1]),
        (np.array([0.5], np.float32), [0.5]),
        (np.float64(2), [2]),
    ],
)
def test_values(given, values):
    assert parse_values(given, "snr") == values


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either snr_db or ebn0_db"),
        ({"ebn0_db": 1, "snr_db": 1}, "either snr_db or ebn0_db"),
        ({"ebn0_db": []}, "must be numbers"),
        ({"ebn0_db": "0:5:0"}, "must be numbers"),
        ({"ebn0_db": "5:0:1"}, "toward STOP"),
        ({"ebn0_db": np.nan}, "must be numbers"),
        ({"ebn0_db": "0:1e9:1e-9"}, "more than 1000"),
        ({"ebn0_db": "0:999:1", "snr_db": "0:999:1"}, "the limit is 100,000"),
        ({"snr_db": [1, 1000]}, "-150 to 150"),
        ({"snr_db": 1, "min_errors": 0}, "min_errors should be"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        sweep(**options)
