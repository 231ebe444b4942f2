"""Evaluating a model on labelled rows, alone or against another version."""

from collections.abc import Iterator

from svmq.core.data.benchmarks import BenchmarkScores
from svmq.core.evidence.benchmarks import coverage_notes
from svmq.core.evidence.segments import reference_notes
from svmq.core.evidence.special_codes import as_missing, describe_suspects, suspects_in_benchmark
from svmq.core.model.card import ModelCard
from svmq.core.model.groups import unjudged_notes
from svmq.core.model.sensitive import feature_cautions
from svmq.core.specs.evidence import BenchmarkComparison, StatedRate
from svmq.core.specs.jobs import EvaluateSpec
from svmq.core.specs.results import EvaluationResult
from svmq.core.targets.kinds import target_of
from svmq.core.targets.target import BaselineMargins, Grouping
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
    model, (ours, *others), overlaps = answers.models[0], plan.models, answers.overlaps()
    card, baseline, target = model.card, model.fitted.record.baseline, target_of(model.card)
    by = (plan.by, read_segments(answers.cells, plan.by)) if plan.by and answers.cells else None
    scored = answers.benchmarked()
    found = target.evaluate(
        scored,
        BaselineMargins(baseline, answers.arrays["baseline"]) if baseline else None,
        Grouping(answers.groups(), plan.reference, by),
    )
    evidence, risk, protected, segments = found.evidence, found.risk, found.protected, found.segments
    rivals = [target.rival(answers.scored(), answers.scored(1), each.name, each.version) for each in others]
    swaps = [target.swap_sets(answers.scored(), answers.scored(1), each.ref) for each in others]
    on_this_file = {
        "data": plan.input.summary(),
        "metrics": found.metrics,
        "metrics_kind": "test",
        "evidence": evidence,
        "protected": protected,
        "out_of_time": None,
        "benchmark": found.benchmark,
        "swap_sets": swaps[0] if swaps else found.benchmark and found.benchmark.swap_sets,
        **evidence.approvals(),
    }
    result = EvaluationResult(
        **dict(card.assessment(ours.name, ours.version)) | on_this_file,
        rows=plan.input.layout.rows,
        **dict(answers.totals),
        weight=plan.weight_column,
        risk=risk,
        flattered=list(overlaps),
        against=rivals[0] if rivals else None,
        changes=answers.changes if rivals else None,
        segments=segments,
        notes=[
            *plan.input.layout.notes,
            *overlaps.values(),
            *_cautions(plan, card, risk),
            *_benchmark_notes(scored.benchmark, found.benchmark),
            *feature_cautions(card.columns),
            *unjudged_notes(card, protected, plan.protected),
            *reference_notes([*segments, *protected], plan.reference),
        ],
    )
    return JobDone(result)


def _benchmark_notes(scores: BenchmarkScores | None, compared: BenchmarkComparison | None) -> Iterator[str]:
    if scores:
        yield from describe_suspects(suspects_in_benchmark(scores), as_missing)
        yield from coverage_notes(scores.column, compared, "rows")


def _cautions(plan: LabelledPlan, card: ModelCard, risk: StatedRate | None) -> Iterator[str]:
    if risk and risk.differs:
        yield target_of(card).describe_gap(plan.models[0].ref, risk)
    if plan.counted:
        yield plan.counted.note()
    if card.weight_column and not plan.weight_column:
        yield f'Training weighted rows by "{card.weight_column}", which this file lacks: here all weigh 1.'
