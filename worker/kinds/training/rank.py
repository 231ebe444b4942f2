"""Comparing a search's candidates: after each round for the decision, and meanwhile for the onlooker."""

import math
from statistics import fmean

import numpy as np

from svmq.core.evidence.leaderboard import badness, best_first, survivors
from svmq.core.records import Record
from svmq.core.specs.evidence import Metrics, Standing
from svmq.store.db.database import Session
from svmq.store.db.tables import Job
from svmq.store.ledger.outcomes import Done, JobRefused, Outcome
from svmq.store.ledger.tasks import finished_tasks
from svmq.store.storage.example_files import StoredExamples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import TrainingPlan
from svmq.worker.kinds.training.stages import final_stage, search_round
from svmq.worker.kinds.training.validation import Validation, failure_of, fits_by_candidate


class Ranked(Record):
    """A `costly` blend gains too little on its tables for the time that it would take to score."""

    at: int
    metrics: Metrics
    folds: int
    costly: bool = False


class RankedRound(Record):
    """The candidates that were judged, and by place in the grid why any other was not."""

    entries: list[Ranked]
    failures: dict[int, str | None]


def run_rank(context: TaskContext) -> Outcome:
    plan, number = TrainingPlan.model_validate(context.job.plan), context.task.args["round"]
    validation = Validation(context, plan, StoredExamples(context.store.files, plan.examples))
    failures = {at: failure_of(validation.by_candidate[at]) for at in context.task.args["candidates"]}
    sound = [at for at, failure in failures.items() if failure is None]
    if not sound:
        return JobRefused(f"Every candidate failed. {next(iter(failures.values()))}")
    seen = range(plan.rounds[number].stop)
    if len(np.unique(validation.examples.truth[validation.validated_rows(seen)])) < 2:
        return Done(
            RankedRound(entries=[], failures=failures).as_json(), search_round(plan, number + 1, sound)
        )
    judged, _ = context.resume() or ([], {})
    for at in sound[len(judged) :]:
        judged.append(validation.judge(at, seen).metrics())
        if context.should_pause():
            return context.pause(judged, {})
    metrics = dict(zip(sound, judged, strict=True))
    ranked = best_first([candidate.complexity() for candidate in plan.grid], metrics, plan.metric)
    entries = [Ranked(at=at, metrics=metrics[at], folds=len(seen)) for at in ranked]
    last = number == len(plan.rounds) - 1
    return Done(
        RankedRound(entries=entries, failures=failures).as_json(),
        final_stage(plan, ranked[0]) if last else search_round(plan, number + 1, survivors(ranked)),
    )


def final_leaderboard(plan: TrainingPlan, context: TaskContext) -> list[Standing]:
    """Every candidate, best first: those that went the distance, those dropped early, those that failed."""
    rounds = [
        RankedRound.model_validate(done.result) for step in ("rank", "mix") for done in context.finished(step)
    ]
    failures = {at: why for done in rounds for at, why in done.failures.items() if why}
    last = {entry.at: entry for done in rounds for entry in done.entries if entry.at not in failures}
    complexities = [candidate.complexity() for candidate in plan.grid]
    order = best_first(complexities, {at: entry.metrics for at, entry in last.items()}, plan.metric)
    listed = [
        Standing(
            params=plan.grid[entry.at].params(),
            state="dropped" if entry.costly or entry.folds < plan.folds else "succeeded",
            metrics=entry.metrics,
            folds=entry.folds,
        )
        for entry in sorted(map(last.__getitem__, order), key=lambda entry: (-entry.folds, entry.costly))
    ]
    failed = [
        Standing(params=plan.grid[at].params(), state="failed", metrics={}, error=failures[at])
        for at in sorted(failures)
    ]
    return [*listed, *failed]


def live_leaderboard(session: Session, job: Job) -> list[Standing]:
    """The candidates so far, by their mean score over the folds that have finished."""
    if not (finished := finished_tasks(session, job.id, "fit")):
        return []
    plan, entries = TrainingPlan.model_validate(job.plan), []
    for at, fits in fits_by_candidate(finished).items():
        scores = [score for fit in fits for score in fit.result.provisional[fit.place : fit.place + 1]]
        failure = failure_of(fits)
        entries.append(
            Standing(
                params=plan.grid[at].params(),
                state="failed" if failure else "running",
                metrics={plan.metric: fmean(scores)} if scores and not failure else {},
                folds=len(fits),
                error=failure,
            )
        )
    return sorted(
        entries, key=lambda e: badness(plan.metric, e.metrics[plan.metric]) if e.metrics else math.inf
    )
