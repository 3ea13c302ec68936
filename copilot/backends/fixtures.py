"""A folder of JSON files as every kind of source: the demo, tests and recorded incidents."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Generic, NotRequired, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from copilot.backends.catalogue import Catalogue
from copilot.backends.sources import Sources
from copilot.clock import parse_time
from copilot.errors import UsageError
from copilot.records import Deploy, MetricReport, Progress, Runbook, Series, Service
from copilot.settings import first_problem

MAX_FILE_BYTES = 500_000_000
Row = TypeVar("Row")
_Time = Annotated[datetime, BeforeValidator(lambda value: parse_time(str(value)))]
_Name = Annotated[str, Field(min_length=1)]


class _ServiceRow(TypedDict):
    name: _Name
    team: NotRequired[str | None]
    depends_on: NotRequired[list[str] | None]
    aliases: NotRequired[list[str] | None]


class _ServicesFile(TypedDict):
    now: NotRequired[_Time | None]
    services: list[_ServiceRow]


class _SeriesRow(TypedDict):
    service: _Name
    metric: _Name
    start: _Time
    step_seconds: Annotated[float, Field(ge=0.001, le=86400 * 31)]
    values: list[float | None]


class _DeployRow(TypedDict):
    service: _Name
    version: str
    time: _Time
    author: NotRequired[str | None]
    summary: NotRequired[str | None]
    status: NotRequired[str | None]


class _RunbookRow(TypedDict):
    path: _Name
    title: str
    service: NotRequired[str | None]
    markdown: str


def _read(path: Path, shape: type[Row]) -> Row:
    """The file's checked content, or one line that names the file and the field."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
        data = json.loads(path.read_bytes())
        config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)
        return TypeAdapter(list[shape], config=config).validate_python([data])[0]  # type: ignore[valid-type]
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        raise UsageError(
            f"{path}: {first_problem(error).removeprefix('0').lstrip('.: ')}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid JSON: {error}") from None


class _File(Generic[Row]):
    """One file, read on first use, with its rows grouped by service."""

    def __init__(self, path: Path, catalogue: Catalogue) -> None:
        self.label = str(path)
        self._path = path
        self._catalogue = catalogue

    def _parse(self) -> Sequence[tuple[str, Row]]:
        raise NotImplementedError

    def _canonical(self, name: str) -> str:
        service = self._catalogue.find(name)
        return service.name if service else name

    @cached_property
    def _rows(self) -> dict[str, list[Row]]:
        rows = defaultdict(list)
        for service, row in self._parse():
            rows[service].append(row)
        return dict(rows)

    def load(self, progress: Progress) -> None:
        _ = self._rows

    async def close(self) -> None:
        pass


class FixtureMetrics(_File[Series]):
    def _parse(self) -> Sequence[tuple[str, Series]]:
        found: dict[tuple[str, str], Series] = {}
        for number, row in enumerate(_read(self._path, list[_SeriesRow])):
            service, metric = self._canonical(row["service"]), row["metric"].lower()
            values = row["values"]
            if (service, metric) in found:
                raise UsageError(
                    f"{self._path}: {number}.metric: {metric!r} is given twice for {service!r}"
                )
            if metric == "error_rate" and any(1.5 < v < math.inf for v in filter(None, values)):
                raise UsageError(
                    f"{self._path}: {number}.values: error_rate is from 0 to 1, not a percentage"
                )
            found[service, metric] = Series(
                service, metric, row["start"], row["step_seconds"], values
            )
        return [(series.service, series) for series in found.values()]

    async def series(self, services: Sequence[str], start: datetime, end: datetime) -> MetricReport:
        cuts = (
            _cut(series, start, end) for name in services for series in self._rows.get(name, ())
        )
        return MetricReport([series for series in cuts if series.values])


def _cut(series: Series, start: datetime, end: datetime) -> Series:
    step = series.step_seconds
    first = max(0, math.ceil((start - series.start).total_seconds() / step))
    stop = max(0, math.floor((end - series.start).total_seconds() / step) + 1)
    moved = series.start + timedelta(seconds=first * step)
    values = [v if v is None or math.isfinite(v) else None for v in series.values[first:stop]]
    return replace(series, start=moved, values=values)


class FixtureDeploys(_File[Deploy]):
    def _parse(self) -> Sequence[tuple[str, Deploy]]:
        rows = sorted(_read(self._path, list[_DeployRow]), key=lambda r: r["time"], reverse=True)
        deploys = [
            Deploy(
                self._canonical(row["service"]),
                row["version"],
                row["time"],
                row.get("author") or "",
                row.get("summary") or "",
                row.get("status") or "",
            )
            for row in rows
        ]
        return [(deploy.service, deploy) for deploy in deploys]

    async def deploys(self, service: str, start: datetime, end: datetime) -> Sequence[Deploy]:
        return [d for d in self._rows.get(service, ()) if d.time and start <= d.time <= end]


def _runbooks(path: Path) -> list[Runbook]:
    return [
        Runbook(
            row["path"], row["title"], row["markdown"], tuple(filter(None, [row.get("service")]))
        )
        for row in _read(path, list[_RunbookRow])
    ]


def _catalogue(path: Path, rows: Sequence[_ServiceRow]) -> Catalogue:
    """A dependency that is not listed is a service too, about which nothing else is known."""
    services: dict[str, Service] = {}
    for number, row in enumerate(rows):
        if row["name"] in services:
            raise UsageError(f"{path}: services.{number}.name: {row['name']!r} is listed twice")
        services[row["name"]] = Service(
            row["name"], row.get("team"), aliases=tuple(row.get("aliases") or ())
        )
    listed = Catalogue(services.values())
    for row in rows:
        needed = [listed.find(name) or Service(name) for name in row.get("depends_on") or ()]
        services[row["name"]] = replace(
            services[row["name"]], depends_on=tuple(s.name for s in needed)
        )
        for service in needed:
            services.setdefault(service.name, service)
    return Catalogue(services.values())


def open_fixtures(folder: Path, *, now: datetime | None = None) -> tuple[Sources, datetime | None]:
    """The folder's sources and its own `now`. A file that is absent is a source that is absent."""
    index = folder / "services.json"
    if not index.is_file():
        raise UsageError(f"{index}: no such file; a fixtures folder needs a services.json")
    content = _read(index, _ServicesFile)
    sources = Sources(_catalogue(index, content["services"]))
    if (metrics := folder / "metrics.json").exists():
        sources.metrics = FixtureMetrics(metrics, sources.catalogue)
    if (deploys := folder / "deploys.json").exists():
        sources.deploys = FixtureDeploys(deploys, sources.catalogue)
    if (logs := folder / "logs.jsonl").exists():
        from copilot.backends.log_files import LogFiles

        sources.logs = LogFiles([str(logs)], now=now or content.get("now"), per_line_service=True)
    if (runbooks := folder / "runbooks.json").exists():
        from copilot.backends.markdown import RunbookLibrary

        sources.runbooks = RunbookLibrary(str(runbooks), lambda: _runbooks(runbooks))
    return sources, content.get("now")
