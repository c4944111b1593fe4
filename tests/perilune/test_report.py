import shutil
from pathlib import Path

import pytest

from perilune.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").mkdir()


def test_a_report_redraws_what_is_stored_and_measures_the_rest(capsys):
    shutil.copytree(EXAMPLES / "relay/results/figure_7", "examples/results/figure_7")
    for name in ("figure_7", "figure_6"):
        shutil.copy(EXAMPLES / f"relay/{name}.toml", "examples")
    Path("examples/own.toml").write_text("# perilune ber own.toml\n# <script>QPSK</script>\nebn0 = [0, 2]")
    assert main(["report"]) == 0
    page = Path("runs/report/report.html").read_text()
    assert (page.count("Redrawn from stored"), page.count("Measured for this"), page.count("<img")) == (1, 1, 3)
    assert "<script>" not in page
    assert Path("runs/report/own/curve.csv").read_text().splitlines()[1].split(",")[6] in page
    assert "Left out examples/figure_6.toml" in capsys.readouterr().out
    assert page.count("Left out: ") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ebn0 = 1", "no scenario file"),
        ("# perilune iq convert a b", "only"),
        ("# perilune ", "only"),
        ("# perilune ber --scheduler=none", "on this machine"),
    ],
)
def test_a_report_runs_measurements_alone(text, cause, capsys):
    Path("examples/own.toml").write_text(text)
    assert main(["report"]) == 2
    assert cause in capsys.readouterr().err
