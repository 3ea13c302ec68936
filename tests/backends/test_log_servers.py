"""What holds for both log servers: a real OpenSearch, and a fake Loki."""

import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.analysis.logs.events import group_events
from copilot.backends.log_shapes import fits, shape_of, wording
from copilot.backends.promql import escape
from copilot.records import LogEvent, LogQuery, User
from tests.support import telemetry, web
from tests.support.fake_loki import FakeLoki
from tests.support.telemetry import NEEDLE, line

pytestmark = pytest.mark.anyio

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
START = NOW - timedelta(minutes=30)
LONG = "padding " * 40


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


@pytest.fixture(params=["loki", pytest.param("opensearch", marks=pytest.mark.servers)])
def holding(request, configure):
    """Loads lines into the server, and gives a function that searches them."""
    loki = FakeLoki()

    def holding(lines):
        if request.param == "loki":
            table = {"kind": "loki", "url": fake.url}
            for row in lines:
                labels = {
                    "service_name": row["service"],
                    "detected_level": row["level"] or "unknown",
                }
                loki.push(datetime.fromisoformat(row["@timestamp"]), row["message"], **labels)
        else:
            client = request.getfixturevalue("opensearch")
            index = telemetry.index(client, uuid4().hex, lines)
            table = {"kind": "opensearch", "url": str(client.base_url), "index": index}
        source = configure(logs=table, now=NOW).logs
        holding.table = table

        def search(service="booking-api", level="ERROR", terms=(), start=START, end=NOW):
            return source.search(LogQuery(service, start, end, level, terms))

        return search

    with web.serve(loki) as fake:
        yield holding


def errors(message, count, minutes, level="ERROR"):
    """`count` lines in the minute that began that long ago."""
    for n in range(count):
        yield line(ago(minutes - n / count), "booking-api", level, message.format(n=n))


def summary(report):
    return [(s.template, s.count, s.trend) for s in report.signatures]


async def test_lines_are_filtered_counted_and_compared_with_the_period_before(holding):
    search = holding(
        [
            *errors("pool exhausted after {n} ms", 7, 10),
            *errors("cache miss {n}", 5, 10, "error"),
            *errors("cache miss {n}", 5, 40, "Error"),
            *errors("request failed over to replica {n}", 9, 10, "INFO"),
            *errors("panic: nil map", 1, 5, None),
            *errors("listening on {n}", 2, 5, None),
            *errors("from the future", 1, -1),
            line(ago(5), "edi-api", "ERROR", "not ours"),
            line(ago(5), "booking-api-v2", "ERROR", "not ours"),
        ]
    )
    report = await search()
    assert summary(report) == [
        ("panic: nil map", 1, "new"),
        ("pool exhausted after <*>", 7, "new"),
        ("cache miss <*>", 5, "steady"),
    ]
    assert (report.total_events, report.left_out) == (13, {"below_level": 11})
    assert (report.sampled, report.gaps) == (False, ())
    assert (await search(level="DEBUG")).total_events == 24


async def test_both_ends_are_included_and_no_data_before_is_no_trend(holding):
    search = holding(line(time, "booking-api", "ERROR", "disk full") for time in (START, NOW))
    assert summary(await search()) == [("disk full", 2, "unknown")]


async def test_patterns_and_names_stay_text(holding):
    name = 'we"ird\\ {svc} 🚚'
    messages = [
        "GET /a (unclosed",
        "java.lang.NullPointerException",
        f"{LONG}needle*here",
        "ÉCHEC du 配送",
        'say "hi" `x`',
        "a.c",
        "abc",
    ]
    search = holding(line(ago(n + 1), name, "ERROR", text) for n, text in enumerate(messages))
    terms = ["get /A (", "pointerexc", "dle*he", "échec du 配", '"hi" `', "a.c"]
    for term, message in zip(terms, messages, strict=False):
        report = await search(name, terms=(term,))
        assert [s.sample for s in report.signatures] == [message]
        assert report.left_out["not_matching"] == 6
    assert (await search(name, terms=("abc", "*"))).total_events == 2


async def test_an_empty_window_names_the_span_and_an_unknown_service_is_a_gap(holding):
    search = holding(line(ago(m), "booking-api", "ERROR", "disk full") for m in (500, 400, -5))
    report = await search()
    assert (report.total_events, report.covers, report.gaps) == (0, (ago(500), ago(400)), ())
    assert "has no line" in (await search("bookin-api")).gaps[0]


