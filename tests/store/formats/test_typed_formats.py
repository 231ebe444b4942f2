"""Workbooks, Parquet and JSON Lines: formats whose cells have types."""

import gzip
import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from svmq.core.errors import InputError
from svmq.core.specs.reading import MAX_WORKBOOK_MB
from tests.store.formats.views import rows, texts, values

NAMES = ["id", "account", "rate", "ok", "opened"]
TYPED = [["00417", 12345678901.0, 1.234, True, date(2024, 3, 14)], ["NA", 7.0, None, False, None]]
TEXT = [["00417", "12345678901", "1.234", "true", "2024-03-14"], ["NA", "7", "", "false", ""]]
JSON_LINES = """\
{"id": "00417", "account": 12345678901.0, "rate": 1.234, "ok": true, "opened": "2024-03-14"}

{"OK": false, "id": "NA", "account": 7, "rate": null}
"""


def xlsx(**sheets):
    workbook, saved = Workbook(), io.BytesIO()
    for title, sheet_rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in sheet_rows:
            sheet.append(row)
    workbook.save(saved)
    return saved.getvalue()


def parquet(columns):
    saved = io.BytesIO()
    pq.write_table(pa.table(columns), saved)
    return saved.getvalue()


FILES = {
    "xlsx": lambda: xlsx(loans=[NAMES, *TYPED]),
    "untidy xlsx": lambda: xlsx(
        notes=[["Read me"], ["first"]],
        loans=[[], [None, "Loans"], [None, *NAMES], [None, *TYPED[0]], [], [None, *TYPED[1]]],
    ),
    "parquet": lambda: parquet(dict(zip(NAMES, zip(*TYPED, strict=True), strict=True))),
    "jsonl": lambda: JSON_LINES,
    "gzipped jsonl": lambda: gzip.compress(JSON_LINES.encode()),
}


@pytest.mark.parametrize("kind", FILES)
def test_typed_cells_read_as_a_clean_csv_file_would_have_them(read, kind):
    cells = read(FILES[kind](), name="standard input", decimal=",")

    assert (list(cells.layout.columns), rows(cells), cells.faults()) == (NAMES, TEXT, {})
    assert values(cells, "rate") == [1.234, None]


def test_a_workbook_with_two_tables_needs_the_sheet_named(read):
    content = xlsx(March=[["a", "b"], [1, 2]], April=[["a", "b"], [3, 4]])

    with pytest.raises(InputError, match='"March", "April"; choose one with --sheet'):
        read(content)
    with pytest.raises(InputError, match=r'no sheet "May".*"April"'):
        read(content, sheet="May")
    assert rows(read(content, sheet="april")) == [["3", "4"]]


def test_a_header_row_is_counted_from_the_top_of_the_sheet(read):
    assert read(xlsx(s=[[], ["x", "y"], ["a", "b"], [1, 2]]), header_row=3).layout.columns == ("a", "b")


def test_a_spreadsheet_error_is_a_bad_cell_and_not_a_missing_one(read):
    assert values(read(xlsx(s=[["a", "b"], [1, "#DIV/0!"], [2, "#N/A"], [3, 5]])), "b") == ["bad", None, 5]


def test_a_formula_that_was_never_worked_out_is_refused(read):
    with pytest.raises(InputError, match="cell B2 has a formula with no saved result"):
        read(xlsx(s=[["a", "b"], [1, "=A2*2"]]))


def test_a_workbook_is_refused_by_its_unpacked_size(read):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.filelist[0].file_size = MAX_WORKBOOK_MB * 1_000_000 + 1

    with pytest.raises(InputError, match="the limit for a workbook"):
        read(saved.getvalue())


@pytest.mark.parametrize(("kind", "cause"), [("xlsx", "not a whole workbook"), ("parquet", "cut short")])
def test_half_a_file_is_refused(read, kind, cause):
    content = FILES[kind]()

    with pytest.raises(InputError, match=cause):
        read(content[: len(content) // 2])


def test_every_parquet_type_keeps_its_value(read):
    columns = {
        "18446744073709551615": pa.array([2**64 - 1], pa.uint64()),
        "0.1": pa.array([0.1], pa.float32()),
        "0.30000000000000004": [0.1 + 0.2],
        "1.25": [Decimal("1.250")],
        "own": pa.array(["own"]).dictionary_encode(),
        "large": pa.array(["large"], pa.large_string()),
        "2024-03-14 10:30:00": pa.array([datetime.fromisoformat("2024-03-14 10:30")], pa.timestamp("ns")),
        "bytes": [b"bytes"],
        "[1, 2]": [[1, 2]],
    }

    assert rows(read(parquet(columns))) == [list(columns)]


def test_a_json_key_may_first_appear_on_the_last_line(read):
    assert values(read('{"a": 1}\n' * 3 + '{"a": 1, "b": 2}', name="a.jsonl"), "b") == [None, None, None, 2]


def test_a_broken_json_line_is_faulted_alone_and_shows_its_id(read):
    cells = read(
        '{"id": "a", "x": 1}\n{"id": "b", "x": \n[1]\n{"id": "d", "x": 1, "x": 2}\n{"id": "e", "x": 5}',
        name="a.jsonl",
    )

    assert texts(cells, "id") == ["a", "b", "", "d", "e"]
    assert cells.faults() == {
        1: "the line is not valid JSON",
        2: "the line is not a JSON object",
        3: "a key occurs twice in one object",
    }


def test_a_json_array_is_refused_with_the_remedy(read):
    with pytest.raises(InputError, match="one object on each line"):
        read('[\n  {"a": 1},\n  {"a": 2}\n]\n', name="standard input")


def test_a_single_precision_float_is_the_decimal_that_it_prints_as(read):
    rng = np.random.default_rng(0)
    everyday = rng.normal(size=20_000) * 10.0 ** rng.integers(-14, 9, size=20_000)
    awkward = [*2.0 ** np.arange(-45, 30), *10.0 ** np.arange(-13, 9), 262144.125, 0.0, 1.1, 250.75]
    singles = np.array([*everyday, *awkward], np.float32)

    found = values(read(parquet({"x": pa.array([*singles, None, np.inf], pa.float32())})), "x")

    printed = [float(each) if each % 1 == 0 else float(str(each)) for each in singles]
    assert found == [*printed, None, "bad"]
