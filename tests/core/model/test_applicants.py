import numpy as np
import pytest
from scipy.special import expit

from svmq.core.evidence.metrics import Judged
from svmq.core.model.applicants import find_refusals

# A standard normal margin is above this in 15% of rows.
EDGE = 1.0364


def book(rows, seed, shift=0.0, level=-2.0, cutoff_margin=EDGE):
    rng = np.random.default_rng(seed)
    margins = rng.normal(shift, 1, rows)
    risks = expit(2 * margins + level)
    probabilities = np.c_[1 - risks, risks]
    truth = (rng.random(rows) < risks).astype(int)
    return Judged(truth, np.ones(rows), margins[:, None], probabilities, expit(2 * cutoff_margin + level))


def approved(judged, overridden=0.0):
    lucky = np.random.default_rng(0).random(len(judged.truth)) < overridden
    return judged.take(np.flatnonzero((judged.margins[:, 0] < EDGE) | lucky))


@pytest.mark.parametrize(
    ("rows", "overridden", "cutoff_margin"),
    [(100, 0, EDGE), (3000, 0, EDGE), (3000, 0.25, EDGE), (3000, 0, 3.0), (3000, 0.1, 0.0)],
)
def test_the_refused_are_missed_whichever_cutoff_refused_them(rows, overridden, cutoff_margin):
    applicants = book(5000, 0, cutoff_margin=cutoff_margin)

    refusals = find_refusals(approved(book(rows, 1), overridden), applicants)

    assert refusals.share == pytest.approx(0.15, abs=0.04)


@pytest.mark.parametrize("changes", [{}, {"shift": -0.7}, {"shift": 0.7}, {"level": -1}, {"level": -3}])
def test_a_whole_book_that_has_moved_is_not_taken_for_approved_loans(changes):
    applicants = book(5000, 0)

    assert [find_refusals(book(3000, seed, **changes), applicants) for seed in range(1, 6)] == [None] * 5


def test_a_training_file_that_was_sampled_by_label_does_not_make_a_real_book_look_cut_off():
    whole = book(20_000, 0)
    sampled = whole.take(np.flatnonzero((whole.truth == 1) | (np.arange(20_000) % 10 == 0)))

    assert find_refusals(book(5000, 1), sampled) is None
