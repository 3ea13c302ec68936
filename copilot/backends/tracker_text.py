"""What every tracker's ticket says, and the shared rules for finding one again."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from copilot.records import FiledTicket, NewTicket

# The tracker's clock is not ours.
CLOCK_SKEW = timedelta(hours=1)
MAX_PAGES = 100


def description(ticket: NewTicket) -> str:
    return (
        f"Severity: {ticket.severity}\nAsked by: {ticket.asked_by}\n"
        f"Approved by: {ticket.approved_by}\n\n{ticket.summary}"
    )


def markers_of(ticket: NewTicket) -> list[str]:
    return list(dict.fromkeys([ticket.marker, *ticket.incident_markers]))


def labels_for(ticket: NewTicket, labels: Sequence[str]) -> list[str]:
    return [label.replace("{severity}", ticket.severity) for label in labels]


def oldest_first(tickets: Iterable[FiledTicket], since: datetime | None) -> list[FiledTicket]:
    """Once each, since a ticket made while we page shifts the others on to the next page."""
    recent = {
        ticket.id: ticket
        for ticket in tickets
        if not (since and ticket.created and ticket.created < since - CLOCK_SKEW)
    }
    return sorted(recent.values(), key=lambda t: (t.created, len(t.id), t.id))
