"""A column of categories remembers how each feature reads its names."""

import numpy as np

from svmq.core.data.features import CategoryFeature
from svmq.core.data.table import Categories


def test_names_are_looked_up_once_for_a_column_and_all_selections_of_its_rows():
    column, asked = Categories(np.array([1, -1, 0]), ("a", "b")), []

    def look_up(names):
        asked.append(names)
        return np.array([7, 8, 9])

    assert column.take(np.array([2, 1])).recoded(look_up, look_up).tolist() == [7, 9]
    assert column.recoded(look_up, look_up).tolist() == [8, 9, 7]
    assert asked == [("a", "b")]


def test_each_feature_keeps_its_own_codes():
    column = Categories(np.array([1, -1, 0]), ("North", "south"))
    one, other = (
        CategoryFeature(name="region", names=names, flags_missing=True)
        for names in (["north", "south"], ["south"])
    )

    assert [each.encode(column).tolist() for each in (one, other, one)] == [[1, 2, 0], [0, 1, 2], [1, 2, 0]]
