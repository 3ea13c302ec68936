import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def contents(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}


def test_the_script_reproduces_the_fixtures(tmp_path):
    runpy.run_path(str(ROOT / "scripts" / "make_demo.py"))["write_demo"](tmp_path)
    written, shipped = contents(tmp_path), contents(ROOT / "fixtures")
    assert written.keys() == shipped.keys()
    assert [name for name in written if written[name] != shipped[name]] == []


def test_the_demo_is_under_two_megabytes():
    assert sum(path.stat().st_size for path in (ROOT / "fixtures").iterdir()) < 2_000_000
