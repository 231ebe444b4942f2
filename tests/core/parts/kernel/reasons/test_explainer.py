import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from svmq.core.data.table import Numbers, SparseRows
from svmq.core.errors import InputError
from svmq.core.parts.kernel.kernels import BUILT_IN, Kernel
from tests.core.parts.kernel.reasons.cases import Case, kernel_matrix, mixed_table, normal_table, sparse_table

EVERY_KERNEL = pytest.mark.parametrize("name", BUILT_IN)


def wide_table(rng, rows, width, per_row=20):
    indices = np.sort([rng.choice(width, per_row, replace=False) for _ in range(rows)]).astype(np.int32)
    return {"x": SparseRows(np.arange(rows + 1) * per_row, indices.ravel(), rng.random(indices.size), width)}


def strongest(contributions, signs, count):
    pushes = contributions * signs[:, None]
    order = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
    real = np.take_along_axis(pushes, order, 1) > 5e-7
    return np.where(real, order, -1), np.where(real, np.take_along_axis(contributions, order, 1), np.nan)


@EVERY_KERNEL
def test_a_row_has_the_same_bits_in_any_batch_and_on_any_number_of_threads(name):
    rng = np.random.default_rng(1)
    case = Case.of(rng, mixed_table(rng, 3000) | normal_table(rng, 3000, 10), Kernel(name, 0.1), outputs=2)
    encoded = case.encoder.encode(mixed_table(rng, 90, new=True) | normal_table(rng, 90, 10))
    outputs, shuffled = rng.integers(0, 2, 90), rng.permutation(90)
    together = case.explainer().contributions(encoded, outputs)

    explainer = case.explainer()
    for rows, threads in [(shuffled[:1], 1), (shuffled[1:8], 2), (shuffled, 3)]:
        found = explainer.contributions(encoded.take(rows), outputs[rows], threads)
        assert found.tobytes() == together[rows].tobytes()


@EVERY_KERNEL
@pytest.mark.parametrize("make", [mixed_table, sparse_table])
def test_top_lists_only_columns_that_push_that_way_strongest_first(name, make):
    rng = np.random.default_rng(2)
    case = Case.of(rng, make(rng, 60), Kernel(name, 0.3), outputs=3)
    explainer, encoded = case.explainer(), case.encoder.encode(make(rng, 30))
    outputs, signs = rng.integers(0, 3, 30), rng.choice([-1, 1], 30)

    positions, values = explainer.top(encoded, outputs, signs, count=3)

    np.testing.assert_equal(
        (positions, values), strongest(explainer.contributions(encoded, outputs), signs, 3)
    )
    assert (positions == -1).any()
    assert (positions[:, 2] >= 0).any()


@EVERY_KERNEL
def test_a_constant_column_is_never_a_reason_and_spare_places_stay_empty(name):
    rng = np.random.default_rng(3)
    case = Case.of(rng, normal_table(rng, 40, 1) | {"same": Numbers(np.full(40, 3.0))}, Kernel(name, 0.3))

    positions, values = case.explainer().top(case.training, np.zeros(40, int), np.ones(40))

    assert set(positions[:, 0]) == {-1, 0}
    assert (positions[:, 1:] == -1).all()
    np.testing.assert_array_equal(np.isnan(values), positions < 0)


@EVERY_KERNEL
def test_no_rows_give_no_reasons(name):
    rng, none = np.random.default_rng(4), np.empty(0, int)
    case = Case.of(rng, mixed_table(rng, 30), Kernel(name))

    assert case.explainer().contributions(case.training.take(none), none).shape == (0, 5)
    assert case.explainer().top(case.training.take(none), none, none, count=2)[0].shape == (0, 2)


@EVERY_KERNEL
def test_a_machine_with_no_support_vectors_gives_no_reasons(name):
    rng = np.random.default_rng(4)
    case = Case.of(rng, mixed_table(rng, 30), Kernel(name), size=0)

    positions, _ = case.explainer().top(case.training, np.zeros(30, int), np.ones(30))

    assert (positions == -1).all()
    np.testing.assert_array_equal(case.explainer().base_values, case.expansion.biases)


@EVERY_KERNEL
def test_a_row_that_overflows_spoils_no_other(name):
    rng = np.random.default_rng(5)
    case = Case.of(rng, normal_table(rng, 40, 3), Kernel(name, 0.3))
    numbers = case.training.numbers.copy()
    numbers[:3, 0] = np.inf, np.nan, -1e308
    arguments = (np.zeros(40, int), np.ones(40))

    _, values = case.explainer().top(replace(case.training, numbers=numbers), *arguments)

    assert not np.isinf(values).any()
    np.testing.assert_array_equal(values[3:], case.explainer().top(case.training, *arguments)[1][3:])


