"""The steps that turn the default recipe's tables into a blend, or leave them alone.

`blend` tries a few Laplacians on some folds, the *pilots*. `mix` chooses among them, and has the winner
fitted on the other folds and on all rows. In training, no fold is judged under a choice that its own rows
made.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import cast

import numpy as np

from svmq.core.additive.recipe import Recipe
from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.blend.mixing import SEARCHED_SETTINGS, SETTINGS, Blend, Mix, earns_its_cost
from svmq.core.evidence.leaderboard import best_first
from svmq.core.evidence.metrics import CALIBRATION_BLOCKS
from svmq.core.specs.evidence import Metrics
from svmq.core.svm.grid import Candidate, Setting, natural_gamma
from svmq.core.svm.reasons.explainer import MAX_COLUMNS, MAX_SUPPORT_CELLS
from svmq.store.ledger.outcomes import Done, NewTask, Outcome, Replanned, Stage
from svmq.store.storage.example_files import StoredExamples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.blend_trainer import laplacian_rows
from svmq.worker.kinds.training.fit_tasks import COMPETITION_BUDGET_SHARE
from svmq.worker.kinds.training.plan import TrainingPlan
from svmq.worker.kinds.training.rank import Ranked, RankedRound
from svmq.worker.kinds.training.stages import registering
from svmq.worker.kinds.training.trainers import fit_tasks
from svmq.worker.kinds.training.validation import Validation, failure_of

FEWEST_PILOTS = 2
ENOUGH_PILOT_ROWS = 5_000


def run_blend(context: TaskContext) -> Outcome:
    plan, tables = TrainingPlan.model_validate(context.job.plan), context.task.args["winner"]
    stored = StoredExamples(context.store.files, plan.examples)
    rows = laplacian_rows(context, plan, tables, None, stored)
    pilots, columns = _choose_pilots(plan, stored), len(rows.examples.table)
    if (
        not pilots
        or columns > MAX_COLUMNS
        or context.job_seconds() > COMPETITION_BUDGET_SHARE * plan.spec.time_budget
    ):
        return Done({}, Stage([], registering(plan, tables)))
    natural = natural_gamma("laplacian", rows.encoded, rows.examples.weights)
    blends = [
        Blend(
            tables=tables,
            recipe=cast(Recipe, plan.grid[tables]),
            laplacian=Candidate(
                setting=Setting(kernel="laplacian", loss="squared", gamma_factor=factor),
                C=c * len(plan.labels) / 2,
                gamma=factor * natural,
            ),
        )
        for factor, path in (SEARCHED_SETTINGS if plan.searching else SETTINGS).items()
        for c in path
    ]
    places = list(range(len(plan.grid), len(plan.grid) + len(blends)))
    plan = plan.model_copy(update={"grid": (*plan.grid, *blends)})
    args = {"tables": tables, "candidates": places, "pilots": pilots, "columns": columns}
    stage = Stage(fit_tasks(plan, pilots, places), NewTask("mix", plan.title("choose the mix"), args))
    return Done({}, stage, Replanned(context.job.spec, plan.as_json()))


def _choose_pilots(plan: TrainingPlan, stored: StoredExamples) -> list[int]:
    """The last folds, which in time train on most rows. None, if no fold could judge another's mix."""
    examples, folds = stored.judged_outline()
    sizes = np.bincount(folds.of_row + 1)[:0:-1]
    count = max(FEWEST_PILOTS, int(np.searchsorted(np.cumsum(sizes), ENOUGH_PILOT_ROWS)) + 1)
    for pilots in ([] if plan.searching else [list(range(plan.folds))[-count:]]) + [list(range(plan.folds))]:
        rows = np.isin(folds.of_row, pilots)
        blocks, truth = folds.of_row[rows] % CALIBRATION_BLOCKS, examples.truth[rows]
        if all(len(np.unique(truth[blocks != block])) > 1 for block in np.unique(blocks)):
            return pilots
    return []


