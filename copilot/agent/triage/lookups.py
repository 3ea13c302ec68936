"""Narrow answers to narrow questions."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from anyio import gather

from copilot.agent.triage import doubts
from copilot.agent.triage.brief import deploy_line, signature_line, suspect_line
from copilot.agent.triage.names import PLACEHOLDER, whole_names
from copilot.agent.triage.question import Request
from copilot.agent.triage.reads import LOGS, RUNBOOKS, Reader, data, has_logs
from copilot.agent.triage.signatures import is_planted
from copilot.agent.triage.steps import next_step
from copilot.agent.triage.verdict import UNJUDGED
from copilot.agent.triage.wording import cite, code, name, names, paragraphs, plain, section, when
from copilot.clock import parse_time
from copilot.records import Evidence
from copilot.tools.deploys import MAX_HOURS

MOST_LINES = 8
_ASKING = (
    r"(?i)\b(?:(?:what|where)(?:'s| is| does)|is there|do we have|show(?: me)?|find|search|give me|"
    r"(?:how|what) (?:do|can|should) (?:i|we|you)(?: do)?|how to|(?:run|play) ?-?books?|"
    r"the|an?|for|say|about|please|it|that|this|and|on)\b|[?,]"
)
_SOUGHT = (
    r"\b(?:mention(?:s|ing)?|containing|matching|(?:search|grep)\b.* for) ([^§?]+?)"
    r"(?: (?:in|from|since|over|today)\b|\W*$)"
)


def _bullets(lines: Sequence[str], *reads: Evidence) -> str:
    rest = [f"More are in {cite(*reads)}"] * (len(lines) > MOST_LINES)
    return "\n".join(f"- {line}" for line in [*lines[:MOST_LINES], *rest])


def _problems(*reads: Evidence | None) -> str:
    return section("Not checked", doubts.failures(*reads))


def _answered(reads: Sequence[Evidence | None]) -> list[Evidence]:
    return [read for read in reads if read and not read.is_error]


def overview(ranking: Evidence | None, reader: Reader, *, logs_read: bool = False) -> str:
    """Every service at once, by its metrics alone."""
    result, head = data(ranking), "**Inconclusive: the metrics do not show that all is well.**"
    lines = [suspect_line(row, reader.now) for row in result.get("suspects", ())]
    if result.get("status") == "healthy":
        well, since = result["by_status"]["healthy"], when(result["window"]["start"], reader.now)
        head = f"**Healthy: no service's metrics show trouble{' now' * bool(lines)}.** "
        head += f"Of {result['services_checked']} checked since {since} UTC, {well} are healthy"
        head += f" {cite(ranking)}."
    elif lines:
        head = f"**Not all is well.** The suspects, likeliest cause first {cite(ranking)}:"
    has_unread = LOGS in reader.offered and not (lines or logs_read)
    unread = ["Logs: name a service to have them read"] * has_unread
    missed = [*doubts.unranked(ranking), *doubts.out_of_reach(reader), *unread]
    return paragraphs(head, _bullets(lines, *_answered([ranking])), section("Not checked", missed))


async def health(reader: Reader, request: Request, services: Sequence[str]) -> str:
    reads = await gather(*map(reader.health, services))
    missed = section("Not checked", [*doubts.failures(*reads), *doubts.out_of_reach(reader)])
    return paragraphs(*(_health(read, reader.now) for read in _answered(reads)), missed)


def _health(read: Evidence, now: datetime) -> str:
    result, lead = read.result, ""
    status, began = result["status"], result["began"]
    head = f"**{name(result['service'])} {UNJUDGED.get(status, f'is {status}')}**"
    if status in UNJUDGED:
        head += f": {plain(result['reason'])}"
    elif "ended" in result:
        head += f" now, but was not from {when(began, now)} to {when(result['ended'], now)} UTC"
    elif began:
        head += f" since {when(began, now)} UTC"
    if origin := result.get("likely_origin"):
        lead = f"It probably suffers from {name(origin['service'])} {cite(read)}."
    elif deploy := result.get("deploy_before_change"):
        what = f"{code(deploy['version'])} at {when(deploy['time'], now)} UTC"
        lead = f"That began just after the deploy of {what} {cite(read)}."
    lines = [plain(row["finding"]) for row in result["metrics"]]
    return paragraphs(f"{head} {cite(read)}.", _bullets(lines, read), lead)


async def deploys(reader: Reader, request: Request, services: Sequence[str]) -> str:
    span, now = reader.span, reader.now
    latest = not span and request.says(r"\b(?:last|latest|version|when|who)\b")
    least = timedelta(hours=MAX_HOURS if latest else 0 if span else 24)
    reads = await gather(*(reader.deploys(service, least) for service in services))
    if not (good := _answered(reads)):
        return _problems(*reads)
    rows = [
        (deploy["time"], deploy, read)
        for read in good
        for deploy in read.result["deploys"][: 3 if latest else None]
        if not (span and deploy["time"]) or span.start <= parse_time(deploy["time"]) <= span.end
    ]
    lines = [
        f"{f'{when(time, now)} UTC' if time else 'Time unknown'}, "
        f"{name(read.result['service'])}: {deploy_line(deploy)} {cite(read)}"
        for time, deploy, read in sorted(rows, key=lambda row: row[0] or "~", reverse=True)
    ]
    period = f"in the last {good[0].result['window']['hours']} h"
    if span and reader.looks_back <= timedelta(hours=MAX_HOURS):
        period = "in that period"
    head = "**Latest deploys**" if latest else f"**Deploys {period}, newest first**"
    if not lines:
        where = names([read.result["service"] for read in good], len(good))
        head = f"**No deploys** to {where} {period} {cite(*good)}."
    return paragraphs(head, _bullets(lines, *good), _problems(*reads))


async def logs(reader: Reader, request: Request, services: Sequence[str]) -> str:
    sought = re.search(_SOUGHT, request.mentions.rest)
    pattern = "|".join(request.quoted) or (sought[1] if sought else "")
    level = "WARN" if request.says(r"\bwarn") else "ERROR"
    if not request.says(r"\b(?:warn|error|exception|panic|trace)"):
        level = "ALL" if pattern else "WARN"
    jobs = (reader.logs(service, level, pattern=pattern[:200] or None) for service in services)
    reads = await gather(*jobs)
    found = sorted(_answered(reads), key=lambda read: not read.result["signatures"])
    return paragraphs(*(_logs(read, reader.now) for read in found), _problems(*reads))


def _logs(read: Evidence, now: datetime) -> str:
    result, source = read.result, cite(read)
    what = {"ERROR": "errors", "WARN": "warnings or errors", "ALL": "events"}[result["level"]]
    what += f" with {code(result['pattern'])}" if "pattern" in result else ""
    start, end = (when(result["window"][edge], now) for edge in ("start", "end"))
    where = f"in {name(result['service'])} from {start} to {end} UTC"
    if not has_logs(read):
        return f"**No logs at all** {where} {source}. That is not a sign of health."
    if not result["signatures"]:
        return f"**No {what}** {where} {source}."
    lines = [signature_line(s) for s in result["signatures"] if not is_planted(s)]
    return paragraphs(
        f"**{what[0].upper()}{what[1:]}** {where}: {result['total_events']} {source}.",
        _bullets(lines, read),
        f"{doubts.PLANTED} {source}." * (len(lines) < len(result["signatures"])),
    )


def topic(request: Request, reader: Reader) -> str:
    """The question without its services, or the words that only ask for a runbook."""
    text = whole_names(request.text, reader.services)[1].replace(PLACEHOLDER, " ")
    return " ".join(re.sub(_ASKING, " ", text).split())[:1000]


async def runbook(reader: Reader, request: Request, services: Sequence[str]) -> str:
    # A word of the topic, such as 'queue', is no reason to keep to one service's runbooks.
    service = services[0] if len(services) == 1 and not request.mentions.guessed_from else None
    query = topic(request, reader) or service or request.text
    read = await reader.read(RUNBOOKS, query=query, service=service, k=3)
    if read is None or read.is_error:
        return _problems(read)
    if not (results := read.result["results"]):
        return f"**No runbook matches** {cite(read)}. Try the words of the error or the alert."
    others = [code(hit["source"], 300) for hit in results[1:]]
    return paragraphs(next_step(read, "Runbook", whole=True), section("Other matches", others))


def catalogue(reader: Reader, services: Sequence[str]) -> str:
    if not services:
        known = names(sorted(service.name for service in reader.services), 50)
        return f"**Services:** {known or 'none are listed'}."
    lines = []
    for service in (s for s in reader.services if s.name in services):
        callers = [s.name for s in reader.services if service.name in s.depends_on]
        facts = [
            f"belongs to the team {name(service.team)}" if service.team else "has no listed team",
            f"depends on {names(service.depends_on, 20) or 'nothing that is listed'}",
            *([f"is called by {names(callers, 20)}"] if callers else []),
        ]
        lines.append(f"**{name(service.name)}** {'; '.join(facts)}.")
    return paragraphs(*lines) or "**That service is not in the catalogue.**"
