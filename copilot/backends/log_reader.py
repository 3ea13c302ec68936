"""What the search of a log server needs from that server, for one service and one call."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol, Self

from copilot.analysis.logs.levels import named
from copilot.backends.log_shapes import Shape
from copilot.records import LEVELS, LogEvent, LogQuery

Lines = dict[object, LogEvent]
"""By whatever identifies a line, so that one fetched twice counts once."""

# What a line that states no level must hold to be worth fetching: a part of a word, or a word.
_ERROR_PARTS = (
    "err|exception|traceback|fail|fatal|ftl|panic|severe|crit|emerg|alert|refused|denied|unable"
    "|cannot|can't|could|timed|deadline|unreachable|unavailable|memory|oom|killed|space|crash"
    "|abort|deadlock|corrupt|abnormal|dumped|broken|reset|unhandled|uncaught|many|segfault"
    "|segmentation|sigsegv|sigabrt|econn|etimedout|enospc|eaddrinuse|gateway|such|found"
    "|terminate|expired|exit"
)
_ERROR_WORDS = "5[0-9][0-9]|[ef][0-9]{4}"
_HINTS = {
    "FATAL": (_ERROR_PARTS, _ERROR_WORDS),
    "ERROR": (_ERROR_PARTS, _ERROR_WORDS),
    "WARN": (
        f"{_ERROR_PARTS}|warn|wrn|deprecated|timeout|retrying|invalid",
        f"{_ERROR_WORDS}|4[0-9][0-9]|w[0-9]{{4}}",
    ),
}


class Period(NamedTuple):
    """In milliseconds since 1970. The end is not included."""

    start: int
    end: int


class Periods(NamedTuple):
    window: Period
    before: Period

    @classmethod
    def of(cls, query: LogQuery) -> Self:
        """They meet on a whole second, as the grouping engine's do."""
        start, end = math.floor(query.start.timestamp()), query.end.timestamp()
        opening = max(0, 2 * start - math.floor(end))
        window = Period(start * 1000, round(end * 1000) + 1)
        return cls(window, Period(opening * 1000, start * 1000))

    @property
    def both(self) -> Period:
        return Period(self.before.start, self.window.end)


class Counts(NamedTuple):
    window: int
    before: int


@dataclass(frozen=True)
class Census:
    """All of a service's lines, by the value of one field that may hold their level."""

    field: str
    total: Counts
    by_level: Mapping[str, Counts]
    untimed: int = 0


@dataclass(frozen=True)
class Selection:
    """Lines that may answer the query. The grouping engine has the last word on each."""

    query: LogQuery
    level_field: str
    wanted: tuple[str, ...]
    known: tuple[str, ...]
    """Every spelling of a level in the data. `wanted` are those at or above the floor."""
    unlevelled: bool
    """Some lines have none of those, and are classed by their content."""
    narrow: bool = False
    """There are too many to fetch, so the server should spend more on leaving some out."""

    @property
    def hides_unlevelled(self) -> bool:
        return self.unlevelled and self.query.level != "DEBUG"

    @property
    def hints(self) -> tuple[str, str] | None:
        """Alternatives in lower case, as regular expressions: parts of words, and whole words."""
        return _HINTS.get(self.query.level) if self.narrow and self.unlevelled else None


@dataclass(frozen=True)
class Tally:
    counts: Counts
    first: datetime | None = None
    last: datetime | None = None
    histogram: tuple[int, ...] = ()


class LogReader(Protocol):
    gaps: list[str]
    absence: str
    """What to say when the server holds no line of the service."""
    most_shapes: int

    async def censuses(self, periods: Periods) -> Sequence[Census]:
        """One for each field that may hold the level; at least one."""

    async def count(self, selection: Selection, periods: Periods) -> Counts: ...

    async def fetch(self, selection: Selection, period: Period) -> Lines:
        """All of them, oldest first. They have been counted, and are few enough."""

    async def spread(
        self, selection: Selection, period: Period, skip: Sequence[Shape], size: int
    ) -> tuple[Lines, bool]:
        """Lines from all over the period that have none of these shapes, and if that was all."""

    async def unusual(self, selection: Selection, period: Period, shapes: Sequence[Shape]) -> Lines:
        """Lines that have one of these shapes and yet say more, if the server can find them."""

    async def tally(
        self,
        selection: Selection,
        periods: Periods,
        shapes: Mapping[Shape, Sequence[Shape]],
        into: dict[Shape, Tally],
    ) -> None:
        """Count each shape's lines, less those of its narrower shapes. It may be cut short."""

    async def edge(self, *, oldest: bool) -> datetime | None:
        """The time of the service's first or last line."""


def stated_level(fields: Mapping[str, object]) -> str | None:
    """From the first of these fields that spells one."""
    levels = (named(str(value), name.lower()) for name, value in fields.items())
    return next((LEVELS[level] for level in levels if level is not None), None)
