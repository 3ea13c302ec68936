"""The time that data queries take as now, and how times are read and written."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)")
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 604800),
}


@dataclass(frozen=True)
class Clock:
    """The real time, or a fixed one for recorded data and postmortems."""

    fixed: datetime | None = None

    def now(self) -> datetime:
        return self.fixed or datetime.now(UTC)


def iso(moment: datetime) -> str:
    """ISO 8601 in UTC, to the second."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def parse_time(text: str) -> datetime:
    """Read an ISO 8601 time as UTC. Without a zone it is in the user's. Raises ValueError."""
    cleaned = re.sub(r"\s*(?:UTC|GMT|Z)$", "Z", text.strip().upper())
    try:
        return datetime.fromisoformat(cleaned).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time such as 2027-01-02T14:30:00Z") from None


def parse_span(text: str) -> timedelta:
    """Read a span such as 90s, 2h or 1h30m. Raises ValueError."""
    cleaned = text.strip().lower()
    parts = _SPAN.findall(cleaned)
    if not parts or _SPAN.sub("", cleaned).strip() or any(u not in _SECONDS for _, u in parts):
        raise ValueError(f"{text!r} is not a span such as 30m, 2h or 1d")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if not 0 < seconds <= 100 * 365 * 86400:
        raise ValueError(f"the span {text!r} must be above zero and at most 100 years")
    return timedelta(seconds=seconds)


def describe_span(span: timedelta) -> str:
    """A span in the largest unit that keeps it readable: 45 s, 12 min, 3 h, 4 days."""
    seconds = span.total_seconds()
    for unit, size, limit in (("s", 1, 90), ("min", 60, 7200), ("h", 3600, 172800)):
        if seconds < limit:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:.0f} days"
