"""Sorts a service's log signatures into news, old noise and planted instructions."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from copilot.analysis.injection import instruction_like
from copilot.clock import parse_time
from copilot.records import Evidence, Json

NEAR = timedelta(minutes=2)
MAIN_SHARE = 0.1
"""An error this common, beside the commonest, may lead if it came first."""
_EXCEPTION = r"(?m)^(?:Caused by: )?((?:[\w$]+\.)*\w*(?:Error|Exception|Timeout)\w*(?:: .*)?)$"


@dataclass
class Errors:
    fresh: list[Json] = field(default_factory=list)
    """New or rising at about the time of the trouble; the most telling first."""
    undated: list[Json] = field(default_factory=list)
    """Present throughout, with no earlier logs to compare with; the commonest first."""
    old: list[Json] = field(default_factory=list)
    planted: int = 0

    @property
    def lead(self) -> Json | None:
        return next(filter(is_error, self.fresh), None)

    @property
    def began(self) -> datetime | None:
        lead = self.lead
        return _time(lead, "first_seen") if lead and lead["trend"] != "rising" else None


def is_error(signature: Json) -> bool:
    return signature["level"] in ("ERROR", "FATAL")


def is_planted(signature: Json) -> bool:
    return any(instruction_like(signature.get(key) or "") for key in ("template", "sample"))


def message(signature: Json) -> str:
    """Its first line, with the parts that vary masked."""
    return str(signature["template"]).strip().partition("\n")[0]


def exception(signature: Json) -> str | None:
    """The innermost exception of its stack trace, if the first line does not already name it."""
    found = re.findall(_EXCEPTION, str(signature.get("sample", "")).partition("\n")[2])
    return found[-1] if found and found[-1].partition(":")[0] not in message(signature) else None


def _time(signature: Json, key: str) -> datetime | None:
    return parse_time(signature[key]) if signature.get(key) else None


def sort_errors(logs: Evidence | None, onset: datetime | None) -> Errors:
    errors = Errors()
    if logs is None or logs.is_error:
        return errors
    histograms = {chart.key: chart.values for chart in logs.charts}
    for signature in logs.result.get("signatures", ()):
        last = _time(signature, "last_seen")
        if is_planted(signature):
            errors.planted += 1
        elif signature["trend"] in ("steady", "falling") or (
            onset and last and last < onset - NEAR
        ):
            errors.old.append(signature)
        elif signature["trend"] != "unknown" or _appears(signature, logs):
            errors.fresh.append(signature)
        elif _surges([count or 0 for count in histograms.get(signature["id"], ())]):
            errors.fresh.append({**signature, "trend": "rising"})
        else:
            errors.undated.append(signature)
    for group in (errors.fresh, errors.undated, errors.old):
        group.sort(key=lambda signature: (not is_error(signature), -signature["count"]))
    _put_the_first_main_error_first(errors.fresh)
    return errors


def _appears(signature: Json, logs: Evidence) -> bool:
    """Whether it was absent for longer than its own pace since then would explain."""
    first, last = _time(signature, "first_seen"), _time(signature, "last_seen")
    if first is None or last is None:
        return bool(signature["level"] == "FATAL")
    covered = (logs.result.get("data_covers") or {}).get("start") or logs.args["start"]
    quiet = first - max(parse_time(logs.args["start"]), parse_time(covered))
    if signature["count"] < 3:
        return bool(signature["level"] == "FATAL")
    return bool(
        quiet > 5 * (last - first) / (signature["count"] - 1) and quiet > (last - first) / 10
    )


def _surges(counts: list[float]) -> bool:
    third = len(counts) // 3
    return third > 0 and sum(counts[-third:]) > 4 * sum(counts[:third]) + 10


def _put_the_first_main_error_first(fresh: list[Json]) -> None:
    """In a cascade, what failed first says more than what failed most."""
    errors = [signature for signature in fresh if is_error(signature)]
    main = [s for s in errors if s["count"] >= MAIN_SHARE * errors[0]["count"]]
    timed = [(time, s) for s in main if s["trend"] != "rising" and (time := _time(s, "first_seen"))]
    if timed:
        earliest = min(time for time, _ in timed)
        lead = next(s for time, s in timed if time <= earliest + NEAR / 4)
        fresh.insert(0, fresh.pop(fresh.index(lead)))
