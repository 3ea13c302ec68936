"""Judge one series: did it change, when, and by how much."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from statistics import fmean, median

from copilot.analysis.baseline import GLARING, Baseline, Stretch, recurring, stretches
from copilot.analysis.metrics import SATURATION_LIMIT, Metric, metric_named
from copilot.records import Series

HISTORY = timedelta(hours=6)
"""How much is read before the window, to learn what is usual."""
STALE_SECONDS = 300
CALM_POINTS, CALM_SECONDS = 3, 180
"""This much usual behaviour ends a change, and a change that is over must have lasted as long."""
BY_CHANCE = 0.002
"""A stretch that stray points would make more often than this is only a hint."""
FEWEST_REQUESTS = 4
"""A change that touched fewer requests than this is only a hint."""
BUSY_PERCENT = 70.0
"""A resource that rose but stays below this is only a hint."""
FEWEST_POINTS = 4


@dataclass(frozen=True)
class Change:
    direction: int
    began: datetime
    last: datetime
    """The latest unusual point."""
    level: float
    peak: float
    size: float
    """Roughly the logarithm of its ratio to the baseline."""
    density: float
    """The share of its points that are unusual: below 1 when it comes and goes."""
    calm_points: int
    """How many usual points have followed it."""
    ongoing: bool
    windows_old: float
    """How long ago it began, with the window asked about as the unit."""
    sure: bool
    """If not, it is a hint: too slight, brief or thinly sampled to alarm anyone by itself."""
    bursts: int = 1


@dataclass(frozen=True)
class Reading:
    series: Series
    metric: Metric
    seen: datetime
    current: float
    stale: bool
    usual: float | None = None
    """None when the history is too short to have a baseline."""
    usual_span: tuple[datetime, datetime] | None = None
    change: Change | None = None
    over_limit: bool = False
    """Past its absolute limit for as long as we can see."""
    idle: bool = False
    """Zero throughout the window."""


class _Points:
    """A series without its gaps, up to now."""

    def __init__(self, series: Series, now: datetime, window: timedelta) -> None:
        self.series, self.step = series, series.step_seconds
        elapsed = (now - series.start).total_seconds()
        visible = series.values[: max(0, math.floor(elapsed / self.step + 1e-6) + 1)]
        self.slots = [i for i, v in enumerate(visible) if v is not None and math.isfinite(v)]
        self.values = [v for v in visible if v is not None and math.isfinite(v)]
        self.span = max(window.total_seconds(), 2 * self.step)
        self.window = bisect_right(self.slots, (elapsed - self.span) / self.step)
        self.calm = max(CALM_POINTS, math.ceil(CALM_SECONDS / self.step))

    def time(self, position: int) -> datetime:
        return self.series.start + timedelta(seconds=self.slots[position] * self.step)


def judge(
    series: Series, now: datetime, window: timedelta, traffic: Series | None = None
) -> Reading | None:
    """None if the series has no point. `traffic` says how many requests stand behind a point."""
    points, metric = _Points(series, now, window), metric_named(series.metric)
    values = points.values
    if not values:
        return None
    seen = points.time(-1)
    stale = (now - seen).total_seconds() > max(STALE_SECONDS, 2.5 * points.step)
    current = median(values[-points.calm :])
    past_limit = metric.limit is not None and current >= metric.limit
    idle = not any(values[min(points.window, len(values) - 1) :])
    reading = Reading(series, metric, seen, current, stale, over_limit=past_limit, idle=idle)
    if len(values) < FEWEST_POINTS:
        return reading
    baseline, change = _compare(metric, points, traffic)
    if change and change.calm_points == 0 and change.sure:
        current = change.level
    return replace(
        reading,
        current=current,
        usual=baseline.usual,
        usual_span=(points.time(0), points.time(len(baseline.values) - 1)),
        change=change and replace(change, ongoing=change.ongoing and not stale),
        over_limit=past_limit and baseline.usual >= (metric.limit or 0),
    )


def _compare(
    metric: Metric, points: _Points, traffic: Series | None
) -> tuple[Baseline, Change | None]:
    """Against what came before the window, unless a long incident has taken that over."""
    values = points.values
    baseline = Baseline(metric, values[: max(points.window, min(len(values) // 2, 30))])
    change = _find(baseline, points, traffic)
    if not (
        change
        and change.sure
        and change.ongoing
        and change.began > points.time(len(baseline.values) - 1)
    ):
        early = Baseline(metric, values[: max(len(values) // 8, min(len(values) // 2, 5))])
        # Hours of ordinary drift separate the two, so only a change twice as clear counts.
        if abs(early.distance(values[-1])) > 2 * metric.least:
            older = _find(early, points, traffic)
            if older and older.sure and older.ongoing:
                return early, older
    return baseline, change


def _find(baseline: Baseline, points: _Points, traffic: Series | None) -> Change | None:
    """The change that matters most: a sure one before a hint, then ongoing, then the largest."""
    recent = points.values[points.window :]
    if not recent:
        return None
    found = []
    for direction in baseline.metric.directions:
        extreme = max(recent) if direction > 0 else min(recent)
        past_limit = extreme > (baseline.metric.limit or math.inf)
        if baseline.distance(extreme) * direction < baseline.metric.least / 2 and not past_limit:
            continue
        for strictness in (1.0, 0.5):
            threshold = baseline.threshold(direction, strictness)
            runs = stretches(points.values, threshold, direction, points.calm)
            if strictness == 1 and (bursts := _bursts(baseline, points, runs, direction, traffic)):
                found.append(bursts)
                runs = [run for run in runs if points.time(run.last) < bursts.began]
            for stretch in runs:
                if stretch.last < points.window:
                    continue
                change = _measure(baseline, points, stretch, direction)
                if strictness == 1 and _lasting(baseline, points, stretch, change):
                    sure = _matters(baseline, points, stretch, change, traffic)
                    found.append(replace(change, sure=sure))
                elif change.ongoing and (strictness == 1 or len(stretch.points) > 1):
                    found.append(change)
    return max(found, key=lambda c: (c.sure, c.ongoing, c.size), default=None)


def _bursts(
    baseline: Baseline,
    points: _Points,
    runs: Sequence[Stretch],
    direction: int,
    traffic: Series | None,
) -> Change | None:
    """Each burst alone would be too brief to count, or would seem to be over."""
    stretch, metric = recurring(runs, points.calm), baseline.metric
    if stretch is None or stretch.last < points.window:
        return None
    change = _measure(baseline, points, stretch, direction)
    # A job that has always run every few minutes is usual, but failing that often is not.
    is_new = stretch.first > 2 * stretch.pause and _lasting(baseline, points, stretch, change)
    mean = fmean(points.values[stretch.first :])
    too_many_fail = metric.kind == "errors" and mean >= (metric.limit or math.inf)
    if (is_new or too_many_fail) and _matters(baseline, points, stretch, change, traffic):
        return replace(change, sure=True)
    return None


def _measure(baseline: Baseline, points: _Points, stretch: Stretch, direction: int) -> Change:
    unusual = [points.values[position] for position in stretch.points]
    calm_points = len(points.values) - 1 - stretch.last
    ongoing = calm_points < points.calm + stretch.pause
    level = median(unusual[-points.calm :] if calm_points == 0 else unusual)
    began = points.time(_onset(baseline, points.values, stretch.first, direction))
    return Change(
        direction,
        began=began,
        last=points.time(stretch.last),
        level=level,
        peak=max(unusual) if direction > 0 else min(unusual),
        size=abs(baseline.distance(level)),
        density=len(unusual) / (stretch.last - stretch.first + 1),
        calm_points=calm_points,
        ongoing=ongoing,
        windows_old=(points.time(-1) - began).total_seconds() / points.span,
        sure=False,
        bursts=stretch.bursts,
    )


def _onset(baseline: Baseline, values: Sequence[float], first: int, direction: int) -> int:
    """A gradual climb began before it crossed the threshold; a jump began at the jump."""
    noise = max(2 * baseline.spread, baseline.metric.least / 10)
    while first > 0:
        before, here = (baseline.distance(v) * direction for v in values[first - 1 : first + 1])
        if before <= noise or before < here / 2.5:
            break
        first -= 1
    return first


def _lasting(baseline: Baseline, points: _Points, stretch: Stretch, change: Change) -> bool:
    """Whether it is more than a spike or two."""
    seconds = len(stretch.points) * points.step
    if len(stretch.points) < 2 or seconds < CALM_SECONDS / (2 if change.calm_points == 0 else 1):
        return False
    # A stretch that is over could have been anywhere in the window, so luck had more tries.
    tries = 1 if change.ongoing else max(1, (len(points.values) - points.window) / points.calm)
    # Small spikes in the past are no reason to doubt a large change.
    direction = change.direction
    like_it = max(change.size * 2 / 3, abs(baseline.distance(baseline.threshold(direction))))
    spike_rate = baseline.spike_rate(baseline.at(direction * like_it), direction)
    return stretch.chance(spike_rate) * tries <= BY_CHANCE


def _matters(
    baseline: Baseline, points: _Points, stretch: Stretch, change: Change, traffic: Series | None
) -> bool:
    """Whether a lasting change is more than thin sampling, spare capacity or the daily cycle."""
    kind, seconds = baseline.metric.kind, len(stretch.points) * points.step
    sudden = _sudden(baseline, points, stretch, change.direction)
    if kind == "saturation":
        return change.peak >= (BUSY_PERCENT if sudden else (BUSY_PERCENT + SATURATION_LIMIT) / 2)
    if kind == "traffic":
        return sudden and abs(change.level - baseline.usual) * seconds >= 5 * FEWEST_REQUESTS
    past_limit = change.level >= (baseline.metric.limit or math.inf) > baseline.usual
    if not (sudden or past_limit or change.size >= GLARING * baseline.metric.least):
        return False
    rate = _mean(traffic, change.began, change.last) if traffic else None
    if rate is None or kind == "other":
        return True
    if kind != "errors":
        return rate * seconds >= 5 * FEWEST_REQUESTS
    failed = fmean(points.values[position] for position in stretch.points) * rate * seconds
    return failed >= FEWEST_REQUESTS


def _sudden(baseline: Baseline, points: _Points, stretch: Stretch, direction: int) -> bool:
    """Whether it moved by the least change within minutes, as the daily cycle does not."""
    reach = 5 * points.calm
    before = points.values[max(0, stretch.first - 2 * reach) : stretch.first] or [baseline.usual]
    after = [points.values[position] for position in stretch.points[:reach]]
    jump = baseline.distance(median(after)) - baseline.distance(median(before))
    return jump * direction >= baseline.metric.least * 0.8


def _mean(series: Series, start: datetime, end: datetime) -> float | None:
    first, last = (
        round((t - series.start).total_seconds() / series.step_seconds) for t in (start, end)
    )
    values = [v for v in series.values[max(0, first) : max(0, last + 1)] if v is not None]
    return fmean(values) if values else None
