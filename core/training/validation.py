"""Evaluating candidates on the out-of-fold margins from their cross-validation fits."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.examples import Examples, output_classes
from svmq.core.data.folds import Folds
from svmq.core.data.training_rows import TrainingRows
from svmq.core.ensemble.candidates import settings_of
from svmq.core.targets.target import OutOfFold
from svmq.core.training.fitting import MARGINS, PLACES
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import Driver, FinishedFit, FitSummary, list_candidates

_FEWEST_ROWS_FOR_THREADS = 5_000


class FoldFit(NamedTuple):
    """One fold's fit. `place` is the index of one candidate among those that the fit covered."""

    finished: FinishedFit
    fold: int
    place: int

    @property
    def summary(self) -> FitSummary:
        return self.finished.summary


def fits_by_candidate(fits: Sequence[FinishedFit]) -> dict[int, list[FoldFit]]:
    found = defaultdict(list)
    for fit in fits:
        if fit.step.fold is not None:
            for place, candidate in enumerate(fit.step.candidates):
                found[candidate].append(FoldFit(fit, fit.step.fold, place))
    return found


def failure_of(fits: Sequence[FoldFit]) -> str | None:
    return next((fit.summary.failure for fit in fits if fit.place >= fit.summary.answered), None)


def threads_worth_using(rows: TrainingRows, driver: Driver) -> int:
    """Give the threads for work in NumPy. With few rows, they would only take turns at the interpreter."""
    return driver.threads if len(rows) >= _FEWEST_ROWS_FOR_THREADS else 1


class Validation:
    """Computes the candidates' cross-validation metrics.

    Its examples, folds, row numbers and margins cover only the rows chosen for evaluation (`rows.judged`).
    Several threads may use it at once.
    """

    def __init__(self, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> None:
        self.candidates = list_candidates(plan, driver.choices())
        self.by_candidate = fits_by_candidate(driver.fits())
        examples, self.folds = rows.judged_outline()
        self.examples = plan.population(examples)
        self._plan = plan
        self._loaded: dict[FinishedFit, tuple[Floats, Ints | slice]] = {}

    def held_out(self, at: int, folds: Sequence[int]) -> OutOfFold:
        """Give the rows of these folds with a candidate's margins, for the target to judge."""
        rows = self.validated_rows(folds)
        margins = self.margins(at, folds).take(rows, axis=0)
        return OutOfFold(*self.take(rows), margins, settings_of(self.candidates, at))

    def margins(self, at: int, folds: Sequence[int]) -> Floats:
        """Give a candidate's out-of-fold margins, which mean nothing outside those folds."""
        candidate, margins = self.candidates[at], self.part_margins(at, folds)
        if candidate.base is None or candidate.mix is None:
            return margins
        margins = candidate.mix.margins(base := self.margins(candidate.base, folds), margins)
        for verdict in candidate.pilots:
            rows, added = (
                self.validated_rows(verdict.folds),
                self.part_margins(verdict.candidate, verdict.folds),
            )
            margins[rows] = verdict.mix.margins(base[rows], added[rows])
        return margins

    def part_margins(self, at: int, folds: Sequence[int]) -> Floats:
        """Give the out-of-fold margins of the candidate's own part, before any mixing."""
        fits = [fit for fit in self.by_candidate[at] if fit.fold in folds]
        # Neighbouring candidates in the grid share fits, so cache these margins for the next call.
        self._loaded = loaded = {fit.finished: self._load(fit.finished) for fit in fits}
        classes = output_classes(self._plan.labels)
        margins = np.zeros((len(self.examples), len(classes)))
        held_out = {fold: self.folds.validation_rows(fold) for fold in {fit.fold for fit in fits}}
        for fit in fits:
            its_classes = np.searchsorted(classes, fit.finished.step.classes)
            found, places = loaded[fit.finished]
            rows = held_out[fit.fold][places]
            for place, its in zip(its_classes, found[:, fit.place], strict=True):
                margins[:, place][rows] = its
        return margins

    def take(self, rows: Ints) -> tuple[Examples, Folds]:
        """Take some rising rows, with no copy if they are all the rows."""
        if len(rows) == len(self.examples):
            return self.examples, self.folds
        return self.examples.take(rows), self.folds.take(rows)

    def validated_rows(self, folds: Sequence[int]) -> Ints:
        return np.flatnonzero(np.isin(self.folds.of_row, folds))

    def _load(self, fit: FinishedFit) -> tuple[Floats, Ints | slice]:
        if kept := self._loaded.get(fit):
            return kept
        arrays = fit.load().arrays
        return arrays[MARGINS], arrays.get(PLACES, slice(None))
