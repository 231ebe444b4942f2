"""What runs in a worker's child processes.

On Linux a child is forked. On macOS it is spawned: a new interpreter, which gets the app's settings and
imports this module. Other imports wait for the first task, so that an import error is reported: Celery tells
the main process why a task failed, but not why a child could not start.
"""

import os
from functools import cache
from typing import TYPE_CHECKING, Any

from celery import current_app, shared_task, signals

from svmq.host.logs import configure_logs
from svmq.host.settings import Settings
from svmq.host.tuning import collect_garbage_seldom, lower_priority
from svmq.worker.celery.broker import TASK_NAME, Broker, TaskFailedError

if TYPE_CHECKING:
    from svmq.store.store import Store


def _leave_logging_alone(**_: Any) -> None:
    """While this is connected, Celery sets up no logging of its own."""


def _prepare(**_: Any) -> None:
    private = current_app.conf.svmq_private
    configure_logs(quiet=private)
    collect_garbage_seldom()
    if not private:  # A private worker keeps normal priority, because its user is waiting for it.
        lower_priority()  # Only children are lowered, so the main process's heartbeat is not delayed.


@cache
def _store() -> "Store":
    from svmq.store.store import Store

    return Store.open(Settings.load(), ping=False)


def _run(celery_task: Any, task_id: int) -> str:
    from svmq.store.ledger.attempts import Runner
    from svmq.worker.runner import run_task

    store, request = _store(), celery_task.request
    runner = Runner(request.hostname, os.getpid(), request.id)
    return run_task(store, Broker(celery_task.app), task_id, runner, store.settings.workers)


signals.setup_logging.connect(_leave_logging_alone)
signals.worker_process_init.connect(_prepare)
shared_task(name=TASK_NAME, bind=True, throws=(TaskFailedError,))(_run)
