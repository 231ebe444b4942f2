"""A back-test's statistical tests, and the findings and verdict that follow from them.

The tests are those of the ECB's validation reporting instructions (2019): the Jeffreys test of calibration,
and a test of whether the AUC has fallen since training.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from svmq.core.evidence.metrics import FEWEST_TELLING_ROWS, Judged
from svmq.core.evidence.stated import MATERIAL_RATE_SHARE
from svmq.core.specs.results import Finding, Period, Tested, TestedGrade, TestedVersion

# The significance level. A test fails only if p is below it and the difference is also material.
LEVEL = 0.01
MATERIAL_AUC = 0.02


def jeffreys_p(stated: float, defaults: int, rows: int) -> float:
    """Return the posterior probability that the true default rate is below the stated one."""
    from scipy.special import betainc

    return float(betainc(defaults + 0.5, rows - defaults + 0.5, stated))


def decay_p(at_training: float, now: float, deviation: float) -> float:
    """Return the one-sided p-value of a fall in AUC, given the standard error of the AUC now."""
    return 1 - NormalDist().cdf((at_training - now) / deviation) if deviation else float(now >= at_training)


def check_rate(judged: Judged) -> Tested:
    """Compare the mean stated probability with the observed default rate."""
    assert judged.probabilities is not None
    rows, defaults, stated = (
        len(judged.truth),
        int(judged.truth.sum()),
        float(judged.probabilities[:, 1].mean()),
    )
    return Tested(
        rows=rows, stated=stated, observed=defaults / rows, jeffreys_p=jeffreys_p(stated, defaults, rows)
    )


def check_version(judged: Judged, version: int, at_training: float | None) -> dict[str, Any]:
    """Test one version's calibration and ranking, and return the fields of a TestedVersion."""
    auc, auc_p = judged.auc.value if judged.telling_rows else None, None
    if auc is not None and at_training is not None and judged.telling_rows > 1:
        sizes = np.bincount(judged.truth)[judged.truth]
        # This is DeLong's standard error, with n - 1 as the divisor of each class's variance.
        auc_p = decay_p(at_training, auc, math.sqrt(judged.auc.influence**2 @ (sizes / (sizes - 1))))
    ranking = {"auc": auc, "auc_at_training": at_training, "auc_p": auc_p}
    return dict(check_rate(judged)) | {"version": version, "approval_rate": judged.approval_rate()} | ranking


def is_understated(tested: Tested, tests: int = 1) -> bool:
    """Return whether defaults significantly and materially exceed what was stated.

    The significance level is divided by the number of `tests` (Bonferroni).
    """
    return tested.jeffreys_p < LEVEL / tests and tested.observed > (1 + MATERIAL_RATE_SHARE) * tested.stated


def is_overstated(tested: Tested, tests: int = 1) -> bool:
    return (
        1 - tested.jeffreys_p < LEVEL / tests and tested.observed < (1 - MATERIAL_RATE_SHARE) * tested.stated
    )


def has_decayed(tested: TestedVersion, tests: int = 1) -> bool:
    if tested.auc is None or tested.auc_at_training is None or tested.auc_p is None:
        return False
    return tested.auc_p < LEVEL / tests and tested.auc < tested.auc_at_training - MATERIAL_AUC


def list_findings(
    versions: Sequence[TestedVersion], periods: Sequence[Period], grades: Sequence[TestedGrade]
) -> list[Finding]:
    """List the findings on each version, latest first, and then on the periods and grades that fail."""
    found = [finding for tested in reversed(versions) for finding in _of_version(tested)]
    failures = (
        {
            "Risk was understated in": [
                _name(each) for each in periods if is_understated(each, len(periods))
            ],
            "The ranking was weaker than at training in": [
                _name(each) for each in periods if has_decayed(each, len(periods))
            ],
        }
        if len(periods) > len(versions)
        else {}
    )
    failures["Risk was understated in grade"] = [
        each.grade for each in grades if is_understated(each, len(grades))
    ]
    detail = "That is more than chance would give among so many tests."
    return found + [
        Finding("doubt", f"{words} {', '.join(names)}.", detail) for words, names in failures.items() if names
    ]


def reach_verdict(last: TestedVersion, findings: Sequence[Finding]) -> str:
    if last.observed == 1:
        return (
            f"Every outcome of version {last.version} is bad, so it cannot be judged: list the good ones too."
        )
    if has_decayed(last):
        level = ", and it understates risk" if is_understated(last) else ""
        return f"Version {last.version} ranks worse than it did at training{level}: retrain it."
    remedy = "recalibrate it with `svmq models adjust --calibrate-on`"
    if is_understated(last):
        return f"Version {last.version} understates risk: {remedy}."
    if is_overstated(last):
        return f"Version {last.version} overstates risk: if these loans have had time to go bad, {remedy}."
    if round(min(last.observed, 1 - last.observed) * last.rows) < FEWEST_TELLING_ROWS:
        return f"Version {last.version} has too few outcomes of one kind to be judged yet."
    others = any(finding.tone in ("doubt", "bad") for finding in findings)
    return f"Version {last.version} passes both tests{', but see the other findings' if others else ''}."


def _of_version(tested: TestedVersion) -> Iterator[Finding]:
    who = f"Version {tested.version}"
    tail = f"1 - p is {1 - tested.jeffreys_p:.3g}" if is_overstated(tested) else f"p {tested.jeffreys_p:.3g}"
    detail = (
        f"It stated {tested.stated:.2%} for {tested.rows:,} outcomes, and {tested.observed:.2%} went bad "
        f"(Jeffreys {tail})."
    )
    if is_understated(tested):
        yield Finding("bad", f"{who} understated the risk.", detail)
    elif is_overstated(tested):
        yield Finding("doubt", f"{who} overstated the risk.", detail)
    else:
        yield Finding("good", f"{who} is not shown to have misstated the risk.", detail)
    if tested.auc is not None and tested.auc_p is not None:
        detail = f"Its AUC is {tested.auc:.4f}, against {tested.auc_at_training:.4f} at training "
        detail += f"(p {tested.auc_p:.3g})."
        if tested.thinned:
            detail += " Few refused rows have outcomes, so as few of training's were counted."
        if has_decayed(tested):
            yield Finding("bad", f"{who} ranks worse than it did.", detail)
        else:
            yield Finding("good", f"{who} is not shown to rank worse than it did.", detail)


def _name(period: Period) -> str:
    return f"{period.period} (version {period.version})"
