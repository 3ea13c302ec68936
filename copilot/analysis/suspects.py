"""Rank the services that cause trouble above the callers that suffer from it.

Every change is a piece of evidence. A symptom passes most of its weight down to the dependencies
that can account for it, so weight gathers where the explanations end.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from copilot.analysis.changes import Reading
from copilot.analysis.health import Health, is_bad, summarise, was_bad
from copilot.analysis.metrics import Kind

Graph = Mapping[str, Sequence[str]]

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
KEPT = 0.15
"""How much of a fully explained symptom stays with the caller."""
FAN_OUT = 5.0
"""A caller may suffer this many times its dependency's change, by calling it repeatedly."""
TIMEOUT_MS = 500.0
"""A dependency that slows by this much can plausibly turn into its caller's errors."""
QUIET_RATE = 0.05
"""At this many requests a second, a service's symptoms count for half."""
HALF_LIFE_POINTS = 3.0
"""Evidence fades once its metric is back to usual."""
_SYMPTOMS = ("errors", "latency", "outbound")


@dataclass(frozen=True)
class _Sign:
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


@dataclass
class Suspect:
    health: Health
    score: float = 0.0
    reason: str = ""
    suffers_from: str | None = None
    """The dependency that accounts for most of its symptoms."""
    explains: list[str] = field(default_factory=list)
    """The callers whose symptoms it accounts for."""
    slow_for: set[str] = field(default_factory=set)
    """Callers whose outgoing calls are slow, while no dependency's own metrics say why."""
    implicated: bool = False
    """Some caller's trouble points at it, however slight its own signs are."""
    active: bool = False
    """Its trouble, or the trouble that points at it, is a change that is still going on."""


def rank(healths: Mapping[str, Health], graph: Graph) -> list[Suspect]:
    """Likeliest cause first. Hints alone make no suspects: some service must be in trouble."""
    if not any(health.troubles or health.went_silent for health in healths.values()):
        return []
    return _Ranking(healths, graph).suspects()


def _signs(health: Health) -> dict[Kind, _Sign]:
    if health.went_silent:
        slack = _slack(health.readings[0])
        return {"traffic": _Sign("traffic", HINT, 1.0, True, began=health.began, slack=slack)}
    rates = [max(r.current, r.usual or 0) for r in health.readings if r.metric.kind == "traffic"]
    trust = max(rates[0] / (rates[0] + QUIET_RATE), HINT) if rates else 1.0
    signs = [sign for reading in health.readings if (sign := _sign(reading, trust))]
    return {sign.kind: sign for sign in sorted(signs, key=lambda sign: sign.weight)}


def _slack(reading: Reading) -> timedelta:
    return timedelta(seconds=max(2 * reading.series.step_seconds, 120))


def _sign(reading: Reading, trust: float) -> _Sign | None:
    kind, change = reading.metric.kind, reading.change
    weight = WEIGHTS[kind] * (trust if kind in (*_SYMPTOMS, "traffic") else 1)
    if is_bad(reading) and not (change and change.sure):
        return _Sign(kind, weight * HINT / 2, reading.current, True)
    if change is None or (kind == "traffic" and not was_bad(reading)):
        return None
    # Bounded, so that one wild metric cannot outvote several that agree.
    weight *= change.size / (change.size + 2 * reading.metric.least)
    weight *= max(0.5 ** (change.calm_points / HALF_LIFE_POINTS), HINT)
    weight *= max(1 / max(change.windows_old, 1), HINT)
    weight *= 1 if change.sure else HINT
    added = abs(change.level - (reading.usual or 0))
    if kind == "traffic":
        added /= reading.usual or 1
    elif reading.metric.unit == "seconds":
        added *= 1000
    over = None if change.ongoing else change.last
    return _Sign(kind, weight, added, change.sure, change.size, change.began, over, _slack(reading))


def _accounts_for(cause: _Sign, symptom: _Sign) -> float:
    """From 0 to 1: could this, at a dependency, have produced that symptom in its caller?"""
    slack = max(cause.slack, symptom.slack)
    if symptom.began and cause.over and cause.over < symptom.began - slack:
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
    return min(1.0, share) * (HINT if old else 1.0)


