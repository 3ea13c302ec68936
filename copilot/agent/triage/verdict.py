"""The conclusion that a brief leads with."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from copilot.agent.triage.case import Case, unusual_metrics
from copilot.agent.triage.reads import Look, data
from copilot.agent.triage.signatures import exception, is_error, message
from copilot.agent.triage.wording import cite, code, name, names, plain, when
from copilot.analysis.metrics import metric_named
from copilot.clock import parse_time
from copilot.records import Json

CLOSE = timedelta(minutes=15)
"""A deploy further before the trouble than this is only a possible cause."""


@dataclass(frozen=True)
class Verdict:
    headline: str
    support: str
    trouble: bool = True

    def __str__(self) -> str:
        return f"**{self.headline}.** {self.support}".strip()


def conclude(case: Case, now: datetime) -> Verdict:
    asked, origin = case.asked, case.origin
    if not asked.troubled:
        return _suspected_by_callers(case) or _no_trouble(asked, now)
    who, state = name(origin.service), _state(origin, now)
    if origin is not asked:
        via = f" through {names(case.path[1:-1])}" if case.path[1:-1] else ""
        state += f" {name(asked.service)} depends on it{via}, and {_since(asked, now)}."
    if deploy := origin.deploy:
        close = origin.began and origin.began - parse_time(deploy["time"]) <= CLOSE
        return Verdict(
            f"{'Likely' if close else 'Possible'} cause: the deploy of {code(deploy['version'])} to {who}",
            f"It went out at {when(deploy['time'], now)} UTC {cite(origin.deploys_source)}. {state} "
            "The link is one of timing, not proof.",
        )
    if strained := _strained(origin):
        return Verdict(f"Likely cause: {who} is short of {strained}", state)
    if origin is not asked:
        sure = "Likely" if origin.troubled else "Possible"
        return Verdict(f"{sure} cause: the dependency {who}", state)
    if origin.errors.lead:
        return Verdict(
            f"Likely cause: a new failure in {who}", f"{state} What set it off is not in the data."
        )
    if origin.status in ("no_data", "no_traffic"):
        return Verdict(f"Inconclusive: {who} has gone quiet", state)
    if case.ranking:
        return Verdict(
            f"Likely cause: a fault in {who}", f"{state} What set it off is not in the data."
        )
    return Verdict(f"Inconclusive: the trouble in {who} has no clear cause", state)


def _strained(look: Look) -> str:
    metrics = [metric_named(row["metric"]) for row in unusual_metrics(look)]
    short = [metric.label for metric in metrics if metric.kind == "saturation"]
    # A busy process takes more memory too, and a full one burns CPU: the fuller is the cause.
    levels = {
        metric_named(row["metric"]).label: row.get("peak") or row["current"] or 0
        for row in unusual_metrics(look)
    }
    return plain(max(short, key=lambda label: levels[label])) if short else ""


def _since(look: Look, now: datetime) -> str:
    health = data(look.health)
    since = f" since {when(look.began, now)} UTC" if look.began else ""
    if ended := health.get("ended"):
        return f"was degraded{since.replace('since', 'from').removesuffix(' UTC')} to {when(ended, now)} UTC, but has recovered {cite(look.health)}"
    if not look.suffering:
        if look.errors.lead:
            return f"has been logging errors{since} {cite(look.logs)}"
        return f"moved only slightly or briefly {cite(look.health)}"
    verb = {"no_data": "sent no metrics", "no_traffic": "had no traffic"}
    return f"has {verb.get(health['status'], 'been ' + health['status'])}{since or ' for hours'} {cite(look.health)}"


def _state(look: Look, now: datetime) -> str:
    sentence = f"{name(look.service)} {_since(look, now)}"
    if lead := look.errors.lead:
        joint = ", with" if look.suffering else ", led by"
        sentence += f"{joint} {telling(lead)}" + f" {cite(look.logs)}" * look.suffering
    return sentence + "."


def telling(signature: Json) -> str:
    return code(exception(signature) or message(signature))


def _suspected_by_callers(case: Case) -> Verdict | None:
    """The top of a ranking may look well itself."""
    rows = data(case.ranking).get("suspects", ())
    row = next((row for row in rows if row["service"] == case.asked.service), None)
    if row is None:
        return None
    reason = f"Its own metrics look usual, or nearly: {plain(row['reason'])} {cite(case.ranking)}."
    return Verdict(f"Inconclusive: the best lead is {name(row['service'])}", reason)


def _no_trouble(look: Look, now: datetime) -> Verdict:
    who, health, logs = name(look.service), data(look.health), data(look.logs)
    if look.status == "healthy":
        usual = f"Its metrics are within their usual range {cite(look.health)}"
        lead = look.errors.lead
        if lead and (lead["count"] >= 5 or lead["level"] == "FATAL"):
            error = f"{usual}, but {telling(lead)} is {trend(lead)} {cite(look.logs)}."
            return Verdict(f"Inconclusive: {who} looks healthy, but its errors have changed", error)
        quiet = f", and no error is new or rising {cite(look.logs)}" * (
            has_logs(look) and not lead and not look.errors.undated
        )
        return Verdict(f"{who} is healthy", f"{usual}{quiet}.", trouble=False)
    if common := next(filter(is_error, look.errors.undated), None):
        support = (
            f"The commonest is {telling(common)} {cite(look.logs)}. "
            "No earlier logs show whether that is usual."
        )
        return Verdict(f"Inconclusive: {who} logs errors, but none has a clear start", support)
    if health:
        state = {"no_traffic": "has no traffic", "no_data": "cannot be judged"}[health["status"]]
        support = f"Its metrics say: {plain(health['reason'])} {cite(look.health)}. That is not a sign of health."
        return Verdict(f"Inconclusive: {who} {state}", support, trouble=False)
    if logs and has_logs(look):
        found = "no new or rising error" if any(map(is_error, look.errors.old)) else "no error"
        support = f"There is {found} in the window {cite(look.logs)}. Logs alone cannot show that it is healthy."
        return Verdict(f"Inconclusive: the logs of {who} show no fault", support, trouble=False)
    return Verdict(f"Inconclusive: no metrics or logs of {who} could be read", "", trouble=False)


def trend(signature: Json) -> str:
    return {"unknown": "new within these logs"}.get(signature["trend"], str(signature["trend"]))


def has_logs(look: Look) -> bool:
    """Whether the source has lines in the window, of whatever level."""
    logs = data(look.logs)
    filtered = [count for why, count in logs.get("left_out", {}).items() if why != "outside_window"]
    covers, window = logs.get("data_covers"), logs.get("window", {})
    overlaps = covers and covers["start"] <= window["end"] and covers["end"] >= window["start"]
    return bool(logs.get("total_events") or any(filtered) or overlaps)
