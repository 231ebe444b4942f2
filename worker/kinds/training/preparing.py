"""Preparing a training job's rows: survey a sample, read each shard, and assemble the labels and folds.

Each is a task that holds one shard's features at most. The request sees only the first chunk. Where that is
the whole file, it takes the three steps itself, so that a small file is refused before any job exists.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from svmq.core.data.examples import Examples
from svmq.core.data.levels import FEWEST_ROWS_OF_A_LEVEL, choose_levels
from svmq.core.data.sampling import even_sample
from svmq.core.data.table import POOLED, Categories, Levels, SparseRows, stack_tables, take_rows
from svmq.core.errors import InputError, UsageError
from svmq.core.limits import (
    KERNEL_LIMIT,
    MAX_SHARD_ROWS,
    MAX_VALIDATION_TASKS,
    TRAINING_LIMIT,
)
from svmq.core.model.candidates import (
    count_settings,
    keeps_all_rows,
    list_candidates,
    with_kernel,
    with_kernel_for,
)
from svmq.core.model.card import Declared
from svmq.core.model.form import named_form
from svmq.core.model.held_out import class_factors
from svmq.core.model.inheritance import Predecessor, with_options
from svmq.core.model.notices import columns_with_gaps, require_wording, unusual_values
from svmq.core.model.policy import Policy
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import FitSpec, SearchSpec, TrainSpec
from svmq.store.db.tables import Dataset, Job
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.cells.columns import stack_rows, take_cells
from svmq.store.ledger.outcomes import Done, NewTask, Outcome, Replanned, Stage
from svmq.store.registry.predecessors import predecessor_for
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.training.assembly import assemble
from svmq.store.rows.training.shard import count_file_rows, read_shard
from svmq.store.rows.training.survey import Survey, check_start, naming_inheritance, survey_sample
from svmq.store.storage.datasets import CHUNKS_PER_SHARD, RowRange, load_table, save_table
from svmq.store.storage.example_files import load_features, save_examples, save_features
from svmq.store.storage.files import DamagedFileError, Files, StoredFile, job_folder
from svmq.store.store import Store
from svmq.worker.context import TaskContext, repairable
from svmq.worker.kinds.kind import refusing_as_the_request_would
from svmq.worker.kinds.shards import CELLS_PER_SHARD, Input, RowCounts, total_rows
from svmq.worker.kinds.training.plan import TrainingPlan, TrainingSpec
from svmq.worker.kinds.training.stages import first_stage

# The candidates are worked out on a sample of the rows, from so many of the shards.
SAMPLED_SHARDS = 10
# A pool of rare categories gets a note if it holds this share of the rows.
NOTED_POOL = 0.01


class Preparation(Record):
    """A job's plan until its rows are prepared. `said` has only the options that were given."""

    asked: Json
    said: Json
    predecessor: Predecessor | None
    input: Input
    rows: RowRange
    survey: Survey | None = None

    def spec(self) -> TrainSpec | SearchSpec:
        said: TrainSpec | SearchSpec = TypeAdapter(TrainingSpec).validate_python(self.said)
        return with_options(said, self.survey.options) if self.survey else said

    def surveyed(self, sample: Cells) -> "Preparation":
        return self.model_copy(update={"survey": survey_sample(sample, self.spec(), self.predecessor)})

    @property
    def shard_rows(self) -> int:
        by_cells = CELLS_PER_SHARD // len(self.input.layout.columns)
        by_bytes = CHUNKS_PER_SHARD * max(chunk.stop - chunk.start for chunk in self.rows.chunks)
        return max(1, min(MAX_SHARD_ROWS, by_cells, by_bytes))

    def title(self, doing: str) -> str:
        return f"{self.asked['kind']} {self.asked['name']}: {doing}"


class PreparedShard(RowCounts):
    """`kept` rows are in `features`. `categories` counts each spelling of a category or a word.

    If the spec has reason codes, `gaps` are the columns that have any.
    """

    kept: int
    features: StoredFile
    outline: StoredFile
    categories: dict[str, list[tuple[str, int]]]
    gaps: tuple[str, ...] = ()


