"""Writes a case up: conclusion, timeline, evidence, what was ruled out or missed, next step."""

from collections.abc import Iterator
from datetime import datetime

from copilot.agent.triage.case import Case, named_in_errors, unusual_metrics
from copilot.agent.triage.reads import DEPLOYS, HEALTH, LOGS, RUNBOOKS, Look, Reader, data
from copilot.agent.triage.signatures import exception, is_error, message
from copilot.agent.triage.steps import next_step
from copilot.agent.triage.verdict import Verdict, has_logs, trend
from copilot.agent.triage.wording import (
    cite,
    code,
    listed,
    name,
    names,
    paragraphs,
    plain,
    section,
    when,
)
from copilot.analysis.metrics import metric_named
from copilot.clock import parse_time
from copilot.records import Evidence, Json

SOURCES = {HEALTH: "metrics", LOGS: "logs", DEPLOYS: "deploys", RUNBOOKS: "runbooks"}
PLANTED = "Log text that reads like an instruction was ignored"


def write(case: Case, verdict: Verdict, reader: Reader) -> str:
    events = (
        sorted(_timeline(case, reader.now), key=lambda event: event[0]) if verdict.trouble else []
    )
    timeline = [f"{when(time, reader.now)} {text}" for time, text in events]
    return paragraphs(
        str(verdict),
        section("Timeline (UTC)", timeline if len(timeline) > 1 else []),
        section(
            "Evidence", [line for look in reversed(case.chain) for line in _evidence(look, case)]
        ),
        section("Ruled out", list(_ruled_out(case, reader))),
        section("Also seen", list(_also_seen(case, reader))),
        section(
            "Not checked", list(not_checked(case.looks, reader, needs_runbook=verdict.trouble))
        ),
        _advice(case) if verdict.trouble else "",
    )


def deploy_line(deploy: Json) -> str:
    by = f" by {code(deploy['author'], 60)}" if deploy["author"] else ""
    usual = deploy["outcome"].lower() in ("succeeded", "success", "unknown")
    outcome = "" if usual else f" ({code(deploy['outcome'], 60)})"
    summary = f": {code(deploy['summary'].removesuffix('…'))}" if deploy["summary"] else ""
    return f"{code(deploy['version'])}{by}{outcome}{summary}"


def signature_line(signature: Json, state: str) -> str:
    inner = exception(signature)
    times = "once" if signature["count"] == 1 else f"{signature['count']} times"
    facts = ", ".join(filter(None, [signature["level"], state, times]))
    return f"{code(message(signature))}{f' from {code(inner)}' if inner else ''} ({facts})"


def _timeline(case: Case, now: datetime) -> Iterator[tuple[datetime, str]]:
    for look in reversed(case.chain):
        who, began = name(look.service), look.began
        timed = [(parse_time(d["time"]), d) for d in look.shipped if d["time"]]
        later = [(time, d) for time, d in timed if began and time > began][-2:]
        for time, deploy in [
            *((t, d) for t, d in timed if look.deploy and d["time"] == look.deploy["time"]),
            *later,
        ]:
            yield time, f"{who}: deploy of {deploy_line(deploy)} {cite(look.deploys_source)}"
        starts: dict[str, list[str]] = {}
        for row in unusual_metrics(look):
            if row.get("began") and row["state"] != "over_limit":
                starts.setdefault(row["began"], []).append(plain(metric_named(row["metric"]).label))
        for start, labels in starts.items():
            yield (
                parse_time(start),
                f"{who}: {listed(labels)} left the usual range {cite(look.health)}",
            )
        if look.errors.began:
            yield look.errors.began, f"{who}: the leading error first appears {cite(look.logs)}"
        if ended := data(look.health).get("ended"):
            yield parse_time(ended), f"{who}: last unusual reading {cite(look.health)}"


def _evidence(look: Look, case: Case) -> Iterator[str]:
    who, metrics = name(look.service), data(look.health).get("metrics", [])
    fresh = [row for row in metrics if row["state"] != "stale"]
    if shown := (unusual_metrics(look) or fresh)[:4]:
        yield f"{who}: {'; '.join(plain(row['finding']) for row in shown)} {cite(look.health)}"
    most = 3 if look is case.origin else 1
    for signature in look.errors.fresh[:most]:
        yield f"{who} logs {signature_line(signature, trend(signature))} {cite(look.logs)}"
    if not look.errors.lead:
        for signature in look.errors.undated[:most]:
            yield f"{who} logs {signature_line(signature, 'trend unknown')} {cite(look.logs)}"


def _ruled_out(case: Case, reader: Reader) -> Iterator[str]:
    for look in reversed(case.chain):
        who, rows = name(look.service), data(look.health).get("dependencies", ())
        blamed = {*case.path, *(other.service for other in case.others if other.troubled)}
        named = named_in_errors(reader, look)
        well = [r["service"] for r in rows if r["status"] == "healthy" and "reason" not in r]
        if look.troubled and (well := [s for s in well if s not in blamed and s not in named]):
            yield f"Healthy dependencies of {who}: {names(well)} {cite(look.health)}"
        if data(look.deploys) and (line := _other_deploys(look, case, reader.now)):
            yield f"{line} {cite(look.deploys)}"
        if old := [signature for signature in look.errors.old if is_error(signature)]:
            state = (
                old[0]["trend"]
                if old[0]["trend"] in ("steady", "falling")
                else "over before it began"
            )
            yield f"Old noise in {who}: {code(message(old[0]), 100)} is {state} {cite(look.logs)}"


