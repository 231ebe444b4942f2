"""Scoring a file: a task for each shard, then one that accounts for every row and applies the gates."""

from collections.abc import Sequence

from svmq.core.monitoring.gates import Gates
from svmq.core.records import Json
from svmq.core.specs.jobs import ScoreSpec
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger.outcomes import Done, NewTask, Outcome, Stage
from svmq.store.storage.datasets import RowRange
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.kind import DoneAhead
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
    return scoring_stage(store, make_plan(store, job, spec, dataset, gates, as_of), dataset)


def plan_scoring_again(store: Store, job: Job, dataset: Dataset) -> Stage:
    return scoring_stage(store, make_plan_again(store, job, dataset), dataset)


def make_plan_again(store: Store, job: Job, dataset: Dataset) -> ScoringPlan:
    """Plan the job again, keeping its version, gates, slot and the jobs it replaces."""
    old = ScoringPlan.model_validate(job.plan)
    spec = ScoreSpec.from_options(**job.spec | {"model": old.model.ref})
    plan = make_plan(store, job, spec, dataset, old.gates, old.as_of).model_copy(
        update={"replaces": old.replaces}
    )
    job.plan = plan.as_json()
    return plan


def scoring_stage(store: Store, plan: ScoringPlan, dataset: Dataset, done: Sequence[DoneAhead] = ()) -> Stage:
    """Give a task for each shard. Those that are `done` come in order, and the rows between them are cut."""
    whole, most = RowRange.whole(dataset), rows_per_shard(store, plan)
    shards: list[tuple[RowRange, Json | None]] = []
    position = 0
    for each in done:
        shards += [(rows, None) for rows in whole.part(position, each.start).split(most)]
        shards.append((whole.part(each.start, each.stop), each.result))
        position = each.stop
    shards += [(rows, None) for rows in whole.part(position, whole.stop).split(most)]
    tasks = [
        NewTask("score", f"score {plan.model.ref}: shard {number}", rows.as_json(), result)
        for number, (rows, result) in enumerate(shards, 1)
    ]
    return Stage(tasks, NewTask("total", f"score {plan.model.ref}: total"))


def run_shard(context: TaskContext) -> Outcome:
    plan, rows = ScoringPlan.model_validate(context.job.plan), RowRange.model_validate(context.task.args)
    cells = read_shard(context.store.files, plan, rows)
    with context.store.files.writing_behind():
        return Done(score_shard(context, plan, cells, rows.start).as_json())


def run_total(context: TaskContext) -> Outcome:
    return account_for_rows(context)
