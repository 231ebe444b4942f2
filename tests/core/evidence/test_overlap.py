import numpy as np
import pytest

from svmq.core.data.features import Encoder
from svmq.core.data.table import Numbers, SparseRows
from svmq.core.evidence.fingerprints import Fingerprints, hash_rows
from svmq.core.evidence.overlap import FALSE_MATCH_RATE, is_beyond_chance, repeated_share


def hashes(values):
    table = {"x": Numbers(np.asarray(values, float))}
    return hash_rows(Encoder.fit(table, np.ones(len(values)), "none").features, table)


def overlaps(training, other):
    return is_beyond_chance(
        *Fingerprints.of(hashes(training)).match(hashes(other)), repeated_share(hashes(training))
    )


def test_every_training_row_matches_and_about_one_other_in_a_hundred():
    known = Fingerprints.of(hashes(np.arange(20_000)))

    assert known.match(hashes(np.arange(20_000))) == (20_000, 20_000)
    assert known.match(hashes(np.arange(20_000) + 0.5))[0] / 20_000 == pytest.approx(
        FALSE_MATCH_RATE, rel=0.2
    )


def test_a_large_training_set_is_entered_in_part_and_still_recognised():
    known = Fingerprints.of(hashes(np.arange(1_000_000)))
    matched, tested = known.match(hashes(np.arange(3000)))

    assert len(known.bits) < 700_000
    assert matched == tested > 900


@pytest.mark.parametrize("kinds", [50, 1000, 5000, 10**7])
def test_rows_that_repeat_by_chance_are_no_overlap(kinds):
    rng = np.random.default_rng(kinds)

    assert not any(overlaps(rng.integers(kinds, size=1000), rng.integers(kinds, size=300)) for _ in range(50))


def test_a_tenth_of_a_file_is_an_overlap():
    assert overlaps(np.arange(1000), np.arange(900, 1900))


def test_neither_order_nor_single_precision_hides_the_same_rows():
    values = np.resize([0.1, np.nan, -0.0, 7], 100)
    again = values[::-1].astype(np.float32) + 0

    assert Fingerprints.of(hashes(values)).are_the_same_rows(hashes(again))
    assert not Fingerprints.of(hashes(values)).are_the_same_rows(hashes(again[1:]))


def test_sparse_rows_are_equal_by_their_nonzero_values():
    rows = SparseRows(
        np.array([0, 1, 3, 4, 4]), np.array([2, 1, 2, 3], np.int32), np.array([5.0, 0, 5, 5]), 4
    )
    first, padded, moved, empty = hash_rows(
        Encoder.fit({"f": rows}, np.ones(4), "none").features, {"f": rows}
    )

    assert first == padded
    assert len({first, moved, empty}) == 3
