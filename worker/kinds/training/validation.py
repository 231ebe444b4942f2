"""Judging the out-of-fold margins that the fit tasks stored."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.examples import machine_classes
from svmq.core.ensemble.mixing import Blend
from svmq.core.evidence.metrics import Judged
from svmq.core.model.calibration import Calibration
from svmq.core.model.card import is_a_scorecard
from svmq.store.ledger.tasks import Finished
from svmq.store.storage.example_files import StoredExamples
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


def provisional_scores(plan: TrainingPlan, outputs: Floats, stored: StoredExamples, fold: int) -> list[float]:
    """What one fold can tell a search's live leaderboard. It has only itself to be calibrated on."""
    if not plan.searching:
        return []
    held_out = plan.population(stored.held_out_outline(fold))
    truth, weights = held_out.truth, held_out.weights
    scores = []
    for place in range(outputs.shape[1] if len(np.unique(truth)) > 1 else 0):
        margins, probabilities = outputs[:, place].T, None
        if plan.metric != "auc":
            probabilities = Calibration.fit(margins, truth, weights).probabilities(margins)
        scores.append(Judged(truth, weights, margins, probabilities, plan.spec.cutoff).metrics()[plan.metric])
    return scores


class Validation:
    """Its `examples` and `folds` are of the judged rows alone, and so are all rows and margins here."""

    def __init__(self, context: TaskContext, plan: TrainingPlan, stored: StoredExamples) -> None:
        self.by_candidate = fits_by_candidate(context.finished("fit"))
        examples, self.folds = stored.judged_outline()
        self.examples = plan.population(examples)
        self._context, self._plan = context, plan
        self._loaded: dict[int, Floats] = {}

    def judge(self, candidate: int, folds: Sequence[int]) -> Judged:
        margins = self.margins(candidate, folds)
        if isinstance(blend := self._plan.grid[candidate], Blend) and blend.mix:
            margins = blend.mix.margins(tables := self.margins(blend.tables, folds), margins)
            for verdict in blend.pilots:
                rows, laplacian = (
                    self.validated_rows(verdict.folds),
                    self.margins(verdict.candidate, verdict.folds),
                )
                margins[rows] = verdict.mix.margins(tables[rows], laplacian[rows])
        return self.judge_margins(margins, folds, not is_a_scorecard(self._plan.grid[candidate].params()))

    def margins(self, candidate: int, folds: Sequence[int]) -> Floats:
        """As its fits left them, and zero outside those folds."""
        fits = [fit for fit in self.by_candidate[candidate] if fit.fold in folds]
        # Neighbours in the grid share their tasks' files, so only the last candidate's are kept.
        self._loaded = {fit.task.id: self._outputs(fit.task) for fit in fits}
        classes = machine_classes(self._plan.labels)
        margins = np.zeros((len(self.examples), len(classes)))
        for fit in fits:
            cells = np.ix_(self.folds.validation_rows(fit.fold), np.searchsorted(classes, fit.classes))
            margins[cells] = self._loaded[fit.task.id][:, fit.place].T
        return margins

    def judge_margins(self, margins: Floats, folds: Sequence[int], may_bend: bool = True) -> Judged:
        rows = self.validated_rows(folds)
        return self.judge_rows(margins[rows], rows, may_bend)

    def judge_rows(self, margins: Floats, rows: Ints, may_bend: bool = True) -> Judged:
        examples, folds = self.examples.take(rows), self.folds.take(rows)
        return Judged.out_of_fold(
            examples.truth,
            examples.weights,
            margins,
            self._plan.spec.cutoff,
            folds.of_row,
            folds.groups,
            may_bend,
        )

    def auc_of_rows(self, margins: Floats, rows: Ints) -> float:
        examples = self.examples.take(rows)
        return Judged(
            examples.truth, examples.weights, margins, None, folds=self.folds.of_row[rows]
        ).auc.value

    def validated_rows(self, folds: Sequence[int]) -> Ints:
        return np.flatnonzero(np.isin(self.folds.of_row, folds))

    def _outputs(self, fit: Finished) -> Floats:
        return (
            self._loaded[fit.id] if fit.id in self._loaded else self._context.load_result(fit)[1]["outputs"]
        )
