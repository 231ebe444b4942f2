"""What the kinds of job share: an input, cut into shards whose rows must all be accounted for."""

from collections.abc import Sequence
from typing import Self

import pyarrow as pa

from svmq.core.arrays import Ints
from svmq.core.limits import WORK_PER_SECOND
from svmq.core.model.model import Model
from svmq.core.records import Record
from svmq.core.specs.reading import Layout
from svmq.core.specs.results import DataSummary
from svmq.host.settings import Settings
from svmq.store.db.tables import Dataset
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.cells import Cells
from svmq.store.ledger.outcomes import NewTask
from svmq.store.ledger.tasks import Finished
from svmq.store.rows.chunks import CELLS_PER_SHARD
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.row_counts import RowCounts
from svmq.store.rows.scored import read_features
from svmq.store.storage.datasets import RowRange, load_table, save_table
from svmq.store.storage.files import Files, StoredFile, job_folder
from svmq.worker.context import TaskContext, repairable

# A shard is sized to take a quarter of the time limit on a slow core.
TIME_LIMIT_SHARE = 0.25


class Input(Record):
    """Describes a job's input. `missing` has the job's missing-value markers, and each model adds more."""

    name: str
    sha256: str
    layout: Layout
    missing: tuple[str, ...]

    @classmethod
    def of(cls, dataset: Dataset, missing: tuple[str, ...]) -> Self:
        return cls(name=dataset.name, sha256=dataset.sha256, layout=dataset.layout, missing=missing)

    def cells(self, files: Files, rows: RowRange, only: Sequence[str] | None = None) -> Cells:
        only = None if self.layout.format == "libsvm" else only
        return rows.cells(files, self.layout, self.name, self.missing, only)

    def first_cells(
        self, files: Files, dataset: Dataset, models: Sequence[Model], named: Sequence[str | None]
    ) -> Cells:
        """Give the first rows. Refuse a file that lacks a `named` column or does not suit the models."""
        cells = self.cells(files, next(RowRange.whole(dataset).split(100)))
        needed = [] if self.layout.format == "libsvm" else [name for m in models for name in m.card.columns]
        cells.require([*named, *needed])
        for model in models:
            read_features(Remarks(cells.with_missing(model.card.missing)), model)
        return cells

    def gathered(
        self, files: Files, shards: Sequence[Finished], texts: Sequence[StoredFile | None]
    ) -> Cells | None:
        """Join what `save_texts` kept of each shard, end to end."""
        tables = []
        for shard, stored in zip(shards, texts, strict=True):
            with repairable(shard):
                tables += [load_table(files, stored)] if stored else []
        return Cells.of_texts(pa.concat_tables(tables), self.layout, self.name) if tables else None

    def summary(self) -> DataSummary:
        return DataSummary(name=self.name, sha256=self.sha256, rows=self.layout.rows)


def save_texts(
    context: TaskContext, cells: Cells, columns: Sequence[str | None], rows: Ints
) -> StoredFile | None:
    """Store a shard's raw text of the segment and protected columns, whose grouping needs all the rows."""
    if not (names := list(dict.fromkeys(filter(None, columns)))):
        return None
    table = pa.Table.from_arrays([cells.text(name).take(from_numpy(rows)) for name in names], names=names)
    return save_table(context.store.files, job_folder(context.job.id), table)


def find_column(cells: Cells, asked: str | None, in_training: str | None) -> str | None:
    """Find the column that was asked for, or else the one from training if the file has it."""
    if asked is not None:
        return cells.find(asked)
    return cells.find(in_training) if in_training and cells.has(in_training) else None


def shard_tasks(
    step: str, ref: str, dataset: Dataset, work_per_row: int, width: int, settings: Settings
) -> list[NewTask]:
    affordable = int(WORK_PER_SECOND * TIME_LIMIT_SHARE * settings.task_timeout / work_per_row)
    rows = max(1, min(settings.shard_rows, affordable, CELLS_PER_SHARD // width))
    shards = RowRange.whole(dataset).split(rows)
    return [
        NewTask(step, f"{step} {ref}: shard {place + 1}", shard.as_json())
        for place, shard in enumerate(shards)
    ]


def total_rows(shards: Sequence[Finished], counts: Sequence[RowCounts], rows: int) -> RowCounts:
    """Add up the shards' counts, having checked that they account for every row exactly once."""
    position = 0
    for shard, counted in zip(shards, counts, strict=True):
        if shard.args["start"] != position:
            break
        position += counted.scored + counted.rejected
    if position != rows or shards[-1].args["stop"] != rows:
        raise RuntimeError(f"The shards account for {position} of {rows} rows.")
    return RowCounts.total(counts)
