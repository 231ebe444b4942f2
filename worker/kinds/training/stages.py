"""The stages of a training job after its rows are prepared."""

from collections.abc import Iterable

from svmq.store.ledger.outcomes import NewTask, Stage
from svmq.worker.kinds.training.plan import TrainingPlan
from svmq.worker.kinds.training.trainers import fit_tasks


def first_stage(plan: TrainingPlan) -> Stage:
    """With one candidate there is no winner to wait for, so the final fit runs beside the folds."""
    baseline = [NewTask("baseline", plan.title("logistic regression"))] if plan.folds else []
    if plan.searching:
        first = search_round(plan, 0, range(len(plan.grid)))
        return Stage([*first.tasks, *baseline], first.closing)
    last, folds = final_stage(plan, 0), fit_tasks(plan, range(plan.folds), [0])
    return Stage([*last.tasks, *baseline, *folds], last.closing)


def search_round(plan: TrainingPlan, number: int, candidates: Iterable[int]) -> Stage:
    racing = sorted(candidates)
    closing = NewTask("rank", plan.title("rank"), {"round": number, "candidates": racing})
    return Stage(fit_tasks(plan, plan.rounds[number], racing), closing)


def final_stage(plan: TrainingPlan, winner: int) -> Stage:
    """Under the default recipe, blending.py goes on from here."""
    blend = NewTask("blend", plan.title("learn the geometry"), {"winner": winner})
    return Stage(fit_tasks(plan, [None], [winner]), blend if plan.blends else registering(plan, winner))


def registering(plan: TrainingPlan, winner: int) -> NewTask:
    return NewTask("register", plan.title("register"), {"winner": winner})
