"""Adding a caller's job once, however often the request is repeated."""

from collections.abc import Callable

from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from svmq.store.db.database import Database
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger.jobs import add_job
from svmq.store.ledger.outcomes import Stage
from svmq.store.storage.datasets import get_dataset


def job_with_key(session: Session, actor: str, idempotency_key: str | None) -> Job | None:
    if idempotency_key is None:
        return None
    return session.scalar(select(Job).filter_by(submitted_by=actor, idempotency_key=idempotency_key))


def add_unless_repeated(
    database: Database, job: Job, idempotency_key: str | None, stage: Stage, dataset: Dataset
) -> Job | None:
    """Add a job. If another took the same idempotency key meanwhile, return that one instead."""

    def add(session: Session) -> None:
        if dataset.rows:
            get_dataset(session, dataset.id, lock=True)  # It may have been pruned meanwhile.
        else:
            session.add(dataset)
            session.flush()
        add_job(session, job, stage)

    return key_unless_repeated(database, job, idempotency_key, add)


def key_unless_repeated(
    database: Database, job: Job, idempotency_key: str | None, accept: Callable[[Session], object]
) -> Job | None:
    """Accept a job and give it its key, in one transaction. If another job has the key, return that one."""
    try:
        with database.write() as session:
            accept(session)
            session.execute(update(Job).filter_by(id=job.id).values(idempotency_key=idempotency_key))
    except IntegrityError:
        with database.read() as session:
            if (earlier := job_with_key(session, job.submitted_by, idempotency_key)) is None:
                raise
            return earlier
    return None
