"""Sorts a service's log signatures into news, old noise and planted instructions."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from copilot.analysis.injection import instruction_like
from copilot.clock import parse_time
from copilot.records import Evidence, Json

NEAR = timedelta(minutes=2)
SHORTEST_GIST = 25
MAIN_SHARE = 0.1
"""An error this common, beside the commonest, may lead if it came first."""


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
    """With the parts that vary masked. A stack trace's is 'its first line | its exception'."""
    return str(signature["template"]).strip().partition("\n")[0]


def gist(signature: Json) -> str:
    """The exception if there is one, as the line above it often says only that something failed."""
    _, _, last = message(signature).rpartition(" | ")
    text = last if len(last) >= SHORTEST_GIST else message(signature)
    # Its frame, and a bracket of masked values, can wait for the evidence.
    short = re.sub(r" \([^()]*<\*>[^()]*\)$", "", re.sub(r" at \S+[.:]\S+$", "", text))
    return short if len(short) >= SHORTEST_GIST else text


def trend(signature: Json) -> str:
    return "of unknown trend" if signature["trend"] == "unknown" else str(signature["trend"])


def goes_on(signature: Json, logs: Evidence | None) -> bool:
    """Whether it is still there when the logs end, or has no time to say otherwise."""
    last = _time(signature, "last_seen")
    if logs is None or last is None:
        return True
    spans = (logs.result["window"], logs.result.get("data_covers") or logs.result["window"])
    return min(parse_time(span["end"]) for span in spans) - last <= 3 * NEAR


def _time(signature: Json, key: str) -> datetime | None:
    return parse_time(signature[key]) if signature.get(key) else None


def sort_errors(logs: Evidence | None, onset: datetime | None, *, chronic: bool) -> Errors:
    """In a `chronic` outage, older than the baseline, a steady error is no mere noise."""
    errors = Errors()
    if logs is None or logs.is_error:
        return errors
    histograms = {chart.key: chart.values for chart in logs.charts}
    for signature in logs.result.get("signatures", ()):
        last = _time(signature, "last_seen")
        if is_planted(signature):
            errors.planted += 1
        elif chronic and signature["trend"] in ("steady", "falling"):
            errors.undated.append(signature)
        elif signature["trend"] in ("steady", "falling") or (
            onset and last and last < onset - NEAR
        ):
            errors.old.append(signature)
        elif signature["trend"] != "unknown":
            errors.fresh.append(signature)
        elif _appears(signature, logs) and _stands_out(signature, logs):
            errors.fresh.append({**signature, "trend": "new within these logs"})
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
    if first is None or last is None or signature["count"] < 3:
        return bool(signature["level"] == "FATAL")
    starts = (logs.result["window"], logs.result.get("data_covers") or logs.result["window"])
    quiet = first - max(parse_time(span["start"]) for span in starts)
    return bool(quiet > (last - first) * max(5 / (signature["count"] - 1), 0.1))


def _stands_out(signature: Json, logs: Evidence) -> bool:
    """A long log has many rare messages that happen to start somewhere in the middle."""
    most = max(s["count"] for s in logs.result["signatures"] if is_error(s) == is_error(signature))
    common: bool = signature["count"] >= MAIN_SHARE * most
    return common or goes_on(signature, logs) or signature["level"] == "FATAL"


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
