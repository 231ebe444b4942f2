"""The SQL conditions and queries that define which scores were published, and which are decisions.

Scores that a caller asked for are `PUBLISHED` once their job has succeeded. Scheduled scores are published
once they have reached the schedule's output, or may have. Shadow scores are never published. Audits and
pruning use this definition.

Published scores are a `DECISION` unless their job was a trial, or a rerun of their slot has replaced them.
Back-tests, monitoring and rollbacks count decisions only.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session, aliased

from svmq.core.records import Json
from svmq.core.specs.jobs import ScoreSpec, kind_name
from svmq.core.specs.states import MAY_HAVE_ARRIVED, OPEN_DELIVERY, UNFINISHED_JOB, JobState
from svmq.store.db.paging import Part, fetch_part, newest_first
from svmq.store.db.tables import Alias, Dataset, Delivery, Job, Run
from svmq.store.ledger.listings import WITHOUT_DOCUMENTS
from svmq.store.registry.succession import CHAMPION

SCORING = kind_name(ScoreSpec)

# The alias lets these conditions work in a query that itself joins the deliveries.
_its = aliased(Delivery)
_ITS_DELIVERY = exists().where(_its.job_id == Job.id)
_SUCCEEDED = Job.state == JobState.SUCCEEDED

# These are conditions for queries of jobs.
DECIDING = (Job.kind == SCORING) & ~Job.trial
PUBLISHED = (
    (Job.kind == SCORING)
    & ~Job.shadow
    & _SUCCEEDED
    & ~_ITS_DELIVERY.where(_its.state.not_in(MAY_HAVE_ARRIVED))
)
DECISION = PUBLISHED & ~Job.trial & ~_ITS_DELIVERY.where(_its.replaced_by.is_not(None))
AWAITING_DELIVERY = _SUCCEEDED & _ITS_DELIVERY.where(_its.state.in_(OPEN_DELIVERY))


def is_trial(session: Session, spec: ScoreSpec, model: str, version: int) -> bool:
    """Say whether a scoring job submitted now is a trial. By default it is, unless it uses the champion."""
    if spec.decision or spec.trial is not None:
        return bool(spec.trial)
    if spec.model in (model, f"{model}@{CHAMPION}"):  # A promotion may have come since it was resolved.
        return False
    return version != session.scalar(select(Alias.version).filter_by(model=model, alias=CHAMPION))


def ended_before(moment: float) -> ColumnElement[bool]:
    """Build the condition that a job, and its delivery if it has one, ended before this moment."""
    return (Job.finished_at < moment) & ~AWAITING_DELIVERY & ~_ITS_DELIVERY.where(_its.ended_at >= moment)


def published_among(session: Session, job_ids: Collection[str]) -> set[str]:
    return set(session.scalars(select(Job.id).where(Job.id.in_(job_ids), PUBLISHED)))


def auditable_runs(
    session: Session, model: str, submitted_by: str | None, limit: int, after: str | None
) -> Part[Job]:
    """List the published runs that were not pruned, newest first. With no `submitted_by`, list everyone's."""
    kept = select(Job).filter_by(model=model, pruned_at=None).where(PUBLISHED)
    theirs = kept if submitted_by is None else kept.filter_by(submitted_by=submitted_by)
    return fetch_part(session, newest_first(theirs, Job, after), limit)


def pruned_runs(session: Session, model: str, submitted_by: str | None) -> tuple[int, float | None]:
    """Count the published runs that can no longer be searched, and say when the last was submitted."""
    pruned = select(func.count(), func.max(Job.created_at)).where(Job.model == model, PUBLISHED)
    theirs = pruned if submitted_by is None else pruned.where(Job.submitted_by == submitted_by)
    count, latest = session.execute(theirs.where(Job.pruned_at.is_not(None))).one()
    return count, latest


def runs_published_by(session: Session, model: str, version: int | None) -> list[Job]:
    """Return the jobs that made one version's decisions, which a rollback lists."""
    return list(session.scalars(_of_version(model, version).where(DECISION).options(*WITHOUT_DOCUMENTS)))


class Publication(NamedTuple):
    """The few fields of a job that a back-test needs, since a year of whole results would fill memory."""

    id: str
    version: int
    created_at: float
    finished_at: float | None
    pruned_at: float | None
    day: str | None
    as_of: float | None
    id_column: str | None
    rows: int
    released: Json | None


def runs_to_backtest(session: Session, model: str, version: int | None) -> list[Publication]:
    """List a model's decisions, or one version's decisions and trials, including those that were pruned."""
    counted = DECISION
    if version is not None:
        # A shadow job counts only while the job that it shadowed, on the same input, is a decision.
        decided_inputs = select(Job.dataset_id).where(DECISION).correlate(None)
        shadows = Job.shadow & _SUCCEEDED & Job.dataset_id.in_(decided_inputs)
        counted = (Job.version == version) & (DECISION | (PUBLISHED & Job.trial) | shadows)
    planned = (Job.plan[key] for key in ("day", "as_of", "id_column", ("input", "layout", "rows")))
    parts = select(
        Job.id, Job.version, Job.created_at, Job.finished_at, Job.pruned_at, *planned, Job.result["released"]
    )
    return [Publication._make(row) for row in session.execute(parts.where(Job.model == model, counted))]


def latest_tried_version(session: Session, model: str) -> int | None:
    """Return the highest version that has published a trial, if any has."""
    return session.scalar(select(func.max(Job.version)).where(Job.model == model, PUBLISHED, Job.trial))


def runs_pending_with(session: Session, model: str, version: int | None) -> list[Job]:
    """List a version's real runs that have not published yet: those under way, held or awaiting delivery."""
    pending = Job.state.in_((*UNFINISHED_JOB, JobState.HELD)) | AWAITING_DELIVERY
    return list(session.scalars(_of_version(model, version).where(DECIDING, pending, ~PUBLISHED)))


def watched_runs(session: Session, model: str, most: int) -> list[Job]:
    """List the latest runs to monitor for drift, newest first.

    These are published decisions, and non-trial runs that are held or await a delivery that has not failed.
    """
    about_to_be = _SUCCEEDED & _ITS_DELIVERY.where(_its.state.in_(OPEN_DELIVERY), _its.error.is_(None))
    watched = DECISION | about_to_be | (DECIDING & (Job.state == JobState.HELD))
    newest = select(Job).filter_by(model=model).where(watched).order_by(Job.created_at.desc())
    return list(session.scalars(newest.limit(most)))


def last_published_input(session: Session, run: Run, or_own: bool = False) -> Dataset | None:
    """Return the input of the latest published slot before this run's. `or_own` includes the run's own slot.

    The slots of an earlier schedule of the same name count too.
    """
    earlier = Delivery.slot <= run.slot if or_own else Delivery.slot < run.slot
    inputs = (
        select(Dataset).join(Job).join(Delivery).where(Delivery.schedule == run.schedule, earlier, PUBLISHED)
    )
    return session.scalar(inputs.order_by(Delivery.slot.desc(), Delivery.id.desc()).limit(1))


def _of_version(model: str, version: int | None) -> Select[Job]:
    return select(Job).filter_by(model=model, version=version).order_by(Job.created_at)
