"""The tasks that fit: one fold's path of SVMs, and the logistic regression beside them."""

import numpy as np

from svmq.core.data.examples import Examples, machine_classes
from svmq.core.evidence.baseline import Logistic
from svmq.core.evidence.metrics import Judged
from svmq.core.model.calibration import Calibration
from svmq.core.svm.paths import PathProblem, PathRun, PathState, Signal
from svmq.core.svm.solver.solution import Progress
from svmq.store.ledger.outcomes import Done, JobRefused, Outcome
from svmq.store.storage.example_files import load_examples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import FitArgs, TrainingPlan
from svmq.worker.kinds.training.workspace import WorkspaceKeeper

# A search keeps the rest of its time budget for refitting the winner.
COMPETITION_BUDGET_SHARE = 0.75

_keeper = WorkspaceKeeper(idle_seconds=3)


def run_fit(context: TaskContext) -> Outcome:
    plan, args = TrainingPlan.model_validate(context.job.plan), FitArgs.model_validate(context.task.args)
    examples, folds = load_examples(context.store.files, plan.examples)
    held_out = None if args.fold is None else examples.take(folds.validation_rows(args.fold))
    problem = _pose(plan, args, examples.take(folds.training_rows(args.fold)), held_out)
    saved = context.resume()
    state = PathState.from_parts(*saved) if saved else PathState.start(problem)
    budget = plan.spec.time_budget * (COMPETITION_BUDGET_SHARE if problem.competing else 1)

    def signal(progress: Progress | None) -> Signal:
        if progress is not None:
            context.progress = {"kkt_gap": progress.kkt_gap, "iterations": progress.iterations}
            if context.job_seconds() > budget:
                return Signal.OUT_OF_TIME
        return Signal.PAUSE if context.should_pause() else Signal.GO_ON

    cache_mb = context.store.settings.cache_mb_per_slot()
    with _keeper.lend() as workspace:
        finished = PathRun(problem, state, signal, cache_mb, context.threads, workspace).advance()
    if not finished:
        return context.pause(*state.to_parts())
    if state.failure is not None and not problem.competing:
        return JobRefused(state.failure)
    provisional = _provisional_scores(plan, state, held_out) if problem.competing and held_out else []
    return Done(
        {
            "file": context.save(*state.to_parts()),
            "alive": state.alive,
            "failure": state.failure,
            "converged": all(certificate.converged for path in state.certificates for certificate in path),
            "provisional": provisional,
        }
    )


def _pose(plan: TrainingPlan, args: FitArgs, training: Examples, held_out: Examples | None) -> PathProblem:
    """Everything that is learned, the preprocessing and gamma included, comes from the training rows."""
    setting = plan.grid[args.candidates[0]].setting
    encoder, encoded = training.encoded(plan.spec.scale)
    return PathProblem(
        encoded=encoded,
        truth=training.truth,
        weights=training.weights * training.class_weights(plan.spec.class_weight)[training.truth],
        classes=args.classes,
        path=[plan.grid[at].C for at in args.candidates],
        kernel=setting.resolve(encoded, training.weights),
        loss=setting.loss,
        tol=plan.spec.tol,
        validation=None if held_out is None else encoder.encode(held_out.table),
        competing=held_out is not None and plan.spec.kind == "search",
    )


def _provisional_scores(plan: TrainingPlan, state: PathState, held_out: Examples) -> list[float]:
    """What one fold can tell the live leaderboard. It has only itself to be calibrated on."""
    truth, weights = held_out.truth, held_out.weights
    scores = []
    for place in range(state.alive if len(np.unique(truth)) > 1 else 0):
        margins, probabilities = state.outputs[:, place].T, None
        if plan.metric != "auc":
            probabilities = Calibration.fit(margins, truth, weights).probabilities(margins)
        scores.append(Judged(truth, weights, margins, probabilities, plan.spec.cutoff).metrics()[plan.metric])
    return scores


def run_baseline(context: TaskContext) -> Outcome:
    """The logistic regression's out-of-fold log odds on the job's own folds, then its fit on all rows."""
    plan = TrainingPlan.model_validate(context.job.plan)
    examples, folds = load_examples(context.store.files, plan.examples)
    fresh = 0, {"margins": np.zeros((len(examples), len(machine_classes(plan.labels))))}
    first, arrays = context.resume() or fresh
    for fold in range(first, len(folds)):
        model = Logistic.fit(examples.take(folds.training_rows(fold)), np.random.default_rng(plan.spec.seed))
        rows = folds.validation_rows(fold)
        arrays["margins"][rows] = model.margins(examples.take(rows).table)
        if context.should_pause():
            return context.pause(fold + 1, arrays)
    model = Logistic.fit(examples, np.random.default_rng(plan.spec.seed))
    return Done({"file": context.save(model.as_json(), arrays)})
