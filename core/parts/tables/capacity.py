"""Fitting a kernel that was learned on a sample to the number of rows that it will be solved on.

Left alone, a prior holds its coefficient ever more loosely as the rows grow, and the solver needs ever more
passes. A coefficient's *hold* is its curvature from the rows times its prior variance.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.parts.tables.curvature import Curvature
from svmq.core.parts.tables.descent import Descent
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.objective import Rows

# Of the pairs and triples together. A boosted model at its defaults has about as many leaves.
MOST_FREEDOM = 3_000
# The further the weights are lowered, the nearer to this must a table's freedom be for it to earn its
# lookups.
LEAST_FREEDOM_OF_A_TABLE = 15
# This shrinks a coefficient by a third of a percent, which costs nothing and tightens the certificate.
FIRMEST_HOLD = 300
_SETTLING_STEPS = 6


def limit_freedom(draft: Draft, sample: Rows) -> Draft:
    """With the weights of its pairs and triples lowered alike, if they must be.

    The sample stands for all the rows, and its codes are its columns' cells.
    """
    space, joint = draft.space, np.array([len(term) > 1 for term in draft.terms])
    rows = replace(sample, codes=space.scheme.codes(sample.codes))
    of_joint = np.repeat(joint, np.diff(space.starts))
    holds = _curvatures(draft, rows) * draft.priors(draft.weights) * of_joint
    if (factor := _affordable_factor(holds)) == 1:
        return draft
    freedom = np.add.reduceat(factor * holds / (1 + factor * holds), space.starts[:-1])
    kept = ~joint | (freedom >= LEAST_FREEDOM_OF_A_TABLE * (1 - factor))
    factor = _affordable_factor(holds[np.repeat(kept, np.diff(space.starts))])
    weights = np.where(joint[:, None], factor * draft.weights, draft.weights)
    coefs = draft.coefs * np.where(of_joint, factor * (1 + holds) / (1 + factor * holds), 1)
    draft = replace(draft, weights=weights, coefs=coefs).with_only(kept)
    descent, priors = Descent(partial(rows.measure, draft.space), draft.coefs), bound_priors(draft, rows)
    descent.set_prior(priors, Curvature.at(draft.space, rows, draft.coefs, priors).inverse(priors))
    for _ in range(_SETTLING_STEPS):
        descent.step()
    return replace(draft, coefs=descent.coefs)


def bound_priors(draft: Draft, sample: Rows) -> Floats:
    """Each coefficient's prior variance. The sample's codes are the draft's."""
    return np.minimum(draft.priors(draft.weights), FIRMEST_HOLD / (_curvatures(draft, sample) + 1e-30))


def _affordable_factor(holds: Floats) -> float:
    factor = 1.0
    while (factor * holds / (1 + factor * holds)).sum() > MOST_FREEDOM:
        factor *= 0.9
    return factor


def _curvatures(draft: Draft, rows: Rows) -> Floats:
    return draft.space.correlate(rows.codes, rows.derivatives(draft.space, draft.coefs)[1], squared=True)
