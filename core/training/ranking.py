"""Ranking a search's candidates: after each round to choose among them, and live to show progress."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from svmq.core.compute.threads import map_on_threads
from svmq.core.data.training_rows import TrainingRows
from svmq.core.ensemble.candidates import Candidate, settings_of
from svmq.core.errors import InputError
from svmq.core.evidence.leaderboard import badness, best_first, survivors
from svmq.core.specs.evidence import Standing
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import (
    Choice,
    Driver,
    FinishedFit,
    Ranked,
    Ranking,
    RankStep,
    Selection,
    list_candidates,
)
from svmq.core.training.validation import Validation, failure_of, fits_by_candidate, threads_worth_using


def run_rank(step: RankStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> Ranking:
    """Rank the candidates on the folds so far and choose which advance. Raises InputError if all failed."""
    validation = Validation(plan, rows, driver)
    failures = {at: failure_of(validation.by_candidate[at]) for at in step.candidates}
    sound = [at for at, failure in failures.items() if failure is None]
    if not sound:
        refusal = f"Every candidate failed. {next(iter(failures.values()))}"
        raise InputError(refusal, refusal)
    seen = range(plan.rounds[step.round].stop)
    if plan.labels and len(np.unique(validation.examples.truth[validation.validated_rows(seen)])) < 2:
        return Ranking(round=step.round, entries=(), failures=failures, advancing=sound)
    judged, _ = driver.resume() or ([], {})
    while waiting := sound[len(judged) :][: (threads := threads_worth_using(rows, driver))]:
        judged += map_on_threads(
            lambda at: plan.target_kind.metrics(plan.spec, validation.held_out(at, seen)), waiting, threads
        )
        if driver.should_pause():
            driver.pause(judged, {})
    metrics = dict(zip(sound, judged, strict=True))
    if plan.metric not in judged[0]:  # R squared needs a target that varies.
        return Ranking(round=step.round, entries=(), failures=failures, advancing=sound)
    ranked = best_first([settings.complexity() for settings in plan.grid], metrics, plan.metric)
    entries = [Ranked(at=at, metrics=metrics[at], folds=len(seen)) for at in ranked]
    return Ranking(round=step.round, entries=entries, failures=failures, advancing=survivors(ranked))


def final_leaderboard(plan: TrainingPlan, choices: Sequence[Choice]) -> list[Standing]:
    """List every candidate, best first: those that lasted, those dropped early, and those that failed."""
    candidates = list_candidates(plan, choices)
    rounds = [choice for choice in choices if isinstance(choice, Ranking | Selection)]
    failures = {at: why for done in rounds for at, why in done.failures.items() if why}
    last = {entry.at: entry for done in rounds for entry in done.entries if entry.at not in failures}
    complexities = [candidate.settings.complexity() for candidate in candidates]
    order = best_first(complexities, {at: entry.metrics for at, entry in last.items()}, plan.metric)
    listed = [
        _standing(
            candidates,
            entry.at,
            state="dropped" if entry.costly or entry.folds < plan.folds else "succeeded",
            metrics=entry.metrics,
            folds=entry.folds,
        )
        for entry in sorted(map(last.__getitem__, order), key=lambda entry: (-entry.folds, entry.costly))
    ]
    failed = [
        _standing(candidates, at, state="failed", metrics={}, error=failures[at]) for at in sorted(failures)
    ]
    return [*listed, *failed]


def live_leaderboard(
    plan: TrainingPlan, choices: Sequence[Choice], finished: Sequence[FinishedFit]
) -> list[Standing]:
    """List the candidates so far, by their mean score over the folds that have finished."""
    candidates, entries = list_candidates(plan, choices), []
    for at, fits in fits_by_candidate(finished).items():
        scores = [score for fit in fits for score in fit.summary.provisional[fit.place : fit.place + 1]]
        failure = failure_of(fits)
        entries.append(
            _standing(
                candidates,
                at,
                state="failed" if failure else "running",
                metrics={plan.metric: fmean(scores)} if scores and not failure else {},
                folds=len(fits),
                error=failure,
            )
        )
    return sorted(
        entries, key=lambda e: badness(plan.metric, e.metrics[plan.metric]) if e.metrics else math.inf
    )


def _standing(candidates: Sequence[Candidate], at: int, **outcome: Any) -> Standing:
    settings = settings_of(candidates, at)
    return Standing(params=settings.params(), settings=settings, description=settings.describe(), **outcome)
