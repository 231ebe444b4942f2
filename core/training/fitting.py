"""Running a fit, and putting finished fits together as a predictor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.data.column_views import with_columns
from svmq.core.data.training_rows import TrainingRows
from svmq.core.ensemble.blend import blended
from svmq.core.ensemble.candidates import Candidate
from svmq.core.ensemble.settings import CandidateSettings, PartSettings
from svmq.core.model.predictor import Predictor
from svmq.core.parts.kinds import part_named, trainer_of
from svmq.core.parts.trainer import Companion, FitTask, Saved
from svmq.core.specs.certificates import Fit
from svmq.core.targets.target import OutOfFold
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import Driver, FitStep, FitSummary, list_candidates

# A fold's held-out margins and their places are saved under these names, beside whatever its part saves.
MARGINS, PLACES = "held_out_margins", "held_out_places"


def run_fit(
    step: FitStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver
) -> tuple[FitSummary, Saved]:
    fit = trainer_of(step.settings[0]).fit(describe_fit(step, plan, rows, driver))
    header, arrays = fit.saved or ({}, {})
    provisional = []
    if step.fold is not None and fit.margins is not None:
        arrays = {**arrays, MARGINS: fit.margins} | ({} if fit.places is None else {PLACES: fit.places})
        # A part that is yet to be mixed has no score that could be compared with the others'.
        if plan.searching and step.lead is None:
            provisional = _provisional_scores(plan, step, fit.margins, rows)
    summary = FitSummary(
        answered=fit.answered,
        failure=fit.failure,
        converged=fit.converged,
        provisional=provisional,
    )
    return summary, Saved(header, arrays)


def describe_fit(step: FitStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> FitTask[Any]:
    """Describe the task with its fold's own columns and bins. A scorecard's rival has no constraint."""
    task = describe_task(step, plan, rows, driver)
    if plan.rival is not None and plan.rival in (step.lead, *step.candidates):
        return replace(task, spec=plan.spec.model_copy(update={"increasing": (), "decreasing": ()}))
    if not plan.narrows:
        return task
    narrowed = driver.narrowed(step.fold)
    return replace(
        task,
        rows=with_columns(rows, narrowed.binner.plain_shapes),
        binned=lambda: driver.binned().through(narrowed.binner),
        shapes={name: np.array(signs, np.int64) for name, signs in narrowed.shapes.items()},
    )


def describe_task(step: FitStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> FitTask[Any]:
    """Describe the task on all the candidate columns, in the job's own bins."""

    def lead() -> Predictor:
        assert step.lead is not None
        return _load_part(driver, step.lead, step.fold)[0]

    leads_a_blend = bool(plan.companions) and step.lead is None
    leading = (
        step.settings[0] if step.lead is None else list_candidates(plan, driver.choices())[step.lead].settings
    )
    return FitTask(
        plan.spec,
        rows,
        step.fold,
        step.classes,
        step.settings,
        driver,
        driver.binned,
        lead,
        leads_a_blend,
        plan.is_counted,
        plan.target_kind,
        step.piece,
        leading.link(),
    )


class Loaded(NamedTuple):
    """A predictor with each class's certificate, both for the whole model and for each of its parts."""

    predictor: Predictor
    fits: list[Fit]
    fits_of_parts: list[list[Fit]]


def load_candidate(driver: Driver, candidates: Sequence[Candidate], at: int) -> Loaded:
    """Put together the candidate as it was fitted on all rows."""
    candidate, (predictor, fits) = candidates[at], _load_part(driver, at, None)
    if candidate.base is None or (mix := candidate.mix) is None:
        return Loaded(predictor, fits, [fits])
    if not mix.base:
        return Loaded(predictor.scaled(mix.added, mix.offsets), fits, [fits])
    base = load_candidate(driver, candidates, candidate.base)
    together = list(map(companion_named(candidate.settings.kind).certify_beside, base.fits, fits))
    return Loaded(blended(base.predictor, predictor, mix), together, [*base.fits_of_parts, fits])


def companion_named(kind: str) -> Companion[Any]:
    trainer = part_named(kind).trainer()
    assert isinstance(trainer, Companion)
    return trainer


def _load_part(driver: Driver, at: int, fold: int | None) -> tuple[Predictor, list[Fit]]:
    fits = [fit for fit in driver.fits_on(fold) if at in fit.step.candidates]
    return trainer_of(fits[0].step.settings[0]).load([fit.load() for fit in fits])


def _provisional_scores(
    plan: TrainingPlan, step: FitStep, margins: Floats, rows: TrainingRows
) -> list[float]:
    """Score each candidate on one fold, for a search's live leaderboard."""
    assert step.fold is not None
    examples, scores = plan.population(rows.held_out_outline(step.fold)), []
    folds = rows.folds.take(rows.held_out(step.fold))
    for place, settings in enumerate(step.settings[: margins.shape[1]]):
        held_out = OutOfFold(
            examples, folds, margins[:, place].T, CandidateSettings(parts=[PartSettings(settings=settings)])
        )
        scores.append(plan.target_kind.provisional_score(plan.spec, plan.metric, held_out))
    return [score for score in scores if score is not None]
