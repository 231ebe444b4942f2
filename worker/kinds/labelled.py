"""Scoring labelled rows shard by shard, which an evaluation and a recalibration both begin with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from svmq.core.arrays import Array
from svmq.core.data.benchmarks import BenchmarkColumn
from svmq.core.data.counts import spread_counts
from svmq.core.data.examples import Examples
from svmq.core.data.labels import label_key
from svmq.core.data.table import Categories, take_rows
from svmq.core.errors import InputError, UsageError
from svmq.core.evidence.benchmarks import require_two_classes, with_direction
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.overlap import Matches, known_share
from svmq.core.limits import MAX_EVALUATION_PROBABILITIES
from svmq.core.model.card import Declared, ModelCard
from svmq.core.model.groups import known_groups
from svmq.core.model.model import Model
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import EvaluateSpec
from svmq.core.specs.results import Change
from svmq.core.targets.classes import judge_classes
from svmq.core.targets.target import Scored
from svmq.core.training.survey import Counted
from svmq.store.db.tables import Dataset
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.cells import Cells
from svmq.store.ledger.outcomes import Done, NewTask, Outcome
from svmq.store.registry.pinned import PinnedModel
from svmq.store.rows.benchmarks import find_benchmark, read_benchmark
from svmq.store.rows.counted import find_counts
from svmq.store.rows.row_counts import RowCounts
from svmq.store.rows.scored import score_cells
from svmq.store.rows.segments import choose_groups, read_groups
from svmq.store.rows.targets import read_target
from svmq.store.rows.training.shard import read_weights
from svmq.store.storage.datasets import RowRange
from svmq.store.storage.files import StoredFile
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.references import plan_protected, plan_segments
from svmq.worker.kinds.shards import Input, find_column, save_texts, shard_tasks, total_rows

LISTED_CHANGES = 1_000


class LabelledPlan(Record):
    """The plan for scoring labelled rows. The first model is evaluated, and compared with any second."""

    models: tuple[PinnedModel, ...]
    input: Input
    target: str
    id_column: str | None
    weight_column: str | None
    max_rejects: float
    counted: Counted | None
    by: str | None
    protected: tuple[str, ...]
    reference: dict[str, str]
    benchmark: BenchmarkColumn | None = None


class ShardAnswers(RowCounts):
    """The result of one shard's task.

    `recognised` detects overlap with the training data of a model that has no row fingerprints. For each such
    model, it counts the shard's rows that the model stores, as support vectors for example.
    """

    file: StoredFile
    recognised: list[int]
    texts: StoredFile | None


def plan_labelled(store: Store, spec: EvaluateSpec, dataset: Dataset) -> tuple[LabelledPlan, list[NewTask]]:
    with store.database.read() as session:
        pinned = tuple(
            PinnedModel.resolve(session, ref) for ref in (spec.model, spec.against) if ref is not None
        )
    models = [model.load(store.files) for model in pinned]
    card = models[0].card
    if card.task != models[-1].card.task:
        raise UsageError(
            f"{pinned[0].ref} is a {card.task}, and {pinned[-1].ref} is a {models[-1].card.task}."
        )
    if [*map(label_key, card.labels)] != [*map(label_key, models[-1].card.labels)]:
        raise UsageError(
            f"{pinned[0].ref} and {pinned[-1].ref} have different labels or another positive label."
        )
    if dataset.rows * (outputs := max(2, len(card.labels))) > MAX_EVALUATION_PROBABILITIES:
        most = MAX_EVALUATION_PROBABILITIES // outputs
        raise InputError(
            f"{dataset.name} has {dataset.rows:,} rows, and this model is evaluated on {most:,} at most."
        )
    source = Input.of(dataset, spec.missing)
    cells = source.first_cells(
        store.files,
        dataset,
        models,
        [spec.target or card.target, spec.id, spec.weight, spec.by, spec.benchmark],
    )
    protected = [
        cells.find(name) for name in (card.declared.protected if card.declared else ()) if cells.has(name)
    ]
    target, weight = (
        cells.find(spec.target or card.target),
        find_column(cells, spec.weight, card.weight_column),
    )
    rows = RowRange.whole(dataset)
    first_chunk = cache(lambda: source.cells(store.files, rows.part(0, rows.chunks[0].stop)))
    plan = LabelledPlan(
        models=pinned,
        input=source,
        target=target,
        id_column=find_column(cells, spec.id, card.id_column),
        weight_column=weight,
        counted=find_counts(first_chunk(), target, weight, card.columns) if weight and card.labels else None,
        max_rejects=spec.max_rejects,
        by=spec.by and cells.find(spec.by),
        protected=protected,
        reference=plan_protected(spec, card, protected)
        | plan_segments(store.files, source, dataset, spec, card, protected),
        benchmark=_plan_benchmark(spec, card, target, cells, first_chunk),
    )
    work, width = (
        sum(model.predictor.work_per_row for model in models),
        len(source.layout.columns) + len(card.labels),
    )
    return plan, shard_tasks("evaluate", pinned[0].ref, dataset, work, width, store.settings)


def _plan_benchmark(
    spec: EvaluateSpec, card: ModelCard, target: str, cells: Cells, first_chunk: Callable[[], Cells]
) -> BenchmarkColumn | None:
    """Find the benchmark that was asked for, or else that of the training if this file can supply it."""
    declared = card.declared or Declared()
    if (name := find_column(cells, spec.benchmark, declared.benchmark)) is None:
        return None
    require_two_classes(len(card.labels), target)
    try:
        sample = first_chunk().with_missing(card.missing)
        return find_benchmark(sample, name, target, declared.special, not card.labels)
    except (InputError, UsageError):
        if spec.benchmark:
            raise
        return None  # A comparison that nobody asked for must not stop an evaluation or a recalibration.


def score_labelled(context: TaskContext, plan: LabelledPlan) -> Outcome:
    """Score one shard. A row counts only if it has a known label and every model can score it."""
    rows = RowRange.model_validate(context.task.args)
    cells = plan.input.cells(context.store.files, rows)
    models = [pinned.load(context.store.files) for pinned in plan.models]
    scored = [score_cells(model, cells, context.threads) for model in models]
    labels, remarks = models[0].card.labels, scored[0].remarks
    remarks.rejected = scored[-1].remarks.rejected | remarks.rejected
    truth = read_target(remarks, plan.target, labels)
    weights = read_weights(remarks, plan.weight_column)
    usable = np.flatnonzero(remarks.accepted() & (weights > 0))
    kept, weights = spread_counts(usable, weights, plan.counted.per_row if plan.counted else None)

    arrays: dict[str, Array] = {"truth": truth[kept], "weights": weights[kept]}
    for place, answers in enumerate(scored):
        arrays[f"margins_{place}"] = answers.scores.margins[kept]
        if (fingerprints := models[place].fitted.record.fingerprints) is not None:
            arrays[f"hashes_{place}"] = fingerprints.hash_rows(
                models[place].predictor.features, answers.table
            )[kept]
    if (baseline := models[0].fitted.record.baseline) is not None:
        arrays["baseline"] = np.nan_to_num(baseline.margins(scored[0].table)[kept])
    if plan.benchmark:
        arrays["benchmark"] = read_benchmark(cells.with_missing(models[0].card.missing), plan.benchmark)[kept]

    ours, theirs = scored[0].scores.predicted, scored[-1].scores.predicted
    changed = usable[ours[usable] != theirs[usable]][: LISTED_CHANGES if labels else 0]
    ids = (
        cells.text(plan.id_column).take(from_numpy(changed)).to_pylist()
        if plan.id_column
        else [None] * len(changed)
    )
    changes = [
        Change(
            row=rows.start + at + 1,
            id=id_,
            old=labels[theirs[at]],
            new=labels[ours[at]],
            actual=labels[truth[at]],
        )
        for at, id_ in zip(changed.tolist(), ids, strict=True)
    ]
    recognised = [
        0
        if model.fitted.record.fingerprints
        else model.predictor.count_kept_rows(take_rows(answers.table, kept))
        for model, answers in zip(models, scored, strict=True)
    ]
    file = context.save([change.as_json() for change in changes], arrays)
    texts = save_texts(context, cells, [plan.by, *plan.protected], kept)
    return Done(
        ShardAnswers(
            **dict(RowCounts.of(remarks, rows, plan.id_column)), file=file, recognised=recognised, texts=texts
        ).as_json()
    )


@dataclass(frozen=True)
class Answers:
    """The labels and scores of the usable rows of all shards. `cells` has the columns that make segments."""

    plan: LabelledPlan
    models: list[Model]
    shards: list[ShardAnswers]
    totals: RowCounts
    arrays: dict[str, Array]
    changes: list[Json]
    cells: Cells | None

    @classmethod
    def gather(cls, context: TaskContext, plan: LabelledPlan) -> "Answers":
        """Join the shards' results. Raises InputError if too few rows are usable, or all have one label."""
        finished, files, rows = context.finished("evaluate"), context.store.files, plan.input.layout.rows
        shards = [ShardAnswers.model_validate(shard.result) for shard in finished]
        totals = total_rows(finished, shards, rows)
        totals.refuse_past(plan.max_rejects, plan.input.name)
        parts = [context.load_result(shard) for shard in finished]
        arrays = {name: np.concatenate([part[name] for _, part in parts]) for name in parts[0][1]}
        models = [pinned.load(files) for pinned in plan.models]
        if len(np.unique(arrays["truth"])) < 2:
            what = "classes" if models[0].card.labels else "different numbers"
            raise InputError(
                f'Column "{plan.target}" holds fewer than two {what}, so there is nothing to measure.'
            )
        changes = [change for listed, _ in parts for change in listed][:LISTED_CHANGES]
        cells = plan.input.gathered(files, finished, [shard.texts for shard in shards])
        cells = cells and cells.with_missing([*plan.input.missing, *models[0].card.missing])
        return cls(plan, models, shards, totals, arrays, changes, cells)

    def scored(self, place: int = 0) -> Scored:
        card, truth, weights = self.models[place].card, self.arrays["truth"], self.arrays["weights"]
        examples = (
            Examples({}, truth, weights, card.labels)
            if card.labels
            else Examples({}, np.zeros(len(truth), np.int8), weights, (), truth)
        )
        return Scored(examples, self.arrays[f"margins_{place}"], card.policy)

    def benchmarked(self) -> Scored:
        """Give the first model's margins, with the benchmark's scores if the plan has one."""
        scored, column = self.scored(), self.plan.benchmark
        scores = with_direction(column.name, self.arrays["benchmark"], scored.examples) if column else None
        return scored._replace(benchmark=scores)

    def judged(self) -> Judged:
        """Judge the first model, which must be of classes."""
        return judge_classes(self.scored())

    def groups(self) -> dict[str, Categories]:
        """Group the rows by each protected column in the file, reusing the groups from training if any."""
        known = {name: known_groups(self.models[0].card, name) for name in self.plan.protected}
        return {
            name: read_groups(self.cells, name, groups) if groups else choose_groups(self.cells, name)
            for name, groups in known.items()
            if self.cells
        }

    def overlaps(self) -> dict[str, str]:
        """Write a note for each version that was trained or calibrated on these rows."""
        plan, models, shards, arrays = self.plan, self.models, self.shards, self.arrays
        notes, rows = {}, len(arrays["truth"])
        for place, (pinned, model) in enumerate(zip(plan.models, models, strict=True)):
            repeated = model.card.repeated_share
            matches = [Matches(sum(shard.recognised[place] for shard in shards), rows, repeated)]
            if (fingerprints := model.fitted.record.fingerprints) is not None:
                matches = fingerprints.matches(arrays[f"hashes_{place}"], repeated)
            if model.card.data.sha256 == plan.input.sha256:
                notes[pinned.ref] = f"This is the file that {pinned.ref} was trained on"
            elif (
                (adjusted := model.card.adjusted)
                and adjusted.data
                and adjusted.data.sha256 == plan.input.sha256
            ):
                notes[pinned.ref] = f"This is the file that {pinned.ref} was calibrated on"
            elif fingerprints is not None and fingerprints.are_the_same_rows(arrays[f"hashes_{place}"]):
                notes[pinned.ref] = f"{pinned.ref} was trained on these very rows"
            elif share := known_share(matches):
                notes[pinned.ref] = f"{pinned.ref} was trained on about {share:.0%} of these rows"
        return {ref: f"{note}, so these figures flatter it." for ref, note in notes.items()}
