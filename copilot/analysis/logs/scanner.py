"""Gives every line of a block its form and its time, reading only one line of each shape."""

from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from copilot.analysis.logs.block import VALUE, Block, Integers
from copilot.analysis.logs.forms import Form, FormTable
from copilot.analysis.logs.lines import Reading, read_line
from copilot.analysis.logs.times import NO_TIME, TimeReader

_MOST_CODES = 64
"""A place that shows more codes than this holds an id."""
_NOT_A_CODE = b"98765432109876543210987654321"
_MEMORY = 48 << 20
"""Bytes of remembered shapes. Past this they are forgotten, and learnt again as they come."""
_SHAPE_BYTES = 600
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_OTHER_DIGITS = bytes.maketrans(b"0123456789", b"5678901234")
_NONE = -1

# The columns of the table of shapes.
_FORM, _VALUES, _PROBE, _SPELLING, _STAMP_VALUE, _STAMP_SHIFT = range(6)


@dataclass
class _Fork:
    """A shape whose form depends on one more value, such as a status or a numeric level."""

    decided: tuple[int, ...]
    """Which of the line's values have had their say, this one last."""
    is_code: bool
    branches: dict[int, int] = field(default_factory=dict)
    overflow: int | None = None


class Scanner:
    def __init__(self, forms: FormTable, times: TimeReader, *, services: bool) -> None:
        self._forms = forms
        self._times = times
        self._services = services
        self._forget()

    def _forget(self) -> None:
        self._by_skeleton: dict[bytes, int] = {}
        self._forks: dict[int, _Fork] = {}
        self._spellings: dict[bytes, int] = {}
        self._table = np.empty((6, 256), np.int64)
        self._count = 0
        self._bytes = 0

    def scan(self, text: bytes) -> tuple[Integers, Integers]:
        """Each line's form and time. `text` is clean and ends with a line break."""
        if self._bytes > _MEMORY:
            self._forget()
        block = Block(text)
        shapes = self._shapes_of(block)
        values = self._table[_VALUES][shapes]
        first_values = np.cumsum(values) - values
        rows = np.flatnonzero(self._table[_PROBE][shapes] != _NONE)
        while len(rows):
            places = block.place_of(first_values[rows] + self._table[_PROBE][shapes[rows]])
            shapes[rows] = self._branches(block, rows, shapes[rows], block.fingerprints(places))
            rows = rows[self._table[_PROBE][shapes[rows]] != _NONE]
        times = self._times_of(block, shapes, first_values)
        return self._table[_FORM][shapes].astype(np.int32), times

    def _shapes_of(self, block: Block) -> Integers:
        skeletons, known = block.skeletons(), self._by_skeleton
        shapes = np.fromiter(map(known.get, skeletons, repeat(_NONE)), np.int64, len(skeletons))
        for row in np.flatnonzero(shapes == _NONE).tolist():
            skeleton = skeletons[row]
            if skeleton not in known:
                known[skeleton] = self._add(block.line(row), ())
                self._bytes += len(skeleton)
            shapes[row] = known[skeleton]
        return shapes

    def _branches(self, block: Block, rows: Integers, shapes: Integers, keys: Integers) -> Integers:
        keys = keys + shapes.astype(np.uint64)
        distinct, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        cases = zip(distinct.tolist(), shapes[firsts].tolist(), rows[firsts].tolist(), strict=True)
        found = [self._branch(self._forks[shape], key, block, row) for key, shape, row in cases]
        return np.array(found)[which]

    def _branch(self, fork: _Fork, key: int, block: Block, row: int) -> int:
        if key in fork.branches:
            return fork.branches[key]
        if not fork.is_code or len(fork.branches) < _MOST_CODES:
            return fork.branches.setdefault(key, self._add(block.line(row), fork.decided))
        if fork.overflow is None:
            line = block.line(row)
            value = list(VALUE.finditer(line))[fork.decided[-1]]
            masked = line[: value.start()] + _NOT_A_CODE + line[value.end() :]
            fork.overflow = self._add(masked, fork.decided)
        return fork.overflow

    def _times_of(self, block: Block, shapes: Integers, first_values: Integers) -> Integers:
        times = np.full(len(shapes), NO_TIME, np.uint32)
        spellings = self._table[_SPELLING][shapes]
        for spelling in np.flatnonzero(np.bincount(spellings + 1)[1:]):
            rows = np.flatnonzero(spellings == spelling)
            value = self._table[_STAMP_VALUE][shapes[rows]]
            places = block.starts[rows]
            if (moving := np.flatnonzero(value)).size:
                places[moving] = block.place_of(first_values[rows[moving]] + value[moving])
            places += self._table[_STAMP_SHIFT][shapes[rows]]
            times[rows] = self._times.read(block, np.clip(places, 0, len(block.text)))
        return times

    def _read(self, line: bytes) -> Reading:
        reading = read_line(line.decode("utf-8", "replace"))
        if self._services or reading.form.service is None:
            return reading
        return reading._replace(form=reading.form._replace(service=None))

    def _add(self, line: bytes, decided: tuple[int, ...]) -> int:
        """Read a line, and keep what it says about all the lines of its shape."""
        reading = self._read(line)
        values = [match.span() for match in VALUE.finditer(line)]
        probe, is_code = self._next_probe(line, values, reading, decided)
        shape = self._count
        if shape == self._table.shape[1]:
            self._table = np.concatenate((self._table, np.empty_like(self._table)), axis=1)
        if probe != _NONE:
            self._forks[shape] = _Fork((*decided, probe), is_code)
        form = self._forms.number(reading.form) if probe == _NONE else _NONE
        self._table[:, shape] = (form, len(values), probe, *self._stamp(line, values, reading))
        self._count += 1
        self._bytes += _SHAPE_BYTES
        return shape

    def _stamp(
        self, line: bytes, values: list[tuple[int, int]], reading: Reading
    ) -> tuple[int, int, int]:
        """How the time is spelled, the value that it lies by, and its distance from that value.

        What precedes a line's first value never moves, so there the distance is from the start.
        """
        if reading.stamp is None:
            return _NONE, 0, 0
        key, text = reading.stamp.key.rpartition(".")[2].encode(), reading.stamp.value.encode()
        named = max(line.find(b'"%s"' % key), line.find(key + b"="), 0) if key else 0
        start = line.find(text, named)
        start = start if start >= 0 else line.find(text)
        value = next((n for n, (_, end) in enumerate(values) if end > start), None)
        if start < 0 or value is None:
            return _NONE, 0, 0
        spelling = self._spellings.setdefault(text[:64].translate(_ZEROS), len(self._spellings))
        return spelling, value, start - values[value][0] if value else start

    def _next_probe(
        self, line: bytes, values: list[tuple[int, int]], reading: Reading, decided: tuple[int, ...]
    ) -> tuple[int, bool]:
        """A value that the line's form depends on, and whether it is only part of the template."""
        form = reading.form
        sources = (*reading.clues, form.stream, form.service or "")
        needed = set(VALUE.findall(_bytes(" ".join(sources))))
        shown = set(VALUE.findall(_bytes(f"{form.template} {form.origin}")))
        names = [_bytes(clue) for clue in reading.clues if clue.isalpha()]
        texts = [line[start:end] for start, end in values]
        for index, text in enumerate(texts):
            is_needed = text in needed or any(_holds(text, name) for name in names)
            if index in decided or not (is_needed or text in shown):
                continue
            if (
                texts.count(text) == 1
                or not text.isdigit()
                or self._matters(line, values[index], form)
            ):
                return index, not is_needed
        return _NONE, False

    def _matters(self, line: bytes, value: tuple[int, int], form: Form) -> bool:
        """Tell a status of 200 from a size that happens to be 200, by changing it."""
        start, end = value
        digits = line[start:end]
        trials = (digits.translate(_OTHER_DIGITS), b"5" + digits[1:], b"3" + digits[1:])
        return any(self._read(line[:start] + t + line[end:]).form != form for t in trials)


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _holds(value: bytes, level: bytes) -> bool:
    """Whether a level's name is part of a value, as in klog's `E0102` or in `123-ERROR`."""
    return level in value.split(b"-") or (len(value) == 5 and value[:1] == level)
