"""A service's status, from the readings of its metrics."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from copilot.analysis.changes import Reading, judge
from copilot.analysis.metrics import KNOWN
from copilot.clock import iso
from copilot.records import Deploy, MetricReport, Series

Status = Literal["healthy", "degraded", "down", "no_traffic", "no_data"]

DOWN_ERROR_RATE = 0.9
DEPLOY_LEAD = timedelta(minutes=30)
"""A deploy at most this long before a change is worth suspecting."""
_ORDER = {name: place for place, name in enumerate(KNOWN)}


@dataclass(frozen=True)
class Health:
    service: str
    status: Status
    readings: Sequence[Reading]
    reason: str

    @property
    def troubles(self) -> list[Reading]:
        """What is wrong now, else what was wrong earlier in the window."""
        return [r for r in self.readings if is_bad(r)] or [r for r in self.readings if was_bad(r)]

    @property
    def rate(self) -> float | None:
        """Requests a second, now or as usual, whichever is more."""
        traffic = (r for r in self.readings if r.metric.kind == "traffic")
        return next((max(r.current, r.usual or 0, 0) for r in traffic), None)

    @property
    def began(self) -> datetime | None:
        if self.went_silent:
            return max(reading.seen for reading in self.readings)
        return min(
            (r.change.began for r in self.troubles if r.change and r.change.sure), default=None
        )

    @property
    def ended(self) -> datetime | None:
        """Set only when the trouble is over."""
        if self.status != "healthy":
            return None
        return max((r.change.last for r in self.troubles if r.change), default=None)

    @property
    def went_silent(self) -> bool:
        """It reported steadily, and then every metric stopped."""
        return all(r.stale for r in self.readings) and any(map(_steady, self.readings))


def _steady(reading: Reading) -> bool:
    series = reading.series
    last = round((reading.seen - series.start).total_seconds() / series.step_seconds)
    return last >= 10 and None not in series.values[last - 10 : last]


def was_bad(reading: Reading) -> bool:
    """More traffic is context for a fault, not one in itself."""
    change = reading.change
    surge = reading.metric.kind == "traffic" and change is not None and change.direction > 0
    return change is not None and change.sure and not surge


def is_bad(reading: Reading) -> bool:
    ongoing = was_bad(reading) and reading.change is not None and reading.change.ongoing
    return not reading.stale and (ongoing or reading.over_limit)


def assess(
    services: Iterable[str], report: MetricReport, now: datetime, window: timedelta
) -> dict[str, Health]:
    by_service: dict[str, list[Series]] = defaultdict(list)
    for series in report.series:
        by_service[series.service].append(series)
    healths = {}
    for service in services:
        own = sorted(
            by_service[service], key=lambda s: (_ORDER.get(s.metric, len(_ORDER)), s.metric)
        )
        traffic = next((series for series in own if series.metric == "request_rate"), None)
        readings = [reading for series in own if (reading := judge(series, now, window, traffic))]
        spared = report.gaps_concern is not None and service not in report.gaps_concern
        status, reason = _status(readings, complete=spared or not report.gaps)
        healths[service] = Health(service, status, readings, reason)
    return healths


def _status(readings: Sequence[Reading], *, complete: bool) -> tuple[Status, str]:
    if not readings:
        return "no_data", "no metrics were found"
    if all(reading.stale for reading in readings):
        return "no_data", f"no metrics since {iso(max(reading.seen for reading in readings))}"
    bad = [reading for reading in readings if is_bad(reading)]
    if any(r.metric.kind == "errors" and r.current >= DOWN_ERROR_RATE for r in bad):
        return "down", summarise(bad)
    traffic = [r for r in readings if r.metric.kind == "traffic" and not r.stale]
    stopped = any(r.idle or (is_bad(r) and r.current == 0) for r in traffic)
    if stopped and not any(r.metric.kind in ("saturation", "other") for r in bad):
        return "no_traffic", summarise(bad) or "no requests in the window"
    if bad:
        return "degraded", summarise(bad)
    if not complete:
        return "no_data", "the source gave only part of the metrics; that part looks usual"
    if stale := [
        r for r in readings if r.stale and r.metric.kind in ("errors", "latency", "traffic")
    ]:
        return "no_data", summarise(stale)
    if earlier := [reading for reading in readings if was_bad(reading)]:
        return "healthy", f"recovered: {summarise(earlier)}"
    if all(reading.usual is None for reading in readings):
        return "no_data", "too few points for a baseline; no absolute limit is passed"
    return "healthy", "no metric has left its usual range for long"


def summarise(readings: Sequence[Reading]) -> str:
    return "; ".join(describe(reading) for reading in readings[:4])


def describe(reading: Reading) -> str:
    """One reading in words, such as 'error rate 18% (usually 0.2%)'."""
    metric, change = reading.metric, reading.change
    if reading.stale:
        return f"no {metric.label} since {iso(reading.seen)}"
    value = change.level if change else reading.current
    ceiling = reading.series.ceiling
    shown = ("at least " if ceiling is not None and value >= ceiling else "") + metric.show(value)
    if reading.over_limit and metric.limit and not (change and change.sure):
        return f"{metric.label} {shown} (long past the limit of {metric.show(metric.limit)})"
    usual = "no baseline" if reading.usual is None else f"usually {metric.show(reading.usual)}"
    if change and change.bursts > 1:
        verb = "" if change.ongoing else "was "
        return f"{metric.label} {verb}{shown} in {change.bursts} bursts ({usual})"
    verb = "was " if change and change.calm_points else ""
    return f"{metric.label} {verb}{shown} ({usual})"


def deploy_before(health: Health, deploys: Iterable[Deploy]) -> Deploy | None:
    """The last deploy shortly before the change began, if any."""
    began = health.began
    if began is None:
        return None
    # A point may be stamped with the start of the interval that it covers.
    slack = timedelta(seconds=max(reading.series.step_seconds for reading in health.readings))
    timed = sorted(((d.time, d) for d in deploys if d.time), key=lambda pair: pair[0], reverse=True)
    before = [d for time, d in timed if began - DEPLOY_LEAD <= time <= began]
    return next(iter(before or [d for time, d in timed if began < time < began + slack]), None)
