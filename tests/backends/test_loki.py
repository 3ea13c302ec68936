"""Against a fake only. test_log_servers.py has what Loki shares with OpenSearch."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from copilot.errors import BackendError
from copilot.records import LogQuery
from tests.support import telemetry, web
from tests.support.fake_loki import FakeLoki

pytestmark = pytest.mark.anyio

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
QUERY = LogQuery("api", NOW - timedelta(minutes=30), NOW)


@pytest.fixture
def loki():
    return FakeLoki()


@pytest.fixture
def search(configure, loki):
    with web.serve(loki) as server:

        def search(services=(), **table):
            table = {"kind": "loki", "url": server.url, **table}
            return configure(logs=table, services=dict(services), now=NOW).logs.search(QUERY)

        yield search


@pytest.mark.parametrize(
    ("labels", "table"),
    [
        ({"job": "api"}, {}),
        ({"app": "api", "env": "prod"}, {"selector": {"env": "prod"}}),
        ({"unit": "api"}, {"service_label": "unit"}),
        ({"service_name": "front"}, {"services": {"api": {"logs": "front"}}}),
        ({"pod": "api-1"}, {"services": {"api": {"logs": '{pod=~"api-.*"}'}}}),
        ({"pod": "api-1"}, {"services": {"api": {"logs": {"pod": "api-1"}}}}),
    ],
)
async def test_a_service_is_found_and_loki_2_needs_no_level_label(search, loki, labels, table):
    loki.push(NOW, "level=error msg=full", **labels)
    loki.push(NOW, "level=info msg=failed", **labels)
    loki.push(NOW, "level=error msg=other", app="other", env="prod")
    report = await search(**table)
    assert ([s.sample for s in report.signatures], report.gaps) == (["level=error msg=full"], ())


async def test_a_wrong_label_never_hides_errors(search, loki):
    loki.push(NOW, "ERROR disk full", service_name="api")
    assert (await search(level_label="typo")).total_events == 1
    assert "check service_label" in (await search(service_label="typo")).gaps[0]


async def test_a_line_that_the_parser_rejects_stays_in(search, loki):
    for text in (
        json.dumps({"sev": "error", "msg": "full"}),
        json.dumps({"sev": "info"}),
        "panic: x",
    ):
        loki.push(NOW, text, service_name="api")
    report = await search(pipeline="| json", level_label="sev")
    assert (report.total_events, report.left_out) == (2, {"below_level": 1})


async def test_streams_are_merged_by_time_and_equal_times_are_kept(search, loki):
    for pod, minutes in (("a", 1), ("b", 9), ("a", 5), ("b", 5)):
        loki.push(
            NOW - timedelta(minutes=minutes), f"ERROR lost {minutes}", service_name="api", pod=pod
        )
    [signature] = (await search()).signatures
    assert (signature.count, signature.sample) == (4, "ERROR lost 9")


async def test_the_tenant_is_sent(search, loki):
    loki.tenant = "a|b"
    loki.push(NOW, "ERROR disk full", service_name="api")
    assert (await search(tenant="a|b")).total_events == 1
    with pytest.raises(BackendError, match="no org id"):
        await search()


async def test_a_warning_is_a_gap(search, loki):
    loki.warnings = ["maximum of series reached, returning partial results"]
    loki.push(NOW, "ERROR disk full", service_name="api")
    assert "partial results" in (await search()).gaps[0]


async def test_a_sample_is_still_given_when_signatures_cannot_be_counted(configure, loki):
    for row in telemetry.haystack(5100, NOW):
        labels = {"service_name": "api", "level": "error"}
        loki.push(datetime.fromisoformat(row["@timestamp"]), row["message"], **labels)

    def answer(request):
        if request.path.endswith("query") and "(?s)" in request.params["query"]:
            return 504, b"timeout"
        return loki(request)

    with web.serve(answer) as server:
        report = await configure(logs={"kind": "loki", "url": server.url}).logs.search(QUERY)
    assert (report.total_events, report.sampled) == (5100, True)
    assert {signature.trend for signature in report.signatures} == {"unknown"}
    assert "counted in the sample alone" in " ".join(report.notes)
