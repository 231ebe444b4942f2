"""Reading a surveyed file's shards and making its training plan, for both the workers and the estimators."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from svmq.core.data.previews import Preview
from svmq.core.data.training_rows import Loader, Shard, TrainingRows
from svmq.core.limits import MAX_SHARD_ROWS
from svmq.core.model.inheritance import Predecessor
from svmq.core.model.notices import columns_with_gaps
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.specs.reading import Layout
from svmq.core.specs.results import DataSummary
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.planning import FileRead, make_plan
from svmq.core.training.survey import Survey, naming_inheritance
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.chunks import CELLS_PER_SHARD, cut_shards
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.row_counts import RowCounts
from svmq.store.rows.training.outline import join_outlines
from svmq.store.rows.training.shard import ShardOutline, TrainingShard, read_shard


class ShardSummary(RowCounts):
    """A shard's statistics, available without loading it. `kept` is the number of rows used for training.

    The features make so many `columns`. If the spec has reason codes, `gaps` names those with missing values.
    """

    kept: int
    columns: int
    gaps: tuple[str, ...]


def training_shards(chunk_stops: Sequence[int], columns: int) -> list[range]:
    """Cut a training file into shards. The model does not depend on the cuts."""
    return list(
        cut_shards(range(chunk_stops[-1]), chunk_stops, min(MAX_SHARD_ROWS, CELLS_PER_SHARD // columns))
    )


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
            shard = read_shard(remarks, self.spec, self.survey, rows.start)
        summary = ShardSummary(
            **dict(RowCounts.of(remarks, rows, self.survey.id_column)),
            kept=shard.kept,
            columns=len(shard.features),
            gaps=columns_with_gaps(shard.features) if self.spec.reason_codes else (),
        )
        return summary, shard

    def plan(
        self,
        summaries: Sequence[ShardSummary],
        outlines: Iterable[ShardOutline],
        previews: Iterable[Preview],
        feature_loaders: Sequence[Loader],
        threads: int,
    ) -> tuple[TrainingPlan, TrainingRows]:
        """Put the shards together. Raises InputError or UsageError if no model could be fitted."""
        totals = RowCounts.total(summaries)
        with naming_inheritance(self.predecessor, self.survey.inherited):
            totals.refuse_past(self.spec.max_rejects, self.data.name)
            outline, spelling_counts = join_outlines(outlines, self.spec, self.survey, self.layout)
        read = FileRead(
            data=self.data,
            layout=self.layout,
            outline=outline,
            columns=summaries[0].columns,
            shards=[Shard(each.kept, load) for each, load in zip(summaries, feature_loaders, strict=True)],
            previews=previews,
            spelling_counts=spelling_counts,
            gaps=list(dict.fromkeys(name for each in summaries for name in each.gaps)),
            rejected=totals.rejected,
            rejections=totals.rejections,
        )
        return make_plan(self.spec, self.survey, self.predecessor, read, threads)
