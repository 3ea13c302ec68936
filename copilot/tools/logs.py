"""The `query_logs` tool."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from copilot.clock import iso
from copilot.errors import ToolError
from copilot.records import LEVELS, Chart, Json, LogQuery, LogReport, Signature, User
from copilot.redaction import Redactor
from copilot.tools.definition import Context, Finding, Input, ServiceName, Time, tool

PAGE_SIZE = 20
_TEMPLATE_CHARACTERS = 300
_SAMPLE_CHARACTERS = 400
_LONGEST_SAMPLE = 100_000
_SURE_TO_FIT = 5
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_PAGE = re.compile(r"([0-9]{1,7})-([0-9a-f]{1,11})-([0-9a-f]{1,11})")


def _level_name(value: object) -> object:
    name = str(value).strip().upper()
    return {"WARNING": "WARN", "CRITICAL": "FATAL"}.get(name, name)


class LogsInput(Input):
    service: ServiceName
    start: Time = Field(description="ISO 8601, e.g. 2027-01-02T14:00:00Z")
    end: Time = Field(description="ISO 8601; usually the current time")
    level: Annotated[
        Literal["ALL", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"], BeforeValidator(_level_name)
    ] = Field("ERROR", description="Lowest level to include; ALL to find any text")
    pattern: str | None = Field(
        None, max_length=500, description="Literal text in any case, not a regex; | means or"
    )
    page: str | None = Field(None, description="next_page of the previous result, else null")


@tool(needs="logs")
async def query_logs(user: User, args: LogsInput, context: Context) -> Finding:
    """Search one service's logs between start and end, and group the events into signatures.
    Use it to see which errors or stack traces occurred and when they began, or to find a message
    or id; not for error rates or latency (get_service_health). For example, level="WARN" with
    pattern="timeout|refused" finds warnings or worse that hold either text. It returns up to 20
    signatures, new and rising first, each with a template, count, first and last time, one sample
    and its trend against the equally long period before. It gives no raw dump; pass next_page as
    page for more.
    """
    assert context.sources.logs
    now = context.clock.now()
    offset, start, end = _position(args, now)
    terms = tuple(filter(None, map(str.strip, (args.pattern or "").split("|"))))
    level = "DEBUG" if args.level == "ALL" else args.level
    query = LogQuery(args.service, start, end, level, terms, context.redactor.text)
    report = await context.sources.logs.search(query)
    page = report.signatures[offset : offset + PAGE_SIZE]

    def resume(kept: int) -> Json:
        following = offset + kept
        times = "-".join(f"{(moment - _EPOCH) // _MILLISECOND:x}" for moment in (start, end))
        return {"next_page": f"{following}-{times}" if following < len(report.signatures) else None}

    data = {
        "service": args.service,
        "window": {"start": iso(start), "end": iso(end)},
        "as_of": iso(now),
        "level": args.level,
        **({"pattern": args.pattern} if terms else {}),
        "units": "counts of events; a stack trace is one event",
        "total_events": report.total_events,
        "total_signatures": len(report.signatures),
        "signatures": [_describe(signature, context.redactor) for signature in page],
        **resume(len(page)),
        **_limits(report, query, now),
    }
    loudest = max(report.signatures, key=lambda signature: signature.count, default=None)
    if loudest and not offset and loudest not in page[:_SURE_TO_FIT]:
        described = _describe(loudest, context.redactor)
        data["most_frequent"] = {key: described[key] for key in ("id", "template", "count")}
    return Finding(
        data,
        headline=_headline(report, args),
        charts=[Chart(s.id, s.histogram) for s in page if s.histogram],
        partial=bool(report.gaps),
        items="signatures",
        more="Pass next_page as page to see them.",
        resume=resume,
    )


def _position(args: LogsInput, now: datetime) -> tuple[int, datetime, datetime]:
    """A page carries its window, so that the order holds while the clock moves on."""
    offset, start, end = 0, args.start, args.end
    if args.page:
        match = _PAGE.fullmatch(args.page.strip())
        if not match:
            raise ToolError("page must be the next_page of an earlier result; omit it to start")
        offset = int(match[1])
        start, end = (_EPOCH + int(part, 16) * _MILLISECOND for part in match.groups()[1:])
    if start > end:
        raise ToolError(f"start ({iso(start)}) must not be after end ({iso(end)})")
    if start > now:
        example = iso(now - timedelta(hours=1))
        raise ToolError(f"start is in the future: the time is {iso(now)}; try start={example}")
    start, end = (max(moment, _EPOCH) for moment in (start, min(end, now)))
    return offset, start - (start - _EPOCH) % _MILLISECOND, end - (end - _EPOCH) % _MILLISECOND


def _describe(signature: Signature, redactor: Redactor) -> Json:
    whole = signature.sample[:_LONGEST_SAMPLE]
    sample, template = redactor.text(whole), signature.template
    if sample != whole:
        template = _without_secrets(template, sample)
    if whole != signature.sample:  # Its end may be half of a secret.
        sample = f"{sample[: min(len(sample) // 2, _SAMPLE_CHARACTERS - 2)]} …"
    return {
        "id": signature.id,
        "template": _shorten(redactor.text(template), _TEMPLATE_CHARACTERS),
        "level": signature.level,
        "count": signature.count,
        "first_seen": iso(signature.first_seen) if signature.first_seen else None,
        "last_seen": iso(signature.last_seen) if signature.last_seen else None,
        "sample": _shorten(sample, _SAMPLE_CHARACTERS),
        "trend": signature.trend,
        **({} if signature.count_before is None else {"count_before": signature.count_before}),
    }


def _without_secrets(template: str, redacted_sample: str) -> str:
    """Masking can leave half of a secret, which no rule would know.

    A template's words all come from its sample, so those that redaction took there go here too.
    """
    readable = {"at", "code", *re.findall(r"[^\W_]+", redacted_sample.replace("\\n", " "))}
    return re.sub(r"[^\W_]+", lambda word: word[0] if word[0] in readable else "<*>", template)


def _shorten(text: str, limit: int) -> str:
    """Keep both ends: a traceback names its exception last."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit * 2 // 3], text[-(limit // 3) :]
    if "\n" in head[limit // 3 :] and "\n" in tail:
        return "\n".join((head.rpartition("\n")[0], "…", tail.partition("\n")[2]))
    return f"{head} … {tail}"


def _limits(report: LogReport, query: LogQuery, now: datetime) -> Json:
    """What the result does not show, so that it never looks cleaner than the logs are."""
    limits: Json = {"left_out": report.left_out}
    notes = [*report.gaps, *report.notes]
    if report.covers and report.covers[0] <= now:
        first, last = report.covers[0], min(report.covers[1], now)
        limits["data_covers"] = {"start": iso(first), "end": iso(last)}
        if last < query.start.replace(microsecond=0) or first > query.end:
            lack = "No line with a time" if report.total_events else "No data"
            notes.append(f"{lack} in this window: the logs run from {iso(first)} to {iso(last)}.")
    elif not report.total_events and not _has_events_in_window(report):
        limits["data_covers"] = None
        notes.append("No logs were found for this service, which does not show that it is healthy.")
    if report.sampled:
        limits["sampled"] = True
    return {**limits, "notes": notes} if notes else limits


def _has_events_in_window(report: LogReport) -> bool:
    return any(count for name, count in report.left_out.items() if name != "outside_window")


def _headline(report: LogReport, args: LogsInput) -> str:
    scope = (
        ""
        if args.level == "ALL"
        else f" at {args.level}" + " or above" * (args.level != LEVELS[-1])
    )
    scope += " matching the pattern" if args.pattern else ""
    if not report.signatures:
        left_out = sum(count for count in report.left_out.values() if isinstance(count, int))
        reason = f"{left_out:,} left out by the filters" if left_out else "no logs in this window"
        has_reason = left_out or not report.covers
        return f"{args.service}: no events{scope}" + (f" ({reason})" if has_reason else "")
    trends = [signature.trend for signature in report.signatures]
    changes = [f"{trends.count(name)} {name}" for name in ("new", "rising") if name in trends]
    counts = f"{_count(report.total_events, 'event')}{scope} in {_count(len(trends), 'signature')}"
    return f"{args.service}: {counts}" + (f" ({', '.join(changes)})" if changes else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
