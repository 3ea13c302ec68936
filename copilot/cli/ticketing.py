"""What the `tickets` commands do."""

import re
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from textwrap import shorten

from copilot.agent.events import Answer
from copilot.backends.local_tracker import LocalTracker
from copilot.backends.sources import Sources
from copilot.cli.config import READ_KINDS, load_config
from copilot.cli.data import Data, open_config_sources
from copilot.cli.options import DataOptions, StoreOptions, WriteOptions
from copilot.cli.places import open_store
from copilot.cli.tickets_command import TicketOptions
from copilot.cli.workspace import Workspace, open_workspace
from copilot.clock import iso
from copilot.errors import UsageError
from copilot.records import Evidence, Json
from copilot.store import audit
from copilot.store.ledger import Entry, Ledger
from copilot.store.sessions import new_id
from copilot.terminal import screen
from copilot.terminal.answers import body, citation, cited, ticket_line
from copilot.terminal.interrupts import interruptible, run
from copilot.terminal.text import inert, one_line, write, write_json
from copilot.tools.outcomes import age, place
from copilot.tools.repeats import visible_fields

TOOL = "create_incident_ticket"
_EXIT_CODES = {"failed": 1, "awaiting_approval": 3, "unknown": 3}


def ticket_args(ticket: TicketOptions, answer: Answer | None = None) -> Json:
    """An answer, if there is one, supplies what was not typed."""
    lead = (
        one_line(re.sub(r"[*`#]|\s*\[E\d[^]]*]", "", answer.text.split("\n")[0])) if answer else ""
    )
    summary = "\n\n".join([*body(answer), *map(citation, cited(answer))])[:10_000] if answer else ""
    title = ticket.title or " ".join(ticket.words or ()) or shorten(lead, 100, placeholder="…")
    if not title.strip():
        raise UsageError('a ticket needs a title, as in: "api: 12% of requests fail"')
    return {
        "title": title,
        "severity": ticket.severity,
        "summary": ticket.summary or summary or title,
        "idempotency_key": new_id(),
    }


def list_all(*, as_json: bool) -> int:
    with closing(open_store()) as store:
        entries = Ledger(store).since()
    if as_json:
        write_json([_public(entry) for entry in entries])
        return 0
    rows = [(e.id, e.state, e.severity, age(e.at), _described(e)) for e in entries]
    listing = screen.table(["ID", "STATE", "SEV", "WHEN", "TITLE"], rows)
    screen.show([listing if rows else "No tickets."])
    return 0


def show(name: str, *, as_json: bool) -> int:
    with closing(open_store()) as store:
        entry = Ledger(store).get(name)
    facts = {
        **_public(entry),
        "asked_by": entry.asked_by,
        "approved_by": entry.approved_by,
        "session": entry.session,
        "error": entry.error,
        "warnings": list(entry.warnings),
        **visible_fields(entry.args),
    }
    if as_json:
        write_json(facts)
    else:
        facts.update(destination=place(entry), warnings="\n".join(entry.warnings))
        lines = (f"{key}: {value}".replace("\n", "\n  ") for key, value in facts.items() if value)
        write(inert("\n".join(lines)))
    return 0


def new(ticket: TicketOptions, options: DataOptions, writes: WriteOptions, *, as_json: bool) -> int:
    args = ticket_args(ticket)

    async def call(workspace: Workspace) -> Evidence:
        return await workspace.executor.execute_by_hand(TOOL, args, workspace.user)

    sources = Sources(demo=True) if options.demo else None
    return run(_write, call, options, writes, sources, as_json)


def approve(name: str, options: DataOptions, writes: WriteOptions, *, as_json: bool) -> int:
    with closing(open_store()) as store:
        entry = Ledger(store).get(name)
    if entry.state == "discarded":
        raise UsageError(f"{entry.id} was discarded; file a new one with `copilot tickets new`")

    async def call(workspace: Workspace) -> Evidence:
        return await workspace.executor.resume(entry, workspace.user)

    sources = Sources(demo=entry.demo) if entry.destination == LocalTracker.LABEL else None
    return run(_write, call, options, writes, sources, as_json)


def discard(name: str, options: StoreOptions, writes: WriteOptions, *, as_json: bool) -> int:
    async def work() -> int:
        async with open_workspace(load_config(options.config), Data(Sources()), writes) as space:
            if refusal := space.executor.refusal(TOOL, space.user):
                raise UsageError(refusal)
            entry = Ledger(space.store).discard(name)
            row = audit.Entry(space.user.name, entry.session, "", entry.tool, entry.args)
            row.decision, row.outcome = "discarded", "ok"
            space.executor.record(row)
        write_json(_public(entry)) if as_json else write(f"Discarded {entry.id}.")
        return 0

    return run(work)


async def _write(
    call: Callable[[Workspace], Awaitable[Evidence]],
    options: DataOptions,
    writes: WriteOptions,
    sources: Sources | None,
    as_json: bool,
) -> int:
    """Without `sources`, the ticket goes to the configured tracker."""
    config = load_config(options.config)
    sources = sources or open_config_sources(config, None, *READ_KINDS)
    async with open_workspace(config, Data(sources), writes) as workspace:
        with interruptible() as scope:
            evidence = await call(workspace)
            if not workspace.executor.tickets:
                raise UsageError(evidence.headline)
    for outcome in workspace.executor.tickets:
        write_json(asdict(outcome)) if as_json else write(one_line(ticket_line(outcome)))
        if not scope.cancel_called:
            return _EXIT_CODES.get(outcome.status, 0)
    return 130


def _public(entry: Entry) -> Json:
    names = ("id", "state", "title", "severity", "tracker_id", "url", "destination", "demo")
    time = iso(datetime.fromtimestamp(entry.at, UTC))
    return {**{name: getattr(entry, name) for name in names}, "time": time}


def _described(entry: Entry) -> str:
    return " ".join(filter(None, ["[demo]" if entry.demo else "", entry.title, entry.url]))
