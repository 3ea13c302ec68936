"""Tickets kept in the local store, for the demo and for when no tracker is configured."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from copilot.backends.protocols import Tracker
from copilot.errors import BackendError, NotSentError, StoreError
from copilot.records import FiledTicket, NewTicket
from copilot.store.database import Store


class LocalTracker(Tracker):
    LABEL = "the local store"

    def __init__(self, store: Store) -> None:
        self.label = self.LABEL
        self._store = store

    async def create(self, ticket: NewTicket) -> FiledTicket:
        """A marker that is already there gives the ticket that has it."""
        try:
            with self._store.writing(durable=True) as database:
                database.execute(
                    """INSERT INTO local_tickets VALUES
                    (:marker, :reference, :title, :severity, :summary, :asked_by, :approved_by, :at)
                    ON CONFLICT (marker) DO NOTHING""",
                    {**vars(ticket), "at": time.time()},
                )
        except StoreError as error:
            raise NotSentError(str(error)) from None
        return self._select("marker", ticket.marker)[0]

    async def find(
        self, markers: Sequence[str], since: datetime | None, *, mine: bool
    ) -> Sequence[FiledTicket]:
        # Nobody else files here, so incident markers have nothing to add to the ledger.
        return [ticket for marker in markers for ticket in self._select("marker", marker)]

    async def get(self, ticket_id: str) -> FiledTicket:
        for ticket in self._select("id", ticket_id):
            return ticket
        raise BackendError(f"{self.label} has no ticket {ticket_id}")

    def _select(self, column: str, value: str) -> list[FiledTicket]:
        with self._store.reading() as database:
            rows = database.execute(f"SELECT * FROM local_tickets WHERE {column} = ?", (value,))
            return [
                FiledTicket(r["id"], None, r["title"], datetime.fromtimestamp(r["created_at"], UTC))
                for r in rows
            ]
