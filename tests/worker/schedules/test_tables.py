"""Schedules that read and write the tables of a real PostgreSQL."""

from contextlib import ExitStack
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from svmq.store.db.tables import Run
from svmq.worker.schedules.turn import REST_AFTER_OUTAGE_SECONDS
from tests.support.data import loans
from tests.support.nights import Night
from tests.support.site import wait_for_log
from tests.support.waiting import wait_for
from tests.support.warehouse import Warehouse

# Here it is about noon, so that no test meets midnight.
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"


@pytest.fixture(scope="module")
def warehouse(postgres):
    return Warehouse(postgres.new_database())


@pytest.fixture(scope="module")
def scheduler(service, warehouse):
    process = service.start("scheduler", connection_dw=warehouse.url)
    wait_for_log(process, "scheduler_ready")
    yield process
    process.terminate()


@pytest.fixture
def dw(warehouse, night, monkeypatch):
    """It holds only a book, which the schedule reads. Its scores go to a table."""
    monkeypatch.setenv("SVMQ_CONNECTION_DW", warehouse.url)
    warehouse.run("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    warehouse.put("book", loans(300, seed=1))
    night.input, night.output = "sql://dw/book", "sql://dw/scores"
    return warehouse


def load(dw, frame):
    frame.to_sql("book", dw.engine, index=False, if_exists="append")


def rows_by_job(dw):
    return dw.frame("SELECT job FROM scores").job.value_counts().to_dict()


def start(night):
    return night.client.schedules.run(night.name)["id"]


def test_a_day_is_in_the_table_once_however_it_is_caught_up_and_run_again(night, dw, client, service):
    night.add(timezone=ZONE, deadline_minutes=0.001)
    yesterday = night.run(None, "published")
    night.pass_a_day(service.store())
    dw.run("DELETE FROM book")
    missed = night.run(None, "missed")
    load(dw, loans(300, seed=2))

    caught_up = night.run(None, "published")
    rerun = night.run(None, "published", again=missed["id"])

    assert caught_up["id"] == missed["id"]
    assert rows_by_job(dw) == {yesterday["job_id"]: 300, rerun["job_id"]: 300}
    assert len(client.jobs.get(caught_up["job_id"]).to_frame()) == 300
    held = night.run(None, "held")
    dw.put("book", loans(310, seed=3))
    by_hand = night.run(None, "published")
    assert client.jobs.get(held["job_id"]).release("Late").delivery["state"] == "superseded"
    assert rows_by_job(dw) == {yesterday["job_id"]: 300, by_hand["job_id"]: 310}
    assert dw.frame("SELECT max(as_of) AS day FROM scores").day[0] == datetime.now(ZoneInfo(ZONE)).date()


def test_a_day_with_several_slots_keeps_the_rows_of_each(night, dw, client):
    night.add(cron="0 1,23 * * *", timezone=ZONE)
    first = night.run(None, "published")
    dw.put("book", loans(300, seed=2))

    second = night.run(None, "published")

    assert rows_by_job(dw) == {first["job_id"]: 300, second["job_id"]: 300}


def test_a_schedule_that_becomes_daily_leaves_the_days_earlier_batches_alone(night, dw, client):
    night.add(cron="0 1,23 * * *", timezone=ZONE)
    batch = night.run(None, "published")
    client.schedules.edit(night.name, cron="0 23 * * *")
    dw.put("book", loans(300, seed=2))

    daily = night.run(None, "published")

    assert rows_by_job(dw) == {batch["job_id"]: 300, daily["job_id"]: 300}


def test_a_table_settles_before_it_is_taken_and_is_watched_afterwards(night, dw):
    dw.run("CREATE VIEW stamped AS SELECT *, now() AS read_at FROM book")
    night.add(input="sql://dw", query="SELECT * FROM stamped", settle_seconds=2)
    run_id = start(night)
    night.wait_until(run_id, error="may still be growing")

    load(dw, loans(200, seed=2))

    run = night.wait_until(run_id, state="published")
    assert rows_by_job(dw) == {run["job_id"]: 500}
    dw.run("UPDATE book SET income = 1 WHERE id = 'L1-000007'")
    assert night.only_alert()["event"] == "changed"


def test_a_marker_counts_only_once_it_has_been_written_anew(night, dw, service):
    dw.run("CREATE TABLE done AS SELECT current_date - 2 AS day")
    night.add(marker="sql://dw/done", settle_seconds=5, timezone=ZONE)

    for seed, day in ((2, "current_date - 3"), (3, "now()")):
        run = night.wait_until(start(night), state="waiting", error="is stale")
        dw.put("book", loans(300, seed=seed))
        dw.run(f"UPDATE done SET day = {day}")
        night.wait_until(run["id"], state="published")
        night.pass_a_day(service.store())


def test_a_load_that_ran_twice_is_held_and_a_book_of_customers_is_not(night, dw):
    customers = loans(300, seed=2).assign(id=[f"C{at // 3}" for at in range(300)])
    night.add()
    dw.put("book", customers)
    night.run(None, "published")

    dw.put("book", pd.concat([customers.assign(load=at) for at in (1, 2)]))

    assert "6 rows for each, where the last run had 3" in night.run(None, "held")["error"]


def test_schedules_that_wait_on_a_locked_table_miss_their_deadline_and_delay_no_other(
    night, dw, client, tmp_path
):
    dw.run("CREATE TABLE free AS SELECT * FROM book")
    blocked = [Night(client, f"{night.name}-{at}", tmp_path, night.receiver) for at in range(5)]
    night.add(input="sql://dw/free")
    with ExitStack() as stack:
        for each in blocked:
            each.add(input="sql://dw/book", output="sql://dw/scores", deadline_minutes=0.001)
            stack.callback(client.schedules.remove, each.name)
        stack.enter_context(dw.connected()).exec_driver_sql("LOCK book")
        for each in blocked:
            start(each)

        night.run(None, "published")

        wait_for(lambda: len(night.receiver.alerts) == len(blocked), "an alert from each")
    assert {(alert["event"], "holds a lock" in alert["cause"]) for alert in night.receiver.alerts} == {
        ("missed", True)
    }


def test_a_query_that_timed_out_rests_and_its_message_stays_private(night, dw, service):
    body = "BEGIN RAISE 'Miller 4711' USING ERRCODE = 'query_canceled'; END"
    dw.run(f"CREATE FUNCTION slow() RETURNS int AS $${body}$$ LANGUAGE plpgsql")
    night.add(input="sql://dw", query="SELECT slow()")
    asked_at = datetime.now(UTC).timestamp()

    run = night.wait_until(start(night), error="timed out")

    assert ("4711" in run["error"], "4711" in run["detail"]) == (False, True)
    with service.store().database.read() as session:
        assert session.get_one(Run, run["id"]).not_before >= asked_at + REST_AFTER_OUTAGE_SECONDS


def test_a_query_that_outlasts_the_deadline_is_alerted_while_it_runs(night, dw):
    night.add(input="sql://dw", query="SELECT pg_sleep(120)", deadline_minutes=0.001)
    run_id = start(night)

    alert = night.only_alert()

    assert (alert["event"], "is still being read" in alert["cause"]) == ("missed", True)
    sleeping = "wait_event = 'PgSleep' AND datname = current_database()"
    dw.run(f"SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE {sleeping}")
    night.wait_until(run_id, state="missed")
