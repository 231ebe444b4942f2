"""The scores of a job that has ended, as they were stored."""

from collections.abc import Iterator

import pyarrow as pa

from svmq.core.errors import ConflictError, HeldError
from svmq.core.specs.reading import DownloadFormat
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.states import JobState
from svmq.store.db.database import Session
from svmq.store.db.tables import Job
from svmq.store.formats.writers import render
from svmq.store.ledger.published import SCORING
from svmq.store.ledger.tasks import Finished
from svmq.store.storage.datasets import RowRange, load_table, save_table
from svmq.store.storage.files import DamagedFileError, Files, StoredFile, job_folder
from svmq.worker.kinds.scoring.plan import ScoringPlan
from svmq.worker.kinds.scoring.shard import finished_shards, read_shard, score_table


def require_scores(job: Job) -> ScoringResult:
    """Return the result of a scoring job that has succeeded, or raise an error that says why it has none."""
    if job.kind != SCORING:
        raise ConflictError(f"Job {job.id} has no scores: its kind is {job.kind}.")
    if job.state == JobState.HELD:
        raise HeldError(f"Job {job.id} is held: publish it with `svmq jobs release {job.id} --reason TEXT`.")
    if job.state != JobState.SUCCEEDED or job.result is None:
        raise ConflictError(f"Job {job.id} has no scores: its state is {job.state}.")
    if job.pruned_at is not None:
        raise ConflictError(f"The scores of job {job.id} were pruned.")
    return ScoringResult.model_validate(job.result)


class StoredScores:
    """A job's stored scores. They are read shard by shard, which may go on after the session has ended."""

    def __init__(self, session: Session, files: Files, job: Job, decimal_comma: bool | None = None) -> None:
        require_scores(job)
        self._decimal_comma = bool(job.spec.get("decimal_comma") if decimal_comma is None else decimal_comma)
        self._files, self._job = files, job
        self.shards = finished_shards(session, job.id)

    def tables(self) -> Iterator[pa.Table]:
        return map(self.table_of, self.shards)

    def encoded(self, format: DownloadFormat) -> Iterator[bytes]:
        return render(self.tables(), format, self._decimal_comma)

    def table_of(self, shard: Finished) -> pa.Table:
        """Load a shard's scores, scoring it again if they are damaged. The same bytes must come out."""
        files, stored = self._files, StoredFile(**shard.result["scores"])
        try:
            return load_table(files, stored)
        except DamagedFileError:
            plan = ScoringPlan.model_validate(self._job.plan)
            rows = RowRange.model_validate(shard.args)
            _, table = score_table(files, plan, read_shard(files, plan, rows), rows.start, 1)
            save_table(files, job_folder(self._job.id), table)
            return load_table(files, stored)
