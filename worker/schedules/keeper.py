"""The part of the scheduler that runs schedules. Files and webhooks can be slow, so threads handle them."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import structlog

from svmq.core.specs.states import RunState
from svmq.store.db import leases
from svmq.store.db.database import DatabaseOutageError, Session, now
from svmq.store.db.tables import Delivery, Run, Schedule
from svmq.store.ledger import deliveries, heartbeats
from svmq.store.schedules import alerts, inputs, runs, timetable
from svmq.store.storage.files import StorageOutageError
from svmq.store.store import Store
from svmq.worker.schedules import webhooks
from svmq.worker.schedules.following import follow_job
from svmq.worker.schedules.intake import take_file
from svmq.worker.schedules.publishing import publish
from svmq.worker.schedules.turn import REST_AFTER_BUG_SECONDS, Turn, describe_bug
from svmq.worker.schedules.watching import look_again

# Each of the four kinds of work (advancing runs, delivering scores, sending alerts and rechecking inputs)
# gets this many threads. A thread that waits for a lock or a slow server is cheap, and enough must remain for
# the other schedules.
THREADS = 32
# Reading an input may run this long past the deadline before an alert is raised.
OVERDUE_SECONDS = 10
LONGEST_TICK_SECONDS = 0.5

log = structlog.get_logger()


class Keeper:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pool = ThreadPoolExecutor(4 * THREADS)
        self._turns: dict[Future[None], Turn] = {}
        self._overdue: set[Future[None]] = set()
        self._writings: dict[Future[None], Delivery] = {}
        self._sendings: set[Future[None]] = set()
        self._looks: dict[Future[None], int] = {}
        self._last_tick = self._last_round = -math.inf

    def tick(self) -> None:
        settings = self._store.settings
        if time.monotonic() - self._last_tick < min(LONGEST_TICK_SECONDS, settings.heartbeat_seconds):
            return
        self._last_tick = time.monotonic()
        self._turns = {future: turn for future, turn in self._turns.items() if not future.done()}
        self._overdue &= self._turns.keys()
        self._writings = {writing: its for writing, its in self._writings.items() if not writing.done()}
        self._sendings = {sending for sending in self._sendings if not sending.done()}
        self._looks = {look: run_id for look, run_id in self._looks.items() if not look.done()}
        recent = self._last_tick - self._last_round < settings.idle_heartbeat_seconds
        if recent and not (self._turns or self._writings or self._store.database.holds(runs.ANYTHING_DUE)):
            return
        first_round, self._last_round = self._last_round == -math.inf, self._last_tick
        with suppress(DatabaseOutageError):
            if first_round:
                self._pool.submit(self._warn_of_doomed_schedules)
            with self._store.database.write() as session:
                heartbeats.beat(session, heartbeats.SCHEDULES)
                timetable.open_due_slots(session)
                leases.renew(
                    session, Run, [turn.run for turn in self._turns.values()], settings.lease_seconds
                )
                overdue = self._alert_of_overdue_looks(session)
                leases.renew(session, Delivery, self._writings.values(), settings.lease_seconds)
                claimed = runs.claim_due(session, THREADS - len(self._turns), settings.lease_seconds)
                turns = [
                    self._turn(timetable.get_schedule(session, run.schedule), run, now(session))
                    for run in claimed
                ]
                ready = deliveries.claim_due(session, THREADS - len(self._writings), settings.lease_seconds)
                due = alerts.claim_due(session, THREADS - len(self._sendings), 4 * webhooks.TIMEOUT_SECONDS)
                watched = inputs.claim_due(session, THREADS - len(self._looks), self._looks.values())
            self._overdue |= overdue
            self._looks |= {self._pool.submit(look_again, self._store, *each): each[0].id for each in watched}
            self._turns |= {self._pool.submit(_advance, turn): turn for turn in turns}
            self._writings |= {self._pool.submit(publish, self._store, each): each for each in ready}
            self._sendings |= {self._pool.submit(webhooks.send_alert, self._store, *pair) for pair in due}

    def close(self) -> None:
        self._pool.shutdown()

    def _alert_of_overdue_looks(self, session: Session) -> set[Future[None]]:
        """Raise an alert for each read that hangs past its deadline. The run goes on if the read ends."""
        overdue = set()
        for future, turn in self._turns.items():
            run = turn.run
            late_seconds = turn.seconds_taken - max(run.deadline - turn.now, 0)
            if (
                run.state == RunState.WAITING
                and late_seconds > OVERDUE_SECONDS
                and future not in self._overdue
            ):
                overdue.add(future)
                cause = f"The deadline passed, and {run.input} is still being read."
                if leases.change(session, run, error=cause):
                    command = f"svmq schedules runs {run.schedule}"
                    alerts.raise_alert(session, turn.spec, run, RunState.MISSED, cause, command)
        return overdue

    def _warn_of_doomed_schedules(self) -> None:
        with self._store.database.read() as session:
            for name, cause in timetable.doomed_schedules(session, self._store.settings).items():
                log.warning("schedule_cannot_run", schedule=name, cause=cause)

    def _turn(self, schedule: Schedule, run: Run, moment: float) -> Turn:
        return Turn(self._store, timetable.spec_of(schedule, run), schedule.confined, run, moment)


def _advance(turn: Turn) -> None:
    try:
        if turn.run.state == RunState.WAITING:
            turn.store.files.require_present()
            take_file(turn)
        else:
            follow_job(turn)
    except StorageOutageError as error:
        _wait_for_storage(turn, str(error))
    except DatabaseOutageError:
        pass  # The turn's lease runs out, and it is taken again.
    except Exception as error:
        log.exception("run_failed", schedule=turn.run.schedule, run=turn.run.id)
        turn.end_with_alert(RunState.FAILED, describe_bug(error), turn.retry_command, REST_AFTER_BUG_SECONDS)


def _wait_for_storage(turn: Turn, outage: str) -> None:
    """Leave a run to go on once the storage is back, and raise an alert if its deadline has passed."""
    if turn.now > turn.run.deadline:
        cause, command = f"The deadline passed. {outage}", f"svmq schedules runs {turn.spec.name}"
        turn.end_with_alert(RunState.MISSED, cause, command, state=turn.run.state)
    else:
        turn.end(error=outage)
