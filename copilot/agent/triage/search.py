"""Finds the service to start from when a question names none."""

from collections.abc import Sequence
from datetime import timedelta

from anyio import gather

from copilot.agent.triage.case import Case, follow
from copilot.agent.triage.doubts import failures
from copilot.agent.triage.reads import Look, Reader, data, has_logs
from copilot.agent.triage.wording import cite, names
from copilot.clock import parse_time
from copilot.records import Evidence, Json

NEAR_THE_TIME = timedelta(minutes=10)


async def from_ranking(reader: Reader, ranking: Evidence, among: Sequence[str]) -> Case | None:
    """From the top suspect, or the one that began at the time asked about."""
    suspects = data(ranking)["suspects"]
    rows = [row for row in suspects if not among or row["service"] in among]
    if not rows:
        return None
    top = next((row for row in rows if _began_then(row, reader)), rows[0])
    # A caller that was just deployed may be what overloads the top suspect.
    callers = (row for row in suspects if row.get("suffers_from") == top["service"])
    start = next((row for row in callers if "deploy_before_change" in row), top)
    case = await follow(reader, await reader.look(start["service"]))
    case.ranking = ranking
    return case


def _began_then(row: Json, reader: Reader) -> bool:
    moment = reader.span and reader.span.moment
    return bool(moment and row["began"] and abs(parse_time(row["began"]) - moment) <= NEAR_THE_TIME)


async def from_logs(reader: Reader, services: Sequence[str]) -> tuple[str | None, list[Look]]:
    """The service with the most new errors, if any stands out, and the logs of each."""
    reads = await gather(*map(reader.warnings, services))
    looks = [Look(service, None, read, None) for service, read in zip(services, reads, strict=True)]
    loudest = max(looks, key=_loudness)
    return loudest.service if any(_loudness(loudest)) or len(looks) == 1 else None, looks


def remarks_on(looks: Sequence[Look]) -> list[str]:
    """What to say of the services whose logs were read, and which the brief is not about."""
    reads = [look.logs for look in looks if look.logs]
    doubtful = [read for read in reads if read.is_error or read.partial or has_logs(read)]
    remarks = [f"{line}." for line in failures(*doubtful)]
    groups: dict[str, list[Look]] = {}
    for look in (look for look in looks if data(look.logs)):
        quiet = "No new errors are in" if has_logs(look.logs) else "There are no logs of"
        groups.setdefault("New errors are in" if look.troubled else quiet, []).append(look)
    for words, some in sorted(groups.items()):
        where = names([look.service for look in some], len(some))
        remarks.append(f"{words} {where} {cite(*(look.logs for look in some))}.")
    return remarks


def _loudness(look: Look) -> list[int]:
    leading = (look.errors.lead, next(iter(look.errors.undated), None))
    return [signature["count"] if signature else 0 for signature in leading]
