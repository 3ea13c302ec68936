"""The manual's commands, configs, code and links work."""

import re
import runpy
import shlex
import subprocess

import pytest

from copilot.cli.config import load_config
from copilot.cli.data import open_config_sources
from tests.support.commands import COMMAND, ROOT, environment, inline

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(f"(?ms)^```{language}\n(.*?)^```", page.read_text())
        )
    ]


@pytest.mark.parametrize("block", blocks("console"))
def test_commands(block, tmp_path):
    """Those on the demo, and those that follow them and read the store."""
    lines = re.findall(r"(?m)^\$ (.*copilot .*)", block)
    for line in lines:
        on_store = "--demo" in lines[0] and re.fullmatch(r"copilot (audit|sessions|export).*", line)
        if not (on_store or "--demo" in line):
            continue
        if line.startswith("copilot") and not re.search(r"\s[|<>]", line):
            ran = inline(*shlex.split(line, comments=True)[1:])
            assert (ran.code, bool(ran.out)) == (0, True), (line, ran.err)
        else:
            script = f'copilot() {{ {shlex.join(COMMAND)} "$@"; }}; set -o pipefail; {line}'
            subprocess.run(["bash", "-c", script], env=environment(), cwd=tmp_path, check=True)


@pytest.mark.parametrize("block", blocks("toml"))
def test_configs(block, tmp_path, monkeypatch):
    for name in re.findall(r'"([A-Z][A-Z_]+)"', block):
        monkeypatch.setenv(name, "a-secret-value")
    (tmp_path / "config.toml").write_text(block)
    config = load_config(tmp_path / "config.toml")
    opened = set(open_config_sources(config).present())
    assert opened <= set(re.findall(r"(?m)^\[(\w+)\]", block))


@pytest.mark.parametrize("block", blocks("python"))
def test_code(block, tmp_path):
    (tmp_path / "example.py").write_text(block)
    assert "copilot" in runpy.run_path(str(tmp_path / "example.py"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_files_exist(page):
    text = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    links = re.findall(r"\]\((?!https?:)([^)#]+)", re.sub("`[^`]*`", "", text))
    named = re.findall(r"`((?:tests|scripts|benchmarks|copilot)/[\w/]+\.py)", text)
    paths = [*(page.parent / link for link in links), *(ROOT / name for name in named)]
    assert [path for path in paths if not path.exists()] == []


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/make_reference.py"))
    assert script["PAGE"].read_text() == script["reference"](), "run scripts/make_reference.py"


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"(?m)^python3 -m venv .*pytest.*", (ROOT / "README.md").read_text())
    assert command in (ROOT / ".ci/run").read_text()
