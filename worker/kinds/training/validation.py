"""Gathering the out-of-fold margins that the fit tasks stored."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.examples import Examples, machine_classes
from svmq.core.data.folds import Folds
from svmq.core.evidence.metrics import Judged
from svmq.store.ledger.tasks import Finished
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import TrainingPlan


def fits_by_candidate(fits: Sequence[Finished]) -> dict[int, list[tuple[Finished, int]]]:
    """Each candidate's validation tasks, with its place on each one's path."""
    found = defaultdict(list)
    for fit in fits:
        if fit.args["fold"] is not None:
            for place, candidate in enumerate(fit.args["candidates"]):
                found[candidate].append((fit, place))
    return found


def failure_of(fits: Sequence[tuple[Finished, int]]) -> str | None:
    return next((fit.result["failure"] for fit, place in fits if place >= fit.result["alive"]), None)


class Validation:
    def __init__(self, context: TaskContext, plan: TrainingPlan, examples: Examples, folds: Folds) -> None:
        self.fits = context.finished("fit")
        self.by_candidate = fits_by_candidate(self.fits)
        self._context, self._plan, self._examples, self._folds = context, plan, examples, folds
        self._loaded: dict[int, Floats] = {}

    def judge(self, candidate: int, folds: int) -> Judged:
        """A candidate's answers on the rows of the first so many folds."""
        fits = [(fit, place) for fit, place in self.by_candidate[candidate] if fit.args["fold"] < folds]
        # Neighbours on a path of C share their files, so only the last candidate's are kept.
        self._loaded = {fit.id: self._outputs(fit) for fit, _ in fits}
        classes = machine_classes(self._plan.labels)
        margins = np.zeros((len(self._examples), len(classes)))
        for fit, place in fits:
            columns = np.searchsorted(classes, fit.args["classes"])
            cells = np.ix_(self._folds.validation_rows(fit.args["fold"]), columns)
            margins[cells] = self._loaded[fit.id][:, place].T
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
