"""The logistic regression that every validated model is set beside."""

import numpy as np

from svmq.core.data.examples import machine_classes
from svmq.core.evidence.baseline import Logistic
from svmq.store.ledger.outcomes import Done, Outcome
from svmq.store.storage.example_files import load_examples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import TrainingPlan


def run_baseline(context: TaskContext) -> Outcome:
    """The logistic regression's out-of-fold log odds on the job's own folds, then its fit on all rows."""
    plan = TrainingPlan.model_validate(context.job.plan)
    examples, folds = load_examples(context.store.files, plan.examples)
    fresh = 0, {"margins": np.zeros((len(examples), len(machine_classes(plan.labels))))}
    first, arrays = context.resume() or fresh
    for fold in range(first, len(folds)):
        model = Logistic.fit(examples.take(folds.training_rows(fold)), np.random.default_rng(plan.spec.seed))
        rows = folds.validation_rows(fold)
        arrays["margins"][rows] = model.margins(examples.take(rows).table)
        if context.should_pause():
            return context.pause(fold + 1, arrays)
    model = Logistic.fit(examples, np.random.default_rng(plan.spec.seed))
    return Done({"file": context.save(model.as_json(), arrays).as_json()})
