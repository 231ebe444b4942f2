"""Registering a version again with another policy. Its machine, and so its margins, stay as they are."""

from dataclasses import replace

import numpy as np

from svmq.core.errors import UsageError
from svmq.core.evidence.metrics import FEWEST_TELLING_ROWS, Judged
from svmq.core.evidence.segments import judge_protected
from svmq.core.model import adjusting
from svmq.core.model.card import Declared, ModelCard
from svmq.core.model.held_out import HeldOut, class_factors
from svmq.core.model.model import Model
from svmq.core.model.notices import wording_cautions
from svmq.core.model.policy import Policy
from svmq.core.records import Record
from svmq.core.specs.jobs import AdjustSpec, EvaluateSpec
from svmq.core.specs.results import Adjusted, AdjustmentResult
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger.outcomes import JobDone, NewTask, Outcome, Stage
from svmq.store.registry import versions
from svmq.store.registry.pinned import PinnedModel
from svmq.store.registry.predecessors import declared_of
from svmq.store.storage.model_files import save_model
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.kind import refusing_as_the_request_would
from svmq.worker.kinds.labelled import Answers, LabelledPlan, plan_labelled, score_labelled
from svmq.worker.kinds.shards import RowCounts


class AdjustmentPlan(Record):
    """`outcomes` are the rows to recalibrate on, if there are any."""

    model: PinnedModel
    declared: Declared
    outcomes: LabelledPlan | None


def plan_adjustment(store: Store, job: Job, spec: AdjustSpec, dataset: Dataset) -> Stage:
    with store.database.read() as session:
        pinned = PinnedModel.resolve(session, spec.model)
        declared = declared_of(session, versions.resolve(session, pinned.ref))
    _refuse_what_cannot_be(pinned, pinned.load(store.files), spec, has_outcomes=dataset.rows > 0)
    outcomes = None
    tasks: list[NewTask] = []
    if dataset.rows:
        reading = spec.model_dump(include={"target", "weight", "missing", "max_rejects"})
        outcomes, tasks = plan_labelled(store, EvaluateSpec(model=pinned.ref, **reading), dataset)
    job.model, job.plan = (
        pinned.name,
        AdjustmentPlan(model=pinned, declared=declared, outcomes=outcomes).as_json(),
    )
    return Stage(tasks, NewTask("adjust", f"adjust {pinned.ref}: register"))


def _refuse_what_cannot_be(pinned: PinnedModel, model: Model, spec: AdjustSpec, has_outcomes: bool) -> None:
    card, old = model.card, model.card.policy
    new = adjusting.with_changes(old, spec)
    new.require_fits(card.columns, len(card.labels))
    of_risk = spec.cutoff or spec.approve or spec.base_rate or spec.grades or new.points != old.points
    if of_risk and card.positive is None:
        raise UsageError(f"{pinned.ref} has more than two classes, so only --calibrate-on can adjust it.")
    if has_outcomes:
        return
    if not (
        of_risk
        or spec.grades is not None
        or spec.reason_codes is not None
        or spec.points.model_dump(exclude_none=True)
    ):
        raise UsageError(
            "There is nothing to adjust: give --cutoff, --approve, --calibrate-on or another option."
        )
    if of_risk and old.calibration is None:
        raise UsageError(
            f"{pinned.ref} has no probabilities, as it was trained with --cv 0: add --calibrate-on."
        )
    if (spec.approve or spec.base_rate) and _held_out(model) is None:
        raise UsageError(f"{pinned.ref} has no out-of-fold rows to go by: add --calibrate-on.")


def run_shard(context: TaskContext) -> Outcome:
    outcomes = AdjustmentPlan.model_validate(context.job.plan).outcomes
    assert outcomes is not None
    return score_labelled(context, outcomes)


