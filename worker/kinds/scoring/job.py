"""Scoring a file: a task for each shard, then one that accounts for every row and applies the gates."""

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array
from svmq.core.data.table import name_key, take_rows
from svmq.core.model.model import ModelRecord, drift_values
from svmq.core.monitoring.drift import measure_drift
from svmq.core.monitoring.gates import Gates, RunFacts
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import Explained, ScoreSpec
from svmq.core.specs.results import Drift, ScoringResult
from svmq.store.db.tables import Dataset, Job
from svmq.store.formats.buffers import offsets
from svmq.store.ledger.outcomes import Done, JobDone, NewTask, Outcome, Stage
from svmq.store.registry.pinned import PinnedModel
from svmq.store.rows.scored import ScoredRows, score_cells
from svmq.store.rows.scores_table import refuse_reserved, scores_table
from svmq.store.storage.datasets import RowRange, save_table
from svmq.store.storage.files import Files, StoredFile, job_folder
from svmq.store.store import Store
from svmq.worker.context import TaskContext, repairable
from svmq.worker.kinds.shards import Input, count_rows, find_column, shard_tasks, total_rows


class ScoringPlan(Record):
    """`kept` begins with the id column, if there is one."""

    model: PinnedModel
    input: Input
    id_column: str | None
    kept: tuple[str, ...]
    reasons: Explained | None
    gates: Gates
    as_of: float | None = None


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
    model = pinned.load(store.files)
    model.card.require_explainable(spec.reasons)
    gates = gates or Gates(
        max_rejects=spec.max_rejects, max_unfamiliar=spec.max_unfamiliar, max_psi=spec.max_psi
    )
    source = Input.of(dataset, spec.missing)
    # Nobody is there to see that a night's scores came with no ids.
    needed_id = spec.id or (model.card.id_column if gates.scheduled else None)
    cells = source.first_cells(store.files, dataset, [model], [needed_id, *spec.keep])
    id_column = find_column(cells, spec.id, model.card.id_column)
    kept = tuple(dict.fromkeys(cells.find(name) for name in (id_column, *spec.keep) if name is not None))
    refuse_reserved(kept, model.card)
    for name in kept:
        cells.text(name)  # Refuses a column of sparse features.
    plan = ScoringPlan(
        model=pinned,
        input=source,
        id_column=id_column,
        kept=kept,
        reasons=spec.reasons,
        gates=gates,
        as_of=as_of,
    )
    job.model, job.version, job.plan = pinned.name, pinned.version, plan.as_json()
    width = len(source.layout.columns) + len(model.card.labels)
    work = model.machine.work_per_row + (model.explainer.work_per_row if spec.reasons else 0)
    tasks = shard_tasks("score", pinned.ref, dataset, work, width, store.settings)
    return Stage(tasks, NewTask("total", f"score {pinned.ref}: total"))


def run_shard(context: TaskContext) -> Outcome:
    plan, rows = ScoringPlan.model_validate(context.job.plan), RowRange.model_validate(context.task.args)
    files = context.store.files
    scored, table = score_shard(files, plan, rows, context.threads)
    return Done(
        {
            "scores": save_table(files, job_folder(context.job.id), table).as_json(),
            "file": context.save(None, _count_into_bins(scored, plan.model.load(files).record)),
            **_count_remarks(scored, plan.id_column),
            **count_rows(scored.remarks, rows),
        }
    )


def score_shard(files: Files, plan: ScoringPlan, rows: RowRange, threads: int) -> tuple[ScoredRows, pa.Table]:
    model = plan.model.load(files)
    scored = score_cells(model, plan.input.cells(files, rows), threads, plan.reasons)
    return scored, scores_table(scored, model.card, plan.model.version, rows.start, plan.kept)


