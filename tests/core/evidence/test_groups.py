import numpy as np
import pytest

from svmq.core.evidence.groups import band_of, find_group, in_order, name_bands
from svmq.core.evidence.segments import compare_segments, reference_notes


def test_the_names_of_bands_define_them():
    names = name_bands([-0.5, 1234567.8, 1234568.9])

    assert names == ["up to -0.5", "over -0.5 to 1234570", "over 1234570"]
    assert [find_group(value, names) for value in ("-0.5", "0", "2000000")] == names
    # This is how release 0.2.0 wrote large ends.
    assert band_of("over 1e+06 to 1.23457e+06") == (1e6, 1234570)


@pytest.mark.parametrize(
    "names",
    [
        ["up to 9", "over 9 to 10", "over 10 to 100", "over 100", "(missing)"],
        ["2", "10", "(others)", "(missing)"],
        ["5-17", "18-25", "65+"],
    ],
)
def test_bands_and_numbers_rise_with_gaps_last(names):
    assert in_order(names[::-1]) == names


def test_a_chosen_reference_that_is_too_small_to_be_public_is_never_named():
    rows_and_approved = [(100, 50), (100, 80), (3, 3), (50, 50)]
    tallies = np.array([[rows, rows, rows, 0, approved] for rows, approved in rows_and_approved], float)

    segments = compare_segments("sex", ["f", "m", "x", "(others)"], tallies, 2, False, "x", fewest_rows=10)

    assert {each.value: each.reference for each in segments} == dict.fromkeys(["f", "m", "(others)"], "m")
    assert "too few rows" in reference_notes(segments, {"Sex": "x"})[0]
