"""The promotion gate, which compares a version with the champion on labelled rows."""

from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, HeldError, UsageError
from svmq.core.specs.evidence import Rival
from svmq.core.specs.jobs import EvaluateSpec, kind_name
from svmq.core.specs.results import EvaluationResult
from svmq.core.specs.states import JobState
from svmq.core.specs.wording import describe_leading_metric, leading_metric, write_metric, write_number
from svmq.store.ledger.jobs import get_job
from svmq.store.registry import versions

MAX_SHIFT = 0.05
# A regression's bias may exceed the champion's by this share of the observed mean, or of the MAE if larger.
MATERIAL_BIAS_SHARE = 0.05


def judge(session: Session, ref: str, evaluation_id: str, min_gain: float, max_shift: float | None) -> str:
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
    lead = leading_metric(result.metrics)
    finding = (
        f"{describe_leading_metric(result.metrics)} against {write_metric(lead, against.metrics[lead])} "
        f"for {champion.ref} "
        f"on {result.data.name}, in job {job.id}"
    )
    if version.ref in result.flattered:
        raise HeldError(
            f"{version.ref} was not promoted: it was trained or calibrated on rows of {result.data.name}, "
            "and a gate needs rows that it has not seen."
        )
    if champion.ref in result.flattered:
        finding += f", with rows that {champion.ref} was trained on"
    if result.labels and against.has_better_probabilities is None:
        raise ConflictError(f"Job {job.id} did not compare probabilities and approvals: evaluate again.")
    failures, facts = _COMPARISONS[result.task](result, against, max_shift)
    if against.gain.value < min_gain:
        failures.insert(
            0, f"It had to {'lower the RMSE by' if result.link else 'gain'} at least {min_gain:g}."
        )
    if failures:
        raise HeldError(f"{version.ref} was not promoted: {finding}. {' '.join(failures)}")
    return "; ".join([finding, *facts])


def _of_classes(
    result: EvaluationResult, against: Rival, max_shift: float | None
) -> tuple[list[str], list[str]]:
    """Compare probabilities and approvals. Return the failures, and the facts for the history."""
    failures, facts, max_shift = [], [], MAX_SHIFT if max_shift is None else max_shift
    ours, theirs, risk = result.approval_rate, against.approval_rate, result.risk
    stated = f"it states {risk.stated:.1%} where {risk.observed:.1%} was observed" if risk else None
    if against.has_better_probabilities and stated:
        failures.append(
            f"Its probabilities are clearly worse: {stated}, and its log loss is "
            f"{result.metrics['log_loss']:.4f} against {against.metrics['log_loss']:.4f}."
        )
    elif against.has_better_probabilities:
        failures.append("It gives no probabilities, and the champion does.")
    if ours is not None and theirs is not None:
        facts.append(f"it approves {ours:.1%} against {theirs:.1%}")
        if round(abs(ours - theirs), 9) > max_shift:
            failures.append(
                f"It approves {ours:.1%} of the rows where the champion approves {theirs:.1%}, "
                f"which is more than --max-shift allows ({max_shift:g})."
            )
    return failures, [*facts, *filter(None, [stated])]


def _of_a_number(
    result: EvaluationResult, against: Rival, max_shift: float | None
) -> tuple[list[str], list[str]]:
    """Compare the means too, as noisy outcomes let a biased model have as low an RMSE as the champion."""
    if max_shift is not None:
        raise UsageError(
            f"--max-shift is for an approval rate, and {result.ref} predicts a number: leave it out."
        )
    ours, theirs = result.risk, against.risk
    assert ours is not None
    assert theirs is not None
    means = (
        f"it predicts {write_number(ours.stated)} on average where {write_number(ours.observed)} was observed"
    )
    excess = abs(ours.stated - ours.observed) - abs(theirs.stated - theirs.observed)
    if ours.differs and excess > MATERIAL_BIAS_SHARE * max(abs(ours.observed), against.metrics["mae"]):
        return [f"It is clearly more biased: {means}, and the champion {write_number(theirs.stated)}."], []
    return [], [means]


_COMPARISONS = {"classification": _of_classes, "regression": _of_a_number}
