"""The dead-letter queue: tasks that used up their retries and wait for a person."""

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, NotFoundError
from svmq.core.specs.states import AttemptOutcome, JobState, TaskState
from svmq.store.db.database import Now
from svmq.store.db.paging import Part, fetch_part
from svmq.store.db.tables import Attempt, Task
from svmq.store.ledger import deliveries
from svmq.store.ledger.jobs import get_job, has_tasks


def get_dead_letter(session: Session, task_id: int) -> Task:
    task = session.get(Task, task_id)
    if task is None or task.state != TaskState.DEAD:
        raise NotFoundError(f"There is no dead letter {task_id}: `svmq dead-letters list` shows them.")
    return task


def list_dead_letters(session: Session, job_id: str | None, limit: int, after: int) -> Part[Task]:
    """List the dead letters of one job or of all, oldest first."""
    dead = select(Task).where(Task.state == TaskState.DEAD, Task.id > after).order_by(Task.id)
    return fetch_part(
        session, dead if job_id is None else dead.filter_by(job_id=get_job(session, job_id).id), limit
    )


def count_jobs_waiting(session: Session) -> int:
    """Count the jobs that a replay could help: those with dead letters, of which none was discarded."""
    given_up = select(Task.job_id).filter_by(state=TaskState.DISCARDED)
    waiting = select(func.count(Task.job_id.distinct())).filter_by(state=TaskState.DEAD)
    return session.scalars(waiting.where(Task.job_id.not_in(given_up))).one()


def last_error(session: Session, job_id: str) -> str | None:
    """Return the latest error among a job's dead letters, if it has any that can be replayed."""
    if has_tasks(session, job_id, [TaskState.DISCARDED]):
        return None
    dead = (Task.job_id == job_id, Task.state == TaskState.DEAD, Attempt.outcome == AttemptOutcome.FAILED)
    return session.scalar(
        select(Attempt.summary).join(Task).where(*dead).order_by(Attempt.ended_at.desc()).limit(1)
    )


def replay(session: Session, job_id: str, task_id: int | None = None) -> list[int]:
    """Give one dead letter, or all of a job's, a new budget of retries."""
    job = get_job(session, job_id, lock=True)
    if has_tasks(session, job_id, [TaskState.DISCARDED]):
        raise ConflictError(f"A task of job {job_id} was discarded, so it can never finish: submit it again.")
    replayed = _move(session, job_id, task_id, state=TaskState.READY, failures=0, not_before=Now())
    if job.state == JobState.FAILED:
        job.state, job.error, job.finished_at = JobState.QUEUED, None, None
    return replayed


def discard(session: Session, job_id: str, task_id: int | None = None) -> list[int]:
    """Give up on one dead letter, or all of a job's. The job stays failed."""
    job = get_job(session, job_id, lock=True)
    discarded = _move(session, job_id, task_id, state=TaskState.DISCARDED)
    why = "A task failed and its dead letter was discarded."
    if job.state == JobState.FAILED:
        job.error = why
    deliveries.give_up(session, job_id, why)
    return discarded


def _move(session: Session, job_id: str, task_id: int | None, **values: object) -> list[int]:
    dead = select(Task.id).where(Task.job_id == job_id, Task.state == TaskState.DEAD)
    task_ids = sorted(session.scalars(dead if task_id is None else dead.where(Task.id == task_id)))
    if not task_ids:
        raise NotFoundError(f"Job {job_id} has no dead letters.")
    session.execute(update(Task).where(Task.id.in_(task_ids)).values(**values))
    return task_ids
