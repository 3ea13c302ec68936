"""An event's text, as it is shown to people."""

import json
import re

from copilot.analysis.logs import fields as keys
from copilot.analysis.logs.fields import read_fields
from copilot.analysis.logs.headers import unwrap

_SHOWN_ELSEWHERE = frozenset((*keys.TIME_KEYS, *keys.LEVEL_KEYS, "stream")) - {"status"}
_TELLING = frozenset((*keys.ERROR_KEYS, *keys.STATUS_KEYS))
_BARE = re.compile(r"[\w./:-]+")


def sample_of(lines: list[str], *, message_only: bool) -> str:
    """The lines, with each JSON record's message before its other fields."""
    rest = (unwrap(line).inner for line in lines[1:])
    shown = (_show(line.rstrip("\r"), message_only) for line in (lines[0], *rest))
    return "\n".join(shown).rstrip().lstrip("\n")


def _show(line: str, message_only: bool) -> str:
    inner = unwrap(line).inner
    fields = read_fields(inner) if inner.lstrip().startswith("{") else None
    message = fields.message() if fields else None
    if not fields or not message:
        return line
    text = message.value.rstrip("\r\n")
    if message_only:
        return text
    trace = next(fields.each(keys.TRACE_KEYS), None)
    names = sorted(
        (n for n in fields if n not in _SHOWN_ELSEWHERE), key=lambda n: n not in _TELLING
    )
    others = (fields[name] for name in names if fields[name] not in (message, trace))
    text = " ".join([text, *(f"{key}={_quoted(value)}" for key, value in others)])
    return f"{text}\n{trace.value}" if trace else text


def _quoted(value: str) -> str:
    return value if _BARE.fullmatch(value) else json.dumps(value, ensure_ascii=False)
