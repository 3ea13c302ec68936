"""Rank the services that cause trouble above the callers that suffer from it.

Every change is a piece of evidence. A symptom passes most of its weight down to the dependencies
that can account for it, so weight gathers where the explanations end.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from copilot.analysis.health import Health, summarise
from copilot.analysis.signs import (
    FAN_OUT,
    HINT,
    SYMPTOMS,
    Sign,
    accounts_for,
    comes_first,
    signs_of,
)

Graph = Mapping[str, Sequence[str]]

KEPT = 0.15
"""How much of a fully explained symptom stays with the caller."""


@dataclass
class Suspect:
    health: Health
    score: float = 0.0
    reason: str = ""
    suffers_from: str | None = None
    """The dependency that accounts for most of its symptoms."""
    starved_by: str | None = None
    """A caller in trouble, when its own only trouble is that less traffic arrives."""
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
        self.signs = {name: signs_of(health) for name, health in healths.items()}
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
        if self.found[name].active:  # what is over there is another incident
            self.signs[name] = {kind: s for kind, s in self.signs[name].items() if not s.over}
        suspect, own = self.found[name], self._own(name)
        if not own:
            return
        suspect.starved_by = self._starved_by(name)
        passed: dict[str, float] = defaultdict(float)
        symptoms = 0.0
        for sign in self.signs[name].values():
            weight = sign.weight * (1 + self.inherited[name] / own)
            shares = self._explanations(name, sign) if sign.kind in SYMPTOMS else {}
            moved = weight * (1 - KEPT) * max((share for share, _ in shares.values()), default=0)
            total = sum(pull for _, pull in shares.values())
            for dependency, (_, pull) in shares.items():
                self.inherited[dependency] += moved * pull / total
                passed[dependency] += moved * pull / total if sign.sure else 0
            if self._is_waiting(name, sign):
                self._blame_the_way_there(name, sign, weight * (1 - KEPT) - moved)
                moved = weight * (1 - KEPT)
            suspect.score += (weight - moved) * (HINT if suspect.starved_by else 1)
            symptoms += weight if sign.kind in SYMPTOMS else 0
        for dependency, amount in passed.items():
            if amount > HINT * symptoms:
                self.found[dependency].explains.append(name)
            if amount > 0:
                self.found[dependency].implicated = True
                self.found[dependency].active |= suspect.active
        if sum(passed.values()) > symptoms / 2:
            suspect.suffers_from = max(passed, key=lambda dependency: passed[dependency])

    def _starved_by(self, name: str) -> str | None:
        troubles = self.healths[name].troubles
        if not troubles or any(r.metric.kind != "traffic" or not r.current for r in troubles):
            return None
        return next((c for c in self.callers[name] if self.healths[c].troubles), None)

    def _explanations(self, name: str, symptom: Sign) -> dict[str, tuple[float, float]]:
        """For each dependency, how much of the symptom it accounts for, and how hard it pulls."""
        shares = {}
        full = self.signs[name].get("saturation")
        for dependency in self._below(name):
            options = [
                (share, (share * cause.weight) ** 2)
                for cause in self.signs[dependency].values()
                if (share := accounts_for(cause, symptom)) >= HINT
                if not (full and comes_first(full, cause))
            ]
            if options:
                shares[dependency] = max(options)
        return shares

    def _is_waiting(self, name: str, sign: Sign) -> bool:
        """Whether this symptom is time spent in calls to others."""
        signs = self.signs[name]
        saturated = "saturation" in signs and signs["saturation"].sure
        if sign.kind == "latency" and "outbound" in signs and not saturated:
            return bool(self.graph[name]) and FAN_OUT * signs["outbound"].added >= sign.added
        return sign.kind == "outbound"

    def _blame_the_way_there(self, name: str, sign: Sign, weight: float) -> None:
        """Calls are slow but no callee is: suspect those whose callers all see the same."""
        pulls = {
            dependency: self._slow_to_reach[dependency] * self._reliance(name, dependency)
            for dependency in self._below(name)
        }
        best = max(pulls.values(), default=0)
        for dependency, pull in pulls.items():
            if sign.sure and weight > 0 and pull > best / 2:
                suspect = self.found[dependency]
                suspect.score += weight * pull / best / 2
                suspect.slow_for.add(name)
                suspect.implicated = True
                suspect.active |= not sign.over

    def _reliance(self, caller: str, dependency: str) -> float:
        """From 0 to 1. A percentile of all calls moves only if enough of them go there."""
        own, its = self.healths[caller].rate, self.healths[dependency].rate
        return its / (its + own) if own and its is not None else 0.5

    @cached_property
    def _slow_to_reach(self) -> dict[str, float]:
        """For each service, how well its callers agree that their calls are slow."""
        timed = {
            name
            for name, health in self.healths.items()
            if any(reading.metric.kind == "outbound" for reading in health.readings)
        }
        agreement = {}
        for name, health in self.healths.items():
            witnesses = [caller for caller in self.callers[name] if caller in timed]
            slow = sum("outbound" in self.signs[caller] for caller in witnesses)
            measured = 1.0 if health.readings else HINT
            agreement[name] = measured * slow * (slow / max(len(witnesses), 1)) ** 2
        return agreement

    def _reason(self, suspect: Suspect) -> str:
        health = suspect.health
        hints = [reading for reading in health.readings if reading.change]
        parts = []
        if suspect.active and health.ended:
            parts.append("an earlier incident there is over")
        elif health.troubles or health.went_silent:
            parts.append(health.reason)
        elif hints:
            parts.append(f"slight or brief: {summarise(hints)}")
        if suspect.suffers_from:
            parts.append(f"probably suffers from its dependency {suspect.suffers_from}")
        elif suspect.starved_by:
            parts.append(f"probably only gets less from its caller {suspect.starved_by}")
        elif health.troubles and not health.ended and self.graph[health.service]:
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
