"""What is usual for a series, and the stretches in which it was not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median

from copilot.analysis.metrics import Metric

SIGMAS = 3.0
"""How far outside its own noise a point must be."""
GLARING = 3.0
"""This many times the least change is unusual even where earlier incidents fill the baseline."""
RAREST_SPIKE = 0.005
"""No history is long enough to show that stray points are rarer than this."""
FEWEST_BURSTS = 3
LONGEST_PAUSE = 5
"""Between the bursts of one fault, in multiples of the calm that ends a single stretch."""
LEAST_DENSITY = 0.2
"""The share of their time that bursts must fill, to be told from stray points."""


class Baseline:
    """A robust centre and spread, on a scale where equal steps are equal ratios."""

    def __init__(self, metric: Metric, values: Sequence[float]) -> None:
        self.metric = metric
        self.values = values
        self.usual = median(values)
        self._floor = metric.floor or abs(self.usual) / 10 or 5.0
        self._centre = self._scaled(self.usual)

    def _scaled(self, value: float) -> float:
        return math.asinh(value / self._floor)

    def distance(self, value: float) -> float:
        return self._scaled(value) - self._centre

    def at(self, distance: float) -> float:
        return math.sinh(max(-700, min(700, self._centre + distance))) * self._floor

    @cached_property
    def spread(self) -> float:
        """The larger of two estimates of a standard deviation that earlier incidents barely move.

        The median deviation sees slow drift, but is zero for a flat series with frequent spikes.
        Steps between neighbours see those spikes, while a whole incident adds only two steps.
        """
        distances = [self.distance(value) for value in self.values]
        steps = sorted(abs(b - a) for a, b in pairwise(distances)) or [0.0]
        return max(1.4826 * median(map(abs, distances)), steps[len(steps) * 3 // 4] / 1.627)

    def threshold(self, direction: int, strictness: float = 1.0) -> float:
        """Beyond it, a point is both outside the noise and different enough to matter."""
        least = self.metric.least
        noise = min(SIGMAS * self.spread, GLARING * least)
        edge = self.at(direction * strictness * max(noise, least))
        limit = self.metric.limit
        return min(edge, limit) if limit is not None and self.usual < limit else edge

    def spike_rate(self, threshold: float, direction: int) -> float:
        """How often a lone point of the baseline strays past it. Runs were earlier incidents."""
        beyond = [False, *((value - threshold) * direction > 0 for value in self.values), False]
        lone = sum(beyond[i - 1 : i + 2] == [False, True, False] for i in range(1, len(beyond) - 1))
        return max(lone / max(len(self.values), 30), RAREST_SPIKE)


@dataclass(frozen=True)
class Stretch:
    """Positions of unusual points: one run of them, or bursts that keep coming back."""

    points: Sequence[int]
    bursts: int = 1
    pause: int = 0
    """The most usual points between two of its bursts."""

    @property
    def first(self) -> int:
        return self.points[0]

    @property
    def last(self) -> int:
        return self.points[-1]

    def chance(self, spike_rate: float) -> float:
        """An upper bound on the probability that stray points alone would line up like this."""
        count, length = len(self.points), self.last - self.first + 1
        ways = math.lgamma(length + 1) - math.lgamma(count + 1) - math.lgamma(length - count + 1)
        return math.exp(min(0.0, ways + count * math.log(spike_rate)))


def stretches(
    values: Sequence[float], threshold: float, direction: int, calm: int
) -> list[Stretch]:
    """Group the points beyond the threshold. `calm` usual points in a row end a stretch."""
    groups: list[list[int]] = []
    for position, value in enumerate(values):
        if (value - threshold) * direction > 0:
            if not groups or position - groups[-1][-1] > calm:
                groups.append([])
            groups[-1].append(position)
    return [Stretch(_without_stray_start(group)) for group in groups]


def recurring(found: Sequence[Stretch], calm: int) -> Stretch | None:
    """The last stretches as one, if they are a fault that comes and goes, such as a crash loop."""
    start = len(found) - 1
    while start > 0 and found[start].first - found[start - 1].last - 1 <= LONGEST_PAUSE * calm:
        start -= 1
    bursts = found[start:]
    pauses = [b.first - a.last - 1 for a, b in pairwise(bursts)]
    while pauses and pauses[0] > 2 * median(pauses):  # a stray point before the rhythm began
        bursts, pauses = bursts[1:], pauses[1:]
    points = [point for burst in bursts for point in burst.points]
    if len(bursts) < FEWEST_BURSTS or len(points) < 2 * calm:
        return None
    is_one_incident = max(len(burst.points) for burst in bursts) > len(points) / 2
    is_sparse = len(points) < LEAST_DENSITY * (points[-1] - points[0] + 1)
    return None if is_one_incident or is_sparse else Stretch(points, len(bursts), max(pauses))


def _without_stray_start(points: list[int]) -> list[int]:
    """A lone spike just before a solid run would put the onset before its cause."""
    stray = len(points) > 2 and points[1] - points[0] > 1 and points[2] - points[1] == 1
    return points[1:] if stray else points
