"""The dead-letter queue."""

from collections.abc import Callable

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.api.http.access import Reader, Scorer, StoreDep
from svmq.api.http.handling import get_job_to_handle
from svmq.api.http.paging import AfterNumber, Limit, Page, fetch_page
from svmq.api.views.base import PathNumber, PathWord, Word
from svmq.api.views.jobs import TaskView, view_tasks
from svmq.core.specs.states import TaskState
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Task
from svmq.store.ledger import dead_letters
from svmq.store.ledger.jobs import get_job
from svmq.store.store import Store

router = APIRouter(tags=["dead letters"])


class Moved(BaseModel):
    job: str
    tasks: list[int]


@router.get("/dead-letters")
def list_dead_letters(
    caller: Reader, store: StoreDep, job: Word | None = None, limit: Limit = 100, after: AfterNumber = 0
) -> Page[TaskView]:
    """The tasks that used up their retries, oldest first."""
    query = select(Task).where(Task.state == TaskState.DEAD, Task.id > after).order_by(Task.id)
    with store.database.read() as session:
        query = query if job is None else query.where(Task.job_id == get_job(session, job).id)
        return fetch_page(session, query, limit, lambda tasks: view_tasks(session, tasks, caller))


@router.get("/dead-letters/{task_id}")
def show_dead_letter(caller: Reader, store: StoreDep, task_id: PathNumber) -> TaskView:
    """One dead letter, with every attempt's error."""
    with store.database.read() as session:
        return view_tasks(session, [dead_letters.get_dead_letter(session, task_id)], caller)[0]


@router.post("/dead-letters/{task_id}/replay")
def replay_dead_letter(caller: Scorer, store: StoreDep, task_id: PathNumber) -> Moved:
    """Run the task again, with a new budget of retries."""
    return _move(caller, store, dead_letters.replay, _job_of(store, task_id), task_id)


@router.post("/dead-letters/{task_id}/discard")
def discard_dead_letter(caller: Scorer, store: StoreDep, task_id: PathNumber) -> Moved:
    """Give up on the task. Its job stays failed."""
    return _move(caller, store, dead_letters.discard, _job_of(store, task_id), task_id)


@router.post("/jobs/{job_id}/replay")
def replay_job(caller: Scorer, store: StoreDep, job_id: PathWord) -> Moved:
    """Replay all of a job's dead letters."""
    return _move(caller, store, dead_letters.replay, job_id, None)


@router.post("/jobs/{job_id}/discard")
def discard_job(caller: Scorer, store: StoreDep, job_id: PathWord) -> Moved:
    """Discard all of a job's dead letters."""
    return _move(caller, store, dead_letters.discard, job_id, None)


def _job_of(store: Store, task_id: int) -> str:
    with store.database.read() as session:
        return dead_letters.get_dead_letter(session, task_id).job_id


def _move(
    caller: Caller,
    store: Store,
    action: Callable[[Session, str, int | None], list[int]],
    job_id: str,
    task_id: int | None,
) -> Moved:
    with store.database.write() as session:
        get_job_to_handle(session, job_id, caller, lock=True)
        return Moved(job=job_id, tasks=action(session, job_id, task_id))