class _Ranking:
    def __init__(self, healths: Mapping[str, Health], graph: Graph) -> None:
        self.healths = healths
        self.graph = {
            name: [d for d in dict.fromkeys(graph.get(name, ())) if d in healths and d != name]
            for name in healths
        }
        self.callers: dict[str, list[str]] = defaultdict(list)
        for name, dependencies in self.graph.items():
            for dependency in dependencies:
                self.callers[dependency].append(name)
        self.signs = {name: _signs(health) for name, health in healths.items()}
        self.found = {
            name: Suspect(
                health,
                active=any(s.sure and s.began and not s.over for s in self.signs[name].values()),
            )
            for name, health in healths.items()
        }
        self.inherited: dict[str, float] = defaultdict(float)
        self.settled: set[str] = set()

    def suspects(self) -> list[Suspect]:
        for name in self._callers_first():
            self._settle(name)
        listed = [
            s
            for s in self.found.values()
            if s.health.troubles or s.implicated or s.health.went_silent
        ]
        for suspect in listed:
            suspect.reason = self._reason(suspect)
        return sorted(listed, key=lambda s: (not s.active, -s.score, s.health.service))

    def _callers_first(self) -> list[str]:
        """Reverse depth-first order. A cycle is entered at its least affected member."""
        order, seen = [], set()
        for root in sorted(self.graph, key=lambda n: (bool(self.callers[n]), self._own(n), n)):
            if root in seen:
                continue
            seen.add(root)
            stack = [(root, iter(self.graph[root]))]
            while stack:
                step = next((d for d in stack[-1][1] if d not in seen), None)
                if step is None:
                    order.append(stack.pop()[0])
                else:
                    seen.add(step)
                    stack.append((step, iter(self.graph[step])))
        return order[::-1]

    def _own(self, name: str) -> float:
        return sum(sign.weight for sign in self.signs[name].values())

    def _below(self, name: str) -> list[str]:
        """Its dependencies, looking through those that have no metrics."""
        found, seen = list(self.graph[name]), {name, *self.graph[name]}
        for dependency in found:
            if not self.healths[dependency].readings:
                found += [d for d in self.graph[dependency] if d not in seen]
                seen.update(self.graph[dependency])
        return [dependency for dependency in found if dependency not in self.settled]

    def _settle(self, name: str) -> None:
        """Keep what no dependency accounts for, of its own evidence and of its callers'."""
        self.settled.add(name)
        suspect, own = self.found[name], self._own(name)
        if not own:
            return
        passed: dict[str, float] = defaultdict(float)
        symptoms = 0.0
        for sign in self.signs[name].values():
            weight = sign.weight * (1 + self.inherited[name] / own)
            shares = self._explanations(name, sign) if sign.kind in _SYMPTOMS else {}
            moved = weight * (1 - KEPT) * max((share for share, _ in shares.values()), default=0)
            total = sum(pull for _, pull in shares.values())
            for dependency, (_, pull) in shares.items():
                self.inherited[dependency] += moved * pull / total
                passed[dependency] += moved * pull / total if sign.sure else 0
            if self._is_waiting(name, sign):
                unexplained = weight * (1 - KEPT) - moved
                if unexplained > moved:
                    self._blame_the_way_there(name, sign, unexplained)
                moved += unexplained
            suspect.score += weight - moved
            symptoms += weight if sign.kind in _SYMPTOMS else 0
        for dependency, amount in passed.items():
            if amount > HINT * symptoms:
                self.found[dependency].explains.append(name)
            if amount > 0:
                self.found[dependency].implicated = True
                self.found[dependency].active |= suspect.active
        if sum(passed.values()) > symptoms / 2:
            suspect.suffers_from = max(passed, key=lambda dependency: passed[dependency])

    def _explanations(self, name: str, symptom: _Sign) -> dict[str, tuple[float, float]]:
        """For each dependency, how much of the symptom it accounts for, and how hard it pulls."""
        shares = {}
        for dependency in self._below(name):
            options = [
                (share, (share * cause.weight) ** 2)
                for cause in self.signs[dependency].values()
                if (share := _accounts_for(cause, symptom)) >= HINT
            ]
            if options:
                shares[dependency] = max(options)
        return shares

    def _is_waiting(self, name: str, sign: _Sign) -> bool:
        """Whether this symptom is time spent in calls to others."""
        signs = self.signs[name]
        saturated = "saturation" in signs and signs["saturation"].sure
        if sign.kind == "latency" and "outbound" in signs and not saturated:
            return bool(self.graph[name]) and FAN_OUT * signs["outbound"].added >= sign.added
        return sign.kind == "outbound"

    def _blame_the_way_there(self, name: str, sign: _Sign, weight: float) -> None:
        """Calls are slow but no callee is: suspect those whose callers all see the same."""
        pulls = {}
        for dependency in self._below(name):
            witnesses = [c for c in self.callers[dependency] if self._times_its_calls(c)]
            slow = sum("outbound" in self.signs[caller] for caller in witnesses)
            measured = 1.0 if self.healths[dependency].readings else HINT
            pulls[dependency] = measured * slow * (slow / max(len(witnesses), 1)) ** 2
        best = max(pulls.values(), default=0)
        for dependency, pull in pulls.items():
            if sign.sure and pull > best / 2:
                suspect = self.found[dependency]
                suspect.score += weight * pull / best / 2
                suspect.slow_for.add(name)
                suspect.implicated = True
                suspect.active |= not sign.over

    def _times_its_calls(self, name: str) -> bool:
        return any(r.metric.kind == "outbound" for r in self.healths[name].readings)

    def _reason(self, suspect: Suspect) -> str:
        health = suspect.health
        hints = [reading for reading in health.readings if reading.change]
        parts = []
        if health.troubles or health.went_silent:
            parts.append(health.reason)
        elif hints:
            parts.append(f"slight or brief: {summarise(hints)}")
        if suspect.suffers_from:
            parts.append(f"probably suffers from its dependency {suspect.suffers_from}")
        elif health.troubles and self.graph[health.service]:
            parts.append("no dependency's metrics account for it")
        if suspect.explains:
            parts.append(f"would explain {_some(suspect.explains)}")
        if suspect.slow_for:
            parts.append(
                f"calls made by {_some(suspect.slow_for)} are slow; check the network path to it"
            )
        return "; ".join(parts)


def _some(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
