import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import event, text

from svmq.host.settings import Settings
from svmq.store.db.database import Database, DatabaseOutageError


@pytest.fixture
def database(tmp_path):
    database = Database(Settings(home=tmp_path))
    with database.write() as session:
        session.execute(text("CREATE TABLE notes (note TEXT)"))
    yield database
    database.engine.dispose()


def add_a_note(database):
    with database.write() as session:
        session.execute(text("INSERT INTO notes VALUES ('kept')"))


def test_a_write_is_flushed_before_it_returns_and_holds_no_lock_meanwhile(database, monkeypatch):
    flushed = []

    def fsync(descriptor):
        with closing(sqlite3.connect(database.file, timeout=0)) as other:
            other.execute("BEGIN IMMEDIATE")
            notes = other.execute("SELECT note FROM notes").fetchall()
        flushed.append((os.path.samestat(os.fstat(descriptor), Path(f"{database.file}-wal").stat()), notes))

    monkeypatch.setattr(os, "fsync", fsync)
    add_a_note(database)

    assert flushed == [(True, [("kept",)])]


def test_a_write_that_cannot_be_flushed_is_an_outage(database, monkeypatch):
    def fsync(_):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "fsync", fsync)

    with pytest.raises(DatabaseOutageError, match="Input/output error"):
        add_a_note(database)


def test_a_writer_waits_patiently_once_its_quick_tries_have_failed(database):
    patience = []
    with closing(sqlite3.connect(database.file)) as other:
        other.execute("BEGIN IMMEDIATE")

        @event.listens_for(database.engine, "before_cursor_execute")
        def let_go(_connection, cursor, statement, *_):
            if statement == "BEGIN IMMEDIATE":
                patience.extend(cursor.execute("PRAGMA busy_timeout").fetchone())
                other.rollback()

        add_a_note(database)

        assert (patience, other.execute("SELECT note FROM notes").fetchall()) == ([30_000], [("kept",)])
