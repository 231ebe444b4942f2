"""Closing a scoring job: adding up its shards' counts and applying the gates."""

from collections.abc import Sequence

import pyarrow as pa

from svmq.core.evidence.segments import reference_notes, reference_of
from svmq.core.model.model import Model
from svmq.core.monitoring.gates import RunFacts
from svmq.core.monitoring.reference import Counts
from svmq.core.monitoring.repeats import Repeats
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.segments import DriftReport
from svmq.store.formats.threads import in_threads
from svmq.store.ledger.outcomes import JobDone, Outcome
from svmq.store.ledger.tasks import Finished
from svmq.store.rows.repeats import count_repeats
from svmq.store.rows.row_counts import RowCounts
from svmq.store.storage.datasets import load_table
from svmq.store.storage.files import Files, StoredFile
from svmq.worker.context import TaskContext, repairable
from svmq.worker.kinds.scoring.citations import citation_notes
from svmq.worker.kinds.scoring.plan import ScoringPlan
from svmq.worker.kinds.scoring.predictions import total_predictions
from svmq.worker.kinds.scoring.segments import aligned_segments, total_segments
from svmq.worker.kinds.scoring.shard import ShardScores, finished_shards
from svmq.worker.kinds.shards import total_rows

# The files are small, so on S3 nearly all of a read is waiting.
_READS_AT_ONCE = 8


def account_for_rows(context: TaskContext) -> Outcome:
    """Judge the run from its shards' counts. Their scores are checked, and mended, whenever they are read."""
    plan = ScoringPlan.model_validate(context.job.plan)
    with context.store.database.read() as session:
        finished = finished_shards(session, context.job.id)
    shards = [ShardScores.model_validate(shard.result) for shard in finished]
    (checked, spellings), counts = context.resume() or ((0, []), {})
    loaded = in_threads(context.load_result, finished[checked:], _READS_AT_ONCE)
    for place, (values, more) in enumerate(loaded, checked):
        if plan.by:
            more, counts = aligned_segments(plan.by, spellings, values, more, counts)
        counts = {name: counts.get(name, 0) + more[name] for name in more}
        if context.should_pause():
            return context.pause((place + 1, spellings), counts)
    totals = total_rows(finished, shards, plan.input.layout.rows)
    model = plan.model.load(context.store.files)
    repeats = _count_repeats(context.store.files, finished, shards, plan.input.layout.rows)
    result = _judge(plan, model, shards, totals, counts, repeats)
    if plan.by:
        segments = total_segments(plan.by, spellings, counts, model, reference_of(plan.by, plan.reference))
        notes = [*result.notes, *reference_notes(segments, plan.reference)]
        result = result.model_copy(update={"segments": segments, "notes": notes})
    return JobDone(result, held=bool(result.holds))


def _count_repeats(
    files: Files, finished: Sequence[Finished], shards: Sequence[ShardScores], rows: int
) -> Repeats | None:
    def load(sampled: tuple[Finished, StoredFile]) -> pa.Table:
        with repairable(sampled[0]):
            return load_table(files, sampled[1])

    samples = [(task, shard.sample) for task, shard in zip(finished, shards, strict=True) if shard.sample]
    return count_repeats(list(in_threads(load, samples, _READS_AT_ONCE)), rows)


def _judge(
    plan: ScoringPlan,
    model: Model,
    shards: Sequence[ShardScores],
    totals: RowCounts,
    counts: Counts,
    repeats: Repeats | None,
) -> ScoringResult:
    layout, features, card = plan.input.layout, model.predictor.features, model.card
    limit = plan.gates.max_unfamiliar
    unfamiliar = model.reference.broken_columns(features, counts, totals.scored, limit)
    piled = model.reference.piled_columns(features, counts, card.importance, limit) if totals.scored else {}
    facts = RunFacts(
        rows=layout.rows,
        rejected=totals.rejected,
        sha256=plan.input.sha256,
        drift=model.reference.drift(features, counts) if totals.scored else DriftReport(),
        unfamiliar=unfamiliar,
        piled={column: rows for column, rows in piled.items() if column not in unfamiliar},
        repeats=repeats,
        blank_ids=sum(shard.blank_ids for shard in shards),
        last_line_ended=layout.last_line_ended,
        last_row_sound=shards[-1].last_row_sound,
    )
    return ScoringResult(
        model=plan.model.name,
        version=plan.model.version,
        positive=card.positive,
        data=plan.input.summary(),
        rows=layout.rows,
        **dict(totals),
        noted=sum(shard.noted for shard in shards),
        unfamiliar=piled | unfamiliar,
        rows_per_id=repeats.ids.mean if repeats else None,
        copies_per_row=repeats.rows.mean if repeats else None,
        **total_predictions(counts, totals.scored, card),
        reasons=plan.reasons and ("exact" if model.predictor.reasons_are_exact else "estimated"),
        drift=facts.drift,
        holds=plan.gates.holds(facts),
        notes=[
            *layout.notes,
            *citation_notes(counts, card),
            *_notes_on_ids(plan.id_column, card.id_column, facts.blank_ids),
        ],
    )


def _notes_on_ids(id_column: str | None, in_training: str | None, blank: int) -> list[str]:
    if in_training and not id_column:
        return [
            f'The file has no id column "{in_training}", so the scores have no ids and cannot be '
            "audited. If it has another name, give it with --id."
        ]
    return [f'Column "{id_column}" is empty in {blank:,} of the rows, so those have no id.'] if blank else []
