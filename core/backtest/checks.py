"""A back-test's statistical tests, and when each counts as failed.

The tests are those of the ECB's validation reporting instructions (2019): the Jeffreys test of a
probability, the paired t-test of an amount, and a test of whether the AUC has fallen since training. A
regression's RMSE is tested as the AUC is.
"""

import math
from statistics import NormalDist

from svmq.core.arrays import Floats
from svmq.core.evidence.stated import MATERIAL_RATE_SHARE
from svmq.core.specs.results import Tested, TestedVersion

# The significance level. A test fails only if p is below it and the difference is also material.
LEVEL = 0.01
MATERIAL_AUC = 0.02
MATERIAL_RMSE_SHARE = 0.1


def jeffreys_p(stated: float, defaults: int, rows: int) -> float:
    """Return the posterior probability that the true default rate is below the stated one."""
    from scipy.special import betainc

    return float(betainc(defaults + 0.5, rows - defaults + 0.5, stated))


def paired_p(misses: Floats) -> float:
    """Return the one-sided p-value of a t-test that the mean miss, observed less predicted, is above 0."""
    from scipy.special import stdtr

    mean, error = float(misses.mean()), float(misses.std(ddof=1)) / math.sqrt(len(misses))
    return float(stdtr(len(misses) - 1, -mean / error)) if error else float(mean <= 0)


def decay_p(at_training: float, now: float, deviation: float) -> float:
    """Return the one-sided p-value of a fall in a figure, given the standard error of that fall."""
    return 1 - NormalDist().cdf((at_training - now) / deviation) if deviation else float(now >= at_training)


def is_understated(tested: Tested, tests: int = 1) -> bool:
    """Return whether the outcomes significantly and materially exceed what was stated.

    The significance level is divided by the number of `tests` (Bonferroni).
    """
    p = tested.level_p
    return p is not None and p < LEVEL / tests and tested.observed - tested.stated > _material_gap(tested)


def is_overstated(tested: Tested, tests: int = 1) -> bool:
    p = tested.level_p
    return p is not None and 1 - p < LEVEL / tests and tested.stated - tested.observed > _material_gap(tested)


def _material_gap(tested: Tested) -> float:
    """A number that can be negative may have a mean near 0, and its MAE then gives the scale."""
    return MATERIAL_RATE_SHARE * max(abs(tested.stated), (tested.metrics or {}).get("mae", 0))


def has_decayed(tested: TestedVersion, tests: int = 1) -> bool:
    if tested.metrics and tested.rmse_at_training is not None and tested.rmse_p is not None:
        material = (1 + MATERIAL_RMSE_SHARE) * tested.rmse_at_training
        return tested.rmse_p < LEVEL / tests and tested.metrics["rmse"] > material
    if tested.auc is None or tested.auc_at_training is None or tested.auc_p is None:
        return False
    return tested.auc_p < LEVEL / tests and tested.auc < tested.auc_at_training - MATERIAL_AUC
