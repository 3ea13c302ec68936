"""The conclusion that a brief leads with."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from copilot.agent.triage.case import Case
from copilot.agent.triage.reads import Look, data, has_logs
from copilot.agent.triage.signatures import gist, goes_on, is_error, trend
from copilot.agent.triage.wording import cite, code, name, names, plain, sentences, when
from copilot.analysis.metrics import metric_named
from copilot.clock import parse_time
from copilot.records import Json

CLOSE = timedelta(minutes=15)
"""A deploy further before the trouble than this is only a possible cause."""
FEW_ERRORS = 5
"""Fewer new errors than this do not outweigh healthy metrics."""
UNJUDGED = {"no_traffic": "has no traffic", "no_data": "cannot be judged"}
_UNEXPLAINED = "What set it off is not in the data"


@dataclass(frozen=True)
class Verdict:
    headline: str
    support: str
    trouble: bool = True

    def __str__(self) -> str:
        return f"**{self.headline}.** {self.support}".strip()


def conclude(case: Case, now: datetime) -> Verdict:
    asked, origin = case.asked, case.origin
    if best_lead := _suspected_by_callers(case):
        return best_lead
    if not asked.troubled:
        return _no_trouble(asked)
    who, lead = origin.who, origin.errors.lead
    state = f"{who} {_state(origin, now)}"
    error = f"Its leading error is {code(gist(lead))} {cite(origin.logs)}" if lead else ""
    effect = _effect(case, now)
    if deploy := origin.deploy:
        close = origin.began and origin.began - parse_time(deploy["time"]) <= CLOSE
        odds = "Likely" if close else "Possible"
        sent = f"It went out at {when(deploy['time'], now)} UTC {cite(origin.deploys_source)}"
        support = sentences(f"{sent}, and {state}", error, effect, "The link is timing, not proof")
        return Verdict(f"{odds} cause: the deploy of {code(deploy['version'])} to {who}", support)
    support = sentences(state, error, effect)
    if resource := _fullest(origin):
        return Verdict(f"Likely cause: {who} is short of {resource}", support)
    if origin is not asked:
        if origin.slow_calls:
            support += f" {_slow_calls(origin)}."
        odds = "Likely" if origin.troubled and not origin.slow_calls else "Possible"
        return Verdict(f"{odds} cause: the dependency {who}", support)
    if lead:
        return _by_its_error(origin, lead, [state] * origin.suffering + [effect], now)
    if origin.slow_calls:
        support = sentences(state, _slow_calls(origin), effect)
        return Verdict(f"Inconclusive: {who} is waiting on something that it calls", support)
    if origin.status in UNJUDGED:
        return Verdict(f"Inconclusive: {who} has gone quiet", support)
    if case.ranking:
        return Verdict(f"Likely cause: a fault in {who}", sentences(state, effect, _UNEXPLAINED))
    return Verdict(f"Inconclusive: the trouble in {who} has no clear cause", support)


def _slow_calls(look: Look) -> str:
    where = f"perhaps those to {names(look.slow_calls)} {cite(look.health)}"
    return f"The calls that {look.who} makes are slow, {where}"


def _by_its_error(look: Look, lead: Json, more: Sequence[str], now: datetime) -> Verdict:
    lasts = goes_on(lead, look.logs)
    news = f"This error is {trend(lead)}"
    if look.errors.began:
        news += f", from {when(look.errors.began, now)} UTC"
    if not lasts:
        news += f", and was last seen at {when(lead['last_seen'], now)} UTC"
    odds = "Likely" if lasts or look.suffering else "Possible"
    support = sentences(f"{news} {cite(look.logs)}", *more, _UNEXPLAINED)
    return Verdict(f"{odds} cause in {look.who}: {code(gist(lead))}", support)


def _fullest(look: Look) -> str:
    """A busy process takes more memory too, and a full one burns CPU: name the earlier, fuller."""
    rows = [row for row in look.unusual if metric_named(row["metric"]).kind == "saturation"]
    if look.onset:  # a resource that has always been full does not explain a change
        rows = [row for row in rows if row["state"] != "over_limit"]
    rows.sort(key=lambda row: (row.get("began", ""), -row.get("peak", 0)))
    return plain(metric_named(rows[0]["metric"]).label) if rows else ""


def _state(look: Look, now: datetime) -> str:
    health, lead = data(look.health), look.errors.lead
    start = when(look.began, now) if look.began else ""
    if "ended" in health:
        span = f"from {start} to {when(health['ended'], now)} UTC"
        return f"was degraded {span}, but has recovered {cite(look.health)}"
    if look.suffering:
        verbs = {"no_data": "sent no metrics", "no_traffic": "had no traffic"}
        verb = verbs.get(health["status"], f"been {health['status']}")
        since = f"since {start} UTC" if look.onset else "for as long as its baseline goes back"
        dated = f", with errors from {start} UTC {cite(look.logs)}" * bool(start and not look.onset)
        return f"has {verb} {since} {cite(look.health)}{dated}"
    if lead:
        news = f"began to log errors at {start} UTC" if start else "logs more errors than usual"
        return f"{news} {cite(look.logs)}"
    return f"moved only slightly or briefly {cite(look.health)}"


def _effect(case: Case, now: datetime) -> str:
    """Who suffers from the origin."""
    if case.origin is not case.asked:
        via = f" through {names(case.path[1:-1])}" if case.path[1:-1] else ""
        return f"{case.asked.who} depends on it{via}, and {_state(case.asked, now)}"
    if case.victims:
        return f"It would also explain the trouble in {names(case.victims)} {cite(case.ranking)}"
    return ""


def _suspected_by_callers(case: Case) -> Verdict | None:
    """The top of a ranking may look well itself, or have only an older incident to show."""
    row = next((row for row in case.suspects if row["service"] == case.asked.service), None)
    if row is None or (case.asked.troubled and not ("ended" in row and "slow_for" in row)):
        return None
    clear = row["status"] in ("degraded", "down")  # then it is the closer look that failed
    says = "The ranking says" if clear else "Its own metrics show no clear fault now"
    reason = f"{says}: {plain(row['reason'])} {cite(case.ranking)}."
    return Verdict(f"Inconclusive: the best lead is {name(row['service'])}", reason)


def _no_trouble(look: Look) -> Verdict:
    who, health = look.who, data(look.health)
    if look.status == "healthy":
        return _healthy(look)
    if common := next(filter(is_error, look.errors.undated), None):
        support = sentences(
            f"The commonest is {code(gist(common))} {cite(look.logs)}",
            "No earlier logs show whether that is usual",
        )
        if "\n" in common["sample"].strip() and goes_on(common, look.logs):  # ends in a stack trace
            support = sentences(
                f"It is the commonest error, and is there near the end {cite(look.logs)}",
                "No earlier logs show whether that is usual",
            )
            return Verdict(f"Possible cause in {who}: {code(gist(common))}", support)
        return Verdict(f"Inconclusive: {who} has errors, but none with a clear start", support)
    if health:
        reason = f"Its metrics say: {plain(health['reason'])} {cite(look.health)}"
        support = sentences(reason, "That is not a sign of health")
        return Verdict(f"Inconclusive: {who} {UNJUDGED[health['status']]}", support, trouble=False)
    if has_logs(look.logs):
        some = look.errors.planted or any(map(is_error, look.errors.old))
        found = f"They hold no {'new or rising ' * bool(some)}error {cite(look.logs)}"
        support = sentences(found, "Logs alone cannot show that a service is healthy")
        return Verdict(f"Inconclusive: the logs of {who} show no fault", support, trouble=False)
    return Verdict(f"Inconclusive: there are no metrics or logs of {who}", "", trouble=False)


def _healthy(look: Look) -> Verdict:
    moved = any(row["state"] in ("high", "unconfirmed") for row in look.metrics)
    state = "show no lasting fault" if moved else "are in their usual range"
    usual, lead = f"Its metrics {state} {cite(look.health)}", look.errors.lead
    if lead and (lead["count"] >= FEW_ERRORS or lead["level"] == "FATAL"):
        support = f"{usual}, but {code(gist(lead))} is {trend(lead)} {cite(look.logs)}."
        return Verdict(f"Inconclusive: {look.who} looks healthy, but its errors changed", support)
    if has_logs(look.logs) and not lead and not look.errors.undated:
        usual += f", and no error is new or rising {cite(look.logs)}"
    return Verdict(f"{look.who} is healthy", f"{usual}.", trouble=False)
