"""Finds the events in a file's lines. Each distinct run of lines is joined once."""

from array import array
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from copilot.analysis.logs.bits import Integers
from copilot.analysis.logs.forms import FormTable, Role
from copilot.analysis.logs.traces import join_lines

NOT_AN_EVENT = -1
_MOST_REMEMBERED = 50_000


class Assembly(NamedTuple):
    events: Integers
    """For each line, the form of the event that it starts, or NOT_AN_EVENT."""
    heads: Integers
    """For each line, the line that starts its event."""


class Assembler:
    def __init__(self, table: FormTable) -> None:
        self._table = table
        self._runs: dict[bytes, tuple[bytes, bytes]] = {}
        self._roles = np.empty(0, np.int8)
        self._streams = np.empty(0, np.int32)
        self._stream_numbers: dict[str, int] = {}

    def assemble(self, forms: Integers) -> Assembly:
        self._learn_forms()
        roles = self._roles[forms]
        events, heads = forms.copy(), np.arange(len(forms), dtype=np.int32)
        if not (roles > Role.PLAIN).any():
            return Assembly(events, heads)
        blank = roles == Role.BLANK
        events[blank] = NOT_AN_EVENT
        rows = heads[~blank]
        streams = self._streams[forms[rows]]
        # Containers' lines are interleaved, so a trace goes on only in its own stream.
        if len(self._stream_numbers) > 1:
            order = np.argsort(streams, kind="stable")
            rows, streams = rows[order], streams[order]
        members, starts = _runs(roles[rows], streams)
        del streams
        if len(starts):
            lines = rows[members]
            events[lines], back = self._join(forms[lines], starts)
            heads[lines] = lines[np.arange(len(lines), dtype=np.int32) - back]
        if blank.any() and len(rows):
            nearest = np.arange(len(forms), dtype=np.int32)
            nearest[blank] = np.argmin(blank)
            heads = heads[np.maximum.accumulate(nearest, out=nearest)]
        return Assembly(events, heads)

    def _learn_forms(self) -> None:
        new, numbers = self._table.forms[len(self._roles) :], self._stream_numbers
        streams = [numbers.setdefault(form.stream, len(numbers)) for form in new]
        self._roles = np.append(self._roles, np.array([form.role for form in new], np.int8))
        self._streams = np.append(self._streams, np.array(streams, np.int32))

    def _join(self, forms: Integers, starts: Integers) -> tuple[Integers, Integers]:
        """For these runs' lines: the events that they start, and how far back their head is."""
        data, edges = forms.tobytes(), [*(starts * forms.itemsize).tolist(), forms.nbytes]
        events, back = bytearray(), bytearray()
        for start, end in pairwise(edges):
            run = data[start:end]
            joined = self._runs.get(run) or self._join_run(run)
            events += joined[0]
            back += joined[1]
        return np.frombuffer(events, np.int32), np.frombuffer(back, np.int32)

    def _join_run(self, run: bytes) -> tuple[bytes, bytes]:
        lines = [self._table.forms[number] for number in memoryview(run).cast("i")]
        events, back = array("i"), array("i")
        for event in join_lines(lines):
            events.extend([self._table.number(event.form()), *[NOT_AN_EVENT] * (event.size - 1)])
            back.extend(range(event.size))
        if len(self._runs) >= _MOST_REMEMBERED:
            self._runs.clear()
        return self._runs.setdefault(run, (events.tobytes(), back.tobytes()))


def _runs(roles: Integers, streams: Integers) -> tuple[Integers, Integers]:
    """The lines that may belong with a neighbour, and where among them each run starts."""
    special = roles > Role.BLANK
    follows = special.copy()
    # A plain line may end a traceback or sit inside a trace, and any line ends a partial one.
    follows[1:] |= (special[:-1] & (roles[1:] == Role.PLAIN)) | (roles[:-1] == Role.PARTIAL)
    follows[1:] &= streams[1:] == streams[:-1]
    follows[:1] = False
    members = special | follows
    members[:-1] |= follows[1:]
    return members, np.flatnonzero(~follows[members])
