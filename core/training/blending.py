"""Trying to add a part to the model so far.

Its settings are tried on some folds, the *pilots*, and each is mixed with the model on held-out margins. On a
large file they are first narrowed down on a few rows, in a *preview*. In training, each pilot is then judged
under the settings and the mix that the other pilots chose.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.compute.threads import map_on_threads
from svmq.core.data.examples import Examples, output_classes
from svmq.core.data.sampling import count_classes
from svmq.core.data.training_rows import TrainingRows
from svmq.core.ensemble.candidates import Candidate, PilotVerdict, lead_of, settings_of
from svmq.core.ensemble.gains import Gain, explain_choice
from svmq.core.ensemble.judges import ClassJudge, Judge, NumberJudge
from svmq.core.ensemble.mixing import Mix
from svmq.core.ensemble.settings import CandidateSettings
from svmq.core.evidence.leaderboard import best_first
from svmq.core.evidence.metrics import CALIBRATION_BLOCKS, FEWEST_TELLING_ROWS, count_telling
from svmq.core.parts.kernel.kernels import AUTO
from svmq.core.parts.trainer import COMPETITION_BUDGET_SHARE, PartFit
from svmq.core.specs.evidence import Metrics
from svmq.core.targets.target import OutOfFold
from svmq.core.training.fitting import companion_named, describe_fit
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import (
    Choice,
    Driver,
    FitStep,
    MixStep,
    Proposal,
    ProposeStep,
    Ranked,
    Selection,
    list_candidates,
)
from svmq.core.training.validation import Validation, failure_of, threads_worth_using

FEWEST_PILOTS = 2
# The pilots hold this many margins, or all there are, so that a small gain can be told from chance.
ENOUGH_PILOT_MARGINS = 25_000
# A scorecard's rival is only measured, and on every fold it would take longer than the card itself.
ENOUGH_FOR_A_RIVAL = 1_500


def run_propose(step: ProposeStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> Proposal:
    # A preview that has paused is finished, however late it is.
    if driver.seconds_used() > COMPETITION_BUDGET_SHARE * plan.spec.time_budget and not driver.resume():
        return Proposal(base=step.base, cause="too little of the time budget was left to try more")
    if not (pilots := choose_pilots(plan, rows)):
        return Proposal(base=step.base, cause="there are too few rows to judge a further part")
    lead, classes = lead_of(list_candidates(plan, driver.choices()), step.base), output_classes(plan.labels)
    fold = pilots[-1] if lead == plan.rival else None  # A scorecard's rival is never fitted on all rows.
    asking = FitStep(title=step.title, fold=fold, candidates=(), settings=(), classes=classes, lead=lead)
    companion = companion_named(step.part)
    proposed = companion.propose(describe_fit(asking, plan, rows, driver))
    settings = len(proposed)
    if proposed and not plan.searching and (pieces := companion.preview_pieces(plan.rows, len(classes))):
        trial = asking.model_copy(update={"fold": pilots[-1], "settings": proposed, "piece": (0, pieces)})
        fit = companion.fit(describe_fit(trial, plan, rows, driver))
        if gains := _preview(trial, fit, plan, Validation(plan, rows, driver), step.base):
            # A preview of a whole fold has few rows to go by, so its runner-up is kept too.
            best = sorted(range(len(gains)), key=lambda at: gains[at].error)[: 2 if pieces == 1 else 1]
            if not gains[best[0]].is_promising:
                return Proposal(base=step.base, cause=gains[best[0]].clause)
            proposed = [proposed[at] for at in sorted(best)]
    blends = [Candidate(settings=each, base=step.base) for each in proposed]
    return Proposal(base=step.base, blends=blends, pilots=pilots, settings=settings)


def _preview(
    trial: FitStep, fit: PartFit, plan: TrainingPlan, validation: Validation, base: int
) -> list[Gain]:
    """Give each setting's gain, or nothing if the rows are too few to tell.

    The mix is fitted on the very rows that judge it, so that a part is dropped only if it plainly fails.
    """
    assert trial.fold is not None
    assert fit.margins is not None
    rows = validation.folds.validation_rows(trial.fold)[slice(None) if fit.places is None else fit.places]
    if not len(rows) or count_telling(_classes_of(validation.examples)[rows]) < FEWEST_TELLING_ROWS:
        return []
    judge = _judge(plan, validation, base, [trial.fold], rows)
    gains = []
    for settings, added in zip(trial.settings, fit.margins.transpose(1, 2, 0), strict=True):
        mixed = judge.mix(added).margins(judge.base, added)
        gains.append(judge.gain(settings.describe().name, mixed, mixed, len(trial.settings)))
    return gains


def _judge(plan: TrainingPlan, validation: Validation, base: int, folds: Sequence[int], rows: Ints) -> Judge:
    held_out = *validation.take(rows), validation.margins(base, folds)[rows]
    link = plan.target_kind.link(settings_of(validation.candidates, base).link)
    return NumberJudge(*held_out, link) if link else ClassJudge(*held_out)


def _classes_of(examples: Examples) -> Ints:
    """Give the classes, of which enough rows are needed. A number's are those above and below its mean."""
    return examples.truth if examples.labels else examples.risky.view(np.uint8)


def choose_pilots(plan: TrainingPlan, stored: TrainingRows) -> list[int]:
    """Choose the pilot folds, or none if there are too few rows to judge a mix.

    The last folds are preferred, because in time-ordered validation they train on the most rows.
    """
    every, judged = list(range(plan.folds)), stored.judged.rows
    of_row, labels = stored.folds.of_row[judged], _classes_of(stored.outline)[judged]
    rows_from_the_last = np.cumsum(count_classes(of_row, among=of_row >= 0)[::-1])
    margins = ENOUGH_PILOT_MARGINS if plan.rival is None else ENOUGH_FOR_A_RIVAL
    wanted = margins / len(output_classes(plan.labels))
    enough = max(FEWEST_PILOTS, int(np.searchsorted(rows_from_the_last, wanted)) + 1)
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
    gain: Gain


