from datetime import UTC, datetime, timedelta

import pytest

from copilot.errors import UsageError
from copilot.records import LogQuery

pytestmark = pytest.mark.anyio

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
FILES = (
    "flat/api.log",
    "flat/api-2026-02-28.log.1",
    "flat/edi.log",
    "deep/api/out.log",
    "deep/edi/out.log",
)


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("2026-03-01 12:50:00 ERROR disk full\n")


async def search(sources, service):
    sources.logs.load(lambda text: None)
    return await sources.logs.search(LogQuery(service, NOW - timedelta(minutes=30), NOW))


@pytest.mark.parametrize(
    ("table", "services", "expected"),
    [
        ({"paths": ["flat/*"]}, {}, {"api": 2, "edi": 1}),
        ({"path": "flat"}, {"front": {"aliases": ["api"]}}, {"front": 2, "edi": 1}),
        ({"paths": "flat", "service": "shop"}, {}, {"shop": 3}),
        ({"paths": ["deep/{service}/*.log", "flat/{service}.log"]}, {}, {"api": 2, "edi": 2}),
        ({}, {"shop": {"logs": "deep/**/*.log"}}, {"shop": 2}),
    ],
)
async def test_which_files_belong_to_which_service(configure, table, services, expected):
    sources = configure(
        logs={"kind": "files", "timezone": "Europe/Berlin", **table}, services=services
    )
    assert {
        name: (await search(sources, name)).total_events for name in sources.logs.services
    } == expected
    assert all(map(sources.catalogue.find, expected))
    assert sources.logs.span() == (NOW - timedelta(minutes=10),) * 2
    assert "No log file" in (await search(sources, "other")).gaps[0]


@pytest.mark.parametrize("path", ["typo/*.log", "typo/{service}.log"])
async def test_a_path_that_matches_nothing_fails_only_when_logs_are_needed(configure, path):
    sources = configure(logs={"kind": "files", "paths": [path]})
    with pytest.raises(UsageError, match="typo"):
        await search(sources, "api")


@pytest.mark.parametrize(
    ("table", "field"), [({}, "paths"), ({"path": "flat", "timezone": "Mars"}, "timezone")]
)
async def test_a_wrong_table_names_its_field(configure, table, field):
    with pytest.raises(UsageError, match=f"config.toml: logs.{field}"):
        configure(logs={"kind": "files", **table})
