"""Fitting a blend's Laplacian part on a bounded sample, with distances learned from that fold's tables."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from svmq.core.model.predictor import Predictor
from svmq.core.parts.kernel.grid import natural_gamma
from svmq.core.parts.kernel.reasons.explainer import MAX_SUPPORT_CELLS
from svmq.core.parts.kernel.settings import KernelChoice
from svmq.core.parts.kernel.trainer import KernelRows, fit_paths, join_classes, title_of
from svmq.core.parts.laplacian.geometry import learn_geometry
from svmq.core.parts.laplacian.settings import (
    MOST_ROWS_OF_MANY,
    MOST_ROWS_OF_TWO_CLASSES,
    SEARCHED,
    TRIED,
    LaplacianSettings,
)
from svmq.core.parts.tables.predictor import TablesPredictor
from svmq.core.parts.trainer import LEAST_GAIN, Companion, FitTask, PartFit, PilotSize, Saved
from svmq.core.specs.certificates import Fit
from svmq.core.specs.jobs import SearchSpec

# Validation fits multiply the tolerance by this. They are only scored, and it does not change their ranking.
LOOSER_IN_A_FOLD = 10
# Each support vector must cut the tables' ranking error (1 - AUC) by this share.
GAIN_PER_VECTOR = 0.015 / 12_000


class LaplacianTrainer(Companion[LaplacianSettings]):
    def propose(self, task: FitTask[LaplacianSettings]) -> list[LaplacianSettings]:
        rows = self._sample(task)
        natural = natural_gamma("laplacian", rows.encoded, rows.examples.weights)
        return [
            LaplacianSettings(
                choice=KernelChoice(kernel="laplacian", loss="squared", gamma_factor=factor),
                C=c * len(task.labels) / 2,
                gamma=factor * natural,
            )
            for factor, path in (SEARCHED if isinstance(task.spec, SearchSpec) else TRIED).items()
            for c in path
        ]

    def fit(self, task: FitTask[LaplacianSettings]) -> PartFit:
        return fit_paths(task, self._sample(task))

    def load(self, saved: Sequence[Saved]) -> tuple[Predictor, list[Fit]]:
        return join_classes(saved)

    def shared_work(self, settings: LaplacianSettings) -> Hashable:
        return settings.choice

    def rows_fitted(self, rows: int, classes: int) -> int:
        return min(rows, MOST_ROWS_OF_TWO_CLASSES if classes == 2 else MOST_ROWS_OF_MANY)

    def title(self, settings: LaplacianSettings, among_others: bool) -> str:
        return title_of(settings)

    def earns_its_cost(self, auc: float, auc_without: float, size: PilotSize) -> bool:
        """Return whether the AUC gain justifies the support vectors, and they are few enough to explain.

        Scoring time is proportional to the number of support vectors, most of which the classes share.
        """
        explainable = size.all_classes * size.columns <= MAX_SUPPORT_CELLS
        needed = max(LEAST_GAIN, GAIN_PER_VECTOR * size.each_class)
        return explainable and auc - auc_without > (1 - auc_without) * needed

    def certify_beside(self, others: Fit, own: Fit) -> Fit:
        shown = {"support_vectors": own.support_vectors, "laplacian": own}
        return super().certify_beside(others, own).model_copy(update=shown)

    def _sample(self, task: FitTask[LaplacianSettings]) -> KernelRows:
        tables = task.lead()
        assert isinstance(tables, TablesPredictor)
        # The bound on cells keeps the model small enough to give reasons.
        most = self.rows_fitted(MAX_SUPPORT_CELLS // len(tables.features), len(task.labels))
        examples, factors = task.rows.draw_by_class(task.fold, most)
        examples = replace(examples, weights=examples.weights / examples.weights.mean())
        population = np.asarray(examples.weights * factors)
        tol = task.spec.tol * (1 if task.fold is None else LOOSER_IN_A_FOLD)
        return KernelRows(examples, learn_geometry(tables, examples.table, population), population, tol)
