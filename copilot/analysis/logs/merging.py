"""Merges templates that differ only in words that turn out to be values, such as user names.

The bar is higher for warnings and errors, and a word that tells what happened is never merged, so
that a new failure does not vanish into an old one.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from copilot.analysis.logs.forms import Form
from copilot.analysis.logs.levels import WARN
from copilot.analysis.logs.masking import MASK, WORD, masked

Words = tuple[str, ...]

_VERB = re.compile(r"[A-Za-z]{3,}(?:ed|ing)")
_STATE = re.compile(
    r"\w*(?:Error|Exception)|E[A-Z]{4,}|(?i:not?|ok|up|down|full|lost|gone"
    r"|error|fatal|panic|fail\w*|timeout|success\w*|invalid|un\w+able|unknown|reset|start|stop"
    r"|open|close|on|off|get|head|post|put|patch|delete|deadlock|overflow|corrupt\w*|denied|refused|rejected"
    r"|expired|exceeded|aborted|crashed|killed|missing)"
)
_NAMES_A_PERSON = frozenset(("user", "username", "account", "customer", "login", "tenant"))
_CREDENTIALS = (("password", "for"), ("publickey", "for"), ("login", "for"))
_NAMES_A_THING = frozenset(("for", "by", "host", "name", "key", "id", "file", "node", "client"))
_ROUNDS = 3
MANY = 24
"""This many different words in one place are values, whatever the place."""


class Kind(NamedTuple):
    """A signature, apart from any window."""

    id: str
    template: str
    level: int


def is_outcome(word: str) -> bool:
    return bool(_STATE.fullmatch(word) or _VERB.fullmatch(word))


def kinds_of(forms: Sequence[Form]) -> list[Kind]:
    """The kind of each form. An id depends only on the level and the final template."""
    templates = {form.template for form in forms}
    by_template = {
        template: _squeeze(WORD.findall(template.replace(f"/{MASK}", f" {MASK}")))
        for template in templates
    }
    words = [by_template[form.template] for form in forms]
    families: dict[tuple[int, str], set[Words]] = defaultdict(set)
    for form, row in zip(forms, words, strict=True):
        families[form.level, form.origin].add(row)
    merged = {key: _merge(rows, key[0] >= WARN) for key, rows in families.items()}
    kinds: dict[tuple[int, str, Words], Kind] = {}
    keys = []
    for form, row in zip(forms, words, strict=True):
        final = merged[form.level, form.origin][row]
        keys.append(key := (form.level, form.origin, final))
        if key not in kinds:
            digest = hashlib.blake2s(ascii(key).encode(), digest_size=5).hexdigest()
            kinds[key] = Kind(digest, _spell(form, final), form.level)
    return [kinds[key] for key in keys]


def _squeeze(words: Sequence[str]) -> Words:
    return tuple(w for i, w in enumerate(words) if w != MASK or not i or words[i - 1] != MASK)


def _spell(form: Form, final: Words) -> str:
    """The form's template with its punctuation, and with the merged words masked."""
    kept = set(final)
    text = WORD.sub(lambda word: word[0] if word[0] in kept else masked(word[0]), form.template)
    return f"{text} at {form.origin}" if form.origin else text


def _merge(rows: set[Words], careful: bool) -> dict[Words, Words]:
    final = {row: row for row in rows}
    for _ in range(_ROUNDS):
        by_length = defaultdict(list)
        for row in sorted(set(final.values())):
            by_length[len(row)].append(row)
        changes = {}
        for same_length in by_length.values():
            for row, places in variable_places(same_length, careful=careful).items():
                changes[row] = _squeeze([MASK if i in places else w for i, w in enumerate(row)])
        if not changes:
            break
        final = {row: changes.get(current, current) for row, current in final.items()}
    return final


def variable_places(
    rows: Sequence[Words], *, careful: bool, least: int = 2
) -> dict[Words, set[int]]:
    """For distinct rows of one length, the places where at least `least` of them hold values."""
    found: dict[Words, set[int]] = defaultdict(set)
    if len(rows) < least:
        return found
    for places, group in _lookalikes(rows):
        group = _without_outcomes(group, places)
        for place in places if len(group) >= least else ():
            values = {row[place] for row in group}
            if len(values) >= max(least, _needed(group[0], places, place, values, careful)):
                for row in group:
                    if row[place] != MASK:
                        found[row].add(place)
    return found


def _without_outcomes(group: list[Words], places: tuple[int, ...]) -> list[Words]:
    """Among many names in mid-sentence, `jared` or `sterling` is one more, and no verb."""
    plain = [row for row in group if not any(is_outcome(row[place]) for place in places)]
    if len(plain) < MANY or len(group[0]) - 1 in places:
        return plain
    return [row for row in group if not any(_STATE.fullmatch(row[place]) for place in places)]


def _lookalikes(rows: Sequence[Words]) -> Iterator[tuple[tuple[int, ...], list[Words]]]:
    """Groups of rows that differ in one place, then those that differ only in their rare words."""
    columns = [Counter(column) for column in zip(*rows, strict=True)]
    totals = [sum(map(hash, enumerate(row))) for row in rows]
    for place in (place for place, column in enumerate(columns) if len(column) > 1):
        rests = [total - hash((place, row[place])) for total, row in zip(totals, rows, strict=True)]
        groups = defaultdict(list)
        for rest, row in zip(rests, rows, strict=True):
            groups[rest].append(row)
        yield from (((place,), group) for group in groups.values() if len(group) > 1)
    outlines = defaultdict(list)
    for row in rows:
        counts = [column[word] for column, word in zip(columns, row, strict=True)]
        usual = sorted(counts)[len(counts) * 2 // 3] if counts else 0
        outline = (
            word if count * 4 > usual else "" for word, count in zip(row, counts, strict=True)
        )
        outlines[tuple(outline)].append(row)
    for outline_, group in outlines.items():
        places = tuple(place for place, word in enumerate(outline_) if not word)
        if len(places) > 1 and len(group) > 1:
            yield places, group


def _needed(row: Words, places: Sequence[int], place: int, values: set[str], careful: bool) -> int:
    """How many different words make a place a variable."""
    constants = sum(word != MASK for index, word in enumerate(row) if index not in places)
    cue = row[place - 1].lower() if place else ""
    if constants < 2 or any(value[0] == "/" or value.isdigit() for value in values):
        return MANY
    if cue in _NAMES_A_PERSON or row[max(place - 2, 0) : place] in _CREDENTIALS:
        return 2 if constants > 2 or MASK in values else 3
    if len(places) > 1:
        return MANY if careful else 8
    if careful:
        return 8 if cue in _NAMES_A_THING else MANY if place == len(row) - 1 else 12
    if MASK in values and constants > 2:
        return 2
    return 3 if cue in _NAMES_A_THING else 4
