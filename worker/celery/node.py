"""A Celery worker's main process. It sends heartbeats to the ledger, and returns its tasks when it stops."""

import gc
import math
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog
from billiard.exceptions import WorkerLostError
from billiard.util import get_pdeathsig
from celery import signals
from celery.worker import state
from celery.worker.request import Request

from svmq.core.compute.compiler import load_runtime
from svmq.core.errors import SvmqError, UnreachableError
from svmq.host import bugs
from svmq.host.settings import Settings
from svmq.store.db.database import DatabaseFaultError, DatabaseOutageError
from svmq.store.db.tables import Attempt
from svmq.store.ledger import attempts, dispatch, workers
from svmq.store.ledger.outcomes import Failed, HandedBack
from svmq.store.ledger.workers import Identity
from svmq.store.store import Store
from svmq.worker.celery import breakdown, child
from svmq.worker.celery.broker import TASK_NAME, Broker, TaskFailedError, create_app, queue_of
from svmq.worker.celery.hearing import Hearing
from svmq.worker.celery.junk import vet_redis_messages
from svmq.worker.scheduler import Scheduler

# A test message names this id, which no task has.
NO_TASK = 2**63 - 1
# Celery would give a child four seconds, which is too few for one that is spawned on a busy host.
SECONDS_FOR_A_CHILD_TO_START = 60
# The worker gives up once this many children have died before claiming the same task. One may be bad luck.
MOST_DEATHS_BEFORE_A_CLAIM = 3

log = structlog.get_logger()


