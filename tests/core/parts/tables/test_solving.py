"""The solver against general optimisers, on the same problem spelled out as a matrix."""

from functools import reduce

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize
from scipy.special import expit

from svmq.core.data.table import Numbers
from svmq.core.parts.tables import curvature, responses, solving
from tests.core.parts.tables.cases import applicants, fitted

DIRECTIONS = {"debt": 1, "age": -1}


def spelled_out(problem):
    """The objective, over coefficients scaled by their priors, with their maps to margins and to bins."""
    space, rows = problem.draft.space, problem.sample  # The sample of so few rows is all of them.
    vectors, roots = (
        [basis.vectors for basis in space.bases],
        np.sqrt(problem.priors),
    )
    to_tables = np.zeros((space.scheme.starts[-1], len(roots)))
    design = np.zeros((len(rows), len(roots)))
    for table, term in enumerate(space.scheme.terms):
        block, its = (
            reduce(np.kron, [vectors[axis] for axis in term], np.ones((1, 1))),
            slice(*space.starts[table : table + 2]),
        )
        to_tables[slice(*space.scheme.starts[table : table + 2]), its] = block
        design[:, its] = block[
            np.ravel_multi_index(rows.codes[list(term)], space.scheme.shape(table)) if term else 0
        ]
    design *= roots

    def objective(point):
        agreements = rows.targets * (design @ point[: len(roots)] + rows.offset)
        short = np.maximum(0, 1 - agreements / 2)
        logistic = np.logaddexp(0, -agreements), expit(-agreements)
        losses, pulls = (short**2 / 2, short / 2) if rows.loss.squared else logistic
        coefs = point[: len(roots)]
        gradient = coefs - (rows.weights * rows.targets * pulls) @ design
        return rows.weights @ losses + coefs @ coefs / 2, np.pad(gradient, (0, len(point) - len(roots)))

    return objective, design, to_tables * roots


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_it_finds_the_optimum_that_a_general_optimiser_finds(loss):
    table, positive = applicants(2500)
    weights = np.random.default_rng(0).uniform(0.5, 3, len(positive))
    predictor, fit = fitted(table, positive, weights=weights, loss=loss, tol=1e-10, bins=10)
    objective, design, _ = spelled_out(fit.problem)

    best = minimize(
        objective,
        np.zeros(design.shape[1]),
        jac=True,
        method="L-BFGS-B",
        options={"ftol": 1e-15, "gtol": 1e-7},
    )

    certificate = fit.certificate("bad")
    assert {len(term) for term in predictor.tables[0].scheme.terms} == {1, 2, 3}
    assert certificate.converged
    assert certificate.primal_objective == pytest.approx(best.fun, rel=1e-9)
    assert np.ptp(predictor.margins(table)[:, 0] - design @ best.x) < 1e-3


def test_a_loose_certificate_still_brackets_the_optimum():
    table, positive = applicants(1500)

    loose, tight = (fitted(table, positive, tol=tol)[1].certificate("bad") for tol in (0.05, 1e-11))

    assert loose.objective < tight.objective <= tight.primal_objective < loose.primal_objective


def test_with_monotonic_constraints_it_finds_the_constrained_optimum():
    table, positive = applicants(1200)
    table = {name: table[name] for name in ("debt", "income", "age")}
    _, free = fitted(table, positive, bins=6, interactions=2)
    _, fit = fitted(table, positive, DIRECTIONS, bins=6, interactions=2, tol=1e-5)
    (objective, design, to_tables), steps = spelled_out(fit.problem), fit.problem.steps
    # One more variable for each table at each edge, which none of its steps there may be below.
    runs = np.eye(len(steps.firsts))[np.searchsorted(steps.firsts, np.arange(len(steps.highs)), "right") - 1]
    above_floors = np.hstack([to_tables[steps.highs] - to_tables[steps.lows], -runs])
    floors_sum = np.pad(np.eye(steps.edges.max() + 1)[steps.edges].T, [(0, 0), (design.shape[1], 0)])
    limits = LinearConstraint(np.vstack([above_floors, floors_sum]), 0, np.inf)

    best = minimize(
        objective,
        np.zeros(above_floors.shape[1]),
        jac=True,
        method="SLSQP",
        constraints=limits,
        options={"ftol": 1e-10, "maxiter": 500},
    )

    certificate = fit.certificate("bad")
    assert best.success
    assert certificate.converged
    assert certificate.objective - 1e-6 <= best.fun <= certificate.primal_objective + 1e-6
    assert best.fun > free.certificate("bad").primal_objective + 5


def test_a_samples_hessian_leads_to_the_same_optimum_in_fewer_passes(monkeypatch):
    monkeypatch.setattr(responses, "SAMPLED_ROWS", 5000)
    monkeypatch.setattr(curvature, "LARGEST_BLOCK", 4)
    table, positive = applicants(100_000)
    table["twin"] = Numbers(table["debt"].values + 0.1 * table["noise"].values)

    newton = fitted(table, positive, tol=1e-8)[1].certificate("bad")
    monkeypatch.setattr(solving, "FEWEST_INNER_STEPS", 1000)
    plain = fitted(table, positive, tol=1e-8)[1].certificate("bad")

    assert newton.converged
    assert newton.primal_objective == pytest.approx(plain.primal_objective, rel=1e-8)
    assert newton.iterations < plain.iterations / 2
