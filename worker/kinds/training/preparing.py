"""Preparing a training job's rows: survey a sample, read each shard, and assemble the labels and folds.

Each step runs as tasks that hold at most one shard's features in memory. The API request reads only the first
chunk. If that is the whole file, the request runs all three steps, so a bad file is refused before any job
exists.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from svmq.core.errors import InputError, UsageError
from svmq.core.model.inheritance import Predecessor, with_options
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.training.candidates import with_kernel
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.planning import refuse_oversized
from svmq.core.training.stages import next_stage
from svmq.core.training.survey import naming_inheritance
from svmq.store.db.tables import Dataset, Job
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.cells.columns import stack_rows, take_cells
from svmq.store.ledger.outcomes import Done, Outcome, Replanned, Stage
from svmq.store.registry.predecessors import predecessor_for
from svmq.store.rows.training.preparation import ShardSummary, surveyed_rows, training_shards
from svmq.store.rows.training.survey import check_start, survey_sample
from svmq.store.storage.datasets import RowRange, load_table, save_table
from svmq.store.storage.example_files import load_features, save_features, save_training_rows
from svmq.store.storage.files import DamagedFileError, Files, StoredFile, job_folder
from svmq.store.store import Store
from svmq.worker.context import TaskContext, repairable
from svmq.worker.kinds.kind import refusing_as_the_request_would
from svmq.worker.kinds.shards import Input, total_rows
from svmq.worker.kinds.training.job_plan import JobPlan, Prepared


class PreparedShard(ShardSummary):
    features: StoredFile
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
    cells = job_plan.input.cells(store.files, rows.part(0, rows.chunks[0].stop))
    if len(cells) < dataset.rows:
        check_start(cells, spec)
        return Stage([], job_plan.task("survey", "choose the columns"))
    job_plan, folder = _surveyed(job_plan, cells), job_folder(job.id)
    shard = _read(store.files, folder, job_plan, rows, cells)
    try:
        job_plan, plan = _assemble(store.files, folder, job_plan, [shard])
    except (InputError, UsageError):
        store.files.remove_folder(folder)  # There will be no job, so pruning would never find these rows.
        raise
    job.spec, job.plan = plan.spec.as_json(), job_plan.as_json()
    return job_plan.as_tasks(next_stage(plan, []))


@refusing_as_the_request_would
def run_survey(context: TaskContext) -> Outcome:
    job_plan, files = JobPlan.model_validate(context.job.plan), context.store.files
    source, chunks = job_plan.input, job_plan.rows.chunks
    stops, width = [chunk.stop for chunk in chunks], len(source.layout.columns)
    wanted, done, drawn = surveyed_rows(stops, width), 0, []
    if saved := context.resume():
        with suppress(DamagedFileError):  # Then the sample is drawn afresh.
            done, drawn = saved[0]["chunks"], [load_table(files, StoredFile(**saved[0]["drawn"]))]
    for place, chunk in enumerate(chunks[done:], done + 1):
        here = wanted[slice(*np.searchsorted(wanted, [chunk.start, chunk.stop]))] - chunk.start
        drawn.append(take_cells(load_table(files, chunk.file), here))
        if context.should_pause():
            so_far = save_table(files, job_folder(context.job.id), stack_rows(drawn, width))
            return context.pause({"chunks": place, "drawn": so_far}, {})
    job_plan = _surveyed(job_plan, Cells(stack_rows(drawn, width), source.layout, source.name))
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
    files = context.store.files
    shard = _read(files, job_folder(context.job.id), job_plan, rows, job_plan.input.cells(files, rows))
    return Done(shard.as_json())


@refusing_as_the_request_would
def run_assemble(context: TaskContext) -> Outcome:
    job_plan, finished = JobPlan.model_validate(context.job.plan), context.finished("read")
    shards, files = [PreparedShard.model_validate(shard.result) for shard in finished], context.store.files
    for place in range((context.resume() or (0, {}))[0], len(shards)):
        with repairable(finished[place]):  # Verify now: later tasks cannot get a damaged shard reread.
            files.get(shards[place].features)
            files.get(shards[place].outline)
        if context.should_pause():
            return context.pause(place + 1, {})
    total_rows(finished, shards, job_plan.input.layout.rows)  # Checks that no row was lost or read twice.
    job_plan, plan = _assemble(files, job_folder(context.job.id), job_plan, shards)
    return Done(
        {}, job_plan.as_tasks(next_stage(plan, [])), Replanned(plan.spec.as_json(), job_plan.as_json())
    )


def _read(files: Files, folder: str, job_plan: JobPlan, rows: RowRange, cells: Cells) -> PreparedShard:
    summary, shard = job_plan.preparation().read(cells, range(rows.start, rows.stop))
    return PreparedShard(
        **dict(summary),
        features=save_features(files, folder, shard.features),
        outline=save_table(files, folder, shard.outline),
    )


def _assemble(
    files: Files, folder: str, job_plan: JobPlan, shards: Sequence[PreparedShard]
) -> tuple[JobPlan, TrainingPlan]:
    plan, rows = job_plan.preparation().plan(
        shards,
        (load_table(files, shard.outline) for shard in shards),
        [partial(load_features, files, shard.features) for shard in shards],
    )
    stored = save_training_rows(files, folder, rows, [shard.features for shard in shards])
    return job_plan.model_copy(update={"prepared": Prepared(plan=plan, rows=stored)}), plan


def _surveyed(job_plan: JobPlan, sample: Cells) -> JobPlan:
    return job_plan.model_copy(
        update={"survey": survey_sample(sample, job_plan.spec(), job_plan.predecessor)}
    )
