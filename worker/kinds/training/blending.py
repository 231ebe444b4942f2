"""The steps that turn the default recipe's tables into a blend, or leave them alone.

`blend` tries a few Laplacians on some folds, the *pilots*. `mix` chooses among them, and has the winner
fitted on the other folds and on all rows. In training, each pilot is judged under the setting and the mix
that the other pilots chose.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import cast

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.ensemble.mixing import SEARCHED_SETTINGS, SETTINGS, Blend, Mix, Verdict, earns_its_cost
from svmq.core.evidence.leaderboard import best_first
from svmq.core.evidence.metrics import CALIBRATION_BLOCKS, FEWEST_TELLING_ROWS, count_telling
from svmq.core.parts.kernel.grid import Candidate, Setting, natural_gamma
from svmq.core.parts.kernel.reasons.explainer import MAX_SUPPORT_CELLS
from svmq.core.parts.tables.recipe import Recipe
from svmq.core.specs.evidence import Metrics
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
    late = context.job_seconds() > COMPETITION_BUDGET_SHARE * plan.spec.time_budget
    if late or not (pilots := _choose_pilots(plan, stored)):
        return Done({}, Stage([], registering(plan, tables)))
    rows = laplacian_rows(context, plan, tables, None, stored)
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
    args = {"tables": tables, "candidates": places, "pilots": pilots, "columns": stored.columns}
    stage = Stage(fit_tasks(plan, pilots, places), NewTask("mix", plan.title("choose the mix"), args))
    return Done({}, stage, Replanned(context.job.spec, plan.as_json()))


def _choose_pilots(plan: TrainingPlan, stored: StoredExamples) -> list[int]:
    """The last folds, which in time train on most rows. None, if too few rows could judge a mix."""
    examples, folds = stored.judged_outline()
    every = list(range(plan.folds))
    rows_from_the_last = np.cumsum(np.bincount(folds.of_row[folds.of_row >= 0])[::-1])
    enough = max(FEWEST_PILOTS, int(np.searchsorted(rows_from_the_last, ENOUGH_PILOT_ROWS)) + 1)
    for pilots in (every if plan.searching else every[-enough:], every):
        rows = np.isin(folds.of_row, pilots)
        blocks, truth = folds.of_row[rows] % CALIBRATION_BLOCKS, examples.truth[rows]
        if count_telling(truth) >= FEWEST_TELLING_ROWS and all(
            len(np.unique(truth[blocks != block])) > 1 for block in np.unique(blocks)
        ):
            return pilots
    return []


@dataclass(frozen=True)
class _Trial:
    """A Laplacian on the pilots: the `mix` that all choose, and each block under the others' choice."""

    mix: Mix
    verdicts: list[Verdict]
    margins: Floats


@dataclass(frozen=True)
class _Pilots:
    """The pilot folds' rows. A *block* is one of those folds or, if they are many, a fifth of them."""

    validation: Validation
    folds: Sequence[int]
    tables: int

    @cached_property
    def rows(self) -> Ints:
        return self.validation.validated_rows(self.folds)

    @cached_property
    def blocks(self) -> list[tuple[list[int], Mask]]:
        """Each one's folds and rows."""
        blocks = (
            [fold for fold in self.folds if fold % CALIBRATION_BLOCKS == at]
            for at in range(CALIBRATION_BLOCKS)
        )
        return [(folds, np.isin(self.validation.folds.of_row[self.rows], folds)) for folds in blocks if folds]

    @cached_property
    def of_tables(self) -> Floats:
        return self.validation.margins(self.tables, self.folds)[self.rows]

    def try_out(self, candidate: int) -> _Trial:
        laplacian = self.validation.margins(candidate, self.folds)[self.rows]
        examples, margins, verdicts = self.validation.examples.take(self.rows), np.empty(laplacian.shape), []

        def fit(seen: Mask | slice) -> Mix:
            return Mix.fit(
                self.of_tables[seen], laplacian[seen], examples.truth[seen], examples.weights[seen]
            )

        for folds, block in self.blocks:
            verdicts.append(Verdict(folds=folds, candidate=candidate, mix=fit(~block)))
            margins[block] = verdicts[-1].mix.margins(self.of_tables[block], laplacian[block])
        return _Trial(fit(slice(None)), verdicts, margins)

    def metrics(self, margins: Floats) -> Metrics:
        return self.validation.judge_rows(margins, self.rows).metrics()

    def chosen_by_others(self, trials: Sequence[_Trial]) -> list[Verdict]:
        """For each block, that of the trial which ranks the other blocks best."""
        verdicts = []
        for at, (_, block) in enumerate(self.blocks):
            aucs = [self.validation.auc_of_rows(trial.margins[~block], self.rows[~block]) for trial in trials]
            verdicts.append(trials[int(np.argmax(aucs))].verdicts[at])
        return verdicts


def run_mix(context: TaskContext) -> Outcome:
    plan, args = TrainingPlan.model_validate(context.job.plan), context.task.args
    validation = Validation(context, plan, StoredExamples(context.store.files, plan.examples))
    tables, grid = args["tables"], list(plan.grid)
    pilots = _Pilots(validation, args["pilots"], tables)
    failures = {at: failure_of(validation.by_candidate[at]) for at in args["candidates"]}
    trials = {at: pilots.try_out(at) for at, failure in failures.items() if failure is None}
    metrics = {at: pilots.metrics(trial.margins) for at, trial in trials.items()}
    metrics[tables], worthy = pilots.metrics(pilots.of_tables), []
    for at, trial in trials.items():
        grid[at] = grid[at].model_copy(update={"mix": trial.mix})
        counts = [
            (fit.result.support_vectors[fit.place], len(fit.classes)) for fit in validation.by_candidate[at]
        ]
        on_all_rows = sum(vectors for vectors, _ in counts) / len(pilots.folds) / (1 - 1 / plan.folds)
        # Classes share most of their vectors, and so the kernel values that take the time.
        shared = fmean(vectors / classes for vectors, classes in counts)
        explainable = on_all_rows * args["columns"] <= MAX_SUPPORT_CELLS
        if (
            trial.mix.share
            and explainable
            and earns_its_cost(metrics[at]["auc"], metrics[tables]["auc"], shared)
        ):
            worthy.append(at)
    complexities, metric = [each.complexity() for each in grid], plan.metric if plan.searching else "auc"
    winner, tasks = best_first(complexities, {at: metrics[at] for at in (tables, *worthy)}, metric)[0], []
    if winner != tables:
        verdicts = pilots.chosen_by_others([trials[at] for at in ([winner] if plan.searching else worthy)])
        grid[winner] = grid[winner].model_copy(update={"pilots": tuple(verdicts)})
        tasks = fit_tasks(
            plan, [None, *(fold for fold in range(plan.folds) if fold not in pilots.folds)], [winner]
        )
    entries = [
        Ranked(at=at, metrics=metrics[at], folds=len(pilots.folds), costly=at not in worthy) for at in trials
    ]
    return Done(
        RankedRound(entries=entries, failures=failures).as_json(),
        Stage(tasks, registering(plan, winner)),
        Replanned(context.job.spec, plan.model_copy(update={"grid": tuple(grid)}).as_json()),
    )
