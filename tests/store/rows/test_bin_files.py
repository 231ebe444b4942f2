"""A file of bins means the same however a spreadsheet has saved it, and a faulty one gets one sentence."""

import csv
import io

import openpyxl
import pandas as pd
import pytest

from svmq.core.errors import InputError
from svmq.core.specs.jobs import TrainSpec
from svmq.interop.options import read_options
from svmq.store.rows.policy_files import read_policy_file

CARD = """\
table,column_1,above_1,up_to_1,value_1,column_2,above_2,up_to_2,value_2,margin,points,group,rows
base,,,,,,,,,-1.2134,523,,
1,debt,,0.125,,,,,,-0.4158,12,,1200
1,debt,0.125,100000.0,,,,,,0.1039,-3,2,2400
1,debt,100000.0,,,,,,,0.6931,-20,,800
1,debt,,,-9,,,,,0.1039,-3,2,
1,debt,,,999.125,,,,,0.2079,-6,,60
1,debt,,,(missing),,,,,0.2079,-6,,
2,'@région,,,NA,,,,,0.1039,-3,1,900
2,'@région,,,007,,,,,0.1039,-3,1,
2,'@région,,,'=south,,,,,0,0,,900
2,'@région,,,1-2,,,,,0,0,,900
2,'@région,,,10%,,,,,0,0,,900
2,'@région,,,TRUE,,,,,0,0,,900
2,'@région,,,(any other),,,,,0,0,,
3,debt,,0.125,,'@région,,,NA,0.0346,-1,,
adjustment,(each unit of the total margin),1.5,,,,,,,0,2.5,,
"""
RULES = [
    {"column": "debt", "up_to": 0.125},
    {"column": "debt", "above": 0.125, "up_to": 100_000, "group": "2"},
    {"column": "debt", "above": 100_000},
    {"column": "debt", "value": "-9", "group": "2"},
    {"column": "debt", "value": "999.125"},
    {"column": "debt", "value": "(missing)"},
    {"column": "@région", "value": "NA", "group": "1"},
    {"column": "@région", "value": "007", "group": "1"},
    *({"column": "@région", "value": value} for value in ("=south", "1-2", "10%", "TRUE", "(any other)")),
]
HEADER = "column,above,up_to,value,group\n"


def read(content):
    return read_policy_file("bins", "bins.csv", [content.encode() if isinstance(content, str) else content])


def as_workbook(text):
    """Type each number as a spreadsheet does, though 007 is kept as text."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in csv.reader(text.splitlines()):
        numeric = [cell != "007" and cell.lstrip("-").replace(".", "").isdecimal() for cell in row]
        book.active.append(
            [float(cell) if is_one else cell for cell, is_one in zip(row, numeric, strict=True)]
        )
    book.save(file)
    return file.getvalue()


SAVED = {
    "as exported": CARD,
    "in German": "\ufeff" + CARD.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "with exponents": CARD.replace("100000.0", "1E+05").replace(",-9,", ",-9.00E+00,"),
    "as accounts": CARD.replace("100000.0", '"100,000.00"').replace(",-9,", ",(9),"),
    "with blank rows": CARD.replace("\n2,", "\n,,,,,,,,,,,,\n\n2,"),
    "with remarks": CARD.replace("\n", ",Agreed\n").replace("Agreed", "Remarks", 1),
    "in a workbook": as_workbook(CARD),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_card_gives_the_bins_of_its_own_tables(way):
    assert read(SAVED[way]) == RULES


def test_sorted_rows_give_the_same_bins():
    header, *rows = CARD.splitlines()

    found = read("\n".join([header, *sorted(rows, key=lambda row: row.split(",")[-3]), ""]))

    assert found != RULES
    assert sorted(found, key=RULES.index) == RULES


def test_a_frame_gives_the_same_bins():
    frame = pd.read_csv(io.StringIO(CARD), keep_default_na=False, na_values=[""])

    spec, _ = read_options(TrainSpec, {"name": "card", "bins": frame})

    assert spec.as_json()["bins"] == RULES


@pytest.mark.parametrize(
    "rows",
    [
        "age,,30,,\nage,30,,,missing\nage,,,(missing),missing\n",
        "age,-inf,30,,-\nage,30,Inf,,missing\nage,,,Missing,missing\n",
        "age,NA,30,NA,NA\nage,30,NA,NA,missing\nage,NA,NA,(Missing),missing\n",
    ],
)
def test_an_open_end_and_a_gap_may_be_written_in_the_usual_ways(rows):
    assert read(HEADER + rows) == [
        {"column": "age", "up_to": 30},
        {"column": "age", "above": 30, "group": "missing"},
        {"column": "age", "value": "(missing)", "group": "missing"},
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            CARD.replace("debt,,0.125", "debt,,0.2"),
            '"up to 0.2" and "over 0.125 to 100000" of "debt" overlap',
        ),
        (CARD.replace("debt,,0.125", "debt,,0.1"), "leave a gap: none takes values over 0.1 to 0.125"),
        (CARD.replace("1,debt,100000.0,,,,,,,0.6931,-20,,800\n", ""), "none takes values over 100000"),
        (CARD + "1,debt,,0.125,,,,,,0,0,,\n", '"up to 0.125" and "up to 0.125" of "debt" overlap'),
        (CARD.replace("1-2", "true"), '"true" is listed twice'),
        (CARD.replace("1-2", ""), "are categories, as one is .any other., but one has no value"),
        (HEADER + "age,,30,,\n,30,,,\n", 'row 2, column "column" is empty'),
        (HEADER + "age,,thirty,,\nage,30,,,\n", 'row 1, column "up_to": "thirty" is not a number'),
        (HEADER + "age,,30,,a\nage,30,40,,\nage,40,,,a\n", "are not neighbours"),
        ("column;above;up_to\nincome;;1,500\nincome;1,500;\n", "either decimal mark"),
        ("column;above;up_to;value\nincome;;;\nincome;;;9,999\n", 'row 2, "9,999" can be read with either'),
        (CARD.replace(",group,", ",grp,"), 'unknown column "grp"'),
        ("".join(CARD.splitlines(keepends=True)[:2]), "has no bins"),
    ],
)
def test_a_fault_is_named(content, cause):
    with pytest.raises(InputError, match=f"^bins.csv.*{cause}"):
        read(content)