class Node:
    """The worker's main process. Its children run the tasks."""

    def __init__(
        self, settings: Settings, identity: Identity, on_breakdown: Callable[[str, str], None]
    ) -> None:
        """If the worker cannot run tasks, it calls `on_breakdown(cause, note_file)`. See breakdown.py."""
        self._settings, self._identity, self._on_breakdown = settings, identity, on_breakdown
        self._breakdown: str | None = None
        self._deaths_before_claim: Counter[int] = Counter()
        self._store = Store.open(settings)
        vet_redis_messages()
        self._app = create_app(settings)
        self._broker = Broker(self._app)
        self._broker.require_usable()
        self._hearing = Hearing(settings.lease_seconds, settings.task_timeout)
        self._stopping = self._retired = False
        self._storage_outage: str | None = None
        # Celery forks children at any time, and none may inherit a connection or a lock in use.
        self._using_database = threading.RLock()
        os.register_at_fork(
            before=self._prepare_to_fork,
            after_in_parent=self._using_database.release,
            after_in_child=self._using_database.release,
        )

    def run(self) -> None:
        """Work until SIGTERM or Ctrl-C, then finish the running tasks and take no more."""
        app, identity = self._app, self._identity
        queue = queue_of(identity.name)
        watched = not identity.private
        app.conf.update(
            task_queues=[queue],
            task_default_queue=queue.name,
            worker_enable_remote_control=watched,
            worker_send_task_events=watched,
            worker_proc_alive_timeout=SECONDS_FOR_A_CHILD_TO_START,
            imports=[child.__name__],
            svmq_private=identity.private,
        )
        if self._settings.embedded:
            app.conf.broker_transport_options["bell"] = queue.name
        app.tasks[TASK_NAME].Request = _reporting_failures(self._stop_if_broken)
        signals.worker_ready.connect(self._start_heartbeat)
        signals.worker_shutting_down.connect(self._stop_accepting)
        signals.task_failure.connect(self._record_lost_child)
        load_runtime()  # Load it before the fork, so that no child's first task waits for it.
        with suppress(OSError):
            get_pdeathsig()  # This loads a C parser, which Celery would otherwise load in every child.
        gc.freeze()  # Celery collects garbage before each fork, which would take half a second.
        try:
            app.Worker(
                hostname=identity.name,
                concurrency=identity.concurrency,
                pool="prefork",
                quiet=True,
                without_gossip=True,
                without_mingle=True,
                without_heartbeat=not watched,
            ).start()
        finally:
            self.retire()
        if self._breakdown is not None:
            raise SvmqError(f"The worker cannot run tasks. {self._breakdown}")
        if not self._stopping:  # Celery logs its fatal errors and returns, which would look like success.
            raise SvmqError("The worker stopped at an error: its log says where.")

    def retire(self) -> None:
        """Deregister this worker. Its running tasks are requeued without using up a retry."""
        with self._using_database, suppress(DatabaseOutageError):
            self._retired = True
            stopped = HandedBack("Its worker was stopped.")
            workers.retire(self._store.database, self._settings, self._identity.name, stopped)
            self._broker.drop_queue(self._identity.name)

    def _prepare_to_fork(self) -> None:
        self._using_database.acquire()
        self._store.close()

    def _start_heartbeat(self, **_: Any) -> None:
        threading.Thread(target=self._keep_beating, daemon=True).start()
        log.info("worker_ready", worker=self._identity.name, slots=self._identity.concurrency)

    def _stop_accepting(self, **_: Any) -> None:
        self._stopping = True

    def _keep_beating(self) -> None:
        # With no broker named there may be no other process, so the worker is its own scheduler.
        scheduler = Scheduler(self._store, self._broker) if self._settings.embedded else None
        settings, last_beat, busy = self._settings, -math.inf, True
        while True:
            try:
                with self._using_database, suppress(DatabaseOutageError):
                    if self._retired:
                        return
                    alert = busy or self._stopping or self._hearing.deaf or self._storage_outage
                    if time.monotonic() - last_beat >= (
                        settings.heartbeat_seconds if alert else settings.idle_heartbeat_seconds
                    ):
                        self._beat()
                        last_beat = time.monotonic()
                    busy = scheduler.tick() if scheduler else self._store.database.holds(dispatch.HAS_WORK)
            except Exception as error:  # Without this thread the process would live on, and get no work.
                if not self._stop_for_a_waiting_command(error):
                    log.exception("heartbeat_failed")
                time.sleep(settings.heartbeat_seconds)
            if scheduler is None:
                time.sleep(settings.heartbeat_seconds / 2)
            else:
                scheduler.rest(expects_work=busy or self._identity.private)

    def _beat(self) -> None:
        """Tell the ledger that this worker lives, and whether it accepts tasks.

        A deaf worker (see hearing.py) accepts none, and sends itself test messages until one arrives.
        """
        name, hearing, was_deaf = self._identity.name, self._hearing, self._hearing.deaf
        # While storage is down, advertise zero processes, so tasks wait or go to hosts that can reach it.
        identity = self._identity if self._has_storage() else replace(self._identity, concurrency=0)
        with self._store.database.write() as session:
            task_waiting = dispatch.has_unclaimed(session, name)
            hearing.observe(state.total_count.total(), task_waiting, time.monotonic())
            accepting = not (self._stopping or hearing.deaf)
            workers.announce(session, identity, self._settings.lease_seconds, accepting)
        if hearing.deaf != was_deaf:
            log.warning("worker_deaf" if hearing.deaf else "worker_hears_again", worker=name)
        if hearing.deaf and not self._stopping:
            sent = self._broker.publish([dispatch.Message(NO_TASK, name, "test message")])
            if hearing.should_give_up(sent, time.monotonic()):
                log.error("worker_gave_up", worker=name, advice="It takes no messages: start it again.")
                self._on_breakdown(
                    "It takes no messages, or its processes die as they start.", breakdown.CAUSE
                )
                self.retire()
                os._exit(1)  # A clean shutdown needs Celery's event loop, which is stuck.

    def _has_storage(self) -> bool:
        before, self._storage_outage = self._storage_outage, self._store.files.outage()
        if self._storage_outage and not before:
            log.warning("storage_unavailable", worker=self._identity.name, error=self._storage_outage)
        elif before and not self._storage_outage:
            log.info("storage_is_back", worker=self._identity.name)
        return self._storage_outage is None

    def _stop_for_a_waiting_command(self, error: BaseException) -> bool:
        """A command's own worker gives up on a damaged database. Any other waits for someone to mend it."""
        if stops := self._identity.private and isinstance(error, DatabaseFaultError):
            self._break_down(str(error), breakdown.DATABASE_FAULT)
        return stops

    def _stop_if_broken(self, task_id: int, message_id: str, error: BaseException) -> None:
        """Stop the worker if a child failed before claiming its task, which would be resent forever.

        The task gets a failed attempt that names the cause, and other workers take over.
        """
        self._stop_for_a_waiting_command(error)
        if isinstance(error, TaskFailedError | UnreachableError):
            return
        name, cause = self._identity.name, bugs.describe(error)
        with self._using_database, suppress(DatabaseOutageError), self._store.database.write() as session:
            if isinstance(error, WorkerLostError):
                cause = f"Its processes die before they begin ({cause_of_death(error)})."
                if dispatch.has_unclaimed(session, name):
                    self._deaths_before_claim[task_id] += 1
                if self._deaths_before_claim[task_id] < MOST_DEATHS_BEFORE_A_CLAIM:
                    return
            runner = attempts.Runner(name, os.getpid(), message_id)
            if (task := attempts.claim(session, task_id, runner, self._settings.lease_seconds)) is None:
                return
            attempts.conclude(
                session, task, Failed(f"Worker {name} cannot run tasks. {cause}"), self._settings
            )
            self._break_down(cause)

    def _break_down(self, cause: str, note: str = breakdown.CAUSE) -> None:
        if not self._stopping:
            self._breakdown, self._stopping = cause, True
            self._on_breakdown(cause, note)
            os.kill(os.getpid(), signal.SIGTERM)  # Its other children finish what they have.

    def _record_lost_child(self, task_id: str, exception: BaseException, args: list[Any], **_: Any) -> None:
        """Fail a dead child's attempt now. Otherwise that would wait for its lease to run out."""
        if not isinstance(exception, WorkerLostError):
            return
        cause = cause_of_death(exception)
        failure = Failed(f"Its process died ({cause}).")
        if f"signal {signal.SIGALRM.value} " in cause:
            failure = Failed(f"It ran past the time limit of {self._settings.task_timeout:g} seconds.")
        with self._using_database, suppress(DatabaseOutageError), self._store.database.write() as session:
            task = attempts.find_running(session, args[0], Attempt.message_id == task_id)
            if task is not None and attempts.conclude(session, task, failure, self._settings):
                log.warning(
                    "task_failed", job=task.job_id, task=task.id, attempt=task.token, error=failure.summary
                )


def cause_of_death(error: WorkerLostError) -> str:
    """Return a cause such as "signal 9 (SIGKILL)", which Billiard gives only in the error's text."""
    return str(error).partition(": ")[2].partition(" Job:")[0].rstrip(".")


def _reporting_failures(report: Callable[[int, str, BaseException], None]) -> type:
    """Return a Request class that reports a child's errors to the main process, as no Celery signal does."""

    class Reporting(Request):  # type: ignore[misc]
        def on_failure(self, exc_info: Any, *args: Any, **options: Any) -> None:
            try:  # Report first, while a task that the child did claim is running and cannot be sent again.
                report(self.args[0], self.id, getattr(exc_info.exception, "exc", exc_info.exception))
            finally:
                super().on_failure(exc_info, *args, **options)

    return Reporting
