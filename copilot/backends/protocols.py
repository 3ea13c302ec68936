"""What the tools need from each kind of source.

Building a source makes no request and reads no large file. A read raises TransientBackendError if
it may be tried again and BackendError otherwise; the executor owns timeouts and retries.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Protocol

from copilot.records import (
    Deploy,
    FiledTicket,
    LogQuery,
    LogReport,
    MetricReport,
    NewTicket,
    Progress,
    Runbook,
    RunbookHit,
)


class Source(Protocol):
    label: str
    """Where the data is, for the banner and for errors. It holds no secret."""

    def load(self, progress: Progress) -> None:
        """Do slow one-off work, such as parsing files, before any call's clock starts.

        It is called once, in a worker thread. Broken input raises UsageError.
        """
        return

    async def close(self) -> None:
        """Release connections and temporary files."""
        return


class Metrics(Source, Protocol):
    async def series(self, services: Sequence[str], start: datetime, end: datetime) -> MetricReport:
        """Every metric of these services, with no point after `end`."""


class Logs(Source, Protocol):
    async def search(self, query: LogQuery) -> LogReport: ...


class Deploys(Source, Protocol):
    async def deploys(self, service: str, start: datetime, end: datetime) -> Sequence[Deploy]:
        """Newest first."""


class Runbooks(Source, Protocol):
    async def search(
        self, query: str, service: str | None, k: int, visible: Callable[[Runbook], bool]
    ) -> Sequence[RunbookHit]: ...


class Tracker(Source, Protocol):
    async def create(self, ticket: NewTicket) -> FiledTicket:
        """Send once, with the markers in the request. NotSentError means that nothing was made."""

    async def find(
        self, markers: Sequence[str], since: datetime | None, *, mine: bool
    ) -> Sequence[FiledTicket]:
        """Tickets that carry any of the markers, oldest first. A failed look-up raises.

        With `mine`, those of our own account in any state; without, open ones from anyone.
        """

    async def get(self, ticket_id: str) -> FiledTicket: ...