async def test_rows_that_share_a_time_are_all_counted(holding):
    search = holding(
        line(ago(1 + n // 700), "booking-api", "ERROR", f"retry {n} failed") for n in range(12_001)
    )
    report = await search()
    assert (report.total_events, report.sampled) == (12_001, True)
    assert summary(report) == [("retry <*> failed", 12_001, "unknown")]


async def test_a_new_error_is_found_among_loud_ones_and_every_count_is_exact(holding):
    lines = list(telemetry.haystack(8000, NOW))
    report = await (search := holding(lines))()
    events = [
        LogEvent(datetime.fromisoformat(r["@timestamp"]), r["level"], r["message"]) for r in lines
    ]
    truth = group_events(events, LogQuery("booking-api", START, NOW), has_before=True)
    assert summary(report)[0] == (NEEDLE.replace("ledger.internal", "<*>"), 20, "new")
    assert [(s.id, s.count, s.count_before) for s in report.signatures] == [
        (s.id, s.count, s.count_before) for s in truth
    ]
    assert (report.total_events, report.sampled) == (8000, True)
    assert "Sampled" in report.notes[0]
    assert report.signatures == (await search()).signatures


async def test_a_small_window_after_a_flood_is_not_sampled(holding):
    search = holding(
        [
            *errors("retry {n} failed", 5500, 40),
            *errors("retry {n} failed", 3, 9),
            *errors("disk full", 2, 9),
        ]
    )
    report = await search()
    assert summary(report) == [("disk full", 2, "new"), ("retry <*> failed", 3, "falling")]
    assert not report.sampled


async def test_an_error_is_found_in_a_flood_of_lines_without_levels(holding):
    crash = "java.lang.IllegalStateException: no route"
    search = holding([*errors("served order o{n}", 6000, 20, None), *errors(crash, 3, 20, None)])
    report = await search()
    assert summary(report) == [(crash, 3, "unknown")]
    assert "state no level" in report.notes[0]


async def test_a_pattern_is_counted_exactly_in_a_flood(holding):
    search = holding(
        [
            *errors("call c{n} status=500 took=7", 5200, 20),
            *errors("call c{n} status=404 took=500", 900, 20),
        ]
    )
    report = await search(terms=("status=500",))
    assert report.total_events == sum(s.count for s in report.signatures) == 5200


async def test_stack_traces_are_told_apart_in_a_flood(holding):
    trace = (
        "request {{n}} failed\njava.lang.IllegalStateException: closed\n\tat com.acme.{}(A.java:7)"
    )
    search = holding(
        [*errors(trace.format("Pool.take"), 5200, 20), *errors(trace.format("Cart.add"), 2, 20)]
    )
    assert [s.count for s in (await search()).signatures] == [5200, 2]


@given(st.text())
def test_an_escaped_text_matches_itself(text):
    assert re.fullmatch(escape(text), text)


@given(
    st.lists(st.sampled_from([*'ab1 =/:.,("é_-', "failed ", "user", "500"]), max_size=25).map(
        "".join
    )
)
def test_a_line_has_its_own_shape(text):
    event = LogEvent(NOW, "ERROR", text)
    for signature in group_events([event], LogQuery("a", START, NOW), has_before=False):
        assert fits(shape_of(signature, {text}), wording(text))


async def test_a_service_that_has_only_logs_is_discovered_too(holding, configure):
    names = {"worker": 5, "mailer": 5, "retired": 3000}
    holding([line(ago(minutes), name, "INFO", "hello") for name, minutes in names.items()])
    labels = {"__name__": [f"{telemetry.OTEL}_count"], "service_name": ["api"]}

    def values(request):
        return 200, {"status": "success", "data": labels.get(request.path.split("/")[-2], [])}

    with web.serve(values) as prometheus:
        metrics = {"kind": "prometheus", "url": prometheus.url, "preset": "otel"}
        tables = {"metrics": metrics, "services": {"mail": {"logs": "mailer"}}, "now": NOW}
        await configure(logs=holding.table, **tables).catalogue.discover()
        cached = configure(logs=holding.table, **tables).catalogue
        assert [service.name for service in cached.visible(User(""))] == ["api", "mail", "worker"]
        with web.serve(lambda _: (503, b"")) as down:
            catalogue = configure(logs=holding.table | {"url": down.url}, **tables).catalogue
            await catalogue.discover()
        assert [service.name for service in catalogue.visible(User(""))] == ["api", "mail"]
