"""The shared client, seen through the sources that use it."""

import time
from datetime import UTC, datetime

import anyio
import pytest

from copilot.backends.settings import BackendSettings, secret_values
from copilot.errors import BackendError, NotSentError, TransientBackendError
from copilot.records import NewTicket
from tests.support import servers
from tests.support.web import HANG_UP, serve

pytestmark = pytest.mark.anyio

TICKET = NewTicket("Bookings fail", "SEV2", "Since noon.", "ana", "ana", "ticket-1")
ISSUE = {
    "number": 7,
    "html_url": "http://127.0.0.1/7",
    "title": "Bookings fail",
    "state": "open",
    "created_at": "2026-03-01T13:00:00+01:00",
}


@pytest.fixture
def tracker(configure):
    def tracker(url, environ=None, **more):
        table = {"kind": "gitea", "url": url, "repo": "ana/ops", **more}
        return configure(tickets=table, environ=environ or {"GITEA_TOKEN": "usual"}).tickets

    return tracker


@pytest.mark.parametrize(
    ("table", "sent"),
    [
        ({}, {"authorization": "Bearer usual", "user-agent": "incident-copilot"}),
        ({"token_env": "SECRET"}, {"authorization": "Bearer s3cret"}),
        (
            {"username": "ana", "password_env": "SECRET"},
            {"authorization": "Basic YW5hOnMzY3JldA=="},
        ),
        ({"headers": {"X-Scope-OrgID": "a|b"}}, {"x-scope-orgid": "a|b"}),
        ({"headers_env": {"Authorization": "SECRET"}}, {"authorization": "s3cret"}),
    ],
)
async def test_credentials_and_headers(tracker, table, sent):
    environ = {"GITEA_TOKEN": "usual", "SECRET": "s3cret\n"}
    with serve(lambda request: (200, ISSUE)) as web:
        filed = await tracker(web.url, environ, **table).get("7")
    assert filed.created == datetime(2026, 3, 1, 12, tzinfo=UTC)
    assert sent.items() <= web.requests[0].headers.items()


def test_every_form_of_a_secret_is_known_to_the_redactor():
    logs = {"kind": "loki", "username": "ana", "password_env": "A", "headers_env": {"X-Key": "B"}}
    settings = BackendSettings(logs=logs, tickets={"kind": "jira"})
    secrets = secret_values(settings, {"A": "s3cret", "B": "b", "JIRA_API_TOKEN": "j", "C": "c"})
    assert {"s3cret", "YW5hOnMzY3JldA==", "b", "j"} <= set(secrets)
    assert "c" not in secrets


@pytest.mark.parametrize(
    ("environ", "table", "cause"),
    [
        ({"OTHER": "x"}, {}, "GITEA_TOKEN"),
        ({"GITEA_TOKEN": "x"}, {"token_env": "UNSET"}, "UNSET"),
        ({"GITEA_TOKEN": "two\nlines"}, {}, "GITEA_TOKEN holds a character"),
        ({"GITEA_TOKEN": "x"}, {"ca_bundle": "missing.pem"}, "ca_bundle missing.pem"),
    ],
)
async def test_a_broken_set_up_sends_nothing_and_names_its_cause(tracker, environ, table, cause):
    with serve(lambda request: (201, ISSUE)) as web, pytest.raises(NotSentError, match=cause):
        await tracker(web.url, environ, **table).create(TICKET)
    assert web.requests == []


@pytest.mark.parametrize("how", ["setting", "variable"])
async def test_a_proxy_is_used(tracker, monkeypatch, how):
    with serve(lambda request: (500, {})) as origin, serve(lambda request: (200, ISSUE)) as proxy:
        if how == "variable":
            monkeypatch.setenv("HTTP_PROXY", proxy.url)
        await tracker(origin.url, **({"proxy": proxy.url} if how == "setting" else {})).get("7")
    assert proxy.requests[0].target == f"{origin.url}/api/v1/repos/ana/ops/issues/7"


async def test_a_private_authority_needs_its_bundle(tracker, tmp_path):
    with servers.or_skip():
        tls = servers.certificate(tmp_path)
    with serve(lambda request: (201, ISSUE), tls) as web:
        with pytest.raises(NotSentError, match="set ca_bundle"):
            await tracker(web.url).create(TICKET)
        assert (await tracker(web.url, ca_bundle="server.crt").create(TICKET)).id == "7"


@pytest.mark.parametrize(
    ("reply", "transient", "certain"),
    [
        ((401, {"message": "bad token"}), False, True),
        ((403, {"message": "no"}), False, True),
        ((404, b"not found"), False, True),
        ((410, {"message": "issues are off"}), False, True),
        ((422, {"message": "invalid"}), False, True),
        ((301, b"", {"Location": "/elsewhere"}), False, True),
        ((429, b""), True, True),
        ((303, b"", {"Location": "/elsewhere"}), False, False),
        ((408, b""), True, False),
        ((500, b"oops"), True, False),
        ((504, b"<html>gateway</html>"), True, False),
        ((200, b"<html>Sign in</html>"), False, False),
        ((201, {}), False, False),
        ((201, b'{"number"', {"Content-Length": 99}), True, False),
        (HANG_UP, True, False),
    ],
)
async def test_what_each_failure_means(tracker, reply, transient, certain):
    with serve(lambda request: reply) as web:
        source = tracker(web.url)
        with pytest.raises(BackendError) as read:
            await source.find(["ticket-1"], None, mine=False)
        with pytest.raises(BackendError) as write:
            await source.create(TICKET)
    assert isinstance(read.value, TransientBackendError) == transient
    assert isinstance(write.value, NotSentError) == certain
    assert [request.method for request in web.requests] == ["GET", "POST"]
    assert "\n" not in str(read.value)


async def test_a_server_that_is_down_was_sent_nothing(tracker):
    with serve(lambda request: HANG_UP) as web:
        source = tracker(web.url)
    with pytest.raises(TransientBackendError, match="cannot connect"):
        await source.get("7")
    with pytest.raises(NotSentError):
        await source.create(TICKET)


@pytest.mark.parametrize(
    "reply",
    [
        (429, b"", {"Retry-After": "30"}),
        (403, b"", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": int(time.time()) + 3600}),
        (403, {"message": "You have exceeded a secondary rate limit."}),
    ],
)
async def test_a_throttling_server_is_left_alone(tracker, reply):
    with serve(lambda request: reply) as web:
        source = tracker(web.url)
        for _ in range(2):
            with pytest.raises(TransientBackendError, match="throttling"):
                await source.get("7")
        with pytest.raises(NotSentError):
            await source.create(TICKET)
    assert len(web.requests) == 1


async def test_a_slow_server_can_be_given_up_on(tracker):
    def slow(request):
        time.sleep(0.3)
        return HANG_UP

    with serve(slow) as web, pytest.raises(TimeoutError), anyio.fail_after(0.05):
        await tracker(web.url).get("7")
