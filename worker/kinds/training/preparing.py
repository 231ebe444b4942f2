"""Preparing a training job's rows: survey a sample, read each shard, and assemble the labels and folds.

Each step runs as tasks that hold at most one shard's features in memory, and binning.py has the step that
follows. The API request reads only the first chunk. If that is the whole file, the request runs all three
steps, so a bad file is refused before any job exists.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import pyarrow as pa

from svmq.core.concurrency import side_by_side
from svmq.core.data.previews import Preview
from svmq.core.data.training_rows import TrainingRows
from svmq.core.model.inheritance import Predecessor, with_options
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.training.bins import choose_bins
from svmq.core.training.candidates import with_kernel
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.planning import refuse_oversized
from svmq.core.training.survey import naming_inheritance
from svmq.store.db.tables import Dataset, Job
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.cells.columns import stack_rows
from svmq.store.formats.threads import in_threads
from svmq.store.ledger.outcomes import Done, Outcome, Replanned, Stage
from svmq.store.registry.predecessors import predecessor_for
from svmq.store.rows.training.preparation import ShardSummary, training_shards
from svmq.store.rows.training.shard import ShardOutline
from svmq.store.rows.training.survey import check_start, survey_sample
from svmq.store.rows.training.surveyed import SurveyedRows
from svmq.store.storage.datasets import Chunk, RowRange, load_table, save_table
from svmq.store.storage.example_files import (
    load_features,
    load_features_and_arrays,
    save_features,
    save_training_rows,
)
from svmq.store.storage.files import DamagedFileError, Files, StoredFile, job_folder
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.kind import refusing_as_the_request_would
from svmq.worker.kinds.shards import Input, total_rows
from svmq.worker.kinds.training.binning import Binning, first_stage, run_bin, run_start
from svmq.worker.kinds.training.job_plan import JobPlan, Prepared
from svmq.worker.kinds.training.repairing import get_repairable

_READS_AT_ONCE = 4  # Reads of small files mostly wait for the storage.


class PreparedShard(ShardSummary):
    features: StoredFile
    preview: StoredFile
    outline: StoredFile


def plan_training(store: Store, job: Job, spec: TrainSpec | SearchSpec, dataset: Dataset) -> Stage:
    with store.database.read() as session:
        predecessor = predecessor_for(session, spec, dataset.layout["columns"])
    return plan_inheriting(store, job, spec, dataset, predecessor)


def plan_inheriting(
    store: Store, job: Job, spec: TrainSpec | SearchSpec, dataset: Dataset, predecessor: Predecessor | None
) -> Stage:
    form = predecessor.forming(spec) if predecessor else {}
    # This refuses options that can never work before any row is read.
    named = with_kernel(with_options(spec, form), dataset.layout["format"] == "libsvm")
    job_plan = JobPlan(
        asked=spec.as_json(),
        said=spec.model_dump(mode="json", exclude_unset=True) | {"kind": spec.kind},
        predecessor=predecessor,
        input=Input.of(dataset, ()),
        rows=RowRange.whole(dataset),
    )
    with naming_inheritance(predecessor, form):
        refuse_oversized(dataset.name, job_plan.input.layout, named)
    job.model, job.plan, rows = spec.name, job_plan.as_json(), job_plan.rows
    layout = job_plan.input.layout
    first = stack_rows([load_table(store.files, rows.chunks[0].file)], len(layout.columns))
    cells = Cells(first, layout, dataset.name)
    if len(cells) < dataset.rows:
        check_start(cells, named)
        return Stage([], job_plan.task("survey", "choose the columns"))
    job_plan, folder = _surveyed(job_plan, SurveyedRows.of(first, layout), 1), job_folder(job.id)
    preparation = job_plan.preparation()
    summary, shard = preparation.read(cells, range(len(cells)))
    plan, prepared = preparation.plan(
        [summary], [shard.outline], [shard.preview], [lambda: shard.features], 1
    )
    features = [save_features(store.files, folder, shard.features)]
    job_plan = _with_rows(store.files, folder, job_plan, plan, prepared, features, threads=1)
    job.spec, job.plan = plan.spec.as_json(), job_plan.as_json()
    return first_stage(job_plan, prepared, features)


@refusing_as_the_request_would
def run_survey(context: TaskContext) -> Outcome:
    job_plan, files = JobPlan.model_validate(context.job.plan), context.store.files
    source, chunks = job_plan.input, job_plan.rows.chunks
    done, sample = 0, SurveyedRows(source.layout)
    if saved := context.resume():
        with suppress(DamagedFileError):  # Then the sample is drawn afresh.
            place, seen, stride, drawn = saved[0]
            table = load_table(files, StoredFile(**drawn))
            done, sample = place, SurveyedRows(source.layout, seen, stride, [table])

    def draw(chunk: Chunk) -> pa.Table:
        return sample.wanted_from(load_table(files, chunk.file), chunk.start)

    for place, table in enumerate(in_threads(draw, chunks[done:], context.threads), done + 1):
        sample.add(table)
        if context.should_pause():
            so_far = save_table(files, job_folder(context.job.id), sample.table())
            return context.pause([place, sample.seen, sample.stride, so_far], {})
    job_plan = _surveyed(job_plan, sample, context.threads)
    stops, width = [chunk.stop for chunk in chunks], len(source.layout.columns)
    reads = [
        job_plan.task("read", f"read shard {place + 1}", job_plan.rows.part(rows.start, rows.stop).as_json())
        for place, rows in enumerate(training_shards(stops, width))
    ]
    stage = Stage(reads, job_plan.task("assemble", "make the folds"))
    return Done({}, stage, Replanned(context.job.spec, job_plan.as_json()))


@refusing_as_the_request_would
def run_read(context: TaskContext) -> Outcome:
    job_plan, rows = (
        JobPlan.model_validate(context.job.plan),
        RowRange.model_validate(context.task.args),
    )
    files, folder = context.store.files, job_folder(context.job.id)
    summary, shard = job_plan.preparation().read(
        job_plan.input.cells(files, rows), range(rows.start, rows.stop)
    )
    preview = shard.preview
    stored = PreparedShard(
        **dict(summary),
        features=save_features(files, folder, shard.features),
        preview=save_features(
            files, folder, preview.table, rows=preview.rows, draws=preview.draws, shown=preview.shown
        ),
        outline=files.put(folder, shard.outline.pack()),
    )
    return Done(stored.as_json())


@refusing_as_the_request_would
def run_assemble(context: TaskContext) -> Outcome:
    job_plan, finished = JobPlan.model_validate(context.job.plan), context.finished("read")
    shards, threads = [PreparedShard.model_validate(shard.result) for shard in finished], context.threads
    total_rows(finished, shards, job_plan.input.layout.rows)  # Checks that no row was lost or read twice.
    get, features = partial(get_repairable, context), [shard.features for shard in shards]

    def load_preview(shard: PreparedShard) -> Preview:
        table, beside = load_features_and_arrays(get, shard.preview)
        return Preview(beside["rows"], beside["draws"], beside["shown"], table)

    plan, rows = job_plan.preparation().plan(
        shards,
        in_threads(lambda shard: ShardOutline.unpack(get(shard.outline)), shards, _READS_AT_ONCE),
        in_threads(load_preview, shards, _READS_AT_ONCE),
        [partial(load_features, get, each) for each in features],
        threads,
    )
    job_plan = _with_rows(
        context.store.files, job_folder(context.job.id), job_plan, plan, rows, features, threads
    )
    return Done({}, first_stage(job_plan, rows, features), Replanned(plan.spec.as_json(), job_plan.as_json()))


STEPS = {"survey": run_survey, "read": run_read, "assemble": run_assemble, "bin": run_bin, "start": run_start}


def _with_rows(
    files: Files,
    folder: str,
    job_plan: JobPlan,
    plan: TrainingPlan,
    rows: TrainingRows,
    features: Sequence[StoredFile],
    threads: int,
) -> JobPlan:
    """Store the rows, choose their bins if any fit needs them, and enter both in the job's plan."""

    def save_binning() -> StoredFile | None:
        if not plan.needs_bins:
            return None
        extracted = rows.rows_to_extract() if len(features) > 1 else []
        return Binning(choose_bins(plan.spec, rows.sample[0], threads), dict(rows.levels), extracted).save(
            files, folder
        )

    binning, stored = side_by_side(
        threads, save_binning, lambda: save_training_rows(files, folder, rows, features)
    )
    return job_plan.model_copy(update={"prepared": Prepared(plan=plan, rows=stored, binning=binning)})


def _surveyed(job_plan: JobPlan, sample: SurveyedRows, threads: int) -> JobPlan:
    cells = Cells(sample.table(), job_plan.input.layout, job_plan.input.name)
    survey = survey_sample(cells, job_plan.spec(), job_plan.predecessor, threads)
    return job_plan.model_copy(update={"survey": survey})
