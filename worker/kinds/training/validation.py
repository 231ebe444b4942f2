"""Judging the out-of-fold margins that the fit tasks stored."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.examples import Examples, machine_classes
from svmq.core.data.folds import Folds
from svmq.core.evidence.metrics import Judged
from svmq.core.model.calibration import Calibration
from svmq.store.ledger.tasks import Finished
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import FitArgs, FitResult, TrainingPlan


class FoldFit(NamedTuple):
    """A validation task, and one candidate's place among that task's candidates."""

    task: Finished
    fold: int
    classes: tuple[int, ...]
    result: FitResult
    place: int


def fits_by_candidate(fits: Sequence[Finished]) -> dict[int, list[FoldFit]]:
    found = defaultdict(list)
    for fit in fits:
        args, result = FitArgs.model_validate(fit.args), FitResult.model_validate(fit.result)
        if args.fold is not None:
            for place, candidate in enumerate(args.candidates):
                found[candidate].append(FoldFit(fit, args.fold, args.classes, result, place))
    return found


def failure_of(fits: Sequence[FoldFit]) -> str | None:
    return next((fit.result.failure for fit in fits if fit.place >= fit.result.alive), None)


def provisional_scores(plan: TrainingPlan, outputs: Floats, held_out: Examples) -> list[float]:
    """What one fold can tell a search's live leaderboard. It has only itself to be calibrated on."""
    truth, weights = held_out.truth, held_out.weights
    scores = []
    for place in range(outputs.shape[1] if plan.searching and len(np.unique(truth)) > 1 else 0):
        margins, probabilities = outputs[:, place].T, None
        if plan.metric != "auc":
            probabilities = Calibration.fit(margins, truth, weights).probabilities(margins)
        scores.append(Judged(truth, weights, margins, probabilities, plan.spec.cutoff).metrics()[plan.metric])
    return scores


class Validation:
    def __init__(self, context: TaskContext, plan: TrainingPlan, examples: Examples, folds: Folds) -> None:
        self.fits = context.finished("fit")
        self.by_candidate = fits_by_candidate(self.fits)
        self._context, self._plan, self._examples, self._folds = context, plan, examples, folds
        self._loaded: dict[int, Floats] = {}

    def judge(self, candidate: int, folds: int) -> Judged:
        """A candidate's answers on the rows of the first so many folds."""
        fits = [fit for fit in self.by_candidate[candidate] if fit.fold < folds]
        # Neighbours in the grid share their tasks' files, so only the last candidate's are kept.
        self._loaded = {fit.task.id: self._outputs(fit.task) for fit in fits}
        classes = machine_classes(self._plan.labels)
        margins = np.zeros((len(self._examples), len(classes)))
        for fit in fits:
            cells = np.ix_(self._folds.validation_rows(fit.fold), np.searchsorted(classes, fit.classes))
            margins[cells] = self._loaded[fit.task.id][:, fit.place].T
        return self.judge_margins(margins, folds)

    def judge_margins(self, margins: Floats, folds: int) -> Judged:
        rows = self.validated_rows(folds)
        truth, weights = self._examples.truth[rows], self._examples.weights[rows]
        groups = None if self._folds.groups is None else self._folds.groups[rows]
        return Judged.out_of_fold(
            truth, weights, margins[rows], self._plan.spec.cutoff, self._folds.of_row[rows], groups
        )

    def validated_rows(self, folds: int) -> Ints:
        return np.flatnonzero((self._folds.of_row >= 0) & (self._folds.of_row < folds))

    def _outputs(self, fit: Finished) -> Floats:
        return (
            self._loaded[fit.id] if fit.id in self._loaded else self._context.load_result(fit)[1]["outputs"]
        )
