"""Reads one line of any format: its form, and which of its values decided that form."""

import re
from typing import NamedTuple

from copilot.analysis.logs import fields as keys
from copilot.analysis.logs import levels
from copilot.analysis.logs.fields import Field, Fields, read_fields
from copilot.analysis.logs.forms import Form, Role
from copilot.analysis.logs.headers import Header, split_header, unwrap
from copilot.analysis.logs.masking import LONGEST_MESSAGE, MASK, METHOD, route_of, template_of
from copilot.analysis.logs.stamps import EPOCH, STAMP
from copilot.analysis.logs.traces import join_lines, role_of

_REQUEST = re.compile(rf"\b({METHOD}) +\"?((?:/|https?://)[^\s\"]*)")
_STATUS = re.compile(
    r"(?:HTTP/[\d.]+\"?|\b(?:GET|POST|PUT|DELETE|PATCH|HEAD) /\S*|^Completed| \d+(?:/[+-]?\d+){4}"
    r"|^\|) ([1-5]\d\d)\b(?![.\d]| ?ms\b)"
)
_NAMED_STATUS = re.compile(r"\b(?:status(?:[ _]?code)?|responded)\"?[=: ]+\"?([1-5]\d\d)\b", re.I)
_BATCH = re.compile(r'\s*(?:\{\s*"resourceLogs"|\[\s*\{\s*"[^"]+"\s*:.*\}\s*\]\s*$)')
_MOST_LINES = 400
"""Of a stack trace inside one record, this many lines from each end are read."""
_DEEPEST = 3


class Reading(NamedTuple):
    form: Form
    stamp: Field | None = None
    """The line's time as it is spelled, and the name of its field."""
    clues: tuple[str, ...] = ()
    """The texts that decided the level."""
    is_record: bool = False
    """Its fields under unknown names had no say."""


def read_line(line: str, depth: int = 0) -> Reading:
    wrapper = unwrap(line.rstrip("\r"))
    if wrapper.is_partial or _BATCH.match(wrapper.inner):
        role = Role.PARTIAL if wrapper.is_partial else Role.BATCH
        reading = Reading(_read_text(wrapper.inner, True).form._replace(role=role))
    elif depth < _DEEPEST and (fields := read_fields(wrapper.inner)):
        reading = _read_record(fields, depth)
    else:
        reading = _read_text(wrapper.inner, bool(wrapper.stamp))
    stamp = Field("", wrapper.stamp) if wrapper.stamp else reading.stamp
    stream = wrapper.stream or reading.form.stream
    form = reading.form._replace(stream=stream, timed=stamp is not None)
    return reading._replace(form=form, stamp=stamp)


def _read_text(line: str, timed: bool) -> Reading:
    line = line[: 2 * LONGEST_MESSAGE]
    role, origin, in_library = role_of(line)
    is_header_less = role not in (Role.PLAIN, Role.INDENTED)
    header = Header(line) if is_header_less else split_header(line, timed=timed)
    message = header.message
    if header.level is not None:
        role = Role.HEAD
    elif message is not line:
        detail = re.search(r"\b(?:DETAIL|HINT|STATEMENT|CONTEXT|QUERY):  ", message[:120])
        role, origin, in_library = role_of(message[detail.start() if detail else 0 :])
    template, level, clues = _read_message(message, header.level)
    if header.program and level >= levels.ERROR and role in (Role.HEAD, Role.PLAIN):
        template = f"{template_of(header.program, detailed=False)}: {template}"
    indent = len(message) - len(message.lstrip())
    form = Form(template, level, role, header.level is not None, False, indent, origin, in_library)
    return Reading(form, Field("", header.stamp) if header.stamp else None, (header.clue, *clues))


def _read_message(message: str, stated: int | None) -> tuple[str, int, list[str]]:
    """The template, the level and its clues. A 5xx is an error whatever level is stated."""
    status, request = _STATUS.search(message), _REQUEST.search(message)
    if status and request and (stated is None or stated <= levels.INFO):
        level = levels.of_status(status[1])
        if stated is not None and level < levels.ERROR:
            level = stated
        return _request_template(request[1], request[2], status[1]), level, [status[1]]
    level, clues, template = stated, [], None
    if level is None:
        template = template_of(message, detailed=False)
        level, clues = levels.of_words(template, message)
    if status := status or _NAMED_STATUS.search(message):
        clues.append(status[1])
        if status[1].startswith("5") and level != levels.WARN:
            level = max(level, levels.ERROR)
    if template is None or level >= levels.WARN:
        template = template_of(message, detailed=level >= levels.WARN)
    return template, level, clues


def _request_template(method: str, target: str, status: str) -> str:
    """Server errors are told apart by route. Other requests' paths are too many to be of use."""
    route = route_of(target) if status.startswith("5") else MASK
    return " ".join(filter(None, (method, route, status)))


