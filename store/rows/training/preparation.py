"""Reading a surveyed file's shards and making its training plan, for both the workers and the estimators."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Ints
from svmq.core.data.sampling import even_sample
from svmq.core.data.table import Table
from svmq.core.data.training_rows import TrainingRows
from svmq.core.limits import MAX_SHARD_ROWS
from svmq.core.model.inheritance import Predecessor
from svmq.core.model.notices import columns_with_gaps
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.specs.reading import Layout
from svmq.core.specs.results import DataSummary
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.planning import FileRead, Shard, make_plan
from svmq.core.training.survey import Survey, naming_inheritance
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.chunks import CELLS_PER_SHARD, CHUNKS_PER_SHARD, cut_shards
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.row_counts import RowCounts
from svmq.store.rows.training.outline import read_outline
from svmq.store.rows.training.shard import TrainingShard, read_shard


class ShardSummary(RowCounts):
    """A shard's statistics, available without loading it. `kept` is the number of rows used for training.

    `categories` counts each spelling of a category, or of a special word in a numeric column. If the spec has
    reason codes, `gaps` names the columns that have missing values.
    """

    kept: int
    categories: dict[str, list[tuple[str, int]]]
    gaps: tuple[str, ...]


def training_shards(chunk_stops: Sequence[int], columns: int) -> list[range]:
    """Cut a training file into shards. Samples are drawn shard by shard, so the model depends on the cuts."""
    return list(cut_shards(range(chunk_stops[-1]), chunk_stops, _shard_rows(chunk_stops, columns)))


def surveyed_rows(chunk_stops: Sequence[int], columns: int) -> Ints:
    """Choose one shard's worth of rows, from all over the file."""
    return even_sample(chunk_stops[-1], _shard_rows(chunk_stops, columns))


def _shard_rows(chunk_stops: Sequence[int], columns: int) -> int:
    if len(chunk_stops) == 1:
        return chunk_stops[0]
    by_bytes = CHUNKS_PER_SHARD * int(np.diff(chunk_stops, prepend=0).max())
    return max(1, min(MAX_SHARD_ROWS, CELLS_PER_SHARD // columns, by_bytes))


@dataclass(frozen=True)
class Preparation:
    """How one file is prepared. The `spec` includes the options that the `survey` added."""

    spec: TrainSpec | SearchSpec
    survey: Survey
    predecessor: Predecessor | None
    data: DataSummary
    layout: Layout

    def read(self, cells: Cells, rows: range) -> tuple[ShardSummary, TrainingShard]:
        """Read the `cells` of one shard, which are those `rows` of the file."""
        remarks = Remarks(cells.with_missing(self.spec.missing))
        with naming_inheritance(self.predecessor, self.survey.inherited):
            shard = read_shard(remarks, self.spec, self.survey)
        summary = ShardSummary(
            **dict(RowCounts.of(remarks, rows, self.survey.id_column)),
            kept=shard.kept,
            categories=shard.spelling_counts,
            gaps=columns_with_gaps(shard.features) if self.spec.reason_codes else (),
        )
        return summary, shard

    def plan(
        self,
        summaries: Sequence[ShardSummary],
        outlines: Iterable[pa.Table],
        feature_loaders: Sequence[Callable[[], Table]],
    ) -> tuple[TrainingPlan, TrainingRows]:
        """Put the shards together. Raises InputError or UsageError if no model could be fitted."""
        totals = RowCounts.total(summaries)
        with naming_inheritance(self.predecessor, self.survey.inherited):
            totals.refuse_past(self.spec.max_rejects, self.data.name)
            outline = read_outline(pa.concat_tables(outlines), self.spec, self.survey, self.layout)
        shards = [
            Shard(each.kept, load, each.categories, each.gaps)
            for each, load in zip(summaries, feature_loaders, strict=True)
        ]
        read = FileRead(self.data, self.layout, outline, shards, totals.rejected, totals.rejections)
        return make_plan(self.spec, self.survey, self.predecessor, read)
