"""Decides what a question is about, makes the reads, and returns the brief."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from copilot.agent.alert import Alert
from copilot.agent.triage import brief, lookups
from copilot.agent.triage.case import Case, find_runbook, follow
from copilot.agent.triage.names import Mentions, named
from copilot.agent.triage.question import Request, read_question
from copilot.agent.triage.reads import (
    DEPLOYS,
    HEALTH,
    LEAD_IN,
    LOGS,
    RUNBOOKS,
    USUAL_WINDOW,
    Call,
    Look,
    Reader,
    data,
    together,
)
from copilot.agent.triage.spans import Span
from copilot.agent.triage.ticket import propose
from copilot.agent.triage.verdict import Verdict, conclude
from copilot.agent.triage.wording import cite, name, names, paragraphs, plain, section, when
from copilot.clock import Clock
from copilot.records import Evidence, Service

MOST_BRIEFS = 3
MOST_SCANNED = 10
"""How many services are read one by one when no tool can rank them."""
BEYOND = (
    "**That question is beyond built-in triage**, which follows fixed rules. It can say what is "
    "wrong, why a service is failing, whether it is healthy, what it logs, what was deployed to it "
    "and which runbook applies, and it can propose a ticket. Other questions need a model."
)
_LOOKUPS = {
    "health": (HEALTH, lookups.health),
    "logs": (LOGS, lookups.logs),
    "deploys": (DEPLOYS, lookups.deploys),
    "runbook": (RUNBOOKS, lookups.runbook),
}
_EVERYTHING = r"\b(?:(?:any|every)(?:thing|where)|(?:all|any|every|other|which) (?:the )?services?|else|overall|system)\b"
_REFERS_BACK = r"\b(?:it|its|that|this|them|there\W*$)(?! (?:morning|week|hour|afternoon))\b|^\W*(?:and|so|why\W*$)|\bnext\b|\bto do\b|\bshould (?:i|we)\b"


async def investigate(
    question: str,
    *,
    call: Call,
    offered: Collection[str],
    services: Sequence[Service],
    clock: Clock,
    service: str | None = None,
    alert: Alert | None = None,
    earlier: Sequence[Evidence] = (),
    log_span: tuple[datetime, datetime] | None = None,
    may_propose: bool = True,
) -> str:
    """The cited brief, in Markdown. `earlier` is the session's evidence, for follow-ups."""
    now = clock.now()
    request = read_question(question, services, now)
    span, remarks = request.span, []
    if service:
        known = named(service, services)
        request = replace(request, mentions=Mentions([known] if known else [], "", unknown=service))
    elif alert:
        known = next(filter(None, (named(label, services) for label in alert.candidates)), None)
        request = replace(request, mentions=Mentions([known] if known else [], ""))
        remarks += ["The alert names no known service, so all were checked."] * (not known)
    if alert and alert.starts_at and alert.starts_at > now:
        remarks.append("The alert starts later than the data's clock; pass --now to move that.")
    elif alert and alert.starts_at and alert.starts_at - LEAD_IN < now - USUAL_WINDOW:
        span = span or Span(alert.starts_at - LEAD_IN, now)
    reader = Reader(call, offered, services, now, span, Span(*log_span) if log_span else None)
    triage = _Triage(
        reader, request, earlier, [alert.name, alert.summary[:300]] if alert else [], remarks
    )
    text = await triage.answer()
    if request.ticket and may_propose and not triage.lost:
        outcome = await propose(reader, request.ticket, text, triage.case, triage.verdict)
        return paragraphs(text, outcome)
    return text


def _last_subject(earlier: Sequence[Evidence]) -> str | None:
    """The service last asked about, rather than the dependency that it led to."""
    subjects = [e.args["service"] for e in earlier if not e.is_error and e.args.get("service")]
    subject = subjects[-1] if subjects else None
    for evidence in reversed(earlier[-12:]):
        path = data(evidence).get("likely_origin", {}).get("path", [None])
        subject = path[0] if path[-1] == subject else subject
    return None if subject == "*" else subject


