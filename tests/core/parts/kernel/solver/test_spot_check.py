import numpy as np
import pytest

from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.solver.solver import Solver

ROWS, GAMMA = 1500, 0.2


def true_gap(points, signs, bound, coefs):
    """Compute the KKT gap of the hinge's dual from the whole kernel matrix, in float64."""
    distances = np.square(points[:, None] - points).sum(axis=2)
    gradient = signs - np.exp(-GAMMA * distances) @ coefs
    upper = np.where(signs > 0, bound, 0)
    return gradient[coefs < upper].max() - gradient[coefs > upper - bound].min()


@pytest.mark.parametrize(("tol", "sample_is_enough"), [(1e-3, True), (1e-8, False)])
def test_a_sample_is_checked_only_where_rounding_is_far_below_the_tolerance(tol, sample_is_enough):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(ROWS, 4))
    signs = np.sign(points[:, 0] * points[:, 1] + rng.normal(size=ROWS))
    solver = Solver(Encoded.from_dense(points), Kernel("rbf", GAMMA), cache_mb=50, spot_check=True)
    solution = None

    for bound in (1.0, 4.0):
        solution = solver.solve(signs, np.full(ROWS, bound), tol=tol, start=solution)

        checked = np.count_nonzero(~np.isnan(solution.sums[1]))
        assert (checked < solution.certificate.support_vectors) == sample_is_enough
        assert solution.certificate.converged
        assert true_gap(points, signs, bound, solution.coefs) < tol * (1.5 if sample_is_enough else 1.001)
