"""The ticket ledger. Its transactions are what makes a ticket go out at most once.

A proposal is saved as a draft before anyone is asked, so a crash after the yes cannot lose it.
All times here are real, whatever clock the data is read by.
"""

import json
import os
import sqlite3
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from copilot.errors import ToolError, UsageError
from copilot.records import FiledTicket, Json, to_json
from copilot.store.database import Store

State = Literal["draft", "sending", "created", "failed", "unknown", "discarded"]
HOURLY_LIMIT = 10
SAME_TITLE_SECONDS = 24 * 3600
SEND_SECONDS = 30


@dataclass(frozen=True)
class Key:
    """One way to recognise a repeat. `content`, if given, is what the key was used for."""

    name: str
    content: str = ""


@dataclass(frozen=True)
class Proposal:
    tool: str
    destination: str
    demo: bool
    title: str
    severity: str
    args: Json
    warnings: Sequence[str]
    session: str
    incident: str | None
    """Digests of the keys that name the incident, with spaces between."""
    asked_by: str


@dataclass(frozen=True)
class Entry(Proposal):
    number: int
    state: State
    marker: str
    approved_by: str | None
    proposed_at: float
    drafted_at: float | None
    """Set once a draft is left for later, as opposed to being held during a prompt."""
    sent_at: float | None
    sender: int | None
    tracker_id: str | None
    url: str | None
    closed: bool
    error: str | None

    @property
    def id(self) -> str:
        return f"T-{self.number}"

    @property
    def at(self) -> float:
        return self.sent_at or self.proposed_at


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: set[int] = set()
        """The drafts that this ledger made for a prompt."""

    def get(self, name: str) -> Entry:
        """By ledger id, with or without its prefix, or by the tracker's id."""
        typed = name.strip().encode(errors="replace").decode()
        number = typed.upper().removeprefix("T-")
        with self._store.reading() as database:
            ours = _select(database, "number = ?", number)
            theirs = _select(database, "tracker_id = ? COLLATE NOCASE", typed.lstrip("#"))
        found = {e.id: e for e in (ours if ours and number != typed else [*ours, *theirs])}
        if len(found) > 1:
            raise UsageError(f"{name!r} may be {' or '.join(found)}; give one of those")
        if not found:
            raise UsageError(f"there is no ticket {name!r}; `copilot tickets list` shows them")
        return found.popitem()[1]

    def since(self, moment: float = 0) -> list[Entry]:
        """Newest first."""
        with self._store.reading() as database:
            return _select(database, "coalesce(sent_at, proposed_at) >= ?", moment)[::-1]

    def hold(
        self, proposal: Proposal, keys: Sequence[Key], overridden: Collection[int] = ()
    ) -> Entry:
        """The ticket or draft that this repeats, or else a new draft."""
        with self._store.writing(durable=True) as database:
            if (entry := _repeat(database, proposal, keys, overridden)) is None:
                entry = _insert(database, proposal)
                self._held.add(entry.number)
            _add_keys(database, entry, keys)  # it now answers to a repeat's keys too
            return entry

    def reword(self, draft: Entry, edited: Proposal, keys: Sequence[Key]) -> None:
        with self._store.writing(durable=True) as database:
            if _select(database, "number = ? AND state = 'draft'", draft.number):
                _add_keys(database, _update(database, draft, **_wording(edited)), keys)

    def repeat(self, entry: Entry, keys: Sequence[Key]) -> Entry | None:
        """Another ticket that this entry repeats."""
        with self._store.reading() as database:
            return _repeat(database, entry, keys, {entry.number})

    def keep(self, draft: Entry) -> bool:
        """Leave a held draft for later. False if another process has meanwhile settled it."""
        with self._store.writing(durable=True) as database:
            current = _select(database, "number = ? AND state = 'draft'", draft.number)
            if current and current[0].drafted_at is None:
                _check_limit(database, "drafts", "drafted_at > ?")
                _update(database, draft, drafted_at=time.time())
            return bool(current)

    def release(self, draft: Entry) -> None:
        """Forget a draft that was only held for a prompt."""
        if draft.number not in self._held:
            return
        with self._store.writing(durable=True) as database:
            database.execute(
                "DELETE FROM tickets WHERE number = ? AND state = 'draft' AND drafted_at IS NULL",
                (draft.number,),
            )

    def check_limit(self) -> None:
        with self._store.reading() as database:
            _check_ticket_limit(database)

    def claim(
        self,
        held: Entry,
        approved: Proposal,
        keys: Sequence[Key],
        approver: str,
        overridden: Collection[int] = (),
    ) -> tuple[Entry, bool]:
        """After the yes: the entry to send and True, or the one that got there first and False."""
        with self._store.writing(durable=True) as database:
            entry = next(iter(_select(database, "number = ?", held.number)), None)
            # Of two people who order the same resend, the second finds a newer attempt.
            retried = entry is not None and entry.sent_at != held.sent_at
            if entry and (entry.state == "created" or (retried and entry.state != "failed")):
                return entry, False
            first = _repeat(database, approved, keys, {held.number, *overridden})
            if first and first.state != "draft":
                return first, False
            _check_ticket_limit(database, held.number)
            entry = entry or first or _insert(database, approved)
            _add_keys(database, entry, keys)
            return _update(
                database,
                entry,
                state="sending",
                **_wording(approved),
                approved_by=approver,
                sent_at=time.time(),
                sender=os.getpid(),
                error=None,
            ), True

    def created(self, entry: Entry, filed: FiledTicket) -> Entry:
        with self._store.writing(durable=True) as database:
            fields = {"tracker_id": filed.id, "url": filed.url, "closed": not filed.is_open}
            return _update(database, entry, state="created", error=None, **fields)

    def not_created(self, entry: Entry, state: State, error: str) -> None:
        with self._store.writing(durable=True) as database:
            if _select(database, "number = ? AND state = 'sending'", entry.number):
                _update(database, entry, state=state, error=error)

    def discard(self, name: str) -> Entry:
        number = self.get(name).number
        with self._store.writing(durable=True) as database:
            for entry in _select(database, "number = ?", number):
                if entry.state not in ("created", "sending"):
                    return _update(database, entry, state="discarded")
        raise UsageError(f"{name} has been sent, so it cannot be discarded")


