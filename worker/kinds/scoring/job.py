"""Scoring a file: a task for each shard, then one that accounts for every row and applies the gates."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
from pydantic import Field

from svmq.core.arrays import Array, Ints
from svmq.core.data.names import column_key
from svmq.core.data.table import take_rows
from svmq.core.evidence.segments import reference_notes, reference_of
from svmq.core.model.model import Model
from svmq.core.monitoring.gates import Gates, RunFacts
from svmq.core.monitoring.reference import Counts
from svmq.core.monitoring.repeats import Repeats
from svmq.core.records import Record
from svmq.core.specs.jobs import Explained, ScoreSpec
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.segments import DriftReport
from svmq.store.db.tables import Dataset, Job
from svmq.store.formats.buffers import offsets
from svmq.store.formats.cells.cells import Cells
from svmq.store.ledger.outcomes import Done, JobDone, NewTask, Outcome, Stage
from svmq.store.ledger.published import is_trial
from svmq.store.ledger.tasks import Finished
from svmq.store.registry.pinned import PinnedModel
from svmq.store.rows.output import refuse_reserved, scores_table
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.repeats import count_repeats, sample_hashes
from svmq.store.rows.row_counts import RowCounts
from svmq.store.rows.scored import ScoredRows, score_cells
from svmq.store.storage.datasets import RowRange, load_table, save_table
from svmq.store.storage.files import Files, StoredFile, job_folder
from svmq.store.store import Store
from svmq.worker.context import TaskContext, repairable
from svmq.worker.kinds.references import plan_segments
from svmq.worker.kinds.scoring.citations import citation_notes, count_citations
from svmq.worker.kinds.scoring.segments import aligned_segments, count_segments, total_segments
from svmq.worker.kinds.shards import Input, find_column, shard_tasks, total_rows


class ScoringPlan(Record):
    """A scoring job's plan. Later releases read it for audits, so new fields need defaults.

    `kept` begins with the id column, if there is one. `as_of` is a scheduled job's slot, and `day` is the
    date that a back-test gives to the decisions.
    """

    model: PinnedModel
    input: Input
    id_column: str | None
    kept: tuple[str, ...]
    reasons: Explained | None
    gates: Gates
    as_of: float | None = None
    day: date | None = None
    # A scheduled job's scores take the place of those of these earlier jobs of the same night.
    replaces: tuple[str, ...] = ()
    by: str | None = None
    reference: dict[str, str] = Field(default_factory=dict)


class ShardScores(RowCounts):
    """One shard's result.

    `file` has the counts for drift and the gates. `sample` has hashes of sampled rows, to detect duplicates.
    """

    scores: StoredFile
    file: StoredFile
    sample: StoredFile | None
    noted: int
    blank_ids: int
    last_row_sound: bool


def plan_scoring(
    store: Store,
    job: Job,
    spec: ScoreSpec,
    dataset: Dataset,
    gates: Gates | None = None,
    as_of: float | None = None,
) -> Stage:
    with store.database.read() as session:
        pinned = PinnedModel.resolve(session, spec.model)
        job.trial = is_trial(session, spec, pinned.name, pinned.version)
    model = pinned.load(store.files)
    model.card.require_explainable(spec.reasons)
    gates = gates or Gates(
        max_rejects=spec.max_rejects, max_unfamiliar=spec.max_unfamiliar, max_psi=spec.max_psi
    )
    source = Input.of(dataset, spec.missing)
    # A scheduled run must have the model's id column, since nobody is watching to notice that it is missing.
    needed_id = spec.id or (model.card.id_column if gates.scheduled else None)
    cells = source.first_cells(store.files, dataset, [model], [needed_id, *spec.keep, spec.by])
    id_column = find_column(cells, spec.id, model.card.id_column)
    kept = tuple(dict.fromkeys(cells.find(name) for name in (id_column, *spec.keep) if name is not None))
    refuse_reserved(kept, model.card)
    for name in kept:
        cells.text(name)  # This refuses a column of sparse features.
    plan = ScoringPlan(
        model=pinned,
        input=source,
        id_column=id_column,
        kept=kept,
        reasons=spec.reasons,
        gates=gates,
        as_of=as_of,
        day=spec.as_of,
        by=spec.by and cells.find(spec.by),
        reference=plan_segments(store.files, source, dataset, spec, model.card, scheduled=gates.scheduled),
    )
    job.model, job.version, job.plan = pinned.name, pinned.version, plan.as_json()
    width = len(model.card.columns) + len(kept) + len(model.card.labels)
    work = model.predictor.work_per_row + (model.predictor.work_per_explained_row if spec.reasons else 0)
    tasks = shard_tasks("score", pinned.ref, dataset, work, width, store.settings)
    return Stage(tasks, NewTask("total", f"score {pinned.ref}: total"))


def plan_scoring_again(store: Store, job: Job, dataset: Dataset) -> Stage:
    """Plan the job again after an upgrade, keeping its version, gates, slot and the jobs it replaces."""
    old = ScoringPlan.model_validate(job.plan)
    spec = ScoreSpec.from_options(**job.spec | {"model": old.model.ref})
    stage = plan_scoring(store, job, spec, dataset, old.gates, old.as_of)
    job.plan = job.plan | {"replaces": list(old.replaces)}
    return stage


def run_shard(context: TaskContext) -> Outcome:
    plan, rows = ScoringPlan.model_validate(context.job.plan), RowRange.model_validate(context.task.args)
    files = context.store.files
    scored, table = score_shard(files, plan, rows, context.threads)
    model, accepted = plan.model.load(files), np.flatnonzero(scored.accepted)
    counts, values = _count(scored, model, accepted), None
    counts |= count_citations(scored.reasons, model.card)
    if plan.by:
        values, of_segments = count_segments(scored, model, plan.by)
        counts |= of_segments
    left = ShardScores(
        **dict(RowCounts.of(scored.remarks, rows, plan.id_column)),
        scores=save_table(files, job_folder(context.job.id), table),
        file=context.save(values, counts),
        sample=_save_sample(context, plan, scored.remarks.cells, model),
        noted=len(scored.remarks.warnings.keys() - scored.remarks.rejected.keys()),
        blank_ids=_count_blank(scored.remarks.cells, plan.id_column),
        last_row_sound=_is_last_row_sound(scored.remarks),
    )
    return Done(left.as_json())


def score_shard(files: Files, plan: ScoringPlan, rows: RowRange, threads: int) -> tuple[ScoredRows, pa.Table]:
    model = plan.model.load(files)
    read = [*model.card.columns, *plan.kept, *filter(None, [plan.by])]
    scored = score_cells(model, plan.input.cells(files, rows, read), threads, plan.reasons)
    return scored, scores_table(scored, model.card, plan.model.version, rows.start, plan.kept)


def _count(scored: ScoredRows, model: Model, rows: Ints) -> dict[str, Array]:
    table = scored.table if scored.accepted.all() else take_rows(scored.table, rows)
    counts = model.reference.count(model.predictor.features, table, scored.scores.margins[rows])
    return counts | {
        "predicted": np.bincount(scored.scores.predicted[rows], minlength=len(model.card.labels))
    }


def _save_sample(context: TaskContext, plan: ScoringPlan, cells: Cells, model: Model) -> StoredFile | None:
    if not (plan.gates.scheduled and plan.id_column) or cells.layout.format == "libsvm":
        return None
    sample = sample_hashes(cells, plan.id_column, [*model.card.columns, *plan.kept[1:]])
    return save_table(context.store.files, job_folder(context.job.id), sample)


def _count_repeats(
    files: Files, finished: Sequence[Finished], shards: Sequence[ShardScores]
) -> Repeats | None:
    samples = []
    for task, shard in zip(finished, shards, strict=True):
        with repairable(task):
            samples += [load_table(files, shard.sample)] if shard.sample else []
    return count_repeats(samples)


def _count_blank(cells: Cells, column: str | None) -> int:
    return int((np.diff(offsets(cells.text(column))) == 0).sum()) if column else 0


def _is_last_row_sound(remarks: Remarks) -> bool:
    """Check the last row for signs of a truncated file: it was rejected, or its last value looks odd."""
    last, final_column = len(remarks.cells) - 1, column_key(remarks.cells.layout.columns[-1])
    cut = any(last in rows and column_key(name) == final_column for name, rows in remarks.doubted.items())
    return last not in remarks.rejected and not cut


def run_total(context: TaskContext) -> Outcome:
    plan, finished = ScoringPlan.model_validate(context.job.plan), context.finished("score")
    shards = [ShardScores.model_validate(shard.result) for shard in finished]
    (checked, spellings), counts = context.resume() or ((0, []), {})
    for place in range(checked, len(shards)):
        with repairable(finished[place]):
            context.store.files.get(shards[place].scores)
        values, more = context.load_result(finished[place])
        if plan.by:
            more, counts = aligned_segments(plan.by, spellings, values, more, counts)
        counts = {name: counts.get(name, 0) + more[name] for name in more}
        if context.should_pause():
            return context.pause((place + 1, spellings), counts)
    totals = total_rows(finished, shards, plan.input.layout.rows)
    model = plan.model.load(context.store.files)
    repeats = _count_repeats(context.store.files, finished, shards)
    result = _judge(plan, model, shards, totals, counts, repeats)
    if plan.by:
        segments = total_segments(plan.by, spellings, counts, model, reference_of(plan.by, plan.reference))
        notes = [*result.notes, *reference_notes(segments, plan.reference)]
        result = result.model_copy(update={"segments": segments, "notes": notes})
    return JobDone(result, held=bool(result.holds))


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
        predictions=dict(zip(card.labels, counts["predicted"].tolist(), strict=True)),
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
