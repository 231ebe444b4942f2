import pytest

from tests.store.formats.views import request_cells, texts, values


def test_typed_values_become_the_text_of_a_clean_file_whatever_the_case_of_their_keys():
    records = [
        {"id": 10**20, "x": 1.234, "ok": True},
        {"OK": False, "ID": "007", " X": 12.0},
        {"x": None, "id": 3, "ok": None},
    ]

    cells = request_cells(records, ("id", "x", "ok"))

    assert texts(cells, "id") == ["100000000000000000000", "007", "3"]
    assert (values(cells, "x"), texts(cells, "ok"), cells.faults()) == (
        [1.234, 12, None],
        ["true", "false", ""],
        {},
    )


def test_no_row_bears_on_how_another_is_read():
    cells = request_cells([{"amount": amount} for amount in ("1,234", "1.234", "2,5", float("inf"))])

    assert values(cells, "amount") == ["bad", 1.234, 2.5, "bad"]


@pytest.mark.parametrize(
    ("record", "fault"),
    [
        ({"amuont": 1}, 'column "amount" is absent'),
        ({"Amount": 1, "AMOUNT": 2}, 'column "amount" is given twice'),
        ({"amount": [1]}, "holds a list"),
        ({"amount": "1" * 70_000}, "longer than the limit"),
    ],
)
def test_a_malformed_row_is_a_fault_of_that_row_alone(record, fault):
    faults = request_cells([{"amount": 1}, record]).faults()

    assert list(faults) == [1]
    assert fault in faults[1]


def test_a_sparse_model_takes_features_by_index():
    cells = request_cells([{"7": 2, "3": 0.5, "id": "a"}, {}, {"x": 1}, {"1": "one"}], ["features"], "sparse")

    assert cells.sparse("features").to_dense()[0].tolist() == [0, 0, 0, 0.5, 0, 0, 0, 2]
    assert list(cells.faults()) == [2, 3]
