"""The values that /metrics reports."""

import math
import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from svmq.api.metrics import SETTLED_SECONDS, LedgerCollector
from svmq.core.errors import HeldError
from svmq.host.settings import Settings
from svmq.store.db.database import Database, Now, now
from svmq.store.db.tables import Attempt, Heartbeat, Run, Schedule, Task
from svmq.store.ledger import heartbeats, statistics
from svmq.store.ledger.outcomes import Done, Failed, HandedBack
from tests.support.data import loans
from tests.support.ledger import Ledger
from tests.support.servers import free_port

MANUAL = Path(__file__).parents[2] / "docs" / "monitoring.md"


class Scrape:
    def __init__(self, families):
        self.families = list(families)

    def __call__(self, name, **labels):
        samples = (sample for family in self.families for sample in family.samples)
        return next((s.value for s in samples if (s.name, s.labels) == (f"svmq_{name}", labels)), None)


def scrape(http):
    return Scrape(text_string_to_metric_families(http.get("/metrics").raise_for_status().text))


def collect(ledger):
    return Scrape(LedgerCollector(ledger.store.database).collect())


def change(ledger, statement):
    ledger.do(lambda session: session.execute(statement))


@pytest.fixture
def ledger(store):
    ledger = Ledger(store)
    ledger.add_worker(concurrency=1)
    return ledger


def test_queues_hold_the_tasks_that_could_run_now(ledger):
    ledger.add_job(tasks=4)
    ledger.add_worker("lost", concurrency=8, lease_seconds=-1)
    running = ledger.take()
    change(ledger, update(Task).filter_by(id=running.id + 1).values(not_before=Now() - 1000))
    change(ledger, update(Task).filter_by(id=running.id + 2).values(not_before=Now() + 1000))

    value = collect(ledger)

    assert [value("queue_depth", lane=lane) for lane in ("scoring", "training")] == [2, 0]
    assert 1000 <= value("queue_age_seconds", lane="scoring") < 2000
    assert value("queue_age_seconds", lane="training") == 0
    assert (value("tasks_running"), value("worker_slots"), value("database_up")) == (1, 1, 1)


def test_a_retry_is_an_attempt_that_follows_a_failure(ledger):
    ledger.add_job()
    for outcome in (HandedBack("Stopped."), *[Failed("Broke.")] * 4):
        ledger.skip_waiting()
        ledger.conclude(ledger.take(), outcome)

    value = collect(ledger)

    totals = ("task_seconds_count", "task_failures_total", "task_retries_total")
    assert [value(name, step="work") for name in totals] == [5, 4, 3]
    assert value("dead_letters") == 1


def test_durations_are_counted_once_however_often_and_late_they_are_read(ledger):
    ledger.add_job(tasks=4)
    for ago, seconds in (
        (10 * SETTLED_SECONDS, 0.0504),
        (2 * SETTLED_SECONDS, 2.0004),
        (0, 2.0004),
        (0, 500),
    ):
        ledger.conclude(task := ledger.take(), Done({}))
        times = {"ended_at": Attempt.ended_at - ago, "started_at": Attempt.ended_at - ago - seconds}
        change(ledger, update(Attempt).filter_by(task_id=task.id).values(times))
    collector = LedgerCollector(ledger.store.database)

    for value in (Scrape(collector.collect()), Scrape(collector.collect())):
        bounds = ("0.1", "1.0", "3.0", "120.0", "+Inf")
        assert [value("task_seconds_bucket", step="work", le=le) for le in bounds] == [1, 1, 3, 3, 4]
        assert value("task_seconds_sum", step="work") == 504.05
    assert ledger.do(statistics.tally, 0, 1e12).milliseconds["work"] == 504_050


def test_the_schedulers_silence_is_measured(ledger):
    assert collect(ledger)("scheduler_heartbeat_age_seconds") == math.inf

    ledger.do(heartbeats.beat, heartbeats.SCHEDULES)
    change(ledger, update(Heartbeat).values(at=Now() - 1000))

    assert 1000 <= collect(ledger)("scheduler_heartbeat_age_seconds") < 2000


