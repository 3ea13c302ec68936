"""Reads one line of any format: its form, and which of its values decided that form."""

import re
from typing import NamedTuple

from copilot.analysis.logs import fields as keys
from copilot.analysis.logs import levels
from copilot.analysis.logs.documents import is_envelope, pieces_of
from copilot.analysis.logs.fields import Field, Fields, read_fields
from copilot.analysis.logs.forms import Form, Role
from copilot.analysis.logs.headers import Header, split_header, unwrap
from copilot.analysis.logs.masking import LONGEST_MESSAGE, template_of
from copilot.analysis.logs.messages import REQUEST, read_message, request_template, with_status
from copilot.analysis.logs.stamps import EPOCH, STAMP
from copilot.analysis.logs.traces import join_lines, role_of

_BATCH = re.compile(r'\s*(?:\{\s*"resourceLogs"|\[\s*\{\s*"[^"]+"\s*:.*\}\s*\]\s*$)')
_INSIDE_JSON = re.compile(r'\s++(?:"(?:[^"\\]|\\.)*+"(?: ?:|,?$)|[\d.{}\[\]]++,?$)')
_EMBEDDED = re.compile(r'(?<=[ :])(?:\{"|(?:time|ts|level|lvl)=)')
_NAMES_A_FAULT = (Role.EXCEPTION, Role.CAUSE)
_NO_ERROR = ("<nil>", "null", "None", "false", "0")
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


def read_line(line: str, depth: int = 0, *, services: bool = False) -> Reading:
    """With `services`, a record's `service` field says whose it is."""
    wrapper, service = unwrap(line.rstrip("\r")), None
    if wrapper.is_partial or _BATCH.match(wrapper.inner) or is_envelope(wrapper.inner):
        role = Role.PARTIAL if wrapper.is_partial else Role.BATCH
        reading = Reading(_read_text(wrapper.inner, True).form._replace(role=role))
    elif "\r" in wrapper.inner and (pieces := pieces_of(wrapper.inner)) != [wrapper.inner]:
        reading = _read_pieces(pieces, depth)
    elif _INSIDE_JSON.match(wrapper.inner):
        # A time or a level in it is a field's value. Read as a header, it would end the document.
        reading = _read_text(wrapper.inner, False, inside_json=True)
    elif depth < _DEEPEST and (fields := read_fields(wrapper.inner)):
        reading = _read_record(fields, depth)
        service = fields["service"].value if services and "service" in fields else None
    else:
        reading = _read_text(wrapper.inner, bool(wrapper.stamp))
        if depth < _DEEPEST:
            reading = _record_after_header(wrapper.inner, reading, depth) or reading
    stamp = Field("", wrapper.stamp) if wrapper.stamp else reading.stamp
    stream = wrapper.stream or reading.form.stream
    form = reading.form._replace(stream=stream, timed=stamp is not None, service=service)
    return reading._replace(form=form, stamp=stamp)


def _read_pieces(pieces: list[str], depth: int) -> Reading:
    """The last piece is the one that the next line may continue. The index reads them all later."""
    last = read_line(pieces[-1], depth)
    if len(pieces) == 1:
        return last
    stamp = read_line(pieces[0], depth).stamp or last.stamp
    return Reading(last.form._replace(is_split=True, stream=""), stamp, last.clues)


def _read_text(line: str, timed: bool, *, inside_json: bool = False) -> Reading:
    line = line[: 2 * LONGEST_MESSAGE]
    role, origin, in_library = role_of(line)
    is_header_less = inside_json or role not in (Role.PLAIN, Role.INDENTED)
    header = Header(line) if is_header_less else split_header(line, timed=timed)
    message = header.message
    if inside_json:
        role = Role.INDENTED
    elif header.level is not None:
        role = Role.HEAD
    elif message is not line:
        detail = re.search(r"\b(?:DETAIL|HINT|STATEMENT|CONTEXT|QUERY):  ", message[:120])
        role, origin, in_library = role_of(message[detail.start() if detail else 0 :])
    template, level, clues = read_message(message, header.level, role in _NAMES_A_FAULT)
    if header.program and level >= levels.ERROR and role in (Role.HEAD, Role.PLAIN):
        template = f"{template_of(header.program, detailed=False)}: {template}"
    indent = len(message) - len(message.lstrip())
    form = Form(template, level, role, header.level is not None, False, indent, origin, in_library)
    return Reading(form, Field("", header.stamp) if header.stamp else None, (header.clue, *clues))


def _record_after_header(line: str, as_text: Reading, depth: int) -> Reading | None:
    """A record behind syslog's header, a pod's name or a file's name."""
    start = _EMBEDDED.search(line, 0, 200)
    if not start or (as_text.form.stated and split_header(line[: start.start()]).level is not None):
        return None
    fields = read_fields(line[start.start() :])
    if not fields or not fields.message() or _stated_level(fields)[0] is None:
        return None
    reading = _read_record(fields, depth)
    return reading._replace(stamp=reading.stamp or as_text.stamp)


