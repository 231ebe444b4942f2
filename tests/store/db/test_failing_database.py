"""However svmq's own database fails, a command says so in one sentence."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import text

from svmq.host.settings import DATABASE_FILE
from svmq.store.db.database import DatabaseFaultError
from svmq.store.db.tables import Job
from svmq.store.ledger import listings
from tests.support.data import loans, save
from tests.support.ledger import Ledger


@pytest.fixture
def database_file(site, migrated_sqlite):
    site.settings["home"].mkdir()
    return shutil.copy(migrated_sqlite, site.settings["home"] / DATABASE_FILE)


def overwrite_first_page(file, table=None):
    """Damage the first page of a table or, with none, that of the whole file."""
    with closing(sqlite3.connect(file)) as database:
        (size,) = database.execute("PRAGMA page_size").fetchone()
        found = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    with file.open("r+b") as opened:
        opened.seek((found[0] - 1) * size if table else 0)
        opened.write(b"x" * size)


@pytest.mark.parametrize("command", ["jobs list", "db upgrade", "scheduler"])
def test_a_damaged_file_is_named(site, database_file, command):
    overwrite_first_page(database_file)

    said = site.run(*command.split(), expect=6)

    assert (
        said.stdout + said.stderr == f"The database {database_file} is damaged: restore it from a backup.\n"
    )


def test_a_command_does_not_wait_for_ever_on_damage_that_only_its_worker_meets(site, database_file):
    overwrite_first_page(database_file, "heartbeats")
    file = save(loans(60), site.folder / "loans.csv")

    said = site.run("train", file, "--target", "outcome", "--name", "credit", expect=6)

    assert said.stderr.endswith("is damaged: restore it from a backup.\n")


@pytest.mark.parametrize("garbage", ["'{\"cut short'", "CAST(x'4dfc6c6c6572' AS TEXT)"])
def test_a_garbled_value_is_damage_and_is_not_quoted(site, database_file, garbage):
    ledger = Ledger(site.store())
    job = ledger.add_job()
    ledger.do(lambda session: session.execute(text(f"UPDATE jobs SET spec = {garbage}")))

    with pytest.raises(DatabaseFaultError, match=r"is damaged: restore it from a backup\.$"):
        ledger.do(lambda session: session.get(Job, job))


def test_a_lost_table_is_named(store):
    with store.database.write() as session:
        session.execute(text("ALTER TABLE jobs RENAME TO elsewhere"))

    with pytest.raises(DatabaseFaultError, match=r"cannot be used .*jobs"), store.database.read() as session:
        listings.list_jobs(session, 1)


@pytest.mark.parametrize(
    "broken", ["svmq.api.routes.catalogue.page_of_models", "svmq.cli.models._show_models"]
)
def test_an_unexpected_error_in_the_local_api_or_the_command_is_one_line(svmq, monkeypatch, broken):
    monkeypatch.setattr(broken, lambda *_: {}["Ann Smith"])

    (line,) = svmq("models", "list", expect=1).splitlines()

    assert line.startswith("svmq met an unexpected error in ")
    assert line.endswith(": KeyError.")


def test_a_server_that_refuses_to_name_its_timeline_as_aurora_does_stores_and_prunes(site, migrated_postgres):
    site.settings["database_url"] = migrated_postgres()
    with site.store().database.write() as session:
        session.execute(
            text(
                "CREATE OR REPLACE FUNCTION pg_catalog.pg_current_wal_lsn() RETURNS pg_lsn LANGUAGE plpgsql "
                "AS $$ BEGIN RAISE SQLSTATE '55000' USING MESSAGE = 'wal_level must be logical'; END $$"
            )
        )
    client = site.client()

    client.train(loans(60), "outcome", name="credit", kernel="linear", cv=0).wait()

    assert client.models.get("credit")["version"] == 1
    assert site.store().marks.other_databases() == []
    site.run("prune")