@dataclass(frozen=True)
class _Pilots:
    """The pilot folds' rows. A *block* is some of those folds, and each is mixed as the other blocks say."""

    validation: Validation
    folds: Sequence[int]
    tables: int

    @cached_property
    def rows(self) -> Ints:
        return self.validation.validated_rows(self.folds)

    @cached_property
    def blocks(self) -> list[Mask]:
        of_row = self.validation.folds.of_row[self.rows] % CALIBRATION_BLOCKS
        return [of_row == block for block in np.unique(of_row)]

    @cached_property
    def of_tables(self) -> Floats:
        return self.validation.margins(self.tables, self.folds)[self.rows]

    def mixed(self, candidate: int) -> tuple[Mix, Floats]:
        """The mix that all the blocks choose, and each block's margins under the others' choice."""
        laplacian = self.validation.margins(candidate, self.folds)[self.rows]
        examples, margins = self.validation.examples.take(self.rows), np.empty(laplacian.shape)

        def fit(seen: Mask | slice) -> Mix:
            return Mix.fit(
                self.of_tables[seen], laplacian[seen], examples.truth[seen], examples.weights[seen]
            )

        for block in self.blocks:
            margins[block] = fit(~block).margins(self.of_tables[block], laplacian[block])
        return fit(slice(None)), margins

    def metrics(self, margins: Floats) -> Metrics:
        return self.validation.judge_rows(margins, self.rows).metrics()

    def chosen_by_others(self, margins: Sequence[Floats]) -> Floats:
        """Each block's margins, from the candidate that ranks the other blocks best."""
        out = np.empty(margins[0].shape)
        for block in self.blocks:
            aucs = [self.validation.auc_of_rows(each[~block], self.rows[~block]) for each in margins]
            out[block] = margins[int(np.argmax(aucs))][block]
        return out


def run_mix(context: TaskContext) -> Outcome:
    plan, args = TrainingPlan.model_validate(context.job.plan), context.task.args
    validation = Validation(context, plan, StoredExamples(context.store.files, plan.examples))
    tables, grid = args["tables"], list(plan.grid)
    pilots = _Pilots(validation, args["pilots"], tables)
    failures = {at: failure_of(validation.by_candidate[at]) for at in args["candidates"]}
    margins, metrics, affordable = {}, {tables: pilots.metrics(pilots.of_tables)}, [tables]
    for at in (at for at, failure in failures.items() if failure is None):
        mix, margins[at] = pilots.mixed(at)
        grid[at], metrics[at] = grid[at].model_copy(update={"mix": mix}), pilots.metrics(margins[at])
        fits = validation.by_candidate[at]
        vectors = sum(fit.result.support_vectors[fit.place] for fit in fits) / len(pilots.folds)
        # Classes share most of their vectors, and so the kernel values that take the time.
        shared = fmean(fit.result.support_vectors[fit.place] / len(fit.classes) for fit in fits)
        explainable = vectors * args["columns"] <= MAX_SUPPORT_CELLS * (1 - 1 / plan.folds)
        if mix.share and explainable and earns_its_cost(metrics[at]["auc"], metrics[tables]["auc"], shared):
            affordable.append(at)
    plan = plan.model_copy(update={"grid": tuple(grid)})
    complexities = [candidate.complexity() for candidate in grid]
    winner = best_first(
        complexities, {at: metrics[at] for at in affordable}, plan.metric if plan.searching else "auc"
    )[0]
    entries = [
        Ranked(at=at, metrics=metrics[at], folds=len(pilots.folds), costly=at not in affordable)
        for at in margins
    ]
    result, tasks = RankedRound(entries=entries, failures=failures), []
    if winner != tables:
        judged = margins[winner] if plan.searching else pilots.chosen_by_others(list(margins.values()))
        result = result.model_copy(
            update={"file": context.save({}, {"rows": pilots.rows, "margins": judged})}
        )
        tasks = fit_tasks(
            plan, [None, *(fold for fold in range(plan.folds) if fold not in pilots.folds)], [winner]
        )
    return Done(
        result.as_json(), Stage(tasks, registering(plan, winner)), Replanned(context.job.spec, plan.as_json())
    )
