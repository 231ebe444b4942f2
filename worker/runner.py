"""Running one task in a worker's child process: claim it, do it under a lease, record the outcome."""

import signal
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog

from svmq.core.errors import InputError, SvmqError, UnreachableError, UsageError
from svmq.core.specs.states import JobState
from svmq.host.tuning import collect_recent_garbage, release_freed_memory
from svmq.store.db.database import DatabaseOutageError, Session
from svmq.store.ledger import attempts, dispatch
from svmq.store.ledger.outcomes import (
    Done,
    Failed,
    HandedBack,
    JobDone,
    JobRefused,
    Outcome,
    Paused,
    Redo,
    Restarted,
    SetAside,
)
from svmq.store.storage.files import DamagedFileError, StorageOutageError
from svmq.store.store import Store
from svmq.worker.celery.broker import Broker, TaskFailedError
from svmq.worker.context import DamagedResultError, TaskContext
from svmq.worker.kinds.table import kind_named
from svmq.worker.restarting import restart

SECONDS_TO_STOP_WHEN_LOST = 1.5
_SECONDS_OF_A_LARGE_TASK = 2
# A task's share of the cores is looked up at this interval, or at this share of its age if that is longer.
_SHARING_SECONDS, _SHARING_AGE = 0.05, 0.02
_ENDINGS = {
    Paused: "continues",
    HandedBack: "handed back",
    Redo: "waits",
    Restarted: "restarts its job",
    SetAside: "set aside",
}

log = structlog.get_logger()


def run_task(store: Store, broker: Broker, task_id: int, runner: attempts.Runner, concurrency: int) -> str:
    database = store.database
    context = database.write_through_outages(
        lambda session: _claim(session, store, task_id, runner, concurrency)
    )
    if context is None:
        return "no longer needed"
    task, started = context.task, time.monotonic()
    with _lease(context, concurrency) as time_limit:
        if context.job.state == JobState.QUEUED:
            database.write_through_outages(lambda session: attempts.mark_started(session, task.job_id))
        with time_limit:
            outcome = _attempt(context)
        if isinstance(outcome, HandedBack):
            # Without a pause the task would come straight back, before the worker has noticed the outage.
            time.sleep(store.settings.heartbeat_seconds)

        def record(session: Session) -> tuple[bool, list[dispatch.Message]]:
            recorded = attempts.conclude(session, task, outcome, store.settings)
            return recorded, dispatch.feed(session, runner.worker, most=1)

        recorded, messages = database.write_through_outages(record)
    if recorded and isinstance(outcome, Done) and outcome.next_stage is not None:
        # The whole stage is assigned before any of it starts, or its first task would take every core.
        with suppress(DatabaseOutageError):
            messages += dispatch.feed_workers(database)
    broker.publish(messages)
    if recorded and task.checkpoint and isinstance(outcome, Done | Paused | JobDone):
        with suppress(UnreachableError):
            store.files.remove(task.checkpoint["key"])

    fields = {"job": task.job_id, "task": task.id, "attempt": task.token, "title": task.title}
    seconds = round(time.monotonic() - started, 3)
    if seconds > _SECONDS_OF_A_LARGE_TASK:
        release_freed_memory()
    else:
        collect_recent_garbage()
    if recorded and isinstance(outcome, Failed | JobRefused):
        log.warning("task_failed", **fields, seconds=seconds, error=outcome.summary)
        raise TaskFailedError(outcome.summary)
    ending = _ENDINGS.get(type(outcome), "succeeded")
    log.info("task_ended", **fields, seconds=seconds, outcome=ending if recorded else "superseded")
    return ending if recorded else "superseded"


def _claim(
    session: Session, store: Store, task_id: int, runner: attempts.Runner, concurrency: int
) -> TaskContext | None:
    task = attempts.claim(session, task_id, runner, store.settings.lease_seconds)
    if task is None:
        return None
    job, assigned = attempts.read_job(session, task)
    # A task may use the cores of the processes that have nothing to do.
    return TaskContext(store, job, task, cores=max(1, concurrency // max(1, assigned)))


def _attempt(context: TaskContext) -> Outcome:
    try:
        if context.job.is_of_another_release:
            return restart(context)
        return kind_named(context.job.kind).work().steps[context.task.step](context)
    except (DatabaseOutageError, StorageOutageError) as error:
        return HandedBack(str(error))
    except DamagedFileError as error:
        # Redo the task that wrote the file, but only so often, in case the storage damages every file.
        if (
            isinstance(error, DamagedResultError)
            and context.task.failures < 10 * context.store.settings.max_retries
        ):
            return Redo(error.task_id, str(error))
        return Failed(str(error), permanent=True)
    except InputError as error:
        return JobRefused(error.summary, str(error))
    except SvmqError as error:
        return Failed(str(error), permanent=isinstance(error, UsageError))
    except Exception as error:
        # The message of an unknown error may quote a customer's value, so only the private detail has it.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        return Failed(f"{type(error).__name__} in {place}.", traceback.format_exc())


class _TimeLimit:
    """An alarm whose default action kills the process. Nothing gentler can interrupt compiled code."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._armed = False
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        self._armed = True

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._armed = False
            signal.setitimer(signal.ITIMER_REAL, 0)

    def shorten(self, seconds: float) -> None:
        with self._lock:
            if self._armed and signal.getitimer(signal.ITIMER_REAL)[0] > seconds:
                signal.setitimer(signal.ITIMER_REAL, seconds)


@contextmanager
def _lease(context: TaskContext, concurrency: int) -> Iterator[_TimeLimit]:
    """Renew the task's lease and its share of the cores from a thread.

    If the lease is lost, set `lost` and shorten the time limit.
    """
    settings, database = context.store.settings, context.store.database
    time_limit, ended = _TimeLimit(settings.task_timeout), threading.Event()

    def keep_renewing() -> None:
        started = renewed = now = time.monotonic()
        while not ended.wait(
            min(
                max(_SHARING_SECONDS, _SHARING_AGE * (now - started)),
                renewed + settings.heartbeat_seconds - now,
            )
        ):
            with suppress(DatabaseOutageError):
                if time.monotonic() >= renewed + settings.heartbeat_seconds:
                    renewed = time.monotonic()
                    renew()
                if context.asked_for_threads and concurrency > 1:
                    context.asked_for_threads = False
                    with database.read() as session:
                        context.cores = dispatch.share_of_cores(session, context.task, concurrency)
            now = time.monotonic()

    def renew() -> None:
        with database.write() as session:
            if not attempts.renew(session, context.task, settings.lease_seconds, context.progress):
                context.lost = True
                time_limit.shorten(SECONDS_TO_STOP_WHEN_LOST)

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield time_limit
    finally:
        ended.set()
