"""The order of a training's stages.

training    fit every fold and all rows                        -> try each companion -> finish
a search    (fit some folds -> rank) each round -> fit all rows -> try each companion -> finish
a companion propose and preview settings -> fit the pilot folds -> mix -> fit the winner on the rest

With --max-columns, --max-bins or --bins, every fold first chooses its columns and bins. A scorecard has no
companion, but its rival does. That is the default model, which is fitted on the pilot folds alone.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from svmq.core.data.examples import output_classes
from svmq.core.ensemble.candidates import Candidate, lead_of
from svmq.core.parts.kinds import trainer_of
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import (
    BaselineStep,
    Choice,
    FingerprintStep,
    FinishStep,
    FitStep,
    MixStep,
    NarrowStep,
    Proposal,
    ProposeStep,
    Ranking,
    RankStep,
    Selection,
    Shortlist,
    ShortlistStep,
    SideStep,
    Stage,
    list_candidates,
)

# Classes in one step share their preparation, and classes in several steps run side by side.
ROWS_TIMES_CLASSES_PER_STEP = 200_000
MOST_CLASSES_PER_STEP = 16
ALL_ROWS = None


def next_stage(plan: TrainingPlan, choices: Sequence[Choice]) -> Stage:
    """Give the stage that follows these choices, each of which closed an earlier stage."""
    candidates, folds = list_candidates(plan, choices), range(plan.folds)
    baseline = [BaselineStep()] if plan.folds else []
    fingerprints = [
        FingerprintStep(title=f"fingerprint shards {first + 1} to {stop}", shards=(first, stop))
        for first, stop in plan.fingerprinted
    ]

    def fits(folds: Sequence[int | None], chosen: Sequence[int]) -> list[FitStep]:
        return _fit_steps(plan, candidates, folds, chosen)

    def training() -> list[SideStep]:
        # With one candidate, the final fit on all rows can run alongside the folds.
        return [*fits([ALL_ROWS], [0]), *baseline, *fits(folds, [0]), *fingerprints]

    def racing(number: int, chosen: Sequence[int]) -> Stage:
        return Stage(fits(plan.rounds[number], chosen), RankStep(round=number, candidates=chosen))

    def going_on_with(winner: int) -> ProposeStep | FinishStep:
        tried = sum(isinstance(choice, Proposal) for choice in choices)
        if part := next(iter(plan.companions[tried:]), None):
            return ProposeStep(title=f"prepare the {part} part", base=winner, part=part)
        return FinishStep(winner=winner) if plan.rival is None else FinishStep(winner=0, rival=winner)

    match choices[-1] if choices else None:
        case None if plan.narrows:
            doing = "choose the columns" if plan.spec.max_columns else "choose the bins"
            steps = [NarrowStep(title=f"{_name(fold)}, {doing}", fold=fold) for fold in (ALL_ROWS, *folds)]
            return Stage(steps, ShortlistStep())
        case None | Shortlist() if plan.searching:
            first = racing(0, range(len(candidates)))
            return Stage([*baseline, *first.steps, *fingerprints], first.closing)
        case Shortlist(pilots=pilots) if plan.rival is not None:
            return Stage([*fits(pilots, [plan.rival]), *training()], going_on_with(plan.rival))
        case None | Shortlist():
            return Stage(training(), going_on_with(0))
        case Ranking(round=number, advancing=advancing) if number + 1 < len(plan.rounds):
            return racing(number + 1, sorted(advancing))
        case Ranking(advancing=advancing):
            return Stage(fits([ALL_ROWS], advancing[:1]), going_on_with(advancing[0]))
        case Proposal(base=base, blends=blends, pilots=pilots, settings=settings) if blends:
            proposed = range(len(candidates) - len(blends), len(candidates))
            mixing = MixStep(base=base, candidates=proposed, pilots=pilots, settings=settings)
            return Stage(fits(pilots, proposed), mixing)
        case Selection(base=base, pilots=pilots, winner=winner) if winner != base:
            rest = [ALL_ROWS, *(fold for fold in folds if fold not in pilots)]
            return Stage(fits(rest if plan.rival is None else [], [winner]), going_on_with(winner))
        case Proposal(base=base) | Selection(base=base):
            return Stage([], going_on_with(base))


def _name(fold: int | None) -> str:
    return "all rows" if fold is None else f"fold {fold + 1}"


def _fit_steps(
    plan: TrainingPlan, candidates: Sequence[Candidate], folds: Sequence[int | None], chosen: Sequence[int]
) -> list[FitStep]:
    """List the fits candidate by candidate, so that a leaderboard fills with whole results."""

    def shared_work(at: int) -> object:
        return trainer_of(candidates[at].settings).shared_work(candidates[at].settings)

    steps, classes = [], output_classes(plan.labels)
    for together in (list(group) for _, group in itertools.groupby(chosen, shared_work)):
        first = candidates[together[0]]
        trainer = trainer_of(first.settings)
        rows, pieces = trainer.rows_fitted(plan.rows, len(classes)), trainer.pieces(plan.rows, len(classes))
        most = min(MOST_CLASSES_PER_STEP, max(1, ROWS_TIMES_CLASSES_PER_STEP // rows))
        doing = trainer.title(first.settings, among_others=len(candidates) > 1)
        for fold in folds:
            # A search's validation fits already run in parallel, so their classes are not split up.
            count = 1 if plan.searching and fold is not ALL_ROWS else math.ceil(len(classes) / most)
            for group, piece in itertools.product(np.array_split(classes, count), range(pieces)):
                title = [_name(fold), doing]
                title += [f"classes {group[0] + 1} to {group[-1] + 1}"] if count > 1 else []
                title += [f"piece {piece + 1} of {pieces}"] if pieces > 1 else []
                steps.append(
                    FitStep(
                        title=", ".join(filter(None, title)),
                        fold=fold,
                        candidates=together,
                        settings=[candidates[at].settings for at in together],
                        classes=group.tolist(),
                        lead=None if first.base is None else lead_of(candidates, first.base),
                        piece=(piece, pieces),
                    )
                )
    return steps
