"""Past investigations: sessions, their export, and the audit log."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from copilot.cli.options import AsJson, QuietOptions, StoreOptions
from copilot.errors import UsageError

Limit = Annotated[int, Option("--limit", "-n", min=1, max=10**9, metavar="N", help="How many.")]


def sessions(
    store: StoreOptions,
    quiet: QuietOptions,
    action: Annotated[str, Argument(metavar="[list|delete]", show_default=False)] = "list",
    names: Annotated[list[str] | None, Argument(metavar="ID", help="What to delete.")] = None,
    everything: Annotated[bool, Option("--all", help="List, or delete, all of them.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> int:
    """List saved sessions, newest first, or delete some.

    \b
    Examples:
      copilot sessions
      copilot sessions delete 3fa9c1
      copilot sessions delete --all
    """
    from copilot.cli import past

    if action == "list" and not names:
        return past.list_sessions(None if everything else limit, as_json=as_json)
    if action == "delete" and bool(names) != everything:
        return past.delete_sessions(names)
    raise UsageError("use `copilot sessions`, or `copilot sessions delete` with ids or --all")


def export(
    store: StoreOptions,
    quiet: QuietOptions,
    name: Annotated[str | None, Argument(metavar="ID", help="Default: the latest session.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A new file. Default: stdout.")
    ] = None,
    session: Annotated[str | None, Option(hidden=True)] = None,
) -> int:
    """Write a session as a postmortem draft, in Markdown.

    \b
    Examples:
      copilot export > postmortem.md
    """
    from copilot.cli import past

    return past.export(name or session, output)


def audit(
    store: StoreOptions,
    quiet: QuietOptions,
    stats: Annotated[
        bool, Option("--stats", help="Calls, errors, retries and timeouts for each tool.")
    ] = False,
    session: Annotated[str | None, Option(metavar="ID", help="Only this session.")] = None,
    limit: Limit = 200,
    as_json: AsJson = False,
) -> int:
    """List who called which tool, and what came of it.

    \b
    Examples:
      copilot audit --limit 20
      copilot audit --stats
    """
    from copilot.cli import past

    return past.show_audit(session, limit, stats=stats, as_json=as_json)
