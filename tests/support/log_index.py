"""Runs log text through the engine, for tests that look at single events."""

from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from copilot.analysis.logs.index import LogIndex
from copilot.records import LEVELS

NOW = datetime(2027, 1, 3, tzinfo=UTC)


class Seen(NamedTuple):
    level: str
    template: str
    time: str | None


def index_of(text: str | bytes, *, zone=UTC, block_lines: int = 1000) -> LogIndex:
    data = text.encode() if isinstance(text, str) else text
    lines = [line + b"\n" for line in data.removesuffix(b"\n").split(b"\n")]
    blocks = (b"".join(lines[at : at + block_lines]) for at in range(0, len(lines), block_lines))
    index = LogIndex(zone, NOW)
    index.add((block, partial(bytes, block)) for block in blocks)
    index.finish()
    return index


def events_of(text: str | bytes, **options) -> list[Seen]:
    index, events = index_of(text, **options), []
    for form, seconds in zip(index.events.tolist(), index.times.tolist(), strict=True):
        if form >= 0:
            kind = index.kinds[index.kind_of_form[form]]
            time = f"{datetime.fromtimestamp(seconds, UTC):%F %T}" if seconds else None
            events.append(Seen(LEVELS[kind.level], kind.template, time))
    return events


def templates_of(lines, **options) -> set[str]:
    return {event.template for event in events_of("\n".join(lines), **options)}