def _select(database: sqlite3.Connection, where: str, *values: object) -> list[Entry]:
    rows = database.execute(f"SELECT * FROM tickets WHERE {where} ORDER BY number", values)
    return [_entry(row) for row in rows]


def _entry(row: sqlite3.Row) -> Entry:
    fields = {**row, "demo": bool(row["demo"]), "closed": bool(row["closed"])}
    fields.update(args=json.loads(row["args"]), warnings=json.loads(row["warnings"]))
    if row["state"] == "sending" and not _still_sending(row["sender"], row["sent_at"]):
        fields.update(state="unknown", error="the process ended while sending")
    return Entry(**fields)


def _still_sending(process: int, since: float) -> bool:
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return time.time() - since < 2 * SEND_SECONDS  # process ids are reused


def _repeat(
    database: sqlite3.Connection, proposal: Proposal, keys: Sequence[Key], but: Collection[int]
) -> Entry | None:
    found: list[Entry] = []
    for key in keys:
        oldest = time.time() - SAME_TITLE_SECONDS if key.name.startswith("title:") else 0
        entries = _select(
            database,
            """number IN (SELECT ticket FROM ticket_keys WHERE key = ?) AND tool = ?
            AND destination = ? AND demo = ? AND state NOT IN ('failed', 'discarded')
            AND NOT closed AND coalesce(sent_at, proposed_at) >= ?""",
            key.name,
            proposal.tool,
            proposal.destination,
            proposal.demo,
            oldest,
        )
        for entry in (entry for entry in entries if entry.number not in but):
            _check_content(database, entry, key, keys)
            found.append(entry)
    return min(found, key=lambda entry: (entry.state == "draft", entry.number), default=None)


def _check_content(
    database: sqlite3.Connection, entry: Entry, key: Key, keys: Sequence[Key]
) -> None:
    rows = database.execute(
        "SELECT content FROM ticket_keys WHERE key = ? AND ticket = ?", (key.name, entry.number)
    )
    if not {row["content"] for row in rows} & {k.content for k in keys if k.name == key.name}:
        raise ToolError(
            f"This idempotency_key was already used for {entry.tracker_id or entry.id} "
            f"({entry.title}), with other content. Use a new key only for another incident."
        )


def _insert(database: sqlite3.Connection, proposal: Proposal) -> Entry:
    row = {name: getattr(proposal, name) for name in Proposal.__annotations__}
    row.update(_wording(proposal), state="draft")
    row.update(marker=f"copilot-{os.urandom(12).hex()}", proposed_at=time.time())
    number = database.execute(
        f"INSERT INTO tickets ({', '.join(row)}) VALUES (:{', :'.join(row)})", row
    ).lastrowid
    return _select(database, "number = ?", number)[0]


def _wording(proposal: Proposal) -> Json:
    kept = {name: getattr(proposal, name) for name in ("title", "severity", "incident")}
    return {**kept, "args": to_json(proposal.args), "warnings": to_json(proposal.warnings)}


def _update(database: sqlite3.Connection, entry: Entry, **fields: object) -> Entry:
    assignments = ", ".join(f"{name} = :{name}" for name in fields)
    database.execute(
        f"UPDATE tickets SET {assignments} WHERE number = :number",
        {**fields, "number": entry.number},
    )
    return _select(database, "number = ?", entry.number)[0]


def _add_keys(database: sqlite3.Connection, entry: Entry, keys: Sequence[Key]) -> None:
    database.executemany(
        "INSERT OR IGNORE INTO ticket_keys VALUES (?, ?, ?)",
        [(key.name, entry.number, key.content) for key in keys],
    )


def _check_ticket_limit(database: sqlite3.Connection, but: int = 0) -> None:
    _check_limit(database, "tickets", f"sent_at > ? AND state != 'failed' AND number != {but:d}")


def _check_limit(database: sqlite3.Connection, what: str, where: str) -> None:
    if len(_select(database, where, time.time() - 3600)) >= HOURLY_LIMIT:
        raise ToolError(f"The limit of {HOURLY_LIMIT} {what} an hour is reached. Do not retry.")
