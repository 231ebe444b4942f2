"""Registering a version again with another policy. Its predictor and its margins stay as they are."""

from dataclasses import replace

import numpy as np

from svmq.core.errors import UsageError
from svmq.core.evidence.metrics import FEWEST_TELLING_ROWS, Judged
from svmq.core.model import adjusting
from svmq.core.model.applicants import Refusals, find_refusals, with_refused
from svmq.core.model.card import Declared, ModelCard
from svmq.core.model.differences import find_differences
from svmq.core.model.fitted import FittedRecord
from svmq.core.model.groups import groups_under
from svmq.core.model.held_out import HeldOut, class_factors
from svmq.core.model.model import Model
from svmq.core.model.notices import require_wording, unusual_in_training, wording_cautions
from svmq.core.model.policy import Policy
from svmq.core.model.predictor import Predictor
from svmq.core.model.sensitive import feature_cautions
from svmq.core.records import Record
from svmq.core.scorecard.characteristics import with_points
from svmq.core.scorecard.points import with_whole_base
from svmq.core.specs.jobs import AdjustSpec, EvaluateSpec
from svmq.core.specs.results import Adjusted, AdjustmentResult
from svmq.core.specs.tasks import refuse_adjusting_a_number
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger.outcomes import JobDone, NewTask, Outcome, Stage
from svmq.store.registry import versions
from svmq.store.registry.pinned import PinnedModel
from svmq.store.registry.predecessors import declared_of
from svmq.store.rows.row_counts import RowCounts
from svmq.store.storage.model_files import save_model
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.kind import refusing_as_the_request_would
from svmq.worker.kinds.labelled import Answers, LabelledPlan, plan_labelled, score_labelled

_ONLY_THE_BASE = (
    "Recalibrating a scorecard moves only its base points. To fit every bin's points again, train it again, "
    "which keeps its columns and bins."
)


class AdjustmentPlan(Record):
    """The plan pins the model to adjust. `outcomes` describes the labelled rows to recalibrate on, if any."""

    model: PinnedModel
    declared: Declared
    outcomes: LabelledPlan | None


def plan_adjustment(store: Store, job: Job, spec: AdjustSpec, dataset: Dataset) -> Stage:
    with store.database.read() as session:
        pinned = PinnedModel.resolve(session, spec.model)
        declared = declared_of(session, versions.resolve(session, pinned.ref))
    _validate_adjustment(pinned, pinned.load(store.files), spec, has_outcomes=dataset.rows > 0)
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


def plan_adjustment_again(store: Store, job: Job, dataset: Dataset) -> Stage:
    ref = PinnedModel.model_validate(job.plan["model"]).ref
    return plan_adjustment(store, job, AdjustSpec.from_options(**job.spec | {"model": ref}), dataset)


