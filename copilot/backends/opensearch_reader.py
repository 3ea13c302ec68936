"""The searches that one call makes of OpenSearch."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from copilot.backends.http import HttpSource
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
from copilot.backends.opensearch_clauses import Clauses, either, every
from copilot.backends.opensearch_fields import Fields, values_at
from copilot.backends.together import each
from copilot.records import Json, LogEvent

_SLICES = 24
_UNUSUAL_LINES = 40


class Reader:
    def __init__(
        self, server: HttpSource, path: str, fields: Fields, ours: Json, now: datetime, absence: str
    ) -> None:
        """`ours` is the clause for the service's lines."""
        self._server, self._path, self._fields, self._ours = server, path, fields, ours
        self._clauses, self._now = Clauses(fields), now
        # A query may have 1,024 clauses, and a shape takes up to six for each field.
        self.most_shapes = min(50, 130 // len(self._clauses.texts))
        self.absence = absence
        self.gaps: list[str] = []

    async def censuses(self, periods: Periods) -> Sequence[Census]:
        fields = list(filter(None, map(self._fields.exact, self._clauses.levels)))
        inner: Json = {str(n): {"terms": {"field": f, "size": 100}} for n, f in enumerate(fields)}
        inner["untimed"] = {"filter": self._clauses.untimed}
        window, before = await self._by_period([], periods, inner)
        with self._server.reading():
            total = Counts(window["doc_count"], before["doc_count"])
            untimed = window["untimed"]["doc_count"]
            return [
                Census(field, total, _paired(window[str(n)], before[str(n)]), untimed)
                for n, field in enumerate(fields)
            ] or [Census("", total, {}, untimed)]

    async def count(self, selection: Selection, periods: Periods) -> Counts:
        window, before = await self._by_period([self._clauses.selected(selection)], periods, {})
        with self._server.reading():
            return Counts(window["doc_count"], before["doc_count"])

    async def fetch(self, selection: Selection, period: Period) -> Lines:
        query = self._within(selection, period)
        # Some room for lines that have arrived since they were counted.
        return await self._lines(query, FETCH_LIMIT * 3 // 2, self._by_time("asc"))

    async def spread(
        self, selection: Selection, period: Period, skip: Sequence[Shape], size: int
    ) -> tuple[Lines, bool]:
        rest = every(self._within(selection, period), but=map(self._clauses.shaped, skip))
        # Seeded, so that the next page of signatures comes from the same sample.
        chance = {"random_score": {"seed": 1, "field": "_seq_no"}, "boost_mode": "replace"}
        lines = await self._lines({"function_score": {"query": rest, **chance}}, size, ["_score"])
        return lines, len(lines) < size

    async def unusual(self, selection: Selection, period: Period, shapes: Sequence[Shape]) -> Lines:
        """The longest lines of each shape, which score lowest."""

        async def longest(shape: Shape) -> Lines:
            query = {"must": self._clauses.shaped(shape), "filter": self._within(selection, period)}
            return await self._lines({"bool": query}, _UNUSUAL_LINES, [{"_score": "asc"}])

        return {key: line for lines in await each(longest, shapes) for key, line in lines.items()}

    async def tally(
        self,
        selection: Selection,
        periods: Periods,
        shapes: Mapping[Shape, Sequence[Shape]],
        into: dict[Shape, Tally],
    ) -> None:
        if not shapes:
            return
        shaped, time, (start, end) = self._clauses.shaped, self._clauses.times[0], periods.window
        filters = [every(shaped(shape), but=map(shaped, shapes[shape])) for shape in shapes]
        width = math.ceil((end - start) / _SLICES)
        slices = {"field": time, "fixed_interval": f"{width}ms", "offset": f"{start % width}ms"}
        when = {"span": {"stats": {"field": time}}, "slices": {"date_histogram": slices}}
        selected = every(self._clauses.selected(selection), either(map(shaped, shapes)))

        async def of(period: Period) -> Json:
            is_window = period == periods.window
            query = every(self._ours, selected, self._clauses.during(period, untimed=is_window))
            aggregation = {"filters": {"filters": filters}, "aggs": when if is_window else {}}
            return await self._search({"query": query, "size": 0, "aggs": {"shapes": aggregation}})

        replies = await each(of, periods)
        with self._server.reading():
            buckets = (reply["aggregations"]["shapes"]["buckets"] for reply in replies)
            for shape, now, before in zip(shapes, *buckets, strict=True):
                counted = {b["key"]: b["doc_count"] for b in now["slices"]["buckets"]}
                into[shape] = Tally(
                    Counts(now["doc_count"], before["doc_count"]),
                    _moment(now["span"]["min"]),
                    _moment(now["span"]["max"]),
                    tuple(counted.get(start + n * width, 0) for n in range(_SLICES)),
                )

    async def edge(self, *, oldest: bool) -> datetime | None:
        past = self._clauses.during(Period(0, int(self._now.timestamp() * 1000) + 1), untimed=False)
        lines = await self._lines(
            every(self._ours, past), 1, self._by_time("asc" if oldest else "desc")
        )
        return next((line.time for line in lines.values()), None)

    def _within(self, selection: Selection, period: Period) -> Json:
        during = self._clauses.during(period, untimed=True)
        return every(self._ours, during, self._clauses.selected(selection))

    def _by_time(self, order: str) -> list[object]:
        # Without a type, an index that lacks the field fails its shards.
        return [{self._clauses.times[0]: {"order": order, "unmapped_type": "date"}}, "_doc"]

    async def _by_period(self, clauses: list[Json], periods: Periods, inner: Json) -> list[Json]:
        during = self._clauses.during
        halves = [during(periods.window, untimed=True), during(periods.before, untimed=False)]
        query = every(self._ours, during(periods.both, untimed=True), *clauses)
        aggregation = {"filters": {"filters": halves}, "aggs": inner}
        reply = await self._search({"query": query, "size": 0, "aggs": {"periods": aggregation}})
        with self._server.reading():
            window, before = reply["aggregations"]["periods"]["buckets"]
        return [window, before]

    async def _lines(self, query: Json, size: int, sort: list[object]) -> Lines:
        clauses = self._clauses
        request = {
            "query": query,
            "size": size,
            "sort": sort,
            "_source": [*clauses.levels, *clauses.messages, *clauses.details],
            "docvalue_fields": [{"field": f, "format": "epoch_millis"} for f in clauses.times],
        }
        reply = await self._search(request)
        with self._server.reading():
            return {(hit["_index"], hit["_id"]): self._event(hit) for hit in reply["hits"]["hits"]}

    def _event(self, hit: Json) -> LogEvent:
        source, clauses = hit.get("_source", {}), self._clauses

        def found(names: list[str]) -> dict[str, str]:
            texts = {name: "\n".join(map(str, values_at(source, name))) for name in names}
            return {name: text.rstrip() for name, text in texts.items() if text}

        message = next(iter(found(clauses.messages).values()), "")
        for detail in found(clauses.details).values():
            if detail not in message:
                joint = "\n" if "\n" in detail or "\n" in message else ": "
                message = f"{message}{joint}{detail}" if message else detail
        stamps = [hit["fields"][name][0] for name in clauses.times if name in hit.get("fields", ())]
        time = _moment(stamps[0]) if stamps else None
        return LogEvent(time, stated_level(found(clauses.levels)), message or "(no message)")

    async def _search(self, request: Json) -> Json:
        """Failed shards and time-outs arrive as 200. Counts come from aggregations, never hits."""
        body = json.dumps({**request, "track_total_hits": False})
        headers = {"Content-Type": "application/json"}
        reply: Json = (
            await self._server.request("POST", self._path, content=body, headers=headers)
        ).body
        with self._server.reading():
            shards, label = reply["_shards"], self._server.label
            # A shard that is not allocated counts neither as failed nor as successful.
            if missing := max(shards["failed"], shards["total"] - shards["successful"]):
                reasons = [f["reason"].get("reason") for f in shards.get("failures", ())]
                why = f" ({str(reasons[0])[:200]})" if reasons else ""
                self.gaps.append(f"{missing} of {shards['total']} shards of {label} failed{why}.")
            if reply["timed_out"]:
                self.gaps.append(f"{label} ran out of time, so counts may be low.")
            if reply.get("_clusters", {}).get("skipped"):
                self.gaps.append(f"{label} skipped a remote cluster.")
        return reply


def _paired(window: Json, before: Json) -> dict[str, Counts]:
    now, then = ({str(b["key"]): b["doc_count"] for b in t["buckets"]} for t in (window, before))
    return {key: Counts(now.get(key, 0), then.get(key, 0)) for key in now | then}


def _moment(milliseconds: str | float | None) -> datetime | None:
    return None if milliseconds is None else datetime.fromtimestamp(float(milliseconds) / 1000, UTC)
