"""Metrics from Prometheus, or a server with its API. The number of queries is fixed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from string import Template
from typing import NamedTuple

from copilot.backends.discovery import DiscoveredCatalogue
from copilot.backends.prometheus_api import PrometheusApi, lacking
from copilot.backends.prometheus_presets import ERRORS, UNJUDGED, Convention
from copilot.backends.prometheus_results import Gathered, Values
from copilot.backends.prometheus_settings import Settings
from copilot.backends.promql import any_of, joined, quote
from copilot.backends.settings import Site
from copilot.backends.together import each, time_share
from copilot.clock import parse_span
from copilot.errors import BackendError, TransientBackendError
from copilot.records import MetricReport, Series, User

__all__ = ["Prometheus", "Settings"]

MAX_POINTS = 720
# Tags each result with its group, so that one request can serve every way of naming a service.
_GROUP = "copilot_group"
_BOUNDS = "_bounds"
_ESSENTIAL = ("request_rate", "error_rate", ERRORS, UNJUDGED)


@dataclass(frozen=True)
class _Group:
    """Services that one selector picks."""

    convention: Convention
    label: str
    matchers: str
    services: dict[str, str]
    """By their value of the label. A service with its own selector has the value ""."""


@dataclass(frozen=True)
class _Grid:
    start: int
    step: int
    points: int
    window: int

    def parameters(self) -> dict[str, int]:
        end = self.start + self.step * (self.points - 1)
        return {"start": self.start, "end": end, "step": self.step}


class _Row(NamedTuple):
    group: _Group
    service: str
    labels: dict[str, str]
    values: Values


class Prometheus(PrometheusApi):
    def __init__(self, settings: Settings, site: Site) -> None:
        super().__init__(settings, site)
        self.catalogue = DiscoveredCatalogue(self.survey, site, repr((settings, site.services)))

    async def check(self) -> str:
        await self.catalogue.discover(again=True)
        names, now = self._names(), self._site.clock.now()
        report = await self.series(names, now - timedelta(minutes=15), now)
        if report.gaps or not report.series:
            silent = f"{self.label} has no samples from the last 15 minutes; check its targets"
            raise BackendError("; ".join(report.gaps) or silent)
        metrics = ", ".join(dict.fromkeys(series.metric for series in report.series))
        reporting = len({series.service for series in report.series})
        return f"{reporting} of {len(names)} services report {metrics}"

    async def series(self, services: Sequence[str], start: datetime, end: datetime) -> MetricReport:
        await self._discover_for(services)
        groups, grid, got = self._groups(services), self._grid(start, end), Gathered()
        metrics = dict.fromkeys(name for group in groups for name in self._queries(group))
        await each(lambda metric: self._gather_in_time(metric, groups, grid, got), metrics)
        thin = await self._thinly_sampled(groups, grid, got)
        got.lack("samples", thin, "are too far apart; raise rate_window")
        if ERRORS in metrics:
            got.work_out_error_rates()
        elif await self._own_ratio_works(grid, got):
            got.fill_error_rates()
        got.note_missing(self._settings.named_metrics())
        first = datetime.fromtimestamp(grid.start, UTC)
        series = [
            Series(service, metric, first, grid.step, values, ceiling)
            for service in services
            for metric, values in got.public(service).items()
            for ceiling in [got.ceilings.get(service) if metric == "latency_p95_ms" else None]
        ]
        return got.report(series)

    async def _discover_for(self, services: Sequence[str]) -> None:
        """After a failed discovery, "all services" were only those known then, so ask anew."""
        failed, known = self.catalogue.failed, self._names()
        await self.catalogue.discover()
        if failed and set(services) == set(known) != set(self._names()):
            raise TransientBackendError(f"{self.label} has only now listed its services; ask again")

    def _names(self) -> list[str]:
        return [service.name for service in self.catalogue.visible(User(""))]

    def _grid(self, start: datetime, end: datetime) -> _Grid:
        """Whole minutes back from `end`, so that the newest point is as new as can be."""
        span = max(0.0, (end - start).total_seconds())
        step = 60 * max(1, math.ceil(span / 60 / MAX_POINTS))
        steps = int(span // step)
        window = max(int(parse_span(self._settings.rate_window).total_seconds()), step + 60)
        return _Grid(int(end.timestamp()) - steps * step, step, steps + 1, window)

    def _groups(self, services: Sequence[str]) -> list[_Group]:
        wanted = set(services)
        places: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        groups = []
        for found in self.catalogue.found:
            if found.name not in wanted or found.convention not in self._conventions:
                continue
            if own := self.own_matchers(found.name):
                # Grouping by a label that no series has sums all that the selector picks.
                groups.append(
                    _Group(self._conventions[found.convention], _GROUP, own, {"": found.name})
                )
            else:
                places[found.convention, found.label][found.value] = found.name
        for (name, label), values in places.items():
            convention = self._conventions[name]
            picked = joined(f"{label}=~{quote(any_of(values))}", lacking(convention, label))
            groups.append(_Group(convention, label, picked, values))
        return groups

    def _queries(self, group: _Group) -> dict[str, str]:
        own = self._settings.queries
        if self._settings.only_queries:
            return own
        queries = group.convention.queries()
        if "error_rate" in own:
            del queries[ERRORS], queries[UNJUDGED]
        if "latency_p95_ms" in own:
            del queries["latency_mean_ms"]
        else:
            queries[_BOUNDS] = group.convention.bounds()
        return queries | own

    def _written(self, template: str, group: _Group, number: int, window: int) -> Iterator[str]:
        """The query for a group, tagged. One that says `$service` is written once for each."""
        query = Template(template)
        words = {
            "selector": joined(group.matchers, self._settings.scope(group.convention)),
            "label": group.label,
            "window": f"{window}s",
            "seconds": window,
        }
        one_by_one = "service" in query.get_identifiers()
        for value in group.services if one_by_one else [""]:
            name = value or next(iter(group.services.values()))
            text = query.safe_substitute(words, service=quote(name)[1:-1])
            tag = quote(f"{number}:{value}".replace("$", "$$"))
            yield f'label_replace({text}\n, "{_GROUP}", {tag}, "", "")'

    async def _rows(
        self, templates: Sequence[str | None], groups: list[_Group], grid: _Grid, *, instant: bool
    ) -> tuple[list[_Row], list[str]]:
        """One request for all the groups, and the server's warnings."""
        query = " or ".join(
            text
            for number, (template, group) in enumerate(zip(templates, groups, strict=True))
            if template
            for text in self._written(template, group, number, grid.window)
        )
        span = grid.parameters()
        path, times = ("query", {"time": span["end"]}) if instant else ("query_range", span)
        data, warnings = await self.ask(path, {"query": query, **times})
        rows = []
        with self.reading():
            for row in data["result"]:
                number, _, value = row["metric"][_GROUP].partition(":")
                group = groups[int(number)]
                value = value or ("" if group.label == _GROUP else row["metric"].get(group.label))
                if value is None:
                    raise BackendError(f"its result lacks the label {group.label}; use $service")
                if service := group.services.get(value):
                    points = [row["value"]] if instant else row["values"]
                    rows.append(_Row(group, service, row["metric"], _on_grid(points, grid)))
        return rows, [f"{self.label} warned that data may be missing: {w}" for w in warnings]

    async def _gather_in_time(
        self, metric: str, groups: list[_Group], grid: _Grid, got: Gathered
    ) -> None:
        """Histograms cost the most. Errors and traffic are worth having without them."""
        essential = metric in _ESSENTIAL
        with nullcontext() if essential else time_share(0.8):
            try:
                return await self._gather(metric, groups, grid, got)
            except BackendError as error:
                worth_retrying = essential and isinstance(error, TransientBackendError)
                if metric == "request_rate" or worth_retrying:
                    raise
                return got.fail(metric, f"failed: {error}")
        return got.fail(metric, "took too long")

    async def _gather(self, metric: str, groups: list[_Group], grid: _Grid, got: Gathered) -> None:
        templates = [self._queries(group).get(metric) for group in groups]
        rows, warnings = await self._rows(templates, groups, grid, instant=metric == _BOUNDS)
        got.gaps += warnings
        for group, service, labels, values in rows:
            if metric == _BOUNDS:
                with self.reading():
                    bound = float(labels.get("le", "inf")) * group.convention.to_ms
                if math.isfinite(bound):
                    got.ceilings[service] = max(bound, got.ceilings.get(service, 0))
            elif metric not in got.values[service]:
                got.values[service][metric] = values
            elif metric in self._settings.queries and group.label != _GROUP:
                got.gaps.append(f"queries.{metric} gives several series for a service; sum them")

    async def _own_ratio_works(self, grid: _Grid, got: Gathered) -> bool:
        """Errors over requests is empty if there were no errors, and if a name in it is wrong.

        A result for any service at all shows which.
        """
        if "error_rate" not in self._settings.queries or "error_rate" in got.failed:
            return False
        if any("error_rate" in metrics for metrics in got.values.values()):
            return True
        fleet = Gathered()
        if everyone := self._groups([found.name for found in self.catalogue.found]):
            await self._gather("error_rate", everyone, grid, fleet)
        return bool(fleet.values)

    async def _thinly_sampled(self, groups: list[_Group], grid: _Grid, got: Gathered) -> list[str]:
        """A rate needs two samples in its window. Without them a live service looks absent."""
        silent = {
            s for g in groups for s in g.services.values() if "request_rate" not in got.values[s]
        }
        if not silent or self._settings.only_queries:
            return []
        count = "max by ($label) (count_over_time(%s{$selector}[%ds])) > 2"
        templates = [count % (g.convention.requests, grid.step * grid.points) for g in groups]
        rows, _ = await self._rows(templates, groups, grid, instant=True)
        return sorted(silent & {row.service for row in rows})


def _on_grid(points: list[tuple[float, str]], grid: _Grid) -> Values:
    values: Values = [None] * grid.points
    for moment, text in points:
        # A query front end may move the points to its own grid; none may be dated earlier.
        position = math.ceil((moment - grid.start) / grid.step - 0.01)
        if 0 <= position < grid.points and math.isfinite(value := float(text)):
            values[position] = value
    return values
