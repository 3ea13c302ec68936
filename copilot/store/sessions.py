"""Saved investigations. The store does not look inside their state."""

import json
import os
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from copilot.clock import iso
from copilot.errors import StoreError, UsageError
from copilot.records import Json, to_json
from copilot.store.database import Store


def new_id() -> str:
    return os.urandom(5).hex()


@dataclass
class Session:
    id: str
    demo: bool
    terminal: bool
    state: Json | None = None
    revision: int = 0


def save(store: Store, session: Session, title: str, questions: int) -> None:
    """If another process has saved or deleted the session since, go on under a new id."""
    row = {
        "id": session.id,
        "revision": session.revision,
        "now": time.time(),
        "terminal": session.terminal,
        "demo": session.demo,
        "title": title,
        "questions": questions,
        "state": to_json(session.state),
    }
    with store.writing() as database:
        updated = database.execute(
            """UPDATE sessions SET revision = revision + 1, updated_at = :now, title = :title,
                terminal = terminal OR :terminal, questions = :questions, state = :state
            WHERE id = :id AND revision = :revision""",
            row,
        ).rowcount
        name = new_id() if session.revision and not updated else session.id
        if not updated:
            database.execute(
                """INSERT INTO sessions VALUES
                (:id, :revision + 1, :now, :now, :terminal, :demo, :title, :questions, :state)""",
                {**row, "id": name},
            )
    session.id, session.revision = name, session.revision + 1


def resolve(store: Store, name: str | None, *, terminal_only: bool = False) -> str:
    """The id that begins with `name`, or else the latest."""
    prefix = (name or "").strip().lower()
    with store.reading() as database:
        found = database.execute(
            "SELECT id FROM sessions WHERE substr(id, 1, ?) = ? AND terminal >= ? "
            "ORDER BY updated_at DESC LIMIT 2",
            (len(prefix), prefix, terminal_only),
        ).fetchall()
    if not found or (name is not None and not prefix):
        missing = "no earlier session" if name is None else f"no session {name!r}"
        where = " that had a terminal" if terminal_only else ""
        raise UsageError(f"there is {missing}{where}; `copilot sessions` lists them")
    if prefix and len(found) > 1:
        raise UsageError(f"several sessions begin with {name!r}; give more of the id")
    return str(found[0]["id"])


def load(store: Store, name: str | None, *, terminal_only: bool = False) -> Session:
    name = resolve(store, name, terminal_only=terminal_only)
    with store.reading() as database:
        row = database.execute("SELECT * FROM sessions WHERE id = ?", (name,)).fetchone()
    try:
        state = json.loads(row["state"])
    except ValueError:
        raise StoreError(f"session {row['id']} is damaged; start a new one") from None
    return Session(row["id"], bool(row["demo"]), bool(row["terminal"]), state, row["revision"])


def recent(store: Store, limit: int) -> list[Json]:
    """Newest first, without their state."""
    with store.reading() as database:
        rows = database.execute(
            "SELECT id, updated_at, questions, demo, title FROM sessions "
            "ORDER BY updated_at DESC LIMIT ?",
            (limit,),
        ).fetchall()
    return [
        {
            **row,
            "updated_at": iso(datetime.fromtimestamp(row["updated_at"], UTC)),
            "demo": bool(row["demo"]),
        }
        for row in rows
    ]


def delete(store: Store, name: str | None) -> int:
    """One session by its whole id, or all of them. Returns how many."""
    with store.writing() as database:
        return database.execute(
            "DELETE FROM sessions WHERE :id IS NULL OR id = :id", {"id": name}
        ).rowcount
