"""The query language of OpenSearch. Outside text only ever goes into clauses that parse none."""

import re
from collections.abc import Iterable, Sequence

from copilot.backends.log_reader import Period, Selection
from copilot.backends.log_shapes import Shape
from copilot.backends.opensearch_fields import Fields
from copilot.records import Json

_MOST_WORDS = 6


def every(*clauses: Json, but: Iterable[Json] = ()) -> Json:
    return {"bool": {"filter": list(clauses), "must_not": list(but)}}


def either(clauses: Iterable[Json]) -> Json:
    choices = list(clauses)
    return (
        {"bool": {"should": choices, "minimum_should_match": 1}} if choices else {"match_none": {}}
    )


def _has(field: str) -> Json:
    return {"exists": {"field": field}}


def _like(field: str, pattern: str) -> Json:
    return {"wildcard": {field: {"value": pattern, "case_insensitive": True}}}


def _literal(text: str) -> str:
    """For a wildcard. Its letter case is ASCII's alone, so any other letter stands for any one."""
    escaped = re.sub(r"[*?\\]", r"\\\g<0>", text)
    return "".join("?" if not c.isascii() and c.lower() != c.upper() else c for c in escaped)


class Clauses:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self.times = fields.holding("time")
        self.levels = fields.holding("level", needed=False)
        self.messages = fields.holding("message")
        self.details = fields.holding("detail", needed=False)
        self.texts = [*self.messages, *self.details]
        self.untimed = every(but=map(_has, self.times))

    def during(self, period: Period, *, untimed: bool) -> Json:
        """By the first of the time fields that a line has."""
        bounds = {"gte": period.start, "lt": period.end, "format": "epoch_millis"}
        timed = [
            every({"range": {field: bounds}}, but=map(_has, self.times[:position]))
            for position, field in enumerate(self.times)
        ]
        return either([*timed, *[self.untimed] * untimed])

    def selected(self, selection: Selection) -> Json:
        field = selection.level_field
        levels = [{"terms": {field: selection.wanted}}] if selection.wanted else []
        if selection.unlevelled:
            known = [{"terms": {field: selection.known}}] if selection.known else []
            hinted = [self._hinted(*selection.hints)] if selection.hints else []
            levels.append(every(*hinted, but=known))
        terms = [
            self._holds(field, term, exactly=selection.narrow)
            for term in selection.query.terms
            for field in self.texts
        ]
        return every(either(levels), *[either(terms)] * bool(terms))

    def shaped(self, shape: Shape) -> Json:
        """Its score is lower the longer the line is."""
        phrases = [either(self._phrase(field, words) for field in self.texts) for words in shape]
        return {"bool": {"must": phrases}}

    def _phrase(self, field: str, words: Sequence[str]) -> Json:
        if self._fields.is_text(field):
            return {"match_phrase": {field: " ".join(words)}}
        return _like(field, f"*{'*'.join(map(_literal, words))}*")

    def _holds(self, field: str, term: str, *, exactly: bool) -> Json:
        """A text field knows words, not substrings, and its keyword twin omits long lines."""
        substring = f"*{_literal(term)}*"
        if not self._fields.is_text(field):
            return _like(field, substring)
        words = sorted(dict.fromkeys(re.findall("[a-z0-9]+", term.lower())), key=len)[-_MOST_WORDS:]
        # A word with a space on both sides is a whole one, which is far cheaper to look up.
        clauses = [
            {"match": {field: word}} if f" {word} " in term.lower() else _like(field, f"*{word}*")
            for word in words
        ]
        twin = self._fields.exact(field)
        if exactly and twin and words != [term.lower()]:
            clauses.append(either([_like(twin, substring), every(but=[_has(twin)])]))
        return every(_has(field), *clauses)

    def _hinted(self, parts: str, words: str) -> Json:
        def pattern(field: str) -> Json:
            if self._fields.is_text(field):
                return {"value": f".*({parts}).*|{words}"}
            return {"value": f".*({parts}|{words}).*", "case_insensitive": True}

        fields = [*self.texts, *filter(self._fields.is_string, self.levels)]
        # A number in a level field that was not counted cannot be judged here.
        numbers = [_has(field) for field in self.levels if field not in fields]
        return either([*({"regexp": {field: pattern(field)}} for field in fields), *numbers])
