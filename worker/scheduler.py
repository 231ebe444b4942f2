"""The scheduler sends tasks to idle workers and requeues those of lost workers. Several may run at once."""

import math
import time
from contextlib import closing, suppress

import structlog

from svmq.host.logs import configure_logs
from svmq.host.settings import Settings
from svmq.store.db.database import DatabaseOutageError, now
from svmq.store.ledger import dispatch, heartbeats, workers
from svmq.store.store import Store
from svmq.worker.celery.broker import Broker, create_app

QUICK_TICK_SECONDS, TICK_SECONDS, IDLE_TICK_SECONDS = 0.01, 0.05, 0.2
# Ticks are quick for this long after the start, when a command's job is on its way, and after the scheduler
# has sent a task, since more follow while a job's input arrives. Otherwise finishing tasks send the next.
SECONDS_ALERT = 2.0
HEARTBEATS_TO_CATCH_UP = 4

log = structlog.get_logger()


class Scheduler:
    def __init__(self, store: Store, broker: Broker) -> None:
        self._store = store
        self._broker = broker
        self._last_sweep = self._last_moment = -math.inf
        self._rescue_from = self._last_outage = -math.inf
        self._last_sent = time.monotonic()

    def rest(self, expects_work: bool) -> None:
        """Sleep until the next tick is due."""
        alert = time.monotonic() - self._last_sent < SECONDS_ALERT
        time.sleep(QUICK_TICK_SECONDS if alert else TICK_SECONDS if expects_work else IDLE_TICK_SECONDS)

    def tick(self) -> bool:
        """Feed the workers, rescue lost tasks when that is due, and return whether any task is under way."""
        settings, database = self._store.settings, self._store.database
        busy = database.holds(dispatch.HAS_WORK)
        try:
            if busy and database.holds(dispatch.CAN_FEED) and (messages := dispatch.feed_workers(database)):
                self._broker.publish(messages)
                self._last_sent = time.monotonic()
            rest = settings.heartbeat_seconds if busy else settings.idle_heartbeat_seconds
            if time.monotonic() - self._last_sweep >= rest:
                self._sweep()
                self._last_sweep = time.monotonic()
        except DatabaseOutageError as error:
            if time.monotonic() - self._last_outage > settings.lease_seconds:
                log.warning("database_unavailable", error=str(error))
            self._last_outage = time.monotonic()
            self._rescue_from = self._last_outage + settings.lease_seconds
        return busy

    def _sweep(self) -> None:
        database = self._store.database
        with database.write() as session:
            heartbeats.beat(session, heartbeats.DISPATCH)
            moment = now(session)
            rescuing = self._may_rescue(moment)
            silent = workers.forget_silent(session) if rescuing else []
            messages = dispatch.resend_unclaimed(session)
        for task in workers.rescue_expired(database, self._store.settings, moment) if rescuing else []:
            log.warning("task_rescued", job=task.job_id, task=task.id, attempt=task.token, worker=task.worker)
        self._broker.publish(messages)
        for name in silent:
            log.warning("worker_lost", worker=name)
            self._broker.drop_queue(name)

    def _may_rescue(self, moment: float) -> bool:
        """Say whether expired leases can be trusted to mean lost workers.

        A database that stalls raises no error, so after a gap between sweeps workers get time to catch up.
        """
        settings = self._store.settings
        if moment - self._last_moment > settings.lease_seconds / 2:
            caught_up = time.monotonic() + HEARTBEATS_TO_CATCH_UP * settings.heartbeat_seconds
            self._rescue_from = max(self._rescue_from, caught_up)
        self._last_moment = moment
        return time.monotonic() >= self._rescue_from


def run_scheduler(settings: Settings) -> None:
    """Run the scheduler until SIGTERM or Ctrl-C."""
    from svmq.worker.schedules.keeper import Keeper  # Imported late: embedded workers never need it.

    configure_logs()
    store = Store.open(settings)
    broker = Broker(create_app(settings))
    broker.warn_if_unusable()
    scheduler = Scheduler(store, broker)
    with suppress(KeyboardInterrupt), closing(Keeper(store)) as keeper:
        log.info("scheduler_ready")
        while True:
            busy = scheduler.tick()
            keeper.tick()
            scheduler.rest(busy)
