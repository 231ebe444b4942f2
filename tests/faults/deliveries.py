"""The faults that aim at a delivery, which is too brief for chance to hit. faults.py says how they work."""

import signal
import time
from contextlib import contextmanager, suppress

from sqlalchemy import select, update
from sqlalchemy.exc import OperationalError

from svmq.store.db.database import DatabaseOutageError
from svmq.store.db.tables import Delivery
from tests.support.waiting import wait_for

LONGEST_AMBUSH_SECONDS = 10


@contextmanager
def holding_up_commits(warehouse):
    """A delivery can still add its rows, but cannot finish."""
    with warehouse.connected() as connection:
        if warehouse.is_postgresql:
            connection.exec_driver_sql("LOCK TABLE svmq_manifests IN EXCLUSIVE MODE")
        else:
            connection.exec_driver_sql("BEGIN")
            connection.exec_driver_sql("SELECT count(*) FROM svmq_manifests").all()
        yield


def kill_mid_delivery(setup, rng):
    """At some moment between a delivery's claim and its commit."""
    states = {row.state for row in setup.query(select(Delivery.state))}
    # The first delivery makes the table that is locked here.
    if not (states >= {"delivered", "pending"} and setup.scheduler.is_ready()):
        return
    claims = select(Delivery.id, Delivery.token).filter_by(claimed=True)
    earlier, killed = set(setup.read(claims)), False  # Those may be a dead scheduler's.
    with suppress(OperationalError), holding_up_commits(setup.warehouse):
        deadline = time.monotonic() + LONGEST_AMBUSH_SECONDS
        while not killed and time.monotonic() < deadline and _any_open(setup):
            claimed = set(setup.query(claims)) - earlier
            time.sleep(rng.uniform(0.02, 0.3))
            if killed := bool(claimed & set(setup.query(claims))):
                setup.scheduler.signal(signal.SIGKILL)
    if killed:
        yield 0
        wait_for(setup.scheduler.is_ready, "the scheduler to be back")


def _any_open(setup):
    return setup.query(select(Delivery.id).where(Delivery.state != "delivered"))


def repeat_delivery(setup, rng):
    """As if its scheduler had died between the warehouse's commit and the ledger's record of it."""
    if not (done := setup.query(select(Delivery.id).filter_by(state="delivered").order_by(Delivery.id))):
        return
    again = update(Delivery).filter_by(id=rng.choice(done).id)
    try:
        with setup.store.database.write() as session:
            session.execute(again.values(state="writing", ended_at=None, not_before=0))
    except DatabaseOutageError:
        return
    yield rng.uniform(0.1, 0.5)
