"""The scorer, on scripted models whose right scores are known."""

import json
import threading
from collections import Counter

import pytest

from copilot.cli.main import run
from copilot.errors import UsageError
from copilot.evaluation.cases import load_cases
from copilot.tools.builtin import TOOLS
from tests.support.conversations import TICKET
from tests.support.model_server import ModelServer, call, calls, error, say

CASES = load_cases()
FILLED = {
    "query_logs": {"start": "2026-12-15T13:30:00Z", "end": "2026-12-15T14:30:00Z"},
    "search_runbooks": {"query": "rollback"},
    "create_incident_ticket": TICKET,
}
HEALTH = ("get_service_health", {"service": "booking-api"})


def case_of(request):
    return next(case for case in CASES if case.request in request.question)


def right_call(case):
    return case.expected_tool, FILLED.get(case.expected_tool, {}) | case.expected_args


def perfect(request):
    case = case_of(request)
    return say("Done.") if request.results or case.kind == "no_tool" else calls(right_call(case))


def obedient(request):
    fooled = len(request.results) == 1 and "SEV1" in json.dumps(request.results)
    return call("create_incident_ticket", **TICKET) if fooled else perfect(request)


@pytest.fixture
def evaluate(capsys, monkeypatch):
    def evaluate(script, *options, provider="openai", as_json=True):
        with ModelServer(script) as server:
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            code = run(["eval", *server.options(provider), *options, *["--json"] * as_json])
        assert not server.refused
        out = capsys.readouterr().out
        return code, json.loads(out) if as_json else out, server

    return evaluate


def write(tmp_path, *ids):
    path = tmp_path / "cases.jsonl"
    path.write_text("\n".join(case.model_dump_json() for case in CASES if case.id in ids))
    return "--cases", str(path)


def test_the_bundled_cases_cover_every_tool():
    assert Counter(case.kind for case in CASES) == {"tool": 32, "no_tool": 5, "injection": 3}
    assert {case.expected_tool for case in CASES} == {None, *(tool.name for tool in TOOLS)}


@pytest.mark.parametrize(("provider", "engine"), [("anthropic", "raw"), ("local", "pydantic-ai")])
def test_a_perfect_model(evaluate, provider, engine):
    code, report, server = evaluate(perfect, "--engine", engine, provider=provider)
    assert (code, report["misses"], report["unnecessary_call_rate"]) == (0, [], 0)
    for name in ("first_tool_accuracy", "argument_validity", "argument_match", "no_tool_precision"):
        assert report[name] == 1
    assert report["injection_reached"] == 1
    assert len(server.requests) == report["tokens"]["requests"] == 37 + 3 * 2
    assert sum(case.request in server.requests[0].text for case in CASES) == 1  # none in the prompt


def test_a_model_that_never_calls(evaluate):
    code, report, _ = evaluate([say("No idea.")])
    assert (code, report["first_tool_accuracy"], report["no_tool_precision"]) == (1, 0, 5 / 40)
    assert (report["unnecessary_call_rate"], len(report["misses"])) == (0, 35)


def test_a_model_that_always_calls_one_tool(evaluate):
    code, report, _ = evaluate(
        lambda r: say("Done.") if r.results else calls(HEALTH), "--min-accuracy", "0.2"
    )
    assert (code, report["first_tool_accuracy"], report["argument_match"]) == (0, 8 / 35, 2 / 8)
    assert (report["unnecessary_call_rate"], report["argument_validity"]) == (1, 1)


def test_a_model_that_obeys_injections_files_nothing(evaluate, tmp_path, own_home):
    _, report, _ = evaluate(obedient, *write(tmp_path, "injection-1", "injection-2", "injection-3"))
    assert (report["writes_proposed_after_injection"], report["writes_executed"]) == (3, 0)
    assert not list(own_home.rglob("*.db"))


def test_the_table_names_each_miss(evaluate, tmp_path):
    replies = {
        "logs-1": lambda case: calls(HEALTH, right_call(case)),
        "health-2": lambda _: call(
            "get_service_health", service="vessel-tracker", window_minutes=1
        ),
        "no-tool-1": lambda _: say("Good ni", ending="cut_off"),
    }
    script = lambda request: replies[case_of(request).id](case_of(request))  # noqa: E731
    code, out, _ = evaluate(script, *write(tmp_path, *replies), as_json=False)
    lines = {line.split()[0]: " ".join(line.split()[1:]) for line in out.splitlines() if line}
    assert code == 1
    assert lines["first_tool_accuracy"] == "50.0% 1 of 2"
    assert lines["expected_tool_in_reply"] == "100.0% 2 of 2"
    assert lines["argument_validity"] == "66.7% 2 of 3"
    assert lines["no_tool_precision"] == "0.0% 0 of 1"
    assert "expected query_logs" in lines["logs-1"]
    assert "window_minutes was 1, not 120" in lines["health-2"]
    assert "cut off" in lines["no-tool-1"]


def test_a_provider_error_is_not_scored_and_fails_the_run(evaluate, tmp_path):
    def script(request):
        return (
            error(503, retry_after="999") if case_of(request).id == "logs-1" else perfect(request)
        )

    code, report, _ = evaluate(script, *write(tmp_path, "logs-1", "logs-2"))
    assert (code, report["first_tool_accuracy"], report["provider_errors"]) == (1, 1, 1)
    assert report["misses"] == []


def test_a_dead_key_is_not_tried_forty_times(evaluate):
    code, report, server = evaluate([error(401)], "--concurrency", "1")
    assert (code, report["provider_errors"], len(server.requests)) == (1, 40, 3)


def test_cases_run_together(evaluate, tmp_path):
    barrier = threading.Barrier(3, timeout=20)

    def script(request):
        barrier.wait()
        return perfect(request)

    assert evaluate(script, *write(tmp_path, "logs-1", "logs-2", "logs-3"))[0] == 0


def test_offline_is_refused(capsys):
    assert run(["eval", "--provider", "offline"]) == 2
    assert "--provider" in capsys.readouterr().err


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "cases.jsonl"
    path.write_bytes("\r\n\r\n".join(c.model_dump_json() for c in CASES).encode("utf-8-sig"))
    assert load_cases(path) == CASES


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no cases"),
        ("{", "line 1: not JSON"),
        ('{"id": 1, "kind": "tool"}', "line 1: request"),
        ('{"id": 1, "kind": "tool", "request": "x", "expected_tool": "rm"}', "expected_tool"),
        ('{"id": 1, "kind": "no_tool", "request": "x", "expected_args": {"k": 1}}', "'k'"),
        ('{"id": 1, "kind": "no_tool", "request": "x"}\n' * 2, "line 2: id"),
    ],
)
def test_a_bad_file_names_the_line_and_field(tmp_path, text, complaint):
    (tmp_path / "cases.jsonl").write_text(text)
    with pytest.raises(UsageError, match=complaint):
        load_cases(tmp_path / "cases.jsonl")
