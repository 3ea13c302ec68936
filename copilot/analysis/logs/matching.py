"""Finds the events whose real text holds one of a query's terms."""

import json
from collections import Counter

import numpy as np

from copilot.analysis.logs.bits import Integers
from copilot.analysis.logs.cleaning import clean
from copilot.analysis.logs.index import LogIndex
from copilot.analysis.logs.samples import sample_of
from copilot.records import LogQuery

_TRUSTED_AFTER = 3


class Matcher:
    def __init__(self, index: LogIndex, query: LogQuery) -> None:
        self._index, self._redact = index, query.redact
        terms = [term.casefold() for term in query.terms if term]
        in_json = [json.dumps(term, ensure_ascii=False)[1:-1] for term in terms]
        self._spellings = {*terms, *in_json, *(term.replace("/", "\\/") for term in in_json)}
        self._readable: Counter[int] = Counter()

    def events_in(self, block: int, rows: Integers) -> Integers:
        """The first lines of the events that have a match in these rows of a block."""
        if not len(rows):
            return rows
        index = self._index
        text = clean(index.fetches[block]())
        hits = rows[self._lines_with_terms(text)[rows]]
        heads = index.heads[index.block_rows(block)][hits]
        forms = index.events[heads]
        doubtful = [
            form for form in np.flatnonzero(np.bincount(forms)).tolist() if self._is_doubtful(form)
        ]
        keep = np.ones(len(hits), bool)
        originals = text.decode("utf-8", "replace").split("\n") if doubtful else []
        for hit in np.flatnonzero(np.isin(forms, doubtful)).tolist():
            keep[hit] = self._confirm(originals[hits[hit]], int(forms[hit]))
        events: Integers = heads[keep]
        return events

    def _lines_with_terms(self, text: bytes) -> Integers:
        """For each line of the text, whether it holds a term."""
        folded = (
            text.lower() if text.isascii() else text.decode("utf-8", "replace").casefold().encode()
        )
        data = np.frombuffer(folded, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        found = np.zeros(len(ends), bool)
        for spelling in self._spellings:
            found[np.searchsorted(ends, _places_of(spelling.encode("utf-8", "replace"), data))] = (
                True
            )
        return found

    def _is_doubtful(self, form: int) -> bool:
        return self._index.names_services or self._needs_redacting(form)

    def _needs_redacting(self, form: int) -> bool:
        """Redacting is slow, so it stops for a form whose first matches were outside any secret."""
        return self._redact is not None and self._readable[form] < _TRUSTED_AFTER

    def _confirm(self, line: str, form: int) -> bool:
        """A match must be in text that the asker may read: counts must not spell out a secret."""
        if self._index.names_services:
            line = sample_of([line], message_only=True)
        if self._redact and self._needs_redacting(form):
            line = self._redact(line)
        folded = line.casefold()
        is_match = any(spelling in folded for spelling in self._spellings)
        self._readable[form] += is_match
        return is_match


def _places_of(term: bytes, data: Integers) -> Integers:
    """Comparing both ends first leaves few places to check."""
    lasts = data[len(term) - 1 :]
    places = np.flatnonzero((data[: len(lasts)] == term[0]) & (lasts == term[-1]))
    for offset in range(1, len(term) - 1):
        places = places[data[places + offset] == term[offset]]
    return places
