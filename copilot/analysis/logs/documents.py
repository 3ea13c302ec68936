"""Takes apart text that is not one record a line: batches, indented JSON and redrawn lines."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from copilot.analysis.logs import fields as keys
from copilot.analysis.logs.fields import decode, fields_of
from copilot.analysis.logs.headers import Wrapper

_DEEPEST = 6
_LISTED_OBJECT = re.compile(r"\[ ?\{")


def lines_in(parts: Sequence[Wrapper]) -> list[str]:
    """The lines of one batch, document or cut line, rewritten as one line for each record."""
    lines = [part.inner for part in parts]
    text = "".join(lines)
    if parts[0].is_partial:
        return pieces_of(text)
    if records := _records_in(text):
        return records
    if any("\r" in line for line in lines):
        stamped = (f"{part.stamp} " * bool(part.stamp) + part.inner for part in parts)
        return [piece for line in stamped for piece in pieces_of(line)]
    return list(filter(None, _salvaged(lines))) or [text]


def pieces_of(line: str) -> list[str]:
    """What stands between bare carriage returns, as a progress bar leaves them. At least one."""
    if "\r" not in line or isinstance(decode(line), dict):
        return [line]
    return [piece for piece in line.split("\r") if piece.strip()] or [""]


def is_envelope(line: str) -> bool:
    """Whether a JSON object only carries records, as the reply of a log service does."""
    value = decode(line) if line.startswith("{") and _LISTED_OBJECT.search(line) else None
    return isinstance(value, dict) and bool(_carried(value, _DEEPEST))


def _records_in(text: str) -> list[str]:
    return [json.dumps(record) for record in _records(decode(text.strip()), _DEEPEST)]


def _records(value: Any, depth: int) -> Iterator[dict[str, Any]]:
    if isinstance(value, list) and depth:
        for item in value:
            yield from _records(item, depth - 1)
    elif isinstance(value, dict):
        inner = value.get("resourceLogs") or value.get("scopeLogs") or value.get("logRecords")
        inner = inner if isinstance(inner, list) else _carried(value, depth) or None
        yield from [value] if inner is None else _records(inner, depth)


def _carried(value: dict[str, Any], depth: int) -> list[Any]:
    """The records listed in an object that has no message or level of its own."""
    if not depth or not any(isinstance(inner, list | dict) for inner in value.values()):
        return []
    fields = fields_of(value)
    if fields.message() or fields.first(keys.CLEAR_LEVEL_KEYS):
        return []
    records = []
    for inner in value.values():
        if isinstance(inner, dict):
            records += _carried(inner, depth - 1)
        elif isinstance(inner, list) and any(map(_is_record, inner)):
            records += inner
    return records


def _is_record(value: Any) -> bool:
    """It has two of a message, a level and a time."""
    if not isinstance(value, dict):
        return False
    fields = fields_of(value)
    has_time = any(name in keys.TIME_KEYS or name.endswith("timestamp") for name in fields)
    return bool(fields.message()) + bool(fields.first(keys.CLEAR_LEVEL_KEYS)) + has_time >= 2


def _salvaged(lines: list[str]) -> Iterator[str]:
    """A broken document's whole records, and the rest line by line, so that no error hides."""
    start = 0
    while start < len(lines):
        line, end = lines[start], start + 1
        if line.strip() == "{":
            indent = line[: line.index("{")]
            while end < len(lines) and lines[end].startswith((f"{indent} ", f"{indent}\t")):
                end += 1
            if records := _records_in("".join(lines[start : end + 1]).rstrip(", ")):
                yield from records
                start = end + 1
                continue
        yield line.strip(" \t{}[],")
        start += 1
