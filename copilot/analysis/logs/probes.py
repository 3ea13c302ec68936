"""Finds, among one line's values, its time and those that its form depends on."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from copilot.analysis.logs.forms import Form
from copilot.analysis.logs.lines import Reading, read_line

Spans = Sequence[tuple[int, int]]

_VALUE = re.compile(rb"(?<![A-Za-z0-9-])[A-Za-z-]*+[0-9][A-Za-z0-9-]*")
_OTHER_DIGITS = bytes.maketrans(b"0123456789", b"5678901234")


class Probe(NamedTuple):
    value: int
    is_code: bool
    """It is only shown in the template, and decides nothing else."""


class StampPlace(NamedTuple):
    value: int
    shift: int
    """From that value's start; for the first value, which never moves, from the line's."""


def stamp_place(line: bytes, values: Spans, reading: Reading) -> StampPlace | None:
    if reading.stamp is None:
        return None
    key, text = _bytes(reading.stamp.key.rpartition(".")[2]), _bytes(reading.stamp.value)
    named = max(line.find(b'"%s"' % key), line.find(key + b"="), 0) if key else 0
    start = line.find(text, named)
    start = start if start >= 0 else line.find(text)
    value = next((n for n, (_, end) in enumerate(values) if end > start), None)
    if start < 0 or value is None:
        return None
    return StampPlace(value, start - values[value][0] if value else start)


def next_probe(
    line: bytes, values: Spans, reading: Reading, decided: tuple[int, ...]
) -> Probe | None:
    """A value, not yet `decided`, that could give another line of this skeleton another form."""
    form, texts = reading.form, [line[start:end] for start, end in values]
    needed = set(
        _VALUE.findall(_bytes(" ".join((*reading.clues, form.stream, form.service or ""))))
    )
    for name in (_bytes(clue) for clue in reading.clues if clue.isalpha()):
        needed.update(text for text in texts if name in text and _holds(text, name))
    wanted = needed.union(_VALUE.findall(_bytes(f"{form.template} {form.origin}")))
    for index, text in enumerate(texts if wanted else ()):
        if text in wanted and index not in decided:
            is_sure = texts.count(text) == 1 or not text.isdigit()
            if is_sure or _matters(line, values[index], form):
                return Probe(index, text not in needed)
    return None


def _holds(value: bytes, level: bytes) -> bool:
    """Whether a level's name is part of a value, as in klog's `E0102` or in `123-ERROR`."""
    return level in value.split(b"-") or (len(value) == 5 and value[:1] == level)


def _matters(line: bytes, value: tuple[int, int], form: Form) -> bool:
    """Tell a status of 200 from a size that happens to be 200, by changing it."""
    start, end = value
    digits = line[start:end]
    trials = {digits.translate(_OTHER_DIGITS), b"5" + digits[1:], b"3" + digits[1:]} - {digits}
    lines = ((line[:start] + trial + line[end:]).decode("utf-8", "replace") for trial in trials)
    return any(
        read_line(changed, services=form.service is not None).form != form for changed in lines
    )


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "replace")
