"""Unpacking some rows of a stored table."""

import numpy as np
import pyarrow as pa
import pytest

from svmq.store.formats.packing import pack_table, unpack_table


@pytest.mark.parametrize("rows", [slice(0, 1), slice(13, 14), slice(3, 29), slice(35, 99), slice(7, 7)])
def test_some_rows_are_those_of_the_whole_table(rows):
    rng = np.random.default_rng(0)
    gaps, numbers = rng.random(40) < 0.3, rng.integers(-70_000, 70_000, 40)
    columns = [numbers, numbers / 7, ["é" * (number % 4) for number in numbers], numbers > 0]
    arrays = [pa.array(column, mask=mask) for column in columns for mask in (None, gaps)]
    table = pa.table(arrays, names=list("abcdefgh"))

    assert unpack_table(pack_table(table).to_pybytes(), rows=rows).equals(table[rows])
