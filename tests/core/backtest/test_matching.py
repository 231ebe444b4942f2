import numpy as np
import pytest

from svmq.core.backtest.checks import decay_p, jeffreys_p
from svmq.core.backtest.matching import UNMET, Met, OutcomeIndex
from svmq.store.formats.buffers import strings
from svmq.store.rows.ids import hash_ids


def test_the_published_examples_of_both_tests():
    assert jeffreys_p(0.01, 15, 1000) == pytest.approx(0.06323, abs=1e-5)
    assert decay_p(0.80, 0.77, 0.015) == pytest.approx(0.02275, abs=1e-5)


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_each_outcome_meets_the_decision_that_a_plain_search_finds(seed, dated):
    rng = np.random.default_rng(seed)
    ids, days = rng.integers(30, size=60).astype(np.uint64), rng.integers(12, size=60) * dated
    index = OutcomeIndex.of(ids, days, ids % 2 == 0, np.arange(60), "outcomes.csv", dated)
    runs = [
        (day, rng.integers(35, size=rng.integers(12)).astype(np.uint64))
        for day in sorted(rng.integers(12, size=8))
    ]
    met = Met.none(len(index))

    for some in (range(3), range(3, 8)):
        part = Met.none(len(index))
        for at in some:
            outcomes, rows = index.find(runs[at][1], runs[at][0] if dated else None)
            part.offer(outcomes, Met(np.full(len(rows), at), 100.0 * at + rows, rows > 0, rows), dated)
        met.offer_saved(part.to_arrays(), dated)

    def expected(id_, until):
        found = [
            100 * at + row
            for at, (day, its) in enumerate(runs)
            for row in np.flatnonzero(its == id_)
            if not dated or day <= until
        ]
        return found[-dated] if found else None

    met = met.carried_forward(index)
    assert len(index) == len(set(zip(ids, days, strict=True)))
    assert np.where(met.runs == UNMET, None, met.stated).tolist() == list(
        map(expected, index.hashes, index.days)
    )


def test_a_million_similar_ids_get_a_million_hashes_and_only_a_spreadsheets_decimals_are_forgiven():
    hashes = hash_ids(strings([f"L{number}" for number in range(1_000_000)]))
    seven, *others = hash_ids(strings(["x", "7", "7.0", "007", "7.5", "7\0"])[1:])

    assert len(np.unique(hashes)) == len(hashes)
    assert [each == seven for each in others] == [True, False, False, False]
