"""Weighs each change as evidence, and says whether one could have caused another."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from copilot.analysis.changes import Reading
from copilot.analysis.health import Health, is_bad, was_bad
from copilot.analysis.metrics import Kind

WEIGHTS: dict[Kind, float] = {
    "saturation": 2.0,  # says where the fault is, which no symptom does
    "errors": 1.5,
    "latency": 1.0,
    "outbound": 1.0,
    "other": 0.5,
    "traffic": 0.5,
}
HINT = 0.3
"""What a hint, or a level that has always been bad, counts for beside a sure change."""
FAN_OUT = 5.0
"""A caller may suffer this many times its dependency's change, by calling it repeatedly."""
TIMEOUT_MS = 500.0
"""A dependency that slows by this much can plausibly turn into its caller's errors."""
QUIET_RATE = 0.05
"""At this many requests a second, a service's symptoms count for half."""
HALF_LIFE_POINTS = 3.0
"""Evidence fades once its metric is back to usual."""
SYMPTOMS = ("errors", "latency", "outbound")


@dataclass(frozen=True)
class Sign:
    """The strongest evidence of one kind at one service."""

    kind: Kind
    weight: float
    added: float
    """Over the baseline: milliseconds, or a share of requests."""
    sure: bool
    size: float = 0.0
    began: datetime | None = None
    over: datetime | None = None
    slack: timedelta = timedelta(0)


def signs_of(health: Health) -> dict[Kind, Sign]:
    if health.went_silent:
        slack = _slack(health.readings[0])
        return {"traffic": Sign("traffic", HINT, 1.0, True, began=health.began, slack=slack)}
    rate = health.rate
    trust = 1.0 if rate is None else max(rate / (rate + QUIET_RATE), HINT)
    signs = [sign for reading in health.readings if (sign := _sign(reading, trust))]
    return {sign.kind: sign for sign in sorted(signs, key=lambda sign: sign.weight)}


def _slack(reading: Reading) -> timedelta:
    return timedelta(seconds=max(2 * reading.series.step_seconds, 120))


def _sign(reading: Reading, trust: float) -> Sign | None:
    kind, change = reading.metric.kind, reading.change
    weight = WEIGHTS[kind] * (trust if kind in (*SYMPTOMS, "traffic") else 1)
    if is_bad(reading) and not (change and change.sure):
        return Sign(kind, weight * HINT / 2, reading.current, True)
    if change is None or (kind == "traffic" and not was_bad(reading)):
        return None
    # Bounded, so that one wild metric cannot outvote several that agree.
    weight *= change.size / (change.size + 2 * reading.metric.least)
    weight *= max(0.5 ** (change.calm_points / HALF_LIFE_POINTS), HINT)
    weight *= max(1 / max(change.windows_old, 1), HINT)
    weight *= change.density * (1 if change.sure else HINT)
    added = abs(change.level - (reading.usual or 0))
    if kind == "traffic":
        added /= reading.usual or 1
    elif reading.metric.unit == "seconds":
        added *= 1000
    over = None if change.ongoing else change.last
    return Sign(kind, weight, added, change.sure, change.size, change.began, over, _slack(reading))


def accounts_for(cause: Sign, symptom: Sign) -> float:
    """From 0 to 1: could this, at a dependency, have produced that symptom in its caller?"""
    slack = max(cause.slack, symptom.slack)
    if cause.over and (symptom.over is None or cause.over < symptom.over - 2 * slack):
        return 0.0
    if cause.began and (symptom.began is None or cause.began > symptom.began + 2 * slack):
        return 0.0
    if cause.kind == "outbound":  # it reaches a caller only by way of the service's own latency
        return 0.0
    slow = cause.kind == "latency"
    if cause.kind == symptom.kind or (slow and symptom.kind != "errors"):
        # The surer and the larger beside its own baseline, the more repeated calls are believed.
        fan_out = FAN_OUT ** (2 if cause.size >= symptom.size else 1) if cause.sure else 1
        share = fan_out * cause.added / symptom.added if symptom.added else 1.0
        # A percentile can hide most of a fault, so moving at the same moment counts for something.
        if cause.began and symptom.began and abs(cause.began - symptom.began) <= slack:
            share = max(share, HINT)
    elif not cause.sure:
        share = 0.0
    elif slow:
        share = cause.added / TIMEOUT_MS
    elif cause.kind == "errors":
        share = FAN_OUT * cause.added
    elif cause.kind == "traffic":
        # A failing caller sends less, so only a dependency that has stopped is a cause.
        share = float(cause.added > 0.95)
    else:
        share = 1.0
    # What was already so long before the symptom is a poor account of why it began.
    old = symptom.began and (cause.began is None or cause.began < symptom.began - 30 * slack)
    # A hint may be noise, so it never accounts for more than half.
    return min(1.0 if cause.sure else 0.5, share) * (HINT if old else 1.0)


def comes_first(saturation: Sign, cause: Sign) -> bool:
    """A service that ran short before its dependency faltered has an explanation of its own."""
    if not (saturation.sure and saturation.began and not saturation.over and cause.began):
        return False
    return saturation.began <= cause.began and not (cause.sure and cause.kind == "saturation")
