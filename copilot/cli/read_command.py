"""One tool for a person, with no model. The REPL's commands parse the same options."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, ClassVar, Protocol

from typer import Argument, Option

from copilot.cli.options import AsJson, DataOptions, LogService, QuietOptions
from copilot.clock import iso, parse_span, parse_time
from copilot.errors import UsageError
from copilot.records import Json

if TYPE_CHECKING:
    from copilot.cli.workspace import Workspace

Since = Annotated[str | None, Option(metavar="SPAN", help="How far back: 30m, 2h, 1d, or a time.")]


class Read(Protocol):
    tool: ClassVar[str]

    def args(self, workspace: "Workspace") -> Json: ...


@dataclass(frozen=True)
class HealthOptions:
    tool: ClassVar[str] = "get_service_health"

    name: Annotated[str | None, Argument(metavar="SERVICE", help="Default: rank all services.")] = (
        None
    )
    window_minutes: Annotated[
        int | None, Option("--window-minutes", "--window", metavar="N", help="5 to 240.")
    ] = None
    since: Since = None
    service: Annotated[str | None, Option(hidden=True)] = None

    def args(self, workspace: "Workspace") -> Json:
        minutes = _count(self.window_minutes, self.since, timedelta(minutes=1), workspace)
        return {"service": self.name or self.service or "*", "window_minutes": minutes}


@dataclass(frozen=True)
class LogOptions:
    tool: ClassVar[str] = "query_logs"

    name: Annotated[
        str | None, Argument(metavar="SERVICE", help="Not needed for files or a pipe.")
    ] = None
    since: Since = None
    start: Annotated[
        str | None, Option(metavar="TIME", help="Default: all of a file, else an hour ago.")
    ] = None
    end: Annotated[str | None, Option(metavar="TIME", help="Default: now.")] = None
    level: Annotated[
        str, Option(metavar="FLOOR", help="ALL, DEBUG, INFO, WARN, ERROR or FATAL.")
    ] = "ERROR"
    pattern: Annotated[
        str | None, Option(metavar="TEXT", help="Literal text, with | between alternatives.")
    ] = None
    page: Annotated[str | None, Option(metavar="TOKEN", help="An earlier result's next page.")] = (
        None
    )
    service: LogService = None

    def args(self, workspace: "Workspace") -> Json:
        if self.since and self.start:
            raise UsageError("give --since or --start, not both")
        try:
            end = parse_time(self.end) if self.end else workspace.now
            start = parse_time(self.start) if self.start else end - timedelta(hours=1)
        except ValueError as error:
            raise UsageError(str(error)) from None
        if self.since:
            start = _since(self.since, end)
        elif workspace.log_span and not self.start:
            start = min(workspace.log_span[0], end - timedelta(seconds=1))
        return {
            "service": self.name or self.service or workspace.only_log_service(),
            "start": iso(start),
            "end": iso(end + timedelta(microseconds=999_999)),
            "level": self.level,
            "pattern": self.pattern,
            "page": self.page,
        }


@dataclass(frozen=True)
class DeployOptions:
    tool: ClassVar[str] = "get_recent_deploys"

    name: Annotated[str, Argument(metavar="SERVICE")]
    hours: Annotated[int | None, Option(metavar="N", help="Default: 24.")] = None
    since: Since = None

    def args(self, workspace: "Workspace") -> Json:
        hours = _count(self.hours, self.since, timedelta(hours=1), workspace)
        return {"service": self.name, "hours": hours}


@dataclass(frozen=True)
class RunbookOptions:
    tool: ClassVar[str] = "search_runbooks"

    query: Annotated[list[str], Argument(metavar="QUERY", help="A symptom, error or alert name.")]
    service: Annotated[
        str | None, Option(metavar="NAME", help="Leave out other services' runbooks.")
    ] = None
    k: Annotated[int | None, Option("--k", "-k", metavar="N", help="How many: 1 to 10.")] = None

    def args(self, workspace: "Workspace") -> Json:
        return {"query": " ".join(self.query), "service": self.service, "k": self.k}


def _since(text: str, now: datetime) -> datetime:
    try:
        return parse_time(text) if text[:4].isdigit() and "-" in text else now - parse_span(text)
    except ValueError as error:
        raise UsageError(f"--since: {error}") from None


def _count(n: int | None, since: str | None, unit: timedelta, workspace: "Workspace") -> int | None:
    if since and n is not None:
        raise UsageError("give --since or a count, not both")
    now = workspace.now
    return math.ceil((now - _since(since, now)) / unit) if since else n


def health(
    read: HealthOptions,
    data: DataOptions,
    quiet: QuietOptions,
    check: Annotated[bool, Option("--check", help="Exit 5 unless healthy.")] = False,
    as_json: AsJson = False,
) -> int:
    """Judge one service's metrics, or rank all services.

    \b
    Examples:
      copilot health --demo
      copilot health booking-api --since 2h --demo
      copilot health booking-api --check || page-someone
    """
    from copilot.cli.reading import run_read

    return run_read(read, data, as_json=as_json, check=check)


def logs(
    read: LogOptions,
    data: DataOptions,
    quiet: QuietOptions,
    annotate: Annotated[
        bool, Option("--annotate", help="Print every line, after its signature's id and a tab.")
    ] = False,
    as_json: AsJson = False,
) -> int:
    """Group log lines into signatures, new and rising first.

    \b
    Examples:
      kubectl logs deploy/api | copilot logs
      copilot logs --logs '/var/log/app/*.log*' --level WARN
      copilot logs booking-api --since 2h --pattern 'timeout|refused' --demo
    """
    from copilot.cli.reading import run_logs

    return run_logs(read, data, read.name or read.service, as_json=as_json, annotate=annotate)


def deploys(
    read: DeployOptions, data: DataOptions, quiet: QuietOptions, as_json: AsJson = False
) -> int:
    """List a service's deploys, newest first.

    \b
    Examples:
      copilot deploys booking-api --since 3d --demo
    """
    from copilot.cli.reading import run_read

    return run_read(read, data, as_json=as_json)


def runbooks(
    read: RunbookOptions, data: DataOptions, quiet: QuietOptions, as_json: AsJson = False
) -> int:
    """Search the runbooks.

    \b
    Examples:
      copilot runbooks connection pool exhausted --demo
      copilot runbooks KubePodCrashLooping --runbooks ~/runbooks
    """
    from copilot.cli.reading import run_read

    return run_read(read, data, as_json=as_json)


def services(data: DataOptions, quiet: QuietOptions, as_json: AsJson = False) -> int:
    """List the services that you may see.

    \b
    Examples:
      copilot services --demo
    """
    from copilot.cli.reading import list_services

    return list_services(data, as_json=as_json)
