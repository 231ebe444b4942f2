from dataclasses import replace

import numpy as np
import pytest

from svmq.core.data.encoded import Encoded
from svmq.core.data.table import Numbers
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.reasons.quadrature import Rules
from tests.core.parts.kernel.reasons.cases import Case, mixed_table, normal_table, sparse_table

EXACT = pytest.mark.parametrize("name", ["linear", "rbf", "laplacian"])


def assert_matches_enumeration(case, table, outputs=None, within=1e-5):
    encoded, explainer = case.encoder.encode(table), case.explainer()
    outputs = np.zeros(len(encoded), int) if outputs is None else outputs

    found = explainer.contributions(encoded, outputs)

    expected = case.by_enumeration(encoded, outputs, explainer.columns)
    assert explainer.exact
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=within)
    margins = case.expansion.margins(encoded)[np.arange(len(encoded)), outputs]
    np.testing.assert_allclose(found.sum(axis=1) + explainer.base_values[outputs], margins, atol=1e-4)


@EXACT
@pytest.mark.parametrize("scale", ["rank", "standard", "none"])
def test_weighted_numbers_gaps_and_unseen_categories_match_enumeration(name, scale):
    rng = np.random.default_rng(1)
    case = Case.of(rng, mixed_table(rng, 60), Kernel(name, 0.3), scale=scale)

    assert_matches_enumeration(case, mixed_table(rng, 12, new=True))


@EXACT
def test_each_row_is_explained_for_its_own_class(name):
    rng = np.random.default_rng(2)
    case = Case.of(rng, mixed_table(rng, 60), Kernel(name, 0.3), outputs=4)

    assert_matches_enumeration(case, mixed_table(rng, 8, new=True), np.arange(8) * 3 % 4)


@EXACT
@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize("width", [3, 5, 8])
def test_sparse_rows_of_any_width_match_enumeration(name, scale, width):
    rng = np.random.default_rng(3)
    case = Case.of(rng, sparse_table(rng, 50), Kernel(name, 0.2), scale=scale)
    table = sparse_table(rng, 4, width, share=0.7)
    table["x"] = replace(table["x"], width=max(width, 5))

    assert_matches_enumeration(case, table)


@EXACT
def test_named_columns_beside_a_sparse_block_match_enumeration(name):
    rng = np.random.default_rng(4)

    def table(rows):
        named = mixed_table(rng, rows)
        return {"debt": named["debt"], **sparse_table(rng, rows, 3), "owner": named["owner"]}

    assert_matches_enumeration(Case.of(rng, table(50), Kernel(name, 0.2)), table(4))


@EXACT
def test_rows_of_unit_length_are_explained_by_their_scaled_values(name):
    rng = np.random.default_rng(5)
    case = Case.of(rng, mixed_table(rng, 9), Kernel(name, 1.0), scale="unit")
    assert case.encoder.features[2].flags_missing

    assert_matches_enumeration(case, mixed_table(rng, 3, new=True))


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
@pytest.mark.parametrize("gamma", [0.3, 500.0])
def test_factors_that_underflow_do_no_harm(name, gamma):
    rng = np.random.default_rng(6)
    case = Case.of(rng, mixed_table(rng, 60), Kernel(name, gamma))
    table = mixed_table(rng, 5)
    table["income"] = Numbers(np.array([1e3, -1e30, 1e300, 2.5, 1e6]))
    table["age"] = Numbers(np.array([2, 3, -1e300, 2, 1e6]))

    assert_matches_enumeration(case, table)


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
def test_huge_coefficients_lose_no_accuracy(name):
    rng = np.random.default_rng(7)
    case = Case.of(rng, mixed_table(rng, 60), Kernel(name, 0.05), size=1e5)

    assert_matches_enumeration(case, mixed_table(rng, 4, new=True))


@EXACT
def test_a_large_offset_loses_no_accuracy(name):
    rng = np.random.default_rng(8)

    def table(rows, new):
        columns = mixed_table(rng, rows, new=new)
        return columns | {"income": Numbers(columns["income"].values + 1e6)}

    assert_matches_enumeration(
        Case.of(rng, table(60, False), Kernel(name, 0.3), scale="none"), table(4, True)
    )


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
@pytest.mark.parametrize("gamma", [0.003, 0.03, 0.2])
def test_short_quadrature_rules_agree_with_the_exact_one_on_many_columns(name, gamma):
    rng = np.random.default_rng(9)
    case = Case.of(rng, normal_table(rng, 300, 40), Kernel(name, gamma), vectors=100)
    rows = case.training.numbers[:4] + rng.normal(size=(4, 40)) * [[0], [0.2], [1], [3]]

    found = case.explainer().contributions(Encoded.from_dense(rows), np.zeros(4, int))

    def factors(values):
        distances = np.abs(values[:, None] - case.expansion.support.numbers)
        return np.exp(-gamma * distances ** (2 if name == "rbf" else 1))

    own, mean = factors(rows), np.average(factors(case.training.numbers), axis=0, weights=case.weights)
    expected = np.zeros(rows.shape)
    for node, weight in zip(*np.polynomial.legendre.leggauss(20), strict=True):
        mixed = mean + (node + 1) / 2 * (own - mean)
        integrands = (own - mean) * mixed.prod(axis=2, keepdims=True) / mixed
        expected += weight / 2 * case.expansion.coefs[:, 0] @ integrands
    assert np.abs(expected).max() > 1e-3
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-6)


@pytest.mark.parametrize("spread_over", [9, 40])
@pytest.mark.parametrize("rising", [False, True])
def test_each_rule_meets_its_tolerance_at_the_end_of_its_reach(spread_over, rising):
    rules = Rules.for_columns(40, 1e-9)

    for reach, first, last in zip(rules.reaches[:-1], rules.starts, rules.starts[1:], strict=False):
        gap = min(1, reach / spread_over)
        nodes = 0.5 + np.concatenate([rules.offsets[first:last], -rules.offsets[first:last]])
        factors = 1 - gap * (1 - nodes if rising else nodes)
        found = gap * np.tile(rules.weights[first:last], 2) @ factors ** (spread_over - 1)
        assert abs(found - (1 - (1 - gap) ** spread_over) / spread_over) <= 1e-9


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
def test_thousands_of_coefficients_at_two_bounds_do_not_add_up_their_rounding(name):
    rng = np.random.default_rng(10)
    case = Case.of(rng, mixed_table(rng, 3000), Kernel(name, 0.1))
    coefs = np.where(rng.permutation(3000) < 750, 0.9, -0.3)[:, None]
    case.expansion = Expansion(case.expansion.kernel, case.training, coefs, np.zeros(1))

    assert_matches_enumeration(case, mixed_table(rng, 1, new=True))
