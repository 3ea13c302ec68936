import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from copilot.backends.catalogue import Catalogue
from copilot.backends.log_files import LogFiles
from copilot.backends.sources import Sources
from copilot.clock import Clock, iso
from copilot.records import Service, User
from copilot.redaction import Redactor
from copilot.store.database import Store
from copilot.tools.definition import Context
from copilot.tools.executor import Executor
from copilot.tools.logs import query_logs

pytestmark = pytest.mark.anyio

NOW = datetime(2027, 1, 2, 15, tzinfo=UTC)


def at(minutes):
    return iso(NOW + timedelta(minutes=minutes))


class Logs:
    """Fixture logs behind a real executor."""

    def __init__(self, folder):
        self.folder, self.context = folder, None

    def load(self, *rows, secrets=()):
        keys, path = ("time", "level", "message", "service"), self.folder / "logs.jsonl"
        records = ({"service": "api-1"} | dict(zip(keys, row, strict=False)) for row in rows)
        path.write_text("\n".join(map(json.dumps, records)))
        source = LogFiles([str(path)], per_line_service=True)
        sources = Sources(Catalogue([Service("api-1"), Service("api-2")]), logs=source)
        self.context = Context(sources, Clock(NOW), Redactor(secrets=secrets))

    async def call(self, **args):
        store = Store(self.folder / "x.db")
        executor = Executor([query_logs], self.context, store)
        await executor.begin("q")
        args = {"service": "api-1", "start": at(-30), "end": at(0), **args}
        try:
            return await executor.execute("query_logs", args, User("kim"))
        finally:
            store.close()

    async def result(self, **args):
        evidence = await self.call(**args)
        assert not evidence.is_error, evidence.result
        return evidence.result


@pytest.fixture
async def logs(tmp_path):
    made = Logs(tmp_path)
    yield made
    await made.context.sources.close()


async def test_a_rare_new_error_comes_before_a_loud_old_one(logs):
    loud = [(at(-n / 10), "ERROR", f"cache {n} stale") for n in range(600)]
    others = [(at(-1), "INFO", "hello"), (at(-1), "ERROR", "not ours", "api-2")]
    logs.load(*loud, (at(-3), "ERROR", "pool 7 empty"), *others)
    evidence = await logs.call()
    new, old = evidence.result["signatures"]
    assert new == {
        "id": new["id"],
        "template": "pool <*> empty",
        "level": "ERROR",
        "count": 1,
        "first_seen": at(-3),
        "last_seen": at(-3),
        "sample": "pool 7 empty",
        "trend": "new",
        "count_before": 0,
    }
    assert (old["count"], old["count_before"], old["trend"]) == (301, 299, "steady")
    assert evidence.result["left_out"] == {
        "outside_window": 299,
        "below_level": 1,
        "not_matching": 0,
    }
    assert [(c.key, sum(c.values)) for c in evidence.charts] == [(new["id"], 1), (old["id"], 301)]
    assert evidence.headline == "api-1: 302 events at ERROR or above in 2 signatures (1 new)"


async def test_without_a_period_before_the_trend_is_unknown_and_late_starters_lead(logs):
    logs.load(*[(at(-n), "ERROR", "old") for n in range(31)], (at(-2), "ERROR", "late"))
    found = [(s["template"], s["trend"]) for s in (await logs.result())["signatures"]]
    assert found == [("late", "unknown"), ("old", "unknown")]


async def test_a_short_period_before_is_compared_by_rate(logs):
    logs.load(*[(at(-n / 10), "ERROR", "old") for n in range(380)])
    assert (await logs.result())["signatures"][0]["trend"] == "steady"


async def test_an_empty_result_is_never_falsely_clean(logs):
    logs.load((at(-300), "ERROR", "old"), (at(-200), "INFO", "old"))
    result = await logs.result()
    assert result["data_covers"] == {"start": at(-300), "end": at(-200)}
    assert "No data in this window" in result["notes"][0]
    assert "No logs were found" in (await logs.result(service="api-2"))["notes"][0]


async def test_a_line_without_a_time_or_a_level_stays_in(logs):
    logs.load((None, None, "panic: boom"))
    (signature,) = (await logs.result())["signatures"]
    assert [signature[key] for key in ("level", "first_seen", "trend")] == [
        "FATAL",
        None,
        "unknown",
    ]


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("ORDER 17 ", 11),
        ("order 17 f|order 3 f", 2),
        ("a.c", 0),
        ('"größe"', 1),
        ("api-1", 0),
        ("|", 201),
    ],
)
async def test_a_pattern_is_literal_text_in_the_real_message(logs, pattern, count):
    rows = [(at(-1), "ERROR", f"order {n} failed abc") for n in range(200)]
    logs.load(*rows, (at(-1), "ERROR", 'bad field\n  named "GRÖSSE"'))
    result = await logs.result(pattern=pattern)
    assert (result["total_events"], result["left_out"]["not_matching"]) == (count, 201 - count)


async def test_paging_loses_and_repeats_nothing_while_the_clock_moves(logs):
    def message(n, minute):
        return f"{'very ' * n}bad {'x' * 200} {minute}"

    logs.load(*[(at(m), "ERROR", message(n, m)) for n in range(45) for m in (-1, *[1] * n)])
    seen, page, sizes = [], None, []
    while page or not sizes:
        result = await logs.result(end=at(60), page=page)
        seen += [(s["id"], s["count"]) for s in result["signatures"]]
        sizes.append(len(result["signatures"]))
        page = result["next_page"]
        logs.context = replace(logs.context, clock=Clock(NOW + timedelta(minutes=5)))
    assert sizes[0] < 20, "the budget should have dropped some"
    assert len(seen) == len(set(seen)) == 45
    assert {count for _, count in seen} == {1}


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ({"page": "2"}, "next_page"),
        ({"start": at(-1), "end": at(-2)}, "must not be after"),
        ({"start": at(5), "end": at(9)}, at(0)),
    ],
)
async def test_a_wrong_call_is_told_how_to_mend_it(logs, args, advice):
    logs.load((at(-1), "ERROR", "x"))
    assert advice in (await logs.call(**args)).result["error"]


async def test_no_part_of_a_secret_leaves_or_can_be_probed(logs):
    secret = "horse 42 staple"
    texts = (f"login with {secret} refused", f"{'pad ' * 64}{secret} {'pad ' * 90}")
    logs.load(*[(at(-1), "ERROR", text) for text in texts], secrets=[secret])
    result = await logs.result()
    assert result["total_events"] == 2
    assert "hors" not in json.dumps(result)
    assert "staple" not in json.dumps(result)
    assert (await logs.result(pattern="horse 4"))["total_events"] == 0
    assert (await logs.result(pattern="refused"))["total_events"] == 1
