"""Trying to add a part to the model so far.

Its settings are tried on some folds, the *pilots*, and each is mixed with the model on held-out margins. In
training, each pilot is then judged under the settings and the mix that the other pilots chose.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.compute.threads import map_on_threads
from svmq.core.data.examples import output_classes
from svmq.core.data.sampling import count_classes
from svmq.core.data.training_rows import TrainingRows
from svmq.core.ensemble.candidates import Candidate, PilotVerdict, lead_of
from svmq.core.ensemble.mixing import Mix
from svmq.core.evidence.leaderboard import best_first
from svmq.core.evidence.metrics import CALIBRATION_BLOCKS, FEWEST_TELLING_ROWS, count_telling
from svmq.core.parts.trainer import COMPETITION_BUDGET_SHARE, PilotSize
from svmq.core.specs.evidence import Metrics
from svmq.core.training.fitting import companion_named, describe_fit
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import (
    Driver,
    FitStep,
    MixStep,
    Proposal,
    ProposeStep,
    Ranked,
    Selection,
    list_candidates,
)
from svmq.core.training.validation import FoldFit, Validation, failure_of, threads_worth_using

FEWEST_PILOTS = 2
ENOUGH_PILOT_ROWS = 5_000


def run_propose(step: ProposeStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> Proposal:
    late = driver.seconds_used() > COMPETITION_BUDGET_SHARE * plan.spec.time_budget
    if late or not (pilots := _choose_pilots(plan, rows)):
        return Proposal(base=step.base)
    lead = lead_of(list_candidates(plan, driver.choices()), step.base)
    classes = output_classes(plan.labels)
    on_all_rows = FitStep(title=step.title, fold=None, candidates=(), settings=(), classes=classes, lead=lead)
    proposed = companion_named(step.part).propose(describe_fit(on_all_rows, plan, rows, driver))
    blends = [Candidate(settings=settings, base=step.base) for settings in proposed]
    return Proposal(base=step.base, blends=blends, pilots=pilots)


def _choose_pilots(plan: TrainingPlan, stored: TrainingRows) -> list[int]:
    """Choose the pilot folds, or none if there are too few rows to judge a mix.

    The last folds are preferred, because in time-ordered validation they train on the most rows.
    """
    every, judged = list(range(plan.folds)), stored.judged.rows
    of_row, labels = stored.folds.of_row[judged], stored.outline.truth[judged]
    rows_from_the_last = np.cumsum(count_classes(of_row, among=of_row >= 0)[::-1])
    enough = max(FEWEST_PILOTS, int(np.searchsorted(rows_from_the_last, ENOUGH_PILOT_ROWS)) + 1)
    for pilots in (every if plan.searching else every[-enough:], every):
        rows = of_row >= pilots[0]
        blocks, truth = of_row[rows] % CALIBRATION_BLOCKS, labels[rows]
        if count_telling(truth) >= FEWEST_TELLING_ROWS and all(
            np.count_nonzero(count_classes(truth, among=blocks != block)) > 1
            for block in np.flatnonzero(count_classes(blocks)).tolist()
        ):
            return pilots
    return []


@dataclass(frozen=True)
class _Tryout:
    """Holds how one part did on the pilot folds.

    `mix` is fitted on all of them. In `margins`, each block uses the mix that was fitted on the other blocks.
    """

    mix: Mix
    verdicts: list[PilotVerdict]
    margins: Floats


@dataclass(frozen=True)
class _Pilots:
    """The pilot folds' rows. A *block* is one of those folds or, if they are many, a fifth of them."""

    validation: Validation
    folds: Sequence[int]
    base: int
    threads: int

    @cached_property
    def rows(self) -> Ints:
        return self.validation.validated_rows(self.folds)

    @cached_property
    def blocks(self) -> list[tuple[list[int], Mask]]:
        """Give each block's folds and rows."""
        blocks = (
            [fold for fold in self.folds if fold % CALIBRATION_BLOCKS == at]
            for at in range(CALIBRATION_BLOCKS)
        )
        return [(folds, np.isin(self.validation.folds.of_row[self.rows], folds)) for folds in blocks if folds]

    @cached_property
    def of_the_base(self) -> Floats:
        return self.validation.margins(self.base, self.folds)[self.rows]

    def try_out(self, candidate: int) -> _Tryout:
        added = self.validation.part_margins(candidate, self.folds).take(self.rows, axis=0)
        (examples, _), base = self.validation.take(self.rows), self.of_the_base
        margins, verdicts = np.empty(added.shape), []

        def fit(seen: Mask | slice) -> Mix:
            return Mix.fit(base[seen], added[seen], examples.truth[seen], examples.weights[seen])

        seen: list[Mask | slice] = [slice(None), *(~block for _, block in self.blocks)]
        whole, *mixes = map_on_threads(fit, seen, self.threads)
        for (folds, block), mix in zip(self.blocks, mixes, strict=True):
            verdicts.append(PilotVerdict(folds=folds, candidate=candidate, mix=mix))
            margins[block] = mix.margins(base[block], added[block])
        return _Tryout(whole, verdicts, margins)

    def metrics(self, margins: Floats, searching: bool) -> Metrics:
        """A training chooses by the AUC alone. Only a search shows the other metrics, on its leaderboard."""
        if searching:
            return self.validation.judge_rows(margins, self.rows).metrics()
        return {"auc": self.validation.auc_of_rows(margins, self.rows)}

    def chosen_by_others(self, tryouts: Sequence[_Tryout]) -> list[PilotVerdict]:
        """For each block, take the candidate with the best AUC on the other blocks, and its mix from them."""

        def choose(at: int) -> PilotVerdict:
            others = ~self.blocks[at][1]
            aucs = map_on_threads(
                lambda tryout: self.validation.auc_of_rows(tryout.margins[others], self.rows[others]),
                tryouts,
                self.threads,
            )
            return tryouts[int(np.argmax(aucs))].verdicts[at]

        if len(tryouts) == 1:
            return tryouts[0].verdicts
        return map_on_threads(choose, range(len(self.blocks)), self.threads)


