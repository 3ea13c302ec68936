"""Decides whether a figure or a clock time in an answer follows from the facts."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from copilot.agent.check.facts import Facts, Quantity, derive, local_time, subjects_in
from copilot.agent.check.mentions import ClockTime, Figure

DAY = 86400
_ABOUT = (
    r"(?:~|≈|\b(?:about|around|roughly|approx\.?|approximately|nearly|almost|near|some|close to))"
)
_ABOVE = r"(?:>|≥|\b(?:over|above|more than|at least|exceed\w+|past|beyond))"
_BELOW = r"(?:<|≤|\b(?:under|below|less than|fewer than|at most|up to|within|sub))"
_BETWEEN_EVENTS = (
    r"after|before|later|earlier|prior|apart|between|within|preced|follow|gap|ahead|lag"
)
# A small count of these is the answer's own tally, not a measurement.
_TALLIED = (
    r" (?:[a-z-]+ ){0,2}(?:services|dependenc|signatures|deploy|runbooks|steps|things|options|causes"
    r"|hypothes|problems|issues|incidents|suspects|metrics|patterns|kinds|types|sources|callers)"
)


def _preceded_by(words: str, sentence: str, start: int) -> bool:
    return bool(re.search(rf"(?i){words}[ *_+]*$", sentence[max(0, start - 24) : start]))


def _range(figure: Figure, sentence: str) -> tuple[float, float]:
    """The true values, in the figure's own unit, that its writer could have meant by it."""
    number, step = figure.number, figure.step
    whole = f"{number:.0f}"
    # 1,800 may stand for 1,840; whether 20 may stand for 24 depends on a word such as 'about'.
    coarse = 10.0 ** (len(whole) - len(whole.rstrip("0"))) if step == 1 and number else step
    if _preceded_by(_ABOVE, sentence, figure.start) or "+" in figure.text:
        return number - step / 2, max(number * 1.15, number + min(coarse, number / 2))
    if _preceded_by(_BELOW, sentence, figure.start):
        return number * (
            0.3 if figure.dimension == "ratio" and number <= 1 else 0.7
        ), number + step / 2
    if _preceded_by(_ABOUT, sentence, figure.start):
        slack = max(step / 2, min(coarse / 2, number * 0.15), number * 0.04)
    else:
        slack = max(step / 2, min(coarse / 2, number * 0.03))
    cut_short = step * 0.999 if step < 1 or figure.dimension == "duration" else 0
    return number - slack, number + max(slack, cut_short)


def _readings(figure: Figure, fact: Quantity, counts_things: bool) -> Iterator[float]:
    """The fact's value in the figure's unit, in each way that the two can be compared."""
    if fact.dimension == figure.dimension:
        yield fact.value / figure.scale
        if fact.dimension == "bytes":  # GB is often written for GiB
            yield fact.number
    elif fact.dimension is None:
        yield fact.number
        if figure.dimension in ("ratio", "count") and not fact.derived:
            yield fact.number / figure.scale
    elif figure.dimension == "count" and figure.scale == 1 and not counts_things:
        yield from (fact.number, fact.value * 100) if fact.dimension == "ratio" else (fact.number,)
    elif fact.dimension == "count" and figure.dimension == "ratio" and fact.number < 1:
        yield fact.number * 100
    elif fact.dimension == "count" and figure.text.endswith(" times"):
        yield fact.number


