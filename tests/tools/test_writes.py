import sqlite3
import time
from contextlib import closing

import anyio
import pytest

from copilot.errors import UsageError
from copilot.records import FiledTicket
from copilot.store import audit, database
from copilot.store.database import Store
from copilot.store.ledger import Ledger
from copilot.tools import delivery
from copilot.tools.approval import Verdict
from tests.support.commands import TICKET
from tests.support.desk import SAM, MemoryTracker, Person, desk, propose

pytestmark = pytest.mark.anyio


@pytest.fixture
def tracker(monkeypatch):
    monkeypatch.setattr(delivery, "LOOKUP_PAUSES", (0,))
    return MemoryTracker()


@pytest.fixture
def ledger(tmp_path):
    return Ledger(Store(tmp_path / "store.db"))


def states(ledger):
    return [entry.state for entry in ledger.since()]


async def test_37_requests_under_fresh_keys_give_one_prompt_and_one_ticket(tmp_path, tracker):
    person, results = Person("yes"), []
    executor = desk(tmp_path, person, tracker)

    async def request(number):
        results.append(await propose(executor, idempotency_key=f"key-{number}"))

    async with anyio.create_task_group() as group:
        for number in range(37):
            group.start_soon(request, number)
    assert (len(person.seen), len(tracker.made)) == (1, 1)
    assert [result["status"] for result in results] == ["created"] + ["duplicate"] * 36
    assert {result["ticket_id"] for result in results} == {"#1"}
    assert "ago" in results[1]["message"]
    assert [outcome.status for outcome in executor.tickets] == ["created"]
    assert (tracker.made[0].asked_by, tracker.made[0].approved_by) == ("sam", "sam")


async def test_the_same_title_next_month_is_a_new_ticket(tmp_path, monkeypatch):
    assert (await propose(desk(tmp_path, Person("yes"))))["status"] == "created"
    again = await propose(desk(tmp_path, Person("yes")), title=" BOOKING-API:  bookings fail")
    assert again["status"] == "duplicate"
    later = time.time() + 30 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert (await propose(desk(tmp_path, Person("yes"))))["status"] == "created"


async def test_a_key_counts_within_its_session_only(tmp_path):
    executor = desk(tmp_path, Person("yes"))
    await propose(executor)
    assert "T-1" in (await propose(executor, title="something else"))["error"]
    other = await propose(desk(tmp_path, Person("yes")), title="something else")
    assert other["status"] == "created"


async def test_an_incident_key_gives_one_ticket_whatever_the_words(tmp_path, monkeypatch):
    await propose(desk(tmp_path, Person("yes"), incident_key="k"))
    later = time.time() + 30 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    second = await propose(desk(tmp_path, Person("yes"), incident_key="k"), title="new words")
    assert (second["status"], second["ticket_id"]) == ("duplicate", "T-1")


async def test_both_the_proposed_and_the_edited_text_count(tmp_path, tracker):
    executor = desk(tmp_path, Person({"title": "edited"}), tracker)
    await propose(executor)
    assert (await propose(executor))["status"] == "duplicate"
    for title in ("edited", TICKET["title"]):
        result = await propose(desk(tmp_path, Person("yes"), tracker), title=title)
        assert result["status"] == "duplicate"
    assert [ticket.title for ticket in tracker.made] == ["edited"]


async def test_an_edit_into_an_existing_ticket_is_a_repeat(tmp_path):
    await propose(desk(tmp_path, Person("yes")))
    result = await propose(desk(tmp_path, Person({"title": TICKET["title"]})), title="other")
    assert result["status"] == "duplicate"


async def test_a_repeated_draft_is_that_draft_until_it_is_approved(tmp_path, ledger):
    results = [await propose(desk(tmp_path), idempotency_key=key) for key in "abc"]
    assert {(r["status"], r["ticket_id"]) for r in results} == {("awaiting_approval", "T-1")}
    await desk(tmp_path, Person("no")).resume(ledger.get("T-1"), SAM)
    assert states(ledger) == ["draft"]
    await desk(tmp_path, Person("yes")).resume(ledger.get("1"), SAM)
    assert states(ledger) == ["created"]
    person = Person("yes")
    again = await desk(tmp_path, person).resume(ledger.get("T-1"), SAM)
    assert (again.result["status"], person.seen) == ("duplicate", [])


async def test_after_a_no_the_question_prompts_no_more(tmp_path, ledger):
    person = Person("no", "yes")
    executor = desk(tmp_path, person)
    results = [await propose(executor, title=key, idempotency_key=key) for key in "abc"]
    assert [result["status"] for result in results] == ["declined"] * 3
    assert (len(person.seen), states(ledger)) == (1, [])
    await executor.begin("the next question")
    assert (await propose(executor))["status"] == "created"


