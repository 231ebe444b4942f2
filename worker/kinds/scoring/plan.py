"""A scoring job's plan: the model, the input, and what to write beside each score."""

from datetime import date

from pydantic import Field

from svmq.core.limits import WORK_PER_SECOND
from svmq.core.monitoring.gates import Gates
from svmq.core.records import Record
from svmq.core.specs.jobs import Explained, ScoreSpec
from svmq.core.specs.outputs import Encoding
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger.published import is_trial
from svmq.store.registry.pinned import PinnedModel
from svmq.store.rows.chunks import CELLS_PER_SHARD
from svmq.store.rows.output import refuse_reserved
from svmq.store.store import Store
from svmq.worker.kinds.references import plan_segments
from svmq.worker.kinds.shards import TIME_LIMIT_SHARE, Input, find_column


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
    # Each shard also stores its scores in this encoding, so that delivery has only to move bytes.
    encoding: Encoding | None = None


def make_plan(
    store: Store,
    job: Job,
    spec: ScoreSpec,
    dataset: Dataset,
    gates: Gates | None = None,
    as_of: float | None = None,
) -> ScoringPlan:
    """Pin the model, check the data set's first rows against it, and record the plan on the job."""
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
        encoding=spec.encoding,
        by=spec.by and cells.find(spec.by),
        reference=plan_segments(store.files, source, dataset, spec, model.card, scheduled=gates.scheduled),
    )
    job.model, job.version, job.plan = pinned.name, pinned.version, plan.as_json()
    return plan


def rows_per_shard(store: Store, plan: ScoringPlan) -> int:
    """Give the most rows that one task may score, to stay within its time limit and its memory."""
    model, settings = plan.model.load(store.files), store.settings
    width = len(model.card.columns) + len(plan.kept) + len(model.card.labels)
    work = model.predictor.work_per_row + (model.predictor.work_per_explained_row if plan.reasons else 0)
    affordable = int(WORK_PER_SECOND * TIME_LIMIT_SHARE * settings.task_timeout / work)
    return max(1, min(settings.shard_rows, affordable, CELLS_PER_SHARD // width))
