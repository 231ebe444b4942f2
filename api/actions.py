"""What a caller may do to a job, from a route or from a page."""

from collections.abc import Callable

from pydantic import BaseModel

from svmq.api.http.handling import get_job_to_handle
from svmq.store.access.keys import Caller
from svmq.store.db.database import Session
from svmq.store.ledger import dead_letters, jobs
from svmq.store.store import Store
from svmq.worker.schedules.publishing import give_way_if_superseded

# Replaying or discarding: of a job, one dead letter or all.
Move = Callable[[Session, str, int | None], list[int]]


class Moved(BaseModel):
    job: str
    tasks: list[int]


def cancel_job(store: Store, caller: Caller, job_id: str, reason: str) -> None:
    with store.database.write() as session:
        get_job_to_handle(session, job_id, caller, lock=True)
        jobs.cancel_job(session, job_id, caller.name, reason.strip())


def release_job(store: Store, caller: Caller, job_id: str, reason: str, force: bool) -> None:
    with store.database.write() as session:
        jobs.release_job(session, job_id, caller.name, reason, force)
    give_way_if_superseded(store, job_id)


def move_dead_letters(
    store: Store, caller: Caller, move: Move, job_id: str, task_id: int | None = None
) -> Moved:
    with store.database.write() as session:
        get_job_to_handle(session, job_id, caller, lock=True)
        return Moved(job=job_id, tasks=move(session, job_id, task_id))


def move_dead_letter(store: Store, caller: Caller, move: Move, task_id: int) -> Moved:
    with store.database.read() as session:
        job_id = dead_letters.get_dead_letter(session, task_id).job_id
    return move_dead_letters(store, caller, move, job_id, task_id)
