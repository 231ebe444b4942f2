import dataclasses
import json
import pickle

import numpy as np
import pytest

from svmq.core.data.encoded import Encoded
from svmq.core.errors import InputError
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from tests.core.parts.kernel.problems import (
    KERNELS,
    by_name,
    fit,
    kernel_matrix,
    mixed_rows,
    noisy_rows,
    sparse_rows,
)


def trained(kernel):
    """A machine with three outputs, and the float64 function that it stands for."""
    encoded, signs = mixed_rows(400)
    solutions = [fit(encoded, signs, kernel, bound) for bound in (0.1, 1, 3)]
    coefs = np.column_stack([solution.coefs for solution in solutions])
    biases = [solution.bias for solution in solutions]

    def exact(rows):
        support = np.pad(encoded.to_dense(), [(0, 0), (0, rows.shape[1] - encoded.to_dense().shape[1])])
        return kernel_matrix(kernel, rows, support) @ coefs + biases

    return Expansion.from_solutions(encoded, kernel, solutions), exact


def awkward_points():
    """Ordinary rows among distant ones, flags that are not 0 or 1, and unseen categories."""
    encoded, _ = mixed_rows(3000, seed=1)
    encoded.numbers[::7, 0] *= 300
    encoded.numbers[::11, 4] = 0.5
    encoded.codes[::13, 1] = -1
    return encoded


@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
def test_margins_agree_with_float64(kernel):
    expansion, exact = trained(kernel)
    encoded = awkward_points()

    assert np.abs(expansion.margins(encoded) - exact(encoded.to_dense())).max() < 1e-4


@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
def test_a_row_has_the_same_bits_alone_in_any_batch_and_on_any_thread(kernel):
    expansion, _ = trained(kernel)
    encoded = awkward_points()
    margins = expansion.margins(encoded)
    shuffled = np.random.default_rng(0).permutation(len(encoded))

    for rows in [shuffled, shuffled[:33], shuffled[:0], *np.arange(30)[:, None]]:
        assert expansion.margins(encoded.take(rows), threads=3).tobytes() == margins[rows].tobytes()


@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
@pytest.mark.parametrize("width", [20, 90])
def test_sparse_rows_may_be_narrower_or_wider_than_in_training(kernel, width):
    expansion, exact = trained(kernel)
    encoded, _ = mixed_rows(100, seed=2)
    block = np.tile(encoded.sparse.to_dense(), 2)[:, :width]
    encoded = dataclasses.replace(encoded, sparse=sparse_rows(block))

    expected = exact(np.pad(encoded.to_dense(), [(0, 0), (0, 90 - width)]))
    assert expansion.margins(encoded) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
@pytest.mark.parametrize(("spread", "size"), [(1, 1e4), (1e-9, 1)])
def test_large_coefficients_and_crowds_of_near_copies_are_scored_accurately(name, spread, size):
    rng = np.random.default_rng(0)
    sides = np.repeat([1.0, -1.0], 8000)[:, None]
    support, kernel = sides * 0.3 + spread * rng.normal(size=(16_000, 2)), Kernel(name, 0.7)
    expansion = Expansion(kernel, Encoded.from_dense(support), size * sides, np.zeros(1))
    rows = rng.normal(size=(100, 2))

    errors = (
        expansion.margins(Encoded.from_dense(rows)) - kernel_matrix(kernel, rows, support) @ expansion.coefs
    )

    assert np.abs(errors).max() < 1e-4


def test_a_margin_that_overflows_is_not_finite_and_spares_its_neighbours():
    rows, signs = noisy_rows(50)
    kernel = Kernel("poly", 0.1, 5)
    expansion = Expansion.from_solutions(Encoded.from_dense(rows), kernel, [fit(rows, signs, kernel)])
    rows[3] = 1e200

    assert np.flatnonzero(~np.isfinite(expansion.margins(Encoded.from_dense(rows)))).tolist() == [3]


@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
def test_a_machine_without_support_vectors_gives_its_bias(kernel):
    encoded, _ = mixed_rows(5)
    expansion = Expansion(kernel, encoded.take(np.arange(0)), np.empty((0, 1)), np.array([0.25]))

    assert expansion.margins(encoded).tolist() == [[0.25]] * 5


def test_a_linear_machine_is_one_vector_for_each_output():
    linear, radial = trained(Kernel("linear"))[0], trained(Kernel("rbf", 0.1))[0]

    assert len(linear.support) == 3
    assert 0 < linear.work_per_row < radial.work_per_row


def test_rows_of_another_width_are_refused():
    with pytest.raises(InputError, match="takes 410 features, not 2"):
        trained(Kernel("rbf"))[0].margins(Encoded.from_dense(np.zeros((1, 2))))


@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
def test_a_machine_scores_the_same_after_json_or_pickle(kernel):
    expansion, _ = trained(kernel)
    encoded = awkward_points()
    margins = expansion.margins(encoded)
    text = json.dumps({name: array.tolist() for name, array in expansion.to_arrays().items()})
    imported = Expansion.from_arrays(
        kernel, {name: np.array(value) for name, value in json.loads(text).items()}
    )

    for copy in (imported, pickle.loads(pickle.dumps(expansion))):
        assert copy.margins(encoded).tobytes() == margins.tobytes()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("coefs", lambda array: array[:, :1]),
        ("coefs", lambda array: array * np.nan),
        ("biases", lambda array: array.astype(str)),
        ("biases", None),
        ("support_numbers", lambda array: array[1:]),
        ("support_codes", lambda array: array + 3),
        ("support_codes", lambda array: array - 2),
        ("support_codes", lambda array: array + 0.5),
        ("support_sparse_indptr", lambda array: array[::-1]),
        ("support_sparse_indices", lambda array: array + 1),
        ("support_sparse_indices", lambda array: array * 0),
        ("support_sparse_indices", lambda array: array[1:]),
        ("support_sparse_width", lambda array: array * 2**40),
    ],
)
def test_damaged_arrays_are_refused_by_name(name, damage):
    expansion = Expansion(Kernel("rbf"), mixed_rows(100)[0], np.ones((100, 2)), np.zeros(2))
    arrays = expansion.to_arrays()
    original = arrays.pop(name)
    if damage:
        arrays[name] = damage(original)

    with pytest.raises(InputError, match=name):
        Expansion.from_arrays(expansion.kernel, arrays)
