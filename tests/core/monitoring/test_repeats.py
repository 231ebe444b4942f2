import numpy as np
import pytest

from svmq.core.monitoring.repeats import Repeats, Repetition

LOANS = np.arange(1000)
CUSTOMERS = np.random.default_rng(0).integers(0, 600, 1000)
TWICE = np.tile(LOANS, 2)
# Each book is its ids, and a number for each different row.
BOOKS = {
    "loans": (LOANS, LOANS),
    "loans twice": (TWICE, TWICE),
    "loans twice, with new values": (TWICE, np.arange(2000)),
    "a third of the loans twice": (TWICE[:1333], TWICE[:1333]),
    "customers": (CUSTOMERS, LOANS),
    "customers twice": (np.tile(CUSTOMERS, 2), TWICE),
    "two months": (LOANS // 2, LOANS),
    "three months": (LOANS // 3, LOANS),
}


def repeats(book):
    return Repeats(*map(Repetition.of, BOOKS[book]))


@pytest.mark.parametrize(
    ("last", "tonight", "held"),
    [
        (None, "loans twice", True),
        (None, "customers twice", True),
        ("loans", "loans twice", True),
        ("loans", "loans twice, with new values", True),
        ("loans", "a third of the loans twice", True),
        ("customers", "customers twice", True),
        (None, "customers", False),
        (None, "loans twice, with new values", True),
        (None, "three months", False),
        ("two months", "two months", False),
        ("loans", "customers", False),
        ("two months", "three months", False),
        ("loans twice", "loans twice", False),
    ],
)
def test_a_second_load_is_told_from_ids_that_repeat_by_nature(last, tonight, held):
    usual = (repeats(last).ids.mean, repeats(last).rows.mean) if last else (None, None)

    assert repeats(tonight).show_a_second_load(*usual) == held
