"""Making a training's plan from the rows that were read, or refusing what could never be fitted."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from svmq.core.concurrency import side_by_side
from svmq.core.data.examples import Examples
from svmq.core.data.labels import quote_some
from svmq.core.data.levels import FEWEST_ROWS_OF_A_LEVEL, choose_levels
from svmq.core.data.previews import Preview, gather_sample
from svmq.core.data.table import POOLED, Categories, Levels, SparseRows
from svmq.core.data.training_rows import Shard, TrainingRows, choose_judged_rows, choose_pool
from svmq.core.errors import UsageError
from svmq.core.evidence.benchmarks import with_direction
from svmq.core.limits import KERNEL_LIMIT, MAX_VALIDATION_TASKS, TRAINING_LIMIT
from svmq.core.model.card import Declared
from svmq.core.model.form import named_form
from svmq.core.model.held_out import class_factors
from svmq.core.model.inheritance import Predecessor, with_options
from svmq.core.model.notices import require_wording, unusual_values
from svmq.core.model.policy import Policy
from svmq.core.scorecard.rules import list_unmet, rules_among
from svmq.core.specs.jobs import FitSpec, SearchSpec, TrainSpec
from svmq.core.specs.reading import Layout
from svmq.core.specs.results import DataSummary, Rejection
from svmq.core.training.assembly import Assembly, Outline, assemble
from svmq.core.training.candidates import (
    count_settings,
    keeps_all_rows,
    list_companions,
    list_grid,
    with_kernel_for,
)
from svmq.core.training.plan import TrainingPlan, TrainingSpec
from svmq.core.training.survey import Survey, naming_inheritance

# A pool of rare categories gets a note if it holds this share of the rows.
NOTED_POOL = 0.01
# One step takes the fingerprints of about this many cells.
CELLS_TO_FINGERPRINT = 25_000_000


@dataclass(frozen=True)
class FileRead:
    """Holds everything that was read from a training file, whose features make so many `columns`.

    `previews` yields each shard's preview, once. `spelling_counts` counts each spelling of a category, or of
    a word in a numeric column. If the spec has reason codes, `gaps` names the columns with missing values.
    """

    data: DataSummary
    layout: Layout
    outline: Outline
    columns: int
    shards: Sequence[Shard]
    previews: Iterable[Preview]
    spelling_counts: Mapping[str, Mapping[str, int]]
    gaps: Sequence[str]
    rejected: int
    rejections: Sequence[Rejection]


def make_plan(
    said: TrainSpec | SearchSpec,
    survey: Survey,
    predecessor: Predecessor | None,
    read: FileRead,
    threads: int,
) -> tuple[TrainingPlan, TrainingRows]:
    """Make the plan. `said` has the user's options, with those that the survey step added.

    Raises InputError or UsageError if no model could be fitted.
    """
    is_libsvm = read.layout.format == "libsvm"
    with naming_inheritance(predecessor, survey.inherited):
        assembly, rows = _assemble_rows(said, survey, predecessor, read, threads)
        examples, folds, inherited = assembly.examples, assembly.folds, survey.inherited | assembly.inherited
        sample, _ = rows.sample
        spec = with_kernel_for(assembly.spec, sample, len(examples), is_libsvm)
    to_word = {}
    if (
        spec.reason_codes and "reason_codes" not in inherited
    ):  # Incomplete inherited codes only get a warning.
        words = {name: column.words for name, column in survey.features.items()}
        to_word = unusual_values(read.gaps, spec.special_among(sample.table), words)
    # Columns that are yet to be chosen need reason codes only if they are kept.
    certain = {} if spec.max_columns else sample.table
    with naming_inheritance(predecessor, inherited):
        kinds = {name: "sparse" if isinstance(each, SparseRows) else "" for name, each in certain.items()}
        Policy.of(spec).require_fits(kinds, len(examples.labels))
    require_wording(spec.reason_codes, {name: its for name, its in to_word.items() if name in certain})
    is_training = folds.is_training(None)
    count = int(np.count_nonzero(is_training))
    refuse_oversized(read.data.name, read.layout, spec)
    if (tasks := (settings := count_settings(spec)) * len(folds)) > MAX_VALIDATION_TASKS:
        raise UsageError(
            f"{settings} kernel settings in {len(folds):,} folds make {tasks:,} tasks, "
            f"and the limit is {MAX_VALIDATION_TASKS:,}."
        )
    codes = [name for name, column in survey.features.items() if column.kind == "codes"]
    only = survey.features if spec.only else ()
    declared = Declared.among(
        with_options(spec, {"categorical": codes}).as_json() | {"form": named_form(said), "only": tuple(only)}
    )
    copies, fair = read.outline.copies, predecessor and predecessor.fair
    repeats = 0 if copies is None else np.count_nonzero(copies & is_training)
    plan = TrainingPlan(
        spec=spec,
        inherited={"from": predecessor.ref, **inherited} if predecessor and inherited else {},
        declared=predecessor.passed_on(declared, read.layout.columns) if predecessor else declared,
        target=survey.target,
        id_column=survey.id_column,
        weight_column=survey.weight_column,
        target_kind=assembly.target,
        rows=count,
        folding=assembly.folding,
        class_factors=spec.base_rate and class_factors(_risky_share(rows), spec.base_rate).tolist(),
        folds=len(folds),
        grid=list_grid(spec, sample, assembly.target),
        companions=list_companions(spec),
        fingerprinted=_group_shards(rows),
        to_word=to_word,
        steepest=fair.slope
        if fair and spec.scorecard and spec.bins and fair.sha256 == read.data.sha256
        else None,
        data=read.data.model_copy(update={"rows": int(count - repeats)}),
        rejected=read.rejected,
        rejections=read.rejections,
        notes=[
            *survey.notes,
            *_describe_pooling(sample),
            *_describe_unmet_rules(spec, survey, rows),
            *assembly.notes,
        ],
    )
    return plan, rows


def refuse_oversized(name: str, layout: Layout, spec: FitSpec) -> None:
    for limit in (TRAINING_LIMIT, *[KERNEL_LIMIT] * keeps_all_rows(spec)):
        limit.check(name, layout.rows, len(layout.columns))


def _merge_levels(
    spelling_counts: Mapping[str, Mapping[str, int]], survey: Survey, spec: FitSpec
) -> dict[str, Levels]:
    rules = rules_among(spec.bins, spelling_counts)
    return {
        column: Levels(words, tuple(sorted(counts)))
        if (words := survey.features[column].words)
        else choose_levels(counts.items(), [rule.name for rule in rules.get(column, ())])
        for column, counts in spelling_counts.items()
    }


def _assemble_rows(
    spec: TrainingSpec, survey: Survey, predecessor: Predecessor | None, read: FileRead, threads: int
) -> tuple[Assembly[TrainSpec | SearchSpec], TrainingRows]:
    """Make the labels and the folds, and draw the three samples that the steps share."""
    outline, levels = read.outline, _merge_levels(read.spelling_counts, survey, spec)
    starts = list(accumulate((shard.rows for shard in read.shards), initial=0))
    training = starts[-1]
    if outline.times is not None and outline.test_from is not None:
        training = int(np.count_nonzero(outline.times < outline.test_from))
    assembly, gathered = side_by_side(
        threads,
        lambda: assemble(outline, spec, survey, predecessor, read.layout.format == "libsvm"),
        lambda: gather_sample(zip(starts, read.previews, strict=False), training, levels),
    )
    examples, folds = assembly.examples, assembly.folds
    judged, pool = side_by_side(
        threads,
        lambda: choose_judged_rows(examples, folds),
        lambda: choose_pool(examples, folds, read.columns),
    )
    sample = partial(gathered.labelled, examples)
    rows = TrainingRows(
        examples, folds, judged, pool, outline.protected, levels, read.columns, read.shards, sample
    )
    if survey.benchmark and outline.benchmark is not None:
        (its_examples, its_folds), values = rows.judged_outline(), outline.benchmark[judged.rows]
        rows = replace(
            rows, benchmark=with_direction(survey.benchmark.name, values, its_examples, its_folds.tested)
        )
    return assembly, rows


def _describe_pooling(sample: Examples) -> list[str]:
    shares = {
        name: np.average(column.codes == column.names.index(POOLED), weights=sample.weights)
        for name, column in sample.table.items()
        if isinstance(column, Categories)
    }
    pooled = [f'"{name}" ({share:.0%} of rows)' for name, share in shares.items() if share >= NOTED_POOL]
    rule = f"Categories of under {FEWEST_ROWS_OF_A_LEVEL} rows were pooled, and score as new ones do"
    return [f"{rule}, in {', '.join(pooled)}."] if pooled else []


def _describe_unmet_rules(spec: FitSpec, survey: Survey, rows: TrainingRows) -> list[str]:
    unmet = list_unmet(rules_among(spec.bins, survey.features), rows.levels)
    advice = "If one is misspelt, or was changed by a spreadsheet, its rows are in another bin."
    return (
        [f"The bins name values that no training row has: {quote_some(unmet, 10)}. {advice}"] if unmet else []
    )


def _risky_share(rows: TrainingRows) -> float:
    weights, is_training = rows.outline.weights, rows.folds.is_training(None)
    return float(weights.sum(where=is_training & (rows.outline.truth == 1)) / weights.sum(where=is_training))


def _group_shards(rows: TrainingRows) -> list[tuple[int, int]]:
    """Divide the shards among the steps that take fingerprints. A single shard is left to the last step."""
    shards = len(rows.stored)
    steps = min(shards, math.ceil(len(rows) * rows.columns / CELLS_TO_FINGERPRINT))
    return list(pairwise(shards * step // steps for step in range(steps + 1))) if shards > 1 else []
