"""Indexing a back-test's outcomes, and searching the published scores for them a shard at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Ints
from svmq.core.backtest.matching import Met, OutcomeIndex
from svmq.core.errors import InputError
from svmq.core.model.card import ModelCard
from svmq.core.specs.jobs import BacktestSpec
from svmq.store.formats.buffers import from_numpy, scalar, single_array, strings, to_mask, to_numpy
from svmq.store.formats.cells import dates
from svmq.store.ledger.jobs import get_job
from svmq.store.ledger.outcomes import Done, NewTask, Outcome, Replanned, Stage
from svmq.store.rows.ids import hash_ids
from svmq.worker.context import TaskContext, repairable
from svmq.worker.kinds.backtest.outcomes import BacktestPlan, ShardOutcomes
from svmq.worker.kinds.backtest.runs import card_of, list_runs
from svmq.worker.kinds.kind import refusing_as_the_request_would
from svmq.worker.kinds.scoring.stored_scores import StoredScores
from svmq.worker.kinds.shards import total_rows

# A search task's result can be as large as the outcome index, so each task covers many decisions to repay
# that cost.
DECISIONS_PER_TASK = 4_000_000


@refusing_as_the_request_would
def run_index(context: TaskContext) -> Outcome:
    plan, spec = BacktestPlan.model_validate(context.job.plan), BacktestSpec.model_validate(context.job.spec)
    finished = context.finished("outcomes")
    shards = [ShardOutcomes.model_validate(shard.result) for shard in finished]
    total_rows(finished, shards, plan.input.layout.rows).refuse_past(spec.max_rejects, plan.input.name)
    parts = [context.load_result(shard)[1] for shard in finished]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if not len(arrays["rows"]):
        raise InputError(f'{plan.input.name} has no outcome in its column "{plan.target}".')
    index = OutcomeIndex.of(**arrays, name=plan.input.name, dated=plan.as_of is not None)
    with context.store.database.read() as session:
        runs, notes = (plan.runs, plan.notes) if plan.runs else list_runs(session, spec)
    tasks, first, rows = [], 0, 0
    for last, run in enumerate(runs, 1):
        if (rows := rows + run.rows) >= DECISIONS_PER_TASK or last == len(runs):
            title = f"backtest {context.job.model}: search runs {first + 1} to {last}"
            tasks.append(NewTask("search", title, {"first": first, "stop": last}))
            first, rows = last, 0
    # `places` gives each outcome's position among the rows that were kept, where its segment is found.
    saved = context.save(None, vars(index) | {"places": np.searchsorted(arrays["rows"], index.rows)})
    return Done(
        {"index": saved.as_json(), "kept": len(arrays["rows"])},
        Stage(tasks, NewTask("judge", f"backtest {context.job.model}: judge")),
        Replanned(
            context.job.spec, plan.model_copy(update={"runs": tuple(runs), "notes": tuple(notes)}).as_json()
        ),
    )


def load_index(context: TaskContext) -> tuple[OutcomeIndex, Ints, int]:
    """Load the index, each outcome's position among the rows that were kept, and the number of those rows."""
    (indexed,) = context.finished("index")
    with repairable(indexed):
        _, arrays = context.load(indexed.result["index"])
    places = arrays.pop("places")
    return OutcomeIndex(**arrays), places, indexed.result["kept"]


def run_search(context: TaskContext) -> Outcome:
    plan, args = BacktestPlan.model_validate(context.job.plan), context.task.args
    index, latest = load_index(context)[0], plan.as_of is not None
    met, (first, first_shard) = Met.none(len(index)), (args["first"], 0)
    if saved := context.resume():
        first, first_shard = saved[0]
        met.offer_saved(saved[1], latest)
    for at in range(first, args["stop"]):
        run = plan.runs[at]
        with context.store.database.read() as session:
            job, card = get_job(session, run.job), card_of(session, context.job.model, run.version)
            stored = StoredScores(session, context.store.files, job)
        for place in range(first_shard if at == first else 0, len(stored.shards)):
            scores = stored.table_of(stored.shards[place])
            rows = np.flatnonzero(to_mask(pc.equal(single_array(scores["status"]), scalar("scored"))))
            hashes = hash_ids(single_array(scores[job.plan["id_column"]]))[rows]
            outcomes, decisions = index.find(hashes, dates.serial(run.day) if latest else None)
            met.offer(outcomes, _decisions(scores, rows[decisions], at, card), latest)
            if context.should_pause():
                return context.pause((at, place + 1), met.to_arrays())
    return Done({"file": context.save(None, met.to_arrays()).as_json()})


def _decisions(scores: pa.Table, rows: Ints, run: int, card: ModelCard) -> Met:
    def column(name: str) -> pa.Array:
        return single_array(scores[name]).take(from_numpy(rows))

    runs, grades = np.full(len(rows), run), np.full(len(rows), -1)
    if not card.labels:
        return Met(runs, to_numpy(column("prediction"), np.float64), np.zeros(len(rows), bool), grades)
    if names := [each.grade for each in card.policy.grades]:
        grades = to_numpy(pc.index_in(column("grade"), strings(names)), np.int32)
    refused = to_mask(pc.equal(column("prediction"), scalar(card.labels[1])))
    return Met(runs, to_numpy(column(f"p_{card.positive}"), np.float64), refused, grades)
