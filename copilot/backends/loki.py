"""Logs from Grafana Loki."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import anyio
from pydantic import AliasChoices, Field

from copilot.backends import remote_logs
from copilot.backends.http import Connection, HttpSource
from copilot.backends.log_reader import (
    Census,
    Counts,
    Lines,
    Period,
    Periods,
    Selection,
    Tally,
    stated_level,
)
from copilot.backends.log_sampling import FETCH_LIMIT
from copilot.backends.log_shapes import Shape
from copilot.backends.promql import LabelName, any_of, escape, joined, matchers, quote
from copilot.backends.settings import Selector, Site
from copilot.backends.together import each
from copilot.errors import BackendError
from copilot.records import LogEvent, LogQuery, LogReport, Progress

_SERVICE_LABELS = ("service_name", "service", "app", "application", "container", "job")
_LEVEL_LABELS = ("detected_level", "level", "severity")
_LOOKBACK = timedelta(days=7)
_SLICES = 10
_NANOSECONDS = 1_000_000  # in a millisecond


class Settings(Connection):
    tenant: str | None = Field(None, validation_alias=AliasChoices("tenant", "org_id"))
    service_label: LabelName | None = None
    selector: Selector = ""
    level_label: LabelName | None = None
    pipeline: str = ""
    """LogQL stages that make the level's label, such as `| json`."""


class Loki(HttpSource):
    def __init__(self, settings: Settings, site: Site) -> None:
        tenant = {"X-Scope-OrgID": settings.tenant} if settings.tenant else {}
        super().__init__("Loki", settings, site, headers=tenant)
        self._settings = settings
        own = settings.service_label
        self._service_labels = (own,) if own else _SERVICE_LABELS

    def load(self, progress: Progress) -> None:
        super().load(progress)
        remote_logs.preload()

    async def search(self, query: LogQuery) -> LogReport:
        """By the first usual label that has lines for the service."""
        first, *others = self._readers(query.service)
        report = await remote_logs.search(first, query)
        if others and first.absence in report.gaps:
            edges = await each(lambda reader: reader.edge(oldest=False), others)
            for reader, edge in zip(others, edges, strict=True):
                if edge:
                    return await remote_logs.search(reader, query)
        return report

    async def check(self) -> str:
        labels = await self.ask("labels", {}, [])
        wanted = self._service_labels
        with self.reading():
            found = [label for label in wanted if label in (labels or ())]
        if not found:
            raise BackendError(
                f"{self.label} has no label {' or '.join(wanted)}; check service_label and tenant"
            )
        return f"services are named by {', '.join(found)}"

    async def service_names(self) -> list[str]:
        """Those of the last day, under the first usual label that has any."""
        now, scope = self._site.clock.now(), matchers(self._settings.selector)
        start, end = (int(t.timestamp()) * 10**9 for t in (now - timedelta(days=1), now))
        within: dict[str, str | int] = {"start": start, "end": end}
        within |= {"query": f"{{{scope}}}"} if scope else {}
        for label in self._service_labels:
            values = await self.ask(f"label/{label}/values", within, [])
            with self.reading():
                if names := [str(name) for name in values or () if name != "unknown_service"]:
                    return names
        return []

    async def ask(self, path: str, parameters: Mapping[str, str | int], gaps: list[str]) -> Any:
        too_long_for_a_url = len(str(parameters.get("query"))) > 2000
        method, place = ("POST", "data") if too_long_for_a_url else ("GET", "params")
        reply = await self.request(method, f"/loki/api/v1/{path}", **{place: parameters})
        with self.reading():
            if reply.body["status"] != "success":
                raise BackendError(f"{self.label} failed: {reply.body['error']}")
            gaps += [f"{self.label} warned: {text}" for text in reply.body.get("warnings") or ()]
            return reply.body.get("data")

    def _readers(self, service: str) -> list["_Reader"]:
        settings, selector = self._settings, self._site.selector(service, "logs")
        if isinstance(selector, dict):
            choices = [matchers(selector)]
        elif selector != (service,) and '"' in selector[0]:
            choices = [matchers(selector[0])]
        else:
            test = f"=~{quote(any_of(selector))}" if selector[1:] else f"={quote(selector[0])}"
            choices = [label + test for label in self._service_labels]
        streams = [f"{{{joined(choice, matchers(settings.selector))}}}" for choice in choices]
        return [_Reader(self, settings, stream, self._site.clock.now()) for stream in streams]


