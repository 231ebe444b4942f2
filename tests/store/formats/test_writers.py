import csv
import io
import json
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from svmq.core.errors import UsageError
from svmq.core.specs.reading import output_format
from svmq.store.formats.writers import render

FORMATS = ["csv", "jsonl", "parquet"]
AWKWARD = pa.table(
    {
        "row": [1, 2, None, 2**62],
        'the "id"': ["=1+1", 'a,"b"\r\n\\\t\x01é', None, "00417"],
        "p": [0.1 + 0.2, 1e-300, None, -2.5],
    }
)


def written(parts, kind):
    return b"".join(render(parts, kind))


def test_the_ending_names_the_format():
    assert [output_format(name) for name in ("a.CSV", "a.b.jsonl", "out/a.parquet")] == FORMATS
    with pytest.raises(UsageError, match=r"^scores.xlsx: .* \.csv, \.parquet or \.jsonl"):
        output_format("scores.xlsx")


def test_csv_has_quotes_only_where_they_are_needed():
    assert written([AWKWARD], "csv").decode() == (
        'row,"the ""id""",p\n'
        "1,'=1+1,0.30000000000000004\n"
        '2,"a,""b""\r\n\\\t\x01é",1e-300\n'
        ",,\n"
        "4611686018427387904,00417,-2.5\n"
    )


def test_json_lines_and_parquet_keep_every_value_exactly():
    assert [json.loads(line) for line in written([AWKWARD], "jsonl").splitlines()] == AWKWARD.to_pylist()
    assert pq.read_table(io.BytesIO(written([AWKWARD], "parquet"))).equals(AWKWARD)


def test_formulas_are_disarmed_and_plain_numbers_are_not():
    formulas = ["=1+1", "+1+1", "-1-A1", "@SUM(A1)", " =1", "\t1", "-2,3+cmd"]
    harmless = ["-1", "+1", "-1.5e-3", "-1,5", "-", "a=b", "<=50K", "x"]

    text = written([pa.table({"=id": formulas + harmless})], "csv").decode()

    assert [cell for (cell,) in csv.reader(io.StringIO(text))] == [
        *(f"'{formula}" for formula in ["=id", *formulas]),
        *harmless,
    ]


def test_json_lines_stay_valid_when_a_float_is_not_finite():
    assert written([pa.table({"p": [np.nan, np.inf]})], "jsonl") == b'{"p":null}\n' * 2


@pytest.mark.parametrize("kind", FORMATS)
def test_the_bytes_do_not_depend_on_how_the_rows_are_divided(kind):
    rng = np.random.default_rng(5)
    count = 140_000
    ids = pa.array(np.arange(count), mask=rng.random(count) < 0.1)
    table = pa.table({"row": ids, "id": ids.cast(pa.string()), "p": rng.random(count)})
    cuts = [0, 0, 1, *sorted(rng.integers(2, count, 9)), count]

    assert written((table[a:b] for a, b in pairwise(cuts)), kind) == written([table], kind)


@pytest.mark.parametrize("kind", FORMATS)
def test_bytes_flow_before_the_last_part_is_asked_for(kind):
    parts = iter([pa.table({"row": np.arange(50_000)})] * 20)

    next(chunk for chunk in render(parts, kind) if len(chunk) > 100)

    assert len(list(parts)) > 10


def test_a_table_with_no_rows_still_has_its_columns():
    assert written([AWKWARD[:0]], "csv") == b'row,"the ""id""",p\n'
    assert pq.read_table(io.BytesIO(written([AWKWARD[:0]], "parquet"))).schema == AWKWARD.schema
