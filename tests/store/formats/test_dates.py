import numpy as np
import pytest

from svmq.core.errors import InputError

MARCH_14_2024 = 45365


def table(*dates):
    return "opened;id\n" + "".join(f"{date};x\n" for date in dates)


@pytest.mark.parametrize(
    ("text", "days_later"),
    [
        *(
            (text, 0)
            for text in ["2024-03-14", "2024/3/14", "20240314", "14.03.2024", "14/03/24", "3/14/2024"]
        ),
        *((text, 0) for text in ["14 Mar 2024", "14-MAR-24", "14MAR2024", "March 14, 2024"]),
        *((text, -13) for text in ["2024-03", "03/2024", "Mar-2024"]),
        ("2024-03-14 18:00", 0.75),
        ("2024-03-14T06:00:00.000Z", 0.25),
        ("2024-03-14T08:00:00+02:00", 0.25),
        ("3/14/2024 6:00:00 PM", 0.75),
        ("3/14/2024 12:00 AM", 0),
    ],
)
def test_the_usual_spellings_of_a_date_agree(read, text, days_later):
    cells = read(table(text))

    assert cells.looks_like_dates("opened")
    assert cells.times("opened", dated=True)[0].tolist() == [MARCH_14_2024 + days_later]


@pytest.mark.parametrize("column", [["may", "jun"], ["12.5", "3"], ["20240314", "20249999"], ["10-20"], [""]])
def test_words_and_amounts_are_not_dates(read, column):
    assert not read(table(*column)).looks_like_dates("opened")


def test_plain_numbers_are_times_and_impossible_dates_are_bad(read):
    times, bad = read(table("3", "45365.5", "NA", "2024-02-30", "soon"), header_row=1).times(
        "opened", dated=True
    )

    np.testing.assert_array_equal(times, [3, 45365.5, np.nan, np.nan, np.nan])
    assert bad.tolist() == [False, False, False, True, True]


@pytest.mark.parametrize(("first", "later"), [("04/03/2024", "25/12/2024"), ("03/04/2024", "12/25/2024")])
def test_a_date_in_another_shard_settles_the_order(read, first, later):
    assert read(table(first, later), rows=slice(0, 1)).times("opened", dated=True)[0].tolist() == [
        MARCH_14_2024 - 10
    ]


def test_an_order_that_nothing_settles_is_refused_until_the_option_does(read):
    text = table("04/03/2024", "05/03/2024")

    with pytest.raises(InputError, match=r'^loans.csv, row 1, column "opened": "04/03/2024" .* --date-order'):
        read(text).times("opened", dated=True)

    assert read(text).looks_like_dates("opened")
    assert np.diff(read(text, date_order="dmy").times("opened", dated=True)[0]) == 1
    assert np.diff(read(text, date_order="mdy").times("opened", dated=True)[0]) == 30
