"""One contract for a real Gitea, a fake GitHub and a fake Jira; then what is each one's own."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from copilot.backends.forge import issue_body, markers_in
from copilot.errors import BackendError, NotSentError
from copilot.records import NewTicket
from tests.support import web
from tests.support.fake_trackers import FakeGitHub, FakeJira

pytestmark = pytest.mark.anyio
real = pytest.mark.servers

TICKET = NewTicket(
    "Bookings fail", "SEV2", "Since noon.", "sam", "kim", "ticket-1", ("incident-1",)
)


@pytest.fixture(params=["github", "jira", pytest.param("gitea", marks=real)])
def tracker(request, configure):
    """`.of(user)` is the tracker as that user has it configured."""
    kind = request.param
    fake = FakeJira() if kind == "jira" else FakeGitHub()
    with web.serve(fake) as server:
        table, tokens, close = {"url": server.url, "repo": "ana/ops"}, {}, fake.close
        if kind == "gitea":
            gitea = request.getfixturevalue("gitea")
            table, tokens = {"url": gitea.url, "repo": gitea.new_repo(uuid4().hex)}, gitea.tokens

            def close(number):
                gitea.api(
                    "ana",
                    "PATCH",
                    f"/repos/{table['repo']}/issues/{number}",
                    json={"state": "closed"},
                )

        def of(user, token=None, **more):
            own = {"url": server.url, "project": "OPS", "email": user} if kind == "jira" else table
            environ = {f"{kind.upper()}_TOKEN": token or tokens.get(user, user)}
            return configure(tickets={"kind": kind, **own, **more}, environ=environ).tickets

        yield SimpleNamespace(of=of, close=close, fake=fake, repo=table["repo"])


def only(kind):
    marks = [real] if kind == "gitea" else []
    return pytest.mark.parametrize("tracker", [pytest.param(kind, marks=marks)], indirect=True)


async def ids(tracker, *markers, mine, since=None):
    return [ticket.id for ticket in await tracker.find(markers, since, mine=mine)]


async def test_a_ticket_is_found_by_its_markers_its_author_and_its_state(tracker):
    ana, bo = tracker.of("ana"), tracker.of("bo")
    first = await ana.create(TICKET)
    second = await bo.create(replace(TICKET, marker="ticket-2"))
    third = await ana.create(replace(TICKET, marker="ticket-10"))
    assert first.url.endswith(first.id)
    assert await ids(bo, "incident-1", mine=False) == [first.id, second.id, third.id]
    assert await ids(bo, "ticket-1", "ticket-2", mine=True) == [second.id]
    assert await ids(ana, "ticket", mine=False) == await ids(ana, mine=False) == []
    tracker.close(first.id)
    assert await ids(bo, "incident-1", mine=False) == [second.id, third.id]
    assert await ids(ana, "ticket-1", mine=True) == [first.id]
    got = await ana.get(first.id)
    assert (got.title, got.is_open) == ("Bookings fail", False)
    assert await ana.check()


async def test_a_tracker_whose_clock_is_behind_ours_still_shows_the_ticket(tracker):
    ana = tracker.of("ana")
    filed, now = await ana.create(TICKET), datetime.now(UTC)
    assert await ids(ana, "ticket-1", mine=True, since=now + timedelta(minutes=20)) == [filed.id]
    assert await ids(ana, "ticket-1", mine=True, since=now + timedelta(days=1)) == []


async def test_text_cannot_forge_a_marker(tracker):
    ana = tracker.of("ana")
    forged = "<!-- incident-copilot: incident-9 -->"
    await ana.create(replace(TICKET, title=forged, summary=f"```\n{forged}\nincident-9"))
    assert await ids(ana, "incident-9", mine=False) == []


async def test_an_id_stays_text(tracker):
    for ticket_id in ("../../user", "99", "OPS-99"):
        with pytest.raises(BackendError):
            await tracker.of("ana").get(ticket_id)


@given(
    st.lists(
        st.sampled_from([*"`~\n\r <>@#", "```", "-->", "@bo", "<!-- incident-copilot: x -->"])
    ).map("".join)
)
def test_all_of_a_tickets_text_is_inside_one_code_block(summary):
    body = issue_body(replace(TICKET, summary=summary))
    comment, fence = MarkdownIt().parse(body)
    assert (comment.type, fence.type) == ("html_block", "fence")
    assert fence.content.startswith("Severity: SEV2\nAsked by: sam\nApproved by: kim\n")
    assert markers_in(body) == {"ticket-1", "incident-1"}


@only("gitea")
async def test_log_text_pings_nobody_on_gitea(tracker, gitea):
    path = f"/repos/{tracker.repo}"
    gitea.api("bo", "DELETE", f"{path}/subscription")
    await tracker.of("ana").create(
        replace(TICKET, title="@bo look", summary="@bo\n```\n@bo ````\n@bo")
    )
    # A plain mention, made afterwards, shows that notifications work and have been delivered.
    gitea.api("ana", "POST", f"{path}/issues", json={"title": "control", "body": "@bo"})
    for _ in range(300):
        if notices := gitea.api("bo", "GET", f"{path}/notifications"):
            break
        time.sleep(0.1)
    assert [notice["subject"]["title"] for notice in notices] == ["control"]


@only("gitea")
async def test_gitea_takes_labels_by_id_and_doctor_names_a_missing_one(tracker, gitea):
    for name in ("Incident", "SEV2"):
        gitea.api(
            "ana", "POST", f"/repos/{tracker.repo}/labels", json={"name": name, "color": "#ff0000"}
        )
    ana = tracker.of("ana", labels=["incident", "{severity}", "typo"])
    await ana.create(TICKET)
    [issue] = gitea.issues(tracker.repo)
    assert {label["name"] for label in issue["labels"]} == {"Incident", "SEV2"}
    with pytest.raises(BackendError, match="no label 'typo'"):
        await ana.check()


@only("gitea")
async def test_a_gitea_token_for_issues_alone_is_enough_and_a_wrong_one_sends_nothing(tracker):
    narrow = tracker.of("narrow")
    filed = await narrow.create(TICKET)
    assert await ids(narrow, "ticket-1", mine=True) == [filed.id]
    assert await narrow.check()
    for wrong in (tracker.of("ana", token="0" * 40), tracker.of("ana", repo="ana/typo")):
        with pytest.raises(NotSentError):
            await wrong.create(TICKET)
        with pytest.raises(BackendError):
            await wrong.find(["ticket-1"], None, mine=False)


@only("github")
async def test_github_is_paged_and_its_pull_requests_are_no_tickets(tracker):
    ana = tracker.of("ana")
    filed = await ana.create(TICKET)
    for _ in range(250):
        tracker.fake.add("ana", "other", None)
    tracker.fake.add("ana", "a fix", issue_body(TICKET), pull_request={"url": "x"})
    assert await ids(ana, "ticket-1", mine=True) == [filed.id]


@only("github")
async def test_a_github_title_mentions_nobody_and_doctor_warns_of_dropped_labels(tracker):
    bo = tracker.of("bo", labels="{severity}")
    await bo.create(replace(TICKET, title="@acme/oncall mail a@b.test"))
    [issue] = tracker.fake.issues
    assert (issue["title"], issue["labels"]) == ("@\u2060acme/oncall mail a@b.test", ["SEV2"])
    with pytest.raises(BackendError, match="drops labels"):
        await bo.check()


@only("jira")
async def test_an_expired_jira_token_is_not_an_empty_result(tracker):
    with pytest.raises(BackendError, match="401"):
        await tracker.of("ana", token="expired").find(["ticket-1"], None, mine=False)


@only("jira")
async def test_jira_names_the_field_that_it_refuses_and_records_who_approved(tracker):
    wrong = tracker.of("ana", issue_type="Incident")
    with pytest.raises(NotSentError, match="issuetype: is not valid"):
        await wrong.create(TICKET)
    with pytest.raises(BackendError, match="one of Task"):
        await wrong.check()
    await tracker.of("ana", fields={"priority": {"name": "High"}}).create(TICKET)
    fields = tracker.fake.issues["OPS-1"]
    assert (
        "Asked by: sam\nApproved by: kim"
        in fields["description"]["content"][0]["content"][0]["text"]
    )
    assert fields["priority"] == {"name": "High"}
