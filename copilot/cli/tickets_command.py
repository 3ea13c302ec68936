"""List, file and approve tickets and drafts."""

from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option

from copilot.cli.options import AsJson, DataOptions, QuietOptions, StoreOptions, WriteOptions

TicketId = Annotated[str, Argument(metavar="ID", help="As `copilot tickets list` shows it.")]


@dataclass(frozen=True)
class TicketOptions:
    words: Annotated[list[str] | None, Argument(metavar="TITLE", help="One line.")] = None
    title: Annotated[str | None, Option(metavar="TEXT", help="The title, as an option.")] = None
    severity: Annotated[str, Option(metavar="SEV", help="SEV1 to SEV4.")] = "SEV3"
    summary: Annotated[
        str | None, Option(metavar="TEXT", help="What is known. Default: the title.")
    ] = None


def list_tickets(store: StoreOptions, quiet: QuietOptions, as_json: AsJson = False) -> int:
    """List tickets and drafts, newest first.

    \b
    Examples:
      copilot tickets list --json | jq '.[] | select(.state == "draft")'
    """
    from copilot.cli import ticketing

    return ticketing.list_all(as_json=as_json)


def show(name: TicketId, store: StoreOptions, quiet: QuietOptions, as_json: AsJson = False) -> int:
    """Show one ticket's text and what became of it.

    \b
    Examples:
      copilot tickets show T-1
    """
    from copilot.cli import ticketing

    return ticketing.show(name, as_json=as_json)


def new(
    ticket: TicketOptions, data: DataOptions, writes: WriteOptions, as_json: AsJson = False
) -> int:
    """File a ticket of your own, after a yes.

    \b
    Examples:
      copilot tickets new "booking-api: 12% of bookings fail" --severity SEV2
    """
    from copilot.cli import ticketing

    return ticketing.new(ticket, data, writes, as_json=as_json)


def approve(
    name: TicketId, data: DataOptions, writes: WriteOptions, as_json: AsJson = False
) -> int:
    """Review a draft and file it after a yes.

    For a ticket whose outcome is unknown, look for it first, and then offer to send it again.

    \b
    Examples:
      copilot tickets approve T-1
    """
    from copilot.cli import ticketing

    return ticketing.approve(name, data, writes, as_json=as_json)


def discard(
    name: TicketId, store: StoreOptions, writes: WriteOptions, as_json: AsJson = False
) -> int:
    """Give up a draft, or a ticket that failed or whose outcome is unknown.

    \b
    Examples:
      copilot tickets discard T-1
    """
    from copilot.cli import ticketing

    return ticketing.discard(name, store, writes, as_json=as_json)


COMMANDS = {"list": list_tickets, "show": show, "new": new, "approve": approve, "discard": discard}
