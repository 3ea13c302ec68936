import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from copilot.backends import discovery
from copilot.errors import BackendError, TransientBackendError, UsageError
from copilot.records import Service, User
from tests.support.web import serve

pytestmark = pytest.mark.anyio

URL = "http://127.0.0.1:1"  # never contacted: opening a source makes no request
PROMETHEUS = {"kind": "prometheus", "url": URL}


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ({"metrics": {"kind": "graphite"}}, "metrics.kind: 'graphite' is not one of prometheus"),
        ({"metrics": {"url": URL}}, "metrics.kind"),
        ({"metrics": {"kind": "prometheus"}}, "metrics.url"),
        ({"metrics": {**PROMETHEUS, "url": "127.0.0.1:1"}}, "metrics.url: must be an address"),
        ({"metrics": {**PROMETHEUS, "url": "http://127.0.0.1:x"}}, "metrics.url"),
        ({"metrics": {**PROMETHEUS, "url": "http://a:hunter2@127.0.0.1:1"}}, "no credentials"),
        ({"metrics": {**PROMETHEUS, "token": "hunter2"}}, "metrics.token: unknown key"),
        ({"metrics": {**PROMETHEUS, "preset": "otl"}}, "metrics.preset"),
        ({"metrics": {**PROMETHEUS, "service_label": "a b"}}, "metrics.service_label"),
        ({"metrics": {**PROMETHEUS, "rate_window": "soon"}}, "metrics.rate_window"),
        ({"tickets": {"kind": "gitea", "url": URL, "repo": "../x"}}, "tickets.repo"),
        ({"tickets": {"kind": "local", "repo": "a/b"}}, "tickets.repo: unknown key"),
        ({"deploys": {"kind": "git", "path": ".", "tags": "*", "branch": "b"}}, "not both"),
        (
            {"deploys": {"kind": "kubernetes"}, "services": {"a": {"deploys": {"ns": "x"}}}},
            "services.a.deploys.ns: unknown key",
        ),
    ],
)
async def test_a_wrong_table_is_one_line_with_the_file_and_the_field(configure, tables, problem):
    with pytest.raises(UsageError, match=r"^config\.toml: ") as raised:
        configure(**tables)
    assert problem in str(raised.value)
    assert "hunter2" not in str(raised.value)


async def test_without_metrics_any_name_may_be_a_service(configure):
    sources = configure(
        tickets={"kind": "local"}, services={"api": {"aliases": "Front", "team": "web"}}
    )
    assert sources.tickets is None
    assert not sources.catalogue.complete
    assert sources.catalogue.find("front") == Service("api", "web", (), ("Front",))


def test_opening_sources_imports_no_http_client_and_no_other_kind(tmp_path):
    script = f"""
import pathlib, sys
from copilot.backends.registry import open_configured
from copilot.backends.settings import BackendSettings
here = pathlib.Path({str(tmp_path)!r})
open_configured(BackendSettings(metrics={PROMETHEUS}), {{}}, origin="c", base=here, cache=here)
print(sorted({{"httpx", "copilot.backends.opensearch"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.fixture
def fleet():
    """Answers label queries with the names in `fleet.names`; None is an outage."""

    def answer(request):
        if web.names is None:
            return 503, b"down"
        values = {"__name__": ["http_requests_total"], "job": web.names}
        return 200, {"status": "success", "data": values.get(request.path.split("/")[-2], [])}

    with serve(answer) as web:
        web.names, web.table = ["api"], {"kind": "prometheus", "url": web.url}
        yield web


async def discovered(sources, **options):
    await sources.catalogue.discover(**options)
    return [service.name for service in sources.catalogue.visible(User("ana"))]


async def test_services_are_cached_until_asked_again_or_stale(configure, fleet, monkeypatch):
    first = configure(metrics=fleet.table)
    assert fleet.requests == []
    assert await discovered(first) == ["api"]
    fleet.names = ["api", "new"]
    fleet.requests.clear()
    second = configure(metrics=fleet.table)
    assert (await discovered(second), second.catalogue.complete, fleet.requests) == (
        ["api"],
        True,
        [],
    )
    assert await discovered(second, again=True) == ["api", "new"]
    fleet.names = ["new"]
    monkeypatch.setattr(discovery, "FRESH_SECONDS", 0)
    assert await discovered(second) == ["new"]


@pytest.mark.parametrize("change", ["table", "now", "damage"])
async def test_a_cache_for_something_else_is_not_used(configure, fleet, tmp_path, change):
    await discovered(configure(metrics=fleet.table))
    fleet.names = ["other"]
    if change == "damage":
        next((tmp_path / "cache").iterdir()).write_text('{"found": [7]')
    table = {**fleet.table, "selector": 'env="test"'} if change == "table" else fleet.table
    now = datetime.now(UTC) - timedelta(days=9) if change == "now" else None
    assert await discovered(configure(metrics=table, now=now)) == ["other"]


async def test_a_failed_discovery_raises_and_keeps_what_was_known(configure, fleet):
    sources = configure(metrics=fleet.table)
    await discovered(sources)
    fleet.names = None
    with pytest.raises(BackendError, match="503"):
        await discovered(sources, again=True)
    assert sources.catalogue.find("api")
    assert not sources.catalogue.complete


async def test_a_cache_that_cannot_be_written_costs_nothing(configure, fleet, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert await discovered(configure(metrics=fleet.table)) == ["api"]


async def test_all_services_are_asked_for_again_after_a_late_discovery(configure, fleet):
    sources, now = configure(metrics=fleet.table), datetime.now(UTC)
    fleet.names = None
    with pytest.raises(BackendError):
        await discovered(sources)
    fleet.names = ["api"]
    with pytest.raises(TransientBackendError, match="ask again"):
        await sources.metrics.series([], now, now)
    assert sources.catalogue.find("api")
