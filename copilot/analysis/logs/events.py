"""Groups the events of a remote source, with the same engine, ids and order as for files."""

import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC

from copilot.analysis.logs.ranking import ranked, trend
from copilot.clock import iso
from copilot.records import LogEvent, LogQuery, Signature

__all__ = ["group_events", "ranked", "trend", "untimed_notes"]


def group_events(
    events: Iterable[LogEvent], query: LogQuery, *, has_before: bool
) -> list[Signature]:
    """`events` are those of the window and the period before. The query's filters are applied."""
    from copilot.analysis.logs.index import LogIndex, blocks_of
    from copilot.analysis.logs.search import Search

    # Oldest first, as the lines of a stack trace may be events of their own.
    ordered = sorted(events, key=lambda event: event.time or query.end)
    index = LogIndex(UTC, query.end, services=True)
    index.add(blocks_of(map(_as_line, ordered)))
    index.finish()
    search = Search(index, replace(query, service=""), has_before=has_before)
    for _ in search.steps():
        pass
    return list(search.report().signatures)


def untimed_notes(untimed: int, total: int) -> list[str]:
    if untimed <= 1:
        return ["1 event has no time, so it counts in any window."] * untimed
    note = f"{untimed:,} events have no time, so they count in any window."
    return [note + " For times, give kubectl or docker --timestamps." * (untimed * 2 > total)]


def _as_line(event: LogEvent) -> str:
    time = iso(event.time) if event.time else None
    record = {"time": time, "service": "", "level": event.level, "message": event.message}
    return json.dumps(record, ensure_ascii=False)
