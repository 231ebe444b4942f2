"""Training on a table in memory, by the same steps that the service takes for an uploaded frame."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate

import pyarrow as pa

from svmq.core.data.table import Table
from svmq.core.data.training_rows import TrainingRows
from svmq.core.model.inheritance import with_options
from svmq.core.specs.jobs import TrainSpec
from svmq.core.specs.reading import ReadOptions
from svmq.core.specs.results import DataSummary
from svmq.core.training.assembly import UnclearRiskError
from svmq.core.training.candidates import with_kernel
from svmq.core.training.finishing import Trained
from svmq.core.training.in_process import train
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.planning import refuse_oversized
from svmq.estimators.threads import one_blas_thread
from svmq.host.resources import usable_memory_mb
from svmq.host.settings import MAX_CACHE_MB
from svmq.interop.tables import write_parquet
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.cells.columns import stack_rows
from svmq.store.formats.readers import parquet
from svmq.store.formats.readers.opening import TableReader
from svmq.store.formats.readers.source import check_column_count
from svmq.store.rows.chunks import as_chunks
from svmq.store.rows.training.preparation import Preparation, training_shards
from svmq.store.rows.training.shard import TrainingShard
from svmq.store.rows.training.survey import survey_sample
from svmq.store.rows.training.surveyed import SurveyedRows


@dataclass(frozen=True)
class Training:
    """A finished training. `cautions` are the messages that `fit` raises as a warning."""

    trained: Trained
    cells: Cells
    cautions: list[str]


def train_on_table(
    table: pa.Table, name: str, spec: TrainSpec, reading: ReadOptions, threads: int
) -> Training:
    """Train a model on an in-memory table.

    Raises InputError or UsageError where the service would, with one exception: if it is unclear which label
    is the risky one, `_plan` may guess and add a caution.
    """
    check_column_count(table.num_columns, name)
    named, data = with_kernel(spec), write_parquet(table)
    source = parquet.open_source(pa.BufferReader(data), name, reading)
    source.format = "parquet"
    reader = TableReader(source, name, reading)
    chunks = list(as_chunks(reader.batches()))
    layout, width = reader.layout(), table.num_columns
    refuse_oversized(name, layout, named)
    whole, stops = stack_rows(chunks, width), list(accumulate(map(len, chunks)))
    summary = DataSummary(name=name, sha256=hashlib.sha256(data).hexdigest(), rows=layout.rows)
    with one_blas_thread():
        sample = Cells(SurveyedRows.of(whole, layout).table(), layout, name)
        survey = survey_sample(sample, spec, None, threads)
        preparation = Preparation(with_options(spec, survey.options), survey, None, summary, layout)
        plan, rows, guesses = _plan(preparation, whole, training_shards(stops, width), threads)
        # The service's time budget counts the work of all its processes, as CPU time does for threads.
        started, cache_mb = time.process_time(), min(MAX_CACHE_MB, usable_memory_mb() / 2)
        trained = train(plan, rows, threads, cache_mb, lambda: time.process_time() - started)
    routine = set(plan.notes) - set(survey.notes)  # These only say how rows were pooled and folded.
    cautions = [
        *guesses,
        *(f"Do not rely on this model: {doubt}." for doubt in trained.model.card.doubts()),
        *_describe_left_out_rows(plan),
        *(note for note in trained.result.notes if note not in routine),
    ]
    return Training(trained, Cells(whole, layout, name), cautions)


def _plan(
    preparation: Preparation, whole: pa.Table, cuts: list[range], threads: int
) -> tuple[TrainingPlan, TrainingRows, list[str]]:
    """Plan the training, and say so if the risky label had to be guessed."""
    spec, layout, name = preparation.spec, preparation.layout, preparation.data.name
    read = [preparation.read(Cells(whole[rows.start : rows.stop], layout, name), rows) for rows in cuts]
    summaries, shards = zip(*read, strict=True)
    outlines, previews = [shard.outline for shard in shards], [shard.preview for shard in shards]
    parts = summaries, outlines, previews, list(map(_loader, shards)), threads
    try:
        return *preparation.plan(*parts), []
    except UnclearRiskError as unclear:
        # A wrong guess would reverse the monotonic constraints and the policy options. Without those, the
        # guess cannot change a row's probabilities.
        if spec.increasing or spec.decreasing or spec.policy_options:
            raise
        second = unclear.labels[1]
        guessing = replace(preparation, spec=spec.model_copy(update={"positive": second}))
        caution = f'{unclear} For now it is "{second}", which points, reasons and the figures of risk follow.'
        return *guessing.plan(*parts), [caution]


def _loader(shard: TrainingShard) -> Callable[[], Table]:
    return lambda: shard.features


def _describe_left_out_rows(plan: TrainingPlan) -> list[str]:
    return [
        f"{plan.rejected:,} of the rows could not be used and were left out. The first is row {first.row:,} "
        f"(counted from 1), {first.cause.rstrip('.')}."
        for first in plan.rejections[:1]
    ]