class _Reader:
    most_shapes = 20

    def __init__(self, server: Loki, settings: Settings, stream: str, now: datetime) -> None:
        self._server, self._stream, self._now = server, stream, now
        self._levels = (settings.level_label,) if settings.level_label else _LEVEL_LABELS
        # A line that a parser rejects is kept, but its error label would fail every count.
        self._pipeline = (
            settings.pipeline and f" {settings.pipeline} | drop __error__, __error_details__"
        )
        self._limiter = anyio.CapacityLimiter(10)
        self.gaps: list[str] = []
        self.absence = (
            f"{server.label} has no line in {stream}; check service_label, selector and tenant, "
            "or set logs in that service's table."
        )

    async def censuses(self, periods: Periods) -> Sequence[Census]:
        grouping = f" by ({', '.join(self._levels)}) "
        halves = await each(
            lambda p: self._sums(self._stream + self._pipeline, p, grouping), periods
        )
        total = Counts(*(sum(count for _, count in rows) for rows in halves))
        censuses = []
        for label in self._levels:
            now, then = Counter[str](), Counter[str]()
            for counter, rows in zip((now, then), halves, strict=True):
                for labels, count in rows:
                    counter[labels.get(label, "")] += count
            censuses.append(Census(label, total, {v: Counts(now[v], then[v]) for v in now | then}))
        return censuses

    async def count(self, selection: Selection, periods: Periods) -> Counts:
        return await self._counts(self._logql(selection), periods)

    async def fetch(self, selection: Selection, period: Period) -> Lines:
        return await self._lines(self._logql(selection), period, FETCH_LIMIT, "backward")

    async def spread(
        self, selection: Selection, period: Period, skip: Sequence[Shape], size: int
    ) -> tuple[Lines, bool]:
        logql, share = self._logql(selection, but=skip), size // _SLICES
        cuts = [
            period.start + (period.end - period.start) * n // _SLICES for n in range(_SLICES + 1)
        ]
        slices = [Period(a, b) for a, b in pairwise(cuts) if a < b]
        parts = await each(lambda part: self._lines(logql, part, share, "forward"), slices)
        lines = {key: line for part in parts for key, line in part.items()}
        return lines, all(len(part) < share for part in parts)

    async def unusual(self, selection: Selection, period: Period, shapes: Sequence[Shape]) -> Lines:
        """Loki cannot rank lines."""
        return {}

    async def tally(
        self,
        selection: Selection,
        periods: Periods,
        shapes: Mapping[Shape, Sequence[Shape]],
        into: dict[Shape, Tally],
    ) -> None:
        async def one(shape: Shape) -> None:
            logql = self._logql(selection, only=[shape], but=shapes[shape])
            into[shape] = Tally(await self._counts(logql, periods))

        await each(one, shapes)

    async def edge(self, *, oldest: bool) -> datetime | None:
        start, end = (int(t.timestamp() * 1000) for t in (self._now - _LOOKBACK, self._now))
        direction = "forward" if oldest else "backward"
        lines = await self._lines(self._stream, Period(start, end + 1), 1, direction)
        return next((line.time for line in lines.values()), None)

    def _logql(
        self, selection: Selection, only: Sequence[Shape] = (), but: Sequence[Shape] = ()
    ) -> str:
        stages = [f"|~ {_regex(shape)}" for shape in only] + [
            f"!~ {_regex(shape)}" for shape in but
        ]
        if terms := selection.query.terms:
            # In a JSON line, a term's quotes and backslashes are escaped.
            spellings = dict.fromkeys([*terms, *(quote(term)[1:-1] for term in terms)])
            stages.append(f"|~ {quote('(?i)' + any_of(spellings))}")
        if selection.hints and not selection.known:
            parts, words = selection.hints
            stages.append("|~ " + quote(rf"(?i){parts}|\b({words})\b"))
        logql = " ".join([self._stream, *stages]) + self._pipeline
        # Leaving out the lower levels keeps the lines with none, as are all of Loki 2's.
        if lower := [level for level in selection.known if level not in selection.wanted]:
            logql += f" | {selection.level_field}!~{quote(any_of(lower))}"
        return logql

    async def _counts(self, logql: str, periods: Periods) -> Counts:
        halves = await each(lambda period: self._sums(logql, period), periods)
        return Counts(*(sum(count for _, count in rows) for rows in halves))

    async def _sums(
        self, logql: str, period: Period, grouping: str = ""
    ) -> list[tuple[dict[str, str], int]]:
        if period.end <= period.start:
            return []
        length = period.end - period.start
        query = f"sum{grouping}(count_over_time({logql} [{length}ms]))"
        data = await self._ask("query", {"query": query, "time": period.end * _NANOSECONDS - 1})
        with self._server.reading():
            return [(dict(row["metric"]), round(float(row["value"][1]))) for row in data["result"]]

    async def _lines(self, logql: str, period: Period, limit: int, direction: str) -> Lines:
        start, end = (bound * _NANOSECONDS for bound in period)
        span = {"start": start, "end": end, "limit": limit}
        data = await self._ask("query_range", {"query": logql, "direction": direction, **span})
        with self._server.reading():
            rows = [
                (int(stamp), text, repr(sorted(stream["stream"].items())), level)
                for stream in data["result"]
                for level in [stated_level({k: stream["stream"].get(k, "") for k in self._levels})]
                for stamp, text, *_ in stream["values"][:: 1 if direction == "forward" else -1]
            ]
            # Order holds only within a stream, and different lines may share a time.
            return {
                row[:3]: LogEvent(datetime.fromtimestamp(row[0] // 1000 / 1e6, UTC), row[3], row[1])
                for row in sorted(rows, key=lambda row: row[0])
            }

    async def _ask(self, path: str, parameters: Mapping[str, str | int]) -> Any:
        async with self._limiter:
            return await self._server.ask(path, parameters, self.gaps)


def _regex(shape: Shape) -> str:
    return quote("(?s)" + ".*".join(r"\W+".join(map(escape, phrase)) for phrase in shape))
