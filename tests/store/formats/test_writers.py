import csv
import io
import json
from itertools import pairwise

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from svmq.core.errors import UsageError
from svmq.core.specs.reading import output_format
from svmq.store.formats import row_groups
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


@pytest.mark.parametrize("options", [("csv",), ("csv", True), ("jsonl",)])
def test_many_rows_are_written_as_a_few_are(options):
    rng = np.random.default_rng(2)
    texts = ["x" * length for length in range(40)] + [None, "é;", '"', "=1"]
    floats = rng.integers(-(10**7), 10**7, 12_000) / 10.0 ** rng.integers(0, 10, 12_000)
    table = pa.table({"a long name": rng.choice(texts, 12_000), "p": pa.array(floats, mask=floats > 1e6)})

    assert b"".join(render([table], *options)) == b"".join(render([table[:6000], table[6000:]], *options))


def test_joined_row_groups_are_copied_and_other_programs_read_them(tmp_path, monkeypatch):
    monkeypatch.setattr(row_groups, "GROUP_ROWS", 100)
    rows = np.arange(2050)
    table = pa.table({"row": rows, "note": pa.array(rows.astype(str), mask=rows % 300 < 150), "p": rows / 7})
    pieces = [row_groups.write_piece(table[a:b], a) for a, b in pairwise([0, 1000, 1510, 2050])]
    encoded_again, write_part = [], row_groups.write_part
    monkeypatch.setattr(row_groups, "write_part", lambda some: encoded_again.append(some) or write_part(some))

    (path := tmp_path / "joined.parquet").write_bytes(b"".join(row_groups.join_pieces(pieces)))

    assert encoded_again == [table[1500:1600]]
    assert (pq.read_table(path), pq.read_metadata(path).num_row_groups) == (table, 21)
    assert pl.read_parquet(path).to_dicts() == table.to_pylist()
    assert duckdb.read_parquet(str(path)).filter("row = 1777").fetchall() == [(1777, "1777", 1777 / 7)]
