"""The executor and the command line on the real servers."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from copilot.backends.forge import markers_in
from copilot.clock import Clock
from copilot.records import User
from copilot.store.database import Store
from copilot.tools.approval import Verdict
from copilot.tools.builtin import TOOLS
from copilot.tools.definition import Context
from copilot.tools.executor import Executor
from tests.support import servers, telemetry, web
from tests.support.commands import detached, terminal
from tests.support.telemetry import line

pytestmark = [pytest.mark.anyio, pytest.mark.servers]

ANA = User("ana")


class Yes:
    asked = 0

    async def review(self, request):
        self.asked += 1
        return Verdict("yes", request.fields)


@pytest.fixture
def executor(tmp_path):
    stores = {}

    def executor(sources, machine="one", now=None, **options):
        store = stores.setdefault(machine, Store(tmp_path / f"{machine}.db"))
        return Executor(TOOLS, Context(sources, Clock(now)), store, **options)

    yield executor
    for store in stores.values():
        store.close()


async def file(executor, title, key):
    await executor.begin("file a ticket")
    args = {"title": title, "severity": "SEV2", "summary": "Errors rose.", "idempotency_key": key}
    return (await executor.execute("create_incident_ticket", args, ANA)).result


async def test_fifty_lost_replies_give_no_duplicate_and_no_lost_ticket(configure, executor, gitea):
    repo = gitea.new_repo("lost-replies")
    with web.relay(
        gitea.url, lambda request, reply: web.HANG_UP if request.method == "POST" else reply
    ) as proxy:
        sources = configure(
            tickets={"kind": "gitea", "url": proxy.url, "repo": repo},
            environ={"GITEA_TOKEN": gitea.tokens["ana"]},
        )
        filed = {}
        for number in range(50):
            # A machine may file ten tickets an hour.
            run = executor(sources, f"machine-{number // 10}", approver=Yes())
            first = await file(run, f"Outage {number}", "first")
            again = await file(run, f"Outage {number}", "the model tries again")
            assert (first["status"], again["status"]) == ("created", "duplicate")
            assert again["ticket_id"] == first["ticket_id"]
            filed[first["ticket_id"]] = f"Outage {number}"
        assert [request.method for request in proxy.requests].count("POST") == 50
        # One more issue pushes the oldest on to the second page.
        gitea.api("bo", "POST", f"/repos/{repo}/issues", json={"title": "other"})
        [oldest] = [issue for issue in gitea.issues(repo) if issue["title"] == "Outage 0"]
        found = await sources.tickets.find(list(markers_in(oldest["body"])), None, mine=False)
        assert [ticket.title for ticket in found] == ["Outage 0"]
    ours = {str(i["number"]): i["title"] for i in gitea.issues(repo) if i["user"]["login"] == "ana"}
    assert ours == filed
    assert len(ours) == 50


async def test_two_engineers_file_one_ticket_for_one_incident(configure, executor, gitea):
    table = {"kind": "gitea", "url": gitea.url, "repo": gitea.new_repo("two-engineers")}
    results, prompts = [], []
    for user, title in (("ana", "Bookings fail"), ("bo", "Errors in booking-api")):
        sources, yes = configure(tickets=table, environ={"GITEA_TOKEN": gitea.tokens[user]}), Yes()
        results.append(
            await file(executor(sources, user, approver=yes, incident_key="page-7"), title, "k")
        )
        prompts.append(yes.asked)
    assert [(r["status"], r["ticket_id"]) for r in results] == [
        ("created", "1"),
        ("duplicate", "1"),
    ]
    assert (prompts, len(gitea.issues(table["repo"]))) == ([1, 0], 1)


async def test_ranking_takes_as_many_queries_for_thirty_services_as_for_three(configure, executor):
    now, queries = datetime(2026, 3, 1, 12, tzinfo=UTC), []
    with servers.or_skip(), servers.prometheus(telemetry.fleet(30, now, minutes=120)) as url:
        for selector, checked in (('service_name=~"svc-01[456]"', 3), ("", 30)):
            with web.relay(url) as proxy:
                table = {"kind": "prometheus", "url": proxy.url, "selector": selector}
                run = executor(configure(metrics=table, now=now), now=now)
                await run.begin("what is wrong?")
                args = {"service": "*", "window_minutes": 30}
                result = (await run.execute("get_service_health", args, ANA)).result
            assert [suspect["service"] for suspect in result["suspects"]] == ["svc-015"]
            assert result["services_checked"] == checked
            queries.append(len(proxy.requests))
    assert queries[0] == queries[1]


def test_an_incident_from_the_page_to_the_ticket(tmp_path, opensearch, cluster, gitea):
    cluster.kubectl("create namespace live")
    for name in ("booking-api", "payments"):
        cluster.roll("live", name, f"create deployment {name} --image={name}:v1.0.0", 1)
    cluster.roll("live", "booking-api", "set image deployment/booking-api *=booking-api:v1.1.0", 2)
    # The cluster stamps real times, so the incident lies just ahead, and --now is after it.
    now = datetime.now(UTC).replace(microsecond=0) + timedelta(minutes=12)
    metrics = [
        *telemetry.otel_service({"job": "live/booking-api"}, now, minutes=180, failing=10),
        *telemetry.otel_service({"job": "live/payments"}, now, minutes=180),
    ]
    times = [now - timedelta(seconds=20 * n) for n in range(400)]
    logs = [
        line(time, name, "INFO", "request served")
        for time in times
        for name in ("booking-api", "payments")
    ]
    logs += [
        line(t, "booking-api", "ERROR", "connection pool exhausted, tell @bo") for t in times[:30]
    ]
    telemetry.index(opensearch, "live", logs)
    (tmp_path / "runbooks").mkdir()
    (tmp_path / "runbooks/pool.md").write_text(
        "# Connection pool exhausted\n\nRoll back the last deploy.\n"
    )
    repo = gitea.new_repo("live")
    with servers.or_skip(), servers.prometheus(metrics) as url:
        tables = {
            "metrics": {"kind": "prometheus", "url": url, "preset": "otel"},
            "logs": {"kind": "opensearch", "url": str(opensearch.base_url), "index": "live"},
            "deploys": cluster.table(namespace="live"),
            "runbooks": {"kind": "markdown", "path": "runbooks"},
            "tickets": {"kind": "gitea", "url": gitea.url, "repo": repo},
        }
        (tmp_path / "config.toml").write_text(
            "".join(
                f"[{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items())
                for name, table in tables.items()
            )
        )
        options = [
            "--config",
            str(tmp_path / "config.toml"),
            "--now",
            now.isoformat(),
            "--no-stdin",
        ]
        env = {"GITEA_TOKEN": gitea.tokens["ana"]}
        doctor = detached("doctor", "--json", *options, env=env)
        assert {c["name"] for c in doctor.json if c["status"] != "ok"} == {"model"}, doctor
        asked = detached("ask", "What is failing? File a ticket.", "--json", *options, env=env)
    answer = asked.json
    assert asked.code == 3, asked
    assert not [item for item in answer["evidence"] if item["is_error"]]
    for fact in ("booking-api", "v1.1.0", "connection pool exhausted", "pool.md"):
        assert fact in answer["answer"]
    assert gitea.issues(repo) == []
    draft = answer["tickets"][0]["ticket_id"]
    with terminal("tickets", "approve", draft, *options[:2], env=env) as engineer:
        engineer.expect_exact("[y/N]")
        engineer.sendline("y")
        assert engineer.finish() == 0
    [issue] = gitea.issues(repo)
    assert "booking-api" in issue["title"]
    assert "v1.1.0" in issue["body"]
