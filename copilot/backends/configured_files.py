"""The `files` kind of logs: which files belong to which service."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from pydantic import AliasChoices, Field

from copilot.backends.log_files import LogFiles
from copilot.backends.log_text import find_files
from copilot.backends.settings import Site, Texts
from copilot.errors import UsageError
from copilot.records import LogQuery, LogReport, Progress
from copilot.settings import Table


class Settings(Table):
    """Lines belong to `service`, else to what `{service}` matches, else to their file's name."""

    paths: Texts = Field((), validation_alias=AliasChoices("paths", "path"))
    service: str | None = None
    timezone: str | None = None


class ServiceFiles:
    """The files of several services, used as one service's are."""

    def __init__(self, label: str, files: Mapping[str, LogFiles]) -> None:
        self.label, self.services, self._files = label, list(files), files

    def load(self, progress: Progress) -> None:
        for files in self._files.values():
            files.load(progress)

    async def search(self, query: LogQuery) -> LogReport:
        if files := self._files.get(query.service):
            return await files.search(query)
        gap = f"No log file belongs to {query.service}; set logs to a path in its service's table."
        return LogReport([], 0, {}, gaps=(gap,))

    def span(self) -> tuple[datetime, datetime] | None:
        times = [time for files in self._files.values() for time in files.span() or ()]
        return (min(times), max(times)) if times else None

    def annotate(self, out: BinaryIO) -> None:
        for files in self._files.values():
            files.annotate(out)

    async def close(self) -> None:
        for files in self._files.values():
            await files.close()


def open_files(settings: Settings, site: Site) -> ServiceFiles:
    paths: dict[str, list[str]] = defaultdict(list)
    for written in settings.paths:
        for name, path in _owners(str(site.path(written)), settings.service):
            spellings = (n for n, table in site.services.items() if name in table.aliases)
            paths[next(spellings, name)].append(path)
    for name, table in site.services.items():
        if isinstance(table.logs, dict):
            raise UsageError(f"{site.origin}: services.{name}.logs: must be a path for kind files")
        if table.logs:
            paths[name] = paths.pop(table.logs, []) or [str(site.path(table.logs))]
    if not paths:
        raise UsageError(f"{site.origin}: logs.paths: name at least one file, folder or glob")
    try:
        files = {
            name: LogFiles(own, service=name, timezone=settings.timezone, now=site.clock.fixed)
            for name, own in paths.items()
        }
    except UsageError as error:
        problem = str(error).removeprefix("--log-timezone: ")
        raise UsageError(f"{site.origin}: logs.timezone: {problem}") from None
    return ServiceFiles(", ".join(settings.paths) or "log files", files)


def _owners(path: str, service: str | None) -> list[tuple[str, str]]:
    """A path that matches nothing is kept, to be reported if the logs are ever needed."""
    if service:
        return [(service, path.replace("{service}", service))]
    if "{service}" in path:
        return list(_placed(path)) or [("logs", path)]
    try:
        return [(_name_of(file), str(file)) for file in find_files([path])]
    except UsageError:
        return [(_name_of(Path(path)), path)]


def _placed(path: str) -> Iterator[tuple[str, str]]:
    wildcards = {"{service}": "([^/]+)", "**/": "(?:.*/)?", "*": "[^/]*?", "?": "[^/]"}
    pieces = re.split(r"(\{service\}|\*\*/|\*|\?)", path)
    pattern = "".join(wildcards.get(piece) or re.escape(piece) for piece in pieces)
    for match in sorted(glob.glob(path.replace("{service}", "*"), recursive=True)):  # noqa: PTH207
        if found := re.fullmatch(pattern, match):
            yield found[1], match


def _name_of(file: Path) -> str:
    """`api` for api.log.1.gz, api-2026-03-01.log and api/2026-03-01.log."""
    return re.split(r"[.*?\[]|(?:^|[-_])\d", file.name)[0] or file.parent.name
