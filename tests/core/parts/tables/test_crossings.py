"""Crossings: tables of categories that list only the combinations which occur."""

from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from svmq.core.data.table import Categories, take_rows
from svmq.core.errors import InputError
from svmq.core.parts.tables.bins import Binner
from svmq.core.parts.tables.crossings import Crossing
from svmq.core.parts.tables.predictor import TablesPredictor, TablesRecord
from svmq.core.parts.tables.tables import Axis, Scheme, Tables, on_the_grid
from svmq.store.storage import bundles
from tests.core.parts.tables.cases import applicants, dealerships, enumerated, fitted, start


@pytest.fixture(scope="module")
def predictor():
    return fitted(*dealerships())[0]


@pytest.mark.parametrize("shape", [(300, 40), (60_000, 60_000, 60_000)])
def test_combinations_of_five_rows_have_a_bin_each_and_all_others_share_the_last(shape):
    rng = np.random.default_rng(0)
    occurring = np.array([rng.integers(size, size=2000) for size in shape], np.uint16)
    bins = occurring.take(rng.integers(2000, size=9000), axis=1)
    rows = list(map(tuple, bins.T.tolist()))
    common = sorted(row for row, count in Counter(rows).items() if count >= 5)

    crossing = Crossing.fit(shape, list(bins))
    crossing.find(bins, range(len(shape)), found := np.empty(9000, np.uint16))

    positions = {row: at for at, row in enumerate(common)}
    assert 500 < len(common) < len(set(rows))
    assert list(zip(*crossing.combinations, strict=True)) == common
    assert found.tolist() == [positions.get(row, len(common)) for row in rows]


def test_it_finds_the_risk_in_a_combination_of_many_levels(predictor):
    new, truth = dealerships(seed=1)

    alone = fitted(*dealerships(), interactions=0)[0]

    assert (1, 2) in predictor.tables[0].scheme.crossings
    assert not alone.tables[0].scheme.crossings
    assert roc_auc_score(truth, predictor.margins(new)) > roc_auc_score(truth, alone.margins(new)) + 0.05


def test_few_levels_get_full_tables():
    assert not fitted(*applicants())[0].tables[0].scheme.crossings


@pytest.mark.parametrize("products", [20, 40])
def test_a_lone_combination_of_many_levels_scores_as_an_absent_one_does(products):
    rng = np.random.default_rng(0)
    often = rng.random(8000) < 0.95
    dealer = rng.integers(40, size=8000)
    product = np.where(often, dealer + rng.integers(3, size=8000), rng.integers(40, size=8000)) % products
    positive = 2 * rng.normal(size=(40, products))[dealer, product] + rng.logistic(size=8000) > 0
    table = {
        "dealer": Categories(dealer, tuple(f"dealer {at}" for at in range(40))),
        "product": Categories(product, tuple(f"product {at}" for at in range(products))),
    }

    (tables,) = fitted(table, positive)[0].tables

    counts = Counter(zip(dealer.tolist(), product.tolist(), strict=True))
    assert min(counts.values()) == 1
    assert [term for term in tables.scheme.terms if len(term) > 1] == [(0, 1)]
    assert len(tables.scheme.crossings[0, 1].keys) == sum(count >= 5 for count in counts.values())


def test_crossings_leave_a_monotonic_constraint_whole():
    bound = fitted(*dealerships(), monotonic={"debt": -1})[0]

    assert bound.tables[0].scheme.crossings
    assert bound.is_monotonic()


def test_reasons_equal_enumeration():
    rng, names = np.random.default_rng(0), tuple("abcde")
    table = {name: Categories(rng.binomial(4, 0.4, 300), names) for name in "wxyz"}
    binner = Binner.fit(table, np.ones(300), {})
    bins, terms = binner.bins(table), [(0, 1), (1, 3), (0, 1, 2), (0, 1, 3)]
    crossings = {term: Crossing.fit((7,) * len(term), bins[list(term)]) for term in terms}
    scheme = Scheme([Axis(at, np.arange(7)) for at in range(4)], [(0,), (1,), (2,), (3,), *terms], crossings)
    tables = Tables(scheme, on_the_grid(rng.normal(size=scheme.starts[-1])), 0.0)
    crossed = TablesPredictor(binner, [tables], [np.bincount(each, minlength=7) / 300 for each in bins], {})

    found = crossed.contributions(take_rows(table, np.arange(8)), np.zeros(8, int))

    assert 0 < np.count_nonzero(scheme.codes(bins)[-1, :8] == len(crossings[0, 1, 3].keys)) < 8
    assert found == pytest.approx(np.array([enumerated(crossed, table, row) for row in range(8)]), abs=1e-9)


def test_pausing_and_saving_change_no_bit(predictor):
    table, positive = dealerships()
    fit = start(table, positive)[2]

    while not fit.finished:
        fit.advance()
        fit = start(table, positive, saved=bundles.unpack(bundles.pack(*fit.to_saved())))[2]
    loaded = TablesRecord(**predictor.record().as_json()).with_arrays(predictor.arrays())

    assert fit.tables().values.tobytes() == predictor.tables[0].values.tobytes()
    assert loaded.margins(table).tobytes() == predictor.margins(table).tobytes()


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"keys": [3, 3]}, "do not rise"),
        ({"keys": [10**30]}, "no such combination"),
        ({"keys": [3]}, "wrong shape"),
        ({"term": [1, 99]}, "has no table"),
    ],
)
def test_a_damaged_crossing_never_reaches_the_loops(predictor, change, fault):
    record = predictor.record().as_json()
    record["layouts"][0]["crossings"][0].update(change)

    with pytest.raises(InputError, match=fault):
        TablesRecord(**record).with_arrays(predictor.arrays())
