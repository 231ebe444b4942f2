"""The scores of a job that has ended, as they were stored."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import pyarrow as pa

from svmq.core.errors import ConflictError, HeldError
from svmq.core.specs.outputs import DownloadFormat, Encoding
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.states import JobState
from svmq.store.db.database import Session
from svmq.store.db.tables import Job
from svmq.store.exchange.place import ScoresPart
from svmq.store.formats.packing import unpack_table
from svmq.store.formats.threads import in_threads
from svmq.store.formats.writers import arrow_stream, encode_piece, join_pieces
from svmq.store.ledger.published import SCORING
from svmq.store.ledger.tasks import Finished
from svmq.store.storage.datasets import RowRange, save_table
from svmq.store.storage.files import DamagedFileError, Files, PassingFile, StoredFile, job_folder
from svmq.worker.kinds.scoring.plan import ScoringPlan
from svmq.worker.kinds.scoring.shard import finished_shards, read_shard, score_table

_SHARDS_AT_ONCE = 4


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
    """A job's stored scores. They are read shard by shard, which may go on after the session has ended.

    With `start`, they are only those of the shard that begins at that row, counted from 0.
    """

    def __init__(
        self,
        session: Session,
        files: Files,
        job: Job,
        decimal_comma: bool | None = None,
        start: int | None = None,
    ) -> None:
        require_scores(job)
        self._decimal_comma = bool(job.spec.get("decimal_comma") if decimal_comma is None else decimal_comma)
        self._files, self._job = files, job
        self.shards = finished_shards(session, job.id, start)

    def tables(self) -> Iterator[pa.Table]:
        return in_threads(self.table_of, self.shards)

    def encoded(self, format: DownloadFormat) -> Iterable[bytes]:
        if format == "arrow":
            return arrow_stream(self.tables())
        piece_of = partial(self._piece_of, Encoding.of(format, self._decimal_comma))
        return join_pieces(in_threads(piece_of, self.shards, _SHARDS_AT_ONCE), format)

    def parts(self) -> list[ScoresPart]:
        read = partial(self._piece_of, Encoding(format="parts"))
        return [
            ScoresPart(
                shard.args["start"] + 1, shard.args["stop"] - shard.args["start"], partial(read, shard)
            )
            for shard in self.shards
        ]

    def _piece_of(self, encoding: Encoding, shard: Finished) -> bytes:
        """Read the piece that the shard's task encoded. Encode it here if it is gone or of another kind."""
        if (stored := shard.result.get("encoded")) and self._job.plan["encoding"] == encoding.as_json():
            with suppress(DamagedFileError):
                return self._files.get(PassingFile(**stored))
        return encode_piece(self.table_of(shard), shard.args["start"], encoding)

    def table_of(self, shard: Finished) -> pa.Table:
        return unpack_table(self.packed(shard))

    def packed(self, shard: Finished) -> bytes:
        """Load a shard's scores, scoring it again if they are damaged. The same bytes must come out."""
        files, stored = self._files, StoredFile(**shard.result["scores"])
        try:
            return files.get(stored)
        except DamagedFileError:
            plan = ScoringPlan.model_validate(self._job.plan)
            rows = RowRange.model_validate(shard.args)
            _, table = score_table(files, plan, read_shard(files, plan, rows), rows.start, 1)
            save_table(files, job_folder(self._job.id), table)
            return files.get(stored)
