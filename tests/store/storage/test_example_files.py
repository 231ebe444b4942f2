import numpy as np
import pytest

from svmq.core.data.examples import Examples
from svmq.core.data.folds import MOST_JUDGED_ROWS, Folds
from svmq.core.data.table import Categories, Levels, Numbers
from svmq.core.data.training_rows import TrainingRows, choose_judged_rows
from svmq.store.storage.example_files import load_training_rows, save_features, save_training_rows

ROWS = MOST_JUDGED_ROWS + 200_000


@pytest.fixture
def stored(store):
    """In three parts, with a rare class, and a category that only the last row has."""
    rows = np.arange(ROWS)
    parts = [
        {"x": Numbers(part.astype(float)), "kind": Categories((part == ROWS - 1) * 1, ("usual", "rare"))}
        for part in np.array_split(rows, 3)
    ]
    outline = Examples({}, (rows % 1001 == 0) * 1, np.ones(ROWS), ("good", "bad"))
    files = [save_features(store.files, "jobs/a", part) for part in parts]
    folds, levels = Folds(rows % 5), {"kind": Levels(("rare", "usual"))}
    unsaved = TrainingRows(outline, folds, choose_judged_rows(outline, folds), {}, levels, [])
    return load_training_rows(store.files, save_training_rows(store.files, "jobs/a", unsaved, files))


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_of_very_many_rows_all_train_and_a_sample_that_weighs_as_much_is_judged(stored):
    judged, folds = stored.judged_outline()

    assert len(judged) == sum(len(stored.held_out(fold)) for fold in range(5)) == MOST_JUDGED_ROWS
    assert judged.truth.sum() == stored.outline.truth.sum()
    assert judged.weights.sum() == pytest.approx(ROWS)
    assert len(stored.folds.training_rows(2)) == ROWS * 4 // 5
    assert (
        stored.take(stored.held_out(2)).table["x"].values == stored.judged.rows[folds.validation_rows(2)]
    ).all()


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_a_sample_shows_each_columns_whole_range_without_being_skewed_by_it(stored):
    sample, rows = stored.sample(np.arange(10, ROWS), 1000)

    values, kinds = sample.table["x"].values, sample.table["kind"]
    assert (values == rows).all()
    assert (values.min(), values.max(), kinds.names[kinds.codes[-1]]) == (10, ROWS - 1, "rare")
    assert sample.weights.sum() == pytest.approx(1000, abs=1e-3)
