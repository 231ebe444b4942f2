"""What a caller may do to a job or a model, from a route or from a page."""

from collections.abc import Callable

from pydantic import BaseModel

from svmq.api.http.handling import get_job_to_handle
from svmq.api.views.models import AliasChangeView
from svmq.api.views.promotions import AliasMoved, Canary, Promotion
from svmq.store.access.keys import Caller
from svmq.store.db.database import Session
from svmq.store.db.tables import AliasChange
from svmq.store.ledger import dead_letters, jobs
from svmq.store.registry import promotion, versions
from svmq.store.store import Store
from svmq.worker.schedules.publishing import give_way_if_superseded

# Replaying or discarding: of a job, one dead letter or all.
Move = Callable[[Session, str, int | None], list[int]]


class Moved(BaseModel):
    job: str
    tasks: list[int]


def cancel_job(store: Store, caller: Caller, job_id: str, reason: str) -> None:
    with store.database.write() as session:
        get_job_to_handle(session, job_id, caller, lock=True)
        jobs.cancel_job(session, job_id, caller.name, reason.strip())


def release_job(store: Store, caller: Caller, job_id: str, reason: str, force: bool) -> None:
    with store.database.write() as session:
        jobs.release_job(session, job_id, caller.name, reason, force)
    give_way_if_superseded(store, job_id)


def move_dead_letters(
    store: Store, caller: Caller, move: Move, job_id: str, task_id: int | None = None
) -> Moved:
    with store.database.write() as session:
        get_job_to_handle(session, job_id, caller, lock=True)
        return Moved(job=job_id, tasks=move(session, job_id, task_id))


def move_dead_letter(store: Store, caller: Caller, move: Move, task_id: int) -> Moved:
    with store.database.read() as session:
        job_id = dead_letters.get_dead_letter(session, task_id).job_id
    return move_dead_letters(store, caller, move, job_id, task_id)


def promote(store: Store, caller: Caller, ref: str, asked: Promotion) -> AliasMoved:
    with store.database.write() as session:
        trial, reason = _lock_and_find_trial(session, ref), asked.reason.strip()
        if asked.evaluation is not None:
            finding = promotion.judge(session, ref, asked.evaluation, asked.min_gain, asked.max_shift)
            reason = f"{reason} (Gate: {finding}.)".strip()
        change = versions.promote(session, ref, asked.alias, caller.name, reason, asked.force)
        return _with_warnings(session, change, trial)


def set_canary(store: Store, caller: Caller, ref: str, asked: Canary) -> AliasMoved:
    with store.database.write() as session:
        trial = _lock_and_find_trial(session, ref)
        change = versions.set_canary(session, ref, asked.share, caller.name, asked.force)
        if asked.share > 0:
            return _with_warnings(session, change, trial)
        named = change.version if ref == change.model else versions.resolve(session, ref).version
        return _moved(change, trial if trial and trial.version != named else None, [])


def _lock_and_find_trial(session: Session, ref: str) -> versions.Trial | None:
    """The model stays locked, so neither the champion nor the canary can change meanwhile."""
    versions.lock_model(session, name := versions.model_name(ref))
    return versions.running_trial(session, name)


def _with_warnings(session: Session, change: AliasChange, before: versions.Trial | None) -> AliasMoved:
    after = versions.running_trial(session, change.model)
    ended = before and before.version not in (change.version, after and after.version)
    cautions = versions.cautions(versions.resolve(session, f"{change.model}:{change.version}"))
    return _moved(change, before if ended else None, cautions)


def _moved(change: AliasChange, ended: versions.Trial | None, warnings: list[str]) -> AliasMoved:
    if ended:
        was = f"{change.model}:{ended.version}, which answered {ended.share * 100:g}% of online requests"
        warnings = [f"This ended the trial of {was}.", *warnings]
    view = AliasChangeView.model_validate(change)
    return AliasMoved(**dict(view), ended_canary=ended and ended.version, warnings=warnings)
