"""Evaluating a model on labelled rows, alone or against another version."""

import numpy as np

from svmq.core.arrays import Array
from svmq.core.data.labels import label_key, match_labels, quote_some
from svmq.core.errors import InputError, UsageError
from svmq.core.evidence.curves import compare, describe
from svmq.core.evidence.fingerprints import hash_rows
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.overlap import count_recognised, is_beyond_chance
from svmq.core.evidence.stated import has_clearly_worse_probabilities, stated_rate
from svmq.core.limits import MAX_EVALUATION_PROBABILITIES
from svmq.core.model.calibration import class_scores, softmax
from svmq.core.model.model import Model
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import EvaluateSpec
from svmq.core.specs.results import EvaluationResult
from svmq.store.db.tables import Dataset, Job
from svmq.store.formats.buffers import from_numpy
from svmq.store.ledger.outcomes import Done, JobDone, JobRefused, NewTask, Outcome, Stage
from svmq.store.ledger.tasks import Finished
from svmq.store.registry.pinned import PinnedModel
from svmq.store.rows.scored import score_cells
from svmq.store.rows.training import read_weights
from svmq.store.storage.datasets import RowRange
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.shards import Input, count_rows, find_column, shard_tasks, total_rows

LISTED_CHANGES = 1_000


class EvaluationPlan(Record):
    """The first model is evaluated; a second is what it is compared against."""

    models: tuple[PinnedModel, ...]
    input: Input
    target: str
    id_column: str | None
    weight_column: str | None
    max_rejects: float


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
        if models[place].record.fingerprints is not None:
            arrays[f"hashes_{place}"] = hash_rows(models[place].record.encoder, answers.table)[kept]
        if answers.scores.probabilities is not None:
            arrays[f"probabilities_{place}"] = answers.scores.probabilities[kept]
    if (baseline := models[0].record.baseline) is not None:
        arrays["baseline"] = np.nan_to_num(baseline.margins(scored[0].table)[kept])

    ours, theirs = scored[0].scores.predicted, scored[-1].scores.predicted
    changed = kept[ours[kept] != theirs[kept]][:LISTED_CHANGES]
    ids = (
        cells.text(plan.id_column).take(from_numpy(changed)).to_pylist()
        if plan.id_column
        else [None] * len(changed)
    )
    changes = [
        {
            "row": rows.start + at + 1,
            "id": id_,
            "from": labels[theirs[at]],
            "to": labels[ours[at]],
            "actual": labels[truth[at]],
        }
        for at, id_ in zip(changed.tolist(), ids, strict=True)
    ]
    recognised = [
        count_recognised(model.machine, model.record.encoder.encode(answers.table).take(kept))
        if model.record.fingerprints is None
        else 0
        for model, answers in zip(models, scored, strict=True)
    ]
    return Done(
        {"file": context.save(changes, arrays), "recognised": recognised, **count_rows(remarks, rows)}
    )


