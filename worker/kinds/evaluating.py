"""Evaluating a model on labelled rows, alone or against another version."""

from collections.abc import Iterator

import numpy as np

from svmq.core.arrays import Array
from svmq.core.data.labels import label_key, match_labels, quote_some
from svmq.core.data.table import take_rows
from svmq.core.errors import InputError, UsageError
from svmq.core.evidence.curves import compare, describe
from svmq.core.evidence.fingerprints import hash_rows
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.overlap import is_beyond_chance
from svmq.core.evidence.stated import has_clearly_worse_probabilities, stated_rate
from svmq.core.limits import MAX_EVALUATION_PROBABILITIES
from svmq.core.model.calibration import class_scores, softmax
from svmq.core.model.card import ModelCard
from svmq.core.model.model import Model
from svmq.core.records import Record
from svmq.core.specs.evidence import Move, Rival, StatedRate
from svmq.core.specs.jobs import EvaluateSpec
from svmq.core.specs.results import Change, EvaluationResult
from svmq.store.db.tables import Dataset, Job
from svmq.store.formats.buffers import from_numpy
from svmq.store.ledger.outcomes import Done, JobDone, JobRefused, NewTask, Outcome, Stage
from svmq.store.registry.pinned import PinnedModel
from svmq.store.rows.scored import score_cells
from svmq.store.rows.training.shard import read_weights
from svmq.store.storage.datasets import RowRange
from svmq.store.storage.files import StoredFile
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.shards import Input, RowCounts, find_column, shard_tasks, total_rows

LISTED_CHANGES = 1_000


class EvaluationPlan(Record):
    """The first model is evaluated; a second is what it is compared against."""

    models: tuple[PinnedModel, ...]
    input: Input
    target: str
    id_column: str | None
    weight_column: str | None
    max_rejects: float


class ShardAnswers(RowCounts):
    """What a shard leaves.

    `recognised` counts, for each model with no fingerprints, the rows that it holds.
    """

    file: StoredFile
    recognised: list[int]


def plan_evaluation(store: Store, job: Job, spec: EvaluateSpec, dataset: Dataset) -> Stage:
    with store.database.read() as session:
        pinned = tuple(
            PinnedModel.resolve(session, ref) for ref in (spec.model, spec.against) if ref is not None
        )
    models = [model.load(store.files) for model in pinned]
    card = models[0].card
    if [*map(label_key, card.labels)] != [*map(label_key, models[-1].card.labels)]:
        raise UsageError(
            f"{pinned[0].ref} and {pinned[-1].ref} have different labels or another positive label."
        )
    if dataset.rows * len(card.labels) > MAX_EVALUATION_PROBABILITIES:
        most = MAX_EVALUATION_PROBABILITIES // len(card.labels)
        raise InputError(
            f"{dataset.name} has {dataset.rows:,} rows, and this model is evaluated on {most:,} at most."
        )
    source = Input.of(dataset, spec.missing)
    cells = source.first_cells(
        store.files, dataset, models, [spec.target or card.target, spec.id, spec.weight]
    )
    plan = EvaluationPlan(
        models=pinned,
        input=source,
        target=cells.find(spec.target or card.target),
        id_column=find_column(cells, spec.id, card.id_column),
        weight_column=find_column(cells, spec.weight, card.weight_column),
        max_rejects=spec.max_rejects,
    )
    job.model, job.version, job.plan = pinned[0].name, pinned[0].version, plan.as_json()
    work, width = (
        sum(model.machine.work_per_row for model in models),
        len(source.layout.columns) + len(card.labels),
    )
    tasks = shard_tasks("evaluate", pinned[0].ref, dataset, work, width, store.settings)
    return Stage(tasks, NewTask("measure", f"evaluate {pinned[0].ref}: measure"))


def run_shard(context: TaskContext) -> Outcome:
    """A row counts only if it has a known label and every model can score it."""
    plan, rows = EvaluationPlan.model_validate(context.job.plan), RowRange.model_validate(context.task.args)
    cells = plan.input.cells(context.store.files, rows)
    models = [pinned.load(context.store.files) for pinned in plan.models]
    scored = [score_cells(model, cells, context.threads) for model in models]
    labels, remarks = models[0].card.labels, scored[0].remarks
    remarks.rejected = scored[-1].remarks.rejected | remarks.rejected
    truth = match_labels(cells.labels(plan.target), labels)
    remarks.reject_cells(truth < 0, plan.target, f"is none of the model's labels ({quote_some(labels)})")
    weights = read_weights(remarks, plan.weight_column)
    kept = np.flatnonzero(remarks.accepted() & (weights > 0))

    arrays: dict[str, Array] = {"truth": truth[kept], "weights": weights[kept]}
    for place, answers in enumerate(scored):
        arrays[f"margins_{place}"] = answers.scores.margins[kept]
        if models[place].fitted.record.fingerprints is not None:
            arrays[f"hashes_{place}"] = hash_rows(models[place].machine.features, answers.table)[kept]
        if answers.scores.probabilities is not None:
            arrays[f"probabilities_{place}"] = answers.scores.probabilities[kept]
    if (baseline := models[0].fitted.record.baseline) is not None:
        arrays["baseline"] = np.nan_to_num(baseline.margins(scored[0].table)[kept])

    ours, theirs = scored[0].scores.predicted, scored[-1].scores.predicted
    changed = kept[ours[kept] != theirs[kept]][:LISTED_CHANGES]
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
        else model.machine.count_kept_rows(take_rows(answers.table, kept))
        for model, answers in zip(models, scored, strict=True)
    ]
    file = context.save([change.as_json() for change in changes], arrays)
    return Done(ShardAnswers(**dict(RowCounts.of(remarks, rows)), file=file, recognised=recognised).as_json())


