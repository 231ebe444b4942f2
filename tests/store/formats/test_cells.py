import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from svmq.core.errors import InputError
from tests.store.formats.views import values


def test_columns_match_whatever_their_case_and_spacing(read):
    assert read("ID, Annual  Income \n1,5\n").find("annual income") == "Annual  Income"


def test_an_absent_column_is_refused_with_the_nearest_name(read):
    with pytest.raises(InputError, match=r'^loans.csv has no column "incme"; did you mean "Income"\?'):
        read("id,Income\n1,5\n").find("incme")


def test_a_doubled_column_is_refused_only_when_it_is_used(read):
    cells = read("id,debt,debt,Age,age\n7,5,9,30,40\n")

    assert (values(cells, "id"), values(cells, "Age"), values(cells, "age")) == ([7], [30], [40])
    for column in ("debt", "AGE"):
        with pytest.raises(InputError, match=f'2 columns named "{column}"'):
            cells.numbers(column)


def test_spellings_of_a_category_merge_under_the_commonest(read):
    homes = ["rent", "OWN", "Own", "Own\xa0", "N/A", "", "none", "unknown", "2.0", "2", "2", "refused"]

    found = read("home,id\n" + "".join(f"{home},1\n" for home in homes), missing=["Refused"]).categories(
        "home"
    )

    assert found.names == ("2", "none", "Own", "rent", "unknown")
    assert found.codes.tolist() == [3, 2, 2, 2, -1, -1, 1, 4, 0, 0, 0, -1]


def test_a_dash_is_missing_unless_it_is_said_to_be_a_name(read):
    cells = read("id,approved\n1,+\n2,-\n")

    assert cells.categories("approved").names == ("+",)
    assert cells.labels("approved").names == ("+", "-")


def test_a_range_of_rows_counts_its_faults_from_its_own_start(read):
    cells = read("id,x\n1,5\n2,6\n3\n4,8\n", rows=slice(1, 4))

    assert (len(cells), list(cells.faults()), values(cells, "x")) == (3, [1], [6, None, 8])


def test_an_empty_range_gives_empty_columns(read):
    cells = read("id,x\n1,5\n", rows=slice(1, 1))

    assert (values(cells, "x"), cells.categories("x").names, cells.faults()) == ([], (), {})


READ_AND_WRITE_EVERYTHING = """
import sys
from pathlib import Path
import pyarrow as pa
from svmq.core.specs.reading import ReadOptions
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.readers.opening import open_table
from svmq.store.formats.writers import render

for path in Path(sys.argv[1]).iterdir():
    with open_table(path, path.name, ReadOptions()) as reader:
        table = pa.Table.from_batches(list(reader.batches()))
    cells = Cells(table, reader.layout(), path.name)
    for column in cells.layout.columns:
        if cells.is_sparse(column):
            cells.sparse(column)
        else:
            cells.times(column, dated=True), cells.categories(column), cells.looks_like_dates(column)
            cells.faults()
    for kind in ("csv", "jsonl", "parquet"):
        list(render([table.select([0])], kind))
sys.exit("pandas" in sys.modules)
"""


def test_reading_and_writing_never_import_pandas(tmp_path):
    (tmp_path / "a.csv").write_text('a;b;c\n=1;2,5;14/03/2024\n"2\n')
    (tmp_path / "a.jsonl").write_text('{"a": 1.5}\n{\n')
    (tmp_path / "a.svm").write_text("1 2:1\nx\n")
    times = pa.array([1, None], pa.timestamp("ns"))
    pq.write_table(pa.table({"a": [1e10, None], "b": times, "c": [[1], None]}), tmp_path / "a.parquet")
    workbook = Workbook()
    workbook.active.append(["a"])
    workbook.active.append([1.5])
    workbook.save(tmp_path / "a.xlsx")

    subprocess.run([sys.executable, "-c", READ_AND_WRITE_EVERYTHING, tmp_path], check=True)
