"""What the words around a figure say about how to take it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from copilot.agent.check.facts import subjects_in
from copilot.agent.check.mentions import UNITS, Figure

_ABOUT = r"[~≈]|\b(?:about|around|roughly|approx\.?|approximately|nearly|almost|near|some|close to)"
_ABOVE = r"[>≥]|\b(?:over|above|more than|at least|exceed\w+|past|beyond)"
_BELOW = r"[<≤]|\b(?:under|below|less than|fewer than|at most|within|sub)"
_STATUS = r"(?:20[0-4]|30[1-8]|40\d|41[0-5]|42[29]|499|50[0-4])s?|[45]\d\ds"
_FUNCTION_WORDS = (
    "to|and|or|vs|from|at|in|out|is|are|were|now|for|on|with|so|but|before|after|since"
)
_PROPOSAL = (
    r"(?i)\b(?:I(?: can| could| would|'d|'ll)|we(?:'ll| will)|(?:shall|should) I|want me to"
    r"|re-?check|check again|widen|next update|give it|keep an eye"
    r"|keep watching|monitor (?:it|for|the))\b"
)
_ODDS = r"\b(\d{1,3}|[Oo]ne)(?: [a-z]+)? (?:in|out of) (?:every )?(1,000|[1-9]\d{1,3}|[2-9])\b"


def _preceded_by(words: str, sentence: str, start: int) -> bool:
    return bool(re.search(rf"(?i)(?:{words})[ *_+]*$", sentence[max(0, start - 24) : start]))


def meant_range(figure: Figure, sentence: str) -> tuple[float, float]:
    """The true values, in the figure's own unit, that its writer could have meant by it."""
    number, step = figure.number, figure.step
    whole = f"{number:.0f}"
    # 1,800 may stand for 1,840; whether 20 may stand for 22 depends on a word such as 'about'.
    coarse = 10.0 ** (len(whole) - len(whole.rstrip("0"))) if step == 1 and number else step
    if _preceded_by(r"(?:well|far) (?:over|above|past|beyond)", sentence, figure.start):
        return number, number * 2
    if _preceded_by(r"(?:well|far) (?:under|below|within)", sentence, figure.start):
        return number / 4, number
    if _preceded_by(_ABOVE, sentence, figure.start) or "+" in figure.text:
        return number - step / 2, number + max(number * 0.15, min(coarse, number / 2))
    if _preceded_by(_BELOW, sentence, figure.start):
        return min(number * 0.8, number - step), number + step / 2
    if is_approximate(sentence, figure.start):
        fives = 2.5 if number % 5 == 0 and number > 10 else 0
        slack = max(step / 2, min(coarse / 2, number * 0.15), fives, number * 0.02)
    else:
        slack = max(step / 2, min(coarse / 2, number * 0.03) if number > 100 else 0)
    slack = min(slack, number / 4 or slack)  # 0.6 is not 1
    cut_short = step * 0.999 if step < 1 or figure.dimension == "duration" else 0
    return number - slack, number + max(slack, cut_short)


def meanings(figure: Figure, sentence: str) -> Iterator[Figure]:
    """The figure as it was read, and what else it may mean in its sentence."""
    yield figure
    if figure.text[-1].isdigit() and figure.dimension not in ("count", "label", "factor"):
        yield replace(figure, dimension="count", scale=1)  # its unit was borrowed from the next
    unit = re.match(r" [a-z]+ (seconds|minutes|hours|days)\b", words_after(figure, sentence))
    if unit and figure.dimension == "count":  # 10 quiet minutes
        yield replace(figure, dimension="duration", scale=UNITS[unit[1]][1])
    for odds in re.finditer(_ODDS, sentence):
        if odds.start() <= figure.start < odds.end():
            part = 1 if odds[1].isalpha() else int(odds[1])
            whole = int(odds[2].replace(",", ""))
            step = 100 / whole / (whole - 1 if part == 1 else 1)
            if part == 1 or whole in (10, 100, 1000):
                yield Figure("%", odds.start(), 100 * part / whole, step, "ratio", 0.01)


def is_approximate(sentence: str, start: int) -> bool:
    return _preceded_by(_ABOUT, sentence, start)


def is_proposed(sentence: str, start: int) -> bool:
    """'I can look at the last 6 hours' and 'next update at 15:00' claim nothing."""
    return bool(re.search(_PROPOSAL, sentence[:start]))


def subjects_of(figure: Figure, sentence: str) -> set[str]:
    """What the figure's own clause is about, or failing that its sentence."""
    pause = r"[,;|] | (?:and|but|while|with) "
    before, after = sentence[: figure.start], sentence[figure.start :]
    clause = re.split(pause, before)[-1] + re.split(pause, after)[0]
    return set(subjects_in(clause) or subjects_in(sentence))


def counts_things(figure: Figure, sentence: str) -> bool:
    """Whether a noun follows a whole number, so that no unit can have been left out."""
    noun = rf"[*_`]* (?!(?:{_FUNCTION_WORDS})\b)[A-Za-z]"
    return figure.step >= 1 and bool(re.match(noun, words_after(figure, sentence)))


def may_be_code(figure: Figure, sentence: str) -> bool:
    """As in 'returns 500' and '500 errors', but not '500 connections'."""
    plural = r" (?!errors|responses|failures|codes|status|replies)[a-z]{5,}s\b"
    is_status = re.fullmatch(_STATUS, figure.text) and not re.match(
        plural, words_after(figure, sentence)
    )
    return figure.dimension == "label" or bool(is_status)


def words_after(figure: Figure, sentence: str) -> str:
    return sentence[figure.start + len(figure.text) :]