@refusing_as_the_request_would
def run_adjust(context: TaskContext) -> Outcome:
    plan, spec = AdjustmentPlan.model_validate(context.job.plan), AdjustSpec.model_validate(context.job.spec)
    model, notes = plan.model.load(context.store.files), []
    old, policy = model.card, adjusting.with_changes(model.card.policy, spec)
    totals, data = RowCounts(scored=0, rejected=0, rejections=[]), old.adjusted and old.adjusted.data
    # A model of format 1 gets its held-out margins now, while its first calibration is still at hand.
    record = model.fitted.record.model_copy(update={"held_out": _held_out(model)})
    binned, answers = record.recalibrated_on or record.held_out, None
    judged: Judged | None
    if plan.outcomes:
        answers = Answers.gather(context, plan.outcomes)
        policy, judged = _on_outcomes(
            old, policy.model_copy(update={"base_rate": spec.base_rate}), answers.judged()
        )
        totals, data, notes = answers.totals, plan.outcomes.input.summary(), _cautions(answers)
        if judged.classes == 2:
            record = record.model_copy(update={"recalibrated_on": HeldOut.of(judged, answers.groups())})
    else:
        if spec.base_rate and binned:
            policy = adjusting.at_base_rate(policy, policy.calibrated_rate or binned.rate)
        judged = binned.judged(policy) if binned else None
    if spec.approve and judged:
        policy = policy.model_copy(update={"cutoff": adjusting.cutoff_approving(spec.approve, judged)})
    protected, figures = [], {}
    if judged:
        judged = replace(judged, cutoff=policy.cutoff)
        protected = (
            judge_protected(answers.groups(), judged)
            if answers
            else binned.protected(policy)
            if binned
            else []
        )
        before = replace(
            judged, probabilities=old.policy.apply(judged.margins).probabilities, cutoff=old.policy.cutoff
        )
        figures = {"before": adjusting.what_it_does(before), "after": adjusting.what_it_does(judged)}
    adjusted = Adjusted(
        version=plan.model.version,
        changes=adjusting.list_changes(old.policy, policy),
        reason=spec.reason,
        rows=data.name if data else "the out-of-fold rows",
        data=data,
        **figures,
    )
    card = adjusting.under_policy(old, policy, judged, protected)
    card = card.model_copy(update={"declared": plan.declared, "adjusted": adjusted})
    notes += wording_cautions(card, model.reference) if spec.reason_codes else []
    result = AdjustmentResult(
        **dict(card.assessment(plan.model.name, version=0)),
        champion=False,
        warnings=[],
        rows=totals.scored + totals.rejected,
        rejected=totals.rejected,
        rejections=totals.rejections,
        notes=notes,
    )
    file = save_model(context.store.files, Model(card, replace(model.fitted, record=record)))
    return JobDone(result, versions.NewVersion(plan.model.name, card, file))


def _held_out(model: Model) -> HeldOut | None:
    record, card = model.fitted.record, model.card
    if record.held_out is None and record.reference.score and card.positive is not None:
        return HeldOut.of_histogram(record.reference.score, card.policy)
    return record.held_out


def _on_outcomes(card: ModelCard, policy: Policy, judged: Judged) -> tuple[Policy, Judged]:
    if policy.base_rate:
        rate = float(np.average(judged.truth, weights=judged.weights))
        judged = replace(judged, weights=judged.weights * class_factors(rate, policy.base_rate)[judged.truth])
    policy = adjusting.recalibrated(card, policy, judged)
    return policy, replace(judged, probabilities=policy.apply(judged.margins).probabilities)


def _cautions(answers: Answers) -> list[str]:
    few = f"There are under {FEWEST_TELLING_ROWS} of the rarer outcome, so the calibration is uncertain."
    overlaps = [
        f"{note} Calibrated on them, it will be too sure of itself."
        for note in answers.overlaps().values()
        if "trained on" in note
    ]
    return [
        *answers.plan.input.layout.notes,
        *overlaps,
        *([few] * (answers.judged().telling_rows < FEWEST_TELLING_ROWS)),
    ]
