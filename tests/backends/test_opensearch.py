"""Against a real OpenSearch. test_log_servers.py has what it shares with Loki."""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from copilot.errors import BackendError
from copilot.records import LogQuery
from tests.support import telemetry, web
from tests.support.telemetry import line

pytestmark = [pytest.mark.anyio, pytest.mark.servers]

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
TIME = "2026-03-01T12:50:00+01:00"
PLAIN = line(NOW, "api", "ERROR", "disk full")
KEYWORDS = {
    "dynamic_templates": [{"all": {"match_mapping_type": "string", "mapping": {"type": "keyword"}}}]
}


@pytest.fixture
def prefix():
    return uuid4().hex


@pytest.fixture
def load(opensearch, prefix):
    return lambda name, lines, mappings=None: telemetry.index(
        opensearch, f"{prefix}-{name}", lines, mappings
    )


@pytest.fixture
def search(configure, opensearch, prefix):
    def search(service="api", services=(), terms=(), **table):
        table = {
            "kind": "opensearch",
            "url": str(opensearch.base_url),
            "index": f"{prefix}-*",
            **table,
        }
        source = configure(logs=table, services=dict(services), now=NOW).logs
        return source.search(LogQuery(service, NOW - timedelta(minutes=30), NOW, "ERROR", terms))

    return search


def shippers(service, bad):
    level = "ERROR" if bad else "INFO"
    return {
        "ecs": {
            "@timestamp": TIME,
            "service": {"name": service},
            "log": {"level": level},
            "message": "it stopped",
        },
        "dotted": {
            "@timestamp": TIME,
            "service.name": service,
            "log.level": level,
            "message": "it stopped",
        },
        "fluent": {
            "@timestamp": TIME,
            "kubernetes": {"container_name": service},
            "log": f"{level} it stopped\n",
        },
        "otel": {"time": TIME, "serviceName": service, "severityText": level, "body": "it stopped"},
        "pino": {
            "timestamp": TIME,
            "app": service,
            "level": 50 if bad else 30,
            "msg": "it stopped",
        },
    }


def shipped(kind):
    return [shippers(service, bad)[kind] for service in ("api", "edi-api") for bad in (True, False)]


@pytest.mark.parametrize("mappings", [None, KEYWORDS], ids=["dynamic", "keyword"])
@pytest.mark.parametrize("kind", shippers("", True))
async def test_the_usual_shippers_need_no_field_names(load, search, kind, mappings):
    load("a", shipped(kind), mappings)
    report = await search(terms=("T STOP",))
    [signature] = report.signatures
    assert (signature.count, signature.first_seen) == (1, NOW - timedelta(minutes=10))
    assert (sum(report.left_out.values()), report.gaps) == (1, ())


async def test_indices_with_different_fields_and_mappings_are_searched_together(load, search):
    for kind in shippers("", True):
        load(kind, shipped(kind), KEYWORDS if kind == "dotted" else None)
    load("words", [PLAIN])
    report = await search()
    assert (report.total_events, report.gaps) == (6, ())


async def test_a_stack_trace_in_its_own_field_is_part_of_the_event(load, search):
    trace = "java.io.IOException: closed\n\tat com.acme.Pool.take(Pool.java:7)"
    load("a", [{**PLAIN, "error": {"stack_trace": trace}}])
    assert (await search(terms=("ioexception",))).signatures[0].sample == f"disk full\n{trace}"


async def test_a_line_without_a_time_stays_in(load, search):
    load("a", [PLAIN, {**PLAIN, "@timestamp": None}])
    report = await search()
    assert report.total_events == 2
    assert "no time" in report.notes[0]