def _read_record(fields: Fields, depth: int) -> Reading:
    stated, clues = _stated_level(fields)
    status = next((f.value for f in fields.each(keys.STATUS_KEYS) if _is_status(f.value)), "")
    message = fields.message()
    text = message.value if message else _describe(fields, status)
    trace = fields.first(keys.TRACE_KEYS)
    inner = _read_lines(f"{text}\n{trace}" if trace else text, stated, depth)
    form = inner.form
    errors = [f.value for f in fields.each(keys.ERROR_KEYS) if f.value not in ("<nil>", "null")]
    level = form.level
    if status.startswith("5") and stated != levels.WARN:
        level = max(level, levels.ERROR)
    elif stated is None and (status or fields.first(("error", "err", "error.message")) in errors):
        level = max(level, levels.of_status(status) if status else levels.ERROR)
    parts = [form.template]
    if message and not form.origin and (level >= levels.WARN or not form.template):
        parts += [template_of(_as_code(error), detailed=True) for error in errors]
    if status and (level >= levels.WARN or not message):
        method, path = fields.first(keys.METHOD_KEYS), fields.first(keys.PATH_KEYS)
        if request := _REQUEST.match(path):
            method, path = request.groups()
        parts.append(_request_template(method, path, status))
    form = form._replace(
        template=": ".join(dict.fromkeys(filter(None, parts))),
        level=level,
        role=Role.HEAD if len(parts) > 1 else form.role,
        stream=fields.first(("stream",)),
        service=fields["service"].value if "service" in fields else None,
    )
    stamps = (
        f for f in fields.each(keys.TIME_KEYS) if STAMP.match(f.value) or EPOCH.match(f.value)
    )
    clues = [*clues, status, *inner.clues]
    return Reading(form, next(stamps, inner.stamp), tuple(clues), bool(message or status))


def _read_lines(text: str, stated: int | None, depth: int) -> Reading:
    """A record's message, which may itself be a log line, or hold a whole stack trace."""
    lines = [line for line in text.split("\n") if line.strip()] or [""]
    if len(lines) > 2 * _MOST_LINES:
        del lines[_MOST_LINES:-_MOST_LINES]
    first = read_line(lines[0], depth + 1)
    head = first.form
    if stated is not None and head.stated:
        head = head._replace(level=max(stated, head.level))
    elif stated is not None:
        template, level, clues = _read_message(split_header(lines[0]).message, stated)
        head = head._replace(template=template, level=level, stated=True)
        first = first._replace(clues=tuple(clues))
    if len(lines) > 1 or stated is not None:
        if head.role in (Role.OPENING, Role.BATCH, Role.PARTIAL):
            head = head._replace(role=Role.HEAD)
        rest = (_read_text(line, False).form for line in lines[1:])
        events = [form for _, form in join_lines([head, *rest])]
        worst = max(events, key=lambda event: (bool(event.origin), event.level))
        template = " | ".join(dict.fromkeys((events[0].template, worst.template)))
        level = max(event.level for event in events) if stated is None else head.level
        head = head._replace(template=template, level=level, role=Role.HEAD, origin=worst.origin)
    return first._replace(form=head)


def _stated_level(fields: Fields) -> tuple[int | None, list[str]]:
    for key, value in fields.each(keys.LEVEL_KEYS):
        is_journal = key == "PRIORITY"
        if value.isdigit() and key.lower() in ("status", "s", "l", "priority") and not is_journal:
            continue
        level = levels.named(value, key.lower())
        if level is not None:
            # The journal gives priority 6 to all that a service prints, its crashes included.
            return None if is_journal and value == "6" else level, [value]
    return None, []


def _describe(fields: Fields, status: str) -> str:
    """A record without a message is known by its other fields."""
    if status:
        return fields.first(keys.ERROR_KEYS)
    skipped = {*keys.TIME_KEYS, *keys.LEVEL_KEYS[:-3], *keys.TRACE_KEYS, "service"}
    pairs = (field for name, field in fields.items() if name not in skipped)
    return ", ".join(f"{key}: {' '.join(value.split())}" for key, value in pairs) or "{}"


def _is_status(text: str) -> bool:
    return re.fullmatch(r"[1-5][0-9][0-9]", text) is not None


def _as_code(error: str) -> str:
    """A bare number would be masked; as an error's value it is a code."""
    return f"code {error}" if re.fullmatch(r"-?[A-Z_-]*\d[A-Z\d]*", error) else error


def display(lines: list[str], *, message_only: bool) -> str:
    """An event's text for people: its lines, with each record's message before its other fields."""
    return "\n".join(_display(line.rstrip("\r"), message_only) for line in lines).strip("\n")


def _display(line: str, message_only: bool) -> str:
    inner = unwrap(line).inner
    fields = read_fields(inner) if inner.lstrip().startswith("{") else None
    message = fields.message() if fields else None
    if not fields or not message:
        return line
    if message_only:
        return message.value.rstrip("\n")
    trace = next(fields.each(keys.TRACE_KEYS), None)
    shown = {*keys.TIME_KEYS, *keys.LEVEL_KEYS[:-3], "stream"}
    others = [f for name, f in fields.items() if name not in shown and f not in (message, trace)]
    others.sort(key=lambda field: field.key.lower() not in (*keys.ERROR_KEYS, *keys.STATUS_KEYS))
    pairs = [f'{key}="{value}"' if " " in value else f"{key}={value}" for key, value in others]
    text = " ".join([message.value.rstrip("\n"), *pairs])
    return f"{text}\n{trace.value}" if trace else text