def _read_record(fields: Fields, depth: int) -> Reading:
    stated, clues = _stated_level(fields)
    status = next((f.value for f in fields.each(keys.STATUS_KEYS) if _is_status(f.value)), "")
    message = fields.message()
    text = message.value if message else _describe(fields, status)
    errors = [f.value for f in fields.each(keys.ERROR_KEYS) if f.value not in _NO_ERROR]
    trace = fields.first(keys.TRACE_KEYS) or next(filter(_has_frames, errors), "")
    inner = _read_lines(f"{text}\n{trace}" if trace else text, stated, depth)
    form = inner.form
    level = form.level
    if stated is None and fields.first(("error", "err", "error.message")) in errors:
        level = max(level, levels.ERROR)
    if len(status) == 3 or (status and not message):
        level = max(level, with_status(stated, status))
    parts = [form.template]
    if message and not form.origin and (level >= levels.WARN or not form.template):
        parts += [template_of(_as_code(error), detailed=True) for error in errors]
    if status and (level >= levels.WARN or not message):
        method, path = fields.first(keys.METHOD_KEYS), fields.first(keys.PATH_KEYS)
        if request := REQUEST.match(path):
            method, path = request.groups()
        parts.append(request_template(method, path, status) if path else f"status {status}")
    form = form._replace(
        template=": ".join(dict.fromkeys(filter(None, parts))),
        level=level,
        role=Role.HEAD if len(parts) > 1 else form.role,
        stream=fields.first(("stream",)),
    )
    clues = [*clues, status, *inner.clues]
    return Reading(form, _time_of(fields, inner), tuple(clues), bool(message or status))


def _time_of(fields: Fields, message: Reading) -> Field | None:
    """Under a usual name, else in the message, else the first field or a `...Timestamp`."""
    for field in fields.each(keys.TIME_KEYS):
        if STAMP.match(field.value) or EPOCH.match(field.value):
            return field
    others = (
        field
        for place, (name, field) in enumerate(fields.items())
        if (name.endswith("timestamp") and EPOCH.match(field.value))
        or ((not place or name.endswith("timestamp")) and STAMP.fullmatch(field.value))
    )
    return message.stamp or next(others, None)


def _read_lines(text: str, stated: int | None, depth: int) -> Reading:
    """A record's message, which may itself be a log line, or hold a whole stack trace."""
    lines = [line for line in text.replace("\r", "\n").split("\n") if line.strip()] or [""]
    if len(lines) > 2 * _MOST_LINES:
        del lines[_MOST_LINES:-_MOST_LINES]
    first = read_line(lines[0], depth + 1)
    head = first.form
    if head.role in (Role.OPENING, Role.BATCH, Role.PARTIAL):
        head = head._replace(role=Role.PLAIN)
    if stated is not None and (head.stated or first.is_record):
        head = head._replace(level=max(stated, head.level))
    elif stated is not None:
        template, level, clues = read_message(split_header(lines[0]).message, stated)
        head = head._replace(template=template, level=level, stated=True)
        first = first._replace(clues=tuple(clues))
    if len(lines) > 1 or stated is not None:
        rest = (_read_text(line, False).form for line in lines[1:])
        joined = list(join_lines([head, *rest]))
        events = [event.form() for event in joined]
        worst = max(events, key=lambda event: (bool(event.origin), event.level))
        template = " | ".join(dict.fromkeys((events[0].template, worst.template)))
        level = max(event.level for event in events) if stated is None else head.level
        if len(lines) > 1 and any(event.is_trace for event in joined):
            level = max(level, levels.ERROR)
        head = head._replace(template=template, level=level, role=Role.HEAD, origin=worst.origin)
    return first._replace(form=head)


def _stated_level(fields: Fields) -> tuple[int | None, list[str]]:
    clues = []
    for key, value in fields.each(keys.LEVEL_KEYS):
        is_journal = key == "PRIORITY"
        if value.isdigit() and key.lower() in ("status", "s", "l", "priority") and not is_journal:
            continue
        clues.append(value)
        level = levels.named(value, key.lower())
        if level is not None:
            # The journal gives priority 6 to all that a service prints, its crashes included.
            return None if is_journal and value == "6" else level, clues
    return None, clues


def _describe(fields: Fields, status: str) -> str:
    """A record without a message is known by its other fields."""
    if status:
        return fields.first(keys.ERROR_KEYS)
    skipped = {*keys.TIME_KEYS, *keys.CLEAR_LEVEL_KEYS, *keys.TRACE_KEYS, "service"}
    pairs = (field for name, field in fields.items() if name not in skipped)
    return ", ".join(f"{key}: {' '.join(value.split())}" for key, value in pairs) or "{}"


def _has_frames(text: str) -> bool:
    return any(role_of(line)[0] is Role.FRAME for line in text.split("\n", _MOST_LINES)[1:])


def _is_status(text: str) -> bool:
    return re.fullmatch(r"[0-9]{1,3}", text) is not None


def _as_code(error: str) -> str:
    """A bare number would be masked; as an error's value it is a code."""
    return f"code {error}" if re.fullmatch(r"-?[A-Z_-]*\d[A-Z\d]*", error) else error