class Figures:
    """The facts, and what the figures and times that an answer has got right so far add to them."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._stated_times: set[float] = set()
        moments = {time.moment for time in facts.times if time.moment}
        now = max(facts.now or moments or {0})
        self._since = [then - moment for then in {now, *facts.now} for moment in moments]
        self._between = [abs(a - b) for a, b in combinations(sorted(facts.landmarks)[-40:], 2)]
        self._local = [t.hour * 3600 + t.minute * 60 + t.second for t in map(local_time, moments)]

    def has_time(self, time: ClockTime, sentence: str) -> bool:
        early, late = (1, 1) if time.has_seconds else (30, 59)
        if _preceded_by(_ABOUT, sentence, time.start) and not time.has_seconds:
            early = late = 299 if time.seconds % 300 == 0 else 90
        known = [t.seconds - (t.offset or 0) for t in self._facts.times]
        if time.offset is None:
            # Without a zone it may be UTC, the zone that the evidence wrote, or the user's own.
            known += [*(t.seconds for t in self._facts.times), *self._local]
        stated = time.seconds - (time.offset or 0)
        found = any((at - stated + early) % DAY <= early + late for at in known)
        if found and len(self._stated_times) < 40:
            self._stated_times.add(stated)
        return found

    def missing(self, figures: Sequence[Figure], sentence: str) -> list[Figure]:
        """Those of one sentence's figures that neither the facts nor its other figures support."""
        candidates = [*self._facts.quantities, *self._durations(sentence)]
        figures = [_with_unit_of_range(f, figures, sentence) for f in figures]
        missing = [f for f in figures if not self._holds(f, sentence, candidates)]
        if not missing:
            return []
        right = [Quantity(f.number, f.dimension, f.scale) for f in figures if f not in missing]
        worked_out = [*derive(right), *_combined(right), *self._rates(right)]
        return [f for f in missing if not self._holds(f, sentence, worked_out)]

    def _durations(self, sentence: str) -> list[Quantity]:
        seconds = [*self._since, *self._facts.spans]
        seconds += [abs(a - b) for a, b in combinations(self._stated_times, 2)]
        if re.search(_BETWEEN_EVENTS, sentence):
            seconds += self._between
        return [Quantity(s, "duration", subject="elapsed", derived=True) for s in seconds if s > 0]

    def _rates(self, right: list[Quantity]) -> Iterator[Quantity]:
        """A count over a span, such as 310 errors in 26 minutes."""
        spans = [q.value for q in right if q.dimension == "duration"] or self._facts.spans
        counts = [q for q in right if q.dimension == "count"]
        counts = counts or [q for q in self._facts.quantities if q.dimension == "count"][:40]
        return (
            Quantity(c.value / s, "rate", derived=True) for c in counts for s in spans[:40] if s
        )

    def _holds(self, figure: Figure, sentence: str, facts: Sequence[Quantity]) -> bool:
        after = sentence[figure.start + len(figure.text) :][:60]
        if self._is_exempt(figure, after):
            return True
        is_status = re.fullmatch(r"[1-5][0-2]\ds?", figure.text)
        if figure.dimension == "label" or is_status:
            codes = ("label", "count", None)
            if any(f.number == figure.number and f.dimension in codes for f in facts):
                return True
        low, high = _range(figure, sentence)
        counts_things = bool(
            re.match(r"[*_`]* (?!(?:to|and|vs|from|at|in|is|now)\b)[A-Za-z]", after)
        )
        about = subjects_in(sentence)
        compares = bool(re.search(_COMPARISON, sentence))
        for fact in facts:
            for reading in _readings(figure, fact, counts_things):
                if not fact.derived and abs(reading - figure.number) < 1e-9:
                    return True
                if low <= reading <= high and _may_round(figure, fact, about, compares):
                    return True
        return False

    def _is_exempt(self, figure: Figure, after: str) -> bool:
        if figure.dimension != "count" or figure.scale != 1 or figure.step != 1:
            return False
        is_year = any(figure.text == time.text[:4] for time in self._facts.times if time.moment)
        is_tally = figure.number <= 10 and bool(re.match(_TALLIED, after))
        return figure.number <= 1 or is_year or is_tally


_COMPARISON = (
    r"(?i)[+\u2212]\d|\b(?:up|down|by|more|fewer|less|higher|lower|above|below|increase|decrease|rise"
    r"|drop|jump|growth|change|points?|pp|extra|added|slower|faster|of|share|total|together|combined)\b"
)


def _may_round(figure: Figure, fact: Quantity, about: list[str], compares: bool) -> bool:
    """Among many facts, one is bound to be near any figure, so a near one must fit in kind too."""
    if "label" in (figure.dimension, fact.dimension) and figure.step == 1:
        return False
    if fact.subject == "elapsed":
        return figure.scale >= 60 or (figure.scale == 1 and figure.step == 1)
    if fact.derived and fact.dimension not in ("factor", "rate") and not compares:
        return False
    return not (about and fact.subject) or fact.subject in about


def _with_unit_of_range(figure: Figure, figures: Sequence[Figure], sentence: str) -> Figure:
    """In 'from 210 to 1,840 ms', the first figure is in milliseconds too."""
    end = figure.start + len(figure.text)
    link = re.compile(r" ?(?:-|\u2013|→|->|to|and|or|vs\.?) ?~?").match(sentence, end)
    if link and figure.dimension == "count" and figure.scale == 1:
        for other in figures:
            if other.start == link.end():
                return Figure(
                    **{**vars(figure), "dimension": other.dimension, "scale": other.scale}
                )
    return figure


def _combined(right: list[Quantity]) -> Iterator[Quantity]:
    """Sums of counts, what a rate of errors leaves, and its share of the traffic."""
    for a, b in combinations(right[:12], 2):
        if a.dimension == b.dimension == "count":
            yield Quantity(a.value + b.value, "count")
        elif {a.dimension, b.dimension} == {"ratio", "rate"}:
            yield Quantity(a.value * b.value, "rate")
    for ratio in (q for q in right if q.dimension == "ratio" and 0 < q.value < 1):
        yield Quantity(1 - ratio.value, "ratio")
        yield Quantity(1 / ratio.value, "count")  # one request in 14
