"""Every example, and every Python block and `$ perilune` line of the manual, runs."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import perilune
import semantic
from perilune.cli import main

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
def test_a_page_runs_and_its_links_lead_somewhere(page):
    text, namespace = page.read_text(), {"__name__": "__main__"}
    for language, block in re.findall(r"```(python|console)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, namespace)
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
    """One with a training file beside it evaluates the models that this makes, which takes minutes."""
    training = scenario.with_stem(f"{scenario.stem}_training")
    options = {"id": f"{scenario.parent.name}/{scenario.stem}", "marks": [pytest.mark.slow] * training.exists()}
    return pytest.param(scenario, training, **options)


def command_of(scenario):
    """Its first line, up to the pictures."""
    return scenario.read_text().removeprefix("# perilune ").split(" --images")[0].split()


@pytest.mark.parametrize(
    ("scenario", "training"),
    [of_a_paper(path) for path in sorted(ROOT.glob("examples/*/*.toml")) if not path.stem.endswith("_training")],
)
def test_a_papers_scenario_gives_rising_quality(scenario, training):
    if training.exists():
        assert main([*command_of(training), "--images", "photos", "--minutes", "0.001"]) == 0
    assert main([*command_of(scenario), *"--images photo.png --resize 64x64 --draws 1 --out run".split()]) == 0
    curves = list(map(perilune.load, Path("run").rglob("quality.csv")))
    assert len(curves) == max(1, scenario.read_text().count("[[runs]]"))
    assert training.exists() or curves[0]["psnr_db"][0] + 3 < curves[0]["psnr_db"].max()


# Scripts that take arguments are run by tests/hil.
SCRIPTS = [path for path in sorted(ROOT.glob("examples/*.py")) if "argparse" not in path.read_text()]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_a_script_prints_its_result(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert " dB" in capsys.readouterr().out
