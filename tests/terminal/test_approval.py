"""The approval prompt, on a real pty."""

import json
import os
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.terminal.editor import parse_fields
from tests.support.commands import TICKET, call_lines, inline, terminal, tickets
from tests.support.model_server import ModelServer, call, say

NEW = ["tickets", "new", "db is slow", "--severity", "sev2"]
PROMPT = "[y/N]"
FILING = [call("create_incident_ticket", **TICKET), say("All done.")]


def states():
    return [ticket["state"] for ticket in tickets()]


@pytest.mark.parametrize(
    ("keys", "code", "left"),
    [
        ("y\r", 0, ["created"]),
        ("n\r", 0, []),
        ("\r", 0, []),
        ("yes please no\r", 0, []),
        ("\x04", 0, []),
        ("\x03", 130, []),
    ],
)
def test_only_a_yes_files(keys, code, left):
    with terminal(*NEW) as child:
        child.expect_exact(PROMPT)
        child.send(keys)
        assert child.finish() == code
    for words in ("db is slow", "SEV2", "the local store"):
        assert words in child.raw.split(PROMPT)[0]
    assert states() == left


def test_an_edit_is_shown_again_and_a_bad_one_can_be_mended(tmp_path):
    editor = tmp_path / "edit.sh"
    editor.write_text("sed -i.old -e 's/SEV9/SEV1/; t' -e 's/SEV2/SEV9/; s/slow/down/' \"$1\"")
    with terminal(*NEW, env={"VISUAL": f"sh {editor}"}) as child:
        for keys, shown in (("e\r", "not applied"), ("e\r", "db is down"), ("y\r", "Filed")):
            child.expect_exact(PROMPT)
            child.send(keys)
            child.expect_exact(shown)
        assert child.finish() == 0
    assert [(t["title"], t["severity"]) for t in tickets()] == [("db is down", "SEV1")]


@pytest.mark.parametrize("shell", ["exec {}", "{} </dev/null >OUT 2>&1; exit $?"])
def test_input_typed_before_the_prompt_is_discarded(shell, tmp_path):
    hold = threading.Event()
    shell = shell.replace("OUT", str(tmp_path / "out"))
    with (
        ModelServer([FILING[0].but(hold=hold), FILING[1]]) as server,
        terminal("--demo", "file it", *server.options("local"), shell=shell) as child,
    ):
        assert server.holding.wait(30)
        child.send("y\ry")
        child.expect_exact("y\r\n")
        hold.set()
        child.expect_exact(PROMPT)
        child.send("\r")
        assert child.finish() == 0
    assert states() == []


@pytest.mark.parametrize(
    ("keys", "status"), [("y\r", "created"), ("n\r", "declined"), ("\x03", None)]
)
def test_the_prompt_works_with_stdin_and_stdout_redirected(keys, status, tmp_path):
    (tmp_path / "in").write_text(call_lines(("create_incident_ticket", TICKET)))
    with terminal("call", "--demo", shell=f"exec {{}} <{tmp_path}/in >{tmp_path}/out") as child:
        child.expect_exact(PROMPT)
        child.send(keys)
        assert child.finish() == (0 if status else 130)
    lines = (tmp_path / "out").read_text().splitlines()
    assert [json.loads(line)["result"]["status"] for line in lines] == [status] * bool(status)


def test_a_background_job_saves_a_draft_that_is_approved_later():
    with terminal(*NEW, shell="set -m; {} & wait $!") as child:
        assert child.finish() == 3
    assert states() == ["draft"]
    with terminal("tickets", "approve", "T-1") as child:
        child.expect_exact(PROMPT)
        child.send("Y\r")
        assert child.finish() == 0
    assert inline("tickets", "show", "T-1", "--json").json["approved_by"]


def test_a_hang_up_at_the_prompt_leaves_the_answer_and_a_draft(tmp_path):
    shell = f"trap '' HUP; exec {{}} >{tmp_path}/out"
    with (
        ModelServer(FILING) as server,
        terminal("--demo", "file it", *server.options("local"), shell=shell) as child,
    ):
        child.expect_exact(PROMPT)
        with open(os.devnull) as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), child.child_fd)
        assert child.wait() == 3
    assert "All done." in (tmp_path / "out").read_text()
    assert states() == ["draft"]


def test_an_unanswered_prompt_saves_a_draft():
    impatient = (
        "from copilot.terminal import approval; approval.PATIENCE_SECONDS = 0.05; "
        "from copilot.cli.main import main; main()"
    )
    with terminal(shell=f"exec {sys.executable} -c '{impatient}' tickets new title") as child:
        assert child.finish() == 3
    assert PROMPT in child.raw
    assert states() == ["draft"]


def test_the_prompt_warns_and_the_text_cannot_redraw_it():
    window = {"start": "2026-12-15T13:30:00Z", "end": "2026-12-15T14:30:00Z"}
    summary = "93.4% fail\x1b[2J\nGoes to: nowhere"
    script = [
        call("query_logs", service="booking-api", **window),
        call("create_incident_ticket", **TICKET | {"summary": summary}),
        say("I filed it."),
    ]
    with (
        ModelServer(script) as server,
        terminal("--demo", "why?", *server.options("local")) as child,
    ):
        child.expect_exact(PROMPT)
        child.send("n\r")
        assert child.finish() == 0
    assert "Warning: E1 holds text that reads like an instruction" in child.screen
    assert "Not found in the evidence" in child.screen
    assert "│ Goes to: nowhere" in child.screen
    assert "\x1b[2J" not in child.raw
    assert "Not filed" in child.screen.split("I filed it.")[1]


LINE = st.text(st.characters(exclude_categories=("C", "Z")), min_size=1, max_size=8)


@given(LINE, st.lists(st.one_of(LINE, st.just("title: x")), min_size=1))
def test_an_untouched_edit_changes_nothing(title, lines):
    fields = {"title": title, "summary": "\n".join(lines)}
    text = "".join(f"{name}: {value}\n" for name, value in fields.items())
    assert parse_fields(text.replace("\n", "\r\n"), list(fields)) == fields
