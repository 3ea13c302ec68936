"""Sends a claimed ticket once, and asks the tracker about tickets that may already be there."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import anyio

from copilot.backends.protocols import Tracker
from copilot.errors import BackendError, CopilotError, NotSentError, StoreError, ToolError
from copilot.records import FiledTicket, NewTicket
from copilot.redaction import Redactor
from copilot.store.ledger import SAME_TITLE_SECONDS, SEND_SECONDS, Entry, Ledger, Proposal
from copilot.tools.repeats import incident_markers, title_marker

Result = TypeVar("Result")
LOOKUP_SECONDS = 10
WAIT_SECONDS = 0.5
LOOKUP_PAUSES = (0, 0.5, 1.5)  # a tracker may list a ticket a moment after it was made


class Delivery:
    """A write tool with no tracker behind it has nobody to ask, so `unknown` stays unknown."""

    def __init__(self, ledger: Ledger, tracker: Tracker | None, redactor: Redactor) -> None:
        self._ledger = ledger
        self._tracker = tracker
        self._redactor = redactor

    async def send(
        self, entry: Entry, write: Callable[[NewTicket], Awaitable[FiledTicket]]
    ) -> Entry:
        """Never retries. The caller shields it, so that a send in flight is not torn."""
        try:
            with anyio.fail_after(SEND_SECONDS):
                return self._record(entry, await write(_new_ticket(entry)))
        except (NotSentError, ToolError) as error:
            entry = replace(entry, state="failed", error=self._redactor.text(str(error)))
        except Exception as error:
            reason = str(error) or f"no reply in {SEND_SECONDS} s"
            entry = replace(entry, state="unknown", error=self._redactor.text(reason))
        with suppress(StoreError):  # then it stays `sending`, which later reads as `unknown`
            self._ledger.not_created(entry, entry.state, entry.error or "")
        with anyio.move_on_after(LOOKUP_SECONDS):
            for pause in LOOKUP_PAUSES:
                if entry.state == "unknown" and self._tracker:
                    await anyio.sleep(pause)
                    entry = await self.refresh(entry)
        return entry

    async def refresh(self, entry: Entry) -> Entry:
        """Wait out another process's send, settle an unknown outcome, and notice a closing."""
        # A sender that could not record its result stays `sending`, so the tracker is asked too.
        while (entry := await self._look_up(entry)).state == "sending":
            await anyio.sleep(WAIT_SECONDS)
            entry = self._ledger.get(entry.id)
        return entry

    async def _look_up(self, entry: Entry) -> Entry:
        if not self._tracker:
            return entry
        with suppress(CopilotError):  # a failed look-up proves nothing
            if entry.state in ("unknown", "sending"):
                since = datetime.fromtimestamp(entry.proposed_at, UTC)
                if found := await _ask(self._tracker.find([entry.marker], since, mine=True)):
                    return self._record(entry, found[0])
            elif entry.state == "created" and entry.tracker_id and not entry.closed:
                filed = await _ask(self._tracker.get(entry.tracker_id))
                if not filed.is_open:
                    return self._ledger.created(entry, filed)
        return entry

    async def open_elsewhere(self, proposals: Sequence[Proposal]) -> FiledTicket | None:
        """An open ticket for this incident that anyone filed. Raises if the tracker cannot say."""
        if not self._tracker:
            return None
        yesterday = datetime.now(UTC) - timedelta(seconds=SAME_TITLE_SECONDS)
        titles = sorted({title_marker(proposal) for proposal in proposals})
        found = await _ask(self._tracker.find(titles, yesterday, mine=False))
        found = [ticket for ticket in found if (ticket.created or yesterday) >= yesterday]
        if not found and (markers := incident_markers(proposals[0])):
            found = await _ask(self._tracker.find(markers, None, mine=False))
        return next(iter(found), None)

    def _record(self, entry: Entry, filed: FiledTicket) -> Entry:
        try:
            return self._ledger.created(entry, filed)
        except StoreError:  # the ticket exists all the same, and a look-up will find it again
            return replace(entry, state="created", tracker_id=filed.id, url=filed.url)


async def _ask(lookup: Awaitable[Result]) -> Result:
    with anyio.move_on_after(LOOKUP_SECONDS):
        return await lookup
    raise BackendError(f"the tracker gave no reply in {LOOKUP_SECONDS} s")


def _new_ticket(entry: Entry) -> NewTicket:
    return NewTicket(
        title=entry.title,
        severity=entry.severity,
        summary=str(entry.args.get("summary", "")),
        asked_by=entry.asked_by,
        approved_by=entry.approved_by or "",
        marker=entry.marker,
        incident_markers=(title_marker(entry), *incident_markers(entry)),
        reference=entry.id,
    )
