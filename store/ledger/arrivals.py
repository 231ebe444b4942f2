"""A job whose input is still arriving. It gains a task for each piece, and cannot end before the last."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, InputError, UnreachableError, UsageError
from svmq.core.specs.states import UNFINISHED_JOB, JobState, TaskState
from svmq.store.db.database import Database, Now, now
from svmq.store.db.tables import Dataset, Job, Piece
from svmq.store.ledger import jobs
from svmq.store.ledger.outcomes import NewTask
from svmq.store.ledger.tasks import refusal_detail

BROKEN_OFF = "Its input stopped arriving."


def begin(session: Session, job: Job, dataset: Dataset, lease_seconds: float) -> None:
    session.add(dataset)
    session.flush()
    job.state, job.arriving_until = JobState.QUEUED, now(session) + lease_seconds
    session.add(job)


def renew(session: Session, job_id: str, lease_seconds: float) -> None:
    arriving = update(Job).where(Job.id == job_id, Job.arriving_until.is_not(None))
    session.execute(arriving.values(arriving_until=Now() + lease_seconds))


def add(session: Session, job_id: str, piece: Piece, task: NewTask) -> None:
    job = _lock_unfinished(session, job_id)
    session.add(piece)
    jobs.add_tasks(session, job.id, job.lane, job.priority, [(task, TaskState.READY)])


def finish(session: Session, job_id: str, closing: NewTask) -> Job:
    """Add the task that waits for all the pieces, now that the input is whole."""
    job = _lock_unfinished(session, job_id)
    job.arriving_until = None
    session.flush()
    jobs.add_tasks(session, job.id, job.lane, job.priority, [(closing, TaskState.WAITING)])
    jobs.settle(session, job_id)
    return job


def _lock_unfinished(session: Session, job_id: str) -> Job:
    """Lock the job, or raise the error with which it has ended, so that no more of its input is received."""
    job = jobs.get_job(session, job_id, lock=True)
    if job.refusal == "input":
        raise InputError(refusal_detail(session, job) or str(job.error), str(job.error))
    if job.refusal:
        raise UsageError(str(job.error))
    if job.state not in UNFINISHED_JOB:
        # The lease may have lapsed while this process was frozen, and then trying again is right.
        kind = UnreachableError if job.error == BROKEN_OFF else ConflictError
        raise kind(f"Job {job_id} ended while its input was arriving. {job.error}")
    return job


def cancel(session: Session, job_id: str, cause: str) -> bool:
    """End the job unless it was accepted. Return True if it was not."""
    job = jobs.get_job(session, job_id, lock=True)
    if job.arriving_until is not None and job.state in UNFINISHED_JOB:
        jobs.abandon_job(session, job_id, JobState.CANCELLED, cause)
    return job.arriving_until is not None


def cancel_lapsed(database: Database, before: float | None) -> None:
    """Cancel the jobs whose receiver has died. Nobody was told that such a job had been accepted."""
    lapsed = (Job.state.in_(UNFINISHED_JOB), Job.arriving_until < (Now() if before is None else before))
    with database.read() as session:
        job_ids = session.scalars(select(Job.id).where(*lapsed)).all()
    for job_id in job_ids:
        with database.write() as session:
            jobs.get_job(session, job_id, lock=True)
            if session.scalar(select(Job.id).where(Job.id == job_id, *lapsed)):  # It may have been renewed.
                cancel(session, job_id, BROKEN_OFF)