def _validate_adjustment(pinned: PinnedModel, model: Model, spec: AdjustSpec, has_outcomes: bool) -> None:
    card, old = model.card, model.card.policy
    if old.link:
        refuse_adjusting_a_number(spec, pinned.ref, has_outcomes)
    new = adjusting.with_changes(old, spec)
    new.require_fits(card.columns, len(card.labels))
    require_wording(spec.reason_codes or (), unusual_in_training(card, model.reference))
    uses_risk = spec.cutoff or spec.approve or spec.base_rate or spec.grades or new.points != old.points
    if uses_risk and card.positive is None:
        raise UsageError(f"{pinned.ref} has more than two classes, so only --calibrate-on can adjust it.")
    if old.whole_points and not (new.points.double / old.points.double).is_integer():
        raise UsageError(
            f"The points of {pinned.ref} stay whole only if --points-double is a multiple of "
            f"{old.points.double:g}. For another scale train it again, which keeps its columns and bins."
        )
    if has_outcomes:
        return
    if not (
        uses_risk
        or spec.grades is not None
        or spec.reason_codes is not None
        or spec.points.model_dump(exclude_none=True)
    ):
        raise UsageError(
            "There is nothing to adjust: give --cutoff, --approve, --calibrate-on or another option."
        )
    if uses_risk and old.calibration is None:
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
    model = plan.model.load(context.store.files)
    old = model.card.model_copy(update={"declared": plan.declared})
    answers = Answers.gather(context, plan.outcomes) if plan.outcomes else None
    # Model file format 1 has no held-out margins, so estimate them before the old calibration is replaced.
    record = model.fitted.record.model_copy(update={"held_out": _held_out(model)})
    policy = adjusting.with_changes(old.policy, spec)
    if answers:
        policy, judged, record = _on_outcomes(old, policy, spec, answers, record, model.predictor)
    else:
        policy, judged, record = _on_kept_rows(old, policy, spec, record, model.predictor)
    data = answers.plan.input.summary() if answers else old.adjusted and old.adjusted.data
    refusals = record.recalibrated_on and record.recalibrated_on.refusals
    card, figures, notes = (
        old.model_copy(update={"policy": policy}),
        {},
        _cautions(answers) if answers else [],
    )
    if judged:
        applicants = judged
        if refusals and record.held_out:
            applicants = with_refused(judged, record.held_out.judged(old.policy), refusals, policy)
            notes.append(_describe_refusals(refusals))
        if spec.approve:
            policy = policy.model_copy(
                update={"cutoff": adjusting.cutoff_approving(spec.approve, applicants)}
            )
        applicants = replace(applicants, cutoff=policy.cutoff)
        judged = replace(judged, cutoff=policy.cutoff) if refusals else applicants
        file_groups = answers.groups() if answers else None
        protected, group_notes = groups_under(old, policy, record, judged, file_groups)
        card, notes = adjusting.under_policy(old, policy, judged, applicants, protected), notes + group_notes
        same_rows = not answers and policy.base_rate == old.policy.base_rate
        figures = adjusting.before_and_after(old, card, judged, applicants, same_rows)
    adjusted = Adjusted(
        version=plan.model.version,
        changes=adjusting.list_changes(old.policy, policy),
        reason=spec.reason,
        rows=data.name if data else "the out-of-fold rows",
        data=data,
        approved_only=refusals is not None,
        **figures,
    )
    card, moved = card.model_copy(update={"adjusted": adjusted}), None
    if policy.whole_points:
        moved = find_differences(card := with_points(card, model.predictor), old, plan.model.ref)
        notes += [_ONLY_THE_BASE] if answers else []
    notes += wording_cautions(card, model.reference, new_codes=bool(spec.reason_codes))
    totals = answers.totals if answers else RowCounts(scored=0, rejected=0, rejections=[])
    result = AdjustmentResult(
        **dict(card.assessment(plan.model.name, version=0)),
        champion=False,
        warnings=[],
        differences=moved,
        rows=totals.scored + totals.rejected,
        rejected=totals.rejected,
        rejections=totals.rejections,
        notes=[*notes, *feature_cautions(card.columns)],
    )
    file = save_model(context.store.files, Model(card, replace(model.fitted, record=record)))
    return JobDone(result, versions.NewVersion(plan.model.name, card, file))


def _held_out(model: Model) -> HeldOut | None:
    record, card = model.fitted.record, model.card
    if record.held_out is None and record.reference.score and card.positive is not None:
        return HeldOut.of_histogram(record.reference.score, card.policy)
    return record.held_out


def _on_outcomes(
    old: ModelCard,
    policy: Policy,
    spec: AdjustSpec,
    answers: Answers,
    record: FittedRecord,
    predictor: Predictor,
) -> tuple[Policy, Judged | None, FittedRecord]:
    """Recalibrate on the labelled rows. With two classes, store their binned margins for later use."""
    policy, judged = policy.model_copy(update={"base_rate": spec.base_rate}), answers.judged()
    if policy.base_rate:
        rate = float(np.average(judged.truth, weights=judged.weights))
        judged = replace(judged, weights=judged.weights * class_factors(rate, policy.base_rate)[judged.truth])
    policy = with_whole_base(adjusting.recalibrated(old, policy, judged), predictor)
    if judged.classes == 2:
        record = _with_outcomes(record, HeldOut.of(judged, answers.groups()), judged, old.policy)
    return policy, adjusting.decided_by(policy, judged), record


def _on_kept_rows(
    old: ModelCard, policy: Policy, spec: AdjustSpec, record: FittedRecord, predictor: Predictor
) -> tuple[Policy, Judged | None, FittedRecord]:
    """Evaluate the new policy on the binned rows stored at the last calibration, if there are any."""
    if (binned := record.recalibrated_on or record.held_out) is None:
        return policy, None, record
    if spec.base_rate:
        policy = adjusting.at_base_rate(policy, policy.calibrated_rate or binned.rate)
    judged = binned.judged(policy := with_whole_base(policy, predictor))
    # Release 0.2.0 kept the outcomes without asking whether they were of approved loans only.
    if spec.approve and record.recalibrated_on and not binned.refusals:
        record = _with_outcomes(record, binned, judged, old.policy)
    return policy, judged, record


def _with_outcomes(record: FittedRecord, binned: HeldOut, outcomes: Judged, old: Policy) -> FittedRecord:
    refusals = record.held_out and find_refusals(outcomes, record.held_out.judged(old))
    return record.model_copy(update={"recalibrated_on": binned.model_copy(update={"refusals": refusals})})


def _describe_refusals(refusals: Refusals) -> str:
    return (
        f"The outcomes seem to be of approved loans only: they lack the riskiest {refusals.share:.0%} of "
        "applicants. Those are filled in from the out-of-fold rows, at the risk that the model now states, "
        "so --approve and the approval rate are shares of applicants."
    )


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
