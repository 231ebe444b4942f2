"""Changing a model's policy, and saying what the new one does."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svmq.core.errors import InputError
from svmq.core.evidence.auc import Ranking
from svmq.core.evidence.curves import describe
from svmq.core.evidence.metrics import FEWEST_TELLING_ROWS, Judged
from svmq.core.evidence.stated import stated_rate
from svmq.core.model.calibration import Calibration
from svmq.core.model.card import ModelCard
from svmq.core.model.policy import LEAST_REASON, PROBABILITY_DECIMALS, Policy
from svmq.core.specs.evidence import BenchmarkComparison, Metrics, approvals_in
from svmq.core.specs.jobs import AdjustSpec
from svmq.core.specs.results import PolicyFigures
from svmq.core.specs.segments import Segment

_RANKING_METRICS = ("auc", "auc_low", "auc_high", "gini", "ks")
# Average precision goes with these, as it depends on the bad rate that the calibration assumes.
_PROBABILITY_METRICS = ("brier", "log_loss", "average_precision")
_PROBABILITY_EVIDENCE = ("calibration", "bands", "cutoffs")


def cutoff_approving(share: float, judged: Judged) -> float:
    """Find a round cut-off that approves as near this share of the weight as ties allow."""
    assert judged.probabilities is not None
    risks = judged.probabilities[:, 1].round(PROBABILITY_DECIMALS)
    ranking = Ranking.of(risks, judged.truth == 1, judged.weights)
    approved = np.r_[0, np.cumsum(ranking.positives + ranking.negatives)]
    place = int(np.abs(approved / approved[-1] - share).argmin())
    low, high = np.r_[0, ranking.scores, 1][place : place + 2].tolist()
    rounded = (round((low + high) / 2, digits) for digits in range(3, PROBABILITY_DECIMALS + 2))
    return float(np.clip(next((each for each in rounded if low < each < high), high), 1e-9, 1 - 1e-9))


def with_changes(policy: Policy, spec: AdjustSpec) -> Policy:
    """Apply the requested policy changes that can be made without any data."""
    said = {name: getattr(spec, name) for name in ("cutoff", "grades", "reason_codes", "base_rate")}
    if spec.reason_codes is not None and policy.link is None:
        said["least_reason"] = LEAST_REASON
    points = policy.points.model_copy(update=spec.points.model_dump(exclude_none=True))
    return policy.model_copy(
        update={"points": points} | {name: value for name, value in said.items() if value is not None}
    )


def at_base_rate(policy: Policy, assumed: float) -> Policy:
    """Shift a calibration from the `assumed` risky share to the base rate.

    Sampling by label moves every row's log odds by the same amount (King and Zeng, 2001).
    """
    assert policy.calibration is not None
    assert policy.base_rate is not None
    shift = math.log(policy.base_rate / (1 - policy.base_rate) / (assumed / (1 - assumed)))
    return policy.model_copy(
        update={"calibration": policy.calibration.shifted(shift), "calibrated_rate": policy.base_rate}
    )


def recalibrated(card: ModelCard, policy: Policy, judged: Judged) -> Policy:
    """Fit the calibration again on these outcomes.

    With few outcomes the slope cannot be estimated, so only the intercept is refitted. The same goes for a
    scorecard, whose points would not stay whole under another slope.
    """
    two, old = judged.classes == 2, policy.calibration
    rate = float(np.average(judged.truth == 1, weights=judged.weights))
    if not (two and old and old.rises and (policy.whole_points or judged.telling_rows < FEWEST_TELLING_ROWS)):
        calibration = Calibration.fit(
            judged.margins, judged.truth, judged.weights, may_bend=not card.is_a_scorecard
        )
    else:
        calibration = old.stating(rate, judged.margins, judged.weights)
    if not calibration.rises:
        raise InputError(
            "On these outcomes the model ranks no better than chance, so it cannot be calibrated on them."
        )
    return policy.model_copy(update={"calibration": calibration, "calibrated_rate": rate if two else None})


def under_policy(
    card: ModelCard, policy: Policy, judged: Judged, applicants: Judged, protected: Sequence[Segment]
) -> ModelCard:
    """Give the card a new policy, and measure again all the evidence that depends on it.

    Approval rates are measured on `applicants`. That is `judged` itself, unless `judged` holds only approved
    loans. Validation metrics that the new policy invalidates are dropped.
    """
    old, card = card.policy, card.model_copy(update={"policy": policy})
    fresh = describe(judged, card.labels, policy)
    recalibrated = old.calibration != policy.calibration
    redecided = recalibrated or old.cutoff != policy.cutoff
    changed = ["labels", "grades", *["confusion"] * redecided, *_PROBABILITY_EVIDENCE * recalibrated]
    changed += ["bands"] * (old.points != policy.points)
    evidence = card.evidence.model_copy(update={name: getattr(fresh, name) for name in changed})
    if not redecided:
        return card.model_copy(update={"evidence": evidence})
    if applicants is not judged:
        of_all = describe(applicants, card.labels, policy)
        evidence = evidence.model_copy(update={"confusion": of_all.confusion, "cutoffs": of_all.cutoffs})
    holding = _RANKING_METRICS if recalibrated else _RANKING_METRICS + _PROBABILITY_METRICS
    stale = dict.fromkeys(["approval_rate", "bad_rate", *["risk", "calibration"] * recalibrated])
    earlier = {(each.column, each.value, each.rows): each.metrics or {} for each in card.protected}

    def kept(metrics: Metrics) -> Metrics:
        return {name: value for name, value in metrics.items() if name in holding}

    tested, baseline = card.out_of_time, evidence.baseline
    stale["benchmark"] = tested and _at_a_former_cutoff(tested.benchmark)
    baseline = baseline and baseline.model_copy(update={"metrics": kept(baseline.metrics)})
    groups = (
        each.model_copy(
            update={"metrics": each.metrics or kept(earlier.get((each.column, each.value, each.rows), {}))}
        )
        for each in protected
    )
    return card.model_copy(
        update={
            "evidence": evidence.model_copy(update={"baseline": baseline}),
            "metrics": kept(card.metrics),
            "out_of_time": tested and tested.model_copy(update=stale | {"metrics": kept(tested.metrics)}),
            "protected": tuple(groups),
            "benchmark": _at_a_former_cutoff(card.benchmark),
        }
    )


def _at_a_former_cutoff(benchmark: BenchmarkComparison | None) -> BenchmarkComparison | None:
    """Keep the swap sets, which hold for their approval rate, although that is no longer the version's."""
    if benchmark is None or benchmark.swap_sets is None:
        return benchmark
    return benchmark.model_copy(
        update={"swap_sets": benchmark.swap_sets.model_copy(update={"at_cutoff": False})}
    )


