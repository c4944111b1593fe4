"""Every example, and every Python block and `$ perilune` line of the manual, runs."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import perilune
import semantic
from perilune.cli import main
from perilune.report import Figure

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch, photograph):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name, top in (("photo.png", 0), ("photos/a.png", 0), ("photos/b.png", 300)):
        semantic.save_picture(photograph[top : top + 176, 128:304], name)
    Path("examples").symlink_to(ROOT / "examples")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(page, untraced):
    text, namespace = page.read_text(), {"__name__": "__main__"}
    for language, block in re.findall(r"```(python|console|toml)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, namespace)
        if language == "toml":
            Path("scenario.toml").write_text(block)
            assert main("ber scenario.toml --max-blocks 100".split()) == 0
        for command in re.findall(r"^\$ perilune (.*)", block, re.MULTILINE):
            command = re.sub(r"--minutes \S+", "--minutes 0.001", command)
            assert main(shlex.split(command)) == 0, command
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("scenario", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.name)
def test_a_scenario_gives_a_falling_curve(scenario):
    assert main(["ber", str(scenario), "--max-blocks", "500", "--out", "run"]) == 0
    curves = [perilune.load(table)["ber"] for table in Path("run").rglob("curve.csv")]
    assert len(curves) == max(1, scenario.read_text().count("[[runs]]"))
    assert all(ber[0] > 2 * ber[-1] for ber in curves)
    assert curves[0][0] > 5 * min(ber[-1] for ber in curves)


def of_a_paper(scenario):
    """One with stored results or its own training takes up to minutes, even on one small picture."""
    marks = [pytest.mark.slow] * (Figure.of(scenario).stored.exists() or Figure.of(scenario).training.exists())
    return pytest.param(scenario, id=f"{scenario.parent.name}/{scenario.stem}", marks=marks)


_SMALL = {
    "eval": "--images photo.png --resize 64x64 --draws 1",
    "land": "--episodes 1",
    "sites": "--queries 30",
    "latency": "",
}


@pytest.mark.parametrize(
    "path", [of_a_paper(path) for path in sorted(ROOT.glob("examples/*/*.toml")) if not path.stem.endswith("_training")]
)
def test_a_papers_scenario_fills_its_tables(path):
    scenario = Figure.of(path)
    if scenario.training.exists():
        assert main([*Figure.of(scenario.training).command, "--images", "photos", "--minutes", "0.001"]) == 0
    flags = _SMALL[scenario.command[0]].split()
    if "lunar" in scenario.command:
        semantic.save_picture(semantic.load_picture("photo.png", "256x256"), "photo.png")
    Path(path.name).write_text(re.sub(r"(?m)^episodes = .*", "", path.read_text()))  # no flag overrides a run's own
    assert main([*(path.name if word == str(path) else word for word in scenario.command), *flags, "--out", "run"]) == 0
    tables = [table for table in Path("run").rglob("*.csv") if table.name != "gains.csv"]
    assert len(tables) == max(1, path.read_text().count("[[runs]]"))
    assert all(len(table.read_text().splitlines()) > 1 for table in tables)


def test_the_manual_builds(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path / "site"], cwd=ROOT, check=True
    )
    assert "A block of bits, encoded" in (tmp_path / "site/api/links/index.html").read_text()


# Scripts that take arguments are run by tests/hil.
SCRIPTS = [path for path in sorted(ROOT.glob("examples/*.py")) if "argparse" not in path.read_text()]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_a_script_prints_its_result(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert " dB" in capsys.readouterr().out
