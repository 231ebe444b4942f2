"""Deleting old files. Database rows are marked as pruned first, so a crash leaves only unused files."""

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError
from svmq.core.records import Record
from svmq.core.specs.jobs import BacktestSpec, kind_name
from svmq.core.specs.states import JobState, TaskState
from svmq.store.db.database import now
from svmq.store.db.tables import Dataset, Job, Piece, Task, Traffic
from svmq.store.ledger.published import PUBLISHED, ended_before
from svmq.store.rows.encoded import encoded_folder
from svmq.store.storage import host_copies
from svmq.store.storage.datasets import scratch_folder
from svmq.store.storage.files import PassingFile, job_folder
from svmq.store.storage.pieces import chunks_folder, pieces_folder
from svmq.store.store import Store

DAY_SECONDS = 86_400
# A chunk that was written lately may belong to an upload of the same rows that is about to be recorded.
GRACE_SECONDS = DAY_SECONDS
FOLDERS = ("jobs", "datasets")


class Pruned(Record):
    jobs: int
    unauditable_runs: int
    datasets: int
    files: int
    bytes: int
    dry_run: bool


def prune(
    store: Store, days: float, decision_days: float | None, dry_run: bool, take_over: bool = False
) -> Pruned:
    """Delete old files that this database has on record, unless another database may need them.

    Published scores and their inputs stay unless `decision_days` is given. Models always stay, and so
    do scores that can still be delivered, or that a back-test is reading.
    """
    if not take_over and (others := store.marks.other_databases()):
        raise ConflictError(
            "Nothing was removed, as the stored files may belong to another database too: "
            f"{'; '.join(others)}. Check SVMQ_DATABASE_URL and SVMQ_STORAGE_URL. "
            "If no other database needs these files any more, as after an upgrade, a move, a restore or a "
            "failover, say so once with `svmq prune --take-over`."
        )
    sizes = {key: size for folder in FOLDERS for key, size in store.files.sizes(folder).items()}
    with store.database.write() as session:
        moment = now(session)
        jobs, published, datasets = _mark(session, moment, days, decision_days)
        spare_chunks, pruned_folders = _spare_chunks(session), _pruned_folders(session)
        spare_copies = _encoded_folders(session)
        if dry_run:
            session.rollback()

    def is_spare(key: str) -> bool:
        if _folder_of(key) in pruned_folders:
            return True
        chunk = key.partition(".")[0]  # A crash can leave a draft of it.
        is_unused = chunk in spare_chunks or _folder_of(key) in spare_chunks
        is_unused |= key.rpartition("/")[0] in spare_copies
        return is_unused and store.files.modified(key) < moment - GRACE_SECONDS

    spare = list(filter(is_spare, sizes))
    if not dry_run:
        for key in spare:
            store.files.remove(key)
        for folder in (pruned_folders | spare_chunks) & set(map(_folder_of, sizes)):
            store.files.drop_empty_folders(folder)
        for upload in scratch_folder(store).iterdir():
            if upload.exists() and upload.stat().st_mtime < moment - GRACE_SECONDS:
                upload.unlink(missing_ok=True)
        host_copies.delete_unused(store.settings.home_folder(host_copies.FOLDER))
        if take_over:  # This comes last, as it needs room to write.
            store.marks.forget_others()
    return Pruned(
        jobs=jobs,
        unauditable_runs=published,
        datasets=datasets,
        files=len(spare),
        bytes=sum(sizes[key] for key in spare),
        dry_run=dry_run,
    )


def _mark(session: Session, moment: float, days: float, decision_days: float | None) -> tuple[int, int, int]:
    """Mark what is old as pruned. Return the counts of jobs, of published jobs and of data sets."""
    cutoff = moment - days * DAY_SECONDS
    replayable = exists().where(Task.job_id == Job.id, Task.state == TaskState.DEAD)
    over = Job.state.in_((JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED)) & ~replayable

    def mark(*which: ColumnElement[bool]) -> int:
        marking = update(Job).where(Job.pruned_at.is_(None), over, *which).values(pruned_at=moment)
        return len(session.connection().scalars(marking.returning(Job.id)).all())

    others = mark(~PUBLISHED, ended_before(cutoff))
    # A back-test may read any of its model's runs, also when it is replayed.
    tested = session.scalars(select(Job.model).where(Job.kind == kind_name(BacktestSpec), ~over)).all()
    runs = 0
    if decision_days is not None:
        runs = mark(PUBLISHED, Job.model.not_in(tested), ended_before(moment - decision_days * DAY_SECONDS))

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
    return others + runs, runs, len(datasets)


def _spare_chunks(session: Session) -> set[str]:
    """Return the chunks, and the folders of pieces' chunks, that no data set needs any more.

    Data sets with the same rows share chunks.
    """
    in_use = exists().where(Job.dataset_id == Dataset.id, Job.pruned_at.is_(None))
    needed: set[str] = set()
    unneeded: set[str] = set()
    is_kept = Dataset.pruned_at.is_(None) | in_use
    for chunks, kept in session.execute(select(Dataset.chunks, is_kept)):
        (needed if kept else unneeded).update(chunk["file"]["key"] for chunk in chunks)
    for file, kept in session.execute(select(Piece.file, is_kept).join(Dataset)):
        (needed if kept else unneeded).add(chunks_folder(PassingFile(**file)))
    return unneeded - needed


def _pruned_folders(session: Session) -> set[str]:
    """Return the folders that belong to one pruned job, or hold the pieces of one pruned data set."""
    jobs, datasets = (select(each.id).where(each.pruned_at.is_not(None)) for each in (Job, Dataset))
    return {*map(job_folder, session.scalars(jobs)), *map(pieces_folder, session.scalars(datasets))}


def _encoded_folders(session: Session) -> set[str]:
    """Return the folders of scores that await a delivery, which can do without them if it still comes."""
    return set(map(encoded_folder, session.scalars(select(Job.id).where(Job.pruned_at.is_(None)))))


def _folder_of(key: str) -> str:
    return "/".join(key.split("/")[:2])