async def test_own_fields_selectors_and_an_index_for_each_service(load, search, prefix):
    own = {"at": TIME, "unit": "api", "sev": "E", "text": "it stopped", "env": {"name": "prod"}}
    load("api", [own, {**own, "env": {"name": "test"}}, {**own, "unit": "worker"}])
    fields = {"time_field": "at", "level_field": "sev", "message_field": "text"}
    for table, total in [
        ({"service_field": "unit.keyword", "selector": {"env": {"name": "prod"}}}, 1),
        ({"service_field": "unit", "services": {"api": {"logs": "worker"}}}, 1),
        ({"services": {"api": {"logs": {"env.name": "prod"}}}}, 2),
        ({"index": prefix + "-{service}"}, 3),
    ]:
        assert (await search(**fields, **table)).total_events == total
    with pytest.raises(BackendError, match="name of an index"):
        await search("*", index=prefix + "-{service}", **fields)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"index": "typo-*"}, "no index that matches"),
        ({"index": "typo"}, "no such index"),
        ({"time_field": "message"}, "check time_field"),
        ({"service_field": "typo"}, "check service_field"),
        ({"level_field": "typo"}, "check level_field"),
        ({"message_field": "typo"}, "check message_field"),
        ({"selector": {"typo": "x"}}, "no keyword field 'typo'"),
    ],
)
async def test_a_wrong_name_is_an_error_and_not_no_errors(load, search, table, cause):
    load("a", [PLAIN])
    with pytest.raises(BackendError, match=cause):
        await search(**table)


async def test_a_shard_that_is_not_there_is_a_gap(load, search, opensearch, prefix):
    load("a", [PLAIN])
    nowhere = {"settings": {"index.routing.allocation.require._name": "no-such-node"}}
    opensearch.put(f"/{prefix}-b?wait_for_active_shards=0", json=nowhere).raise_for_status()
    report = await search()
    assert report.total_events == 1
    assert "1 of 2 shards" in report.gaps[0]


@pytest.mark.parametrize(("flag", "gaps"), [("timed_out", 1), ("terminated_early", 0)])
async def test_a_time_out_is_a_gap_but_an_early_end_is_not(load, search, opensearch, flag, gaps):
    load("a", [PLAIN])
    with web.relay(
        opensearch.base_url, lambda _, reply: (200, {**json.loads(reply[1]), flag: True})
    ) as relay:
        assert len((await search(url=relay.url)).gaps) == gaps


@pytest.mark.parametrize("mappings", [None, KEYWORDS], ids=["dynamic", "keyword"])
async def test_a_loud_signature_keeps_its_true_times(load, search, mappings):
    times = [NOW - timedelta(milliseconds=100 * n) for n in range(6000)]
    load("a", [line(time, "api", "ERROR", f"retry {time:%f} failed") for time in times], mappings)
    [signature] = (await search()).signatures
    assert (signature.first_seen, signature.last_seen) == (times[-1], NOW)
    assert (sum(signature.histogram), any(signature.histogram[:15])) == (6000, False)


async def test_a_new_error_that_begins_like_a_loud_one_is_found(load, search):
    loud = [
        line(NOW, "api", "ERROR", f"timeout calling payments after {n} ms") for n in range(40_000)
    ]
    rare = line(NOW, "api", "ERROR", "timeout calling payments after 5 ms: certificate has expired")
    load("a", [*loud[:20_000], rare, rare, *loud[20_000:]])
    assert [signature.count for signature in (await search()).signatures] == [40_000, 2]


async def test_many_long_signatures_stay_under_the_limit_on_clauses(load, search):
    names = [f"{a}{b}Error" for a in "ABCDEFGHIJ" for b in "abcdefghij"]
    text = "{0} in 1 step 2 of 3 job 4 on 5 host 6 for 7 user"
    fields = {"msg": "", "body": "", "log": "", "error": {"message": "", "stack_trace": ""}}
    load("a", [{**PLAIN, **fields, "message": text.format(name)} for name in names * 60])
    report = await search()
    assert (report.total_events, len(report.signatures)) == (6000, 100)
    assert "failed" not in " ".join(report.notes)
    assert {s.count for s in report.signatures if s.count > 30} == {60}
