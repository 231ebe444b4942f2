"""Scoring each piece of an input in the task that parses it, before the whole input has been seen."""

import math
from collections.abc import Sequence
from itertools import pairwise

import pyarrow as pa

from svmq.core.data.names import column_key
from svmq.core.specs.reading import Layout
from svmq.store.db.tables import Dataset, Job
from svmq.store.formats.cells.cells import Cells
from svmq.store.ledger.outcomes import Stage
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.kind import Ahead, DoneAhead
from svmq.worker.kinds.scoring.job import make_plan_again, scoring_stage
from svmq.worker.kinds.scoring.plan import ScoringPlan, rows_per_shard
from svmq.worker.kinds.scoring.shard import columns_read, score_shard

# A shard is sized for a quarter of the time limit. A larger piece is better shared among the workers.
_MOST_SHARDS_PER_PIECE = 3


def _suits(context: TaskContext, rows: int) -> bool:
    plan = ScoringPlan.model_validate(context.job.plan)
    return rows <= _MOST_SHARDS_PER_PIECE * rows_per_shard(context.store, plan)


def _score(context: TaskContext, table: pa.Table, start: int) -> list[DoneAhead]:
    plan = ScoringPlan.model_validate(context.job.plan)
    shards = math.ceil(len(table) / rows_per_shard(context.store, plan))
    done = []
    for first, stop in pairwise(len(table) * at // shards for at in range(shards + 1)):
        cells = Cells(table[first:stop], plan.input.layout, plan.input.name, plan.input.missing)
        result = score_shard(context, plan, cells, start + first).as_json()
        done.append(DoneAhead(start=start + first, stop=start + stop, result=result))
    return done


def _plan(store: Store, job: Job, dataset: Dataset, done: Sequence[DoneAhead]) -> Stage:
    assumed = ScoringPlan.model_validate(job.plan)
    plan = make_plan_again(store, job, dataset)
    return scoring_stage(store, plan, dataset, done if _basis(store, assumed) == _basis(store, plan) else ())


def _basis(store: Store, plan: ScoringPlan) -> object:
    """Give all that a shard's result takes from the rest of the input."""
    layout: Layout = plan.input.layout
    read = set(map(column_key, columns_read(store.files, plan)))
    notations = [
        (name, each.decimal, each.date_order, each.bare_among_percentages is None)
        for name, each in zip(layout.columns, layout.notations, strict=True)
        if column_key(name) in read
    ]
    return notations, layout.columns[-1], layout.sparse_width, plan.kept, plan.by


SCORING_AHEAD = Ahead(_suits, _score, _plan)
