"""Freeing old files. Rows are marked first and files swept after, so a crash leaves only spare files."""

from collections.abc import Sequence

from sqlalchemy import delete, exists, select, update
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError
from svmq.core.records import Record
from svmq.core.states import DELIVERED_RUN, JobState, TaskState
from svmq.store.database import now
from svmq.store.files import job_folder
from svmq.store.store import Store
from svmq.store.tables import Dataset, Job, ModelVersion, Run, Task, Traffic

DAY_SECONDS = 86_400
# A file that no row names may belong to an upload or a job that is about to be recorded.
GRACE_SECONDS = DAY_SECONDS
FOLDERS = ("jobs", "datasets", "models")


class Pruned(Record):
    jobs: int
    unauditable_runs: int
    datasets: int
    files: int
    bytes: int
    dry_run: bool


def prune(store: Store, days: float, decision_days: float | None, dry_run: bool) -> Pruned:
    """Published scores and their inputs stay unless `decision_days` is given. Models always stay."""
    if not store.has_storage_to_itself():
        raise ConflictError(
            "The stored files belong to another database too, so nothing was removed: "
            "check SVMQ_DATABASE_URL and SVMQ_STORAGE_URL."
        )
    sizes = {key: size for folder in FOLDERS for key, size in store.files.sizes(folder).items()}
    with store.database.write() as session:
        moment = now(session)
        jobs, datasets = _mark(session, moment, days, decision_days)
        needed, pruned_jobs = _needed(session), _job_folders(session, pruned=True)
        if dry_run:
            session.rollback()

    def is_spare(key: str) -> bool:
        folder = "/".join(key.split("/")[:2])
        if folder in needed:
            return False
        return folder in pruned_jobs or store.files.modified(key) < moment - GRACE_SECONDS

    files = size = 0
    for key in filter(is_spare, sizes):
        files, size = files + 1, size + sizes[key]
        if not dry_run:
            store.files.remove(key)
    if not dry_run:
        for folder in pruned_jobs & {"/".join(key.split("/")[:2]) for key in sizes}:
            store.files.drop_empty_folders(folder)
        for upload in store.settings.home_folder("uploads").iterdir():
            if upload.exists() and upload.stat().st_mtime < moment - GRACE_SECONDS:
                upload.unlink(missing_ok=True)
    return Pruned(
        jobs=len(jobs),
        unauditable_runs=sum(jobs),
        datasets=datasets,
        files=files,
        bytes=size,
        dry_run=dry_run,
    )


def _mark(
    session: Session, moment: float, days: float, decision_days: float | None
) -> tuple[Sequence[bool], int]:
    """For each job that is marked, whether it held decisions; and the count of data sets."""
    cutoff = moment - days * DAY_SECONDS
    replayable = exists().where(Task.job_id == Job.id, Task.state == TaskState.DEAD)
    over = Job.state.in_((JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED)) & ~replayable
    decided = (Job.kind == "score") & (Job.state == JobState.SUCCEEDED) & ~Job.shadow
    old = ~decided & (Job.finished_at < cutoff)
    if decision_days is not None:
        undelivered = exists().where(Run.job_id == Job.id, Run.state.not_in(DELIVERED_RUN))
        old |= decided & ~undelivered & (Job.finished_at < moment - decision_days * DAY_SECONDS)
    jobs = session.scalars(
        update(Job).where(Job.pruned_at.is_(None), over, old).values(pruned_at=moment).returning(decided)
    ).all()

    its_jobs = exists().where(Job.dataset_id == Dataset.id)
    spare = ~its_jobs.where(Job.pruned_at.is_(None)) & (
        its_jobs | (Dataset.created_at < min(cutoff, moment - GRACE_SECONDS))
    )
    datasets = session.scalars(
        update(Dataset)
        .where(Dataset.pruned_at.is_(None), spare)
        .values(pruned_at=moment)
        .returning(Dataset.id)
    ).all()
    session.execute(delete(Traffic).where(Traffic.hour < cutoff // 3600))
    return jobs, len(datasets)


def _needed(session: Session) -> set[str]:
    """Data sets with the same rows share their chunks, so a chunk is needed if any of them is."""
    in_use = exists().where(Job.dataset_id == Dataset.id, Job.pruned_at.is_(None))
    chunk_lists = session.scalars(select(Dataset.chunks).where(Dataset.pruned_at.is_(None) | in_use))
    chunks = {chunk["file"]["key"] for chunks in chunk_lists for chunk in chunks}
    models = {file["key"] for file in session.scalars(select(ModelVersion.file))}
    return chunks | models | _job_folders(session, pruned=False)


def _job_folders(session: Session, pruned: bool) -> set[str]:
    ids = session.scalars(
        select(Job.id).where(Job.pruned_at.is_not(None) if pruned else Job.pruned_at.is_(None))
    )
    return set(map(job_folder, ids))
