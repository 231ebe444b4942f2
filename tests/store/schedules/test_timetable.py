"""Slots and turns, on both databases, with no scheduler."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from svmq.core.errors import UsageError
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.db import leases
from svmq.store.db.tables import Alert, Run, Schedule
from svmq.store.schedules import alerts, runs, timetable
from tests.support.ledger import Ledger

DAY = 86_400


@pytest.fixture
def ledger(store):
    return Ledger(store)


def add_overdue(ledger, days):
    """A nightly schedule of which this many slots have passed."""
    spec = ScheduleSpec(
        name="n",
        model="m",
        cron="0 0 * * *",
        input="/{date}.csv",
        output="/out.csv",
        webhook="http://localhost/",
    )
    first = next(spec.slots_after(ledger.do(timetable.now))) - days * DAY
    ledger.do(
        lambda session: session.add(
            Schedule(name="n", spec=spec.as_json(), confined=False, next_slot=first, created_by="me")
        )
    )


def all_of(ledger, table):
    return ledger.do(lambda session: session.scalars(select(table).order_by(table.id)).all())


def test_after_an_outage_the_last_slot_runs_once_and_one_alert_names_the_rest(ledger):
    add_overdue(ledger, days=3)

    with ThreadPoolExecutor(4) as schedulers:
        list(schedulers.map(lambda _: ledger.do(timetable.open_due_slots), range(8)))

    found = all_of(ledger, Run)
    assert [run.state for run in found] == ["missed", "missed", "waiting"]
    assert len({run.input for run in found}) == 3
    (alert,) = all_of(ledger, Alert)
    assert "2 of its slots" in alert.body["cause"]
    assert [len(ledger.do(alerts.claim_due, 5, 60)) for _ in range(2)] == [1, 0]


def test_slots_that_pass_during_a_pause_are_not_caught_up(ledger):
    add_overdue(ledger, days=2)

    for paused in (True, False):
        ledger.do(timetable.set_paused, "n", paused)
        ledger.do(timetable.open_due_slots)

    assert all_of(ledger, Run) == []


def test_a_scheduler_that_outlives_its_lease_can_change_nothing(ledger):
    add_overdue(ledger, days=1)
    ledger.do(timetable.open_due_slots)

    (frozen,) = ledger.do(runs.claim_due, 5, 0)
    (successor,) = ledger.do(runs.claim_due, 5, 60)

    assert ledger.do(runs.claim_due, 5, 60) == []
    assert not ledger.do(leases.hand_back, frozen, 0, state="failed")
    assert ledger.do(leases.hand_back, successor, 0, state="running")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input": "book.csv"}, "neither an absolute path"),
        ({"marker": "~/book.done"}, "neither an absolute path"),
        ({"output": "ftp://host/out.csv"}, "neither an absolute path"),
        ({"output": "/out.txt"}, "must end in"),
        ({"output": "/data/../in.csv"}, "would replace the input"),
    ],
)
def test_a_place_that_a_scheduler_could_not_use_is_refused(site, options, message):
    usual = {"name": "n", "model": "m", "cron": "0 0 * * *", "input": "/in.csv", "output": "/out.csv"}
    store = site.store()

    with pytest.raises(UsageError, match=message), store.database.write() as session:
        timetable.add_schedule(session, store.settings, ScheduleSpec(**usual | options), "me", False)
