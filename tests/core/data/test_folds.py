import numpy as np
import pytest

from svmq.core.data.folds import make_folds
from svmq.core.errors import InputError

LABELS = ("good", "bad")


def folds_of(truth, wanted=5, seed=0, **columns):
    return make_folds(np.asarray(truth, int), LABELS, wanted, np.random.default_rng(seed), **columns)


def test_stratified_folds_share_out_each_class_and_depend_only_on_the_seed():
    truth = np.arange(103) < 20

    folds, notes = folds_of(truth)

    assert (np.bincount(folds.of_row[truth]).tolist(), notes) == ([4] * 5, [])
    assert sorted(np.bincount(folds.of_row)) == [20, 20, 21, 21, 21]
    assert (folds.of_row == folds_of(truth)[0].of_row).all()
    assert (folds.of_row != folds_of(truth, seed=1)[0].of_row).any()


def test_three_positives_give_three_folds_and_say_so():
    folds, notes = folds_of(np.arange(100) < 3)

    assert (len(folds), notes) == (
        3,
        ['Using 3 folds instead of 5: class "bad" is in only 3 of the 100 rows.'],
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_group_never_straddles_folds(seed):
    rng = np.random.default_rng(seed)
    truth, groups = rng.random(300) < 0.15, rng.zipf(1.3, 300) % 60

    folds, _ = folds_of(truth, groups=groups)

    for fold in range(5):
        held = folds.validation_rows(fold)
        assert not set(groups[held]) & set(groups[folds.training_rows(fold)])
        assert truth[held].any()


def test_all_positives_in_one_group_are_refused_with_the_counts():
    with pytest.raises(InputError, match='class "bad" is in only 1 of the 10 groups'):
        folds_of(np.arange(100) < 10, groups=np.arange(100) // 10)


def test_forward_folds_train_only_on_the_past_and_on_other_borrowers():
    rng = np.random.default_rng(0)
    times, groups = rng.integers(24, size=600).astype(float), rng.integers(400, size=600)

    folds, _ = folds_of(rng.random(600) < 0.3, times=times, groups=groups)

    assert len(folds) == 5
    for fold in range(5):
        past, held = folds.training_rows(fold), folds.validation_rows(fold)
        assert times[past].max() < times[held].min()
        assert not set(groups[past]) & set(groups[held])
    assert len(folds.training_rows(None)) == 600


def test_a_first_period_with_one_class_is_refused():
    with pytest.raises(InputError, match='Fold 1 would train on 10 rows with none of class "bad"'):
        folds_of(np.arange(60) > 30, times=np.arange(60.0))


def test_leave_one_out_has_a_fold_for_each_row_up_to_a_limit():
    assert folds_of([0, 1, 0, 1], "loo")[0].of_row.tolist() == [0, 1, 2, 3]
    with pytest.raises(InputError, match="2,001 models"):
        folds_of(np.arange(2001) % 2, "loo")
