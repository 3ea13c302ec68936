"""Answers a query from an index, with exact counts."""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from copilot.analysis.logs.bits import Integers
from copilot.analysis.logs.events import untimed_notes
from copilot.analysis.logs.index import LogIndex
from copilot.analysis.logs.matching import Matcher
from copilot.analysis.logs.ranking import ranked, trend
from copilot.analysis.logs.times import NO_TIME
from copilot.clock import iso
from copilot.records import LEVELS, LogQuery, LogReport, Signature

SLICES = 24
_LEAST_COVERAGE = 0.1
"""With data for less of the period before than this, a trend would be a guess."""
_NEVER = 2**32 - 1


class Search:
    """Run all of `steps`, then take the `report`. Stopping between two steps costs nothing."""

    def __init__(
        self,
        index: LogIndex,
        query: LogQuery,
        *,
        has_before: bool | None = None,
        now: datetime | None = None,
    ) -> None:
        """Events after `now` are invisible. `has_before` overrules what the events suggest."""
        self._now = math.floor(now.timestamp()) if now else _NEVER
        self._index, self._query, self._has_before = index, query, has_before
        self._start, self._end = (math.floor(t.timestamp()) for t in (query.start, query.end))
        self._opening = 2 * self._start - self._end
        forms, floor = index.table.forms, LEVELS.index(query.level)
        # By form, with a last place for the lines that start no event.
        self._ours = np.array([*(f.service in (None, query.service) for f in forms), False])
        self._severe = np.array([*(form.level >= floor for form in forms), False])
        self._matching: Integers | None = None
        size = len(index.kinds)
        self._histograms = np.zeros((size, SLICES), np.int64)
        self._untimed, self._before, self._last = np.zeros((3, size), np.int64)
        self._first, self._sample_rows = np.full((2, size), _NEVER)
        self._samples: dict[int, str] = {}
        self._left_out = Counter(outside_window=0, below_level=0, not_matching=0)
        self._covers = (_NEVER, NO_TIME)
        self._any_before = False

    def steps(self) -> Iterator[None]:
        if self._query.terms:
            self._matching = np.zeros(self._index.lines, bool)
            matcher = Matcher(self._index, self._query)
            for block in range(len(self._index.fetches)):
                self._matching[matcher.events_in(block, self._candidates(block))] = True
                yield
        for rows in self._index.slabs():
            self._count(rows)
            yield
        found = np.count_nonzero(self._sample_rows != _NEVER)
        for kind in np.argsort(self._sample_rows)[:found].tolist():
            self._samples[kind] = self._index.text_of(int(self._sample_rows[kind]))
            if len(self._samples) % 100 == 0:
                yield

    def _candidates(self, block: int) -> Integers:
        """The lines of a block whose events pass every filter but the pattern."""
        index = self._index
        heads = index.heads[index.block_rows(block)]
        forms, times = index.events[heads], index.times[heads]
        in_reach = (times >= self._opening) & (times <= self._end) | (times == NO_TIME)
        return np.flatnonzero(self._ours[forms] & self._severe[forms] & in_reach)

    def _count(self, rows: slice) -> None:
        index = self._index
        forms, times = index.events[rows], index.times[rows]
        ours, untimed = self._ours[forms] & (times <= self._now), times == NO_TIME
        if (known := times[ours & ~untimed]).size:
            first, last = self._covers
            self._covers = (min(first, int(known.min())), max(last, int(known.max())))
        inside = ours & ((times >= self._start) & (times <= self._end) | untimed)
        before = ours & (times >= self._opening) & (times < self._start) & ~untimed
        severe = self._severe[forms]
        wanted = severe if self._matching is None else severe & self._matching[rows]
        self._any_before |= bool(before.any())
        self._left_out["outside_window"] += int(np.count_nonzero(ours & ~inside))
        self._left_out["below_level"] += int(np.count_nonzero(inside & ~severe))
        self._left_out["not_matching"] += int(np.count_nonzero(inside & severe & ~wanted))
        self._before += self._tally(forms[before & wanted])
        self._untimed += self._tally(forms[inside & wanted & untimed])
        chosen = np.flatnonzero(inside & wanted)
        np.minimum.at(self._sample_rows, index.kind_of_form[forms[chosen]], chosen + rows.start)
        chosen = chosen[~untimed[chosen]]
        kinds, seconds = index.kind_of_form[forms[chosen]], times[chosen].astype(np.int64)
        np.minimum.at(self._first, kinds, seconds)
        np.maximum.at(self._last, kinds, seconds)
        cells = kinds * SLICES + (seconds - self._start) * SLICES // (self._end - self._start + 1)
        self._histograms += np.bincount(cells, minlength=self._histograms.size).reshape(-1, SLICES)

    def _tally(self, forms: Integers) -> Integers:
        return np.bincount(self._index.kind_of_form[forms], minlength=len(self._index.kinds))

    def _coverage(self) -> float:
        """The share of the period before that the data covers."""
        if self._has_before is not None:
            return float(self._has_before)
        if not self._any_before:
            return 0
        return min((self._start - self._covers[0]) / (self._start - self._opening), 1)

    def report(self) -> LogReport:
        coverage = self._coverage()
        signatures = [self._signature(kind, coverage) for kind in self._samples]
        first, last = map(_moment, self._covers)
        total = sum(signature.count for signature in signatures)
        notes = untimed_notes(int(self._untimed.sum()), total)
        if first and _LEAST_COVERAGE <= coverage < 0.9:
            notes.append(f"Trends compare rates with the data since {iso(first)}, when it begins.")
        return LogReport(
            ranked(signatures),
            total_events=total,
            left_out=dict(self._left_out),
            covers=(first, last) if first and last else None,
            notes=tuple(notes),
        )

    def _signature(self, kind: int, coverage: float) -> Signature:
        identity, template, level = self._index.kinds[kind]
        histogram = tuple(self._histograms[kind].tolist())
        timed = sum(histogram)
        before = int(self._before[kind]) if timed and coverage >= _LEAST_COVERAGE else None
        return Signature(
            id=identity,
            template=template,
            level=LEVELS[level],
            count=timed + int(self._untimed[kind]),
            first_seen=_moment(int(self._first[kind])),
            last_seen=_moment(int(self._last[kind])),
            sample=self._samples[kind],
            trend=trend(timed, None if before is None else before / coverage),
            count_before=before,
            histogram=histogram if timed else (),
        )


def _moment(seconds: int) -> datetime | None:
    return None if seconds in (NO_TIME, _NEVER) else datetime.fromtimestamp(seconds, UTC)
