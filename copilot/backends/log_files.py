"""Logs from files, folders, globs, gzip and stdin. They are parsed once, when loaded."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from anyio.lowlevel import checkpoint

from copilot.backends.log_text import LogText, NotTextError, find_files
from copilot.backends.piped import PipedInput
from copilot.errors import UsageError
from copilot.records import LogQuery, LogReport, Progress

if TYPE_CHECKING:
    from copilot.analysis.logs.index import LogIndex

MOST_LINES = 50_000_000
MOST_BYTES = 16 << 30
_PROGRESS_BYTES = 16 << 20
_PAST_NOW = timedelta(days=30)
"""How far a log without years is taken to run on after a `now` that was given."""

Blocks = Iterable[tuple[bytes, Callable[[], bytes]]]


class LogFiles:
    """A path of `-` is stdin. With `per_line_service`, each line is JSON that names its service."""

    def __init__(
        self,
        paths: Sequence[str],
        *,
        service: str | None = None,
        timezone: str | None = None,
        now: datetime | None = None,
        stdin: PipedInput | None = None,
        per_line_service: bool = False,
    ) -> None:
        self.label = ", ".join("stdin" if path == "-" else path for path in paths)
        self.services = [] if per_line_service else [service or _service_name(paths)]
        self._paths, self._now, self._stdin = paths, now, stdin
        self._zone = _zone(timezone) if timezone else UTC if per_line_service else None
        self._per_line_service = per_line_service
        self._text: LogText | None = None
        self._loaded: LogIndex | None = None
        self._notes: list[str] = []
        self._gaps: list[str] = []
        self._bytes = 0

    def load(self, progress: Progress) -> None:
        from copilot.analysis.logs.index import LogIndex

        if self._loaded:
            return
        latest = self._now + _PAST_NOW if self._now else datetime.now(UTC)
        index = LogIndex(self._zone, latest, services=self._per_line_service)
        self._text = text = LogText()
        try:
            if "-" in self._paths:
                self._read_stdin(index, text, progress)
            self._read_files(index, text, progress)
            index.finish()
            if self._per_line_service and (row := index.first_without_service()) is not None:
                problem = 'expected JSON with "time", "service", "level" and "message"'
                raise UsageError(f"{self.label}, line {row + 1}: {problem}")
        except BaseException:
            text.close()
            raise
        self._gaps += text.gaps
        self._notes += index.notes()
        self._loaded = index

    def _read_stdin(self, index: "LogIndex", text: LogText, progress: Progress) -> None:
        stdin = self._stdin or PipedInput(on_wait=lambda: progress("waiting for stdin"))
        blocks = text.stream_blocks("stdin", io.BufferedReader(stdin))
        index.add(self._watched("stdin", blocks, index, progress))
        if stdin.cut:
            self._notes.append(f"{stdin.cut}, so only its first {index.lines:,} lines were read.")

    def _read_files(self, index: "LogIndex", text: LogText, progress: Progress) -> None:
        """One unreadable file among several is said and skipped."""
        files = find_files([path for path in self._paths if path != "-"])
        unreadable, binary = [], []
        for file in files:
            try:
                if not self._now:
                    index.clock.latest = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                index.add(self._watched(file.name, text.file_blocks(file), index, progress))
            except NotTextError as error:
                binary.append(str(error))
            except OSError as error:
                unreadable.append(f"{file}: {error.strerror}")
        if files and len(unreadable) + len(binary) == len(files):
            raise UsageError([*unreadable, *binary][0])
        if skipped := [*unreadable, *binary]:
            self._gaps.append(f"{len(skipped)} of {len(files)} files were skipped. {skipped[0]}.")

    def _watched(
        self, name: str, blocks: Blocks, index: "LogIndex", progress: Progress
    ) -> Iterator[tuple[bytes, Callable[[], bytes]]]:
        for block in blocks:
            before, self._bytes = self._bytes, self._bytes + len(block[0])
            if index.lines > MOST_LINES or self._bytes > MOST_BYTES:
                limit = f"{MOST_LINES:,} lines or {MOST_BYTES >> 30} GB"
                raise UsageError(f"{self.label}: more than {limit}; give fewer or shorter logs")
            if before // _PROGRESS_BYTES != self._bytes // _PROGRESS_BYTES:
                progress(f"reading {name}: {self._bytes >> 20:,} MB")
            yield block

    @property
    def _index(self) -> "LogIndex":
        self.load(lambda _: None)
        assert self._loaded
        return self._loaded

    def span(self) -> tuple[datetime, datetime] | None:
        """The times of the first and the last event."""
        return self._index.span()

    async def search(self, query: LogQuery) -> LogReport:
        from copilot.analysis.logs.search import Search

        index = self._index
        if self.services and query.service.casefold() != self.services[0].casefold():
            note = f"The logs in {self.label} belong to {self.services[0]}; see --service."
            return LogReport([], 0, {}, notes=(note,))
        search = Search(index, query, now=self._now)
        for _ in search.steps():
            await checkpoint()  # The caller's deadline can end the scan here.
        report = search.report()
        return replace(report, notes=(*report.notes, *self._notes), gaps=tuple(self._gaps))

    def annotate(self, out: BinaryIO) -> None:
        """Write every input line as it was, after its signature's id and a tab."""
        out.writelines(self._index.annotated())

    async def close(self) -> None:
        if self._text:
            self._text.close()


def _service_name(paths: Sequence[str]) -> str:
    """`api` for api.log.1.gz, and `app` for /var/log/app/*.log."""
    if "-" in paths:
        return "stdin"
    stems = {re.split(r"[.*?\[]", Path(path).name)[0].strip("-_") for path in paths}
    folders = {Path(path).absolute().parent.name for path in paths}
    for names in (stems, folders):
        if len(names) == 1 and (name := names.pop()) and "*" not in name:
            return name
    return "logs"


def _zone(name: str) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    if name.lower() == "local":
        return None
    if name.upper() in ("UTC", "Z"):
        return UTC
    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        problem = f"{name!r} is not a time zone such as UTC, Europe/Berlin or +05:30"
        raise UsageError(f"--log-timezone: {problem}") from None
