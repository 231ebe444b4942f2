import pyarrow as pa
import pytest

from svmq.core.specs.reading import Layout
from svmq.store.rows.training.surveyed import MOST_BYTES, SurveyedRows


@pytest.mark.parametrize(("rows", "width", "expected"), [(120_000, 6, 100_000), (1_000, 200_000, 250)])
def test_the_surveyed_rows_are_bounded_and_do_not_depend_on_the_chunks(rows, width, expected):
    texts = [str(row).ljust(width) for row in range(rows)]
    whole = pa.table([texts, pa.nulls(rows, pa.string())], names=["", ""])
    layout = Layout(format="csv", columns=["note"], rows=rows)

    chunked = SurveyedRows(layout)
    for start in range(0, rows, size := rows // 13):
        chunked.add(chunked.wanted_from(whole[start : start + size], start))

    assert chunked.table().equals(SurveyedRows.of(whole, layout).table())
    assert len(chunked.table()) == expected
    assert chunked.table().nbytes <= MOST_BYTES
