import json
from dataclasses import replace

import numpy as np
import pytest

from svmq.core.data.features import Encoder
from svmq.core.data.table import Numbers, take_rows
from svmq.core.errors import InputError
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.reasons.background import MAX_ATOMS, Background
from svmq.core.parts.kernel.reasons.explainer import Explainer
from tests.core.parts.kernel.reasons.cases import Case, mixed_table, sparse_rows, sparse_table


def fitted(table, weights, scale="none"):
    encoder = Encoder.fit(table, weights, scale)
    return encoder, Background.fit(encoder, encoder.encode(table), weights)


def test_a_column_with_few_values_is_kept_exactly():
    values = np.random.default_rng(0).normal(size=MAX_ATOMS)

    _, background = fitted({"x": Numbers(np.tile(values, 3))}, np.ones(3 * MAX_ATOMS))

    np.testing.assert_array_equal(background.values, np.sort(values))
    np.testing.assert_allclose(background.shares, 1 / MAX_ATOMS)


def test_a_weight_counts_as_that_many_copies_of_the_row():
    rng = np.random.default_rng(1)
    table, counts = mixed_table(rng, 80, new=True), rng.integers(0, 4, 80)
    encoder, weighted = fitted(table, counts.astype(float))
    copies = encoder.encode(take_rows(table, np.repeat(np.arange(80), counts)))

    repeated = Background.fit(encoder, copies, np.ones(len(copies)))

    for name, array in repeated.to_arrays().items():
        np.testing.assert_allclose(weighted.to_arrays()[name], array, rtol=1e-12)


@pytest.mark.parametrize("name", ["linear", "rbf", "laplacian"])
@pytest.mark.parametrize("scale", ["standard", "rank"])
def test_summarising_crowded_columns_hardly_moves_the_shapley_values(name, scale):
    rng, rows = np.random.default_rng(2), 20_000
    table = {
        "bell": Numbers(rng.normal(size=rows)),
        "long tail": Numbers(rng.lognormal(0, 2, rows)),
        "mostly zeros": Numbers(rng.exponential(size=rows) * (rng.random(rows) < 0.2)),
    }
    case = Case.of(rng, table, Kernel(name, 0.3), scale=scale, vectors=200, size=5)
    shares = np.tile(case.weights / case.weights.sum(), 3)
    every_row = Background(np.repeat([0, 1, 2], rows), case.training.numbers.T.ravel(), 0 * shares, shares)
    encoded, outputs = case.training.take(np.arange(50)), np.zeros(50, int)

    found = case.explainer().contributions(encoded, outputs)

    expected = Explainer(case.encoder, case.expansion, every_row, 0).contributions(encoded, outputs)
    assert np.abs(expected).max() > 1
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("wild", [1e12, 1.7e308])
def test_wild_values_leave_the_bulk_of_a_column_finely_cut(wild):
    values = np.append(np.random.default_rng(3).normal(size=5000), [wild, -wild])

    _, background = fitted({"x": Numbers(values)}, np.ones(len(values)))

    assert len(background.values) <= MAX_ATOMS
    assert np.isfinite(background.values).all()
    found = background.shares @ np.exp(-np.abs(background.values - 0.3))
    assert found == pytest.approx(np.exp(-np.abs(values - 0.3)).mean(), abs=1e-5)


def test_a_wide_sparse_block_stays_small_and_keeps_its_means():
    rng = np.random.default_rng(4)
    dense = rng.random((200, 4000)) * (rng.random((200, 4000)) < 0.5)

    _, background = fitted({"x": sparse_rows(dense)}, np.ones(200))

    assert len(background.values) <= 200_000 < np.count_nonzero(dense)
    means = np.bincount(background.columns, background.shares * background.values)
    np.testing.assert_allclose(means, dense.mean(axis=0), rtol=1e-12)


@pytest.mark.parametrize("scale", ["rank", "unit"])
@pytest.mark.parametrize("make", [mixed_table, sparse_table])
def test_a_background_survives_export_as_json(make, scale):
    encoder, background = fitted(make(np.random.default_rng(5), 40), np.ones(40), scale)
    text = json.dumps({name: each.tolist() for name, each in background.to_arrays().items()}, allow_nan=False)

    back = Background.from_arrays(encoder, {k: np.array(v, float) for k, v in json.loads(text).items()})

    np.testing.assert_equal(back.to_arrays(), background.to_arrays())


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("columns", lambda array: array + 1),
        ("columns", lambda array: array[::-1]),
        ("columns", lambda array: array / 2),
        ("columns", lambda array: np.minimum(array, 3)),
        ("values", lambda array: array * np.nan),
        ("values", lambda array: array + 100),
        ("values", lambda array: array[1:]),
        ("values", lambda array: array[None]),
        ("values", lambda array: array.astype(str)),
        ("flags", lambda array: array * 0 + 1),
        ("shares", lambda array: array / 2),
        ("shares", lambda array: array * 2),
        ("shares", lambda array: array + np.pad([5, -5], (0, len(array) - 2))),
    ],
)
def test_a_damaged_background_is_refused(field, damage):
    encoder, background = fitted(mixed_table(np.random.default_rng(6), 40), np.ones(40))
    damaged = replace(background, **{field: damage(getattr(background, field))})

    with pytest.raises(InputError, match="The model is damaged: background_"):
        Background.from_arrays(encoder, damaged.to_arrays())


def test_an_absent_background_is_refused():
    encoder, _ = fitted(mixed_table(np.random.default_rng(6), 40), np.ones(40))

    with pytest.raises(InputError, match="background_columns is missing"):
        Background.from_arrays(encoder, {})
