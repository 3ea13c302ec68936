"""get_service_health: one service against its baseline, or all of them ranked as suspects."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated

import anyio
from pydantic import Field

from copilot.analysis.changes import HISTORY
from copilot.analysis.health import Health, Status, assess, deploy_before
from copilot.analysis.metrics import KNOWN
from copilot.analysis.suspects import Graph, Suspect, rank
from copilot.backends.together import each
from copilot.clock import iso
from copilot.errors import CopilotError
from copilot.records import Deploy, Json, User
from copilot.tools.definition import Context, Finding, Input, ServiceOrAll, tool
from copilot.tools.deploys import deploy_row, get_recent_deploys
from copilot.tools.health_rows import chart, metric_row, suspect_row, timing

MAX_MINUTES = 240
MOST_SUSPECTS = 10
MOST_FOLLOWED = 60
"""How many services below the one asked about are judged with it."""
MOST_NAMED = 15
DEPLOYS_SECONDS = 1.5
"""Deploys are an extra here, so a slow source of them must not cost the metrics their answer."""


class HealthInput(Input):
    service: ServiceOrAll
    window_minutes: Annotated[
        int, Field(ge=5, le=MAX_MINUTES, description="How far back to judge.")
    ] = 30


@tool(needs="metrics")
async def get_service_health(user: User, args: HealthInput, context: Context) -> Finding:
    """Judge a service's error rate, p95 latency, traffic and saturation against its own baseline.
    Use it first to learn whether something is slow, failing or down and since when; for error
    messages use query_logs. For example service="checkout", window_minutes=30; when no service is
    named, service="*" ranks all services as suspects, causes above their victims. It returns a
    status (healthy, degraded, down, no_traffic, no_data), each metric's change, when it began, the
    last deploy and the state of dependencies. It sees only the last 4 hours, and no_data or
    no_traffic never means healthy.
    """
    assert context.sources.metrics is not None
    graph = {s.name: s.depends_on for s in context.sources.catalogue.visible(user)}
    names = list(graph) if args.service == "*" else _with_dependencies(args.service, graph)
    now, window = context.clock.now(), timedelta(minutes=args.window_minutes)
    report = await context.sources.metrics.series(names, now - window - HISTORY, now)
    healths = assess(names, report, now, window)
    survey = _Survey(context, now, window, healths, rank(healths, graph), list(report.gaps))
    if args.service == "*":
        await survey.read_deploys(user, [s.health.service for s in survey.suspects[:3]])
        return survey.everything()
    await survey.read_deploys(user, [args.service])
    return survey.one(healths[args.service], graph.get(args.service, ()))


def _with_dependencies(service: str, graph: Graph) -> list[str]:
    """Nearest first, and always all the direct ones."""
    names = list(dict.fromkeys([service, *graph.get(service, ())]))
    for name in names:
        fresh = [d for d in dict.fromkeys(graph.get(name, ())) if d not in names]
        names += fresh[: max(0, MOST_FOLLOWED - len(names))]
    return names


@dataclass
class _Survey:
    context: Context
    now: datetime
    window: timedelta
    healths: Mapping[str, Health]
    suspects: Sequence[Suspect]
    gaps: list[str]
    deploys: dict[str, Sequence[Deploy]] = field(default_factory=dict)

    async def read_deploys(self, user: User, services: Sequence[str]) -> None:
        source = self.context.sources.deploys
        if source is None or (user.tools is not None and get_recent_deploys.name not in user.tools):
            return

        async def read(service: str) -> None:
            try:
                with anyio.fail_after(DEPLOYS_SECONDS):
                    start = self.now - timedelta(hours=24)
                    self.deploys[service] = await source.deploys(service, start, self.now)
            except (CopilotError, TimeoutError) as error:
                self.gaps.append(f"deploys of {service} were not read: {str(error) or 'too slow'}")

        await each(read, services)

    def _frame(self) -> Json:
        minutes = round(self.window.total_seconds() / 60)
        window = {"start": iso(self.now - self.window), "end": iso(self.now), "minutes": minutes}
        return {
            "as_of": iso(self.now),
            "window": window,
            **({"gaps": self.gaps} if self.gaps else {}),
        }

    def _suspected_deploy(self, health: Health) -> Json:
        deploy = deploy_before(health, self.deploys.get(health.service, ()))
        if not (deploy and deploy.time and health.began):
            return {}
        lead = max(0, round((health.began - deploy.time).total_seconds() / 60))
        row = deploy_row(deploy, self.now, self.context)
        return {"deploy_before_change": {**row, "minutes_before_change": lead}}

    def one(self, health: Health, dependencies: Sequence[str]) -> Finding:
        name, deploys = health.service, self.deploys.get(health.service, ())
        spans = [reading.usual_span for reading in health.readings if reading.usual_span]
        data: Json = {"service": name, "status": health.status, "reason": health.reason}
        data |= timing(health) | self._frame()
        data["baseline"] = (
            {"start": iso(min(s for s, _ in spans)), "end": iso(max(e for _, e in spans))}
            if spans
            else None
        )
        data["metrics"] = [metric_row(reading) for reading in health.readings]
        measured = {reading.metric.name for reading in health.readings}
        if missing := [metric for metric in KNOWN if metric not in measured]:
            data["not_measured"] = missing
        if name in self.deploys:
            latest = deploy_row(deploys[0], self.now, self.context) if deploys else None
            data |= {"last_deploy": latest, **self._suspected_deploy(health)}
        data |= self._dependencies(dependencies) | self._origin(health)
        charts = [chart(r.metric.name, r, self.now, self.window, deploys) for r in health.readings]
        headline = (
            health.status
            if health.status == "healthy" and not health.troubles
            else f"{health.status}: {health.reason}"
        )
        return Finding(data, headline, charts, bool(self.gaps), "metrics", "They cannot be listed.")

    def _dependencies(self, names: Sequence[str]) -> Json:
        healths = [self.healths[name] for name in dict.fromkeys(names)]
        healths.sort(key=lambda h: (not h.troubles, h.status == "healthy"))
        rows = [
            {"service": h.service, "status": h.status}
            | ({"reason": h.reason, **timing(h)} if h.troubles or h.status != "healthy" else {})
            for h in healths[:MOST_NAMED]
        ]
        rest = Counter(health.status for health in healths[MOST_NAMED:])
        return {"dependencies": rows, **({"other_dependencies": dict(rest)} if rest else {})}

    def _origin(self, health: Health) -> Json:
        """Where its symptoms lead, following the dependency that best accounts for each."""
        by_name = {suspect.health.service: suspect for suspect in self.suspects}
        path = [health.service]
        while (here := by_name.get(path[-1])) and here.suffers_from in by_name:
            path.append(str(here.suffers_from))
        if len(path) == 1:
            slow = [name for name, suspect in by_name.items() if health.service in suspect.slow_for]
            return {"calls_may_be_slow_to": slow[:MOST_NAMED]} if slow else {}
        return {"likely_origin": {**suspect_row(by_name[path[-1]]), "path": path}}

    def _overall(self, counts: Counter[Status]) -> Status:
        if counts["degraded"] or counts["down"]:
            return "degraded"
        if set(counts) == {"no_traffic"}:
            return "no_traffic"
        in_doubt = self.gaps or any(suspect.active for suspect in self.suspects[:MOST_SUSPECTS])
        return "healthy" if counts["healthy"] and not in_doubt else "no_data"

    def everything(self) -> Finding:
        top = self.suspects[:MOST_SUSPECTS]
        counts = Counter(health.status for health in self.healths.values())
        data: Json = {"service": "*", "status": self._overall(counts), **self._frame()}
        data["baseline"] = (
            f"each metric's own, from up to {HISTORY.seconds // 3600} h before the window"
        )
        data |= {"services_checked": len(self.healths), "by_status": dict(counts)}
        for blind in ("no_data", "no_traffic"):
            if names := [h.service for h in self.healths.values() if h.status == blind]:
                data[blind] = names[:MOST_NAMED]
        data["suspects_found"] = len(self.suspects)
        data["suspects"] = [suspect_row(s) | self._suspected_deploy(s.health) for s in top]
        charts = [
            chart(
                h.service,
                (h.troubles or h.readings)[0],
                self.now,
                self.window,
                self.deploys.get(h.service, ()),
            )
            for h in (suspect.health for suspect in top)
            if h.readings
        ]
        tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        lead = f"top suspect {top[0].health.service}" if top else "no suspects"
        headline = f"{lead}; {len(self.healths)} checked" + (f" ({tally})" if tally else "")
        return Finding(data, headline, charts, bool(self.gaps), "suspects", "They rank lowest.")
