"""The scores of a job that has ended, as they were stored."""

from collections.abc import Iterator

import pyarrow as pa
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, HeldError
from svmq.core.records import Json
from svmq.core.specs.states import JobState
from svmq.store.db.tables import Job
from svmq.store.ledger.tasks import Finished, finished_tasks
from svmq.store.storage.datasets import RowRange, load_table, save_table
from svmq.store.storage.files import DamagedFileError, Files, StoredFile, job_folder
from svmq.worker.kinds.scoring.job import ScoringPlan, score_shard


def require_published(job: Job) -> Json:
    """The result of a scoring job that has succeeded. No other job has scores to show."""
    if job.kind != "score":
        raise ConflictError(f"Job {job.id} has no scores: its kind is {job.kind}.")
    if job.state == JobState.HELD:
        raise HeldError(f"Job {job.id} is held: publish it with `svmq jobs release {job.id} --reason TEXT`.")
    if job.state != JobState.SUCCEEDED or job.result is None:
        raise ConflictError(f"Job {job.id} has no scores: its state is {job.state}.")
    if job.pruned_at is not None:
        raise ConflictError(f"The scores of job {job.id} were pruned.")
    return job.result


def published_scores(session: Session, files: Files, job: Job) -> Iterator[pa.Table]:
    """The stored result, shard by shard."""
    require_published(job)
    shards = finished_tasks(session, job.id, "score")
    return (_published_shard(files, job, shard) for shard in shards)


def _published_shard(files: Files, job: Job, shard: Finished) -> pa.Table:
    """A damaged shard is scored again. Its name is its checksum, so only the very same bytes can mend it."""
    stored = StoredFile(**shard.result["scores"])
    try:
        return load_table(files, stored)
    except DamagedFileError:
        _, table = score_shard(
            files, ScoringPlan.model_validate(job.plan), RowRange.model_validate(shard.args), 1
        )
        save_table(files, job_folder(job.id), table)
        return load_table(files, stored)
