"""Limiting the model's complexity, so that priors learned on a sample suit all the training rows.

With more rows, a fixed prior regularises less and the solver needs more passes. A coefficient's *hold* h is
its diagonal entry of the loss's Hessian times its prior variance, so a large h means that the data outweigh
the prior. The coefficient uses h / (1 + h) effective degrees of freedom (`dof`), as in ridge regression.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.parts.tables.curvature import Curvature
from svmq.core.parts.tables.descent import Descent
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.objective import Rows

# The pairs and triples share this budget. A boosted model at its defaults has about as many leaves.
MOST_DEGREES_OF_FREEDOM = 3_000
# A table is dropped if it has too few degrees of freedom to be worth its lookups. The threshold rises toward
# this number as the weights are lowered further.
LEAST_DEGREES_PER_TABLE = 15
# Capping the hold here shrinks a coefficient by a third of a percent, which costs no accuracy and tightens
# the duality gap.
FIRMEST_HOLD = 300
_SETTLING_STEPS = 6


def limit_degrees_of_freedom(draft: Draft, sample: Rows) -> Draft:
    """Lower the weights of all pairs and triples by one factor until they are within the budget.

    The sample is weighted to stand for all the rows, and its codes are its columns' bins.
    """
    space, joint = draft.space, np.array([len(term) > 1 for term in draft.terms])
    rows = sample.on_axes_of(space.scheme)
    of_joint = np.repeat(joint, np.diff(space.starts))
    holds = _curvatures(draft, rows) * draft.priors(draft.weights) * of_joint
    if (factor := _affordable_factor(holds)) == 1:
        return draft
    dof = np.add.reduceat(factor * holds / (1 + factor * holds), space.starts[:-1])
    kept = ~joint | (dof >= LEAST_DEGREES_PER_TABLE * (1 - factor))
    factor = _affordable_factor(holds[np.repeat(kept, np.diff(space.starts))])
    weights = np.where(joint[:, None], factor * draft.weights, draft.weights)
    coefs = draft.coefs * np.where(of_joint, factor * (1 + holds) / (1 + factor * holds), 1)
    draft = replace(draft, weights=weights, coefs=coefs).with_only(kept)
    descent, priors = Descent(partial(rows.measure, draft.space), draft.coefs), bound_priors(draft, rows)
    curvature = Curvature.at(draft.space, rows, rows.derivatives(draft.space, draft.coefs)[1], priors)
    descent.set_prior(priors, curvature.inverse(priors))
    for _ in range(_SETTLING_STEPS):
        descent.step()
    return replace(draft, coefs=descent.coefs)


def bound_priors(draft: Draft, sample: Rows) -> Floats:
    """Return each coefficient's prior variance, capped by FIRMEST_HOLD.

    The sample's codes must be those of the draft's axes.
    """
    return np.minimum(draft.priors(draft.weights), FIRMEST_HOLD / (_curvatures(draft, sample) + 1e-30))


def _affordable_factor(holds: Floats) -> float:
    factor = 1.0
    while (factor * holds / (1 + factor * holds)).sum() > MOST_DEGREES_OF_FREEDOM:
        factor *= 0.9
    return factor


def _curvatures(draft: Draft, rows: Rows) -> Floats:
    return rows.correlate(draft.space, rows.derivatives(draft.space, draft.coefs)[1], squared=True)
