"""Gives every line of a block its form and its time, reading only one line of each shape.

A *shape* is a skeleton, narrowed by the values that its form depends on.
"""

from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from copilot.analysis.logs.bits import Integers
from copilot.analysis.logs.block import Block
from copilot.analysis.logs.forms import Form, FormTable
from copilot.analysis.logs.lines import Reading, read_line
from copilot.analysis.logs.merging import MANY
from copilot.analysis.logs.probes import next_probe, stamp_place
from copilot.analysis.logs.shortcuts import Shortcut, Shortcuts
from copilot.analysis.logs.times import NO_TIME, TimeReader

_SKIM_AFTER = 300
"""With this many shapes of JSON records, skimming costs less than it saves."""
_MEMORY = 40 << 20
"""Bytes of remembered shapes. Past this they are forgotten, and learnt again as they come."""
_SHAPE_BYTES, _SKELETON_BYTES = 600, 100
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_NONE = -1

# The columns of the table of shapes.
_FORM, _VALUES, _PROBE, _SPELLING, _STAMP_VALUE, _STAMP_SHIFT = range(6)


@dataclass
class _Fork:
    """A shape whose form depends on one more value, such as a status or a numeric level."""

    decided: tuple[int, ...]
    """Which of the line's values have had their say, this one last."""
    is_code: bool
    shortcut: Shortcut | None
    branches: dict[int, int] = field(default_factory=dict)
    overflow: int | None = None


class Scanner:
    """A `hasty` scanner passes over words, and hands an exact one the lines where they matter."""

    def __init__(
        self, forms: FormTable, times: TimeReader, *, services: bool, hasty: bool = True
    ) -> None:
        self._forms, self._times, self._services = forms, times, services
        self._exact = Scanner(forms, times, services=services, hasty=False) if hasty else None
        self._skim = False
        self._records = 0
        self.readings = 0
        """How many lines Python had to read."""
        self._shortcuts = Shortcuts()
        self._forget()

    def _forget(self) -> None:
        self._known: dict[bytes | Shortcut, int] = {}
        self._forks: dict[int, _Fork] = {}
        self._spellings: dict[bytes, int] = {}
        self._table = np.empty((6, 256), np.int64)
        self._shortcuts.forget_examples()
        self._count = self._bytes = 0

    def scan(self, text: bytes) -> tuple[Integers, Integers]:
        """Each line's form and time. `text` is clean and ends with a line break."""
        starts_skimming = bool(self._exact) and not self._skim and self._records > _SKIM_AFTER
        if starts_skimming or self._bytes > _MEMORY:
            self._skim |= starts_skimming
            self._forget()
        block = Block(text, skim=self._skim)
        shapes = self._shapes_of(block)
        values = self._table[_VALUES][shapes]
        first_values = np.cumsum(values) - values
        rows = np.flatnonzero(self._table[_PROBE][shapes] != _NONE)
        while len(rows):
            places = block.place_of(first_values[rows] + self._table[_PROBE][shapes[rows]])
            shapes[rows] = self._branches(block, rows, shapes[rows], block.fingerprints(places))
            rows = rows[self._table[_PROBE][shapes[rows]] != _NONE]
        forms = self._table[_FORM][shapes].astype(np.int32)
        times = self._times_of(block, shapes, first_values)
        if self._exact and (rows := np.flatnonzero(forms == _NONE)).size:
            lines = b"\n".join([*map(block.line, rows.tolist()), b""])
            forms[rows], times[rows] = self._exact.scan(lines)
        return forms, times

    def _shapes_of(self, block: Block) -> Integers:
        skeletons, known = block.skeletons, self._known
        shapes = np.fromiter(map(known.get, skeletons, repeat(_NONE)), np.int64, len(skeletons))
        rows = np.flatnonzero(shapes == _NONE).tolist()
        shapes[rows] = [self._new_skeleton(block, row) for row in rows]
        return shapes

    def _new_skeleton(self, block: Block, row: int) -> int:
        skeleton, known = block.skeletons[row], self._known
        if skeleton not in known:
            shortcut = self._shortcuts.find(skeleton)
            key = shortcut or skeleton
            if key not in known:
                known[key] = self._add(block, row, block.line(row), (), shortcut)
            known[skeleton] = known[key]
            self._bytes += len(skeleton) + _SKELETON_BYTES
        return known[skeleton]

    def _branches(self, block: Block, rows: Integers, shapes: Integers, keys: Integers) -> Integers:
        keys = keys + shapes.astype(np.uint64)
        distinct, which = np.unique(keys, return_inverse=True)
        examples = np.empty(len(distinct), np.int64)
        examples[which] = np.arange(len(keys))
        cases = distinct.tolist(), shapes[examples].tolist(), rows[examples].tolist()
        found = [
            self._branch(self._forks[shape], key, block, row)
            for key, shape, row in zip(*cases, strict=True)
        ]
        return np.array(found)[which]

    def _branch(self, fork: _Fork, key: int, block: Block, row: int) -> int:
        if key in fork.branches:
            return fork.branches[key]
        line = block.line(row)
        if not fork.is_code or len(fork.branches) < MANY:
            fork.branches[key] = self._add(block, row, line, fork.decided, fork.shortcut)
            return fork.branches[key]
        if fork.overflow is None:
            # So many codes are ids. The stand-in is as long, so the other values stay in place.
            start, end = block.values_in(row)[fork.decided[-1]]
            line = line[:start] + b"0".rjust(end - start, b"z") + line[end:]
            fork.overflow = self._add(block, row, line, fork.decided, fork.shortcut)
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

    def _add(
        self,
        block: Block,
        row: int,
        line: bytes,
        decided: tuple[int, ...],
        shortcut: Shortcut | None,
    ) -> int:
        """Read a line, and keep what it says about all the lines of its shape."""
        reading = read_line(line.decode("utf-8", "replace"), services=self._services)
        values, shape = block.values_in(row), self._count
        if self._exact and not decided and not shortcut:
            self._shortcuts.observe(block.skeletons[row], reading.form)
            self._records += reading.is_record and b'":' in line
        number, stamp = _NONE, None
        if probe := next_probe(line, values, reading, decided):
            self._forks[shape] = _Fork((*decided, probe.value), probe.is_code, shortcut)
        elif form := self._shared_form(reading, block.skeletons[row], shortcut):
            number, stamp = self._forms.number(form), stamp_place(line, values, reading)
        spelling = self._spelling(reading) if stamp else _NONE
        if shape == self._table.shape[1]:
            self._table = np.concatenate((self._table, np.empty_like(self._table)), axis=1)
        probed = probe.value if probe else _NONE
        self._table[:, shape] = (number, len(values), probed, spelling, *(stamp or (0, 0)))
        self._count += 1
        self.readings += 1
        self._bytes += _SHAPE_BYTES
        return shape

    def _shared_form(
        self, reading: Reading, skeleton: bytes, shortcut: Shortcut | None
    ) -> Form | None:
        """None if the words that were passed over may give these lines different forms."""
        if self._skim and not reading.is_record and b'":' in skeleton:
            return None
        return shortcut.apply(skeleton, reading.form) if shortcut else reading.form

    def _spelling(self, reading: Reading) -> int:
        spelled = reading.stamp.value[:64].encode("ascii", "ignore") if reading.stamp else b""
        return self._spellings.setdefault(spelled.translate(_ZEROS), len(self._spellings))