def plan_training(store: Store, job: Job, spec: TrainSpec | SearchSpec, dataset: Dataset) -> Stage:
    with store.database.read() as session:
        predecessor = predecessor_for(session, spec, dataset.layout["columns"])
    form = predecessor.forming(spec) if predecessor else {}
    # This refuses options that can never work before any row is read.
    named = with_kernel(with_options(spec, form), dataset.layout["format"] == "libsvm")
    preparation = Preparation(
        asked=spec.as_json(),
        said=spec.model_dump(mode="json", exclude_unset=True) | {"kind": spec.kind},
        predecessor=predecessor,
        input=Input.of(dataset, ()),
        rows=RowRange.whole(dataset),
    )
    with naming_inheritance(predecessor, form):
        _refuse_oversized(preparation.input, named)
    job.model, job.plan, rows = spec.name, preparation.as_json(), preparation.rows
    cells = preparation.input.cells(store.files, rows.part(0, rows.chunks[0].stop))
    if len(cells) < dataset.rows:
        check_start(cells, spec)
        return Stage([], NewTask("survey", preparation.title("choose the columns")))
    preparation, folder = preparation.surveyed(cells), job_folder(job.id)
    shard = _read(store.files, folder, preparation, rows, cells)
    try:
        plan = _assemble(store.files, folder, preparation, [shard], shard)
    except (InputError, UsageError):
        store.files.remove_folder(folder)  # There will be no job, so pruning would never find these rows.
        raise
    job.spec, job.plan = plan.spec.as_json(), plan.as_json()
    return first_stage(plan)


@refusing_as_the_request_would
def run_survey(context: TaskContext) -> Outcome:
    """The sample is one shard's worth of rows, drawn from the whole file."""
    preparation, files = Preparation.model_validate(context.job.plan), context.store.files
    source, chunks = preparation.input, preparation.rows.chunks
    wanted = even_sample(source.layout.rows, preparation.shard_rows)
    done, drawn, width = 0, [], len(source.layout.columns)
    if saved := context.resume():
        with suppress(DamagedFileError):  # Then the sample is drawn afresh.
            done, drawn = saved[0]["chunks"], [load_table(files, StoredFile(**saved[0]["drawn"]))]
    for place, chunk in enumerate(chunks[done:], done + 1):
        here = wanted[slice(*np.searchsorted(wanted, [chunk.start, chunk.stop]))] - chunk.start
        drawn.append(take_cells(load_table(files, chunk.file), here))
        if context.should_pause():
            so_far = save_table(files, job_folder(context.job.id), stack_rows(drawn, width))
            return context.pause({"chunks": place, "drawn": so_far}, {})
    preparation = preparation.surveyed(Cells(stack_rows(drawn, width), source.layout, source.name))
    reads = [
        NewTask("read", preparation.title(f"read shard {place + 1}"), shard.as_json())
        for place, shard in enumerate(preparation.rows.split(preparation.shard_rows))
    ]
    stage = Stage(reads, NewTask("assemble", preparation.title("make the folds")))
    return Done({}, stage, Replanned(context.job.spec, preparation.as_json()))


@refusing_as_the_request_would
def run_read(context: TaskContext) -> Outcome:
    preparation, rows = (
        Preparation.model_validate(context.job.plan),
        RowRange.model_validate(context.task.args),
    )
    files = context.store.files
    shard = _read(files, job_folder(context.job.id), preparation, rows, preparation.input.cells(files, rows))
    return Done(shard.as_json())


@refusing_as_the_request_would
def run_assemble(context: TaskContext) -> Outcome:
    preparation, finished = Preparation.model_validate(context.job.plan), context.finished("read")
    shards, files = [PreparedShard.model_validate(shard.result) for shard in finished], context.store.files
    for place in range((context.resume() or (0, {}))[0], len(shards)):
        with repairable(finished[place]):  # No later task could have a damaged shard read again.
            files.get(shards[place].features)
            files.get(shards[place].outline)
        if context.should_pause():
            return context.pause(place + 1, {})
    totals = total_rows(finished, shards, preparation.input.layout.rows)
    plan = _assemble(files, job_folder(context.job.id), preparation, shards, totals)
    return Done({}, first_stage(plan), Replanned(plan.spec.as_json(), plan.as_json()))


def _read(files: Files, folder: str, preparation: Preparation, rows: RowRange, cells: Cells) -> PreparedShard:
    assert preparation.survey is not None
    spec = preparation.spec()
    remarks = Remarks(cells.with_missing(spec.missing))
    with naming_inheritance(preparation.predecessor, preparation.survey.inherited):
        shard = read_shard(remarks, spec, preparation.survey)
    return PreparedShard(
        **dict(RowCounts.of(remarks, rows, preparation.survey.id_column)),
        kept=shard.kept,
        features=save_features(files, folder, shard.features),
        outline=save_table(files, folder, shard.outline),
        categories=shard.spelling_counts,
        gaps=columns_with_gaps(shard.features) if spec.reason_codes else (),
    )


