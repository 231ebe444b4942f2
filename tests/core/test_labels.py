import numpy as np
import pytest

from svmq.core.errors import InputError
from svmq.core.labels import choose_positive, distinct_labels, match_labels
from svmq.core.table import Categories


def column(*names):
    return Categories(np.arange(len(names)), names)


@pytest.mark.parametrize(
    ("labels", "counts", "asked", "earlier", "positive"),
    [
        (("0", "1"), (10, 90), None, None, "1"),
        (("-1", "+1"), (10, 90), None, None, "+1"),
        (("Bad", "Good"), (90, 10), None, None, "Bad"),
        (("no", "YES"), (50, 50), None, None, "YES"),
        (("late", "paid"), (20, 80), None, None, "late"),
        (("0", "1"), (50, 50), None, "0", "0"),
        (("0", "1"), (50, 50), "1.0", "0", "1"),
    ],
)
def test_the_positive_label_is_asked_then_earlier_then_conventional_then_rarer(
    labels, counts, asked, earlier, positive
):
    assert labels[choose_positive(labels, np.array(counts), asked, earlier)] == positive


def test_two_unconventional_labels_of_similar_size_need_the_option():
    with pytest.raises(InputError, match="--positive"):
        choose_positive(("cat", "dog"), np.array([45, 55]), None, None)


def test_labels_match_across_case_signs_and_a_closing_dot():
    assert match_labels(column(">50k.", "1", "other"), ("+1", ">50K")).tolist() == [1, 0, -1]


def test_numeric_labels_sort_as_numbers():
    assert distinct_labels(column("10", "2", "-1"), "y") == ("-1", "2", "10")
