import json

import pytest

from copilot.backends.fixtures import open_fixtures
from copilot.errors import BackendError
from copilot.records import User
from tests.support.systems import Session, System, ago, random_system

pytestmark = pytest.mark.anyio
HEALTH = "get_service_health"


@pytest.fixture
def folder(tmp_path):
    system = System({"web": ["orders"], "orders": ["ledger"], "ledger": []})
    system.break_("ledger", "errors", 20)
    for minutes, version in ((23, "v3"), (300, "v2"), (3000, "v1"), (-5, "v4")):
        system.deploy("ledger", minutes, version)
    return system.write(tmp_path)


async def test_one_service_has_its_change_deploy_and_charts(folder):
    async with Session(folder) as session:
        read = await session.call(HEALTH, service="ledger", window_minutes=30)
    result = read.result
    assert (result["status"], result["began"], result["as_of"]) == ("degraded", ago(20), ago(0))
    assert result["baseline"] == {"start": ago(199), "end": ago(30)}
    assert (
        result["deploy_before_change"].items()
        >= {"version": "v3", "minutes_before_change": 3}.items()
    )
    assert [row["state"] for row in result["metrics"]] == ["high", "high", *["normal"] * 3]
    assert [chart.key for chart in read.charts] == [row["metric"] for row in result["metrics"]]
    errors = read.charts[0]
    assert errors.values[errors.onset - 1] < 0.05 < errors.values[errors.onset]
    assert errors.deploys == [errors.onset - 3]


async def test_a_caller_names_where_its_trouble_starts(folder):
    async with Session(folder) as session:
        result = (await session.call(HEALTH, service="web")).result
    assert result["likely_origin"]["path"] == ["web", "orders", "ledger"]
    assert [(row["service"], row["status"]) for row in result["dependencies"]] == [
        ("orders", "degraded")
    ]


async def test_health_shows_no_deploys_to_one_who_may_not_read_them(folder):
    async with Session(folder, User("kim", tools=frozenset({HEALTH}))) as session:
        for service in ("ledger", "*"):
            read = await session.call(HEALTH, service=service)
            assert "v3" not in repr(read.result)
            assert not any(chart.deploys for chart in read.charts)


async def test_failing_deploys_leave_the_metrics_their_answer(folder):
    async def refuse(*_):
        raise BackendError("no access")

    sources, _ = open_fixtures(folder)
    sources.deploys.deploys = refuse
    async with Session(folder, sources=sources) as session:
        read = await session.call(HEALTH, service="ledger")
    assert (read.result["status"], read.partial) == ("degraded", True)
    assert "last_deploy" not in read.result


async def test_hundreds_of_services_are_ranked_from_one_read(tmp_path):
    system = random_system(3, size=300)
    cause = max(system.graph, key=lambda name: sum(name in d for d in system.graph.values()))
    system.break_(cause, "errors", 15)
    sources, _ = open_fixtures(system.write(tmp_path, without=("logs",)))
    reads, series = [], sources.metrics.series
    sources.metrics.series = lambda *args: reads.append(args) or series(*args)
    async with Session(tmp_path, sources=sources) as session:
        read = await session.call(HEALTH, service="*")
    assert (read.result["suspects"][0]["service"], read.charts[0].key) == (cause, cause)
    assert (read.result["services_checked"], len(reads)) == (300, 1)


async def test_deploys_are_newest_first_and_never_from_the_future(folder):
    async with Session(folder) as session:
        day = await session.call("get_recent_deploys", service="ledger")
        week = await session.call("get_recent_deploys", service="ledger", hours=168)
    assert [(d["version"], d["minutes_ago"]) for d in day.result["deploys"]] == [
        ("v3", 23),
        ("v2", 300),
    ]
    assert week.headline == "3 deploys in 168 h; latest v3, 23 min ago"


async def test_a_system_without_any_traffic_says_so(tmp_path):
    series = {"metric": "request_rate", "start": ago(59), "step_seconds": 60, "values": [0] * 60}
    (tmp_path / "services.json").write_text(
        json.dumps({"now": ago(0), "services": [{"name": "a"}]})
    )
    (tmp_path / "metrics.json").write_text(json.dumps([{"service": "a", **series}]))
    async with Session(tmp_path) as session:
        assert (await session.call(HEALTH, service="*")).result["status"] == "no_traffic"
