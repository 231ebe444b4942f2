"""Files as Spark, databases and libraries write them, and small files that unpack to a great deal."""

import csv
import gzip
import io
import json
import random
import re
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from svmq.core.errors import InputError
from svmq.core.specs.reading import ReadOptions
from svmq.store.formats.buffers import strings
from svmq.store.formats.cells.columns import cell_texts
from svmq.store.formats.cells.numbers import plain_numbers
from svmq.store.formats.readers.delimited import find_dialect, open_lines
from svmq.store.formats.readers.opening import open_table
from svmq.store.formats.readers.well_formed import split_well_formed
from svmq.store.formats.writers import render
from tests.store.formats.views import rows, texts, values


def parquet(columns, **options):
    pq.write_table(pa.table(columns), sink := io.BytesIO(), **options)
    return sink.getvalue()


def zipped(members):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def workbook(cells):
    book = openpyxl.Workbook()
    for place, value in cells.items():
        book.active[place] = value
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def test_a_decimals_trailing_zeros_are_not_part_of_it(read):
    amounts = pa.array(
        [Decimal(text) for text in ("1", "0", "100", "-1.25", "0.001")] + [None], pa.decimal128(38, 10)
    )

    cells = read(parquet({"code": amounts}), decimal=",")

    assert texts(cells, "code") == ["1", "0", "100", "-1.25", "0.001", ""]
    assert values(cells, "code") == [1, 0, 100, -1.25, 0.001, None]


def test_sparks_last_day_stays_what_it_is_and_no_odd_column_fails_a_file(read):
    columns = {
        "until": pa.array([datetime.fromisoformat("9999-12-31")], pa.timestamp("us")),
        "spoilt": pa.array([b"caf\xe9"]).view(pa.string()),
        "far": pa.array([[2**31 - 1]], pa.list_(pa.date32())),
    }

    cells = read(parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False))

    assert rows(cells) == [["9999-12-31", "caf\\xe9", "(unreadable)"]]
    assert cell_texts(pa.array([1], pa.timestamp("s", "Mars/Olympus"))).to_pylist() == ["(unreadable)"]


@pytest.mark.parametrize(("results", "refused"), [(("0", "0"), True), (("0", "4"), False)])
def test_formulas_with_a_stand_in_zero_are_refused(read, results, refused):
    with zipfile.ZipFile(
        io.BytesIO(workbook({"A1": "a", "B1": "b", "A2": 0, "B2": "=A2", "A3": 4, "B3": "=A3"}))
    ) as saved:
        members = {name: saved.read(name).decode() for name in saved.namelist()}
    for result in results:
        sheet = members["xl/worksheets/sheet1.xml"]
        members["xl/worksheets/sheet1.xml"] = re.sub("<v ?/>|<v></v>", f"<v>{result}</v>", sheet, count=1)

    if refused:
        with pytest.raises(InputError, match="B2 has a formula with no saved result; open the workbook"):
            read(zipped(members))
    else:
        assert values(read(zipped(members)), "b") == [0, 4]


def test_a_stray_cell_far_from_the_table_is_named_before_the_sheet_is_loaded(read):
    with pytest.raises(InputError, match="out to Z1048576"):
        read(workbook({"A1": "a", "B1": "b", "A2": 1, "B2": 2, "Z1048576": "x"}))


def test_percentages_beside_bare_numbers_are_ambiguous_only_where_they_are_read(read):
    cells = read("id,rate,share\n1,5.7%,5.7%\n2,5.7,0.057\n3,6%,0\n")

    assert values(cells, "share") == [0.057, 0.057, 0]
    with pytest.raises(InputError, match=r'row 2, column "rate": "5.7" has no %'):
        cells.numbers("rate")


def test_sparks_backslash_quotes_are_read_and_a_windows_path_stays_one(read):
    cells = read('id,memo,n\n1,"said \\"late\\", twice",5\n2,"12\\"",6\n3,"C:\\dir\\",7\n')

    assert (rows(cells), cells.faults()) == (
        [["1", 'said "late", twice', "5"], ["2", '12"', "6"], ["3", "C:\\dir\\", "7"]],
        {},
    )


@pytest.mark.parametrize(
    ("line", "count", "cause"),
    [("x", 1001, "1,000 lines"), ("x" * 500, 6000, "1,000 lines"), ("x" * 500, 400, "65,536 bytes")],
)
def test_a_quoted_cell_past_a_limit_is_one_rejected_row(read, line, count, cause):
    cells = read('id,memo,n\n1,a,5\n2,b,5\n3,"' + "\n".join([line] * count) + '",6\n4,c,7\n', header_row=1)

    assert texts(cells, "id") == ["1", "2", "3", "4"]
    assert [(place, cause in fault) for place, fault in cells.faults().items()] == [(2, True)]


