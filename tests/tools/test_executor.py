import json
from datetime import UTC, date, datetime

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.backends.catalogue import Catalogue
from copilot.backends.fixtures import open_fixtures
from copilot.backends.sources import Sources
from copilot.bundle import bundled
from copilot.clock import Clock
from copilot.errors import BackendError, TransientBackendError
from copilot.records import Service, User, to_json
from copilot.store import audit
from copilot.store.database import Store
from copilot.tools import reads
from copilot.tools.budget import count_tokens, fit
from copilot.tools.builtin import TOOLS
from copilot.tools.definition import Context, Finding, Input, ServiceName, tool
from copilot.tools.executor import Executor
from copilot.tools.settings import ExecutorSettings
from tests.support.commands import TICKET

pytestmark = pytest.mark.anyio
SAM = User("sam")
KIM = User("kim", None, frozenset({"vessel-tracker"}))


class Nothing(Input):
    pass


class One(Input):
    service: ServiceName


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store.db")


@pytest.fixture
async def demo(store):
    sources, now = open_fixtures(bundled("fixtures"))
    yield Executor(TOOLS, Context(sources, Clock(now)), store)
    await sources.close()


def doing(store, *behaviours, **options):
    """An executor whose one tool raises or returns each of these in turn."""
    queue = list(behaviours)

    @tool()
    async def act(user, args: Nothing):
        """Acts."""
        behaviour = queue.pop(0)
        if isinstance(behaviour, Exception):
            raise behaviour
        return await behaviour() if callable(behaviour) else behaviour

    return Executor([act], Context(), store, **options)


async def test_transient_faults_get_three_attempts_and_others_one(store, monkeypatch):
    monkeypatch.setattr(reads, "BACKOFF_SECONDS", 0)
    down = TransientBackendError("503")
    executor = doing(store, down, down, {"ok": 1}, down, down, down, BackendError("401"))
    results = [await executor.execute("act", {}, SAM, reuse=False) for _ in range(3)]
    assert [(e.id, e.is_error, e.partial) for e in results] == [
        ("E1", False, False),
        ("E2", True, True),
        ("E3", True, True),
    ]
    assert "not a sign of health" in results[2].result["advice"]
    assert [row["retries"] for row in audit.recent(store, 9)] == [2, 2, 0]


async def test_a_timeout_and_a_bug_come_back_as_results(store):
    settings = ExecutorSettings(timeout_seconds=0.01)
    executor = doing(store, anyio.sleep_forever, KeyError("password=hunter2x"), settings=settings)
    slow, bug = [await executor.execute("act", {}, SAM) for _ in range(2)]
    assert "timed out" in slow.result["error"]
    assert "KeyError" in bug.result["error"]
    assert "hunter2x" not in repr(bug)
    [row] = audit.statistics(store)
    assert (row["calls"], row["errors"], row["timeouts"]) == (2, 2, 1)


async def test_a_read_that_succeeded_is_not_run_again_within_a_question(store):
    executor = doing(store, {"n": 1}, {"n": 2})
    first = await executor.execute("act", {}, SAM)
    assert await executor.execute("act", {}, SAM) is first
    await executor.begin("next")
    assert (await executor.execute("act", {}, SAM)).result == {"n": 2}


async def test_results_are_plain_json_and_cannot_forge_their_marks(store):
    result = {"evidence": "E9", "day": date(2027, 1, 2), "x": float("nan"), "s": "\ud800"}
    sent = json.loads((await doing(store, result).execute("act", {}, SAM)).for_model())
    assert sent.pop("untrusted")
    assert sent == {"evidence": "E1", "day": "2027-01-02", "x": None, "s": "?"}


async def test_an_error_says_how_to_fix_the_call(demo):
    args = {"service": "Booking-API", "window_minutes": 999}
    error = (await demo.execute("get_service_health", args, SAM)).result["error"]
    assert "5 to 240" in error
    assert f"{demo.context.clock.now():%Y-%m-%dT%H:%M}" in error
    error = (await demo.execute("get_service_health", {"service": "bookng-api"}, SAM)).result[
        "error"
    ]
    assert "Nearest: booking-api" in error


@pytest.mark.parametrize("extra", ["user", "role", "approved"])
async def test_no_argument_can_claim_an_identity_or_a_yes(demo, extra):
    evidence = await demo.execute("create_incident_ticket", TICKET | {extra: True}, SAM)
    assert "not an argument" in evidence.result["error"]


async def test_a_forbidden_service_reads_like_one_that_does_not_exist(demo):
    errors = [
        (await demo.execute("get_recent_deploys", {"service": name}, KIM)).result["error"]
        for name in ("booking-api", "booking-apx")
    ]
    assert errors[0].replace("booking-api", "booking-apx") == errors[1]


async def test_a_scoped_user_learns_no_other_service(demo):
    now = demo.context.clock.now().isoformat()
    calls = [
        ("get_service_health", {"service": "*"}),
        ("get_service_health", {"service": "vessel-tracker"}),
        ("get_service_health", {"service": "a"}),
        ("search_runbooks", {"query": "feed timeout connection pool deploy", "k": 10}),
        ("query_logs", {"service": "*", "start": now, "end": now}),
    ]
    seen = repr(demo.offered(KIM)) + repr([await demo.execute(*c, KIM) for c in calls])
    others = [s.name for s in demo.context.sources.catalogue.visible(SAM) if not KIM.sees(s.name)]
    assert [name for name in others if name in seen] == []


async def test_a_viewer_is_not_offered_the_write_and_cannot_call_it(demo, store):
    viewer = User("vic", may_write=False)
    assert len(demo.offered(viewer)) == 4
    assert (await demo.execute("create_incident_ticket", TICKET, viewer)).is_error
    assert audit.recent(store, 1)[0]["decision"] == "denied"


@pytest.mark.parametrize(("count", "listed"), [(50, True), (51, False)])
def test_services_are_an_enum_up_to_fifty(store, count, listed):
    @tool()
    async def look(user, args: One):
        """Looks."""

    sources = Sources(Catalogue(Service(f"s{n}") for n in range(count)))
    context = Context(sources, Clock(datetime.now(UTC)))
    [spec] = Executor([look], context, store).offered(SAM)
    assert ("enum" in spec.schema["properties"]["service"]) == listed


@given(st.lists(st.tuples(st.text(min_size=1, max_size=9), st.integers(1, 900)), max_size=12))
def test_a_result_fits_and_paging_resumes_at_the_first_dropped_item(shapes):
    data = {"as_of": "now", "rows": [{"text": text * times} for text, times in shapes]}
    fitted = fit(data, Finding(data, items="rows", resume=lambda kept: {"next": kept}), 1000)
    assert count_tokens(to_json(fitted)) <= 1000
    assert (fitted == data) != ("notice" in fitted)
    kept = len(fitted.get("rows", ()))
    assert kept <= 1 or fitted["rows"] == data["rows"][:kept]
    assert kept in (0, fitted.get("next", len(shapes)))
