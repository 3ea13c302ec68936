"""Decides whether a figure or a clock time in an answer follows from the facts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations

from copilot.agent.check.facts import Facts, Quantity, compare, local_time, subjects_in
from copilot.agent.check.mentions import ClockTime, Figure

DAY = 86400
_MOST_COMBINED = 40
_ABOUT = r"[~≈]|\b(?:about|around|roughly|approx\.?|approximately|nearly|almost|near|some|close to)"
_ABOVE = r"[>≥]|\b(?:over|above|more than|at least|exceed\w+|past|beyond)"
_BELOW = r"[<≤]|\b(?:under|below|less than|fewer than|at most|within|sub)"
_BETWEEN = r"after|before|later|earlier|prior|apart|between|within|preced|follow|gap|ahead|lag|lead"
_AFTER_AN_EVENT = r"(?:minutes?|mins?|seconds|hours?) (?:after|before|later|earlier|apart)"
_ODDS = r"\b(\d{1,3}|[Oo]ne)(?: [a-z]+)? (?:in|out of) (?:every )?(1,000|[1-9]\d{1,3}|[2-9])\b"
_STATUS = r"(?:20[0-4]|30[1-8]|40\d|41[0-5]|42[29]|499|50[0-4])s?"
# Arithmetic yields many values, so each counts only in a sentence that speaks of such a thing.
_SPEAKS_OF = {
    "change": r"(?i)[+\u2212(-]\d|\b(?:up|down|by|more|fewer|less|higher|lower|above|below|off|pp"
    r"|increas|decreas|ris|rose|fell|fall|drop|jump|gr[eo]w|chang|point|extra|add|slower|faster)",
    "share": r"(?i)\b(?:of|share|account|ma[dk]es? up|full|used|are|were)\b|\(",
    "interval": r"(?i)every|each|apart|interval",
}
# A small count of these is the answer's own tally, not a measurement.
_TALLIED = (
    r" (?:[a-z-]+ ){0,2}(?:services|dependenc|signatures|deploy|runbooks|steps|things|options"
    r"|causes|hypothes|problems|issues|suspects|metrics|patterns|kinds|types|sources|callers)"
)


def _preceded_by(words: str, sentence: str, start: int) -> bool:
    return bool(re.search(rf"(?i)(?:{words})[ *_+]*$", sentence[max(0, start - 24) : start]))


def _range(figure: Figure, sentence: str) -> tuple[float, float]:
    """The true values, in the figure's own unit, that its writer could have meant by it."""
    number, step = figure.number, figure.step
    whole = f"{number:.0f}"
    # 1,800 may stand for 1,840; whether 20 may stand for 22 depends on a word such as 'about'.
    coarse = 10.0 ** (len(whole) - len(whole.rstrip("0"))) if step == 1 and number else step
    if _preceded_by(_ABOVE, sentence, figure.start) or "+" in figure.text:
        return number - step / 2, number + max(number * 0.15, min(coarse, number / 2))
    if _preceded_by(_BELOW, sentence, figure.start):
        return (0 if number == 1 else number * 0.7), number + step / 2
    if _preceded_by(_ABOUT, sentence, figure.start):
        fives = 2.5 if number % 5 == 0 and number > 10 else 0
        slack = max(step / 2, min(coarse / 2, number * 0.15), fives, number * 0.02)
    else:
        slack = max(step / 2, min(coarse / 2, number * 0.03) if number > 100 else 0)
    cut_short = step * 0.999 if step < 1 or figure.dimension == "duration" else 0
    return number - slack, number + max(slack, cut_short)


def _meanings(figure: Figure, sentence: str) -> Iterator[Figure]:
    """The figure as it was read, and what else it may mean in its sentence."""
    yield figure
    if figure.text[-1].isdigit() and figure.dimension not in ("count", "label", "factor"):
        yield replace(figure, dimension="count", scale=1)  # its unit was borrowed from the next
    for odds in re.finditer(_ODDS, sentence):
        if odds.start() <= figure.start < odds.end():
            part = 1 if odds[1].isalpha() else int(odds[1])
            whole = int(odds[2].replace(",", ""))
            step = 100 / whole / (whole - 1 if part == 1 else 1)
            if part == 1 or whole in (10, 100, 1000):
                yield Figure("%", odds.start(), 100 * part / whole, step, "ratio", 0.01)