async def test_three_prompts_a_question_and_ten_tickets_an_hour(tmp_path, tracker):
    person = Person("yes")
    executor = desk(tmp_path, person, tracker)
    results = [await propose(executor, title=key, idempotency_key=key) for key in "abcd"]
    assert "at most 3" in results[3]["error"]
    for key in "efghijklm":
        await executor.begin("")
        last = await propose(executor, title=key, idempotency_key=key)
    assert len(tracker.made) == len(person.seen) == 10
    assert "10 tickets an hour" in last["error"]
    assert TICKET["summary"] in last["error"]


async def test_ten_drafts_an_hour(tmp_path, ledger):
    executor = desk(tmp_path)
    results = [await propose(executor, title=key, idempotency_key=key) for key in "abcdefghijk"]
    assert states(ledger) == ["draft"] * 10
    assert "10 drafts an hour" in results[-1]["error"]


async def test_a_demo_ticket_stays_local_and_suppresses_no_real_one(tmp_path, tracker):
    demo = await propose(desk(tmp_path, Person("yes"), tracker, demo=True))
    assert "demo" in demo["message"]
    assert tracker.made == []
    assert (await propose(desk(tmp_path, Person("yes"))))["status"] == "created"


async def test_a_closed_ticket_suppresses_nothing(tmp_path, tracker):
    await propose(desk(tmp_path, Person("yes"), tracker))
    tracker.closed.add("#1")
    assert (await propose(desk(tmp_path, Person("yes"), tracker)))["ticket_id"] == "#2"


async def test_only_a_person_may_override_a_repeat(tmp_path, tracker):
    await propose(desk(tmp_path, Person("yes"), tracker))
    person = Person("yes")
    await desk(tmp_path, person, tracker).execute_by_hand("create_incident_ticket", TICKET, SAM)
    assert "repeats #1" in person.seen[0].warnings[0]
    assert len(tracker.made) == 2
    unattended = desk(tmp_path, Person("absent"), tracker)
    result = (await unattended.execute_by_hand("create_incident_ticket", TICKET, SAM)).result
    assert result["status"] == "duplicate"


async def test_a_colleagues_ticket_is_found_before_and_after_the_prompt(tmp_path, tracker):
    async def colleague_files_meanwhile():
        await propose(desk(tmp_path / "kim", Person("yes"), tracker))
        return "yes"

    slow = await propose(desk(tmp_path / "sam", Person(colleague_files_meanwhile), tracker))
    person = Person("yes")
    late = await propose(desk(tmp_path / "lee", person, tracker))
    assert (slow["status"], late["status"], person.seen) == ("duplicate", "duplicate", [])
    assert len(tracker.made) == 1


async def test_a_lost_reply_is_settled_by_a_look_up(tmp_path, tracker):
    tracker.loses_replies = True
    assert (await propose(desk(tmp_path, Person("yes"), tracker)))["status"] == "created"


async def test_an_unknown_outcome_blocks_repeats_until_it_is_found(tmp_path, tracker, ledger):
    tracker.loses_replies = tracker.blind = True
    person = Person("yes")
    for _ in range(2):
        assert (await propose(desk(tmp_path, person, tracker)))["status"] == "unknown"
    assert "Could not look" in person.seen[0].warnings[0]
    tracker.blind = False
    assert (await propose(desk(tmp_path, person, tracker)))["status"] == "duplicate"
    assert (len(person.seen), len(tracker.made), states(ledger)) == (1, 1, ["created"])


async def test_two_people_who_order_one_resend_send_it_once(tmp_path, tracker, ledger):
    tracker.loses_replies = tracker.blind = True
    await propose(desk(tmp_path, Person("yes"), tracker))

    async def other_resends_meanwhile():
        await desk(tmp_path, Person("yes"), tracker).resume(ledger.get("T-1"), SAM)
        return "yes"

    person = Person(other_resends_meanwhile)
    await desk(tmp_path, person, tracker).resume(ledger.get("T-1"), SAM)
    assert person.seen[0].question == "Send it again?"
    assert len(tracker.made) == 2


async def test_a_refused_send_keeps_the_text_and_can_be_tried_again(tmp_path, tracker, ledger):
    tracker.refuses = True
    assert "403" in (await propose(desk(tmp_path, Person("yes"), tracker)))["error"]
    assert states(ledger) == ["failed"]
    tracker.refuses = False
    await desk(tmp_path, Person("yes"), tracker).resume(ledger.get("T-1"), SAM)
    assert (states(ledger), len(tracker.made)) == (["created"], 1)