def before_and_after(
    old: ModelCard, new: ModelCard, judged: Judged, applicants: Judged, same_rows: bool
) -> dict[str, PolicyFigures | None]:
    """Measure both policies on the same rows.

    Binned margins give approvals only roughly, so on a version's own rows its card's figures are used.
    """
    before, after = (_what_it_does(each.policy, judged, applicants) for each in (old, new))
    if before and same_rows:
        before = before.model_copy(update=old.evidence.approvals())
    return {"before": before, "after": after and after.model_copy(update=new.evidence.approvals())}


def _what_it_does(policy: Policy, judged: Judged, applicants: Judged) -> PolicyFigures | None:
    """Measure the risk that a policy states for the judged rows, and how many applicants it approves."""
    if judged.classes != 2 or (risk := stated_rate(decided_by(policy, judged))) is None:
        return None
    approvals = approvals_in(decided_by(policy, applicants).confusion().tolist())
    return PolicyFigures(stated=risk.stated, observed=risk.observed, **approvals)


def decided_by(policy: Policy, judged: Judged) -> Judged:
    return replace(judged, probabilities=policy.apply(judged.margins).probabilities, cutoff=policy.cutoff)


def list_changes(old: Policy, new: Policy) -> list[str]:
    changes = {
        "the calibration": old.calibration != new.calibration,
        f"the cut-off, from {old.cutoff:.4g} to {new.cutoff:.4g}": old.cutoff != new.cutoff,
        "the points": old.points != new.points,
        "the grades": old.grades != new.grades,
        "the reason codes": old.reason_codes != new.reason_codes,
    }
    return [change for change, made in changes.items() if made]
