import json
import os
import subprocess
import sys

import pytest

from copilot.bundle import bundled
from copilot.cli.app import COMMANDS, build
from copilot.cli.options import SWITCHES
from copilot.tools.permissions import account_name
from tests.support.commands import (
    COMMAND,
    TICKET,
    call_lines,
    detached,
    environment,
    inline,
    tickets,
    write_config,
)
from tests.support.systems import System

SCOPED = f"""
[permissions]
users = {{ "{account_name()}" = "edi" }}
[permissions.roles.edi]
tools = ["get_service_health", "query_logs"]
services = ["edi-gateway"]
"""


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["helth"], "copilot health"),
        (["health", "bookng-api", "--demo"], "booking-api"),
        (["health", "--demo", "--window-minutes", "3"], "5 to 240"),
        (["health", "--demo", "--since", "soon"], "--since"),
        (["health", "--demo", "--now", "yesterday-ish"], "--now"),
        (["health", "--demo", "--logs", "x.log"], "never mixed"),
        (["health", "--nonsense"], "--nonsense"),
        (["health", "--fixtures", "nowhere"], "nowhere"),
        (["health", "--config", "nowhere.toml"], "nowhere.toml"),
        (["health", "--runbooks", "docs"], "no source of metrics"),
        (["health", "--logs", "-"], "stdin"),
        (["logs", "--logs", ""], "--logs is empty"),
        (["health", "--config", "~nobody-at-all/x"], "cannot read the config"),
        (["logs", "--demo"], "name a service"),
        (["logs", "--logs", "nowhere.log", "--no-stdin"], "nowhere.log"),
        (["logs", "booking-api", "--demo", "--level", "loud"], "ERROR"),
        (["triage", "nothing-like-it", "--demo"], "no service"),
        (["triage", "--demo", "--alert", "README.md"], "not an Alertmanager"),
        (["--demo", " "], "empty"),
        (["--demo", "why?", "--provider", "anthropic"], "ANTHROPIC_API_KEY"),
        (["--demo", "why?", "--continue"], "no earlier session"),
        (["tickets", "show", "T-9"], "no ticket"),
        (["tickets", "new", "x", "--severity", "SEV9", "--no-input"], "SEV4"),
        (["sessions", "delete"], "--all"),
        (["export"], "no earlier session"),
    ],
)
def test_bad_usage_gets_one_line(args, words):
    ran = inline(*args)
    assert (ran.code, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert words in ran.err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[model\n", "line 1"),
        ("[modle]\n", "modle"),
        ("[tools]\ntimeout_seconds = 'soon'", "tools.timeout_seconds"),
        ("[permissions]\ndefault = 'admin'", "admin"),
        ("[permissions.roles.x]\ntools = ['query_log']", "permissions.roles.x.tools"),
        ("[redaction]\npatterns = ['(']", "pattern"),
        ("[metrics]\nkind = 'graphite'", "metrics.kind"),
    ],
)
def test_a_broken_config_names_the_file_and_the_field(tmp_path, text, words):
    path = write_config(tmp_path, text)
    ran = inline("services", "--config", path)
    assert (ran.code, len(ran.err.splitlines())) == (2, 1)
    assert str(path) in ran.err
    assert words in ran.err


@pytest.mark.parametrize("name", ["metrics.json", "deploys.json", "runbooks.json"])
def test_a_broken_fixture_stops_a_question_with_its_name(tmp_path, name):
    (tmp_path / "services.json").write_text('{"services": [{"name": "api"}]}')
    (tmp_path / name).write_text("[{}]")
    ran = inline("why?", "--fixtures", tmp_path, "--no-stdin")
    assert (ran.code, len(ran.err.splitlines())) == (2, 1)
    assert name in ran.err


def test_config_comes_from_the_environment_and_never_the_working_directory(tmp_path, monkeypatch):
    path = tmp_path / "config.toml"
    path.write_bytes(b"\xef\xbb\xbf" + SCOPED.replace("\n", "\r\n").encode())
    monkeypatch.chdir(tmp_path)
    assert len(inline("services", "--json").json) > 1
    monkeypatch.setenv("INCIDENT_COPILOT_CONFIG", str(path))
    monkeypatch.setenv("USER", "someone-else")
    monkeypatch.setenv("LOGNAME", "someone-else")
    [service] = inline("services", "--json").json
    assert (service["name"], service["depends_on"]) == ("edi-gateway", [])


def test_permissions_hold_in_every_command(tmp_path):
    inline("tickets", "new", "a draft", "--demo", "--no-input")
    scoped = ["--demo", "--config", write_config(tmp_path, SCOPED), "--no-input"]
    for args in (
        ["health", "booking-api"],
        ["logs", "booking-api"],
        ["deploys", "edi-gateway"],
        ["runbooks", "pool"],
        ["triage", "booking-api"],
        ["tickets", "new", "title"],
        ["tickets", "approve", "T-1"],
        ["tickets", "discard", "T-1"],
    ):
        assert inline(*args, *scoped).code == 2, args
    for args in (["health"], ["triage"], ["what is wrong?"]):
        out = inline(*args, *scoped).out
        assert "booking-api" not in out
        assert "edi-queue" not in out
    assert [ticket["state"] for ticket in tickets()] == ["draft"]


