"""The logistic regression that every validated model is set beside."""

from dataclasses import replace

import numpy as np

from svmq.core.data.examples import machine_classes
from svmq.core.data.sampling import sample_by_class
from svmq.core.evidence.baseline import Logistic
from svmq.store.ledger.outcomes import Done, Outcome
from svmq.store.storage.example_files import StoredExamples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import TrainingPlan

# It has few coefficients, which more rows than these would hardly move.
MOST_ROWS, MOST_CELLS = 60_000, 5_000_000


def run_baseline(context: TaskContext) -> Outcome:
    """The logistic regression's out-of-fold log odds on the job's own folds, then its fit on all rows."""
    plan = TrainingPlan.model_validate(context.job.plan)
    stored = StoredExamples(context.store.files, plan.examples)
    judged, folds = stored.judged_outline()
    fresh = 0, {"margins": np.zeros((len(judged), len(machine_classes(plan.labels))))}
    first, arrays = context.resume() or fresh
    for fold in range(first, plan.folds):
        model = _fit(plan, stored, fold)
        parts = map(model.margins, stored.parts(stored.held_out(fold)))
        arrays["margins"][folds.validation_rows(fold)] = np.vstack(list(parts))
        if context.should_pause():
            return context.pause(fold + 1, arrays)
    return Done({"file": context.save(_fit(plan, stored, None).as_json(), arrays).as_json()})


def _fit(plan: TrainingPlan, stored: StoredExamples, fold: int | None) -> Logistic:
    rows = stored.folds.training_rows(fold)
    chosen, factors = sample_by_class(
        stored.outline.truth[rows], min(MOST_ROWS, MOST_CELLS // stored.columns)
    )
    examples = stored.take(rows[chosen])
    weighted = replace(examples, weights=examples.weights * factors)
    return Logistic.fit(plan.population(weighted), plan.spec.special_among(examples.table))
