import csv
import gzip
import io
import random

import pytest

from svmq.core.errors import InputError
from svmq.core.specs.reading import MAX_CELL_BYTES, MAX_COLUMNS, MAX_LINE_CHARACTERS
from svmq.store.formats.readers.text import BLOCK_CHARACTERS
from tests.store.formats.views import rows, texts, values

CLEAN = "id,income,home\nA1,1200.5,own\nA2,,rent\nA3,87,café\n"
ROWS = [["A1", "1200.5", "own"], ["A2", "", "rent"], ["A3", "87", "café"]]
BODY = CLEAN.partition("\n")[2]

SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Loans, March\n\n" + CLEAN.replace(",", ";"),
    "padded title": "Loans,,\n,,\n" + CLEAN,
    "comments": "# Exported: 2024-03-01\n# Rows: 3\n" + CLEAN,
    "group names": "Customer,,Details\n" + CLEAN,
    "empty rows": CLEAN.replace("own\n", "own\n\n  \n,,\n") + ",,\n\n",
    "ruled line": "id,income,home\n--,------,----\n" + BODY,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": "id,income,home\n" + BODY.replace("\n", ",\n"),
    "trailing separator in header": "id,income,home,\n" + BODY,
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces and quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(read, way):
    cells = read(SAVED_AS[way], name="standard input")

    assert (cells.layout.columns, rows(cells), cells.faults()) == (("id", "income", "home"), ROWS, {})


def test_skipped_lines_are_noted(read):
    assert read(SAVED_AS["comments"]).layout.notes == ("Skipped 2 line(s) above the table.",)


def test_ids_come_back_unchanged(read):
    ids = ["00417", "417", "4E2", "NA", "12345678901234567890", "=1+1"]

    assert texts(read("id,x\n" + "".join(f"{id_},1\n" for id_ in ids)), "id") == ids


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (",age,debt\n0,31,5\n1,45,7\n", ("column_1", "age", "debt")),
        ("0,1,2,y\n.5,.1,7,a\n.2,.3,9,b\n", ("0", "1", "2", "y")),
        ('id,"Income\n(EUR)"\n1,5\n2,6\n', ("id", "Income\n(EUR)")),
        ("id;Amount, net\n1;2,5\n2;3,5\n", ("id", "Amount, net")),
        ("id,tags\n1,a|b|c\n2,d|e|f\n", ("id", "tags")),
        ("home,job\nown,clerk\nrent,\n", ("home", "job")),
        ("income\n5\n6\n", ("income",)),
    ],
)
def test_unusual_headers_are_found(read, text, columns):
    cells = read(text)

    assert (cells.layout.columns, len(cells), cells.faults()) == (columns, 2, {})


def test_options_overrule_what_the_file_suggests(read):
    assert rows(read("a:b:c\n" + CLEAN.replace(",", ":"), separator=":", header_row=2)) == ROWS
    assert rows(read(CLEAN.encode("cp1252"), encoding="cp1252")) == ROWS
    assert rows(read(CLEAN.encode("utf-16"), encoding="utf-16")) == ROWS


@pytest.mark.parametrize("text", [BODY, CLEAN, "Made on Monday\n" + BODY])
def test_named_columns_make_a_file_without_a_header_readable(read, text):
    assert rows(read(text, columns=("ID", "Income", "Home"))) == ROWS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("B,5", "2 cell(s) where 3"),
        ("B,1,200,own", "4 cell(s) where 3"),
        ("B,1,200,", "4 cell(s) where 3"),
        ('B,"5,own', "quote"),
        ('B,5,"own', "quote"),
        ("B,5," + "x" * (MAX_CELL_BYTES + 1), '"home" holds a cell over the limit'),
        ('B,5,"' + "x" * 200_000 + '"', '"home" holds a cell over the limit'),
    ],
    ids=lambda value: value[:14],
)
@pytest.mark.parametrize("position", [0, 1, 3])
def test_a_bad_row_is_faulted_alone_and_keeps_its_place(read, line, cause, position):
    lines = CLEAN.splitlines()
    lines.insert(position + 1, line)

    cells = read("\n".join(lines))

    assert list(cells.faults()) == [position]
    assert cause in cells.faults()[position]
    assert texts(cells, "id")[position] == "B"
    assert [row for row in rows(cells) if row[0] != "B"] == ROWS


