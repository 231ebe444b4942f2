"""Replaying and discarding dead letters."""

from svmq.api.http.handling import get_job_to_handle
from svmq.api.views.job_answers import Moved
from svmq.store.access.keys import Caller
from svmq.store.ledger import dead_letters
from svmq.store.store import Store


def replay(store: Store, caller: Caller, job_id: str, task_id: int | None = None) -> Moved:
    """Run one of a job's dead letters again, or all of them if no task is named."""
    with store.database.write() as session:
        get_job_to_handle(session, job_id, caller, lock=True)
        return Moved(job=job_id, tasks=dead_letters.replay(session, job_id, task_id))


def discard(store: Store, caller: Caller, job_id: str, task_id: int | None = None) -> Moved:
    """Give up on one of a job's dead letters, or on all of them if no task is named."""
    with store.database.write() as session:
        get_job_to_handle(session, job_id, caller, lock=True)
        return Moved(job=job_id, tasks=dead_letters.discard(session, job_id, task_id))


def replay_task(store: Store, caller: Caller, task_id: int) -> Moved:
    return replay(store, caller, _job_of(store, task_id), task_id)


def discard_task(store: Store, caller: Caller, task_id: int) -> Moved:
    return discard(store, caller, _job_of(store, task_id), task_id)


def _job_of(store: Store, task_id: int) -> str:
    with store.database.read() as session:
        return dead_letters.get_dead_letter(session, task_id).job_id
