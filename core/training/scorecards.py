"""What the last step of a training adds if the columns or bins were chosen, and for a scorecard."""

from collections.abc import Iterator

import numpy as np

from svmq.core.data.labels import quote_some
from svmq.core.data.names import MISSING
from svmq.core.data.training_rows import TrainingRows
from svmq.core.ensemble.candidates import settings_of
from svmq.core.evidence.curves import compare
from svmq.core.evidence.metrics import Judged
from svmq.core.model.card import ModelCard
from svmq.core.model.policy import Policy
from svmq.core.model.predictor import Predictor
from svmq.core.parts.tables.predictor import TablesPredictor
from svmq.core.scorecard.characteristics import analyse, with_points
from svmq.core.scorecard.contents import list_rules
from svmq.core.scorecard.rules import rules_among
from svmq.core.specs.bin_rules import ANY_OTHER
from svmq.core.specs.scorecards import Characteristic, Unconstrained
from svmq.core.targets.target import OutOfFold
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.shortlisting import average_curves
from svmq.core.training.steps import Driver, FinishStep, Shortlist
from svmq.core.training.validation import Validation

# A bin that was set in advance gets a caution if it has less than this share of the rows.
NEARLY_EMPTY = 0.01


def with_choices(card: ModelCard, plan: TrainingPlan, driver: Driver) -> ModelCard:
    """Record how the columns were chosen, and the bins that the next version inherits."""
    spec, final = plan.spec, driver.narrowed(None)
    columns = list(final.binner.plain_shapes)
    rules = list_rules(final.binner, columns if spec.max_bins else list(rules_among(spec.bins, columns)))
    folds = [driver.narrowed(fold) for fold in range(plan.folds)]
    choices = {
        "declared": plan.declared.model_copy(update={"bins": tuple(rules)}),
        "selection": tuple(average_curves(folds, "auc" if plan.labels else "rmse")),
        "dropped": final.dropped,
    }
    return card.model_copy(update=choices)


def no_steeper(policy: Policy, steepest: float | None, held_out: OutOfFold | None) -> Policy:
    """Flatten the calibration to this slope if it is steeper, and keep its mean probability."""
    if not (steepest and held_out and policy.calibration and 0 < steepest < policy.calibration.slope):
        return policy
    examples, flatter = held_out.examples, policy.calibration.model_copy(update={"slope": steepest})
    rate = float(np.average(examples.truth, weights=examples.weights))
    return policy.model_copy(
        update={"calibration": flatter.stating(rate, held_out.margins, examples.weights)}
    )


def as_a_scorecard(
    card: ModelCard, predictor: Predictor, plan: TrainingPlan, stored: TrainingRows, driver: Driver
) -> ModelCard:
    """Add the characteristic analysis, which is measured on all the training rows."""
    assert isinstance(predictor, TablesPredictor)
    binned, used = driver.binned().through(predictor.binner), stored.folds.is_training(None)
    characteristics = analyse(binned, plan.population(stored.outline), used)
    return with_points(card.model_copy(update={"characteristics": tuple(characteristics)}), predictor)


def measure_rival(
    step: FinishStep, plan: TrainingPlan, validation: Validation, driver: Driver
) -> Unconstrained | None:
    """Compare a scorecard with the default model, on the folds that the latter was fitted for."""
    if step.rival is None:
        return None
    (pilots,) = (choice.pilots for choice in driver.choices() if isinstance(choice, Shortlist))

    def judge(at: int) -> Judged:
        examples, folds, margins, settings, *_ = validation.held_out(at, pilots)
        may_bend, cutoff = not settings.is_a_scorecard, plan.spec.cutoff
        return Judged.out_of_fold(
            examples.truth, examples.weights, margins, cutoff, folds.of_row, folds.groups, may_bend
        )

    ours = judge(step.winner)
    return Unconstrained(
        **dict(compare(ours, judge(step.rival))),
        model=settings_of(validation.candidates, step.rival).describe().headline,
        columns=len(driver.binned().binner.features),
        folds=len(pilots),
        rows=ours.count(),
    )


def caution_about_bins(card: ModelCard, plan: TrainingPlan) -> Iterator[str]:
    """Warn of bins that were set before training, by hand or by an earlier version."""
    preset = rules_among(plan.spec.bins, card.columns)
    if plan.steepest is not None:
        yield (
            "The columns and bins were chosen on these same rows, so the cross-validated figures flatter the "
            "card. Go by those of the version that chose them, or by later rows."
        )
    elif preset and plan.folds:
        yield (
            "Bins were set before validation. If they or the columns were chosen on these same rows, the "
            "figures flatter the model a little: confirm them on later rows."
        )
    points = {
        name: {each.points for each in card.characteristics if each.column == name and each.rows}
        for name in preset
    }
    idle = [name for name, its in points.items() if len(its) == 1]
    if idle:
        yield (
            f"Every training row gets the same points for {quote_some(idle, 10)}. Such a column is empty or "
            "constant in this file, or its bins or its monotonic constraint leave it nothing to say."
        )
    thin = [
        f"{each.column}: {each.bin}"
        for each in card.characteristics
        if each.column in preset.keys() - set(idle) and each.share < NEARLY_EMPTY and _is_ordinary(each, card)
    ]
    if thin:
        yield f"Bins with under {NEARLY_EMPTY:.0%} of the rows have unsure points: {quote_some(thin, 10)}."


def _is_ordinary(bin: Characteristic, card: ModelCard) -> bool:
    """Gaps, special values and unseen categories are not ordinary, and get bins however rare they are."""
    names_a_category = card.columns[bin.column] == "category" and set(bin.values) - {MISSING, ANY_OTHER}
    return bool(bin.has_range or names_a_category)
