"""Fitting a blend's Laplacian part: on a bounded sample, in the geometry that the same fold's tables give."""

from dataclasses import replace
from typing import cast

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.data.sampling import sample_by_class
from svmq.core.ensemble.blend import BlendMachine
from svmq.core.ensemble.mixing import MOST_ROWS_OF_MANY, MOST_ROWS_OF_TWO_CLASSES, Blend
from svmq.core.model.machine import Machine
from svmq.core.parts.kernel.grid import Candidate
from svmq.core.parts.kernel.reasons.explainer import MAX_SUPPORT_CELLS
from svmq.core.parts.laplacian.geometry import learn_geometry
from svmq.core.specs.evidence import Fit
from svmq.store.storage.example_files import StoredExamples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.kernel_trainer import KernelRows, KernelTrainer
from svmq.worker.kinds.training.plan import FitArgs, TrainingPlan
from svmq.worker.kinds.training.table_trainer import TableTrainer

# A fold's model is only scored and thrown away, and this much slack does not change its ranking.
LOOSER_IN_A_FOLD = 10


class BlendTrainer(KernelTrainer):
    """A fold's outputs are the Laplacian's margins alone. blending.py mixes them with the tables'."""

    def machine(self, context: TaskContext, plan: TrainingPlan, candidate: int) -> tuple[Machine, list[Fit]]:
        blend = cast(Blend, plan.grid[candidate])
        assert blend.mix is not None
        laplacian, its_fits = self._kernel_machine(context, plan, candidate)
        old, factor = laplacian.expansion, blend.mix.laplacian
        scaled = replace(old, coefs=factor * old.coefs, biases=factor * old.biases + blend.mix.offsets)
        laplacian = replace(laplacian, expansion=scaled)
        if not blend.mix.tables:
            return laplacian, its_fits
        additive, fits = TableTrainer().machine(context, plan, blend.tables)
        return BlendMachine(additive.scaled(blend.mix.tables), laplacian), list(map(_of_both, fits, its_fits))

    def _candidate(self, plan: TrainingPlan, at: int) -> Candidate:
        return cast(Blend, plan.grid[at]).laplacian

    def _count_rows(self, plan: TrainingPlan) -> int:
        return min(plan.rows, _most_rows(plan))

    def _rows(
        self, context: TaskContext, plan: TrainingPlan, args: FitArgs, stored: StoredExamples
    ) -> KernelRows:
        return laplacian_rows(
            context, plan, cast(Blend, plan.grid[args.candidates[0]]).tables, args.fold, stored
        )

    def _provisional(
        self, plan: TrainingPlan, outputs: Floats, stored: StoredExamples, fold: int
    ) -> list[float]:
        return []


def laplacian_rows(
    context: TaskContext, plan: TrainingPlan, tables: int, fold: int | None, stored: StoredExamples
) -> KernelRows:
    machine, _ = TableTrainer().machine(context, plan, tables, fold)
    rows = stored.folds.training_rows(fold)
    # The second bound keeps the model small enough to give reasons.
    most = min(_most_rows(plan), MAX_SUPPORT_CELLS // len(machine.features))
    chosen, factors = sample_by_class(stored.outline.truth[rows], most)
    examples = stored.take(rows[chosen])
    examples = replace(examples, weights=examples.weights / examples.weights.mean())
    population = np.asarray(examples.weights * factors)
    tol = plan.spec.tol * (1 if fold is None else LOOSER_IN_A_FOLD)
    return KernelRows(examples, learn_geometry(machine, examples.table, population), population, tol)


def _most_rows(plan: TrainingPlan) -> int:
    return MOST_ROWS_OF_TWO_CLASSES if len(plan.labels) == 2 else MOST_ROWS_OF_MANY


def _of_both(tables: Fit, laplacian: Fit) -> Fit:
    converged = tables.converged and laplacian.converged
    return tables.model_copy(
        update={"converged": converged, "support_vectors": laplacian.support_vectors, "laplacian": laplacian}
    )
