"""What `sessions`, `export` and `audit` do."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from copilot.cli.places import open_store
from copilot.errors import UsageError
from copilot.store import audit, sessions
from copilot.store.database import Store
from copilot.terminal.answers import describe_call
from copilot.terminal.text import say, write, write_json


def list_sessions(limit: int | None, *, as_json: bool) -> int:
    with closing(open_store()) as store:
        found = sessions.recent(store, limit + 1 if limit else -1)
    if as_json:
        write_json(found[:limit])
    else:
        rows = [
            (s["id"], s["updated_at"], s["questions"], "[demo] " * s["demo"] + s["title"])
            for s in found[:limit]
        ]
        _show(["ID", "LAST USED", "ASKED", "FIRST QUESTION"], rows, "No sessions.")
    if limit and len(found) > limit:
        say(f"These are the latest {limit}; --all lists the rest.")
    return 0


def delete_sessions(names: list[str] | None) -> int:
    with closing(open_store()) as store:
        chosen = [sessions.resolve(store, name) for name in names] if names else [None]
        count = sum(sessions.delete(store, name) for name in chosen)
    write(f"Deleted {count} session{'s' * (count != 1)}. Tickets and audit rows are kept.")
    return 0


def export(name: str | None, output: Path | None) -> int:
    with closing(open_store()) as store:
        write_postmortem(store, sessions.load(store, name), output)
    return 0


def write_postmortem(store: Store, session: sessions.Session, output: Path | None) -> None:
    from copilot.agent.history import read_session
    from copilot.store.ledger import Ledger
    from copilot.terminal.postmortem import postmortem

    if session.state is None:
        raise UsageError("there is nothing to export yet; ask a question first")
    answers, evidence = read_session(session.state["conversation"])
    named = {ticket.ticket_id for answer in answers for ticket in answer.tickets}
    tickets = [
        entry
        for entry in reversed(Ledger(store).since())
        if entry.state != "discarded"
        and (entry.session == session.id or (entry.tracker_id or entry.id) in named)
    ]
    text = postmortem(session.id, answers, evidence, tickets, demo=session.demo)
    if output is None:
        write(text)
        return
    try:
        with open(output, "x", encoding="utf-8", opener=_private) as file:
            file.write(text + "\n")
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}; name another file") from None
    say(f"Wrote {output}.")


def show_audit(session: str | None, limit: int, *, stats: bool, as_json: bool) -> int:
    with closing(open_store()) as store:
        found = audit.statistics(store, session) if stats else audit.recent(store, limit, session)
    if as_json:
        write_json(found)
    elif stats:
        headers = ["TOOL", "CALLS", "ERRORS", "RETRIES", "TIMEOUTS", "MEAN S"]
        _show(headers, [tuple(row.values()) for row in found], "No calls.")
    else:
        rows = [
            (
                row["at"],
                row["user"],
                row["decision"] + (f" by {row['approved_by']}" if row["approved_by"] else ""),
                row["outcome"],
                f"{row['seconds']:.2f}",
                describe_call(row["tool"], row["args"]),
            )
            for row in found
        ]
        _show(["TIME", "USER", "DECISION", "OUTCOME", "SECONDS", "CALL"], rows, "No calls.")
    if not stats and len(found) == limit:
        say(f"These are the latest {limit}; --limit shows more.")
    return 0


def _show(headers: list[str], rows: Sequence[Sequence[object]], empty: str) -> None:
    from copilot.terminal import screen

    screen.show([screen.table(headers, rows) if rows else empty])


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
