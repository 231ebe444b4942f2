"""PostgreSQL as others run it: behind a pooler, with a standby, and in other encodings."""

import psycopg
import pytest
from sqlalchemy import exc, literal_column, text

from svmq.core.errors import UsageError
from svmq.store.db.database import DatabaseOutageError
from svmq.store.db.postgresql import parse_url
from tests.support.data import blobs, loans
from tests.support.servers import PgBouncer, Postgres, Standby
from tests.support.site import Site, wait_for_log
from tests.support.waiting import wait_for

SETTINGS = {
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "jit": "off",
    "idle_in_transaction_session_timeout": "7500ms",
}


@pytest.fixture(scope="module")
def pooler(postgres):
    with PgBouncer(postgres) as server:
        yield server


def test_a_cluster_sets_itself_up_trains_and_scores_through_pgbouncer(site, postgres, pooler, redis_server):
    site.settings |= {"database_url": pooler.before(postgres.new_database()), "broker_url": redis_server.url}
    site.run("db", "upgrade")
    parts, client = [site.start("scheduler"), site.start_worker()], site.client(shard_rows=10)

    client.train(blobs(), "label", name="m", kernel="rbf", cv=2).wait(90)
    job = client.score("m", blobs()).wait(90)

    assert job.result["scored"] == 120
    assert {len(task["attempts"]) for task in job.tasks()} == {1}
    assert not any("database_unavailable" in part.log.read_text() for part in parts)


@pytest.mark.parametrize("pooled", [False, True])
def test_every_transaction_has_our_settings_and_a_poolers_other_clients_do_not(
    site, migrated_postgres, pooler, pooled
):
    url = migrated_postgres()
    site.settings["database_url"] = pooler.before(url) if pooled else url
    database = site.store().database

    for transaction in (database.read, database.write) * 4:
        with transaction() as session:
            assert {name: session.scalar(text(f"SHOW {name}")) for name in SETTINGS} == SETTINGS
    assert not database.holds(literal_column("current_setting('enable_seqscan')") == "on")
    with database.read() as session:
        assert (session.connection().connection.prepare_threshold is None) == pooled
    with psycopg.connect(pooler.before(url)) as other:
        assert other.execute("SHOW enable_seqscan").fetchone() == ("on",)


def test_a_read_only_database_is_an_outage_that_every_part_outlives(cluster, postgres, unruly_export):
    name, client = cluster.settings["database_url"].rpartition("/")[2], cluster.client()
    client.models.import_file(unruly_export)
    job, http = client.score("unruly", blobs()), cluster.http(cluster.start_api())
    cluster.settings["lease_seconds"] = 3
    scheduler = cluster.start("scheduler")
    wait_for_log(scheduler, "scheduler_ready")

    postgres.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
    cluster.start_worker(workers=1)

    wait_for_log(scheduler, "database_unavailable")
    assert "read-only" in cluster.run("keys", "create", "k", "--role", "read", expect=6).stderr
    assert http.get("/healthz").json()["database"] == "down"
    postgres.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    assert job.wait(90).result["scored"] == 120
    assert scheduler.poll() is None


@pytest.mark.server
def test_a_url_with_two_hosts_finds_the_primary_before_and_after_a_failover(tmp_path):
    def port_written_to():
        try:
            with database.write() as session:
                session.execute(text("DELETE FROM workers"))
                return int(session.scalar(text("SHOW port")))
        except DatabaseOutageError:
            return None

    with Postgres("-c", "fsync=off") as first, Standby(first) as second:
        url = f"postgresql://svmq@127.0.0.1:{second.port},127.0.0.1:{first.port}/postgres"
        with Site(tmp_path, database_url=url) as site:
            database = site.store().database
            assert port_written_to() == first.port
            with psycopg.connect(second.url("postgres"), autocommit=True) as standby:
                wait_for(lambda: standby.execute("SELECT to_regclass('workers')").fetchone()[0], "the copy")

            first.stop()
            assert port_written_to() is None
            second.execute("SELECT pg_promote()")

            assert wait_for(port_written_to, "the new primary") == second.port


@pytest.mark.parametrize(
    ("url", "hosts", "ports", "password"),
    [
        ("postgres://me:a,b@one:1,two/db?sslmode=require", "one,two", "1,5432", "a,b"),
        ("postgresql://[::1]:1,[::1]/db", "::1,::1", "1,5432", None),
        ("postgresql://me:a,b/c@one:1/db", None, None, "a,b/c"),
    ],
)
def test_hosts_are_told_from_the_rest_of_a_url(url, hosts, ports, password):
    parsed = parse_url(url)

    assert (parsed.query.get("host"), parsed.query.get("port")) == (hosts, ports)
    assert (parsed.password, parsed.database) == (password, "db")


@pytest.mark.parametrize("pooled", [False, True])
def test_an_sql_ascii_database_keeps_any_text(site, postgres, pooler, pooled):
    url = postgres.new_database("template0", "ENCODING SQL_ASCII LOCALE 'C'")
    client = site.client(database_url=pooler.before(url) if pooled else url, workers=1)
    frame = loans(100).replace({"bad": "zły"})

    client.train(frame, "outcome", name="m", id="id", positive="zły", kernel="linear", cv=0).wait(90)
    job = client.score("m", frame)

    assert set(job.wait(90).to_frame()["prediction"]) == {"zły", "good"}
    assert client.keys.create("k", "read")["name"] == "k"


def test_a_new_database_that_cannot_hold_every_name_is_refused(site, postgres):
    site.settings["database_url"] = postgres.new_database("template0", "ENCODING LATIN1 LOCALE 'C'")

    with pytest.raises(UsageError, match=r"LATIN1.*UTF8"):
        site.store()


@pytest.mark.parametrize("statement", ["SELEC 1", "SELECT nothing(1)", f"SELECT {'1,' * 2500}1"], ids=len)
def test_a_faulty_statement_is_never_an_outage(store, statement):
    with pytest.raises(exc.DBAPIError), store.database.write() as session:
        session.execute(text(statement))
