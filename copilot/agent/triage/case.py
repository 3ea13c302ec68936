"""Follows a service's trouble down its dependencies to where it ends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from anyio import gather

from copilot.agent.triage.names import whole_names
from copilot.agent.triage.reads import RUNBOOKS, Look, Reader, data
from copilot.agent.triage.signatures import NEAR, message
from copilot.analysis.metrics import metric_named
from copilot.analysis.signs import SYMPTOMS
from copilot.clock import parse_time
from copilot.records import Evidence, Json

MOST_LOOKS = 8
_SYMPTOM_WORDS = {
    "error_rate": "high error rate",
    "latency_p95_ms": "high latency slow",
    "request_rate": "traffic drop",
    "cpu_percent": "high CPU",
    "memory_percent": "high memory",
}


@dataclass
class Case:
    chain: list[Look]
    """From the service asked about to the one where the trouble seems to start."""
    path: list[str]
    """The same way, with the services in between that needed no closer look."""
    others: list[Look] = field(default_factory=list)
    """Dependencies that were looked at and not blamed."""
    ranking: Evidence | None = None
    runbook: Evidence | None = None

    @property
    def asked(self) -> Look:
        return self.chain[0]

    @property
    def origin(self) -> Look:
        return self.chain[-1]

    @property
    def looks(self) -> list[Look]:
        return [*self.chain, *self.others]

    @property
    def suspects(self) -> Sequence[Json]:
        return list(data(self.ranking).get("suspects", ()))

    @property
    def victims(self) -> list[str]:
        """The ranked services whose symptoms lead to the origin."""
        found = [self.origin.service]
        for service in found:
            found += [row["service"] for row in self.suspects if row.get("suffers_from") == service]
        return found[1:]


async def follow(reader: Reader, start: Look) -> Case:
    case = Case([start], [start.service])
    while case.origin.troubled and len(case.looks) < MOST_LOOKS:
        here, seen = case.origin, {*case.path, *(look.service for look in case.others)}
        way = data(here.health).get("likely_origin", {}).get("path", [])[1:]
        if way and way[-1] not in seen:
            leads = [way[-1]]
        else:
            way, leads = [], [s for s in _leads_in_logs(reader, here) if s not in seen]
        looks = await gather(*map(reader.look, leads[: MOST_LOOKS - len(case.looks)]))
        blamed = [look for look in looks if (way or _could_cause(look, here))]
        blamed = [look for look in blamed if not _deploy_came_first(here, look)]
        blamed.sort(key=lambda look: look.began or reader.now)
        case.others += [look for look in looks if look not in blamed[:1]]
        if not blamed:
            break
        case.chain.append(blamed[0])
        case.path += way or [blamed[0].service]
    return case


def named_in_errors(reader: Reader, look: Look) -> list[str]:
    """The dependencies that its fresh errors name."""
    below = reader.dependencies(look.service)
    text = " | ".join(f"{s['template']} {s.get('sample', '')[:500]}" for s in look.errors.fresh[:3])
    return whole_names(text, [s for s in reader.services if s.name in below])[0]


def _leads_in_logs(reader: Reader, look: Look) -> list[str]:
    """Dependencies that its errors name, and those that metrics could not clear."""
    if look.logs is None:
        return []
    judged = {row["service"] for row in look.dependencies if row["status"] != "no_data"}
    blind = [service for service in reader.dependencies(look.service) if service not in judged]
    return list(dict.fromkeys([*named_in_errors(reader, look), *blind]))


def _could_cause(dependency: Look, caller: Look) -> bool:
    over = "ended" in data(dependency.health) and "ended" not in data(caller.health)
    later = dependency.began and caller.began and dependency.began > caller.began + NEAR
    return dependency.troubled and not over and not later


def _deploy_came_first(caller: Look, dependency: Look) -> bool:
    """A release that floods a dependency is the cause, though the dependency fails too."""
    deploy = caller.deploy
    if deploy is None or dependency.deploy:
        return False
    if not dependency.troubled:
        return True
    flooded = ("request_rate", "high") in [(r["metric"], r["state"]) for r in dependency.unusual]
    began = dependency.began
    return flooded and began is not None and parse_time(deploy["time"]) <= began + NEAR / 2


async def find_runbook(reader: Reader, case: Case, hints: Sequence[str]) -> None:
    """By the origin's errors and symptoms; failing that, by those of the service asked about."""
    for subject in [case.origin, *case.chain[:-1][:1]]:
        for query in _queries(subject, hints, blames_deploy=subject is case.origin):
            case.runbook = await reader.read(RUNBOOKS, query=query, service=subject.service, k=2)
            if data(case.runbook).get("results"):
                return


def _queries(look: Look, hints: Sequence[str], *, blames_deploy: bool) -> list[str]:
    """What is particular comes first, or a page called 'High error rate' would always win."""
    errors = [message(s) for s in (look.errors.fresh or look.errors.undated[:1])[:2]]
    metrics = [row["metric"] for row in look.unusual]
    resources = [metric for metric in metrics if metric_named(metric).kind not in SYMPTOMS]
    deploy = ["roll back deploy"] * bool(look.deploy and blames_deploy)
    queries = []
    for chosen in (resources, metrics) if look.errors.lead else (metrics,):
        words = [*hints, *errors, *(_SYMPTOM_WORDS.get(m, m) for m in chosen), *deploy]
        queries.append(" ".join(re.sub(r"<[A-Z*]+>", " ", " ".join(words)).split()))
    return list(filter(None, dict.fromkeys(queries)))