def test_single_tools_print_their_results():
    assert inline("health", "edi-gateway", "--demo", "--check").code == 0
    assert inline("--demo", "health", "booking-api", "--check").code == 5
    health = inline("health", "booking-api", "--demo", "--since", "2h", "--json").json
    assert (health["status"], health["window"]["minutes"], health["demo"]) == (
        "degraded",
        120,
        True,
    )
    assert inline("deploys", "booking-api", "--demo", "--hours", "1", "--json").json["count"] == 1
    assert (
        len(inline("runbooks", "pool", "timeout", "-k", "1", "--demo", "--json").json["results"])
        == 1
    )
    assert "SQLTransientConnectionException" in inline("logs", "booking-api", "--demo").out
    assert [row["calls"] for row in inline("audit", "--stats", "--json").json] == [1, 3, 1, 1]


def test_data_after_now_is_invisible():
    options = ["booking-api", "--demo", "--now", "2026-12-15T13:55:00Z", "--json"]
    assert inline("health", *options).json["status"] == "healthy"
    assert "v2.14.0" not in inline("deploys", *options).out


def test_logs_cover_a_whole_file_to_its_last_moment_and_hide_nothing(tmp_path):
    path = tmp_path / "app.log"
    path.write_text(
        "2020-01-01T00:00:00.250Z ERROR cannot open [/var/log] <NUM> [bold]\n"
        "2020-03-01T00:00:00.750Z ERROR evil \u202etext \x07 here\n"
    )
    out = inline("logs", "--logs", path, "--no-stdin").out
    assert "2 events" in out
    assert "[/var/log] <NUM> [bold]" in out
    assert "\\u202e" in out
    assert not {"\u202e", "\x07"} & set(out)


def test_call_answers_every_line_in_order():
    health = ("get_service_health", {"service": "booking-api"})
    lines = call_lines(health, health, ("nope", {}), ("create_incident_ticket", TICKET))
    ran = detached("call", "--demo", stdin="\ufeff" + lines + "\r\n{broken\n[]\n")
    assert ran.code == 0
    assert [(line["evidence"], line["is_error"]) for line in ran.lines] == [
        *[("E1", False), ("E2", False), ("E3", True), ("E4", False)],
        *[(None, True), (None, True)],
    ]
    assert ran.lines[0]["result"]["status"] == "degraded"
    assert ran.lines[3]["result"]["status"] == "awaiting_approval"
    assert "Not filed" in ran.err


def test_call_outlives_any_line():
    deep = '{"name": "query_logs", "args": {"a": ' + "[" * 600 + "]" * 600 + "}}\n"
    ran = detached("call", "--demo", stdin=call_lines(("\ud800", {})) + deep + call_lines(("x", 1)))
    assert (ran.code, [line["is_error"] for line in ran.lines]) == (0, [True] * 3)


def test_a_draft_can_be_shown_and_discarded():
    assert inline("tickets", "new", "db", "is", "slow", "--no-input").code == 3
    assert inline("tickets", "approve", "t-1", "--no-input").code == 3
    shown = inline("tickets", "show", "T-1").out
    assert "db is slow" in shown
    assert "no tracker is configured" in shown
    assert inline("tickets", "discard", "T-1").code == 0
    assert inline("tickets", "approve", "T-1", "--no-input").code == 2
    assert [ticket["state"] for ticket in tickets()] == ["discarded"]


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "tickets"])
def test_every_help_page_has_examples(name):
    assert "Examples:" in inline(name, "--help").out


def test_every_shared_switch_may_come_before_the_command():
    flags = {
        name for p in build().commands["ask"].params if getattr(p, "is_flag", 0) for name in p.opts
    }
    assert flags <= set(SWITCHES)


def test_version_and_shell_completion():
    assert inline("--version").out.startswith("incident-copilot 0.")
    env = {"_COPILOT_COMPLETE": "complete_bash", "COMP_WORDS": "copilot he", "COMP_CWORD": "1"}
    script = "import sys; sys.argv[0] = 'copilot'; from copilot.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script], env=environment(env), capture_output=True)
    assert done.stdout.split() == [b"health"]


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [
        (["--help"], {"pydantic", "rich", "anyio"}),
        (["--demo", "why is booking-api failing?"], {"anthropic", "openai", "httpx", "rich"}),
    ],
)
def test_start_up_imports_only_what_it_needs(args, unwanted):
    ran = detached(*args, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert ran.code == 0
    assert not unwanted & {line.split("|")[-1].strip() for line in ran.err.splitlines()}


@pytest.mark.anyio
async def test_mcp_serves_the_tools_and_only_drafts_tickets():
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client

    arguments = [*COMMAND[1:], "mcp", "--fixtures", str(bundled("fixtures"))]
    server = StdioServerParameters(command=COMMAND[0], args=arguments, env=environment())
    with open(os.devnull, "w") as errors:  # noqa: PTH123
        async with Client(stdio_client(server, errlog=errors)) as client:
            listed = (await client.list_tools()).tools
            health = await client.call_tool("get_service_health", {"service": "booking-api"})
            wrong = await client.call_tool("get_service_health", {"service": "nope"})
            ticket = await client.call_tool("create_incident_ticket", TICKET)
    assert [tool.annotations.read_only_hint for tool in listed] == [True] * 4 + [False]
    assert listed[0].input_schema["required"] == ["service"]
    assert json.loads(health.content[0].text)["status"] == "degraded"
    assert wrong.is_error
    assert ticket.structured_content["status"] == "awaiting_approval"
    assert [ticket["state"] for ticket in tickets()] == ["draft"]
    assert len(inline("audit", "--json").json) == 3


@pytest.mark.parametrize("service", [["api"], []])
def test_a_recovered_service_is_not_healthy_since_its_trouble_began(service, tmp_path):
    system = System({"api": []})
    system.shift("api", "error_rate", 25, to=0.5, until=10)
    out = inline("health", *service, "--fixtures", system.write(tmp_path)).out
    assert "api healthy now, but not from 14:55 to 15:10" in out
