"""What a brief rules out, what does not fit it, and what could not be checked."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from copilot.agent.triage.case import Case, named_in_errors
from copilot.agent.triage.reads import DEPLOYS, HEALTH, LOGS, RUNBOOKS, Look, Reader, data, has_logs
from copilot.agent.triage.signatures import gist, is_error
from copilot.agent.triage.wording import cite, code, listed, name, names, plain, when
from copilot.analysis.metrics import KNOWN
from copilot.clock import parse_time
from copilot.records import Evidence, Json

SOURCES = {HEALTH: "metrics", LOGS: "logs", DEPLOYS: "deploys", RUNBOOKS: "runbooks"}
_VITAL = ("error_rate", "latency_p95_ms")
PLANTED = "Log text that reads like an instruction was ignored"
SPREADS_WITHIN = timedelta(minutes=5)
"""How soon a caller is expected to feel its dependency's trouble."""


def ruled_out(case: Case, reader: Reader) -> Iterator[str]:
    chain = case.chain[::-1]
    troubled = [look for look in chain if look.troubled]
    if idle := [look for look in troubled if data(look.deploys) and not look.shipped]:
        hours = data(idle[0].deploys)["window"]["hours"]
        where = names([look.service for look in idle])
        yield f"A deploy: none to {where} in {hours} h {cite(*(look.deploys for look in idle))}"
    for look in chain:
        if innocent := _innocent_deploy(look, case, reader.now):
            yield f"{innocent} {cite(look.deploys_source)}"
    for look in troubled:
        doubted = {*case.path, *named_in_errors(reader, look), *look.slow_calls}
        well = [row["service"] for row in look.dependencies if "reason" not in row]
        if well := [service for service in well if service not in doubted]:
            yield f"Healthy dependencies of {look.who}: {names(well)} {cite(look.health)}"
    for look in chain:
        if old := next(filter(is_error, look.errors.old), None):
            state = old["trend"] if old["trend"] in ("steady", "falling") else "already over"
            yield f"Old noise in {look.who}: {code(gist(old), 100)} is {state} {cite(look.logs)}"


def _the_deploy(deploy: Json, look: Look, now: datetime) -> str:
    at = f"at {when(deploy['time'], now)} UTC" if deploy["time"] else "at an unknown time"
    return f"deploy of {code(deploy['version'])} to {look.who} {at}"


def _innocent_deploy(look: Look, case: Case, now: datetime) -> str | None:
    deploy = look.deploy or next(iter(look.shipped), None)
    if deploy is None or not deploy["time"] or deploy is case.origin.deploy:
        return None
    what, began = f"The {_the_deploy(deploy, look, now)}", case.origin.began or look.began
    if look.deploy and look.began and began and look.began - began > SPREADS_WITHIN:
        return None  # it was well until its own deploy, so it may be a second fault
    if began and parse_time(deploy["time"]) > began:
        where = f" in {case.origin.who}" * (look is not case.origin and bool(case.origin.began))
        return f"{what} came after the trouble{where} began"
    if look.began and not look.deploy:
        return f"{what} came well before the trouble"
    return f"{what}: its metrics are as usual" if look.status == "healthy" and not began else None


def also_seen(case: Case, reader: Reader) -> Iterator[str]:
    for look in case.chain:
        deploy = look.deploy or next(iter(look.shipped), None)
        blamed = deploy is case.origin.deploy
        if deploy and not blamed and not _innocent_deploy(look, case, reader.now):
            what = _the_deploy(deploy, look, reader.now)
            yield f"Not ruled out: the {what} {cite(look.deploys_source)}"
        unwell = [r for r in look.dependencies if "reason" in r and r["status"] != "no_data"]
        unwell = [row for row in unwell if "ended" not in row or "ended" in data(look.health)]
        for row in [row for row in unwell if row["service"] not in case.path][:3]:
            who = name(row["service"])
            yield f"In the dependency {who}: {plain(row['reason'])} {cite(look.health)}"
    named = named_in_errors(reader, case.origin)
    for look in case.others:
        if look.troubled and not look.suffering:
            yield f"The dependency {look.who} has new errors too {cite(look.logs)}"
        elif look.service in named and not look.troubled:
            state = "its metrics look usual" if look.status == "healthy" else "it shows no fault"
            yield f"The errors name {look.who}, but {state} {cite(case.origin.logs, look.health)}"
    if planted := [look.logs for look in case.looks if look.errors.planted]:
        yield f"{PLANTED} {cite(*planted)}"


def failures(*reads: Evidence | None) -> Iterator[str]:
    """Reads that failed, or gave only a part."""
    for read in filter(None, reads):
        what, result = SOURCES[read.tool].capitalize(), data(read)
        if read.args.get("service") not in (None, "*"):
            what += f" of {name(read.args['service'])}"
        if read.is_error:
            yield f"{what} could not be read: {code(read.result['error'], 300)} {cite(read)}"
        limits = (*result.get("gaps", ()), *result.get("notes", ()))
        for gap in limits[: 1 if read.tool == LOGS and not has_logs(read) else 3]:
            yield f"{what}: {code(gap, 300)} {cite(read)}"
        if result.get("sampled"):
            yield f"{what} were sampled, so a rare error may be missing {cite(read)}"


def unranked(ranking: Evidence | None) -> Iterator[str]:
    yield from failures(ranking)
    for key, words in (("no_data", "No usable metrics for"), ("no_traffic", "No traffic in")):
        if services := data(ranking).get(key):
            yield f"{words} {names(services)} {cite(ranking)}"


def out_of_reach(reader: Reader) -> Iterator[str]:
    if HEALTH in reader.offered and reader.looks_back > reader.reach + timedelta(minutes=1):
        yield "Metrics more than a few hours old: pass --now with that time to judge them"


def not_checked(case: Case, reader: Reader, *, needs_runbook: bool) -> Iterator[str]:
    wanted = [tool for tool in SOURCES if needs_runbook or tool != RUNBOOKS]
    if absent := [SOURCES[tool] for tool in wanted if tool not in reader.offered]:
        yield f"{listed(absent).capitalize()}: no source is available"
    yield from out_of_reach(reader)
    yield from unranked(case.ranking)
    known = {look.service for look in case.looks if look.troubled}
    for look in case.chain:
        yield from failures(look.health, look.logs, look.deploys)
        absent = [KNOWN[m] for m in data(look.health).get("not_measured", ()) if m in _VITAL]
        if absent and look.status == "healthy":
            yield f"Not measured for {look.who}: {listed(absent)} {cite(look.health)}"
        if data(look.logs) and not has_logs(look.logs) and not data(look.logs).get("notes"):
            yield f"Logs of {look.who}: there are none in the window {cite(look.logs)}"
        blind = [row["service"] for row in look.dependencies if row["status"] == "no_data"]
        if not case.ranking and (blind := [service for service in blind if service not in known]):
            yield f"No usable metrics for {names(blind)} {cite(look.health)}"
    yield from failures(*(look.logs for look in case.others if look.logs and look.logs.partial))
