import pytest

LUCKY_7 = """LUCKY-7
1 44406U 19038W   20069.88080907  .00000505  00000-0  32890-4 0  9992
2 44406  97.5270  32.5584 0026284 107.4758 252.9348 15.12089395 37524
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tle(tmp_path):
    (tmp_path / "lucky.tle").write_text(LUCKY_7)
    return tmp_path / "lucky.tle"