def test_a_schedule_is_missed_until_a_later_run_is_delivered(ledger):
    moment, hour = ledger.do(now), 3600
    # Each run is a state and the hours left to its deadline, oldest first.
    cases = {
        "new": ([], 0),
        "waiting": ([("published", -24), ("waiting", 1)], 0),
        "overdue": ([("published", -24), ("running", -1)], 1),
        "held": ([("held", 1)], 1),
        "not-yet-mended": ([("missed", -24), ("waiting", 1)], 1),
        "mended": ([("failed", -24), ("published", 1)], 0),
        "unopened": ([], 1),
        "paused": ([("missed", -24)], None),
    }
    with ledger.store.database.write() as session:
        for name, (runs, _) in cases.items():
            due = moment + (-hour if name == "unopened" else hour)
            session.add(
                Schedule(
                    name=name,
                    spec={},
                    confined=False,
                    created_by="me",
                    next_slot=due,
                    paused=name == "paused",
                )
            )
            session.flush()
            session.add_all(
                Run(schedule=name, slot=slot, state=state, input="", output="", deadline=moment + left * hour)
                for slot, (state, left) in enumerate(runs)
            )

    value = collect(ledger)

    assert {name: value("schedule_missed", schedule=name) for name in cases} == {
        name: missed for name, (_, missed) in cases.items()
    }


def test_a_database_outage_is_a_metric_and_no_error(tmp_path):
    settings = Settings.load(home=tmp_path, database_url=f"postgresql://svmq@127.0.0.1:{free_port()}/svmq")

    value = Scrape(LedgerCollector(Database(settings)).collect())

    assert (value("database_up"), value("dead_letters")) == (0, None)


@pytest.fixture
def model(client, name):
    client.train(loans(300), "outcome", name=name, id="id", cv=2).wait()
    return name


def test_rows_are_counted_from_zero_and_stay_counted_when_a_held_job_is_cancelled(client, http, model):
    def rows():
        value = scrape(http)
        return [value(f"rows_{status}_total", model=model) for status in ("scored", "rejected")]

    assert rows() == [0, 0]
    book = loans(100, seed=1).astype({"income": object})
    book.loc[:19, "income"] = "oops"
    job = client.score(model, book, max_rejects=0.1)
    with pytest.raises(HeldError):
        job.wait()
    assert rows() == [80, 20]
    held = scrape(http)("jobs_held")

    job.cancel()

    assert (rows(), scrape(http)("jobs_held")) == ([80, 20], held - 1)


def test_drift_is_that_of_the_last_job_and_a_tiny_file_is_not_flagged(client, http, model):
    book = loans(500, seed=1)
    book["income"] *= 2
    drift = client.score(model, book).wait().result["drift"]

    value = scrape(http)
    for column, found in (drift["columns"] | {"(score)": drift["score"]}).items():
        figures = ("ks", "psi", "flagged")
        assert [value(f"drift_{figure}", model=model, column=column) for figure in figures] == [
            found[figure] for figure in figures
        ]
    assert [value("drift_flagged", model=model, column=column) for column in ("income", "debt")] == [1, 0]

    client.score(model, loans(3, seed=2)).wait()

    value = scrape(http)
    assert value("drift_ks", model=model, column="income") > 0.2
    assert value("drift_flagged", model=model, column="income") == 0


def test_predictions_are_counted_by_status_and_unknown_models_make_no_series(http, model):
    row = {"income": 40_000, "debt": 0.5, "region": "north"}
    for name, rows in ((model, [row]), (model, [row, row]), ("nobody", [row])):
        http.post(f"/v1/models/{name}/predict", json={"rows": rows})
    refused = http.post(f"/v1/models/{model}/predict", json={"rows": [row | {"income": "oops"}]})

    value = scrape(http)

    assert value("predictions_total", model=model, version="1", status="200") == 2
    assert value("predictions_total", model=model, version="", status=str(refused.status_code)) == 1
    assert value("prediction_seconds_count", model=model) == 3
    assert value("prediction_seconds_count", model="nobody") is None


def test_the_manual_lists_every_metric(http):
    served = {
        family.name + ("_total" if family.type == "counter" else "")
        for family in scrape(http).families
        if not family.name.endswith("_created")
    }

    assert set(re.findall(r"^\| `(svmq_\w+)`", MANUAL.read_text(), re.MULTILINE)) == served
