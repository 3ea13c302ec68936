"""Decides whether a figure in an answer follows from the facts.

Among enough facts and enough arithmetic, something is near any figure. So a figure is first held
against what its sentence cites, and against more only while a match by chance stays unlikely.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations, product
from math import isclose

from copilot.agent.check.facts import Facts, subjects_in
from copilot.agent.check.mentions import Figure
from copilot.agent.check.quantities import Quantity, combine
from copilot.agent.check.timeline import Timeline
from copilot.agent.check.wording import (
    counts_things,
    is_proposed,
    may_be_code,
    meanings,
    meant_range,
    subjects_of,
    words_after,
)

_MOST_COMBINED = 120
_MOST_PAIRED = 30
_REMEMBERED = 6
_MOST_CHANCE = 0.1
# Arithmetic yields many values, so each counts only in a sentence that speaks of such a thing.
_SPEAKS_OF = {
    "change": r"(?i)[+\u2212(-]\d|\b(?:up|down|by|more|fewer|less|higher|lower|above|below|off|pp"
    r"|increas|decreas|ris|rose|fell|fall|drop|jump|gr[eo]w|chang|point|extra|add|slower|faster"
    r"|free|left|remain|headroom|spare|other|rest|under|over|within|short|gap|net|lea[vd]"
    r"|without|to go)",
    "share": r"(?i)\b(?:of|share|account|ma[dk]es? up|full|used|are|were)\b|[(|]",
    "interval": r"(?i)every|each|apart|interval",
}
_NOT_ELAPSED = r"(?i)\b(?:times? out|timeout|should|will|takes?|expect\w*|average)\b[^,;(]{0,30}$"
# A small count of these is the answer's own tally, not a measurement.
_TALLIED = (
    r" (?:[a-z-]+ ){0,2}(?:services|dependenc|signatures|deploy|runbooks|steps|things|options"
    r"|causes|hypothes|problems|issues|suspects|metrics|patterns|kinds|types|sources|callers)"
)


def _readings(figure: Figure, fact: Quantity, has_noun: bool) -> Iterator[float]:
    """The fact's value in the figure's unit, in each way that the two can be compared."""
    if fact.dimension == figure.dimension:
        yield fact.value / figure.scale
        if fact.dimension == "bytes":  # GB is often written for GiB
            yield fact.value / 1024 ** (round(figure.scale).bit_length() // 10)
    elif {fact.dimension, figure.dimension} == {"bytes", "flow"}:  # "it grew 9 GB in an hour"
        yield fact.number
    elif fact.dimension is None and figure.dimension != "factor":
        yield from (fact.number, fact.number / figure.scale)
        if fact.subject == "latency":  # most often in milliseconds
            yield fact.number / 1000 / figure.scale
    elif figure.dimension == "count" and figure.scale == 1 and not has_noun:
        yield from (fact.number, fact.value * 100) if fact.dimension == "ratio" else (fact.number,)
    elif fact.dimension == "count" and figure.dimension == "ratio" and fact.number < 1:
        yield fact.number * 100
    elif fact.dimension == "count" and figure.text.endswith(" times"):
        yield fact.number


def _fits(figure: Figure, fact: Quantity, sentence: str) -> bool:
    """Whether the fact is the kind of thing that the sentence gives the figure for."""
    if "label" in (figure.dimension, fact.dimension) and figure.step == 1:
        return False
    if fact.derived == "length":  # its subject is the start of the list's name
        return fact.subject.lower() in sentence.lower() or bool(re.search(_TALLIED, sentence))
    if not re.search(_SPEAKS_OF.get(fact.derived or "", ""), sentence):
        return False
    if figure.dimension == "count" and figure.step == 1 and fact.dimension in ("ratio", "factor"):
        return not fact.derived and fact.subject in subjects_of(figure, sentence)  # no % sign
    if fact.derived == "elapsed":
        is_coarse = figure.scale > 1 or figure.scale == figure.step == 1
        return is_coarse and not re.search(_NOT_ELAPSED, sentence[: figure.start])
    if figure.dimension in ("duration", "rate", "bytes", "flow") and fact.dimension:
        return True  # the unit already tells what it measures
    about = subjects_of(figure, sentence)
    if fact.dimension == "ratio" and fact.subject not in ("latency", "traffic"):
        about -= {"latency", "traffic"}  # neither is a percentage, so the figure is not theirs
    return not fact.subject or fact.subject in about or not (about or fact.derived == "share")


def _holds(figure: Figure, sentence: str, facts: Sequence[Quantity]) -> bool:
    if may_be_code(figure, sentence):
        codes = ("label", "count", None)
        if any(f.number == figure.number and f.dimension in codes for f in facts):
            return True
    low, high = meant_range(figure, sentence)
    has_noun = counts_things(figure, sentence)
    is_common = figure.dimension == "ratio" and figure.step == 1  # a whole percentage
    return any(
        (abs(reading - figure.number) < 1e-9 and not (fact.derived or is_common))
        or (low - 1e-9 <= reading <= high + 1e-9 and _fits(figure, fact, sentence))
        for fact in facts
        for reading in _readings(figure, fact, has_noun)
    )


def _holds_beyond_chance(figure: Figure, sentence: str, facts: Iterable[Quantity]) -> bool:
    """Whether a fact matches, where few other figures of this size and precision would."""
    low, high = meant_range(figure, sentence)
    least, most = figure.number / 2, figure.number * 2
    near = [
        reading
        for fact in facts
        if fact.dimension == figure.dimension
        and least <= (reading := fact.value / figure.scale) <= most
        and _fits(figure, fact, sentence)
    ]
    covered = len({reading // (high - low) for reading in near}) * (high - low) if near else 0
    return covered <= _MOST_CHANCE * (most - least) and any(low <= r <= high for r in near)


def _uncited(
    figure: Figure, sentence: str, facts: Sequence[Quantity], near: Sequence[Quantity]
) -> list[Quantity]:
    """A sentence may cite only some of its sources. These facts of the others count too:
    the very same figure, and those on a matter about which the cited evidence is silent."""
    cited = [q for q in near if q.source and q.dimension != "count"]
    unspoken = subjects_of(figure, sentence) - {q.subject for q in cited}
    has_no_times = not figure.is_round and not any(q.derived == "elapsed" for q in cited)
    # Some count or some round number of minutes like it stands in almost any evidence.
    is_telling = not 10 <= figure.number < 100 or not (
        figure.dimension == "count" or (figure.dimension == "duration" and figure.is_round)
    )
    return [
        fact
        for fact in facts
        if (fact.subject in unspoken and fact.dimension != "count")
        or (has_no_times and fact.derived == "elapsed")
        or (
            is_telling
            and not fact.derived
            and fact.dimension == figure.dimension
            and isclose(fact.value, figure.value)
        )
    ]


def _worked_out(pairs: Iterable[tuple[Quantity, Quantity]]) -> Iterator[Quantity]:
    return (result for a, b in pairs for result in combine(a, b))


def _long_shots(
    figure: Figure, said: Sequence[Quantity], facts: Sequence[Quantity]
) -> Iterator[Iterable[Quantity]]:
    """Ever larger pools: all facts, each with a figure of the answer, each with another fact."""
    yield facts
    stated = {Quantity(q.value, q.dimension): None for q in facts if q.derived in (None, "elapsed")}
    operands = list(stated)[-_MOST_COMBINED:]
    pools = [[*product(said, operands), *product(operands, said)]]
    measured = [q for q in operands if q.dimension != "count"]
    if figure.dimension != "count" and len(measured) <= _MOST_PAIRED:
        pools.append(list(permutations(measured, 2)))
    for pairs in pools:
        # Two counts taken at random may count anything, and a sum of two sizes means as little.
        related = ((a, b) for a, b in pairs if not a.dimension == b.dimension == "count")
        yield (q for q in _worked_out(related) if q.derived != "total")


def _outcomes(facts: Sequence[Quantity], sentence: str) -> Iterator[Quantity]:
    """An error rate of 7% is a success rate of 93%, and 7 failures a second out of 100."""
    stated = [q for q in facts if not q.derived]
    errors = {q.value for q in stated if (q.dimension, q.subject) == ("ratio", "errors")}
    traffic = {q.value for q in stated if (q.dimension, q.subject) == ("rate", "traffic")}
    if re.search(r"(?i)succe|availab", sentence):
        yield from (Quantity(1 - share, "ratio", derived="any") for share in errors)
    if re.search(r"(?i)\b(?:miss|free|idle|unused|remaining|left|headroom)", sentence):
        others = (q for q in stated if q.dimension == "ratio" and q.subject != "errors")
        yield from (Quantity(1 - q.value, "ratio", 1, q.subject, "any") for q in others)
    if "errors" in subjects_in(sentence) and len(errors) * len(traffic) <= _MOST_COMBINED:
        yield from (Quantity(e * t, "rate", derived="any") for e in errors for t in traffic)


class Figures:
    """The facts, and what the figures that an answer has got right so far add to them."""

    def __init__(self, facts: Facts, timeline: Timeline) -> None:
        self._facts = facts
        self._timeline = timeline
        self._topics = {"", "errors", *subjects_in(" ".join(facts.questions))}
        self.said: list[Quantity] = []
        """The answer's latest true figures."""

    def missing(
        self, figures: Sequence[Figure], sentence: str, cited: Collection[str]
    ) -> list[Figure]:
        """Those of one sentence's figures that nothing supports."""
        self._topics.update(subjects_in(sentence))
        missing = [f for f in figures if not self._is_exempt(f, sentence, cited)]
        if not missing:
            return []
        facts = [
            fact
            for fact in (*self._facts.quantities, *self._timeline.durations(sentence))
            # A percentage is not the CPU's, rounded, until someone has spoken of the CPU.
            if fact.dimension != "ratio"
            or fact.subject in self._topics
            or any(isclose(fact.value, figure.value) for figure in missing)
        ]
        near = [q for q in facts if not cited or not q.source or q.source in cited]
        near += [*_outcomes(near, sentence), *self.said]
        right = [
            figure
            for figure in missing
            if any(_holds(f, sentence, near) for f in meanings(figure, sentence))
            or _holds(figure, sentence, _uncited(figure, sentence, facts, near))
        ]
        own: list[Quantity] = []
        for _ in range(3):  # a worked-out figure may rest on another
            missing = [figure for figure in missing if figure not in right]
            own += [Quantity(f.number, f.dimension, f.scale) for f in right]
            right = [f for f in missing if self._follows(f, sentence, own[:12], facts)]
            if not right:
                break
        self.said = [*self.said, *own][-_REMEMBERED:]
        return [figure for figure in missing if figure not in right]

    def _follows(
        self, figure: Figure, sentence: str, own: Sequence[Quantity], facts: Sequence[Quantity]
    ) -> bool:
        """Whether it is worked out: from its sentence, the answer so far, or those and a fact."""
        direct = [replace(q, derived="any") for q in _worked_out(permutations(own, 2))]
        counts = [q.value for q in own if q.dimension == "count" and q.value]
        direct += [Quantity(sum(counts), "count")]
        direct += [Quantity(count / sum(counts), "ratio") for count in counts]
        direct += [Quantity(1 - q.value, "ratio") for q in own if q.dimension == "ratio"]
        said = list(dict.fromkeys([*own, *self.said]))
        if _holds(figure, sentence, [*direct, *_worked_out(permutations(said, 2))]):
            return True
        pools = () if figure.is_round else _long_shots(figure, said, facts)
        return any(_holds_beyond_chance(figure, sentence, pool) for pool in pools)

    def _is_exempt(self, figure: Figure, sentence: str, cited: Collection[str]) -> bool:
        if figure.dimension == "duration":
            return not cited and is_proposed(sentence, figure.start)
        if figure.dimension != "count" or figure.scale != 1 or figure.step != 1:
            return False
        after = words_after(figure, sentence)
        is_year = any(figure.text == time.text[:4] for time in self._facts.times if time.moment)
        is_tally = figure.number <= 10 and bool(re.match(_TALLIED, after))
        return figure.number <= 1 or is_tally or (is_year and not re.match(r" [a-z]+s\b", after))
