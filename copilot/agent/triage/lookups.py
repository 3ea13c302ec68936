"""Narrow answers to narrow questions."""

import re
from collections.abc import Sequence
from datetime import timedelta

from copilot.agent.triage.brief import PLANTED, deploy_line, failures, signature_line
from copilot.agent.triage.question import Request
from copilot.agent.triage.reads import RUNBOOKS, Look, Reader, data, together
from copilot.agent.triage.signatures import is_planted
from copilot.agent.triage.steps import next_step
from copilot.agent.triage.verdict import has_logs
from copilot.agent.triage.wording import cite, code, name, names, paragraphs, plain, section, when
from copilot.clock import parse_time
from copilot.records import Evidence
from copilot.tools.deploys import MAX_HOURS

MOST_LINES = 8
_ASKING = (
    r"(?i)\b(?:(?:what|where)(?:'s| is| does)|is there|do we have|show(?: me)?|find|search|give me|"
    r"how (?:do|can|should) (?:i|we|you)|how to|(?:run|play) ?-?books?|the|an?|for|say|about|please|it|that|this|and|on)\b|\?"
)


def _bullets(lines: Sequence[str], rest: str) -> str:
    shown = [*lines[:MOST_LINES], *[rest] * (len(lines) > MOST_LINES)]
    return "\n".join(f"- {line}" for line in shown)


def _problems(*reads: Evidence | None) -> str:
    return section("Not checked", list(failures(*reads)))


async def health(reader: Reader, request: Request, services: Sequence[str]) -> str:
    reads = await together(*map(reader.health, services))
    return paragraphs(
        *(_health(read, reader) for read in reads if read and data(read)), _problems(*reads)
    )


def _health(read: Evidence, reader: Reader) -> str:
    result, now, source = read.result, reader.now, cite(read)
    state = {"no_traffic": "has no traffic", "no_data": "cannot be judged"}.get(result["status"])
    head = f"**{name(result['service'])} {state or 'is ' + result['status']}**"
    if state or "ended" in result:
        head += f": {plain(result['reason'])}"
    if "ended" in result:
        head += f", from {when(result['began'], now)} to {when(result['ended'], now)} UTC"
    elif result["began"] and not state:
        head += f" since {when(result['began'], now)} UTC"
    lines = [plain(row["finding"]) for row in result["metrics"]]
    leads = [f"{head} {source}.", _bullets(lines, f"More are in {source}")]
    if origin := result.get("likely_origin"):
        leads.append(f"It probably suffers from {name(origin['service'])} {source}.")
    elif deploy := result.get("deploy_before_change"):
        at = when(deploy["time"], now)
        leads.append(
            f"It began just after the deploy of {code(deploy['version'])} at {at} UTC {source}."
        )
    return paragraphs(*leads)


async def deploys(reader: Reader, request: Request, services: Sequence[str]) -> str:
    latest = request.says(r"\b(?:last|latest|version|when|who)\b") and not reader.span
    least = timedelta(hours=MAX_HOURS if latest else 0 if reader.span else 24)
    reads = await together(*(reader.deploys(service, least) for service in services))
    good = [read for read in reads if read and data(read)]
    if not good:
        return _problems(*reads)
    span, now = reader.span, reader.now
    rows = [
        (deploy, read)
        for read in good
        for deploy in read.result["deploys"][: 3 if latest else None]
        if not (span and deploy["time"]) or span.start <= parse_time(deploy["time"]) <= span.end
    ]
    rows.sort(key=lambda row: row[0]["time"] or "~", reverse=True)
    lines = [
        f"{when(deploy['time'], now) + ' UTC' if deploy['time'] else 'Time unknown'}, "
        f"{name(read.result['service'])}: {deploy_line(deploy)} {cite(read)}"
        for deploy, read in rows
    ]
    period = f"in the last {good[0].result['window']['hours']} h"
    if span and now - span.start <= timedelta(hours=MAX_HOURS):
        period = "in that period"
    who = names([read.result["service"] for read in good], 12)
    if not lines:
        return paragraphs(f"**No deploys** to {who} {period} {cite(*good)}.", _problems(*reads))
    head = "Latest deploys" if latest else f"Deploys {period}, newest first"
    return paragraphs(
        f"**{head}**", _bullets(lines, f"Older ones are in {cite(*good)}"), _problems(*reads)
    )


async def logs(reader: Reader, request: Request, services: Sequence[str]) -> str:
    sought = re.search(
        r"\b(?:mention(?:s|ing)?|containing|matching|(?:search|grep)\b.* for) ([^§?]+?)(?: (?:in|from|since|over|today)\b|\W*$)",
        request.mentions.rest,
    )
    pattern = "|".join(request.quoted)[:200] or (sought[1] if sought else None)
    level = "WARN" if request.says(r"\bwarn") else "ERROR"
    if not request.says(r"\b(?:warn|error|exception|panic|trace)"):
        level = "ALL" if pattern else "WARN"
    reads = await together(*(reader.logs(service, level, pattern=pattern) for service in services))
    good = [read for read in reads if read and data(read)]
    return paragraphs(*(_logs(read, reader) for read in good), _problems(*reads))


def _logs(read: Evidence, reader: Reader) -> str:
    args, source = read.args, cite(read)
    what = {"ERROR": "errors", "WARN": "warnings or errors", "ALL": "events"}[args["level"]]
    what += f" with {code(args['pattern'])}" if args["pattern"] else ""
    where = f"in {name(args['service'])} from {when(args['start'], reader.now)} to {when(args['end'], reader.now)} UTC"
    signatures = read.result["signatures"]
    if not signatures:
        if has_logs(Look(args["service"], None, read, None)):
            return f"**No {what}** {where} {source}."
        return f"**No logs at all** {where} {source}. That is not a sign of health."
    lines = [
        signature_line(s, "trend unknown" if s["trend"] == "unknown" else s["trend"])
        for s in signatures
        if not is_planted(s)
    ]
    return paragraphs(
        f"**{what[0].upper()}{what[1:]}** {where}: {read.result['total_events']} {source}.",
        _bullets(lines, f"More are in {source}"),
        f"{PLANTED} {source}." * (len(lines) < len(signatures)),
    )


def topic(request: Request) -> str:
    """The question without the words that only ask for a runbook."""
    return " ".join(re.sub(_ASKING, " ", request.text).split())[:1000]


async def runbook(reader: Reader, request: Request, services: Sequence[str]) -> str:
    query = topic(request) or request.text
    service = services[0] if len(services) == 1 else None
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
    return paragraphs(*lines)
