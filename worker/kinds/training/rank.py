"""Comparing a search's candidates: after each round for the decision, and meanwhile for the onlooker."""

import math
from statistics import fmean

import numpy as np
from sqlalchemy.orm import Session

from svmq.core.evidence.leaderboard import badness, best_first, survivors
from svmq.core.records import Json
from svmq.core.specs.evidence import Standing
from svmq.store.db.tables import Job
from svmq.store.ledger.outcomes import Done, JobRefused, Outcome
from svmq.store.ledger.tasks import finished_tasks
from svmq.store.storage.example_files import load_examples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import TrainingPlan, final_stage, search_round
from svmq.worker.kinds.training.validation import Validation, failure_of, fits_by_candidate


def run_rank(context: TaskContext) -> Outcome:
    plan, number = TrainingPlan.model_validate(context.job.plan), context.task.args["round"]
    examples, folds = load_examples(context.store.files, plan.examples)
    validation = Validation(context, plan, examples, folds)
    failures = {at: failure_of(validation.by_candidate[at]) for at in context.task.args["candidates"]}
    sound = [at for at, failure in failures.items() if failure is None]
    if not sound:
        return JobRefused(f"Every candidate failed. {next(iter(failures.values()))}")
    seen = plan.rounds[number].stop
    if len(np.unique(examples.truth[validation.validated_rows(seen)])) < 2:
        return Done({"entries": [], "failures": failures}, search_round(plan, number + 1, sound))

    judged, _ = context.resume() or ([], {})
    for at in sound[len(judged) :]:
        judged.append(validation.judge(at, seen).metrics())
        if context.should_pause():
            return context.pause(judged, {})
    metrics = dict(zip(sound, judged, strict=True))
    ranked = best_first(plan.grid, metrics, plan.metric)
    last = number == len(plan.rounds) - 1
    return Done(
        {
            "entries": [{"at": at, "metrics": metrics[at], "folds": seen} for at in ranked],
            "failures": failures,
        },
        final_stage(plan, ranked[0]) if last else search_round(plan, number + 1, survivors(ranked)),
    )


def final_leaderboard(plan: TrainingPlan, context: TaskContext) -> list[Json]:
    """Every candidate, best first: those that went the distance, those dropped early, those that failed."""
    rounds = context.finished("rank")[::-1]
    failures = {int(at): why for done in rounds for at, why in done.result["failures"].items() if why}
    listed: dict[int, Json] = {}
    for done in rounds:
        for entry in done.result["entries"]:
            if entry["at"] not in failures:
                state = "succeeded" if done is rounds[0] else "dropped"
                listed.setdefault(
                    entry["at"], {"state": state, "metrics": entry["metrics"], "folds": entry["folds"]}
                )
    listed |= {at: {"state": "failed", "metrics": {}, "error": failures[at]} for at in sorted(failures)}
    return [{"params": plan.grid[at].params(), **entry} for at, entry in listed.items()]


def live_leaderboard(session: Session, job: Job) -> list[Standing]:
    """The candidates so far, by their mean score over the folds that have finished."""
    plan = TrainingPlan.model_validate(job.plan)
    metric = plan.metric
    entries: list[Json] = []
    for at, fits in fits_by_candidate(finished_tasks(session, job.id, "fit")).items():
        scores = [score for fit, place in fits for score in fit.result["provisional"][place : place + 1]]
        entry: Json = {"params": plan.grid[at].params(), "state": "running", "folds": len(fits)}
        if failure := failure_of(fits):
            entries.append(entry | {"state": "failed", "metrics": {}, "error": failure})
        else:
            entries.append(entry | {"metrics": {metric: fmean(scores)} if scores else {}})
    entries.sort(
        key=lambda entry: badness(metric, entry["metrics"][metric]) if entry["metrics"] else math.inf
    )
    return [Standing(**entry) for entry in entries]