@pytest.mark.parametrize(
    "content",
    [
        "id,n\n1,5\nid,n\n\ufeffid,n\n2,6\n",
        zipped({"tonight.csv": "id,n\n1,5\n2,6\n", "__MACOSX/._tonight.csv": "\0"}),
        zipped(
            {
                "t/part-1.csv": "n,id\n6,2\n",
                "t/part-0.csv": "id,n\n1,5\n",
                "t/part-2.csv": "",
                "t/part-3.csv": "id,n\n",
            }
        ),
        zipped(
            {"n=5/a.parquet": parquet({"id": [1]}), "n=6/a.parquet": parquet({"id": [2]}), "_SUCCESS": ""}
        ),
    ],
    ids=["joined", "one file", "parts", "partitions"],
)
def test_parts_are_one_table(read, content):
    cells = read(content, "tonight")

    assert (texts(cells, "id"), values(cells, "n"), cells.faults()) == (["1", "2"], [5, 6], {})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"train.csv": "a,b\n1,2\n", "test.csv": "a,b\n1,2\n"}), "not the parts of one table"),
        (zipped({"part-0.csv": "a,b\n1,2\n", "part-1.csv": "a,c\n1,2\n"}), "part-1.csv has other columns"),
        (zipped({"part-0.csv": "a,b\n1,2\n", "_temporary/0/part-1.csv": ""}), "still being written"),
        (b"SQLite format 3\0" + random.Random(0).randbytes(2000), "binary format that is not supported"),
        (gzip.compress(random.Random(0).randbytes(2000)), "binary format that is not supported"),
        (gzip.compress(b"a,b\n1,2\n" + b"\n" * 9_000_000), "nearly all blank lines"),
        (gzip.compress(b"a,b\n1,2\n" + b",\n" * 3_000_000), "nearly all blank lines"),
    ],
    ids=range(7),
)
def test_what_is_no_table_is_refused_for_its_own_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}])
def test_one_long_text_in_every_row_is_read_in_small_batches(tmp_path, options):
    memo = pa.DictionaryArray.from_arrays(pa.array([0] * 3000), ["x" * 60_000])
    (tmp_path / "long").write_bytes(parquet({"memo": memo}, store_schema=False, **options))

    with open_table(tmp_path / "long", "long", ReadOptions()) as reader:
        sizes = [(len(batch), batch.nbytes) for batch in reader.batches()]

    assert sum(count for count, _ in sizes) == 3000
    assert max(size for _, size in sizes) < 70e6


def test_rare_keys_cost_what_their_values_do(tmp_path, read):
    content = "".join(json.dumps({"id": row, f"k{row % 1900}": f"{row},5"}) + "\n" for row in range(30_000))
    (tmp_path / "rare").write_text(content)

    with open_table(tmp_path / "rare", "rare.jsonl", ReadOptions()) as reader:
        size = sum(batch.nbytes for batch in reader.batches())

    assert size < 2 * len(content)
    assert values(read(content, "rare.jsonl", rows=slice(1905, 1909)), "k7") == [None, None, 1907.5, None]


def test_json_lines_mean_the_same_in_every_block(read):
    usual = json.dumps({"id": "2024-01-01", "n": 5, "x": 0.5, "pad": "p" * 1000}) + "\n"
    odd = [
        '{"id": "b", "n": "NA", "x": 1}',
        '{"x": 12345678901234567891}',
        '{"id": "c", "n": 1, "n": 2}',
        '{"ID": "d", "late": true}',
        "null",
    ]

    cells = read("".join(usual * 4200 + f"{line}\n" for line in odd), "book.jsonl")

    found = [row[:3] + row[4:] for row in rows(cells)]
    assert found[4200::4201] == [
        ["b", "NA", "1", ""],
        ["", "", "12345678901234567891", ""],
        ["c", "1", "", ""],
        ["d", "", "", "true"],
        ["", "", "", ""],
    ]
    assert found.count(["2024-01-01", "5", "0.5", ""]) == 4200 * 5
    assert sorted(cells.faults()) == [3 * 4201 - 1, 5 * 4201 - 1]


