"""The grades and codes files follow the rules of other files."""

import pytest

from svmq.core.errors import InputError
from svmq.core.specs.policy import ReasonCode, codes_of
from svmq.store.rows.policy_files import read_policy_file

CODES = [
    {"column": "debt", "code": "01", "text": "Dettes élevées"},
    {"column": "usage", "code": "02", "text": "High use", "missing_code": "NA", "missing_text": "No record"},
]


def read(option, content, encoding="utf-8", reading=None):
    return read_policy_file(option, "file.csv", [content.encode(encoding)], reading)


def codes_file(header="column,code,text,missing_code,missing_text", gap=""):
    return f"{header}\ndebt,01,Dettes élevées,{gap},{gap}\nusage,02,High use,NA,No record\n"


@pytest.mark.parametrize(
    "content",
    [
        codes_file("Column,Code,Text,Missing Code,Missing Text"),
        codes_file("COLUMN,CODE,TEXT,MissingCode,missing-text"),
        *(codes_file(gap=gap) for gap in ("NA", "#N/A", "NULL", " - ")),
        codes_file().replace("\n", ",,\r\n").replace(",", ";"),
        "".join(
            f"{index},{line}\n" for index, line in zip(("", 0, 1), codes_file().splitlines(), strict=True)
        ),
    ],
)
def test_headers_and_gaps_are_read_as_in_any_file(content):
    assert read("reason_codes", content) == CODES


@pytest.mark.parametrize(
    ("saved", "named"), [("cp1252", "cp1252"), ("utf-16", "utf-16"), ("utf-8", "cp1252")]
)
def test_the_commands_encoding_applies_to_a_file_that_needs_it(saved, named):
    assert read("reason_codes", codes_file(), saved, {"encoding": named}) == CODES


def test_the_commands_decimal_mark_settles_a_doubt():
    content = "Grade\tMax Probability\nA\t2,500%\nB\t100,000%\n"

    with pytest.raises(InputError, match="--decimal"):
        read("grades", content)
    assert [each["max_probability"] for each in read("grades", content, reading={"decimal": ","})] == [
        0.025,
        1,
    ]


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("reason_codes", codes_file("column,code,text,gap code,gap text"), 'columns "gap code", "gap text"'),
        ("grades", "grade,max_probability,colour\nA,0.1,green\nB,1,red\n", 'unknown column "colour"'),
        ("reason_codes", codes_file().replace("High use", "N/A"), 'row 2, column "text" is empty'),
    ],
)
def test_an_unknown_column_or_a_gap_is_named(option, content, cause):
    with pytest.raises(InputError, match=cause):
        read(option, content)


def test_a_code_finds_its_column_as_a_header_would():
    codes = [ReasonCode(column=name, code=name, text=name) for name in ("Loan Amount", "pay_1")]

    found = codes_of(["loan_amount", "pay_1", "PAY1"], codes)

    assert {column: each.code for column, each in found.items()} == {
        "loan_amount": "Loan Amount",
        "pay_1": "pay_1",
    }
