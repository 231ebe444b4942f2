"""Scoring a file: a task for each shard, then one that accounts for every row and applies the gates."""

from svmq.core.monitoring.gates import Gates
from svmq.core.specs.jobs import ScoreSpec
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger.outcomes import Done, NewTask, Outcome, Stage
from svmq.store.storage.datasets import RowRange
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.scoring.plan import ScoringPlan, make_plan, rows_per_shard
from svmq.worker.kinds.scoring.shard import read_shard, score_shard
from svmq.worker.kinds.scoring.total import account_for_rows


def plan_scoring(
    store: Store,
    job: Job,
    spec: ScoreSpec,
    dataset: Dataset,
    gates: Gates | None = None,
    as_of: float | None = None,
) -> Stage:
    plan = make_plan(store, job, spec, dataset, gates, as_of)
    shards = RowRange.whole(dataset).split(rows_per_shard(store, plan))
    tasks = [
        NewTask("score", f"score {plan.model.ref}: shard {number}", shard.as_json())
        for number, shard in enumerate(shards, 1)
    ]
    return Stage(tasks, NewTask("total", f"score {plan.model.ref}: total"))


def plan_scoring_again(store: Store, job: Job, dataset: Dataset) -> Stage:
    """Plan the job again after an upgrade, keeping its version, gates, slot and the jobs it replaces."""
    old = ScoringPlan.model_validate(job.plan)
    spec = ScoreSpec.from_options(**job.spec | {"model": old.model.ref})
    stage = plan_scoring(store, job, spec, dataset, old.gates, old.as_of)
    job.plan = job.plan | {"replaces": list(old.replaces)}
    return stage


def run_shard(context: TaskContext) -> Outcome:
    plan, rows = ScoringPlan.model_validate(context.job.plan), RowRange.model_validate(context.task.args)
    cells = read_shard(context.store.files, plan, rows)
    return Done(score_shard(context, plan, cells, rows.start).as_json())


def run_total(context: TaskContext) -> Outcome:
    return account_for_rows(context)
