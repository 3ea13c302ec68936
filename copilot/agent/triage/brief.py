"""Writes a case up: conclusion, timeline, evidence, what was ruled out or missed, next step."""

import re
from collections.abc import Iterator
from datetime import datetime

from copilot.agent.triage import doubts
from copilot.agent.triage.case import Case
from copilot.agent.triage.reads import Look, Reader, data
from copilot.agent.triage.signatures import is_error, message
from copilot.agent.triage.steps import next_step
from copilot.agent.triage.verdict import Verdict
from copilot.agent.triage.wording import (
    cite,
    code,
    fence,
    listed,
    name,
    paragraphs,
    plain,
    section,
    when,
)
from copilot.analysis.metrics import metric_named
from copilot.clock import parse_time
from copilot.records import Json

_ROLLBACK = r"(?i)\broll ?-?back\b|\brollout undo\b"


def write(case: Case, verdict: Verdict, reader: Reader) -> str:
    timeline = _timeline(case, reader.now) if verdict.trouble else []
    evidence = [line for look in case.chain[::-1] for line in _evidence(look, look is case.origin)]
    return paragraphs(
        str(verdict),
        section("Other suspects", _other_suspects(case, reader.now)),
        section("Timeline (UTC)", timeline if len(timeline) > 1 else []),
        section("Evidence", evidence),
        section("Ruled out", doubts.ruled_out(case, reader)),
        section("Also seen", doubts.also_seen(case, reader)),
        section("Not checked", doubts.not_checked(case, reader, needs_runbook=verdict.trouble)),
        advice(case) if verdict.trouble else "",
    )


def deploy_line(deploy: Json) -> str:
    by = f" by {code(deploy['author'], 60)}" if deploy["author"] else ""
    usual = deploy["outcome"].lower() in ("succeeded", "success", "unknown")
    outcome = "" if usual else f" ({code(deploy['outcome'], 60)})"
    summary = f": {code(deploy['summary'])}" if deploy["summary"] else ""
    return f"{code(deploy['version'])}{by}{outcome}{summary}"


def signature_line(signature: Json) -> str:
    count = "once" if signature["count"] == 1 else f"{signature['count']} events"
    known = [signature["trend"]] * (signature["trend"] != "unknown")
    return f"{code(message(signature), 320)} ({', '.join([signature['level'], *known, count])})"


def suspect_line(row: Json, now: datetime) -> str:
    since = f", since {when(row['began'], now)} UTC" if row["began"] and "ended" not in row else ""
    deploy = row.get("deploy_before_change")
    after = f"; just after the deploy of {code(deploy['version'])}" if deploy else ""
    return f"{name(row['service'])}{since}: {plain(row['reason'])}{after}"


def _other_suspects(case: Case, now: datetime) -> list[str]:
    """Trouble that the conclusion does not explain, and rivals if it is itself only a lead."""
    rows = [
        row
        for row in case.suspects
        if row["service"] not in case.path and not row.keys() & {"suffers_from", "starved_by"}
        if row["status"] != "healthy" or case.origin.status == "healthy"
    ]
    return [f"{suspect_line(row, now)} {cite(case.ranking)}" for row in rows[:3]]


def _timeline(case: Case, now: datetime) -> list[str]:
    """What one service did within one minute shares a line."""
    lines: dict[str, list[str]] = {}
    events = [(time, look.who, text) for look in case.chain[::-1] for time, text in _events(look)]
    for time, who, text in sorted(events, key=lambda event: event[0]):
        lines.setdefault(f"{when(time, now)} {who}", []).append(text)
    return [f"{head}: {'; '.join(texts)}" for head, texts in lines.items()]


def _events(look: Look) -> Iterator[tuple[datetime, str]]:
    began, blamed = look.began, [look.deploy] if look.deploy else []
    later = [d for d in look.shipped if began and d["time"] and parse_time(d["time"]) > began]
    for deploy in {deploy["time"]: deploy for deploy in [*blamed, *later[:2]]}.values():
        text = f"deploy of {deploy_line(deploy)} {cite(look.deploys_source)}"
        yield parse_time(deploy["time"]), text
    starts: dict[str, list[str]] = {}
    for row in look.unusual:
        if row["state"] != "over_limit":
            starts.setdefault(row["began"], []).append(plain(metric_named(row["metric"]).label))
    for start, labels in starts.items():
        yield parse_time(start), f"{listed(labels)} left the usual range {cite(look.health)}"
    if look.errors.began:
        yield look.errors.began, f"the leading error appeared {cite(look.logs)}"
    if ended := data(look.health).get("ended"):
        yield parse_time(ended), f"that spell ended {cite(look.health)}"


def _evidence(look: Look, is_origin: bool) -> Iterator[str]:
    if shown := (look.unusual or [row for row in look.metrics if row["state"] != "stale"])[:5]:
        findings = "; ".join(plain(row["finding"]) for row in shown)
        yield f"{look.who}: {findings} {cite(look.health)}"
    errors, most = look.errors, 3 if is_origin else 1
    for signature in [*errors.fresh[:most], *errors.undated[: 1 if errors.lead else most]]:
        yield f"{look.who} logs {signature_line(signature)} {cite(look.logs)}"


def advice(case: Case) -> str:
    origin = case.origin
    over = "ended" in data(origin.health)
    if case.runbook and data(case.runbook).get("results"):
        steps = next_step(case.runbook, "If it comes back" if over else "Next step")
        no_deploy = data(origin.deploys) and origin.began and not any(c.deploy for c in case.chain)
        doubt = "No deploy came just before this trouble, so a rollback may not help."
        return paragraphs(steps, doubt if no_deploy and re.search(_ROLLBACK, steps) else "")
    step, sample = f"Look into {origin.who} with the team that owns it", ""
    if origin.deploy and over:
        step = f"It has recovered. Find out what in {code(origin.deploy['version'])} set it off"
    elif origin.deploy:
        step = f"Consider rolling back {code(origin.deploy['version'])} on {origin.who}"
    elif error := origin.errors.lead or next(filter(is_error, origin.errors.undated), None):
        step = f"Start from this event {cite(origin.logs)}, and the lines around it"
        sample = fence(error["sample"].strip(), "text")
    searched = f" No runbook matches {cite(case.runbook)}." if data(case.runbook) else ""
    failed = "".join(f" {line}." for line in doubts.failures(case.runbook))
    return paragraphs(f"**Next step:** {step}.{searched}{failed}", sample)
