"""Which weights count loans, and which belong to one loan each."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from svmq.core.data.counts import MOST_SPREAD_ROWS, loans_per_row, spread_counts
from svmq.core.specs.reading import Layout
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.counted import find_counts


def book(loans, levels, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.integers(levels, size=loans), "b": rng.integers(3, size=loans)})
    return frame.assign(
        month=rng.integers(12, size=loans),
        bad=1 * (rng.random(loans) < 0.03 + 0.2 * frame.a / levels),
        money=rng.lognormal(9, 1, loans).astype(int) + 500,
    )


def grouped(frame, *keys):
    return frame.groupby([*keys, "bad"]).agg(w=("money", "size"), money=("money", "sum")).reset_index()


def counts_in(frame, weight="w", rows_in_file=None):
    columns = {name: pa.array(frame[name].astype(str).tolist(), pa.string()) for name in frame}
    table = pa.table(columns | {"": pa.nulls(len(frame), pa.string())})
    layout = Layout(format="csv", columns=list(frame), rows=rows_in_file or len(frame))
    return find_counts(Cells(table, layout, "book.csv"), "bad", weight, ["a", "b"])


def is_counted(*arguments, **options):
    return counts_in(*arguments, **options) is not None


@pytest.mark.parametrize(("loans", "levels"), [(300, 1), (100_000, 10), (3000, 100), (3000, 1000)])
def test_counts_are_recognised_whether_large_or_small(loans, levels):
    assert is_counted(grouped(book(loans, levels), "a", "b"))


def test_a_table_may_be_grouped_by_a_column_that_the_model_leaves_out():
    assert is_counted(grouped(book(3000, 10), "a", "b", "month").reset_index())


def test_a_sample_of_a_long_table_shows_its_counts():
    table = grouped(book(100_000, 2000), "a", "b")

    assert is_counted(table.sample(frac=0.2, random_state=0), rows_in_file=len(table))


@pytest.mark.parametrize("levels", [2, 30, 1000, 10**6])
@pytest.mark.parametrize("seed", range(3))
def test_sampling_weights_and_exposures_of_single_loans_are_not_counts(levels, seed):
    loans = book(3000, levels, seed).drop(columns="month")
    balanced = loans.groupby("bad").head(loans.bad.sum()).drop(columns="money")

    assert not is_counted(loans.rename(columns={"money": "w"}))
    assert not is_counted(balanced.assign(w=np.where(balanced.bad, 1, 20)))


def test_totals_of_money_are_not_counts():
    sparse, dense = (grouped(book(5000, levels), "a", "b").drop(columns="w") for levels in (300, 10))

    assert not is_counted(sparse.rename(columns={"money": "w"}))
    cautious = counts_in(dense.rename(columns={"money": "Total Exposure"}), "Total Exposure")
    assert (cautious.exact, 500 < dense.money.sum() / cautious.per_row <= 5000) == (False, True)


@pytest.mark.parametrize("unit", [1e-3, 1e-5, 1.37])
def test_counts_in_another_unit_are_spread_over_no_more_loans_than_there_were(unit):
    table = grouped(book(100_000, 10), "a", "b").drop(columns="money")

    counted = counts_in(table.assign(w=table.w * unit))

    assert counted.per_row == pytest.approx(table.w.min() * unit)


def test_applicants_listed_under_both_labels_by_reject_inference_are_not_totals():
    loans = book(300, 10**6).drop(columns=["month", "money"]).assign(w=np.linspace(0.01, 0.5, 300))
    both = pd.concat([loans.assign(bad=1), loans.assign(bad=0, w=1 - loans.w)])

    assert not is_counted(both)
    assert not is_counted(both.assign(w=both.w * 3))


def test_millions_of_loans_share_a_bounded_number_of_rows_and_keep_their_weight():
    counts = np.array([3e9, 5e8, 7, np.nan])

    rows, weights = spread_counts(np.arange(3), counts, loans_per_row(np.nansum(counts), columns=4))

    assert MOST_SPREAD_ROWS / 2 < len(rows) <= MOST_SPREAD_ROWS + 3
    assert np.bincount(rows, weights[rows]) == pytest.approx(counts[:3])
