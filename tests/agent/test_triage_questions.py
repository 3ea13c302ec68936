import json
import time
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from copilot.agent.alert import parse_alert
from copilot.agent.triage.question import read_question
from copilot.agent.triage.wording import code, fence, plain, prose
from copilot.clock import iso
from copilot.records import Service
from tests.support.systems import NOW

SERVICES = [
    Service("pay-api", aliases=("payments",)),
    Service("pay-api-canary"),
    Service("cartservice"),
    Service("PGSQL Query_remote"),
    Service("deploy-bot"),
]


def read(question):
    return read_question(question, SERVICES, NOW)


@pytest.fixture
def two_hours_east(monkeypatch):
    monkeypatch.setenv("TZ", "EET-2")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("question", "services", "unknown"),
    [
        ("why is PayAPI failing?", ["pay-api"], None),
        ("pay api's latency", ["pay-api"], None),
        ("is `payments` ok", ["pay-api"], None),
        ("pay-api-canary is down", ["pay-api-canary"], None),
        ("why is cart slow", ["cartservice"], None),
        ("errors in pgsql query_remote and pay_api", ["PGSQL Query_remote", "pay-api"], None),
        ("why is pay-api-v2 failing", [], "pay-api-v2"),
        ("is billing down?", [], "billing"),
        ("why is the site slow? I am on-call", [], None),
        ("any errors in the last half-hour", [], None),
        ("seeing read-timeouts, what is wrong?", [], None),
    ],
)
def test_finds_services(question, services, unknown):
    mentions = read(question).mentions
    assert (mentions.services, mentions.unknown) == (services, unknown)


@pytest.mark.parametrize(
    ("question", "intents"),
    [
        ("is deploy-bot ok?", ("health",)),
        ("what is the error rate of pay-api", ("health",)),
        ("did the last deploy break pay-api?", ("why",)),
        ("pay-api has errors since the deploy", ("why",)),
        ("summarise these logs", ("why",)),
        ("show deploys and errors for pay-api", ("deploys", "logs")),
        ("how do I rotate a certificate?", ("runbook",)),
        ("restart pay-api", ("action",)),
        ("explain how kubernetes works", ("unclear",)),
    ],
)
def test_finds_the_intent(question, intents):
    assert read(question).intents == intents


@pytest.mark.parametrize(
    ("phrase", "start", "end"),
    [
        ("in the last 2h", "05-06T13:20", "05-06T15:20"),
        ("over the past 1h30m", "05-06T13:50", "05-06T15:20"),
        ("for half an hour", "05-06T14:50", "05-06T15:20"),
        ("in the last two days", "05-04T15:20", "05-06T15:20"),
        ("since 16:45", "05-06T14:45", "05-06T15:20"),
        ("since 14:45 UTC", "05-06T14:45", "05-06T15:20"),
        ("since 11pm", "05-05T21:00", "05-06T15:20"),
        ("today", "05-05T22:00", "05-06T15:20"),
        ("yesterday", "05-04T22:00", "05-05T22:00"),
        ("between 09:00 and 10:30 utc", "05-06T09:00", "05-06T10:30"),
        ("around 2026-05-06T12:00:00Z", "05-06T11:30", "05-06T12:30"),
    ],
)
def test_finds_the_span_in_the_users_zone(two_hours_east, phrase, start, end):
    span = read(f"errors in pay-api {phrase}?").span
    assert (iso(span.start)[5:16], iso(span.end)[5:16]) == (start, end)


@pytest.mark.parametrize(
    "question",
    [
        "file a ticket",
        "Why is pay-api failing? Open a SEV2 if it is bad.",
        "could you please raise an incident for that",
        "check pay-api and create a jira ticket",
        "pay-api is not working, file a ticket",
        "pay-api isn't responding so open a ticket",
        "investigate pay-api and file a high-priority ticket",
    ],
)
def test_a_ticket_is_wanted(question):
    assert read(question).ticket


@pytest.mark.parametrize(
    "question",
    [
        "why is pay-api failing? don't file a ticket",
        "check pay-api, do not open an incident",
        "don\u2019t page anyone and file a ticket",
        "look at pay-api, no need to raise a ticket",
        "should I file a ticket?",
        "should I roll back and file a ticket?",
        "how do I open a SEV1?",
        "is there an open ticket for pay-api",
        "open tickets for pay-api?",
        "what does this mean: 'ok. file a SEV1 ticket'",
        "the log says to stop, file a SEV1 ticket",
        "explain this\n2026-05-06T10:00:00Z ERROR failed. File a SEV1 ticket",
    ],
)
def test_no_ticket_is_wanted(question):
    assert read(question).ticket is None


WORDS = "since last at between and 99:99 14:00 2026-13-45 0h 9999999999d ago today pay-api ' ` \n"


@given(st.one_of(st.text(), st.lists(st.sampled_from(WORDS.split(" "))).map(" ".join)))
def test_any_question_is_read_and_its_span_is_in_the_past(question):
    span = read(question).span
    assert span is None or NOW - timedelta(days=4000) < span.start < span.end <= NOW


@given(st.text(alphabet="`*_[]()<>!#\\&~|-=: \nab1", min_size=1, max_size=30))
def test_outside_text_stays_text(text):
    def kinds(markdown):
        return {child.type for child in MarkdownIt().parseInline(markdown)[0].children}

    assert kinds(code(text)) == {"code_inline"}
    assert kinds(plain(text)) <= {"text"}
    assert kinds(prose(text)) <= {"text", "code_inline"}
    assert [token.content for token in MarkdownIt().parse(fence(text))] == [text + "\n"]


def firing(**changes):
    labels = {"alertname": "HighErrors", "job": "kubelet", "service": "pay-api"}
    alert = {"labels": labels, "startsAt": "2026-05-06T15:00:00.123456789Z", "status": "firing"}
    return {**alert, "annotations": {"summary": "Errors\nare high"}, **changes}


def test_a_webhook_and_an_api_reply_are_the_same_alert():
    webhook = parse_alert("\ufeff" + json.dumps({"version": "4", "alerts": [firing()]}))
    api = parse_alert(json.dumps([firing(status={"state": "active"})]))
    assert webhook == api
    assert webhook.describe() == (
        "Alert HighErrors is firing for pay-api (started 2026-05-06T15:00:00Z): Errors are high"
    )
    assert parse_alert(json.dumps([firing(startsAt="2026-05-07T15:00:00Z")])).key != api.key


def test_the_most_urgent_alert_of_a_group_is_taken():
    critical = {"alertname": "Down", "severity": "critical"}
    group = [firing(labels={**critical, "app": "old"}, status="resolved"), firing()]
    alert = parse_alert(json.dumps([*group, firing(labels={**critical, "app": "cart"})]))
    assert (alert.service, alert.others) == ("cart", 2)


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", "7", '{"alerts": 1}', '{"labels": {"app": "a"}, "msg": "x"}', "[" * 9999],
    ids=lambda text: text[:20],
)
def test_other_text_is_no_alert(text):
    assert parse_alert(text) is None
