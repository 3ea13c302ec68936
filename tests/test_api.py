"""The Python API, and the example in docs/extending.md."""

import runpy
from functools import partial

import pytest

import copilot
from copilot import User
from tests.support.commands import ROOT
from tests.support.desk import Person
from tests.support.model_server import ModelServer, call, say

pytestmark = pytest.mark.anyio
LAPTOP = {"category": "hardware", "summary": "My laptop is dead.", "urgency": "high"}


@pytest.fixture
def pal():
    return runpy.run_path(str(ROOT / "docs/examples/policypal.py"))


@pytest.fixture
def connect(pal):
    return partial(copilot.connect, tools=pal["TOOLS"], system=pal["SYSTEM"], user=User("ana"))


def test_one_question():
    answer = copilot.ask("why is booking-api failing?", demo=True, no_input=True)
    assert (answer.status, answer.demo) == ("answered", True)
    assert "v2.14.0" in answer.text


def test_every_public_name_imports():
    assert all(getattr(copilot, name) for name in dir(copilot))


@pytest.mark.parametrize("engine", ["raw", "pydantic-ai"])
async def test_policypal_runs_on_the_loop(connect, engine):
    script = [call("get_leave_balance", leave_type="annual"), say("9.5 working days [E1].")]
    with ModelServer(script) as server:
        async with connect(provider="local", base_url=server.url, engine=engine) as helper:
            answer = await helper.ask("How much leave do I have?")
    assert (answer.status, answer.unverified, answer.demo) == ("answered", [], False)
    assert set(answer.evidence[0].result) == {"leave_type", "remaining", "unit", "as_of"}
    assert (server.refused, len(server.requests[0].tools)) == ([], 4)


async def test_policypal_reads(connect, pal, monkeypatch):
    def down(name):
        raise ConnectionError

    async with connect() as helper:
        found = (await helper.call("search_policies", {"query": "annual leave"})).result
        assert {p["source"].split("#")[0] for p in found["passages"]} == {"leave-pt"}
        colleague = await helper.call("get_leave_balance", {"leave_type": "annual", "user": "ben"})
        assert colleague.is_error
        dates = {"annual_days": 24, "join_date": "2026-03-15", "as_of": "2026-09-20"}
        for accrual, days in (("monthly", 12), ("daily", 12.43)):
            earned = await helper.call("calculate_accrual", dates | {"accrual": accrual})
            assert earned.result["accrued"] == days
        monkeypatch.setitem(pal["hr_record"].__globals__, "hr_record", down)
        outage = await helper.call("get_leave_balance", {"leave_type": "sick"})
        assert "HR system is down" in outage.result["error"]


async def test_policypal_writes_get_approval_and_de_duplication(connect, pal):
    async def statuses(times, **options):
        async with connect(**options) as helper:
            return [
                (await helper.call("create_it_ticket", LAPTOP)).result["status"]
                for _ in range(times)
            ]

    assert await statuses(1, approver=Person("no")) == ["declined"]
    assert await statuses(2, no_input=True) == ["awaiting_approval"] * 2
    assert pal["IT_TICKETS"] == []
    async with connect(approver=Person("yes")) as helper:
        assert (await helper.approve("T-2")).result["ticket_id"] == "IT-1"
    assert await statuses(1, approver=Person("yes")) == ["duplicate"]
    assert await statuses(2, approver=Person("yes"), user=User("ben")) == ["created", "duplicate"]
    assert [ticket["for"] for ticket in pal["IT_TICKETS"]] == ["ana", "ben"]