def test_well_formed_lines_split_into_the_very_texts_that_they_hold():
    rng = random.Random(0)
    wholes, others = (
        ["0", "7", "-12", "9" * 18, "", "1.5", "-0.00", "0.050", "-12.30", "9" * 8 + "." + "9" * 7],
        [
            "007",
            "-0",
            "-",
            "+5",
            "1,5",
            "1.",
            ".5",
            "00.5",
            "1.2.3",
            "0." + "1" * 18,
            "1." + "0" * 18,
            "0.00" + "9" * 19,
            "0.000" + "9" * 18,
            "1e5",
            " 3",
            "3 ",
            "9" * 19,
            "é",
            "1-2",
            '5" disk',
            "a;b",
            "two\nlines",
            '"',
        ],
    )
    for _ in range(300):
        table = [[rng.choice(others if rng.random() < 0.1 else wholes) for _ in range(3)] for _ in range(4)]

        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text := io.StringIO(), delimiter=";", lineterminator="\n", quoting=quoting).writerows(
            table
        )

        columns, _ = split_well_formed(text.getvalue().encode(), text.getvalue().count("\n"), ";", 3)

        assert [cell_texts(column).to_pylist() for column in columns] == list(
            map(list, zip(*table, strict=True))
        )


@pytest.mark.parametrize(
    "text", [b"1,2\n3\n", b"1,2,3\n", b"\n", b'1,"2\n', b'1,2"\n', b'1,"2"3\n', b'1, "2"\n', b'1,"2\\"\n']
)
def test_ill_formed_lines_are_left_for_mending(text):
    assert split_well_formed(text, text.count(b"\n"), ",", 2) is None


def test_quotes_are_read_in_a_large_file_as_in_a_small_one():
    rng, header = random.Random(0), "id,memo,n\n"
    dialect = find_dialect(f"{header}1,a,2\n", "loans.csv", ReadOptions())
    usual = ["a", "", "1.5", '"7"', '""', '"a, b"', '"a\nb"', '"say ""hi"""', '"a\n\nb, c, d"', '"1,5"']
    odd = ['"a', 'a"', '"a\\"b"', '"a,b,c\nd,e,f"', '"a"b', "a,b", '"a, b, c\nd, e, f"']

    def read_blocks(blocks, large):
        found = list(open_lines(iter(blocks), "loans.csv", dialect, large).rows)
        return [
            (*row, batch.faults.get(at))
            for batch in found
            for at, row in enumerate(
                zip(*(cell_texts(each).to_pylist() for each in batch.columns), strict=True)
            )
        ]

    for _ in range(300):
        cells = [rng.choice(odd if rng.random() < 0.1 else usual) for _ in range(8)]
        lines = "".join(f"{at},{cell},{at}\n" for at, cell in enumerate(cells)).splitlines(keepends=True)
        cut = rng.randrange(1, len(lines))

        in_two_blocks = read_blocks([header + "".join(lines[:cut]), "".join(lines[cut:])], large=True)

        assert in_two_blocks == read_blocks([header + "".join(lines)], large=False)


def test_a_large_file_is_read_as_its_small_parts_are(read):
    lines = f"1,5,{'p' * 5000}\n" * 2600
    tail = f"{lines},,\nid,n,pad\n007,,x\n{lines}2,3\nTotal,9,\n"

    cells = read(f"id,n,pad\n{tail}")

    assert texts(cells, "id") == ["1"] * 2600 + ["007"] + ["1"] * 2600 + ["2", "Total"]
    assert (values(cells, "n")[2599:2602], sorted(cells.faults())) == ([5, None, 5], [5201, 5202])


@pytest.mark.parametrize("mark", [".", ","])
def test_many_numbers_are_read_as_a_few_are(mark):
    rng = np.random.default_rng(0)
    some = [
        f"{x:.{digits}f}".replace(".", mark)
        for x, digits in zip(
            rng.normal(size=2000) * 10.0 ** rng.integers(-3, 12, 2000), rng.integers(0, 9, 2000), strict=True
        )
    ]
    some += ["", "-", "1e3", "1.2.3", "1,2,3", "-0", "5.", ".5", "1,234.5", "1.234,5", "12a", "--1"]

    few, many = (plain_numbers(strings(some * times), mark, True)[: len(some)] for times in (1, 16))

    assert (np.isnan(many) | (many == few)).all()
    assert not np.isnan(many[:2000]).any()


def test_many_numbers_are_written_as_a_few_are():
    rng = np.random.default_rng(0)
    some = [
        round(x, int(digits))
        for x, digits in zip(
            rng.normal(size=3000) * 10.0 ** rng.integers(-8, 12, 3000), rng.integers(0, 11, 3000), strict=True
        )
    ]
    some += [0.0, -0.0, 1.0, 1e-5, 1e7, 600.0, None, float("inf"), float("nan")]

    few, many = (b"".join(render([pa.table({"x": some * times})], "csv")) for times in (1, 14))

    assert many.startswith(few)
