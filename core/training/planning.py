"""Making a training's plan from the rows that were read, or refusing what could never be fitted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from svmq.core.data.examples import Examples
from svmq.core.data.levels import FEWEST_ROWS_OF_A_LEVEL, choose_levels
from svmq.core.data.sampling import even_sample
from svmq.core.data.table import POOLED, Categories, Levels, SparseRows, Table, stack_tables, take_rows
from svmq.core.data.training_rows import TrainingRows, choose_judged_rows
from svmq.core.errors import UsageError
from svmq.core.limits import KERNEL_LIMIT, MAX_VALIDATION_TASKS, TRAINING_LIMIT
from svmq.core.model.card import Declared
from svmq.core.model.form import named_form
from svmq.core.model.held_out import class_factors
from svmq.core.model.inheritance import Predecessor, with_options
from svmq.core.model.notices import require_wording, unusual_values
from svmq.core.model.policy import Policy
from svmq.core.specs.jobs import FitSpec, SearchSpec, TrainSpec
from svmq.core.specs.reading import Layout
from svmq.core.specs.results import DataSummary, Rejection
from svmq.core.training.assembly import Outline, assemble
from svmq.core.training.candidates import (
    count_settings,
    keeps_all_rows,
    list_companions,
    list_grid,
    with_kernel_for,
)
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.survey import Survey, naming_inheritance

# The candidates are worked out on a sample of the rows, from this many of the shards.
SAMPLED_SHARDS = 10
# A pool of rare categories gets a note if it holds this share of the rows.
NOTED_POOL = 0.01


@dataclass(frozen=True)
class Shard:
    """One shard of a training file, which has `rows` rows. `load` reads its features.

    `spelling_counts` counts each spelling of a category, or of a word in a numeric column. If the spec has
    reason codes, `gaps` names the columns that have missing values.
    """

    rows: int
    load: Callable[[], Table]
    spelling_counts: Mapping[str, Sequence[tuple[str, int]]]
    gaps: Sequence[str]


@dataclass(frozen=True)
class FileRead:
    """Holds everything that was read from a training file."""

    data: DataSummary
    layout: Layout
    outline: Outline
    shards: Sequence[Shard]
    rejected: int
    rejections: Sequence[Rejection]


def make_plan(
    said: TrainSpec | SearchSpec, survey: Survey, predecessor: Predecessor | None, read: FileRead
) -> tuple[TrainingPlan, TrainingRows]:
    """Make the plan. `said` has the user's options, with those that the survey step added.

    Raises InputError or UsageError if no model could be fitted.
    """
    shards, is_libsvm = read.shards, read.layout.format == "libsvm"
    with naming_inheritance(predecessor, survey.inherited):
        assembly = assemble(read.outline, said, survey, predecessor, is_libsvm)
        examples, folds, inherited = assembly.examples, assembly.folds, survey.inherited | assembly.inherited
        levels = _merge_levels(shards, survey)
        sample = _sample_examples(shards, examples, levels)
        spec = with_kernel_for(assembly.spec, sample, len(examples), is_libsvm)
    with naming_inheritance(predecessor, inherited):
        kinds = {
            name: "sparse" if isinstance(each, SparseRows) else "" for name, each in sample.table.items()
        }
        Policy.of(spec).require_fits(kinds, len(examples.labels))
    if "reason_codes" not in inherited:  # Incomplete inherited codes only get a warning, not an error.
        gaps = dict.fromkeys(name for shard in shards for name in shard.gaps)
        words = {name: column.words for name, column in survey.features.items()}
        require_wording(spec.reason_codes, unusual_values(gaps, spec.special_among(sample.table), words))
    training = examples.take(folds.training_rows(None))
    rate = float(np.average(training.truth == 1, weights=training.weights))
    refuse_oversized(read.data.name, read.layout, spec)
    if (tasks := (settings := count_settings(spec)) * len(folds)) > MAX_VALIDATION_TASKS:
        raise UsageError(
            f"{settings} kernel settings in {len(folds):,} folds make {tasks:,} tasks, "
            f"and the limit is {MAX_VALIDATION_TASKS:,}."
        )
    codes = [name for name, column in survey.features.items() if column.kind == "codes"]
    declared = Declared.among(
        with_options(spec, {"categorical": codes}).as_json() | {"form": named_form(said)}
    )
    copies = read.outline.copies
    repeats = 0 if copies is None else np.count_nonzero(copies[folds.training_rows(None)])
    plan = TrainingPlan(
        spec=spec,
        inherited={"from": predecessor.ref, **inherited} if predecessor and inherited else {},
        declared=predecessor.passed_on(declared, read.layout.columns) if predecessor else declared,
        target=survey.target,
        id_column=survey.id_column,
        weight_column=survey.weight_column,
        labels=examples.labels,
        rows=len(training),
        folding=assembly.folding,
        class_factors=spec.base_rate and class_factors(rate, spec.base_rate).tolist(),
        folds=len(folds),
        grid=list_grid(spec, sample),
        companions=list_companions(spec),
        data=read.data.model_copy(update={"rows": int(len(training) - repeats)}),
        rejected=read.rejected,
        rejections=read.rejections,
        notes=[*survey.notes, *_describe_pooling(sample), *assembly.notes],
    )
    judged, loaders = choose_judged_rows(examples, folds), [shard.load for shard in shards]
    return plan, TrainingRows(examples, folds, judged, read.outline.protected, levels, loaders)


def refuse_oversized(name: str, layout: Layout, spec: FitSpec) -> None:
    for limit in (TRAINING_LIMIT, *[KERNEL_LIMIT] * keeps_all_rows(spec)):
        limit.check(name, layout.rows, len(layout.columns))


def _merge_levels(shards: Sequence[Shard], survey: Survey) -> dict[str, Levels]:
    levels = {}
    for column in shards[0].spelling_counts:
        counts = [count for shard in shards for count in shard.spelling_counts[column]]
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


def _sample_examples(shards: Sequence[Shard], examples: Examples, levels: dict[str, Levels]) -> Examples:
    """Draw about one shard's worth of rows, which is all of them if there is one shard."""
    starts = np.cumsum([0, *(shard.rows for shard in shards)])
    filled = np.flatnonzero(np.diff(starts))
    chosen = filled[np.unique(np.linspace(0, len(filled) - 1, SAMPLED_SHARDS).astype(int))].tolist()
    each = max(shard.rows for shard in shards) // len(chosen) + 1
    rows = {at: even_sample(shards[at].rows, each) for at in chosen}
    parts = [take_rows(shards[at].load(), rows[at]) for at in chosen]
    taken = np.concatenate([starts[at] + rows[at] for at in chosen])
    return Examples(
        stack_tables(parts, levels), examples.truth[taken], examples.weights[taken], examples.labels
    )
