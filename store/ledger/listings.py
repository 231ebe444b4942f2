"""Queries that list jobs and the names of their input files."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session, defer

from svmq.store.db.paging import Part, fetch_part, newest_first
from svmq.store.db.tables import Dataset, Job

WITHOUT_DOCUMENTS = (defer(Job.plan), defer(Job.result), defer(Job.spec))


def list_jobs(
    session: Session, limit: int, after: str | None = None, **wanted: str | int | None
) -> Part[Job]:
    """List jobs, newest first, filtered by `state`, `kind`, `model` or `version`.

    The large JSON columns (plan, result and spec) are loaded only when accessed.
    """
    given = {name: value for name, value in wanted.items() if value}
    query = select(Job).filter_by(**given).options(*WITHOUT_DOCUMENTS)
    return fetch_part(session, newest_first(query, Job, after), limit)


def jobs_with_ids(session: Session, job_ids: Collection[str]) -> list[Job]:
    return list(
        session.scalars(select(Job).where(Job.id.in_(job_ids)).options(defer(Job.plan), defer(Job.spec)))
    )


def file_names(session: Session, job_ids: Collection[str]) -> dict[str, str]:
    """Return the name of the file that each job read, by which people tell their jobs apart."""
    return dict(session.execute(select(Job.id, Dataset.name).join(Dataset).where(Job.id.in_(job_ids))).all())
