"""The SQLite file: private to the user, versioned, and opened on first use."""

import sqlite3
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from copilot.errors import StoreError

# Entry N takes the format from N to N+1. A released entry never changes.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE tickets (
            number INTEGER PRIMARY KEY AUTOINCREMENT, state TEXT NOT NULL, tool TEXT NOT NULL,
            destination TEXT NOT NULL, demo INTEGER NOT NULL, title TEXT NOT NULL,
            severity TEXT NOT NULL, args TEXT NOT NULL, warnings TEXT NOT NULL,
            session TEXT NOT NULL, incident TEXT, marker TEXT NOT NULL UNIQUE,
            asked_by TEXT NOT NULL, approved_by TEXT, proposed_at REAL NOT NULL, drafted_at REAL,
            sent_at REAL, sender INTEGER, tracker_id TEXT, url TEXT,
            closed INTEGER NOT NULL DEFAULT 0, error TEXT)""",
        """CREATE TABLE ticket_keys (
            key TEXT NOT NULL, ticket INTEGER NOT NULL REFERENCES tickets ON DELETE CASCADE,
            content TEXT NOT NULL, PRIMARY KEY (key, ticket, content))""",
        """CREATE TABLE local_tickets (
            marker TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, title TEXT NOT NULL,
            severity TEXT NOT NULL, summary TEXT NOT NULL, asked_by TEXT NOT NULL,
            approved_by TEXT NOT NULL, created_at REAL NOT NULL)""",
        """CREATE TABLE audit (
            number INTEGER PRIMARY KEY, at REAL NOT NULL, user TEXT NOT NULL,
            session TEXT NOT NULL, evidence TEXT NOT NULL, tool TEXT NOT NULL, args TEXT NOT NULL,
            decision TEXT NOT NULL, approved_by TEXT, seconds REAL NOT NULL,
            retries INTEGER NOT NULL, outcome TEXT NOT NULL)""",
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY, revision INTEGER NOT NULL, started_at REAL NOT NULL,
            updated_at REAL NOT NULL, terminal INTEGER NOT NULL, demo INTEGER NOT NULL,
            title TEXT NOT NULL, questions INTEGER NOT NULL, state TEXT NOT NULL)""",
        "CREATE INDEX sessions_by_time ON sessions (updated_at)",
    ),
)
LEDGER_WAIT_SECONDS = 5.0
RECORD_WAIT_SECONDS = 1.0


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._troubled = False

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._faults():
            yield self._connect(self._patience())

    @contextmanager
    def writing(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. A `durable` one waits longer for the lock and survives a power cut."""
        with self._faults():
            connection = self._connect(LEDGER_WAIT_SECONDS if durable else self._patience())
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
            self._troubled = False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _patience(self) -> float:
        # An answer must not wait for a locked store once for every row.
        return 0 if self._troubled else RECORD_WAIT_SECONDS

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._troubled = True
            raise StoreError(f"cannot use the store {self.path}: {error}{_fix(error)}") from None

    def _connect(self, wait: float) -> sqlite3.Connection:
        if self._connection is None:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)  # SQLite gives its side files the same mode
            connection = sqlite3.connect(
                self.path, timeout=wait, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, connection.close)
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA secure_delete = ON")
            self._migrate(connection, wait)
            self._connection = connection
        self._connection.execute(f"PRAGMA busy_timeout = {int(wait * 1000)}")
        return self._connection

    def _migrate(self, connection: sqlite3.Connection, wait: float) -> None:
        if self._version(connection) == len(MIGRATIONS):
            return
        # Changing the journal does not wait for another process that is doing the same.
        deadline = time.monotonic() + wait
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.02)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for migration in MIGRATIONS[self._version(connection) :]:
                for statement in migration:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise StoreError(
                f"the store {self.path} has format {version}, from a newer version; "
                "upgrade incident-copilot"
            )
        return version


def _fix(error: Exception) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return "; move the file aside to start a new one"
    return "; another process holds it" if code == sqlite3.SQLITE_BUSY else ""
