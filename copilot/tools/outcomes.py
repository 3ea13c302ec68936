"""The words for what became of a ticket. Code says them, so a model cannot misreport them."""

import time
from datetime import timedelta

from copilot.backends.local_tracker import LocalTracker
from copilot.clock import describe_span
from copilot.records import FiledTicket, TicketOutcome
from copilot.store.ledger import Entry, Proposal
from copilot.tools.repeats import visible_fields


def age(moment: float) -> str:
    return f"{describe_span(timedelta(seconds=max(0, time.time() - moment)))} ago"


def place(proposal: Proposal) -> str:
    if proposal.demo:
        return f"{proposal.destination}, as a demo ticket"
    if proposal.destination == LocalTracker.LABEL:
        return f"{proposal.destination} only (no tracker is configured)"
    return proposal.destination


def of_entry(entry: Entry, *, repeat: bool = False) -> TicketOutcome:
    name, about = entry.tracker_id or entry.id, (entry.title, entry.severity)
    link = f" {entry.url}" if entry.url else ""
    approve = f"`copilot tickets approve {entry.id}`"
    if entry.state == "created" and repeat:
        message = f"Not filed again: {name} was filed {age(entry.at)} in {place(entry)}.{link}"
        return TicketOutcome("duplicate", *about, message, name, entry.url)
    if entry.state == "created":
        message = f"Filed {name} in {place(entry)}.{link}"
        return TicketOutcome("created", *about, message, name, entry.url)
    if entry.state == "draft":
        message = f"Not filed: saved as draft {name} for {place(entry)}. To file it: {approve}"
        return TicketOutcome("awaiting_approval", *about, message, name)
    if entry.state == "failed":
        message = f"Not filed: {entry.error}. The text is kept; to try again: {approve}"
        return TicketOutcome("failed", *about, message, name)
    message = (
        f"It is unknown whether {name} reached {entry.destination} ({entry.error}). "
        f"It is not sent again by itself; to look for it, or to resend: {approve}"
    )
    return TicketOutcome("unknown", *about, message, name)


def filed_elsewhere(proposal: Proposal, ticket: FiledTicket) -> TicketOutcome:
    when = f", filed {age(ticket.created.timestamp())}" if ticket.created else ""
    message = f"Not filed: {ticket.id} is already open for this incident{when}. {ticket.url or ''}"
    title = ticket.title or proposal.title
    return TicketOutcome(
        "duplicate", title, proposal.severity, message.strip(), ticket.id, ticket.url
    )


def declined(proposal: Proposal, reason: str) -> TicketOutcome:
    return TicketOutcome("declined", proposal.title, proposal.severity, f"Not filed: {reason}.")


def refused(proposal: Proposal, error: Exception) -> TicketOutcome:
    """Nothing holds the text, so the message does."""
    text = "; ".join(f"{name}: {value}" for name, value in visible_fields(proposal.args).items())
    message = f"Not filed. {str(error).rstrip('.')}. The text was: {text}"
    return TicketOutcome("failed", proposal.title, proposal.severity, message)
