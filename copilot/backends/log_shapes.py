"""A signature as a server can look for it: the phrases that all of its lines share."""

import re
from collections.abc import Collection
from itertools import groupby

from copilot.records import Signature

Phrase = tuple[str, ...]
Shape = tuple[Phrase, ...]

_MOST_PHRASES = 6
_MOST_WORDS = 20
# Every tokenizer splits here. It may not at a dot, an underscore, or a colon between letters.
_BREAK = re.compile(r"[ \t=/()\[\]{}<>\"|]+|[,;:.]+(?= |$)|:(?=\d)")
_PART = re.compile(r"[^\W_]+")


def shape_of(signature: Signature, whole_lines: Collection[str]) -> Shape:
    """Runs of the sample's words that its template kept. Empty if it kept none."""
    kept = set(_PART.findall(signature.template))
    # A sample that is no one line was joined from several, and a server matches one at a time.
    lines = signature.sample.split("\n")[: None if signature.sample in whole_lines else 1]
    origin = signature.template.rpartition(" at ")[2] if lines[1:] else ""

    def is_constant(word: str) -> bool:
        in_origin = bool(origin) and word.endswith(f".{origin}")
        return in_origin or ("\\" not in word and kept.issuperset(_PART.findall(word)))

    phrases = dict.fromkeys(
        tuple(run)[:_MOST_WORDS]
        for line in lines
        for constant, run in groupby(filter(_PART.search, _BREAK.split(line)), is_constant)
        if constant
    )
    longest = sorted(phrases, key=lambda phrase: -len("".join(phrase)))[:_MOST_PHRASES]
    return tuple(phrase for phrase in phrases if phrase in longest)


def wording(text: str) -> str:
    """Text as a search sees it, without letter case or punctuation."""
    return f" {' '.join(_PART.findall(text.lower()))} "


def fits(shape: Shape, worded: str) -> bool:
    return all(wording(" ".join(phrase)) in worded for phrase in shape)
