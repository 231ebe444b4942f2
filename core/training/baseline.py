"""The baseline: a logistic or linear regression that every validated model is compared with."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmq.core.compute.threads import Crew
from svmq.core.data.column_views import with_columns
from svmq.core.data.examples import Examples, output_classes
from svmq.core.data.training_rows import TrainingRows
from svmq.core.evidence.baseline import Baseline
from svmq.core.parts.trainer import Saved
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import Driver

# The training sample is capped, since more rows would hardly change the baseline's few coefficients.
MOST_ROWS, MOST_CELLS = 60_000, 5_000_000
# Small fits are mostly Python, which threads cannot share, and each large one holds a few hundred megabytes.
_CELLS_PER_THREAD, _MOST_AT_ONCE = 100_000, 6


def run_baseline(plan: TrainingPlan, stored: TrainingRows, resources: Driver) -> Saved:
    """Return the baseline fitted with no fold held out, and the out-of-fold margins.

    The folds share their preprocessing, as they do the bins of lookup tables. Each has its own penalties,
    and only the columns that it chose for the model.
    """
    judged, folds = stored.judged_outline()
    every = [*range(plan.folds), None]
    columns = {fold: resources.narrowed(fold).binner.plain_shapes for fold in every if plan.narrows}
    if columns:
        stored = with_columns(stored, {name for its in columns.values() for name in its})
    if (saved := resources.resume()) is None:
        examples = _draw(plan, stored, None)
        model = Baseline.prepare(
            examples, plan.spec.special_among(examples.table), plan.target_kind.link("identity")
        )
        done, margins = 0, np.zeros((len(judged), len(output_classes(plan.labels))))
    else:
        model, done, margins = (
            Baseline(**saved.header["model"]),
            saved.header["done"],
            saved.arrays["margins"],
        )
    fitted: dict[int | None, Baseline] = {}

    def fit_some(waiting: Iterator[int | None]) -> None:
        for fold in waiting:
            unfitted = model.keeping(columns[fold]) if columns else model
            fitted[fold] = its = unfitted.fit(_draw(plan, stored, fold))
            if fold is not None:
                shards = map(its.margins, stored.shards(stored.held_out(fold)))
                margins[folds.validation_rows(fold)] = np.vstack(list(shards))
            if resources.should_pause():
                return

    with Crew(lambda: resources.threads) as crew:
        most = len(stored) * stored.columns // _CELLS_PER_THREAD
        crew.share(fit_some, every[done:], min(most, _MOST_AT_ONCE))
    if None not in fitted:  # Folds are taken in order, so those that are done come first.
        resources.pause({"model": model.as_json(), "done": done + len(fitted)}, {"margins": margins})
    return Saved(fitted[None].as_json(), {"margins": margins})


def _draw(plan: TrainingPlan, stored: TrainingRows, fold: int | None) -> Examples:
    examples, factors = stored.draw_by_class(fold, min(MOST_ROWS, MOST_CELLS // stored.columns))
    return plan.population(replace(examples, weights=examples.weights * factors))