def _readings(figure: Figure, fact: Quantity, counts_things: bool) -> Iterator[float]:
    """The fact's value in the figure's unit, in each way that the two can be compared."""
    if fact.dimension == figure.dimension:
        yield fact.value / figure.scale
        if fact.dimension == "bytes":  # GB is often written for GiB
            yield fact.value / 1024 ** (round(figure.scale).bit_length() // 10)
    elif fact.dimension is None and figure.dimension != "factor":
        yield from (fact.number, fact.number / figure.scale)
        if fact.subject == "latency":  # most often in milliseconds
            yield fact.number / 1000 / figure.scale
    elif figure.dimension == "count" and figure.scale == 1 and not counts_things:
        yield from (fact.number, fact.value * 100) if fact.dimension == "ratio" else (fact.number,)
    elif fact.dimension == "count" and figure.dimension == "ratio" and fact.number < 1:
        yield fact.number * 100
    elif fact.dimension == "count" and figure.text.endswith(" times"):
        yield fact.number


def _may_round(figure: Figure, fact: Quantity, sentence: str) -> bool:
    """Among many facts, one is bound to be near any figure, so a near one must fit in kind too."""
    if "label" in (figure.dimension, fact.dimension) and figure.step == 1:
        return False
    if fact.derived == "length":  # its subject is the start of the list's name
        return fact.subject.lower() in sentence.lower() or bool(re.search(_TALLIED, sentence))
    if fact.derived == "elapsed":
        return figure.scale >= 1 and (figure.scale > 1 or figure.step == 1)
    if not re.search(_SPEAKS_OF.get(fact.derived or "", ""), sentence):
        return False
    if figure.dimension in ("duration", "rate", "bytes") and fact.dimension:
        return True  # the unit already tells what it measures
    about = set(subjects_in(sentence))
    if fact.dimension == "ratio" and not fact.derived:
        about -= {"latency", "traffic"}  # neither is a percentage, so the figure is not theirs
    return not fact.subject or fact.subject in about or not (about or fact.derived == "share")


def _combined(right: Sequence[Quantity]) -> Iterator[Quantity]:
    """What follows from the true figures of one sentence."""
    for a, b in permutations(right[:12], 2):
        yield from compare(a, b)
        if a.dimension == b.dimension == "count":
            yield Quantity(a.value + b.value, "count")
        elif (a.dimension, b.dimension) == ("ratio", "rate"):
            yield Quantity(a.value * b.value, "rate")
    yield Quantity(sum(q.value for q in right if q.dimension == "count"), "count")
    yield from (Quantity(1 - q.value, "ratio") for q in right if q.dimension == "ratio")


class Figures:
    """The facts, and what the times that an answer has got right so far add to them."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        undated = [t.seconds - (t.offset or 0) for t in facts.times if not t.moment]
        self._stated_times = set(undated[:2])  # the question comes first, and may name a time
        moments = {time.moment for time in facts.times if time.moment}
        nows = sorted(facts.now)[-3:] or sorted(moments)[-1:]
        self._since = {now - moment for now in nows for moment in facts.events}
        landmarks = sorted(facts.landmarks)[-_MOST_COMBINED:]
        self._between = {later - earlier for earlier, later in combinations(landmarks, 2)}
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
        if found and len(self._stated_times) < _MOST_COMBINED:
            self._stated_times.add(stated)
        return found

    def missing(self, figures: Sequence[Figure], sentence: str) -> list[Figure]:
        """Those of one sentence's figures that neither the facts nor its other figures support."""
        if not figures:
            return []
        facts = [*self._facts.quantities, *self._durations(sentence), *self._outcomes(sentence)]
        missing = [
            figure
            for figure in figures
            if not any(self._holds(f, sentence, facts) for f in _meanings(figure, sentence))
        ]
        right = [Quantity(f.number, f.dimension, f.scale) for f in figures if f not in missing]
        worked_out = [*_combined(right), *self._rates(right)] if missing else []
        return [f for f in missing if not self._holds(f, sentence, worked_out)]

    def _durations(self, sentence: str) -> Iterator[Quantity]:
        seconds = {abs(a - b) for a, b in combinations(self._stated_times, 2)}
        if not re.search(_AFTER_AN_EVENT, sentence) or re.search(r"ago|for |since|last", sentence):
            seconds |= {*self._since, *self._facts.spans}
        if re.search(_BETWEEN, sentence):
            seconds |= self._between
        return (Quantity(s, "duration", derived="elapsed") for s in seconds if s > 0)

    def _outcomes(self, sentence: str) -> Iterator[Quantity]:
        """An error rate of 7% is a success rate of 93%, and 7 failures a second out of 100."""
        stated = [q for q in self._facts.quantities if not q.derived]
        errors = {q.value for q in stated if (q.dimension, q.subject) == ("ratio", "errors")}
        traffic = {q.value for q in stated if (q.dimension, q.subject) == ("rate", "traffic")}
        if re.search(r"(?i)succe|availab", sentence):
            yield from (Quantity(1 - share, "ratio", derived="any") for share in errors)
        if "errors" in subjects_in(sentence) and len(errors) * len(traffic) <= _MOST_COMBINED:
            yield from (Quantity(e * t, "rate", derived="any") for e in errors for t in traffic)

    def _rates(self, right: list[Quantity]) -> Iterator[Quantity]:
        """A count over a span, such as 310 errors in 26 minutes."""
        spans = [q.value for q in right if q.dimension == "duration"] + self._facts.spans
        counts = [q.value for q in right if q.dimension == "count"] or self._facts.counts
        for span in filter(None, spans[:_MOST_COMBINED]):
            yield from (Quantity(n / span, "rate", derived="any") for n in counts[:_MOST_COMBINED])

    def _holds(self, figure: Figure, sentence: str, facts: Sequence[Quantity]) -> bool:
        end = figure.start + len(figure.text)
        after = sentence[end : end + 60]
        if self._is_exempt(figure, after):
            return True
        if figure.dimension == "label" or re.fullmatch(_STATUS, figure.text):
            codes = ("label", "count", None)
            if any(f.number == figure.number and f.dimension in codes for f in facts):
                return True
        low, high = _range(figure, sentence)
        counts_things = re.match(r"[*_`]* (?!(?:to|and|vs|from|at|in|is|now)\b)[A-Za-z]", after)
        return any(
            (abs(reading - figure.number) < 1e-9 and not fact.derived)
            or (low - 1e-9 <= reading <= high + 1e-9 and _may_round(figure, fact, sentence))
            for fact in facts
            for reading in _readings(figure, fact, bool(counts_things) and figure.step >= 1)
        )

    def _is_exempt(self, figure: Figure, after: str) -> bool:
        if figure.dimension != "count" or figure.scale != 1 or figure.step != 1:
            return False
        is_year = any(figure.text == time.text[:4] for time in self._facts.times if time.moment)
        is_tally = figure.number <= 10 and bool(re.match(_TALLIED, after))
        return figure.number <= 1 or is_tally or (is_year and not re.match(r" [a-z]+s\b", after))
