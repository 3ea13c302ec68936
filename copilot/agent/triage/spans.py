"""Reads the span of time that a question is about."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from copilot.clock import parse_span, parse_time

AROUND = timedelta(minutes=30)
LONGEST = timedelta(days=3650)
_COUNTS = {
    "a": 1,
    "an": 1,
    "one": 1,
    "two": 2,
    "three": 3,
    "four": 4,
    "five": 5,
    "six": 6,
    "ten": 10,
    "twelve": 12,
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "few": 5,
    "couple of": 2,
    "couple": 2,
    "half an": 0.5,
    "half": 0.5,
}
_UNIT = r"seconds?|secs?|minutes?|mins?|hours?|hrs?|days?|weeks?|months?"
_LENGTH = (
    rf"(?:(?:\d+(?:\.\d+)?[ -]?(?:{_UNIT}|[smhdw]))+|(?:(?:{'|'.join(_COUNTS)}) )?(?:{_UNIT}))\b"
)
_MOMENT = (
    r"(\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d)?(?:z|[+-]\d\d:?\d\d| utc)?)?"
    r"|\d{1,2}(?::\d\d(?::\d\d)? ?(?:[ap]m)?| ?[ap]m)(?: ?utc|z)?|noon|midnight)(?!\w)"
)


@dataclass(frozen=True)
class Span:
    start: datetime
    end: datetime
    moment: datetime | None = None
    """The one time that was named, if the span is only what lies around it."""


def find_span(text: str, now: datetime) -> Span | None:
    """`text` is in lower case. Times without a zone, and days, are the user's."""
    try:
        span = _by_clock(text, now) or _by_length(text, now) or _by_day(text, now)
    except (ValueError, OverflowError):
        return None
    if span is None or span.start >= min(span.end, now):
        return None
    start, end = max(span.start, now - LONGEST), min(span.end, now)
    return Span(start.astimezone(UTC), end.astimezone(UTC), span.moment)


def _by_clock(text: str, now: datetime) -> Span | None:
    day = now - timedelta(days=1) if "yesterday" in text else None
    if match := re.search(rf"\b(?:between|from) {_MOMENT} ?(?:and|to|until|-) ?{_MOMENT}", text):
        zone = " utc" if match[2].endswith("utc") and match[1][-1].isdigit() else ""
        start = _moment(match[1] + zone, now, day)
        return Span(start, _moment(match[2], start + timedelta(hours=23, minutes=59), None))
    if match := re.search(
        rf"\b(?:since|after|from) (?:yesterday )?(?:about |around )?{_MOMENT}", text
    ):
        return Span(_moment(match[1], now, day), now)
    if match := re.search(rf"\b(?:at|around|about|on) {_MOMENT}", text):
        moment = _moment(match[1], now, day)
        if re.fullmatch(r"\d{4}-\d\d-\d\d", match[1]):
            return Span(moment, moment + timedelta(days=1))
        return Span(moment - AROUND, moment + AROUND, moment)
    return None


def _moment(text: str, latest: datetime, day: datetime | None) -> datetime:
    """On `day`, or else the last time that the clock showed this."""
    if re.match(r"\d{4}-", text):
        return parse_time(text)
    text = {"noon": "12:00", "midnight": "0:00"}.get(text, text)
    hour, minute, *_ = [*map(int, re.findall(r"\d+", text)), 0]
    if "m" in text:
        hour = hour % 12 + 12 * ("pm" in text)
    local = (day or latest).astimezone(UTC if text.endswith(("utc", "z")) else None)
    moment = local.replace(hour=hour, minute=minute, second=0, microsecond=0)
    return moment - timedelta(days=moment > latest)


def _by_length(text: str, now: datetime) -> Span | None:
    leads = r"last|past|previous|since|within|over|for|in|this"
    if match := re.search(rf"\b({_LENGTH}) ago\b", text):
        return Span(now - _length(match[1]) - AROUND * ("since" not in text), now)
    if match := re.search(rf"\b(?:{leads}) (?:the |a (?=few|couple))?({_LENGTH})", text):
        return Span(now - _length(match[1]), now)
    return None


def _length(text: str) -> timedelta:
    if not text[0].isdigit():
        count, _, unit = text.rpartition(" ")
        text = f"{_COUNTS.get(count, 1)} {unit}"
    days = 30 if "month" in text else 1
    return parse_span(re.sub(r"months?", "d", text.replace("-", " "))) * days


def _by_day(text: str, now: datetime) -> Span | None:
    midnight = now.astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
    hours = {
        r"since yesterday": (-24, 24),
        r"last night|overnight": (-6, 8),
        r"yesterday": (-24, 0),
        r"this afternoon": (12, 24),
        r"today|this morning|tonight": (0, 24),
    }
    for phrase, (first, last) in hours.items():
        if re.search(rf"\b(?:{phrase})\b", text):
            return Span(midnight + timedelta(hours=first), midnight + timedelta(hours=last))
    return None