@pytest.mark.parametrize("closing", ['rent"', '"rent"'])
@pytest.mark.parametrize("separator", [",", ", "])
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(read, closing, separator):
    text = f'id,income,home\n1,5,"own\n2,6,own\n3,7,{closing}\n4,8,own\n'

    cells = read(text.replace(",", separator))

    assert (texts(cells, "id"), list(cells.faults())) == (["1", "2", "3", "4"], [0])


def test_a_row_cut_off_within_quotes_does_not_merge_with_the_next(read):
    cells = read('"id","income"\n"1\n"2","6"\n"3","7"\n')

    assert (texts(cells, "id"), list(cells.faults())) == (["1", "2", "3"], [0])


def test_an_address_on_two_lines_is_one_cell(read):
    cells = read('id,income,address\n1,5,"2 High St\nLeeds, Yorkshire, UK"\n2,6,none\n')

    assert (texts(cells, "address"), cells.faults()) == (["2 High St\nLeeds, Yorkshire, UK", "none"], {})


def test_a_value_beyond_the_last_named_column_is_a_fault(read):
    assert list(read("id,income,\n1,5,\n2,1,200\n3,7,\n").faults()) == [1]


def test_a_last_row_of_totals_is_a_fault_and_not_a_customer(read):
    assert read(CLEAN + "Total,1287.5,\n\n").faults() == {3: "the last row looks like a row of totals"}


def test_a_line_break_at_the_edge_of_a_block_and_a_short_row_cost_one_row_in_250000(read):
    header = "id,income,note\n"
    lines = [f"{i:06},{i % 90 + 10},fine\n" for i in range(250_000)]
    edge = (BLOCK_CHARACTERS - len(header)) // len(lines[0])
    lines[edge] = f'{edge:06},10,"a long first line\nand a second"\n'
    lines[200_000] = "200000,10\n"

    cells = read(header + "".join(lines))

    assert list(cells.faults()) == [200_000]
    assert values(cells, "id") == list(range(250_000))
    assert cells.text("note")[edge].as_py() == "a long first line\nand a second"


@pytest.mark.parametrize("separator", ",;\t")
def test_whatever_a_csv_writer_saves_is_read_back(read, separator):
    rng = random.Random(7)
    words = ["a", "b c", '"', '5"', ",", ";", "\nx", "é", "'", "\\"]
    table = [[str(i), *("".join(rng.choices(words, k=2)).strip() for _ in range(5))] for i in range(500)]
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows([["id", *"abcde"], *table])

    cells = read(saved.getvalue())

    assert (rows(cells), cells.faults()) == (table, {})


def test_no_scattering_of_stray_quotes_loses_a_row(read):
    rng = random.Random(11)
    spellings = ["x", "x", "x", '"x', 'x"', '"x"', '"', '""']
    for _ in range(100):
        lines = [f"{i},{rng.choice(spellings)},7,{rng.choice(spellings)}\n" for i in range(12)]

        assert values(read("id,a,b,c\n" + "".join(lines)), "id") == list(range(12)), lines


def test_blank_lines_in_a_wide_file_are_not_rows(read):
    header, row = ",".join(f"c{i}" for i in range(500)), ",".join("7" * 500)

    assert len(read(f"{header}\n{row}\n" + "\n" * 9_000 + row)) == 2


REFUSED = {
    "empty": ("", {}, "is empty"),
    "blank": ("\n \n", {}, "is empty"),
    "header only": ("id,income\n,\n", {}, "no data rows"),
    "no header": (BODY, {}, "--columns"),
    "too few names": (BODY, {"columns": ("a", "b")}, "3 cells, but --columns gives 2"),
    "header row past the end": (CLEAN, {"header_row": 9}, "line 9"),
    "cp1252": (CLEAN.encode("cp1252"), {}, "--encoding"),
    "utf-16": (CLEAN.encode("utf-16"), {}, "--encoding"),
    "unmarked utf-16": ("a,b\n1,2\n".encode("utf-16-le"), {}, "--encoding"),
    "cut gzip": (SAVED_AS["gzip"][:-9], {}, "cut short"),
    "xz": (b"\xfd7zXZ\0", {}, "packed with xz"),
    "wide": ("c," * MAX_COLUMNS + "c\n", {}, "more than 2,000 columns"),
    "long line": ("a,b\n1," + "x" * MAX_LINE_CHARACTERS, {}, "line longer"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_unusable_file_is_refused_by_name_and_cause(read, case):
    content, options, cause = REFUSED[case]

    with pytest.raises(InputError, match=f"^loans.csv .*{cause}"):
        read(content, **options)
