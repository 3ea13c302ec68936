"""How readings and suspects appear in a health result, and in its charts."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta

from copilot.analysis.changes import Reading
from copilot.analysis.health import Health, describe
from copilot.analysis.metrics import figure
from copilot.analysis.suspects import Suspect
from copilot.clock import iso
from copilot.records import Chart, Deploy, Json


def timing(health: Health) -> Json:
    ended = {"ended": iso(health.ended)} if health.ended else {}
    return {"began": iso(health.began) if health.began else None, **ended}


def _state(reading: Reading) -> str:
    change = reading.change
    if reading.stale:
        return "stale"
    if change and change.sure and change.ongoing:
        return "high" if change.direction > 0 else "low"
    if reading.over_limit:
        return "over_limit"
    if change:
        return "recovered" if change.sure else "unconfirmed"
    return "no_baseline" if reading.usual is None else "normal"


def _difference(reading: Reading) -> str | None:
    now, usual, metric = reading.current, reading.usual, reading.metric
    if usual is None or reading.stale:
        return None
    if metric.unit in ("fraction", "percent"):
        points = (now - usual) * (100 if metric.unit == "fraction" else 1)
        return f"{figure(round(points, 2)):+} points"
    if usual <= 0:
        return f"{figure(now - usual):+}"
    return (
        f"x{figure(round(now / usual, 1))}"
        if now >= 2 * usual
        else f"{round((now / usual - 1) * 100):+}%"
    )


def metric_row(reading: Reading) -> Json:
    change, state = reading.change, _state(reading)
    row: Json = {
        "metric": reading.metric.name,
        "unit": reading.metric.unit,
        "state": state,
        "current": None if reading.stale else figure(reading.current),
        "baseline": None if reading.usual is None else figure(reading.usual),
        "change": _difference(reading),
        "finding": describe(reading)
        + ", too brief or slight to confirm" * (state == "unconfirmed"),
    }
    if change:
        row |= {"began": iso(change.began), "peak": figure(change.peak)}
        if change.calm_points:
            row["last_unusual"] = iso(change.last)
    return row


def suspect_row(suspect: Suspect) -> Json:
    health = suspect.health
    return {
        "service": health.service,
        "status": health.status,
        "score": round(suspect.score, 2),
        "reason": suspect.reason,
        **timing(health),
        **({"suffers_from": suspect.suffers_from} if suspect.suffers_from else {}),
        **({"starved_by": suspect.starved_by} if suspect.starved_by else {}),
        **({"slow_for": sorted(suspect.slow_for)[:3]} if suspect.slow_for else {}),
    }


def chart(
    key: str, reading: Reading, now: datetime, window: timedelta, deploys: Iterable[Deploy]
) -> Chart:
    """The window, and enough before it and before the onset to show what is usual."""
    series, change = reading.series, reading.change
    began = change.began if change and change.sure else None

    def slot(moment: datetime) -> float:
        return (moment - series.start).total_seconds() / series.step_seconds

    last = math.floor(slot(now))
    shown = last - slot(min(now - window, began or now))
    first = max(0, last - max(math.ceil(shown * 1.5), 20))
    values = list(series.values[first : last + 1])
    values += [None] * (last + 1 - first - len(values))
    marks = [round(slot(deploy.time)) - first for deploy in deploys if deploy.time]
    onset = round(slot(began)) - first if began else None
    inside = [mark for mark in marks if 0 <= mark < len(values)]
    return Chart(key, values, reading.usual, onset, inside, describe(reading))
