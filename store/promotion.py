"""The evidence around a change of champion: the gate before it, and the runs behind it."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, HeldError
from svmq.core.states import JobState
from svmq.store import registry
from svmq.store.ledger.jobs import get_job
from svmq.store.tables import Job


def pass_auc_gate(session: Session, ref: str, evaluation_id: str, min_gain: float) -> str:
    """Require that an evaluation shows this version at least `min_gain` AUC above today's champion.

    Returns a sentence for the history. The model stays locked, so the champion cannot change meanwhile.
    """
    name = registry.model_name(ref)
    registry.lock_model(session, name)
    version, champion = registry.resolve(session, ref), registry.resolve(session, name)
    job = get_job(session, evaluation_id)
    result = job.result or {}
    against = result.get("against", {})
    compared = (job.model, job.version, against.get("model"), against.get("version"))
    if job.state != JobState.SUCCEEDED or compared != (name, version.version, name, champion.version):
        raise ConflictError(
            f"Job {job.id} is no finished evaluation of {version.ref} against {champion.ref}."
        )
    finding = (
        f"AUC {result['metrics']['auc']:.4f} against {against['metrics']['auc']:.4f} for {champion.ref} "
        f"on {result['data']['name']}, in job {job.id}"
    )
    if version.ref in result["flattered"]:
        raise HeldError(
            f"{version.ref} was not promoted: it was trained on rows of {result['data']['name']}, "
            "and a gate needs rows that it has not seen."
        )
    if champion.ref in result["flattered"]:
        finding += f", with rows that {champion.ref} was trained on"
    if against["auc_difference"]["value"] < min_gain:
        raise HeldError(
            f"{version.ref} was not promoted: {finding}, and it had to gain at least {min_gain:g}."
        )
    return f"(Gate: {finding}.)"


def runs_that_used(session: Session, model: str, version: int | None) -> list[Job]:
    used = select(Job).filter_by(kind="score", model=model, version=version, shadow=False)
    published_or_pending = Job.state.not_in((JobState.FAILED, JobState.CANCELLED))
    return list(session.scalars(used.where(published_or_pending).order_by(Job.created_at)))