def run_mix(step: MixStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> Selection:
    validation = Validation(plan, rows, driver)
    threads = threads_worth_using(rows, driver)
    pilots, candidates = _Pilots(validation, step.pilots, step.base, threads), validation.candidates
    failures = {at: failure_of(validation.by_candidate[at]) for at in step.candidates}
    sound = [at for at, failure in failures.items() if failure is None]
    tryouts = dict(zip(sound, map_on_threads(pilots.try_out, sound, threads), strict=True))
    margins = {at: tryout.margins for at, tryout in tryouts.items()} | {step.base: pilots.of_the_base}
    measured = map_on_threads(lambda its: pilots.metrics(its, plan.searching), [*margins.values()], threads)
    metrics = dict(zip(margins, measured, strict=True))

    def is_worthy(at: int) -> bool:
        size = _size(validation.by_candidate[at], len(step.pilots), plan.folds, rows.columns)
        companion = companion_named(candidates[at].settings.kind)
        earns = companion.earns_its_cost(metrics[at]["auc"], metrics[step.base]["auc"], size)
        return earns and tryouts[at].mix.share > 0

    worthy = list(filter(is_worthy, tryouts))
    complexities = [candidate.settings.complexity() for candidate in candidates]
    contenders = {at: metrics[at] for at in (step.base, *worthy)}
    winner = best_first(complexities, contenders, plan.metric if plan.searching else "auc")[0]
    blends = {at: candidates[at].model_copy(update={"mix": tryout.mix}) for at, tryout in tryouts.items()}
    if winner != step.base:
        verdicts = pilots.chosen_by_others([tryouts[at] for at in ([winner] if plan.searching else worthy)])
        blends[winner] = blends[winner].model_copy(update={"pilots": tuple(verdicts)})
    entries = [
        Ranked(at=at, metrics=metrics[at], folds=len(step.pilots), costly=at not in worthy) for at in tryouts
    ]
    return Selection(
        base=step.base, pilots=step.pilots, entries=entries, failures=failures, blends=blends, winner=winner
    )


def _size(fits: Sequence[FoldFit], pilots: int, folds: int, columns: int) -> PilotSize:
    counts = [
        (sum(fit.summary.kept_rows[fit.place : fit.place + 1]), len(fit.finished.step.classes))
        for fit in fits
    ]
    on_all_rows = sum(kept for kept, _ in counts) / pilots / (1 - 1 / folds)
    return PilotSize(fmean(kept / classes for kept, classes in counts), on_all_rows, columns)
