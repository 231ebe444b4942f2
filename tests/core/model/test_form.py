import pytest

from svmq.core.model.form import form_asked_for, inherit_form, named_form, without_kernel
from svmq.core.specs.jobs import SearchSpec, TrainSpec

SCORECARD = {"interactions": [0]}
RBF = {"kernel": ["rbf"], "C": [2.0], "class_weight": "none"}


@pytest.mark.parametrize(
    ("form", "said", "inherited"),
    [
        (SCORECARD, {}, SCORECARD),
        (SCORECARD, {"kernel": "additive"}, SCORECARD),
        (SCORECARD, {"interactions": 200}, {}),
        (SCORECARD, {"C": 2}, {"kernel": ["additive"], **SCORECARD}),
        (SCORECARD, {"kernel": "auto"}, {}),
        (SCORECARD, {"gamma": 0.1}, {}),
        (RBF, {"C": 8}, {"kernel": ["rbf"], "class_weight": "none"}),
        (RBF, {"kernel": "linear"}, {"class_weight": "none"}),
        (RBF, {"increasing": "debt"}, {"class_weight": "none"}),
        ({"kernel": ["poly"]}, {"degree": 2}, {"kernel": ["poly"]}),
        ({}, {"C": 2}, {}),
    ],
)
def test_a_named_form_is_inherited_as_far_as_it_agrees_with_what_is_said(form, said, inherited):
    assert inherit_form(TrainSpec(name="m", **said), form, {}) == inherited


def test_a_search_inherits_the_grid_and_a_training_its_winner():
    grid = {"kernel": ["rbf", "linear"], "C": [1.0, 4.0], "gamma": [0.1]}
    winner = {"kernel": "linear", "C": 4.0, "loss": "squared"}

    assert inherit_form(SearchSpec(name="m"), grid, winner) == grid
    assert inherit_form(TrainSpec(name="m"), grid, winner) == {"kernel": ["linear"], "C": [4.0]}


def test_a_default_is_not_part_of_the_named_form():
    spec = TrainSpec(name="m", interactions=0, cv=3, kernel=[])

    assert named_form(spec) == form_asked_for(spec.as_json()) == SCORECARD


def test_unsetting_the_kernel_drops_the_settings_that_would_imply_another():
    assert without_kernel(RBF) == {"class_weight": "none"}
    assert without_kernel({"kernel": ["additive"], **SCORECARD}) == SCORECARD
