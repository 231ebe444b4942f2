from sqlalchemy import update

from svmq.store.db.database import now
from svmq.store.db.tables import Task
from svmq.worker.celery.broker import Broker, create_app
from svmq.worker.scheduler import HEARTBEATS_TO_CATCH_UP, Scheduler
from tests.support.ledger import Ledger
from tests.support.site import Site
from tests.support.waiting import wait_for


def test_a_lease_that_ran_out_while_the_database_stalled_gets_time_to_be_renewed(tmp_path):
    with Site(tmp_path, lease_seconds=1) as site:
        ledger = Ledger(site.store())
        settings = ledger.store.settings
        scheduler = Scheduler(ledger.store, Broker(create_app(settings)))
        ledger.add_worker()
        ledger.add_job()
        ledger.take()
        scheduler.tick()
        back = ledger.do(now) + settings.lease_seconds
        ledger.do(lambda session: session.execute(update(Task).values(deadline=back)))

        # To a scheduler, a stall is a long time between two ticks, with no error.
        wait_for(lambda: ledger.do(now) > back, "the lease to run out")

        def tick_and_look():
            scheduler.tick()
            return ledger.attempts()[0].ended_at

        rescued_at = wait_for(tick_and_look, "the rescue")

        assert rescued_at - back > HEARTBEATS_TO_CATCH_UP * settings.heartbeat_seconds
