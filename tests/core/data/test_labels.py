import numpy as np
import pytest

from svmq.core.data.labels import choose_positive, distinct_labels, match_labels, refuse_strays
from svmq.core.data.table import Categories
from svmq.core.errors import InputError


def column(*names):
    return Categories(np.arange(len(names)), names)


@pytest.mark.parametrize(
    ("labels", "shares", "positive"),
    [
        (("0", "1"), (0.9, 0.1), "1"),
        (("0", "1"), (0.4, 0.6), "1"),
        (("Bad", "Good"), (0.9, 0.1), "Bad"),
        (("default", "good"), (0.9, 0.1), "default"),
        (("no", "YES"), (0.5, 0.5), "YES"),
        (("late", "paid"), (0.2, 0.8), "late"),
        (("N", "Y"), (0.92, 0.08), "Y"),
        (("Charged Off", "Fully Paid"), (0.7, 0.3), "Charged Off"),
    ],
)
def test_the_positive_label_is_the_conventional_or_else_the_rarer(labels, shares, positive):
    assert labels[choose_positive(labels, shares, "y")] == positive


@pytest.mark.parametrize(
    "labels", [("0", "1"), ("0.0", "1.0"), ("no", "Yes"), ("False", "TRUE"), ("-1", "+1")]
)
def test_an_affirmative_that_most_rows_hold_needs_the_option_except_in_libsvm_text(labels):
    with pytest.raises(InputError, match=r'holds 61% of the target "repaid".*--positive'):
        choose_positive(labels, (0.39, 0.61), "repaid")

    assert choose_positive(labels, (0.39, 0.61), "label", one_is_positive=True) == 1


def test_a_balanced_flag_needs_the_option_if_its_name_says_good():
    with pytest.raises(InputError, match="--positive"):
        choose_positive(("0", "1"), (0.5, 0.5), "good_flag")

    assert [choose_positive(("0", "1"), (0.5, 0.5), name) for name in ("not_paid", "GoodBad")] == [1, 1]


def test_two_unconventional_labels_of_similar_size_need_the_option():
    with pytest.raises(InputError, match="--positive"):
        choose_positive(("cat", "dog"), (0.45, 0.55), "y")


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"0": 1300, "1": 200, "open": 8}, r'"open" \(8\) beside "0" \(1,300\), "1" \(200\).*--labels 0,1\.'),
        ({"0": 1300, "1": 200, "O": 2}, r'"O" \(2\)'),
        ({"0": 1300, "1": 200, "9": 5}, r'"9" \(5\)'),
        ({"0": 1300, "1": 200, "pending": 70, "void": 30}, r'"pending" \(70\), "void" \(30\) beside'),
        ({"0": 400, "1": 85, "99": 15}, r'"99" \(15\)'),
        ({"bad": 31, "god": 1, "good": 48}, "--labels bad,good"),
        ({"Charged Off": 2000, "Current": 60, "Fully Paid": 9000}, '"Current"'),
        ({"1": 500, "2": 400, "3": 300, "l": 3}, "--labels 1,2,3"),
    ],
)
def test_stray_labels_are_named_with_their_counts(counts, message):
    with pytest.raises(InputError, match=message):
        refuse_strays(list(counts), np.array(list(counts.values())), "y")


@pytest.mark.parametrize(
    "counts",
    [
        {"a": 45586, "b": 8903, "c": 3267, "d": 171, "e": 50, "f": 13, "g": 10},
        {"0": 900, "1": 70, "2": 30},
        {"high": 20, "low": 800, "medium": 180},
        {"a": 2, "b": 2, "c": 2},
        {"0": 1000, "1": 2},
    ],
)
def test_real_rare_classes_are_no_strays(counts):
    assert refuse_strays(list(counts), np.array(list(counts.values())), "y") is None


def test_labels_match_across_case_signs_and_a_closing_dot():
    assert match_labels(column(">50k.", "1", "other"), ("+1", ">50K")).tolist() == [1, 0, -1]


def test_numeric_labels_sort_as_numbers():
    assert distinct_labels(column("10", "2", "-1"), "y") == ("-1", "2", "10")
