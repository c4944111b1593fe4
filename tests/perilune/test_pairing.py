import numpy as np
import pytest
from scipy import stats

import links
import perilune

SCORES = np.random.default_rng(0).normal(30, 3, 12) + np.random.default_rng(1).normal([[0], [1], [3]], 0.2, (3, 12))


class Scores(links.Sweepable):
    means, paired, batch_size = ("psnr_db",), "psnr_db", 1
    rates = (links.Rate("lost_fraction", "lost", "transmissions", 1, burst=1),)

    def __init__(self, rows, images="same"):
        self.rows, self.images = rows, images

    def describe(self):
        return {"images": self.images}

    def batch_point(self, point, batch):
        return {**point, "picture": batch}

    def trial(self, point, seed, size):
        return {
            "psnr_db": SCORES[self.rows[point["scheme"]], point["picture"], None] + point["snr_db"],
            "lost": np.zeros(1, int),
        }


def run(folder, rows, pictures=12, **options):
    options = {"max_blocks": pictures, "label": folder.name, "out": folder, "progress": False} | options
    perilune.sweep(Scores(rows, options.pop("images", "same")), scheme=list(rows), snr_db=[0, 5], **options)
    return folder


def test_gains_are_a_paired_t_test_even_after_resuming(tmp_path):
    run(tmp_path, {"a": 0, "b": 1}, pictures=5)
    gains = perilune.gains(run(tmp_path, {"a": 0, "b": 1}), versus="A")
    assert (list(gains["scheme"]), list(gains["snr_db"])) == (["b", "b"], [0, 5])
    expected = stats.ttest_rel(SCORES[1], SCORES[0]).confidence_interval()
    assert (gains.rows[1]["gain_db_low"], gains.rows[1]["gain_db_high"]) == pytest.approx(expected)


def test_a_runs_label_names_the_reference_for_other_runs(tmp_path):
    runs = [run(tmp_path / "full", {"a": 0, "b": 1}), run(tmp_path / "=ablated", {"b": 2})]
    (row, _) = perilune.gains(runs, versus="full").rows
    assert (row["run"], row["gain_db"]) == ("ablated", pytest.approx(np.mean(SCORES[2] - SCORES[1])))
    with pytest.raises(ValueError, match="neither a scheme nor a label"):
        perilune.gains(runs, versus="c")
    with pytest.raises(ValueError, match="same pictures"):
        perilune.gains([runs[0], run(tmp_path / "other", {"a": 0}, images="other")], versus="a")
