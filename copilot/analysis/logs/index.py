"""All the events of some log text, as three numbers a line. The text itself stays where it is."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from functools import lru_cache, partial
from itertools import islice

import numpy as np

from copilot.analysis.logs.assembly import NOT_AN_EVENT, Assembler
from copilot.analysis.logs.bits import Integers
from copilot.analysis.logs.cleaning import clean
from copilot.analysis.logs.documents import lines_in
from copilot.analysis.logs.forms import MOST_TEMPLATES, FormTable, Role
from copilot.analysis.logs.headers import unwrap
from copilot.analysis.logs.merging import Kind, kinds_of
from copilot.analysis.logs.samples import sample_of
from copilot.analysis.logs.scanner import Scanner
from copilot.analysis.logs.times import NO_TIME, TimeReader
from copilot.errors import UsageError

Fetch = Callable[[], bytes]
"""Gives a block's text again."""

_EVENT_REACH = 2000
"""How many lines after its first an event's sample is looked for in."""
_MOST_READINGS = 50_000
_SLAB = 1 << 20


class LogIndex:
    """Call `add` for each file, then `finish`. With `services`, each record names its service."""

    def __init__(self, zone: tzinfo | None, now: datetime, *, services: bool = False) -> None:
        self.table = FormTable()
        self.clock = TimeReader(zone, now)
        self.names_services = services
        self.lines = 0
        self._input_blocks = 0
        """The blocks after these hold the records of batches and documents."""
        self._worst_records: dict[int, int] = {}
        """For the first line of a batch or a document, the record whose id it is given."""
        self.block_starts: list[int] = []
        self.fetches: list[Fetch] = []
        self.kinds: list[Kind] = []
        self.events = self.heads = self.times = self.kind_of_form = np.empty(0, np.int32)
        self._clock_states: list[tuple[int, datetime]] = []
        """For each block: how often the order of dates had changed, and the clock's `latest`."""
        self._scanner = Scanner(self.table, self.clock, services=services)
        self._assembler = Assembler(self.table)
        self._columns: tuple[list[Integers], ...] = ([], [], [])
        self.block_lines = lru_cache(maxsize=2)(self._block_lines)

    def add(self, blocks: Iterable[tuple[bytes, Fetch]]) -> None:
        """Take in one file, as blocks that each end with a line break."""
        # Once it has freed a buffer this large, glibc reuses the memory of each block's arrays
        # instead of mapping it afresh, which would take a third of the time.
        np.empty(16 << 20, np.uint8)
        first, forms = self.lines, []
        for text, fetch in blocks:
            self._clock_states.append((self.clock.dates.changes, self.clock.latest))
            block_forms, times = self._scanner.scan(clean(text))
            self.block_starts.append(self.lines)
            self.fetches.append(fetch)
            self.lines += len(times)
            forms.append(block_forms)
            self._columns[2].append(times)
            if self.table.overflowed and self._scanner.readings > max(
                _MOST_READINGS, self.lines / 2
            ):
                problem = f"over {_MOST_READINGS:,} messages have nothing in common to group by"
                raise UsageError(f"{problem}; pass fewer lines, for example through grep")
        if forms:
            events, heads = self._assembler.assemble(_drain(forms))
            heads += first
            self._columns[0].append(events)
            self._columns[1].append(heads)

    def finish(self) -> None:
        self._input_blocks = len(self.fetches)
        self._gather()
        self._correct_dates()
        self._open_documents()
        counts = np.zeros(len(self.table.forms) + 1, np.int64)
        for rows in self.slabs():
            counts += np.bincount(self.events[rows] + 1, minlength=len(counts))
        used = np.flatnonzero(counts[1:]).tolist()
        kinds = kinds_of([self.table.forms[number] for number in used])
        self.kinds = list(dict.fromkeys(kinds))
        numbers = {kind: number for number, kind in enumerate(self.kinds)}
        # The extra place at the end is where NOT_AN_EVENT points.
        self.kind_of_form = np.full(len(counts), NOT_AN_EVENT, np.int32)
        self.kind_of_form[used] = [numbers[kind] for kind in kinds]

    def notes(self) -> list[str]:
        """What was assumed or given up while reading."""
        overflow = f"Past {MOST_TEMPLATES:,} templates at one level, the rest share one signature."
        notes = [self.clock.dates.note, *self.clock.assumptions, overflow * self.table.overflowed]
        return list(filter(None, notes))

    def span(self) -> tuple[datetime, datetime] | None:
        timed = (self.times != NO_TIME) & (self.events != NOT_AN_EVENT)
        if not timed.any():
            return None
        last = self.times.max(where=timed, initial=NO_TIME)
        first = self.times.min(where=timed, initial=last)
        return datetime.fromtimestamp(int(first), UTC), datetime.fromtimestamp(int(last), UTC)

    def first_without_service(self) -> int | None:
        nameless = np.array([*(form.service is None for form in self.table.forms), False])
        rows = np.flatnonzero(nameless[self.events][self.heads])
        return int(rows[0]) if len(rows) else None

    def annotated(self) -> Iterator[bytes]:
        """The input, with each line after its signature's id and a tab."""
        labels = [*(f"{kind.id}\t".encode() for kind in self.kinds), b"-\t"]
        events = self.events.copy()
        events[list(self._worst_records)] = events[list(self._worst_records.values())]
        for block in range(self._input_blocks):
            kinds = self.kind_of_form[events[self.heads[self.block_rows(block)]]].tolist()
            lines = zip(kinds, self.fetches[block]().split(b"\n"), strict=False)
            yield b"\n".join([labels[kind] + line for kind, line in lines]) + b"\n"

    def slabs(self) -> Iterator[slice]:
        """The lines, in stretches small enough that working on one takes little memory."""
        return (slice(start, start + _SLAB) for start in range(0, self.lines, _SLAB))

    def block_rows(self, block: int) -> slice:
        is_last = block + 1 == len(self.block_starts)
        return slice(
            self.block_starts[block], self.lines if is_last else self.block_starts[block + 1]
        )

    def line(self, row: int) -> str:
        block = bisect_right(self.block_starts, row) - 1
        return self.block_lines(block)[row - self.block_starts[block]].decode("utf-8", "replace")

    def text_of(self, head: int) -> str:
        """The whole text of the event that starts at this line."""
        rows = head + np.flatnonzero(self.heads[head : head + _EVENT_REACH] == head)
        return sample_of(list(map(self.line, rows.tolist())), message_only=self.names_services)

    def _block_lines(self, block: int) -> list[bytes]:
        return clean(self.fetches[block]()).split(b"\n")

    def _gather(self) -> None:
        columns = zip((self.events, self.heads, self.times), self._columns, strict=True)
        self.events, self.heads, self.times = (
            _drain([old, *_take(new)] if len(old) else new) if new else old for old, new in columns
        )

    def _correct_dates(self) -> None:
        """Read again the blocks that came before the dates showed their order."""
        for block, (changes, latest) in enumerate(self._clock_states):
            if changes < self.clock.dates.changes:
                self.clock.latest = latest
                _, times = self._scanner.scan(clean(self.fetches[block]()))
                self.times[self.block_rows(block)] = times

    def _open_documents(self) -> None:
        """Read batches, indented JSON, and cut or split lines again, a record to a line."""
        forms = self.table.forms
        is_document = np.array(
            [*(form.role is Role.BATCH or form.is_split for form in forms), False]
        )
        if not is_document.any():
            return
        rows = np.flatnonzero(is_document[self.events][self.heads])
        if not len(rows):
            return
        rows = rows[np.argsort(self.heads[rows], kind="stable")]
        documents = np.split(rows, np.flatnonzero(np.diff(self.heads[rows])) + 1)
        sizes: list[int] = []
        first = self.lines
        self.add(blocks_of(self._records(documents, sizes)))
        self._gather()
        levels = np.array([*(form.level for form in forms), -1])
        for document, size in zip(documents, sizes, strict=True):
            records = slice(first, first + size)
            worst = first + np.argmax(levels[self.events[records]])
            times = self.times[records]
            times[times == NO_TIME] = self.times[document[0]]
            if self.events[worst] != NOT_AN_EVENT:  # Else it held only blank lines, and stays.
                self.events[document[0]] = NOT_AN_EVENT
                self._worst_records[int(document[0])] = int(worst)
            first += size

    def _records(self, documents: list[Integers], sizes: list[int]) -> Iterator[str]:
        for document in documents:
            parts = [unwrap(self.line(row).rstrip("\r")) for row in document.tolist()]
            records = lines_in(parts)
            sizes.append(len(records))
            yield from records


def blocks_of(lines: Iterable[str]) -> Iterator[tuple[bytes, Fetch]]:
    """Blocks that are kept in memory."""
    remaining = iter(lines)
    while batch := list(islice(remaining, 2000)):
        text = "\n".join([*batch, ""]).encode("utf-8", "replace")
        yield text, partial(bytes, text)


def _take(parts: list[Integers]) -> list[Integers]:
    taken = parts.copy()
    parts.clear()
    return taken


def _drain(parts: list[Integers]) -> Integers:
    """Join arrays and let go of them."""
    taken = _take(parts)
    return taken[0] if len(taken) == 1 else np.concatenate(taken)
