"""Scoring one shard: its scores, and the counts from which the gates judge the run."""

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array
from svmq.core.data.names import column_key
from svmq.core.data.table import take_rows
from svmq.core.model.model import Model
from svmq.core.specs.outputs import Encoding
from svmq.store.db.database import Session
from svmq.store.formats.buffers import offsets, single_array
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.writers import encode_piece
from svmq.store.ledger.tasks import Finished, finished_tasks
from svmq.store.rows.encoded import encoded_folder
from svmq.store.rows.id_filter import save_id_filter
from svmq.store.rows.output import scores_table
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.repeats import sample_hashes
from svmq.store.rows.row_counts import RowCounts
from svmq.store.rows.scored import ScoredRows, score_cells
from svmq.store.storage.datasets import RowRange, save_table
from svmq.store.storage.files import Files, PassingFile, StoredFile, job_folder
from svmq.worker.context import TaskContext
from svmq.worker.kinds.scoring.citations import count_citations
from svmq.worker.kinds.scoring.plan import ScoringPlan
from svmq.worker.kinds.scoring.predictions import count_predictions
from svmq.worker.kinds.scoring.segments import count_segments


class ShardScores(RowCounts):
    """One shard's result.

    `file` has the counts for drift and the gates. `sample` has hashes of sampled rows, to detect duplicates.
    `encoded` has the same rows as `scores`, in the plan's encoding, and is removed once they are delivered.
    `id_filter` lets an audit skip the shard.
    """

    scores: StoredFile
    encoded: PassingFile | None = None
    id_filter: StoredFile | None = None
    file: StoredFile
    sample: StoredFile | None
    noted: int
    blank_ids: int
    last_row_sound: bool


def finished_shards(session: Session, job_id: str, start: int | None = None) -> list[Finished]:
    """List a scoring job's finished shards in the order of their rows, or only the one at row `start`."""
    shards = finished_tasks(session, job_id, "score", **({} if start is None else {"start": start}))
    return sorted(shards, key=lambda shard: shard.args["start"])


def score_shard(context: TaskContext, plan: ScoringPlan, cells: Cells, start: int) -> ShardScores:
    """Score, count and store one shard, whose first row is row `start` of the input, counted from 0.

    The rest of the input may not have arrived, so nothing here uses its hash or its number of rows.
    """
    files = context.store.files
    scored, table = score_table(files, plan, cells, start, context.threads)
    model = plan.model.load(files)
    values, counts = count_segments(scored, model, plan.by) if plan.by else (None, _count(scored, model))
    counts |= count_citations(scored.reasons, model.card)
    counts |= count_predictions(scored.scores, scored.accepted, model.card)
    folder, ids = job_folder(context.job.id), single_array(table[plan.id_column]) if plan.id_column else None
    return ShardScores(
        **dict(RowCounts.of(scored.remarks, range(start, start + len(cells)), plan.id_column)),
        scores=save_table(files, folder, table),
        id_filter=None if ids is None else save_id_filter(files, folder, ids),
        encoded=plan.encoding and _save_encoded(context, table, start, plan.encoding),
        file=context.save(values, counts),
        sample=_save_sample(context, plan, scored.remarks.cells, model, start),
        noted=len(table) - table["note"].null_count - len(scored.remarks.rejected),
        blank_ids=0 if ids is None else int((np.diff(offsets(ids)) == 0).sum()),
        last_row_sound=_is_last_row_sound(scored.remarks),
    )


def read_shard(files: Files, plan: ScoringPlan, rows: RowRange) -> Cells:
    return plan.input.cells(files, rows, columns_read(files, plan))


def columns_read(files: Files, plan: ScoringPlan) -> list[str]:
    return [*plan.model.load(files).card.columns, *plan.kept, *filter(None, [plan.by])]


def score_table(
    files: Files, plan: ScoringPlan, cells: Cells, start: int, threads: int
) -> tuple[ScoredRows, pa.Table]:
    model = plan.model.load(files)
    scored = score_cells(model, cells, threads, plan.reasons)
    return scored, scores_table(scored, model.card, plan.model.version, start, plan.kept)


def _save_encoded(context: TaskContext, scores: pa.Table, start: int, encoding: Encoding) -> PassingFile:
    piece = encode_piece(scores, start, encoding)
    return context.store.files.put_passing(encoded_folder(context.job.id), piece, durable=False)


def _count(scored: ScoredRows, model: Model) -> dict[str, Array]:
    rows = np.flatnonzero(scored.accepted)
    table = scored.table if scored.accepted.all() else take_rows(scored.table, rows)
    return model.reference.count(model.predictor.features, table, scored.scores.margins[rows])


def _save_sample(
    context: TaskContext, plan: ScoringPlan, cells: Cells, model: Model, start: int
) -> StoredFile | None:
    if not (plan.gates.scheduled and plan.id_column) or cells.layout.format == "libsvm":
        return None
    sample = sample_hashes(cells, plan.id_column, [*model.card.columns, *plan.kept[1:]], start + len(cells))
    return save_table(context.store.files, job_folder(context.job.id), sample)


def _is_last_row_sound(remarks: Remarks) -> bool:
    """Check the last row for signs of a truncated file: it was rejected, or its last value looks odd."""
    last, final_column = len(remarks.cells) - 1, column_key(remarks.cells.layout.columns[-1])
    cut = any(last in rows and column_key(name) == final_column for name, rows in remarks.doubted.items())
    return last not in remarks.rejected and not cut