async def test_a_draft_never_goes_to_another_tracker(tmp_path, tracker, ledger):
    await propose(desk(tmp_path, None, tracker))
    evidence = await desk(tmp_path, Person("yes")).resume(ledger.get("T-1"), SAM)
    assert "the test tracker" in evidence.result["error"]
    assert states(ledger) == ["draft"]


async def test_a_send_survives_cancellation(tmp_path, tracker, ledger):
    create = tracker.create

    async def slow_create(ticket):
        scope.cancel()
        await anyio.sleep(0.01)
        return await create(ticket)

    tracker.create = slow_create
    executor = desk(tmp_path, Person("yes"), tracker)
    with anyio.CancelScope() as scope:
        await propose(executor)
    assert states(ledger) == [executor.tickets[0].status] == ["created"]


async def test_a_store_locked_after_the_yes_sends_nothing(tmp_path, tracker, monkeypatch):
    monkeypatch.setattr(database, "LEDGER_WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(tmp_path / "store.db")) as other:

        async def lock_and_say_yes():
            other.execute("BEGIN IMMEDIATE")  # which also shows that a prompt holds no lock
            return "yes"

        result = await propose(desk(tmp_path, Person(lock_and_say_yes), tracker))
    assert tracker.made == []
    assert "locked" in result["error"]
    assert TICKET["summary"] in result["error"]


async def test_a_store_locked_during_the_send_sends_nothing_twice(tmp_path, tracker, monkeypatch):
    monkeypatch.setattr(database, "LEDGER_WAIT_SECONDS", 0.01)
    create = tracker.create
    with closing(sqlite3.connect(tmp_path / "store.db")) as other:

        async def create_and_lock(ticket):
            other.execute("BEGIN IMMEDIATE")
            return await create(ticket)

        tracker.create = create_and_lock
        assert (await propose(desk(tmp_path, Person("yes"), tracker)))["status"] == "created"
    assert (await propose(desk(tmp_path, Person("yes"), tracker)))["status"] == "duplicate"
    assert len(tracker.made) == 1


async def test_secrets_are_gone_from_what_is_shown_sent_and_stored(tmp_path, tracker):
    person = Person({"summary": "edited: password=hunter2secret"})
    executor = desk(tmp_path, person, tracker)
    await propose(executor, summary="db is postgres://app:hunter2secret@db/x")
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert "hunter2secret" not in repr([person.seen, tracker.made, executor.evidence, stored])


async def test_the_audit_log_has_each_decision(tmp_path):
    executor = desk(tmp_path, Person("yes", "no"))
    for key in "aab":
        await propose(executor, title=key, idempotency_key=key)
    await propose(desk(tmp_path))
    rows = audit.recent(Store(tmp_path / "store.db"), 10)
    assert [(row["decision"], row["approved_by"], row["outcome"]) for row in rows] == [
        ("approved", "sam", "created"),
        ("duplicate", None, "duplicate"),
        ("declined", None, "declined"),
        ("draft", None, "awaiting_approval"),
    ]


async def test_a_ticket_answers_to_the_keys_of_its_repeats(tmp_path):
    await propose(desk(tmp_path, Person("yes")))
    executor = desk(tmp_path, Person("yes"), incident_key="k")
    await propose(executor)
    assert "T-1" in (await propose(executor, title="other"))["error"]
    other = await propose(desk(tmp_path, Person("yes"), incident_key="k"), title="other")
    assert other["status"] == "duplicate"


async def test_an_alert_and_an_incident_key_each_count(tmp_path):
    for title, key in (("one", None), ("two", "k")):
        executor = desk(tmp_path, incident_key=key)
        executor.alert_key = "alert-1"
        assert (await propose(executor, title=title))["ticket_id"] == "T-1"


async def test_an_edit_is_kept_when_the_prompt_ends_in_a_draft(tmp_path, ledger):
    class Leaves:
        async def review(self, request):
            return Verdict("absent", request.revise({"title": "edited"}).fields)

    assert (await propose(desk(tmp_path, Leaves())))["title"] == "edited"
    assert ledger.get("T-1").args["title"] == "edited"


async def test_a_draft_left_by_a_crash_outlives_a_no(tmp_path, ledger, monkeypatch):
    with monkeypatch.context() as crash:
        crash.setattr(Ledger, "release", lambda self, draft: None)
        await propose(desk(tmp_path, Person("no")))
    await desk(tmp_path, Person("no")).resume(ledger.get("T-1"), SAM)
    assert states(ledger) == ["draft"]


async def test_a_number_that_could_be_two_tickets_is_refused(tmp_path, ledger):
    await propose(desk(tmp_path))
    await propose(desk(tmp_path), title="other")
    ledger.created(ledger.get("T-2"), FiledTicket("1"))
    with pytest.raises(UsageError, match="T-1 or T-2"):
        ledger.get("1")
    assert ledger.get("T-1").state == "draft"
