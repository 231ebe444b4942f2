"""Public files in the shape in which people download them."""

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from svmq.core.errors import InputError
from tests.requirements import public_data
from tests.store.formats.views import values

pytestmark = pytest.mark.public_data


@pytest.mark.parametrize(
    ("published", "clean"),
    [("default of credit card clients.xlsx", "credit_default.csv"), ("bank-full.csv", "bank_marketing.csv")],
)
def test_a_published_file_equals_its_clean_twin(read, published, clean):
    cells, twin = read(public_data(f"as-published/{published}")), read(public_data(clean))

    assert cells.layout.columns[:-1] == twin.layout.columns[:-1]
    for column, twin_column in zip(cells.layout.columns, twin.layout.columns, strict=True):
        assert cells.text(column).equals(twin.text(twin_column))


def test_the_adult_test_file_needs_only_its_columns_named(read):
    path, twin = public_data("as-published/adult.test"), read(public_data("adult_test.csv"))

    with pytest.raises(InputError, match="--columns"):
        read(path, name=path.name)
    cells = read(path, name=path.name, columns=twin.layout.columns)

    assert (len(cells), cells.faults()) == (16_281, {})
    assert all(cells.text(column).equals(twin.text(column)) for column in twin.layout.columns[:-1])
    assert cells.categories("income").names == ("<=50K.", ">50K.")


def test_decimal_commas_need_no_option(read):
    cells = read(public_data("as-published/synchronous_machine.csv"))

    assert [values(cells, column)[0] for column in cells.layout.columns] == [3, 0.66, 0.34, 0.383, 1.563]


@pytest.mark.parametrize("name", ["w8a", "svmguide3"])
def test_libsvm_text_reads_as_scikit_learn_reads_it(read, name):
    features, labels = load_svmlight_file(public_data(name), zero_based=True)

    cells = read(public_data(name), name=name)

    found = cells.sparse("features")
    assert (found.width, values(cells, "label")) == (features.shape[1], labels.tolist())
    np.testing.assert_array_equal(found.indptr, features.indptr)
    np.testing.assert_array_equal(found.indices, features.indices)
    np.testing.assert_array_equal(found.values, features.data)
