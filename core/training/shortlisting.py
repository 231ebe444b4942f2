"""The stage before the fits, in which each fold chooses its columns and bins (see core/scorecard/)."""

from collections.abc import Sequence
from statistics import fmean

from svmq.core.data.column_views import with_columns
from svmq.core.data.examples import output_classes
from svmq.core.data.training_rows import TrainingRows
from svmq.core.ensemble.candidates import Candidate
from svmq.core.model.notices import require_wording
from svmq.core.model.policy import Policy
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.parts.trainer import Saved
from svmq.core.scorecard.narrowed import Narrowed
from svmq.core.scorecard.rules import rules_among
from svmq.core.specs.scorecards import SelectionSize
from svmq.core.training.blending import choose_pilots
from svmq.core.training.fitting import describe_task
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import Driver, FitStep, NarrowStep, Shortlist


def run_narrow(step: NarrowStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> Saved:
    # Imported here so that planning a job does not load Numba.
    from svmq.core.scorecard.narrowing import narrow

    spec, classes = plan.spec, tuple(output_classes(plan.labels))
    columns = driver.binned().binner.plain_shapes
    by_hand = rules_among(spec.bins, columns).keys() - rules_among(plan.inherited_bins, columns).keys()
    # A search's candidates share one choice, which is made under the first one's loss.
    fit = FitStep(
        title=step.title, fold=step.fold, candidates=[0], settings=plan.grid[:1], classes=classes, lead=None
    )
    task = describe_task(fit, plan, rows, driver)
    approved = plan.approved_columns
    return Saved(narrow(task, approved or (columns if spec.only else by_hand), bool(approved)).as_json(), {})


def run_shortlist(plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> Shortlist:
    """Raise InputError if a column that was kept has no reason code, or no wording for a gap."""
    kinds = {feature.name: feature.kind for feature in driver.narrowed(None).binner.features}
    Policy.of(plan.spec).require_fits(kinds, len(plan.labels))
    require_wording(
        plan.spec.reason_codes, {name: its for name, its in plan.to_word.items() if name in kinds}
    )
    if plan.rival is None:
        return Shortlist()
    pilots = choose_pilots(plan, rows) or range(plan.folds)
    return Shortlist(rival=Candidate(settings=TableSettings()), pilots=pilots)


def kept_rows(plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> TrainingRows:
    """Give the rows with only those columns that the final model has."""
    return with_columns(rows, driver.narrowed(None).binner.plain_shapes) if plan.narrows else rows


def average_curves(folds: Sequence[Narrowed], metric: str) -> list[SelectionSize]:
    """Give the mean of the folds' figures at each number of columns."""
    curves = [fold.figures for fold in folds if fold.figures]
    sizes = sorted(set(curves[0]).intersection(*curves)) if curves else []
    power = 2 if metric == "rmse" else 1  # A plain mean of the RMSEs of single rows would be the MAE.
    means = {size: fmean(curve[size] ** power for curve in curves) ** (1 / power) for size in sizes}
    return [SelectionSize(columns=size, **{metric: mean}) for size, mean in means.items()]
