import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, xlogy

from svmq.core.compute.threads import Crew
from svmq.core.data.table import Numbers
from svmq.core.parts.tables import fitted_rows, objective
from svmq.core.parts.tables.binned import BinnedShards, bin_shard
from svmq.core.parts.tables.bins import Binner
from svmq.core.parts.tables.fitted_rows import FittedRows
from svmq.core.parts.tables.fitting import Demands, TableFit
from svmq.core.parts.tables.responses import OneNumber
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.specs.loss import LINKS
from svmq.core.targets.number import Number

ROWS = 1500
X = np.random.default_rng(0).uniform(-1, 1, (3, ROWS))
TABLE = {name: Numbers(values) for name, values in zip("abc", X, strict=True)}
SIGNAL = np.sin(3 * X[0]) + X[0] * X[1]
NOISE = np.random.default_rng(1).normal(size=ROWS)
HALF_DEVIANCES = {
    "squared": lambda m, y: ((m - y) ** 2 / 2, m - y),
    "logistic": lambda m, y: (xlogy(y, y / expit(m)) + xlogy(1 - y, (1 - y) / expit(-m)), expit(m) - y),
    "poisson": lambda m, y: (xlogy(y, y) - y * m - y + np.exp(m), np.exp(m) - y),
}


def fit_number(numbers, loss, *, bins=32, interactions=5, tol=1e-3, threads=1, pausing=False):
    weights, binner = np.ones(ROWS), Binner.fit(TABLE, np.ones(ROWS), {}, bins)
    binned, link = (
        BinnedShards(binner, [bin_shard(binner, TABLE)]),
        Number.of("y", numbers, weights).link(LINKS[loss]),
    )
    demands = Demands(TableSettings(loss=loss, interactions=interactions, task="regression"), {}, tol)
    with Crew(lambda: threads) as crew:
        rows = FittedRows(binned, weights > 0, np.zeros(ROWS, np.int8), weights, np.ones(1), None, crew)
        fit = TableFit(OneNumber(rows, numbers, link), demands)
        while not fit.finished:
            fit.advance(lambda: pausing)
            if pausing:
                fit = TableFit(OneNumber(rows, numbers, link), demands, fit.to_saved())
        return fit, link, link.predictions(fit.tables().margins(binner.bins(TABLE)))


@pytest.mark.parametrize("loss", HALF_DEVIANCES)
def test_the_certificate_brackets_the_optimum_of_an_independent_solver(loss):
    fit, _, _ = fit_number((0.4 + 0.2 * SIGNAL + 0.1 * NOISE).clip(0, 1), loss, bins=6, tol=1e-6)
    problem, certificate = fit.problem, fit.certificate("y")
    space, rows, roots = problem.draft.space, problem.rows, np.sqrt(problem.priors)
    codes, _, targets, weights = rows.block(0)
    design = np.zeros((len(roots), ROWS))
    for feature, coefs in zip(design, np.diag(roots), strict=True):
        space.scheme.add_lookups(codes, space.to_tables(coefs), feature)
    weights = weights / rows.loss.dispersion

    def primal(point):
        losses, slopes = HALF_DEVIANCES[loss](point @ design + rows.offset, targets)
        return weights @ losses + point @ point / 2, design @ (weights * slopes) + point

    best = minimize(primal, np.zeros(len(roots)), jac=True, method="BFGS").fun

    assert certificate.converged
    assert certificate.objective - 1e-6 <= best <= certificate.primal_objective + 1e-6
    assert certificate.primal_objective == pytest.approx(best, rel=2e-6)


@pytest.mark.parametrize("noise", [0.1, 3.0])
def test_the_dispersion_is_the_error_to_expect_on_fresh_targets(noise):
    fit, link, predicted = fit_number(SIGNAL + noise * NOISE, "squared", bins=128)

    expected = np.sqrt(noise**2 + np.mean((predicted - SIGNAL) ** 2))

    assert np.sqrt(fit.problem.rows.loss.dispersion) * link.unit == pytest.approx(expected, rel=0.05)


def test_pure_noise_is_not_learned():
    assert fit_number(NOISE, "squared")[2].std() < 0.1


def test_one_huge_amount_is_spread_over_all_rows_and_the_total_is_kept():
    plain = np.exp(SIGNAL + 0.3 * NOISE)
    huge = plain + 600 * (np.arange(ROWS) == 7)

    before, after = (fit_number(each, "poisson")[2] for each in (plain, huge))

    assert after.sum() == pytest.approx(huge.sum(), rel=0.01)
    assert after[7] / before[7] < 1.5 * huge.sum() / plain.sum()


def test_a_small_group_of_huge_amounts_is_learned_and_not_tempered_away():
    group = X[2] > 0.985
    numbers = np.exp(0.3 * NOISE) * np.where(group, 100, 1)

    predicted = fit_number(numbers, "poisson", bins=128)[2]

    assert predicted[group].mean() > 0.7 * numbers[group].mean()


def test_threads_and_pauses_change_no_bit(monkeypatch):
    monkeypatch.setattr(fitted_rows, "BLOCK_ROWS", 400)
    monkeypatch.setattr(objective, "LOOKUPS_PER_THREAD", 100)
    numbers = np.exp(SIGNAL + NOISE)

    alone, shared = (
        fit_number(numbers, "poisson")[0],
        fit_number(numbers, "poisson", threads=3, pausing=True)[0],
    )

    assert np.array_equal(alone.reached.coefs, shared.reached.coefs)
