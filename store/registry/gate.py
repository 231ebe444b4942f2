"""The promotion gate, which compares a version with the champion on labelled rows."""

from collections.abc import Iterator

from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, HeldError
from svmq.core.specs.evidence import Rival
from svmq.core.specs.jobs import EvaluateSpec, kind_name
from svmq.core.specs.results import EvaluationResult
from svmq.core.specs.states import JobState
from svmq.store.ledger.jobs import get_job
from svmq.store.registry import versions


def judge(session: Session, ref: str, evaluation_id: str, min_gain: float, max_shift: float) -> str:
    """Check that an evaluation job shows this version to be good enough to replace the current champion.

    Returns a text summary of the comparison. Raises HeldError if the version fails the gate, and
    ConflictError if the job is not a finished evaluation of it against the champion. A caller that will act
    on the result must lock the model first.
    """
    name = versions.model_name(ref)
    version, champion = versions.resolve(session, ref), versions.resolve(session, name)
    job = get_job(session, evaluation_id)
    evaluated = job.kind == kind_name(EvaluateSpec) and job.state == JobState.SUCCEEDED
    result = EvaluationResult.model_validate(job.result) if evaluated else None
    if (
        not result
        or not (against := result.against)
        or (result.ref, against.ref) != (version.ref, champion.ref)
    ):
        raise ConflictError(
            f"Job {job.id} is no finished evaluation of {version.ref} against {champion.ref}."
        )
    finding = (
        f"AUC {result.metrics['auc']:.4f} against {against.metrics['auc']:.4f} for {champion.ref} "
        f"on {result.data.name}, in job {job.id}"
    )
    if version.ref in result.flattered:
        raise HeldError(
            f"{version.ref} was not promoted: it was trained or calibrated on rows of {result.data.name}, "
            "and a gate needs rows that it has not seen."
        )
    if champion.ref in result.flattered:
        finding += f", with rows that {champion.ref} was trained on"
    if against.has_better_probabilities is None:
        raise ConflictError(f"Job {job.id} did not compare probabilities and approvals: evaluate again.")
    if failures := list(_failures(result, against, min_gain, max_shift)):
        raise HeldError(f"{version.ref} was not promoted: {finding}. {' '.join(failures)}")
    if result.approval_rate is not None:
        finding += f"; it approves {result.approval_rate:.1%} against {against.approval_rate:.1%}"
    if result.risk:
        finding += f"; it states {result.risk.stated:.1%} where {result.risk.observed:.1%} was observed"
    return finding


def _failures(result: EvaluationResult, against: Rival, min_gain: float, max_shift: float) -> Iterator[str]:
    if against.gain.value < min_gain:
        yield f"It had to gain at least {min_gain:g}."
    if against.has_better_probabilities and (risk := result.risk):
        yield (
            f"Its probabilities are clearly worse: it states {risk.stated:.1%} where "
            f"{risk.observed:.1%} was observed, and its log loss is {result.metrics['log_loss']:.4f} "
            f"against {against.metrics['log_loss']:.4f}."
        )
    elif against.has_better_probabilities:
        yield "It gives no probabilities, and the champion does."
    ours, theirs = result.approval_rate, against.approval_rate
    if ours is not None and theirs is not None and round(abs(ours - theirs), 9) > max_shift:
        yield (
            f"It approves {ours:.1%} of the rows where the champion approves {theirs:.1%}, "
            f"which is more than --max-shift allows ({max_shift:g})."
        )
