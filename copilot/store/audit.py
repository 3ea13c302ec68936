"""The audit log: one row for every call, allowed or not."""

import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from copilot.clock import iso
from copilot.records import Json, to_json
from copilot.store.database import Store


@dataclass
class Entry:
    """Filled in as a call goes through the executor. `args` are already redacted."""

    user: str
    session: str
    evidence: str
    tool: str
    args: Json
    at: float = field(default_factory=time.time)
    decision: str = "allowed"
    approved_by: str | None = None
    seconds: float = 0.0
    retries: int = 0
    outcome: str = "cancelled"


def record(store: Store, entry: Entry) -> None:
    row = {**vars(entry), "args": to_json(entry.args)}
    with store.writing() as database:
        database.execute(
            f"INSERT INTO audit ({', '.join(row)}) VALUES (:{', :'.join(row)})",
            row,
        )


def recent(store: Store, limit: int, session: str | None = None) -> list[Json]:
    """The last rows, oldest first."""
    with store.reading() as database:
        rows = database.execute(
            "SELECT * FROM audit WHERE :session IS NULL OR session = :session "
            "ORDER BY number DESC LIMIT :limit",
            {"session": session, "limit": limit},
        ).fetchall()
    return [
        {**row, "at": iso(datetime.fromtimestamp(row["at"], UTC)), "args": json.loads(row["args"])}
        for row in reversed(rows)
    ]


def statistics(store: Store, session: str | None = None) -> list[Json]:
    with store.reading() as database:
        rows = database.execute(
            """SELECT tool, count(*) AS calls, sum(outcome IN ('error', 'timeout')) AS errors,
                sum(retries) AS retries, sum(outcome = 'timeout') AS timeouts,
                round(avg(seconds), 3) AS mean_seconds
            FROM audit WHERE :session IS NULL OR session = :session GROUP BY tool ORDER BY tool""",
            {"session": session},
        )
        return [dict(row) for row in rows]
