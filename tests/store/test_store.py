import sqlite3
from contextlib import closing

import pytest

from copilot.errors import StoreError, UsageError
from copilot.store import database, sessions
from copilot.store.database import Store
from copilot.store.sessions import Session


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "state" / "store.db")


def saved(store, name, *, terminal=True):
    session = Session(name, False, terminal, {"n": name})
    sessions.save(store, session, name, 1)
    return session


def test_files_are_private(store):
    saved(store, "a")
    paths = [store.path.parent, *store.path.parent.iterdir()]
    assert {path.stat().st_mode & 0o077 for path in paths} == {0}


def test_a_newer_format_is_refused_and_left_alone(store):
    saved(store, "a")
    store.close()
    with closing(sqlite3.connect(store.path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = store.path.read_bytes()
    with pytest.raises(StoreError, match="newer version"):
        saved(store, "b")
    assert store.path.read_bytes() == before


def test_an_older_format_is_migrated_whole(store, monkeypatch):
    saved(store, "a")
    store.close()
    added = ("ALTER TABLE sessions ADD COLUMN extra TEXT",)
    monkeypatch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, added))
    assert sessions.load(store, "a").state == {"n": "a"}
    with store.reading() as connection:
        assert connection.execute("SELECT extra FROM sessions").fetchone()[0] is None


def test_two_processes_on_one_session_each_keep_their_turns(store):
    saved(store, "a")
    first, second = sessions.load(store, "a"), sessions.load(Store(store.path), "a")
    for session, text in ((first, "first"), (second, "second"), (first, "first again")):
        session.state = {"n": text}
        sessions.save(store, session, "title", 2)
    assert sessions.load(store, "a").state == {"n": "first again"}
    assert sessions.load(store, second.id).state == {"n": "second"}


def test_the_last_session_with_a_terminal_is_the_one_to_continue(store):
    saved(store, "person")
    saved(store, "cron", terminal=False)
    assert sessions.load(store, None, terminal_only=True).id == "person"
    assert sessions.load(store, None).id == "cron"


def test_an_ambiguous_or_empty_id_picks_nothing(store):
    saved(store, "ab1")
    saved(store, "ab2")
    for name in ("ab", "", "%"):
        with pytest.raises(UsageError):
            sessions.resolve(store, name)