def run_measure(context: TaskContext) -> Outcome:
    plan = EvaluationPlan.model_validate(context.job.plan)
    models = [pinned.load(context.store.files) for pinned in plan.models]
    card, shards = models[0].card, context.finished("evaluate")
    totals = total_rows(shards, plan.input.layout.rows)
    if totals["rejected"] > plan.max_rejects * totals["rows"]:
        first = totals["rejections"][0]
        return JobRefused(
            f"{totals['rejected']:,} of {totals['rows']:,} rows are unusable, past --max-rejects.",
            f"The first is row {first['row']}, {first['cause']}.",
        )
    parts = [context.load_result(shard) for shard in shards]
    arrays = {name: np.concatenate([part[name] for _, part in parts]) for name in parts[0][1]}
    if len(np.unique(arrays["truth"])) < 2:
        return JobRefused(
            f'Column "{plan.target}" holds fewer than two classes, so there is nothing to measure.'
        )

    judged = _judge(arrays, models, 0)
    overlaps = _overlaps(plan, models, shards, arrays)
    evidence = describe(judged, card.labels, card.points)
    if "baseline" in arrays:
        logits = arrays["baseline"]
        logistic = Judged(judged.truth, judged.weights, logits, softmax(class_scores(logits)), card.cutoff)
        evidence["baseline"] = compare(judged, logistic)
    result = {
        "model": plan.models[0].name,
        "version": plan.models[0].version,
        **totals,
        **card.model_dump(
            mode="json", include={"labels", "params", "cutoff", "points", "fits", "target", "columns"}
        ),
        "positive": card.positive,
        "metrics": judged.metrics(),
        "metrics_kind": "test",
        **_rates(judged),
        "evidence": evidence,
        "data": plan.input.summary(),
        "weight": plan.weight_column,
        "flattered": list(overlaps),
        "notes": [*plan.input.layout.notes, *overlaps.values()],
    }
    if (rate := result["risk"]) and rate.differs:
        what = f'"{card.positive}"' if card.positive else "being right"
        result["notes"].append(
            f"Stated and observed differ: {plan.models[0].ref} gives {what} a probability of "
            f"{rate.stated:.1%} on average, and the rate in this file is {rate.observed:.1%}."
        )
    if card.weight_column and not plan.weight_column:
        result["notes"].append(
            f'Training weighted rows by "{card.weight_column}", which this file lacks: here all weigh 1.'
        )
    if len(models) == 2:
        other, pinned = _judge(arrays, models, 1), plan.models[1]
        result["against"] = {"model": pinned.name, "version": pinned.version, **compare(judged, other)}
        result["against"] |= _count_changes(judged, other, card.labels) | _rates(other)
        result["against"]["has_better_probabilities"] = has_clearly_worse_probabilities(judged, other)
        result["changes"] = [change for changes, _ in parts for change in changes][:LISTED_CHANGES]
    return JobDone(EvaluationResult.model_validate(result))


def _judge(arrays: dict[str, Array], models: list[Model], place: int) -> Judged:
    truth, probabilities = arrays["truth"], arrays.get(f"probabilities_{place}")
    return Judged(
        truth, arrays["weights"], arrays[f"margins_{place}"], probabilities, models[place].card.cutoff
    )


def _rates(judged: Judged) -> Json:
    return {"approval_rate": judged.approval_rate(), "risk": stated_rate(judged)}


def _count_changes(ours: Judged, theirs: Judged, labels: tuple[str, ...]) -> Json:
    changed = ours.predicted != theirs.predicted
    moves, counts = np.unique(np.c_[theirs.predicted, ours.predicted][changed], axis=0, return_counts=True)
    return {
        "changed": int(changed.sum()),
        "now_right": int((changed & (ours.predicted == ours.truth)).sum()),
        "now_wrong": int((changed & (theirs.predicted == ours.truth)).sum()),
        "moves": [
            {"from": labels[old], "to": labels[new], "rows": count}
            for (old, new), count in zip(moves.tolist(), counts.tolist(), strict=True)
        ],
    }


def _overlaps(
    plan: EvaluationPlan, models: list[Model], shards: list[Finished], arrays: dict[str, Array]
) -> dict[str, str]:
    """A note for each version that was trained on these rows."""
    notes, rows = {}, len(arrays["truth"])
    for place, (pinned, model) in enumerate(zip(plan.models, models, strict=True)):
        recognised, tested = sum(shard.result["recognised"][place] for shard in shards), rows
        if (fingerprints := model.record.fingerprints) is not None:
            recognised, tested = fingerprints.match(arrays[f"hashes_{place}"])
        if model.card.data.get("sha256") == plan.input.sha256:
            notes[pinned.ref] = f"This is the file that {pinned.ref} was trained on"
        elif fingerprints is not None and fingerprints.are_the_same_rows(arrays[f"hashes_{place}"]):
            notes[pinned.ref] = f"{pinned.ref} was trained on these very rows"
        elif is_beyond_chance(recognised, tested, model.card.repeated_share):
            notes[pinned.ref] = f"{pinned.ref} was trained on about {recognised / tested:.0%} of these rows"
    return {ref: f"{note}, so these figures flatter it." for ref, note in notes.items()}
