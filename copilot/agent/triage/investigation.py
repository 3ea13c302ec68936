"""Decides what a question is about, makes the reads, and returns the brief."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from copilot.agent.alert import Alert
from copilot.agent.triage import brief, doubts, lookups, search
from copilot.agent.triage.case import Case, find_runbook, follow
from copilot.agent.triage.names import Mentions, named, whole_names
from copilot.agent.triage.question import Request, read_question
from copilot.agent.triage.reads import DEPLOYS, HEALTH, LOGS, PIPED, RUNBOOKS, Call, Reader, data
from copilot.agent.triage.spans import Span
from copilot.agent.triage.subject import alert_span, last_subject
from copilot.agent.triage.ticket import propose
from copilot.agent.triage.verdict import Verdict, conclude
from copilot.agent.triage.wording import cite, code, name, names, paragraphs, plain
from copilot.clock import Clock
from copilot.records import Evidence, Service

MOST_BRIEFS = 3
MOST_SCANNED = 20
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
    reader = Reader(call, offered, services, now, request.span, log_span and Span(*log_span))
    triage = _Triage(reader, request)
    if alert:
        triage.take_alert(alert, find_service=not (service or request.mentions.services))
    if service:
        known = named(service, services)
        mentions = Mentions([known] if known else [], "", unknown=service)
        triage.request = replace(request, mentions=mentions)
    elif not alert:
        triage.take_up(earlier)
    if refusal := await triage.try_unknown():
        return refusal
    text = paragraphs(triage.preface, await triage.answer(), *triage.remarks)
    if not (request.ticket and may_propose):
        return text
    summary = paragraphs(f"Asked: {code(request.text, 500)}", text)
    outcome = await propose(triage.reader, request.ticket, summary, triage.found)
    # After an answer, the engineer has read the brief; it goes in the ticket.
    return paragraphs(str(triage.found[1]) if triage.found and triage.again else text, outcome)


@dataclass
class _Triage:
    reader: Reader
    request: Request
    hints: Sequence[str] = ()
    """Words for the runbook search."""
    remarks: list[str] = field(default_factory=list)
    preface: str = ""
    """What must be known before the conclusion is read."""
    again: bool = False
    """The subject is that of an earlier question."""
    found: tuple[Case, Verdict] | None = None

    def _about(self, *services: str) -> None:
        mentions = Mentions(list(services), self.request.mentions.rest)
        self.request = replace(self.request, mentions=mentions)

    def take_alert(self, alert: Alert, *, find_service: bool) -> None:
        reader, self.hints = self.reader, [alert.name, alert.summary[:300]]
        self.reader = replace(reader, span=reader.span or alert_span(alert, reader.now))
        if alert.starts_at and alert.starts_at > reader.now:
            self.remarks.append("The alert starts later than the data's clock, which --now sets.")
        if not alert.firing:
            self.remarks.append("The alert is already resolved.")
        if find_service:
            known = list(filter(None, (named(x, reader.services) for x in alert.candidates)))
            self._about(*known[:1])
            self.preface = "" if known else "The alert names no known service."

    def take_up(self, earlier: Sequence[Evidence]) -> None:
        """Give a question that names no service the subject that it implies."""
        reader, mentions = self.reader, self.request.mentions
        known = [service.name for service in reader.services]
        if mentions.services:
            return
        last = last_subject(earlier, reader.now) if self.request.refers_back else None
        if last and not mentions.unknown:
            self._about(last[0])
            self.reader, self.again = replace(reader, span=reader.span or last[1]), True
        elif len(known) == 1 and reader.log_span:  # whatever it calls them, these are the logs
            self._about(*known)
        elif not mentions.unknown and (len(known) == 1 or PIPED in known):
            self._about(PIPED if PIPED in known else known[0])

    async def try_unknown(self) -> str | None:
        """Only the executor knows whether a source has services that are not listed."""
        reader, mentions = self.reader, self.request.mentions
        unknown, intent = mentions.unknown, self.request.intents[0]
        if mentions.services or not unknown or intent in ("runbook", "action", "beyond", "unclear"):
            return None
        read = await reader.health(unknown) or await reader.warnings(unknown)
        read = read or await reader.deploys(unknown)
        if read and read.is_error and not read.partial:
            reason = plain(read.result["error"].replace("`", ""))
            hint = 'Name a service, or ask "what is wrong?" to check them all.'
            return paragraphs(f"**Unknown service.** {reason} {cite(read)}", hint)
        if read:
            self._about(unknown)
        return None

    async def answer(self) -> str:
        reader, request = self.reader, self.request
        intent, mentions, services = request.intents[0], request.mentions, request.mentions.services
        only_runbooks = not {HEALTH, LOGS, DEPLOYS} & set(reader.offered)
        is_named = not mentions.guessed_from and whole_names(request.text, reader.services)[0]
        if intent == "catalogue":
            return lookups.catalogue(reader, services)
        if intent == "beyond" or (intent == "unclear" and not (is_named or only_runbooks)):
            return BEYOND
        if intent == "action":
            steps = await lookups.runbook(reader, request, services)
            return paragraphs("**Nothing was changed:** triage only reads.", steps)
        wants_advice = intent == "runbook" and services and not lookups.topic(request, reader)
        if only_runbooks and intent not in ("health", "logs", "deploys"):
            self.remarks.append("Only runbooks are available, so nothing was checked.")
            return await self._look_up("runbook", services)
        if intent == "runbook" and not (wants_advice and (self.again or not request.says("book"))):
            return await self._look_up("runbook", services)
        if mentions.guessed_from and len(services) == 1:
            self.remarks.append(f"The question was taken to be about {name(services[0])}.")
        if intent == "unclear":
            self.remarks.append("The question was not understood, so this is the usual check.")
        if intent == "health" and not services and reader.has_metrics:
            return lookups.overview(await reader.health("*"), reader)
        if intent in ("logs", "deploys") or (intent == "health" and reader.has_metrics):
            return paragraphs(*[await self._look_up(each, services) for each in request.intents])
        text = await self._explain(services)
        if wants_advice and self.again and self.found and self.found[1].trouble:
            return paragraphs(str(self.found[1]), brief.advice(self.found[0]))
        return text

    def _first(self, most: int, services: Sequence[str]) -> Sequence[str]:
        """Of the services given, else of all."""
        services = services or [service.name for service in self.reader.services]
        if len(services) > most:
            self.remarks.append(f"Not checked: {names(services[most:])}. Ask about each by name.")
        return services[:most]

    async def _look_up(self, intent: str, services: Sequence[str]) -> str:
        tool, look_up = _LOOKUPS[intent]
        if tool not in self.reader.offered:
            return f"**That cannot be checked:** no source of {doubts.SOURCES[tool]} is available."
        chosen = services if tool == RUNBOOKS else self._first(MOST_SCANNED, services)
        return await look_up(self.reader, self.request, chosen) or "**Name a service.**"

    async def _explain(self, services: Sequence[str]) -> str:
        reader = self.reader
        ambiguous = self.request.mentions.guessed_from and len(services) > 1
        if (ambiguous or not services) and (text := await self._search(services)):
            return text
        briefs: list[str] = []
        covered: set[str] = set()
        for service in self._first(MOST_BRIEFS, services):
            if service not in covered:
                case = await follow(reader, await reader.look(service, takes_piped=not briefs))
                covered.update(case.path)
                briefs.append(await self._write(case))
        return "\n\n---\n\n".join(briefs)

    async def _search(self, among: Sequence[str]) -> str | None:
        """None leaves each of `among` to be looked at."""
        reader = self.reader
        ranking = await reader.health("*")
        if ranking and (data(ranking) or LOGS not in reader.offered):
            case = await search.from_ranking(reader, ranking, among) if data(ranking) else None
            if case:
                return await self._write(case)
            if among:
                return None
            # Some faults fail no request, and show only in the logs.
            has_logs = LOGS in reader.offered and bool(reader.services)
            if has_logs and (found := await self._scan_logs(())):
                self.remarks += [f"{line}." for line in doubts.unranked(ranking)]
                return found
            return lookups.overview(ranking, reader, logs_read=has_logs)
        self.remarks += [f"{line}." for line in doubts.failures(ranking)]
        if LOGS in reader.offered and (among or reader.services):
            return await self._scan_logs(among) or (
                "**Inconclusive: no service stands out in the logs.** "
                "Logs alone cannot show that a service is healthy."
            )
        head = "**Inconclusive: there are no metrics or logs to judge.**"
        missed = [f"{line}." for line in doubts.out_of_reach(reader)]
        deploys = await self._look_up("deploys", among) if DEPLOYS in reader.offered else ""
        return paragraphs(head, *missed, deploys)

    async def _scan_logs(self, among: Sequence[str]) -> str | None:
        """None if no service stands out."""
        start, looks = await search.from_logs(self.reader, self._first(MOST_SCANNED, among))
        case = await follow(self.reader, await self.reader.look(start)) if start else None
        if case and len(looks) > 1 and not conclude(case, self.reader.now).trouble:
            case = None
        self.remarks += search.remarks_on(
            [x for x in looks if not case or x.service not in case.path]
        )
        return await self._write(case) if case else None

    async def _write(self, case: Case) -> str:
        verdict = conclude(case, self.reader.now)
        if verdict.trouble:
            await find_runbook(self.reader, case, self.hints)
        if self.found is None or (verdict.trouble and not self.found[1].trouble):
            self.found = case, verdict
        return brief.write(case, verdict, self.reader)
