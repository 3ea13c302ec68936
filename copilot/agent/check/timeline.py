"""Decides whether a clock time in an answer is known, and what durations the known ones give."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, product

from copilot.agent.check.facts import Facts, local_time
from copilot.agent.check.mentions import ClockTime
from copilot.agent.check.quantities import Quantity
from copilot.agent.check.wording import is_approximate, is_proposed

DAY = 86400
_MOST_COMBINED = 40
_BETWEEN = r"after|before|later|earlier|prior|apart|between|within|preced|follow|gap|ahead|lag|lead"
_AFTER_AN_EVENT = r"(?:minutes?|mins?|seconds|hours?) (?:after|before|later|earlier|apart)"


def _apart(a: float, b: float) -> float:
    """Two times of day, by the shorter way round the clock."""
    return min((a - b) % DAY, (b - a) % DAY)


class Timeline:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        undated = [t.seconds - (t.offset or 0) for t in facts.times if not t.moment]
        self._asked_times = undated[:2]  # the question comes first, and may name a time
        self._stated_times = set(self._asked_times)
        moments = {time.moment for time in facts.times if time.moment}
        self._nows = sorted(facts.now)[-3:] or sorted(moments)[-1:]
        self._landmarks = sorted(facts.landmarks)[-2 * _MOST_COMBINED :]
        self._local = [t.hour * 3600 + t.minute * 60 + t.second for t in map(local_time, moments)]

    def has_time(self, time: ClockTime, sentence: str, said: Sequence[Quantity] = ()) -> bool:
        """Whether it is in the evidence, or one of the durations in `said` away from now."""
        early, late = (1, 1) if time.has_seconds else (30, 59)
        is_rough = is_approximate(sentence, time.start) and not time.has_seconds
        if is_rough:
            early = late = 299 if time.seconds % 300 == 0 else 90
        known = [t.seconds - (t.offset or 0) for t in self._facts.times]
        if time.offset is None:
            # Without a zone it may be UTC, the zone that the evidence wrote, or the user's own.
            known += [*(t.seconds for t in self._facts.times), *self._local]
        stated = time.seconds - (time.offset or 0)
        found = any((at - stated + early) % DAY <= early + late for at in known)
        for now, span in product(self._nows, (q.value for q in said if q.dimension == "duration")):
            found |= abs(_apart(now, stated) - span) <= late + is_rough * span / 20
        if found and len(self._stated_times) < _MOST_COMBINED:
            self._stated_times.add(stated)
        return found or is_proposed(sentence, time.start)

    def durations(self, sentence: str) -> Iterator[Quantity]:
        """Between the times that the answer has named, since each event, and between events."""
        spans = {(_apart(a, b), "") for a, b in combinations(self._stated_times, 2)}
        if not re.search(_AFTER_AN_EVENT, sentence) or re.search(r"ago|for |since|last", sentence):
            spans |= {(now - at, source) for now in self._nows for at, source in self._facts.events}
            spans |= {(_apart(now, at), "") for now in self._nows for at in self._stated_times}
        if re.search(_BETWEEN, sentence):
            for asked, (at, source) in product(self._asked_times, self._landmarks):
                spans.add((_apart(asked, at), source))
            for (earlier, one), (later, other) in combinations(self._landmarks, 2):
                spans |= {(later - earlier, one), (later - earlier, other)}
        return (Quantity(s, "duration", 1, "", "elapsed", source) for s, source in spans if s > 0)