@dataclass
class _Triage:
    reader: Reader
    request: Request
    earlier: Sequence[Evidence]
    hints: list[str]
    """Words for the runbook search."""
    remarks: list[str]
    case: Case | None = None
    verdict: Verdict | None = None
    lost: bool = False
    """The question names a service that does not exist."""

    async def answer(self) -> str:
        request, offered = self.request, self.reader.offered
        intent, services = request.intents[0], self._services()
        if not any(tool in offered for tool in (HEALTH, LOGS, DEPLOYS)):
            intent = "runbook" if intent != "catalogue" else intent
        if (
            intent == "unclear"
            and not request.mentions.services
            or (intent == "unclear" and request.mentions.guessed_from)
        ):
            return BEYOND
        if not services and request.mentions.unknown and intent not in ("runbook", "action"):
            if refusal := await self._try(request.mentions.unknown):
                return refusal
            services = [request.mentions.unknown]
        if intent == "catalogue":
            return lookups.catalogue(self.reader, services)
        if intent == "action":
            steps = await lookups.runbook(self.reader, request, services)
            return paragraphs(
                "**Nothing was changed:** triage only reads, and proposes tickets.", steps
            )
        if intent == "unclear":
            self.remarks.append(
                "The rules did not understand the question, so this is their usual check."
            )
        asks_what_to_do = (
            intent == "runbook"
            and self.earlier
            and not lookups.topic(request)
            and HEALTH in offered
        )
        if (
            intent in ("why", "unclear")
            or asks_what_to_do
            or (intent == "health" and not (services and HEALTH in offered))
        ):
            text = await self._explain(services)
        else:
            text = paragraphs(
                *[
                    await self._look_up(each, services)
                    for each in (request.intents if intent != "runbook" else [intent])
                ]
            )
        return paragraphs(text, *self.remarks)

    def _services(self) -> list[str]:
        request, known = self.request, [service.name for service in self.reader.services]
        mentions = request.mentions
        if mentions.guessed_from and len(mentions.services) == 1:
            self.remarks.append(f"The question was taken to be about {name(mentions.services[0])}.")
        if mentions.services:
            return mentions.services
        if (
            len(known) == 1
            and (self.reader.log_span or not mentions.unknown)
            and HEALTH not in self.reader.offered
        ):
            return known
        narrow = request.intents[0] in ("logs", "deploys", "health") or request.ticket
        follows = (narrow or request.says(_REFERS_BACK)) and not request.says(_EVERYTHING)
        subject = _last_subject(self.earlier) if follows and not mentions.unknown else None
        return [subject] if subject else []

    async def _try(self, service: str) -> str | None:
        """Only the executor knows whether a source has services that are not listed."""
        reader = self.reader
        read = (
            await reader.health(service)
            or await reader.warnings(service)
            or await reader.deploys(service)
        )
        if read is None or not read.is_error or read.partial:
            return None
        self.lost = True
        return paragraphs(
            f"**No such service.** {plain(read.result['error'].replace('`', ''))} {cite(read)}",
            'Name one of them, or ask "what is wrong?" to check them all.',
        )

    def _everyone(self) -> list[str]:
        known = [service.name for service in self.reader.services]
        if len(known) > MOST_SCANNED:
            self.remarks.append(f"Not checked: {names(known[MOST_SCANNED:])}. Name one to read it.")
        return known[:MOST_SCANNED]

    async def _look_up(self, intent: str, services: Sequence[str]) -> str:
        tool, look_up = _LOOKUPS[intent]
        if tool not in self.reader.offered:
            return f"**That cannot be checked:** no source of {brief.SOURCES[tool]} is available."
        chosen = services[:MOST_SCANNED] or ([] if tool == RUNBOOKS else self._everyone())
        return (
            await look_up(self.reader, self.request, chosen)
            or "**Name a service:** none is listed."
        )

    async def _explain(self, services: Sequence[str]) -> str:
        if not services or (self.request.mentions.guessed_from and len(services) > 1):
            return await (self._rank if HEALTH in self.reader.offered else self._scan)(services)
        if len(services) > MOST_BRIEFS:
            self.remarks.append(f"Not checked: {names(services[MOST_BRIEFS:])}. Ask about each.")
        briefs, covered = [], set()
        for service in services[:MOST_BRIEFS]:
            if service not in covered:
                case = await follow(self.reader, await self.reader.look(service))
                covered.update(case.path)
                briefs.append(await self._write(case))
        return "\n\n---\n\n".join(briefs)

    async def _write(self, case: Case) -> str:
        verdict = conclude(case, self.reader.now)
        if verdict.trouble:
            await find_runbook(self.reader, case, self.hints)
        if self.verdict is None or (verdict.trouble and not self.verdict.trouble):
            self.case, self.verdict = case, verdict
        return brief.write(case, verdict, self.reader)

    async def _rank(self, preferred: Sequence[str]) -> str:
        ranking = await self.reader.health("*")
        suspects = data(ranking).get("suspects")
        if suspects is None and LOGS in self.reader.offered:
            self.remarks += [f"{line}." for line in brief.failures(ranking)]
            return await self._scan(preferred)
        if not suspects:
            return self._nothing_found(ranking)
        top = next((row for row in suspects if row["service"] in preferred), suspects[0])
        # A caller that was just deployed may be what overloads the top suspect.
        callers = (r for r in suspects if r.get("suffers_from") == top["service"])
        start = next((row for row in callers if "deploy_before_change" in row), top)
        case = await follow(self.reader, await self.reader.look(start["service"]))
        case.ranking = ranking
        self.remarks += [f"{line}." for line in _unranked(ranking)]
        return await self._write(case)

    def _nothing_found(self, ranking: Evidence | None) -> str:
        result = data(ranking)
        head = "**Inconclusive: no service could be shown to be healthy.**"
        if result.get("status") == "healthy":
            head = (
                f"**Healthy: no service stands out.** Of {result['services_checked']} checked, "
                f"{result['by_status']['healthy']} have kept to their usual range since "
                f"{when(result['window']['start'], self.reader.now)} UTC {cite(ranking)}."
            )
        unread = ["Logs and deploys: name a service to have them read"] * (
            LOGS in self.reader.offered
        )
        return paragraphs(head, section("Not checked", [*_unranked(ranking), *unread]))

    async def _scan(self, preferred: Sequence[str]) -> str:
        """Without metrics, start from the service whose logs have the most new errors."""
        services = preferred[:MOST_SCANNED] or self._everyone()
        if not services or LOGS not in self.reader.offered:
            return paragraphs(
                "**Inconclusive: there are no metrics or logs to judge.**",
                await self._look_up("deploys", services),
            )
        reads = await together(*map(self.reader.warnings, services))
        looks = [Look(s, None, read, None) for s, read in zip(services, reads, strict=True)]
        looks.sort(
            key=lambda look: [
                -(s or {}).get("count", 0)
                for s in (look.errors.lead, next(iter(look.errors.undated), None))
            ]
        )
        case = await follow(self.reader, await self.reader.look(looks[0].service))
        rest = [look for look in looks if look.service not in case.path]
        self.remarks += [f"{line}." for line in brief.failures(*(look.logs for look in rest))]
        for troubled, words in ((True, "New errors are also in"), (False, "No new errors are in")):
            if some := [look for look in rest if look.troubled == troubled and data(look.logs)]:
                self.remarks.append(
                    f"{words} {names([look.service for look in some], MOST_SCANNED)} {cite(*(look.logs for look in some))}."
                )
        return await self._write(case)


def _unranked(ranking: Evidence | None) -> list[str]:
    words = {"no_data": "No usable metrics for", "no_traffic": "No traffic to judge in"}
    blind = [
        f"{words[key]} {names(data(ranking)[key])} {cite(ranking)}"
        for key in words
        if key in data(ranking)
    ]
    return [*brief.failures(ranking), *blind]
