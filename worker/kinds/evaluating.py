"""Evaluating a model on labelled rows, alone or against another version."""

from collections.abc import Iterator

import numpy as np

from svmq.core.arrays import Array
from svmq.core.evidence.curves import compare, describe
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.segments import judge_protected, judge_segments, reference_notes, reference_of
from svmq.core.evidence.stated import has_clearly_worse_probabilities, stated_rate
from svmq.core.model.calibration import class_scores, softmax
from svmq.core.model.card import ModelCard
from svmq.core.model.groups import unjudged_notes
from svmq.core.model.sensitive import feature_cautions
from svmq.core.specs.evidence import Move, Rival, StatedRate
from svmq.core.specs.jobs import EvaluateSpec
from svmq.core.specs.results import EvaluationResult
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger.outcomes import JobDone, NewTask, Outcome, Stage
from svmq.store.registry.pinned import PinnedModel
from svmq.store.rows.segments import read_segments
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.labelled import Answers, LabelledPlan, plan_labelled, score_labelled


def plan_evaluation(store: Store, job: Job, spec: EvaluateSpec, dataset: Dataset) -> Stage:
    plan, tasks = plan_labelled(store, spec, dataset)
    ours = plan.models[0]
    job.model, job.version, job.plan = ours.name, ours.version, plan.as_json()
    return Stage(tasks, NewTask("measure", f"evaluate {ours.ref}: measure"))


def plan_evaluation_again(store: Store, job: Job, dataset: Dataset) -> Stage:
    refs = [PinnedModel.model_validate(pinned).ref for pinned in job.plan["models"]]
    spec = EvaluateSpec.from_options(**job.spec | dict(zip(("model", "against"), refs, strict=False)))
    return plan_evaluation(store, job, spec, dataset)


def run_shard(context: TaskContext) -> Outcome:
    return score_labelled(context, LabelledPlan.model_validate(context.job.plan))


def run_measure(context: TaskContext) -> Outcome:
    answers = Answers.gather(context, plan := LabelledPlan.model_validate(context.job.plan))
    card, ours, judged, cells = answers.models[0].card, plan.models[0], answers.judged(), answers.cells
    overlaps, risk = answers.overlaps(), stated_rate(judged)
    evidence = describe(judged, card.labels, card.policy, _judge_baseline(answers.arrays, judged))
    protected = judge_protected(answers.groups(), judged, plan.reference)
    segments = protected
    if plan.by and cells:
        segments = judge_segments(
            plan.by, read_segments(cells, plan.by), judged, reference_of(plan.by, plan.reference)
        )
    on_this_file = {
        "data": plan.input.summary(),
        "metrics": judged.metrics(),
        "metrics_kind": "test",
        "evidence": evidence,
        "protected": protected,
        "out_of_time": None,
        **evidence.approvals(),
    }
    compared = len(plan.models) == 2
    result = EvaluationResult(
        **dict(card.assessment(ours.name, ours.version)) | on_this_file,
        rows=plan.input.layout.rows,
        **dict(answers.totals),
        weight=plan.weight_column,
        risk=risk,
        flattered=list(overlaps),
        against=_rival(plan.models[1], judged, answers.judged(1), card.labels) if compared else None,
        changes=answers.changes if compared else None,
        segments=segments,
        notes=[
            *plan.input.layout.notes,
            *overlaps.values(),
            *_cautions(plan, card, risk),
            *feature_cautions(card.columns),
            *unjudged_notes(card, protected, plan.protected),
            *reference_notes([*segments, *protected], plan.reference),
        ],
    )
    return JobDone(result)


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


def _cautions(plan: LabelledPlan, card: ModelCard, risk: StatedRate | None) -> Iterator[str]:
    if risk and risk.differs:
        what = f'"{card.positive}"' if card.positive else "being right"
        yield (
            f"Stated and observed differ: {plan.models[0].ref} gives {what} a probability of "
            f"{risk.stated:.1%} on average, and the rate in this file is {risk.observed:.1%}."
        )
    if plan.counted:
        yield plan.counted.note()
    if card.weight_column and not plan.weight_column:
        yield f'Training weighted rows by "{card.weight_column}", which this file lacks: here all weigh 1.'
