"""How a log server is searched, whichever it is: it filters and counts, and we group.

Up to FETCH_LIMIT lines are fetched in one request, so no paging can lose any. Past that, see
log_sampling.
"""

from dataclasses import replace
from datetime import datetime

from copilot.analysis.logs.events import group_events, untimed_notes
from copilot.analysis.logs.levels import named
from copilot.backends.log_reader import Census, Counts, LogReader, Periods, Selection
from copilot.backends.log_sampling import FETCH_LIMIT, sample
from copilot.backends.together import each, time_share
from copilot.records import LEVELS, LogQuery, LogReport


def preload() -> None:
    """Import the grouping engine before a call's clock starts."""
    import copilot.analysis.logs.search  # noqa: F401


async def search(reader: LogReader, query: LogQuery) -> LogReport:
    periods = Periods.of(query)
    census = max(await reader.censuses(periods), key=lambda c: sum(_levels(c, 0).values()))
    selection = _selection(query, census)
    lower = [census.by_level[s] for s in selection.known if s not in selection.wanted]
    below = Counts(sum(c.window for c in lower), sum(c.before for c in lower))
    counts = Counts(census.total.window - below.window, census.total.before - below.before)
    if query.terms and counts.window:
        counts = await reader.count(selection, periods)
    if counts.window and sum(counts) > FETCH_LIMIT and (query.terms or selection.unlevelled):
        selection = replace(selection, narrow=True)
        counts = await reader.count(selection, periods)
    has_before = census.total.before > 0
    if counts.window and sum(counts) > FETCH_LIMIT:
        report = await sample(reader, selection, periods, counts, has_before=has_before)
    else:
        lines = await reader.fetch(selection, periods.both) if counts.window else {}
        signatures = group_events(lines.values(), query, has_before=has_before)
        report = LogReport(signatures, sum(signature.count for signature in signatures), {})
        if len(lines) < counts.window:
            reader.gaps.append(f"Only {len(lines):,} of {counts.window:,} lines came back.")
    return replace(
        report,
        left_out=_left_out(selection, census.total.window, below.window, report.total_events),
        covers=None if report.signatures else await _covers(reader, census),
        notes=(*report.notes, *_notes(selection, census)),
        gaps=tuple(dict.fromkeys(reader.gaps)),
    )


def _levels(census: Census, floor: int) -> dict[str, int]:
    """The lines of both periods, by each spelling that means this level or a higher one."""
    return {
        spelling: sum(counts)
        for spelling, counts in census.by_level.items()
        if (level := named(spelling, census.field.lower())) is not None and level >= floor
    }


def _selection(query: LogQuery, census: Census) -> Selection:
    known = _levels(census, 0)
    wanted = _levels(census, LEVELS.index(query.level))
    unlevelled = sum(census.total) > sum(known.values())
    return Selection(query, census.field, tuple(wanted), tuple(known), unlevelled)


def _left_out(selection: Selection, total: int, below: int, kept: int) -> dict[str, int]:
    rest = max(0, total - below - kept)
    if not selection.query.terms:
        return {"below_level": below + rest * selection.hides_unlevelled}
    other = "below_level_or_not_matching" if selection.hides_unlevelled else "not_matching"
    return {"below_level": below, other: rest}


def _notes(selection: Selection, census: Census) -> list[str]:
    notes = []
    if selection.hints:
        notes.append(
            "Too many lines state no level to read them all, so only those with a word such as "
            "error, failed or exception are sure to have been searched."
        )
    return notes + untimed_notes(census.untimed, census.total.window)


async def _covers(reader: LogReader, census: Census) -> tuple[datetime, datetime] | None:
    """A source that has never heard of the service is a gap: most likely a name is wrong."""
    with time_share(0.8):
        first, last = await each(lambda oldest: reader.edge(oldest=oldest), (True, False))
        if first and last:
            return first, last
        if not any(census.total):
            reader.gaps.append(reader.absence)
    return None
