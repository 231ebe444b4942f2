from dataclasses import replace

import numpy as np
import pytest

from svmq.core.data.examples import Examples
from svmq.core.data.folds import MOST_JUDGED_ROWS, Folds
from svmq.core.data.previews import SAMPLED_ROWS, Preview, gather_sample
from svmq.core.data.table import Categories, Levels, Numbers
from svmq.core.data.training_rows import Extract, Shard, TrainingRows, choose_judged_rows, choose_pool
from svmq.store.storage.example_files import load_training_rows, save_features, save_training_rows

ROWS = MOST_JUDGED_ROWS + 200_000
NUMBERS = np.arange(ROWS)
TRUTH = (NUMBERS % 1001 == 0).astype(np.int8)
FOLDS = Folds(np.where(NUMBERS < 10, -1, NUMBERS % 5), tested=NUMBERS < 10)
LEVELS = {"kind": Levels(("rare", "usual"))}

pytestmark = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


def features(rows):
    return {"x": Numbers(rows.astype(float)), "kind": Categories((rows == ROWS - 1) * 1, ("usual", "rare"))}


def stored(store, shards=3, truth=TRUTH):
    """The rows have a rare class, and a category that only the last row has. The first ten are tested."""
    parts, outline = np.array_split(NUMBERS, shards), Examples({}, truth, np.ones(ROWS), ("good", "bad"))
    previews = [
        (part[0], Preview.of(features(part), np.flatnonzero(part >= 10), part, ROWS)) for part in parts
    ]
    unsaved = TrainingRows(
        outline,
        FOLDS,
        choose_judged_rows(outline, FOLDS),
        choose_pool(outline, FOLDS, 2),
        {},
        LEVELS,
        2,
        [Shard(len(part), None) for part in parts],
        lambda: gather_sample(previews, ROWS - 10, LEVELS).labelled(outline),
    )
    files = [save_features(store.files, "jobs/a", features(part)) for part in parts]
    return load_training_rows(store.files.get, save_training_rows(store.files, "jobs/a", unsaved, files))


def test_of_very_many_rows_all_train_and_a_sample_that_weighs_as_much_is_judged(store):
    rows = stored(store)
    judged, folds = rows.judged_outline()

    assert len(judged) == MOST_JUDGED_ROWS
    assert sum(len(rows.held_out(fold)) for fold in range(5)) == np.count_nonzero(~folds.tested)
    assert judged.truth.sum() == TRUTH.sum()
    assert judged.weights.sum() == pytest.approx(ROWS)
    assert len(rows.folds.training_rows(2)) == (ROWS - 10) * 4 // 5
    assert (rows.take(rows.held_out(2)).table["x"].values == rows.judged.rows[folds.validation_rows(2)]).all()


def test_the_sample_shows_each_columns_whole_range_without_being_skewed_by_it(store):
    sample, rows = stored(store).sample

    values, kinds = sample.table["x"].values, sample.table["kind"]
    assert (values == rows).all()
    assert (values.min(), values.max(), kinds.names[kinds.codes[-1]]) == (10, ROWS - 1, "rare")
    assert sample.weights.sum() == pytest.approx(SAMPLED_ROWS, rel=0.01)
    assert sample.weights[[0, -1]].max() < 1e-3
    assert np.average(values, weights=sample.weights) == pytest.approx(ROWS / 2, rel=0.01)


def test_the_sample_does_not_depend_on_where_the_shards_end(store):
    (few, few_rows), (many, many_rows) = (stored(store, shards).sample for shards in (1, 7))

    assert np.array_equal(few_rows, many_rows)
    assert np.array_equal(few.weights, many.weights)


def test_held_out_labels_do_not_decide_which_rows_a_fold_draws(store):
    flipped = np.where(FOLDS.of_row == 2, NUMBERS % 3 == 0, TRUTH).astype(np.int8)

    (usual, factors), (other, its_factors) = (
        stored(store, truth=truth).draw_by_class(2, 12_000) for truth in (TRUTH, flipped)
    )

    assert np.array_equal(usual.table["x"].values, other.table["x"].values)
    assert np.array_equal(factors, its_factors)
    assert (usual.table["x"].values % 5 != 2).all()
    assert usual.truth.sum() == TRUTH[FOLDS.is_training(2)].sum()
    assert factors.sum() == pytest.approx(FOLDS.is_training(2).sum())


def test_drawn_and_held_out_rows_come_from_the_extracts_and_no_shard_is_loaded(store):
    rows = stored(store)
    extracts = [
        Extract(
            each,
            [
                lambda part=part: features(part)
                for part in np.split(each, each.searchsorted(rows.starts[1:-1]))
            ],
        )
        for each in rows.rows_to_extract()
    ]
    without_shards = [Shard(shard.rows, None) for shard in rows.stored]
    extracted = replace(rows, stored=without_shards, extracts=lambda: extracts)

    for read in (lambda each: each.take(each.held_out(3)), lambda each: each.draw_by_class(3, 5_000)[0]):
        assert np.array_equal(read(extracted).table["x"].values, read(rows).table["x"].values)
        assert np.array_equal(read(extracted).table["kind"].codes, read(rows).table["kind"].codes)
