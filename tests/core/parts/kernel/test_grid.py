import numpy as np
import pytest

from svmq.core.data.encoded import Encoded
from svmq.core.errors import UsageError
from svmq.core.evidence.leaderboard import best_first, rounds_of_folds
from svmq.core.parts.kernel.grid import edges_touched, list_choices, list_kernel_settings
from svmq.core.specs.jobs import SearchSpec
from svmq.core.training.candidates import with_kernel


def grid(stretch=1.0, **options):
    points = Encoded.from_dense(stretch * np.random.default_rng(0).normal(size=(200, 3)))
    return list_kernel_settings(
        with_kernel(SearchSpec.from_options(name="m", **options), True), points, np.ones(200)
    )


def test_a_parameter_that_a_kernel_ignores_makes_no_extra_candidates():
    found = grid(kernel="linear,rbf,poly", C="1,1,2", gamma="0.1,1", degree="2,3")

    assert [candidate.choice.kernel for candidate in found] == ["linear"] * 2 + ["rbf"] * 4 + ["poly"] * 8


def test_the_default_grid_follows_the_datas_scale():
    assert [c.gamma for c in grid(stretch=1000)] == pytest.approx([c.gamma / 1000 for c in grid()])


def test_an_oversized_grid_is_refused_with_its_size():
    with pytest.raises(UsageError, match="900 candidates, and the limit is 500"):
        grid(C=list(range(1, 31)), gamma=list(range(1, 31)))


def test_a_tie_goes_to_the_simpler_model():
    found = grid(kernel="rbf,linear", C="1,10", gamma="0.1,1")

    metrics = {at: {"auc": 0.9 + at * 1e-9} for at in range(len(found))}
    ranked = best_first([candidate.complexity() for candidate in found], metrics, "auc")

    simplest = [(found[at].choice.kernel, found[at].C, found[at].gamma) for at in ranked[:4]]
    assert simplest == [("linear", 1, 1), ("linear", 10, 1), ("rbf", 1, 0.1), ("rbf", 1, 1)]


def test_a_loss_is_better_when_lower():
    assert best_first(grid(), {0: {"brier": 0.2}, 1: {"brier": 0.1}}, "brier") == [1, 0]


def test_only_a_winner_on_the_edge_gets_a_note():
    found = grid(C="1,2,3", gamma="0.1,1,10")

    assert edges_touched(found[4], found) == []
    assert ["largest C (3)" in note for note in edges_touched(found[5], found)] == [True]


@pytest.mark.parametrize(("folds", "sizes"), [(2, [1, 1]), (5, [1, 1, 3]), (10, [2, 2, 6])])
def test_halving_uses_each_fold_once(folds, sizes):
    rounds = rounds_of_folds(folds, halving=True)

    assert ([len(part) for part in rounds], [fold for part in rounds for fold in part]) == (
        sizes,
        [*range(folds)],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": 2}, "--degree does nothing for the laplacian kernel: .* --kernel poly"),
        ({"kernel": "linear", "gamma": 0.1}, "--gamma does nothing for the linear kernel"),
        ({"kernel": "linear,rbf", "coef0": 1}, "--coef0 does nothing for the linear or rbf kernel"),
    ],
)
def test_a_parameter_that_no_kernel_uses_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        grid(**options)


def test_the_sigmoid_gets_the_hinge_unless_told_otherwise():
    def losses(**options):
        spec = SearchSpec(name="m", kernel="rbf,sigmoid", gamma=1, **options)
        return [choice.loss for choice, _ in list_choices(spec)]

    assert (losses(), losses(loss="squared")) == (["squared", "hinge"], ["squared", "squared"])