def test_columns_are_named_as_the_user_knows_them():
    rng = np.random.default_rng(6)

    def names(table, kernel, scale):
        return Case.of(rng, table, Kernel(kernel), scale=scale).explainer().columns

    assert names(mixed_table(rng, 30), "rbf", "rank") == ("income", "region", "debt", "age", "owner")
    assert names(sparse_table(rng, 30, 3), "rbf", "rank") == ("0", "1", "2")
    assert names(sparse_table(rng, 30, 3), "linear", "none") == ("0", "1", "2")
    assert names(sparse_table(rng, 30, 3), "rbf", "none") == ("0", "1", "2", "3+")


def test_top_of_a_wide_linear_model_counts_absent_features_without_spelling_out_every_row():
    rng = np.random.default_rng(7)
    case = Case.of(rng, wide_table(rng, 300, 20_000), Kernel("linear"), outputs=2)
    explainer, encoded = case.explainer(), case.encoder.encode(wide_table(rng, 1000, 20_000))
    outputs, signs = rng.integers(0, 2, 1000), rng.choice([-1, 1], 1000)

    tracemalloc.start()
    positions, values = explainer.top(encoded, outputs, signs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 1000 * 20_000 * 8 / 20
    first = encoded.take(np.arange(40))
    expected = strongest(explainer.contributions(first, outputs[:40]), signs[:40], 5)
    np.testing.assert_equal((positions[:40], values[:40]), expected)
    present = np.take_along_axis(first.to_dense(), positions[:40], 1) != 0
    assert 0 < present.mean() < 1


@pytest.mark.parametrize(
    ("name", "rows", "width", "limit"),
    [
        ("rbf", 30, 2_001, "2,001 columns, and the limit is 2,000"),
        ("poly", 12_000, 2_000, "support vectors x columns, and the limit is 15,000,000"),
        ("linear", 30, 5_000_001, "weights, and the limit is 5,000,000"),
    ],
)
def test_a_model_too_large_for_reasons_is_refused_with_the_limit(name, rows, width, limit):
    rng = np.random.default_rng(8)
    case = Case.of(
        rng,
        wide_table(rng, rows, width, per_row=1),
        Kernel(name),
        scale="none" if name == "linear" else "rank",
    )

    with pytest.raises(InputError, match=limit):
        case.explainer()


@pytest.mark.parametrize(
    "kernel", [Kernel("poly", 0.2, 3, 1.0), Kernel("sigmoid", 0.1)], ids=lambda k: k.name
)
@pytest.mark.parametrize("make", [mixed_table, sparse_table])
def test_an_estimate_is_marked_is_near_enumeration_and_sums_to_the_margin(kernel, make):
    rng = np.random.default_rng(9)
    case = Case.of(rng, make(rng, 60), kernel, outputs=2)
    explainer, encoded, outputs = case.explainer(), case.encoder.encode(make(rng, 10)), np.arange(10) % 2

    found = explainer.contributions(encoded, outputs)

    expected = case.by_enumeration(encoded, outputs, explainer.columns)
    assert not explainer.exact
    assert np.linalg.norm(found - expected) < 0.15 * np.linalg.norm(expected)
    margins = case.expansion.margins(encoded)[np.arange(10), outputs]
    np.testing.assert_allclose(found.sum(axis=1) + explainer.base_values[outputs], margins, atol=1e-9)


def test_the_seed_decides_an_estimate():
    rng = np.random.default_rng(10)
    case = Case.of(rng, mixed_table(rng, 40), Kernel("poly", 0.2))

    first, again, other = (
        case.explainer(s).contributions(case.training, np.zeros(40, int)) for s in (1, 1, 2)
    )

    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_plug_in_is_estimated_near_the_exact_values_of_the_same_kernel():
    class Bell(Kernel):
        def load_plug_in(self):
            return lambda left, right: kernel_matrix(Kernel("rbf", self.gamma), left, right)

    rng = np.random.default_rng(11)
    case = Case.of(rng, mixed_table(rng, 60), Kernel("rbf", 0.1))
    plugged = replace(case, expansion=replace(case.expansion, kernel=Bell("bell", 0.1))).explainer()
    encoded, outputs = case.encoder.encode(mixed_table(rng, 4, new=True)), np.zeros(4, int)

    found = plugged.contributions(encoded, outputs)

    exact = case.explainer().contributions(encoded, outputs)
    assert not plugged.exact
    assert np.linalg.norm(found - exact) < 0.15 * np.linalg.norm(exact)


def test_importing_reasons_does_not_load_numba():
    code = "import sys, svmq.core.parts.kernel.reasons.explainer; sys.exit('numba' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
