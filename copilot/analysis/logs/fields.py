"""Reads structured lines, JSON and logfmt, by the usual names of their fields."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

# Each list is in order of preference. A nested field's name is its path, joined by dots.
MESSAGE_KEYS = (
    *("message", "msg", "@m", "@mt", "@message", "short_message", "body.stringvalue", "body"),
    *("log", "textpayload", "_msg"),
    *("renderedmessage", "messagetemplate", "event", "text", "line", "m", "message.text"),
)
CLEAR_LEVEL_KEYS = (
    *("level", "severity", "log.level", "levelname", "lvl", "loglevel", "log_level", "@l"),
    *("level_name", "@level", "severitytext", "severity_text", "error_severity", "levelno"),
    *("severitynumber", "severity_number", "level.name", "sev", "priority"),
)
LEVEL_KEYS = (*CLEAR_LEVEL_KEYS, "s", "l", "status")
"""With the names that more often mean something else, such as a reply's `status`."""
TIME_KEYS = (
    *("time", "timestamp", "@timestamp", "ts", "@t", "t", "t.$date", "asctime", "datetime"),
    *("timeunixnano", "observedtimeunixnano", "__realtime_timestamp", "timemillis", "date"),
    *("instant.epochsecond", "time.timestamp", "time_local", "time_iso8601", "start_time"),
    *("starttime", "startutc", "eventtime", "created", "timestamp.seconds", "_time"),
)
ERROR_KEYS = (
    *("error.type", "error.kind", "err.type", "exception.type", "exception.class", "error", "err"),
    *("error.message", "err.message", "exception.message", "error_message", "errmsg", "reason"),
    *("attr.error", "cause", "error.code", "err.code", "error_code", "code"),
    *("error.name", "err.name", "error.msg", "err.msg", "thrown.name", "thrown.message"),
)
TRACE_KEYS = (
    *("stack", "stacktrace", "stack_trace", "err.stack", "error.stack", "error.stack_trace"),
    *("exception", "exc_info", "traceback", "exception.stacktrace", "@x", "throwable"),
)
STATUS_KEYS = (
    *("status", "status_code", "statuscode", "res.statuscode", "response_code", "http_status"),
    *("http.status_code", "http.response.status_code", "httprequest.status", "downstreamstatus"),
    *("response.status", "http.status", "res.status", "httpstatus", "httpstatuscode"),
    *("http_status_code", "http_code", "responsecode", "responsestatus", "response_status"),
)
METHOD_KEYS = ("method", "request_method", "http.method", "requestmethod", "req.method")
PATH_KEYS = ("route", "path", "uri", "request_uri", "url", "requestpath", "req.url", "request")

KNOWN_NAMES = {
    *MESSAGE_KEYS, *LEVEL_KEYS, *TIME_KEYS, *ERROR_KEYS, *TRACE_KEYS, *STATUS_KEYS, *METHOD_KEYS,
    *PATH_KEYS, "service", "stream", "key",
}  # fmt: skip
"""A record that has a message or a status is read the same without its other fields."""

_PAIR = re.compile(r'\s*([\w.@/-]+)=("(?:[^"\\]|\\.)*+"|\'[^\']*\'(?!\S)|\S*)')
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_DEEPEST = 6
_ENVELOPES = ("_source", "jsonPayload", "fields", "record", "extra", "context")
"""What a shipper or a logger puts around a record's own fields."""


class Field(NamedTuple):
    key: str
    value: str


class Fields(dict[str, Field]):
    """A line's fields by their lower-case names. Every value is text, as the line spelled it."""

    def each(self, keys: tuple[str, ...]) -> Iterator[Field]:
        return (self[key] for key in keys if key in self and self[key].value.strip())

    def first(self, keys: tuple[str, ...]) -> str:
        return next((field.value for field in self.each(keys)), "")

    def message(self) -> Field | None:
        """A blank message counts: a container's blank line is not a record without a message."""
        blank = (self[key] for key in MESSAGE_KEYS if key in self)
        return next(self.each(MESSAGE_KEYS), None) or next(blank, None)


def decode(text: str) -> Any:
    """JSON with its numbers left as text, or None."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def read_fields(text: str) -> Fields | None:
    """None if the line is neither a JSON object nor logfmt."""
    text = text.strip()
    if text.startswith("{"):
        record = decode(text.removesuffix(","))
        return fields_of(record) if isinstance(record, dict) else None
    fields, position = Fields(), 0
    while pair := _PAIR.match(text, position):
        key, value = pair.groups()
        if value.startswith('"'):
            value = decode(value) or value[1:-1]
        elif value.startswith("'") and value.endswith("'"):
            value = value[1:-1]
        fields[key.lower()] = Field(key, value)
        position = pair.end()
    if rest := text[position:].strip():  # Free text may follow the pairs.
        if not fields.first(("level", "lvl", "severity")):
            return None
        fields["message"] = Field("message", f"{fields.first(MESSAGE_KEYS)} {rest}".strip())
    is_known = fields.first((*MESSAGE_KEYS, *LEVEL_KEYS, *TIME_KEYS))
    return fields if len(fields) > 1 and is_known else None


def fields_of(record: dict[str, Any]) -> Fields:
    for name in _ENVELOPES:
        if isinstance(record.get(name), dict):
            record = record[name] | {key: record[key] for key in record if key != name}
    return Fields((field.key.lower(), field) for field in _flatten(record, "", _DEEPEST))


def _flatten(record: dict[str, Any], prefix: str, depth: int) -> Iterator[Field]:
    for key, value in record.items():
        if isinstance(value, str):
            yield Field(prefix + key, value)
        elif isinstance(value, dict) and depth:
            yield from _flatten(value, f"{prefix}{key}.", depth - 1)
        elif isinstance(value, list) and key == "attributes" and depth:
            yield from _flatten(dict(_attributes(value)), prefix, depth - 1)
        elif isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            yield Field(prefix + key, ("\n" if key in TRACE_KEYS else ", ").join(value))


def _attributes(items: list[Any]) -> Iterator[tuple[str, Any]]:
    """OpenTelemetry's list of keys and typed values."""
    for item in items:
        if isinstance(item, dict) and isinstance(item.get("value"), dict):
            yield str(item.get("key")), next(iter(item["value"].values()), None)
