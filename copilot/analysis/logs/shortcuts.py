"""Learns which words are names, so that a new user or path does not cost a new reading."""

import re
import string
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from unicodedata import normalize

from copilot.analysis.logs.forms import Form
from copilot.analysis.logs.levels import NAMES, WARN, of_words
from copilot.analysis.logs.masking import MASK, WORD, masked
from copilot.analysis.logs.merging import MANY, Words, is_outcome, variable_places

_LETTERS = string.ascii_letters.encode() + bytes(range(128, 256))
_LETTER = rb"[A-Za-z\x80-\xff]"
_RUN = re.compile(rb"(%s+)" % _LETTER)
_TEXT_RUN = re.compile(r"[A-Za-z\x80-\U0010ffff]+")
_STUDIED_AT = frozenset((12, 32, 64, 128, 256, 512, 1024, 2048))
_LEAST_IGNORED = 4
_MOST_PER_LAYOUT = 48
_LONGEST = 2000


@dataclass(frozen=True, eq=False)
class Shortcut:
    """Skeletons that differ only in the words that `pattern` captures."""

    pattern: re.Pattern[bytes]
    merged: tuple[bool, ...]
    """For each such word: it is in the template and must be masked. The others had no say."""

    def apply(self, skeleton: bytes, form: Form) -> Form | None:
        """The form of all these skeletons, given one's. None if an ignored word matters."""
        match = self.pattern.fullmatch(skeleton)
        assert match
        words = [normalize("NFC", word.decode("utf-8", "replace")) for word in match.groups()]
        names = {word for word, merged in zip(words, self.merged, strict=True) if merged}
        shown = _TEXT_RUN.findall(f"{form.template} {form.origin} {form.stream} {form.service}")
        if not (set(words) - names).isdisjoint(shown):
            return None

        def mask(word: re.Match[str]) -> str:
            return word[0] if names.isdisjoint(_TEXT_RUN.findall(word[0])) else masked(word[0])

        return form._replace(template=WORD.sub(mask, form.template))


class Shortcuts:
    """Skeletons are compared with those of the same layout: all but the letters."""

    def __init__(self) -> None:
        self._known: dict[bytes, list[Shortcut]] = {}
        self._seen: dict[bytes, list[tuple[bytes, Form]]] = defaultdict(list)

    def find(self, skeleton: bytes) -> Shortcut | None:
        for shortcut in self._known.get(skeleton.translate(None, _LETTERS), ()):
            match = shortcut.pattern.fullmatch(skeleton)
            if match and not any(map(_is_telling, match.groups())):
                return shortcut
        return None

    def forget_examples(self) -> None:
        self._seen.clear()

    def observe(self, skeleton: bytes, form: Form) -> None:
        if len(skeleton) > _LONGEST:
            return
        layout = skeleton.translate(None, _LETTERS)
        seen = self._seen[layout]
        seen.append((skeleton, form))
        if len(seen) in _STUDIED_AT:
            known = self._known.setdefault(layout, [])
            for shortcut in _learn(seen):
                is_new = all(shortcut.pattern != other.pattern for other in known)
                if is_new and len(known) < _MOST_PER_LAYOUT:
                    known.insert(0, shortcut)


@lru_cache(maxsize=1 << 14)
def _is_telling(word: bytes) -> bool:
    text = word.decode("latin-1")
    return text.lower() in NAMES or is_outcome(text) or of_words(text, "")[0] >= WARN


def _learn(seen: list[tuple[bytes, Form]]) -> Iterator[Shortcut]:
    names = _names_in({form for _, form in seen})
    alike = defaultdict(list)
    for skeleton, form in seen:
        own = names.get(form, set())
        words = tuple(MASK if word in own else word for word in _TEXT_RUN.findall(form.template))
        alike[form._replace(template=""), words].append((_RUN.split(skeleton), own))
    for members in alike.values():
        columns = zip(*(pieces for pieces, _ in members), strict=True)
        places = [n for n, column in enumerate(columns) if len(set(column)) >= _LEAST_IGNORED]
        variants = {_outline(pieces, places): (pieces, own) for pieces, own in members}
        if not places or len(variants) * 2 > len(members):
            continue
        for source, (pieces, own) in variants.items():
            merged = tuple(pieces[n].decode("utf-8", "replace") in own for n in places)
            if sum(merged) >= len(own):
                yield Shortcut(re.compile(source), merged)


def _names_in(forms: set[Form]) -> dict[Form, set[str]]:
    """The words of each template that the final merge would mask, whatever else is read."""
    families: dict[tuple[int, str, int], dict[Words, list[Form]]] = defaultdict(dict)
    for form in forms:
        words = tuple(_TEXT_RUN.findall(form.template))
        families[form.level, form.origin, len(words)].setdefault(words, []).append(form)
    names: dict[Form, set[str]] = {}
    for (level, _, _), family in families.items():
        found = variable_places(list(family), careful=level >= WARN, least=MANY)
        for words, places in found.items():
            names.update({form: {words[place] for place in places} for form in family[words]})
    return names


def _outline(pieces: list[bytes], places: list[int]) -> bytes:
    """The pattern of a skeleton. Before its first value, lengths are kept: the time may follow."""
    first_value = next((n for n, piece in enumerate(pieces) if b"0" in piece), 0)
    parts = list(map(re.escape, pieces))
    for n in places:
        parts[n] = b"(%s%s)" % (_LETTER, b"{%d}" % len(pieces[n]) if n < first_value else b"++")
    return b"".join(parts)
