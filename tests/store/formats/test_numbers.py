import random

import pytest

from svmq.core.errors import InputError
from tests.store.formats.views import request_cells, values


def table(*cells, separator=";", beside="x"):
    return f"amount{separator}other\n" + "".join(f'"{cell}"{separator}"{beside}"\n' for cell in cells)


SPELLINGS = {
    " 12.7 ": 12.7,
    "+5": 5,
    "1E3": 1000,
    ".5": 0.5,
    "12,5": 12.5,
    "0,125": 0.125,
    "1,234.5": 1234.5,
    "1.234,5": 1234.5,
    "1,234,567": 1234567,
    "12,34,567": 1234567,
    "1\u202f234,5": 1234.5,
    "1'234.50": 1234.5,
    "5.7%": 0.057,
    "5,7 %": 0.057,
    "-$1,200.50": -1200.5,
    "1.200,50 €": 1200.5,
    "EUR 12": 12,
    "($45.10)": -45.1,
    "45-": -45,
    "\u221245": -45,
    " $-   ": 0,
    " -   ": 0,
    "\uff11\uff0e\uff15": 1.5,
    **dict.fromkeys(["", " ", "NA", "n/a", "NaN", "NULL", "None", "?", "-", ".", "#N/A", "\\N"]),
    **dict.fromkeys(["oops", "inf", "1e999", "#DIV/0!", "12 kg", "0x1F", "1_000", "65+", "1-2"], "bad"),
    **dict.fromkeys(["1,2,3", "1.2.3", "12 34", "(5", "--5", "5%%", "2024-03-01", "e", "$"], "bad"),
}


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_a_cell_that_can_be_read_in_one_way_is_read_so_in_any_column(read, decimal):
    for per_cent in (False, True):  # Together they would be ambiguous.
        spellings = {text: value for text, value in SPELLINGS.items() if ("%" in text) == per_cent}

        cells = read(table(*spellings), decimal=decimal, header_row=1)

        assert dict(zip(spellings, values(cells, "amount"), strict=True)) == spellings


def test_a_cell_sent_alone_as_json_has_the_value_that_it_has_in_a_file():
    alone = {text: values(request_cells([{"amount": text}]), "amount")[0] for text in SPELLINGS}

    assert alone == SPELLINGS


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (table("1.234", separator=","), 1.234),
        (table("1.234", "12.5"), 1.234),
        (table("1.234", "12,5"), 1234),
        (table("1.234", beside="0,5"), 1234),
        (table("1,234", beside="0,5"), 1.234),
        (table("1,234", separator=",", beside="0.5"), 1234),
        (table("1,234", "1,000,000", separator=","), 1234),
        (table("1,234", "950", "1,230", separator=","), 1234),
        (table("1.234", "950", "1.230"), 1234),
        (table("1.234", "950", "1.230", separator=","), 1.234),
        (table(*["1.234"] * 50, "12,5", separator=","), 1.234),
    ],
    ids=range(11),
)
def test_the_rest_of_the_file_settles_a_mark_before_three_digits(read, text, first):
    assert values(read(text), "amount")[0] == first


@pytest.mark.parametrize(
    "text",
    [
        table("7", "1.234"),
        table("7", "1,234"),
        table("7", "1,234", separator=","),
        table("7", "1.234", separator=",", beside="0,5"),
        table("7", "1,234", "2.5", "2,5"),
        table("7", *["1,234"] * 50, "12,5", separator=","),
    ],
    ids=range(6),
)
def test_a_mark_that_nothing_settles_is_refused_until_the_option_does(read, text):
    with pytest.raises(InputError, match=r'^loans.csv, row 2, column "amount": "1.234" .* --decimal'):
        read(text).numbers("amount")

    assert {values(read(text, decimal=mark), "amount")[1] for mark in ".,"} == {1.234, 1234}


def test_a_doubtful_figure_among_words_does_not_stop_the_file(read):
    assert values(read(table("call", "back", "1,234")), "amount") == ["bad"] * 3


def test_evidence_on_the_last_line_reaches_the_first_shard(read):
    text = "amount;note;rate\n1.234;x;7\n" + f"5;{'x' * 100};7\n" * 30_000 + "5;x;0,5\n"

    assert values(read(text, rows=slice(0, 1)), "amount") == [1234]


def test_a_fraction_and_a_word_after_50000_whole_numbers_are_each_read_alone(read):
    cells = read("amount,y\n" + "12,a\n" * 50_000 + "12.7,a\noops,a\n")

    assert values(cells, "amount") == [12] * 50_000 + [12.7, "bad"]


def test_the_users_own_markers_are_missing_values(read):
    cells = read(table("5", "-999", "-999.000", "Refused"), missing=["-999", "refused"], decimal=".")

    assert values(cells, "amount") == [5, None, None, None]


@pytest.mark.parametrize("marks", [",.", ".,", "\xa0,"])
def test_formatted_amounts_equal_their_plain_twins_exactly(read, marks):
    rng = random.Random(3)
    amounts = [round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 9), 3) for _ in range(500)]
    written = [f"{amount:,.3f}".translate(str.maketrans(",.", marks)) for amount in amounts]

    assert values(read(table(*written)), "amount") == amounts