def _assemble(
    files: Files, folder: str, preparation: Preparation, shards: Sequence[PreparedShard], totals: RowCounts
) -> TrainingPlan:
    source, survey, predecessor, spec = (
        preparation.input,
        preparation.survey,
        preparation.predecessor,
        preparation.spec(),
    )
    assert survey is not None
    with naming_inheritance(predecessor, survey.inherited):
        totals.refuse_past(spec.max_rejects, source.name)
        outline = pa.concat_tables(load_table(files, shard.outline) for shard in shards)
        assembly = assemble(outline, spec, survey, predecessor, source.layout)
        examples, folds, inherited = assembly.examples, assembly.folds, survey.inherited | assembly.inherited
        levels = _merge_levels(shards, survey)
        sample = _sample_examples(files, shards, examples, levels)
        spec = with_kernel_for(assembly.spec, sample, len(examples), source.layout.format == "libsvm")
    with naming_inheritance(predecessor, inherited):
        kinds = {
            name: "sparse" if isinstance(each, SparseRows) else "" for name, each in sample.table.items()
        }
        Policy.of(spec).require_fits(kinds, len(examples.labels))
    if "reason_codes" not in inherited:  # Older codes never stop a retraining, and get a caution instead.
        gaps = dict.fromkeys(name for shard in shards for name in shard.gaps)
        words = {name: column.words for name, column in survey.features.items()}
        require_wording(spec.reason_codes, unusual_values(gaps, spec.special_among(sample.table), words))
    training = examples.take(folds.training_rows(None))
    rate = float(np.average(training.truth == 1, weights=training.weights))
    _refuse_oversized(source, spec)
    if (tasks := (settings := count_settings(spec)) * len(folds)) > MAX_VALIDATION_TASKS:
        raise UsageError(
            f"{settings} kernel settings in {len(folds):,} folds make {tasks:,} tasks, "
            f"and the limit is {MAX_VALIDATION_TASKS:,}."
        )
    codes = [name for name, column in survey.features.items() if column.kind == "codes"]
    declared = Declared.among(
        with_options(spec, {"categorical": codes}).as_json() | {"form": named_form(preparation.spec())}
    )
    return TrainingPlan(
        spec=spec,
        asked=preparation.asked,
        inherited={"from": predecessor.ref, **inherited} if predecessor and inherited else {},
        declared=predecessor.passed_on(declared, source.layout.columns) if predecessor else declared,
        examples=save_examples(
            files, folder, examples, folds, [shard.features for shard in shards], levels, assembly.protected
        ),
        target=survey.target,
        id_column=survey.id_column,
        weight_column=survey.weight_column,
        labels=examples.labels,
        rows=len(training),
        folding=assembly.folding,
        class_factors=spec.base_rate and class_factors(rate, spec.base_rate).tolist(),
        folds=len(folds),
        grid=list_candidates(spec, sample),
        data=source.summary().model_copy(
            update={"rows": count_file_rows(outline, folds.training_rows(None))}
        ),
        rejected=totals.rejected,
        rejections=totals.rejections,
        notes=[*survey.notes, *_describe_pooling(sample), *assembly.notes],
    )


def _merge_levels(shards: Sequence[PreparedShard], survey: Survey) -> dict[str, Levels]:
    levels = {}
    for column in shards[0].categories:
        counts = [count for shard in shards for count in shard.categories[column]]
        words = survey.features[column].words
        levels[column] = Levels(words, tuple(sorted(dict(counts)))) if words else choose_levels(counts)
    return levels


def _describe_pooling(sample: Examples) -> list[str]:
    shares = {
        name: np.average(column.codes == column.names.index(POOLED), weights=sample.weights)
        for name, column in sample.table.items()
        if isinstance(column, Categories)
    }
    pooled = [f'"{name}" ({share:.0%} of rows)' for name, share in shares.items() if share >= NOTED_POOL]
    rule = f"Categories of under {FEWEST_ROWS_OF_A_LEVEL} rows were pooled, and score as new ones do"
    return [f"{rule}, in {', '.join(pooled)}."] if pooled else []


def _sample_examples(
    files: Files, shards: Sequence[PreparedShard], examples: Examples, levels: dict[str, Levels]
) -> Examples:
    """About one shard's worth, which of a single shard is every row."""
    starts = np.cumsum([0, *(shard.kept for shard in shards)])
    filled = np.flatnonzero(np.diff(starts))
    chosen = filled[np.unique(np.linspace(0, len(filled) - 1, SAMPLED_SHARDS).astype(int))].tolist()
    each = max(shard.kept for shard in shards) // len(chosen) + 1
    rows = {at: even_sample(shards[at].kept, each) for at in chosen}
    parts = [take_rows(load_features(files, shards[at].features), rows[at]) for at in chosen]
    taken = np.concatenate([starts[at] + rows[at] for at in chosen])
    return Examples(
        stack_tables(parts, levels), examples.truth[taken], examples.weights[taken], examples.labels
    )


def _refuse_oversized(source: Input, spec: FitSpec) -> None:
    rows, columns = source.layout.rows, len(source.layout.columns)
    for limit in (TRAINING_LIMIT, *[KERNEL_LIMIT] * keeps_all_rows(spec)):
        limit.check(source.name, rows, columns)