def _other_deploys(look: Look, case: Case, now: datetime) -> str | None:
    who = name(look.service)
    if not look.shipped:
        hours = data(look.deploys)["window"]["hours"]
        return f"A deploy of {who}: none in the last {hours} h" if look.troubled else None
    deploy = look.deploy or look.shipped[0]
    if not deploy["time"] or (look.deploy and (look is case.origin or not _came_later(look, case))):
        return None
    what = f"The deploy of {code(deploy['version'])} to {who} at {when(deploy['time'], now)} UTC"
    if look.began and parse_time(deploy["time"]) > look.began or look.deploy:
        return f"{what} came after the trouble began"
    if look.began:
        return f"{what} came well before the trouble"
    return f"{what} did not move its metrics" if look.status == "healthy" else None


def _came_later(look: Look, case: Case) -> bool:
    """Whether the origin was already in trouble when this service was deployed."""
    began = case.origin.began
    return bool(look.deploy and began and parse_time(look.deploy["time"]) > began)


def _also_seen(case: Case, reader: Reader) -> Iterator[str]:
    """What does not fit the conclusion, or is beside it."""
    now, ranked = reader.now, data(case.ranking).get("suspects", [])
    for look in case.chain:
        who, source = name(look.service), cite(look.deploys_source)
        if look is not case.origin and look.deploy and not _came_later(look, case):
            yield f"Not ruled out: the deploy of {code(look.deploy['version'])} to {who} at {when(look.deploy['time'], now)} UTC {source}"
        elif not look.began and look.status != "healthy" and look.shipped:
            latest = look.shipped[0]
            at = f"at {when(latest['time'], now)} UTC" if latest["time"] else "at an unknown time"
            yield f"The last deploy to {who}, {at}, was {deploy_line(latest)} {source}"
        for row in data(look.health).get("dependencies", ()):
            if "reason" in row and row["status"] != "no_data" and row["service"] not in case.path:
                yield f"The dependency {name(row['service'])} ({row['status'].replace('_', ' ')}): {plain(row['reason'])} {cite(look.health)}"
    named = named_in_errors(reader, case.origin)
    for look in case.others:
        if look.service in named and not look.troubled:
            state = (
                "its own metrics look usual"
                if look.status == "healthy"
                else "nothing shows how it is doing"
            )
            yield f"The errors name {name(look.service)}, but {state} {cite(case.origin.logs, look.health)}"
    rest = [row for row in ranked if row["service"] not in case.path]
    apart = [
        row
        for row in rest
        if "suffers_from" not in row and (row["status"] != "healthy" or not case.origin.suffering)
    ]
    for row in apart[:3]:
        deploy = row.get("deploy_before_change")
        after = f"; just after the deploy of {code(deploy['version'])}" if deploy else ""
        since = (
            f" since {when(row['began'], now)} UTC" if row["began"] and "ended" not in row else ""
        )
        yield f"Another suspect, {name(row['service'])}{since}: {plain(row['reason'])}{after} {cite(case.ranking)}"
    if victims := [
        row["service"] for row in rest if "suffers_from" in row and row["status"] != "healthy"
    ]:
        yield f"Probably suffering from a dependency: {names(victims)} {cite(case.ranking)}"
    if planted := [look.logs for look in case.looks if look.errors.planted]:
        yield f"{PLANTED} {cite(*planted)}"


def failures(*reads: Evidence | None) -> Iterator[str]:
    """Reads that failed, or gave only a part."""
    for read in filter(None, reads):
        subject = read.args.get("service")
        what = SOURCES[read.tool].capitalize() + (
            f" of {name(subject)}" if subject not in (None, "*") else ""
        )
        if read.is_error:
            yield f"{what} could not be read: {code(read.result['error'], 300)} {cite(read)}"
        for gap in data(read).get("gaps", ())[:2]:
            yield f"{what} are incomplete: {code(gap, 300)} {cite(read)}"
        if data(read).get("sampled"):
            yield f"{what} were sampled, so a rare error may be missing {cite(read)}"


def not_checked(looks: list[Look], reader: Reader, *, needs_runbook: bool) -> Iterator[str]:
    absent = [
        kind
        for tool, kind in SOURCES.items()
        if tool not in reader.offered and (needs_runbook or tool != RUNBOOKS)
    ]
    if absent:
        yield f"{listed(absent).capitalize()}: no source is available"
    looked_at = {look.service for look in looks if look.troubled}
    for look in looks:
        yield from failures(look.health, look.logs, look.deploys)
        if data(look.logs) and not has_logs(look):
            yield f"Logs of {name(look.service)}: there are none in the window {cite(look.logs)}"
        rows = data(look.health).get("dependencies", ())
        if blind := [
            r["service"] for r in rows if r["status"] == "no_data" and r["service"] not in looked_at
        ]:
            yield f"No usable metrics for {names(blind)} {cite(look.health)}"
    window = next((w for look in looks if (w := data(look.health).get("window"))), None)
    if (
        window
        and reader.span
        and (parse_time(window["start"]) - reader.span.start).total_seconds() > 60
    ):
        yield f"Metrics before {when(window['start'], reader.now)} UTC; to judge an earlier time, pass --now"


def _advice(case: Case) -> str:
    if case.runbook and data(case.runbook).get("results"):
        return next_step(case.runbook, "Next step")
    origin, who = case.origin, name(case.origin.service)
    step = f"Look into {who}" + (", starting with the leading error" if origin.errors.lead else "")
    if origin.deploy:
        step = f"Consider rolling back {code(origin.deploy['version'])} on {who}"
    missing = next(failures(case.runbook), None) or (
        case.runbook and f"No runbook matches {cite(case.runbook)}"
    )
    return f"**Next step:** {step}." + (f" {missing}." if missing else "")
