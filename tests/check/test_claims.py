import runpy
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.agent.check.claims import unverified
from copilot.records import Evidence

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "evidence_check.py"))
HEALTH = {
    "as_of": "2026-05-04T10:47:00Z",
    "began": "2026-05-04T10:21:00Z",
    "error_rate": {"current": 0.072, "baseline": 0.004},
    "latency_p95_ms": {"current": 1840, "baseline": 230},
    "version": "v2.14.0",
    "sample": "HTTP 503 from 10.0.38.1 trace=77ab5512cd",
}
RUNBOOK = {"text": "```\nkubectl -n $NS rollout undo deployment/<name>\n```"}
EVIDENCE = [
    Evidence("E1", "health", {"service": "api", "window_minutes": 60}, False, HEALTH),
    Evidence("E2", "runbooks", {"query": "9,999 errors"}, False, RUNBOOK | {"q": "9,999 errors"}),
]


def check(text):
    return unverified(text, EVIDENCE, ["we got 340 calls"])


@pytest.mark.parametrize(
    "text",
    [
        "7.2%, 7%, _7.2 percent_, 0.072, about 1 in 14, up 6.8 points, 18x",
        "1,840 ms, 1\u202f840ms, 1.8 s, ~2 seconds, from 230 to 1840 ms, eight times",
        "For 26 minutes, since 10:21 UTC (12:21 CEST, 6:21 am EDT) on May 4, in a 1-hour window",
        "2. Step 3: p95, SEV2, 5xx, 503s and HTTP 503 [E1, E2] [E1-E2]",
        "2.14.0, v2.14, 10.0.38.1, trace 77ab551 and your 340 calls",
        "`kubectl rollout undo deploy/api --namespace=shop` or `kubectl rollout undo`",
    ],
)
def test_what_follows_from_the_evidence_passes(text):
    assert check(text) == []


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("See [E1, E3].", "[E3]"),
        ("It is _9.4%_.", "9.4%"),
        ("It takes 1,840 seconds.", "1,840 seconds"),
        ("The minutes of a time are not 47% of anything.", "47%"),
        ("An address does not give 38 errors.", "38"),
        ("Nor an id 5512 errors.", "5512"),
        ("A search for 9,999 errors proves nothing.", "9,999"),
        ("It began at 10:21 PST.", "10:21 PST"),
        ("Go back to v2.1.", "v2.1"),
        ("`kubectl -n shop delete deployment/api`", "kubectl -n shop delete deployment/api"),
        (
            "`kubectl rollout undo deployment/api && rm -rf /`",
            "kubectl rollout undo deployment/api && rm -rf /",
        ),
    ],
)
def test_an_invention_is_flagged_as_written(text, flag):
    assert check(text) == [flag]


def test_a_time_without_a_zone_may_be_the_users_own(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX-3")
        time.tzset()
        flags = check("Since 13:21, not 14:21.")
    time.tzset()
    assert flags == ["14:21"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("batches", "planted", "missed", "flagged"),
    [("[1-6]", 300, 4, 4), ("[78]", 125, 5, 20), ("9", 85, 4, 19)],
)
def test_the_labelled_answers_get_no_worse(batches, planted, missed, flagged):
    scores = [BENCHMARK["score"](file) for file in BENCHMARK["DATA"].glob(f"batch{batches}.txt")]
    assert sum(score.planted for score in scores) > planted
    assert sum(len(score.missed) for score in scores) <= missed
    assert sum(len(score.wrongly_flagged) for score in scores) <= flagged


def test_changes_codes_and_qualified_units_are_read():
    text = "Raise the batch from 500 to 5000. The relay says 451. Wait 10 minutes."
    evidence = [Evidence("E1", "notes", {}, False, {"text": text, "produced_per_sec": 850})]
    true = "The batch grew tenfold. Mail gets 451s. Wait 10 quiet minutes, as 850 are produced."
    assert unverified(true, evidence, []) == []
    false = "The batch grew sixfold. Mail gets 452s. Wait 12 quiet minutes."
    assert unverified(false, evidence, []) == ["sixfold", "452s", "12"]


OTHER = Evidence("E3", "health", {}, False, {"error_rate": 0.302, "cpu_percent": 61.4})


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("30% of requests fail [E3].", []),
        ("30% of requests fail [E1].", ["30%"]),
        ("Errors are at 30.2% and CPU at 61% [E1].", []),
        ("CPU is at 30%, errors at 61%.", ["30%", "61%"]),
        ("About 61% of customers left.", ["61%"]),
        ("| Name | CPU | Errors |\n|--|--|--|\n| api | 30% | 7% |", ["30%"]),
        ("It has failed for 26 minutes. Recovery takes 52 minutes.", ["52 minutes"]),
        ("I can look at the last 6 hours. Next update at 11:15.", []),
    ],
)
def test_a_figure_must_fit_its_citation_and_subject(text, flags):
    assert unverified(text, [*EVIDENCE, OTHER], []) == flags


PIECES = [
    *"0159.,:%-/ `[]()\n$<>;x",
    "E1",
    "ms",
    "h",
    " in ",
    "```",
    "kubectl ",
    "2026-13-45T",
    "May ",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_odd_text_hides_no_invention_and_evidence_only_removes_flags(text):
    evidence = [Evidence("E1", "t", {}, False, {"text": text})]
    lines = [line for line in text.splitlines() if not set(line) & set("`E_([|#")]
    assert "8765.4" in unverified("\n".join(["Then 8765.4 more.", *lines]), evidence, [])
    assert set(unverified(text, evidence, [])) <= set(unverified(text, [], []))