def run_total(context: TaskContext) -> Outcome:
    plan = ScoringPlan.model_validate(context.job.plan)
    model = plan.model.load(context.store.files)
    record = model.record
    shards = context.finished("score")
    checked, counts = context.resume() or (0, {})
    for place, shard in enumerate(shards[checked:], checked + 1):
        with repairable(shard):
            context.store.files.get(StoredFile(**shard.result["scores"]))
        counts = {name: counts.get(name, 0) + more for name, more in context.load_result(shard)[1].items()}
        if context.should_pause():
            return context.pause(place, counts)

    totals = total_rows(shards, plan.input.layout.rows)
    score, columns = _measure_drift(counts, record) if totals["scored"] else (None, {})
    watched = {f'column "{name}"': drift for name, drift in columns.items()} | (
        {"the score": score} if score else {}
    )
    noted, blank_ids = (sum(shard.result.get(name, 0) for shard in shards) for name in ("noted", "blank_ids"))
    facts = RunFacts(
        rows=totals["rows"],
        rejected=totals["rejected"],
        sha256=plan.input.sha256,
        drift=watched,
        unfamiliar=_broken_columns(counts, record, totals["scored"], plan.gates.max_unfamiliar),
        blank_ids=blank_ids,
        last_line_ended=plan.input.layout.last_line_ended,
        last_row_sound=shards[-1].result.get("last_row_sound", True),
    )
    holds, notes = plan.gates.holds(facts), list(plan.input.layout.notes)
    if record.card.id_column and not plan.id_column:
        notes.append(
            f'The file has no id column "{record.card.id_column}", so the scores have no ids and cannot be '
            "audited. If it has another name, give it with --id."
        )
    elif blank_ids:
        notes.append(f'Column "{plan.id_column}" is empty in {blank_ids:,} of the rows, so those have no id.')
    result = {
        "model": plan.model.name,
        "version": plan.model.version,
        **totals,
        "noted": noted,
        "unfamiliar": facts.unfamiliar,
        "positive": record.card.positive,
        "predictions": dict(zip(record.card.labels, counts["predicted"].tolist(), strict=True)),
        "reasons": plan.reasons and ("exact" if model.explainer.exact else "estimated"),
        "drift": {"score": score, "columns": columns},
        "holds": holds,
        "data": plan.input.summary(),
        "notes": notes,
    }
    return JobDone(ScoringResult.model_validate(result), held=bool(holds))


def _count_into_bins(scored: ScoredRows, record: ModelRecord) -> dict[str, Array]:
    rows = np.flatnonzero(scored.accepted)
    table = scored.table if scored.accepted.all() else take_rows(scored.table, rows)
    counts: dict[str, Array] = {
        "predicted": np.bincount(scored.scores.predicted[rows], minlength=len(record.card.labels))
    }
    if record.score_histogram is not None:
        counts["score"] = record.score_histogram.count_numbers(drift_values(scored.scores.margins[rows]))
    by_column = [
        record.column_histograms[f.name].count_column(f, table[f.name]) for f in record.encoder.features
    ]
    odd = [record.familiar[f.name].count(f, table[f.name]) for f in record.encoder.features]
    return counts | {"columns": np.concatenate(by_column), "odd": np.array(odd)}


def _count_remarks(scored: ScoredRows, id_column: str | None) -> Json:
    remarks, last = scored.remarks, len(scored.accepted) - 1
    # A cut within the last cell leaves the row its width, and shows only in that cell's value.
    final_column = f'column "{name_key(remarks.cells.layout.columns[-1])}"'
    cut = any(name_key(note).startswith(final_column) for note in remarks.warnings.get(last, ()))
    return {
        "noted": len(remarks.warnings.keys() - remarks.rejected.keys()),
        "blank_ids": int((np.diff(offsets(remarks.cells.text(id_column))) == 0).sum()) if id_column else 0,
        "last_row_sound": last not in remarks.rejected and not cut,
    }


def _broken_columns(counts: dict[str, Array], record: ModelRecord, rows: int, limit: float) -> dict[str, int]:
    found = {
        feature.name: record.familiar[feature.name].broken_rows(odd, gaps, rows, limit)
        for feature, (odd, gaps) in zip(record.encoder.features, counts.get("odd", ()), strict=False)
    }
    return {name: int(count) for name, count in found.items() if count}


def _measure_drift(counts: dict[str, Array], record: ModelRecord) -> tuple[Drift | None, dict[str, Drift]]:
    references = {feature.name: record.column_histograms[feature.name] for feature in record.encoder.features}
    by_column = np.split(
        counts["columns"], np.cumsum([len(histogram.counts) for histogram in references.values()])
    )
    columns = {
        name: measure_drift(references[name], now) for name, now in zip(references, by_column, strict=False)
    }
    score = measure_drift(record.score_histogram, counts["score"]) if record.score_histogram else None
    return score, columns
