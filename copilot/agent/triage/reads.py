"""The reads that triage makes, and what they found about one service."""

import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from anyio import gather

from copilot.agent.triage.signatures import Errors, sort_errors
from copilot.agent.triage.spans import Span
from copilot.agent.triage.wording import name
from copilot.analysis.health import DEPLOY_LEAD
from copilot.clock import iso, parse_time
from copilot.records import Evidence, Json, Service
from copilot.tools.deploys import MAX_HOURS
from copilot.tools.health import MAX_MINUTES

Call = Callable[[str, Json], Awaitable[Evidence]]

HEALTH, LOGS, DEPLOYS = "get_service_health", "query_logs", "get_recent_deploys"
RUNBOOKS, TICKET = "search_runbooks", "create_incident_ticket"
USUAL_WINDOW = timedelta(hours=1)
PIPED = "stdin"
"""The service that piped logs belong to unless they were given another."""
LEAD_IN = timedelta(minutes=10)
LONG_OUTAGE = timedelta(hours=24)
"""How far back the logs are read for the start of an outage that fills the baseline."""


def data(evidence: Evidence | None) -> Json:
    """Empty for a read that was not made or that failed."""
    return {} if evidence is None or evidence.is_error else evidence.result


def has_logs(read: Evidence | None) -> bool:
    """Whether the source has lines in the window, of whatever level."""
    logs = data(read)
    filtered = [count for why, count in logs.get("left_out", {}).items() if why != "outside_window"]
    covers, window = logs.get("data_covers"), logs.get("window", {})
    overlaps = covers and covers["start"] <= window["end"] and covers["end"] >= window["start"]
    return bool(logs.get("total_events") or any(filtered) or overlaps)


@dataclass(frozen=True, eq=False)
class Look:
    """One service's health, logs and deploys. None is a tool that is not offered."""

    service: str
    health: Evidence | None
    logs: Evidence | None
    deploys: Evidence | None

    @property
    def who(self) -> str:
        return name(self.service)

    @property
    def metrics(self) -> Sequence[Json]:
        return list(data(self.health).get("metrics", ()))

    @property
    def unusual(self) -> list[Json]:
        """The metrics that are out of their range, else those that were."""
        now = [row for row in self.metrics if row["state"] in ("high", "low", "over_limit")]
        return now or [row for row in self.metrics if row["state"] == "recovered"]

    @property
    def dependencies(self) -> Sequence[Json]:
        """A row has a reason unless that service has been healthy throughout."""
        return list(data(self.health).get("dependencies", ()))

    @property
    def slow_calls(self) -> Sequence[str]:
        """The dependencies that it may be waiting for, though their own metrics do not show it."""
        return list(data(self.health).get("calls_may_be_slow_to", ()))

    @property
    def status(self) -> str | None:
        return data(self.health).get("status")

    @property
    def onset(self) -> datetime | None:
        """When its metrics left their usual range."""
        began = data(self.health).get("began")
        return parse_time(began) if began else None

    @property
    def suffering(self) -> bool:
        """By its metrics, now or earlier in the window."""
        return self.status in ("degraded", "down") or self.onset is not None

    @property
    def chronic(self) -> bool:
        """Too many requests have failed for longer than its metrics are read."""
        states = [(row["metric"], row["state"]) for row in self.metrics]
        return self.onset is None and ("error_rate", "over_limit") in states

    @cached_property
    def errors(self) -> Errors:
        return sort_errors(self.logs, self.onset, chronic=self.chronic)

    @property
    def troubled(self) -> bool:
        """Logs decide only where metrics cannot."""
        return self.suffering or (self.status != "healthy" and self.errors.lead is not None)

    @property
    def began(self) -> datetime | None:
        by_logs, baseline = self.errors.began, data(self.health).get("baseline")
        if self.chronic and by_logs and baseline and by_logs <= parse_time(baseline["end"]):
            return by_logs
        return self.onset or (None if self.suffering else by_logs)

    @property
    def shipped(self) -> list[Json]:
        """Newest first."""
        latest = data(self.health).get("last_deploy")
        return list(data(self.deploys).get("deploys", [latest] if latest else []))

    @cached_property
    def deploy(self) -> Json | None:
        """The one that came just before the trouble."""
        began = self.began
        if found := data(self.health).get("deploy_before_change"):
            return dict(found)
        timed = [deploy for deploy in self.shipped if deploy["time"]]
        near = (d for d in timed if began and began - DEPLOY_LEAD <= parse_time(d["time"]) <= began)
        return next(near, None)

    @property
    def deploys_source(self) -> Evidence | None:
        return self.deploys if data(self.deploys) else self.health


@dataclass(frozen=True)
class Reader:
    call: Call
    offered: Collection[str]
    services: Sequence[Service]
    now: datetime
    span: Span | None
    """The one that the question or the alert names."""
    log_span: Span | None
    reach = timedelta(minutes=MAX_MINUTES)
    """How far back metrics can be judged."""

    async def read(self, tool: str, **args: object) -> Evidence | None:
        return await self.call(tool, args) if tool in self.offered else None

    def dependencies(self, service: str) -> Sequence[str]:
        return next((s.depends_on for s in self.services if s.name == service), ())

    @property
    def looks_back(self) -> timedelta:
        return self.now - self.span.start if self.span else USUAL_WINDOW

    @property
    def has_metrics(self) -> bool:
        """Today's metrics are no answer to a question about last week."""
        return HEALTH in self.offered and not (self.span and self.span.end < self.now - self.reach)

    async def health(self, service: str) -> Evidence | None:
        if not self.has_metrics:
            return None
        minutes = math.ceil(min(self.looks_back, self.reach).total_seconds() / 60)
        return await self.read(HEALTH, service=service, window_minutes=max(5, minutes))

    async def deploys(
        self, service: str, least: timedelta = timedelta(hours=24)
    ) -> Evidence | None:
        hours = math.ceil(max(self.looks_back, least).total_seconds() / 3600)
        return await self.read(DEPLOYS, service=service, hours=min(hours, MAX_HOURS))

    async def logs(
        self, service: str, level: str, span: Span | None = None, **more: object
    ) -> Evidence | None:
        span = span or self.span or self.log_span or Span(self.now - USUAL_WINDOW, self.now)
        start, end = iso(span.start), iso(span.end + timedelta(microseconds=999_999))  # rounded up
        return await self.read(LOGS, service=service, start=start, end=end, level=level, **more)

    async def warnings(self, service: str, span: Span | None = None) -> Evidence | None:
        """Warnings often name the cause of the errors, but must not crowd them off the page."""
        logs = await self.logs(service, "WARN", span)
        return await self.logs(service, "ERROR", span) if data(logs).get("next_page") else logs

    async def look(self, service: str, *, takes_piped: bool = False) -> Look:
        """With `takes_piped`, logs that were piped in without a name count as this service's."""
        piped = takes_piped and any(known.name == PIPED for known in self.services)
        reads = self.health(service), self.warnings(PIPED if piped else service)
        look = Look(service, *await gather(*reads, self.deploys(service)))
        # Errors that began before the window would pass for old noise.
        since = self.now - LONG_OUTAGE if look.chronic else look.onset
        if look.logs and since and since < parse_time(look.logs.args["start"]):
            logs = await self.warnings(look.logs.args["service"], Span(since - LEAD_IN, self.now))
            return replace(look, logs=logs) if data(logs) or not look.chronic else look
        return look
