"""Fitting a kernel that was learned on a sample to the number of rows that it will be solved on.

Left alone, a prior holds its coefficient ever more loosely as the rows grow, and the solver needs ever more
passes. A coefficient's *hold* is its curvature from the rows times its prior variance.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from svmq.core.additive.curvature import Curvature
from svmq.core.additive.descent import Descent
from svmq.core.additive.draft import Draft
from svmq.core.additive.objective import Rows
from svmq.core.arrays import Floats

# Of the pairs and triples together. A boosted model at its defaults has about as many leaves.
MOST_FREEDOM = 3_000
LEAST_FREEDOM_OF_A_TABLE = 4
# This shrinks a coefficient by a thousandth, which changes no prediction and tightens the certificate.
FIRMEST_HOLD = 1_000
_SETTLING_STEPS = 6


def limit_freedom(draft: Draft, sample: Rows) -> Draft:
    """With the weights of its pairs and triples lowered alike, if they must be.

    The sample stands for all the rows, and its codes are its columns' cells.
    """
    space, joint = draft.space, np.array([len(term) > 1 for term in draft.terms])
    rows = replace(sample, codes=space.scheme.codes(sample.codes))
    of_joint = np.repeat(joint, np.diff(space.starts))
    holds, factor = _curvatures(draft, rows) * draft.priors(draft.weights) * of_joint, 1.0
    while (freedom := factor * holds / (1 + factor * holds)).sum() > MOST_FREEDOM:
        factor *= 0.9
    if factor == 1:
        return draft
    weights = np.where(joint[:, None], factor * draft.weights, draft.weights)
    coefs = draft.coefs * np.where(of_joint, factor * (1 + holds) / (1 + factor * holds), 1)
    kept = ~joint | (np.add.reduceat(freedom, space.starts[:-1]) >= LEAST_FREEDOM_OF_A_TABLE)
    draft = replace(draft, weights=weights, coefs=coefs).with_only(kept)
    descent, priors = Descent(partial(rows.measure, draft.space), draft.coefs), bound_priors(draft, rows)
    descent.set_prior(priors, Curvature.at(draft.space, rows, draft.coefs, priors).inverse(priors))
    for _ in range(_SETTLING_STEPS):
        descent.step()
    return replace(draft, coefs=descent.coefs)


def bound_priors(draft: Draft, sample: Rows) -> Floats:
    """Each coefficient's prior variance. The sample's codes are the draft's."""
    return np.minimum(draft.priors(draft.weights), FIRMEST_HOLD / (_curvatures(draft, sample) + 1e-30))


def _curvatures(draft: Draft, rows: Rows) -> Floats:
    return draft.space.correlate(rows.codes, rows.derivatives(draft.space, draft.coefs)[1], squared=True)