def run_measure(context: TaskContext) -> Outcome:
    plan, finished = EvaluationPlan.model_validate(context.job.plan), context.finished("evaluate")
    models = [pinned.load(context.store.files) for pinned in plan.models]
    shards = [ShardAnswers.model_validate(shard.result) for shard in finished]
    card, ours, rows = models[0].card, plan.models[0], plan.input.layout.rows
    totals = total_rows(finished, shards, rows)
    if totals.rejected > plan.max_rejects * rows:
        return JobRefused(
            f"{totals.rejected:,} of {rows:,} rows are unusable, past --max-rejects.",
            f"The first is row {totals.rejections[0].row}, {totals.rejections[0].cause}.",
        )
    parts = [context.load_result(shard) for shard in finished]
    arrays = {name: np.concatenate([part[name] for _, part in parts]) for name in parts[0][1]}
    if len(np.unique(arrays["truth"])) < 2:
        return JobRefused(
            f'Column "{plan.target}" holds fewer than two classes, so there is nothing to measure.'
        )
    judged = _judge(arrays, models, 0)
    overlaps, risk = _overlaps(plan, models, shards, arrays), stated_rate(judged)
    on_this_file = {
        "data": plan.input.summary(),
        "metrics": judged.metrics(),
        "metrics_kind": "test",
        "evidence": describe(judged, card.labels, card.policy.points, _judge_baseline(arrays, judged)),
    }
    compared = len(models) == 2
    result = EvaluationResult(
        **dict(card.assessment(ours.name, ours.version)) | on_this_file,
        rows=rows,
        **dict(totals),
        weight=plan.weight_column,
        approval_rate=judged.approval_rate(),
        risk=risk,
        flattered=list(overlaps),
        against=_rival(plan.models[1], judged, _judge(arrays, models, 1), card.labels) if compared else None,
        changes=[change for changes, _ in parts for change in changes][:LISTED_CHANGES] if compared else None,
        notes=[*plan.input.layout.notes, *overlaps.values(), *_cautions(plan, card, risk)],
    )
    return JobDone(result)


def _judge(arrays: dict[str, Array], models: list[Model], place: int) -> Judged:
    margins, probabilities = arrays[f"margins_{place}"], arrays.get(f"probabilities_{place}")
    return Judged(
        arrays["truth"], arrays["weights"], margins, probabilities, models[place].card.policy.cutoff
    )


def _judge_baseline(arrays: dict[str, Array], judged: Judged) -> Judged | None:
    if (logits := arrays.get("baseline")) is None:
        return None
    return Judged(judged.truth, judged.weights, logits, softmax(class_scores(logits)), judged.cutoff)


def _rival(pinned: PinnedModel, ours: Judged, theirs: Judged, labels: tuple[str, ...]) -> Rival:
    changed = ours.predicted != theirs.predicted
    moves, counts = np.unique(np.c_[theirs.predicted, ours.predicted][changed], axis=0, return_counts=True)
    return Rival(
        model=pinned.name,
        version=pinned.version,
        **dict(compare(ours, theirs)),
        changed=int(changed.sum()),
        now_right=int((changed & (ours.predicted == ours.truth)).sum()),
        now_wrong=int((changed & (theirs.predicted == ours.truth)).sum()),
        moves=[
            Move(old=labels[old], new=labels[new], rows=count)
            for (old, new), count in zip(moves.tolist(), counts.tolist(), strict=True)
        ],
        approval_rate=theirs.approval_rate(),
        risk=stated_rate(theirs),
        has_better_probabilities=has_clearly_worse_probabilities(ours, theirs),
    )


def _cautions(plan: EvaluationPlan, card: ModelCard, risk: StatedRate | None) -> Iterator[str]:
    if risk and risk.differs:
        what = f'"{card.positive}"' if card.positive else "being right"
        yield (
            f"Stated and observed differ: {plan.models[0].ref} gives {what} a probability of "
            f"{risk.stated:.1%} on average, and the rate in this file is {risk.observed:.1%}."
        )
    if card.weight_column and not plan.weight_column:
        yield f'Training weighted rows by "{card.weight_column}", which this file lacks: here all weigh 1.'


def _overlaps(
    plan: EvaluationPlan, models: list[Model], shards: list[ShardAnswers], arrays: dict[str, Array]
) -> dict[str, str]:
    """A note for each version that was trained on these rows."""
    notes, rows = {}, len(arrays["truth"])
    for place, (pinned, model) in enumerate(zip(plan.models, models, strict=True)):
        recognised, tested = sum(shard.recognised[place] for shard in shards), rows
        if (fingerprints := model.fitted.record.fingerprints) is not None:
            recognised, tested = fingerprints.match(arrays[f"hashes_{place}"])
        if model.card.data.sha256 == plan.input.sha256:
            notes[pinned.ref] = f"This is the file that {pinned.ref} was trained on"
        elif fingerprints is not None and fingerprints.are_the_same_rows(arrays[f"hashes_{place}"]):
            notes[pinned.ref] = f"{pinned.ref} was trained on these very rows"
        elif is_beyond_chance(recognised, tested, model.card.repeated_share):
            notes[pinned.ref] = f"{pinned.ref} was trained on about {recognised / tested:.0%} of these rows"
    return {ref: f"{note}, so these figures flatter it." for ref, note in notes.items()}
