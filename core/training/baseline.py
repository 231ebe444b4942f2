"""The baseline: a logistic regression that every validated model is compared with."""

from dataclasses import replace

import numpy as np

from svmq.core.data.examples import output_classes
from svmq.core.data.sampling import sample_by_class
from svmq.core.data.training_rows import TrainingRows
from svmq.core.evidence.baseline import Logistic
from svmq.core.parts.trainer import Resources, Saved
from svmq.core.training.plan import TrainingPlan

# The training sample is capped, since more rows would hardly change the baseline's few coefficients.
MOST_ROWS, MOST_CELLS = 60_000, 5_000_000


def run_baseline(plan: TrainingPlan, stored: TrainingRows, resources: Resources) -> Saved:
    """Return the logistic regression fitted with no fold held out, and the out-of-fold log odds."""
    judged, folds = stored.judged_outline()
    fresh = 0, {"margins": np.zeros((len(judged), len(output_classes(plan.labels))))}
    first, arrays = resources.resume() or fresh
    for fold in range(first, plan.folds):
        model = _fit(plan, stored, fold)
        shards = map(model.margins, stored.shards(stored.held_out(fold)))
        arrays["margins"][folds.validation_rows(fold)] = np.vstack(list(shards))
        if resources.should_pause():
            resources.pause(fold + 1, arrays)
    return Saved(_fit(plan, stored, None).as_json(), arrays)


def _fit(plan: TrainingPlan, stored: TrainingRows, fold: int | None) -> Logistic:
    rows = stored.folds.training_rows(fold)
    chosen, factors = sample_by_class(
        stored.outline.truth[rows], min(MOST_ROWS, MOST_CELLS // stored.columns)
    )
    examples = stored.take(rows[chosen])
    weighted = replace(examples, weights=examples.weights * factors)
    return Logistic.fit(plan.population(weighted), plan.spec.special_among(examples.table))
