"""Planning a back-test, and reading its outcomes shard by shard."""

from datetime import date

import numpy as np
import pyarrow.compute as pc

from svmq.core.errors import UsageError
from svmq.core.limits import OUTCOME_LIMIT
from svmq.core.records import Record
from svmq.core.specs.jobs import BacktestSpec
from svmq.store.db.tables import Dataset, Job
from svmq.store.formats.buffers import to_mask
from svmq.store.formats.cells import dates
from svmq.store.ledger.outcomes import Done, NewTask, Outcome, Stage
from svmq.store.registry.versions import model_name
from svmq.store.rows.ids import hash_ids
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.row_counts import RowCounts
from svmq.store.rows.segments import read_segments
from svmq.store.rows.targets import read_outcomes
from svmq.store.storage.datasets import RowRange
from svmq.store.storage.files import StoredFile
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.backtest.runs import PublishedRun, card_of, list_runs
from svmq.worker.kinds.kind import refusing_as_the_request_would
from svmq.worker.kinds.references import plan_segments
from svmq.worker.kinds.shards import Input, save_texts, shard_tasks

_FIRST_DAY, _LAST_DAY = dates.serial(date(1950, 1, 1)), dates.serial(date(2200, 1, 1))


class BacktestPlan(Record):
    """A back-test's plan.

    `runs` is filled in by the index task, not at submission, because the runs are protected from pruning only
    once the job exists.
    """

    input: Input
    labels: tuple[str, ...]
    id_column: str
    target: str
    as_of: str | None
    by: str | None
    reference: dict[str, str]
    runs: tuple[PublishedRun, ...] = ()
    notes: tuple[str, ...] = ()


class ShardOutcomes(RowCounts):
    """One shard's result. `open` counts the rows with no outcome yet, which `file` and `texts` leave out."""

    open: int
    file: StoredFile
    texts: StoredFile | None


def plan_backtest(store: Store, job: Job, spec: BacktestSpec, dataset: Dataset) -> Stage:
    name, source = model_name(spec.model), Input.of(dataset, ())
    OUTCOME_LIMIT.check(dataset.name, dataset.rows, len(source.layout.columns))
    with store.database.read() as session:
        card = card_of(session, name, list_runs(session, spec)[0][-1].version)
    if (id_column := spec.id or card.id_column) is None:
        raise UsageError(f"Name the id column of {dataset.name} with --id.")
    cells = source.first_cells(
        store.files, dataset, [], [id_column, spec.target or card.target, spec.as_of, spec.by]
    )
    plan = BacktestPlan(
        input=source,
        labels=card.labels,
        id_column=cells.find(id_column),
        target=cells.find(spec.target or card.target),
        as_of=spec.as_of and cells.find(spec.as_of),
        by=spec.by and cells.find(spec.by),
        reference=plan_segments(store.files, source, dataset, spec, card),
    )
    job.model, job.plan = name, plan.as_json()
    tasks = shard_tasks("outcomes", name, dataset, 1, len(source.layout.columns), store.settings)
    return Stage(tasks, NewTask("index", f"backtest {name}: index the outcomes"))


def plan_backtest_again(store: Store, job: Job, dataset: Dataset) -> Stage:
    return plan_backtest(store, job, BacktestSpec.from_options(**job.spec), dataset)


@refusing_as_the_request_would
def run_outcomes(context: TaskContext) -> Outcome:
    plan, rows = BacktestPlan.model_validate(context.job.plan), RowRange.model_validate(context.task.args)
    remarks = Remarks(cells := plan.input.cells(context.store.files, rows))
    ids, (observed, known) = cells.text(plan.id_column), read_outcomes(remarks, plan.target, plan.labels)
    remarks.reject(
        known & ~to_mask(pc.binary_length(ids).cast("bool")), f'column "{plan.id_column}": the id is missing'
    )
    days = np.zeros(len(cells))
    if plan.as_of:
        days, _ = cells.times(plan.as_of, dated=True, as_written=True)
        remarks.reject_cells(
            known & ~((days >= _FIRST_DAY) & (days < _LAST_DAY)), plan.as_of, "is not a date"
        )
    if plan.by:
        read_segments(cells, plan.by)  # This refuses a column with too many values early.
    kept = np.flatnonzero(remarks.accepted() & known)
    arrays = {"hashes": hash_ids(ids)[kept], "days": days[kept].astype(np.int32), "observed": observed[kept]}
    counts = RowCounts.of(remarks, rows, plan.id_column)
    left = ShardOutcomes(
        **dict(counts),
        open=counts.scored - len(kept),
        file=context.save(None, arrays | {"rows": (kept + rows.start).astype(np.int32)}),
        texts=save_texts(context, cells, [plan.by], kept),
    )
    return Done(left.as_json())
