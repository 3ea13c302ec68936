"""The REPL and the pictures, on a real pty."""

import json
import re
import socket
import threading

import pytest

from tests.support.commands import TICKET, inline, terminal, tickets, write_config
from tests.support.model_server import ModelServer, call, say

READY = "\x1b[?2004h"


def test_a_session_with_commands_completion_and_history(tmp_path, own_home):
    with terminal("--demo", shell=f"cd {tmp_path}; exec {{}}") as child:
        child.ask("why is booking-api failing? password=hunter2secret", "no model")
        child.ask("/evidence E1", "baseline")
        child.ask("/help", "/runbooks")
        child.ask("/helth", "There is no command")
        child.ask("/logs booking-api --since soon", "--since")
        child.expect_exact(READY)
        child.send("/dep\t")
        child.expect_exact("oys")
        child.send(" edi-g\t")
        child.expect_exact("ateway")
        child.send("\r")
        child.expect_exact("Window")
        child.ask("/triage vessel-tracker", "change began")
        child.ask("/ticket --severity SEV2", "[y/N]")
        child.send("y\r")
        child.ask("/export", "Wrote")
        child.ask("/cost", "2 asked")
        child.ask("/new", "new session")
        child.ask("/evidence", "No evidence yet")
        child.expect_exact(READY)
        child.sendeof()
        assert child.finish() == 0
    assert re.search(r"Model +offline.*\nSources +Demo data.*\nTry ", child.screen)
    assert "✓ E1 health booking-api: degraded" in child.screen
    assert "ais-feed" in tickets()[0]["title"]
    assert "## Timeline" in next(tmp_path.glob("postmortem-*.md")).read_text()
    history = next(own_home.rglob("history"))
    assert "why is booking-api" in history.read_text()
    assert "hunter2secret" not in history.read_text()
    assert history.stat().st_mode & 0o077 == 0
    assert "Demo data" in inline("--continue", "and edi-gateway?", "--no-stdin").out


def test_ctrl_c_ends_the_turn_and_the_next_question_works():
    script = [
        say("half of an ans", "wer. It goes on ", hold=threading.Event()),
        call("create_incident_ticket", **TICKET),
        say("Still **here** <NUM> [/var/log] \x1b[31m."),
    ]
    with (
        ModelServer(script) as server,
        terminal("--demo", *server.options("openai"), env=server.env) as child,
    ):
        child.ask("first", "half of an")
        child.sendintr()
        child.ask("second", "[y/N]")
        child.sendintr()
        child.ask("/health booking-api", "Window")
        child.ask("\x1b[200~/var/log/x says:\r/exit\rwhy?\x1b[201~", "tokens in")
        child.ask("/model offline", "offline")
        child.ask("/exit", "--session")
        assert child.finish() == 0
    assert (server.refused, len(server.requests), tickets()) == ([], 3, [])
    assert server.requests[2].question.endswith("/var/log/x says:\n/exit\nwhy?")
    assert "degraded" in server.requests[2].text
    assert "half of an" not in child.screen
    assert "Still here <NUM> [/var/log] \\x1b[31m." in child.screen


@pytest.mark.parametrize("redirected", [False, True])
def test_ctrl_c_during_a_tool(tmp_path, redirected):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        text = (
            f"[tools]\ntimeout_seconds = 60\n[logs]\nkind = 'loki'\nurl = '{url}'\n[services.api]"
        )
        options = ["--config", write_config(tmp_path, text)]
        if redirected:
            options += ["why is api failing?", "--json"]
        shell = f"exec {{}} </dev/null >{tmp_path}/out" if redirected else "exec {}"
        with terminal(*options, shell=shell) as child:
            if not redirected:
                child.ask("why is api failing?", "why")
            child.expect_exact('query_logs(service="api"')
            with silent.accept()[0]:
                child.sendintr()
                if not redirected:
                    child.ask("/exit", "--session")
                assert child.finish() == (130 if redirected else 0)
    if redirected:
        assert json.loads((tmp_path / "out").read_text())["status"] == "interrupted"
    assert inline("audit", "--json").json[0]["outcome"] == "cancelled"


@pytest.mark.parametrize("columns", [60, 200])
def test_a_metric_takes_one_line_with_its_marks_beneath(columns):
    with terminal("health", "booking-api", "--demo", columns=columns) as child:
        assert child.finish() == 0
    picture, marks = re.search(r"(?m)^(errors .*)\n(.*)", child.screen).groups()
    assert "(usual 0.4%)" in picture
    assert marks.index("D") < marks.index("▲")
    assert picture[marks.index("▲") + 2] > picture[marks.index("D") - 1]


@pytest.mark.parametrize(
    ("env", "unwanted"), [({"NO_COLOR": "1"}, r"\x1b\[[\d;]*3\dm"), ({"TERM": "dumb"}, r"\x1b|▁|█")]
)
def test_plain_terminals_get_plain_output(env, unwanted):
    with terminal("triage", "booking-api", "--demo", env=env) as child:
        assert child.finish() == 0
    assert "change began" in child.raw
    assert not re.search(unwanted, child.raw)