@dataclass(frozen=True)
class _Pilots:
    """The pilot folds' rows. A *block* is one of those folds or, if they are many, a fifth of them.

    `settings` counts those that were proposed, before any preview.
    """

    plan: TrainingPlan
    validation: Validation
    folds: Sequence[int]
    base: int
    settings: int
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
    def judge(self) -> Judge:
        return _judge(self.plan, self.validation, self.base, self.folds, self.rows)

    def try_out(self, candidate: int) -> _Tryout:
        added = self.validation.part_margins(candidate, self.folds).take(self.rows, axis=0)
        base, margins, verdicts = self.judge.base, np.empty(added.shape), []

        def fit(seen: Mask) -> Mix:
            return self.judge.take(seen).mix(added[seen])

        seen = [np.ones(len(base), bool), *(~block for _, block in self.blocks)]
        whole, *mixes = map_on_threads(fit, seen, self.threads)
        for (folds, block), mix in zip(self.blocks, mixes, strict=True):
            verdicts.append(PilotVerdict(folds=folds, candidate=candidate, mix=mix))
            margins[block] = mix.margins(base[block], added[block])
        name = self.validation.candidates[candidate].settings.describe().name
        gain = self.judge.gain(name, margins, whole.margins(base, added), self.settings)
        return _Tryout(whole, verdicts, margins, gain)

    def metrics(self, tryouts: Mapping[int, _Tryout]) -> dict[int, Metrics]:
        """Measure the base and the blends in full, for a search's leaderboard."""
        judge, plan = self.judge, self.plan
        margins = {at: tryout.margins for at, tryout in tryouts.items()} | {self.base: judge.base}

        def measure(at: int) -> Metrics:
            settings = settings_of(self.validation.candidates, at)
            return plan.target_kind.metrics(
                plan.spec, OutOfFold(judge.examples, judge.folds, margins[at], settings)
            )

        return dict(zip(margins, map_on_threads(measure, [*margins], self.threads), strict=True))

    def chosen_by_others(self, tryouts: Sequence[_Tryout]) -> list[PilotVerdict]:
        """For each block, take the candidate that does best on the other blocks, and its mix from them."""

        def choose(at: int) -> PilotVerdict:
            others = ~self.blocks[at][1]
            judge = self.judge.take(others)
            return min(tryouts, key=lambda tryout: judge.error(tryout.margins[others]).value).verdicts[at]

        if len(tryouts) == 1:
            return tryouts[0].verdicts
        return map_on_threads(choose, range(len(self.blocks)), self.threads)


def run_mix(step: MixStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> Selection:
    validation, threads = Validation(plan, rows, driver), threads_worth_using(rows, driver)
    pilots = _Pilots(plan, validation, step.pilots, step.base, step.settings, threads)
    failures = {at: failure_of(validation.by_candidate[at]) for at in step.candidates}
    sound = [at for at, failure in failures.items() if failure is None]
    tryouts = dict(zip(sound, map_on_threads(pilots.try_out, sound, threads), strict=True))
    gains = {at: tryout.gain for at, tryout in tryouts.items()}
    worthy = [at for at in sound if gains[at].is_proven and tryouts[at].mix.share > 0]
    if plan.searching:
        metrics = pilots.metrics(tryouts)
        complexities = [candidate.settings.complexity() for candidate in validation.candidates]
        winner = best_first(complexities, {at: metrics[at] for at in (step.base, *worthy)}, plan.metric)[0]
    else:
        metrics = {at: {gain.metric: gain.after} for at, gain in gains.items()}
        winner = min(worthy, key=lambda at: gains[at].error, default=step.base)
    blends = {at: validation.candidates[at].model_copy(update={"mix": tryouts[at].mix}) for at in sound}
    if winner != step.base:
        verdicts = pilots.chosen_by_others([tryouts[at] for at in ([winner] if plan.searching else worthy)])
        blends[winner] = blends[winner].model_copy(update={"pilots": tuple(verdicts)})
    entries = [
        Ranked(at=at, metrics=metrics[at], folds=len(step.pilots), costly=at not in worthy) for at in sound
    ]
    return Selection(
        base=step.base,
        pilots=step.pilots,
        entries=entries,
        failures=failures,
        blends=blends,
        winner=winner,
        cause=_cause(gains, winner, plan.metric),
    )


def _cause(gains: Mapping[int, Gain], winner: int, metric: str) -> str:
    if winner in gains:
        return gains[winner].clause
    if not gains:
        return "no further part could be fitted"
    best = min(gains.values(), key=lambda gain: gain.error)
    # A search may rank by another metric than the one that was tested.
    return (
        f"adding {best.part} did not improve the {metric.replace('_', ' ')}"
        if best.is_proven
        else best.clause
    )


def describe_choice(plan: TrainingPlan, choices: Sequence[Choice], chosen: CandidateSettings) -> str | None:
    """Say why the default recipe made a blend or did not. A named kernel leaves it no such choice."""
    if plan.spec.kernel != (AUTO,):
        return None
    causes = [choice.cause for choice in choices if isinstance(choice, Proposal | Selection) and choice.cause]
    names = [part.settings.describe().name for part in chosen.parts]
    return explain_choice(names, causes or ["without folds no further part can be judged"])
