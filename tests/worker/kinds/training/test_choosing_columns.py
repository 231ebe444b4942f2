"""`--only` names the features, and `--max-columns` chooses them inside each fold."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from svmq import InputError, UsageError
from tests.support.data import applications, blobs, defaults, spiral

TELLING = {"debt", "age", "income", "late", "job"}
QUICK = {"interactions": 0, "cv": 2}


def train(client, frame, name, target="outcome", **options):
    return client.train(frame, target, name=name, **options).wait().result


def with_noise(frame, columns=4):
    noise = np.random.default_rng(1).normal(size=(columns, len(frame)))
    return frame.assign(**{f"noise_{at}": each for at, each in enumerate(noise)})


@pytest.fixture(scope="module")
def chosen(client):
    return train(client, applications(), "five-columns", max_columns=5, interactions=0, special="late=-9")


def test_the_telling_columns_are_kept_and_each_other_has_its_reason(chosen):
    dropped = {each["column"]: each for each in chosen["dropped"]}

    assert set(chosen["columns"]) == TELLING
    assert {name: each["why"] for name, each in dropped.items()} == {"twin": "redundant"} | {
        f"noise_{at}": "weak" for at in range(6)
    }
    frame = applications()
    assert dropped["twin"]["same_as"] == "debt"
    assert dropped["twin"]["correlation"] == pytest.approx(frame.twin.corr(frame.debt), abs=0.03)


def test_the_curve_has_what_so_many_columns_would_score(client, name, chosen):
    curve = {each["columns"]: each["auc"] for each in chosen["selection"]}

    two = train(client, applications(), name, max_columns=2, interactions=0, special="late=-9")

    assert list(curve) == list(range(1, 13))
    assert curve[1] < curve[2] < curve[3] < curve[4] < curve[5]
    assert curve[5] == pytest.approx(chosen["metrics"]["auc"], abs=0.002)
    assert curve[2] == pytest.approx(two["metrics"]["auc"], abs=0.003)


def test_a_file_to_score_or_evaluate_needs_only_the_kept_columns(client, chosen):
    later = applications(seed=1)[[*TELLING, "outcome"]]

    scores = client.score("five-columns", later).wait().to_frame()
    tested = client.evaluate("five-columns", later).wait().result

    assert tested["metrics"]["auc"] == pytest.approx(roc_auc_score(later.outcome == "bad", scores.margin))
    assert tested["evidence"]["baseline"]["metrics"]["auc"] > 0.7


def test_choosing_among_pure_noise_does_not_flatter_the_model_or_its_baseline(client, name):
    """Chosen on all rows, ten of these would cross-validate at 0.70. Chance moves it by 0.025."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 200))).add_prefix("x").assign(outcome=rng.permutation(600) % 2)

    result = train(client, frame, name, max_columns=10, interactions=0, positive=1)

    assert len(result["columns"]) == 10
    on_the_curve = next(each["auc"] for each in result["selection"] if each["columns"] == 10)
    aucs = result["metrics"]["auc"], result["evidence"]["baseline"]["metrics"]["auc"], on_the_curve
    assert aucs == pytest.approx((0.5,) * 3, abs=3 * 0.025)


def test_the_default_recipe_blends_on_the_kept_columns(client, name):
    frame = with_noise(spiral())

    result = train(client, frame, name, "label", id="id", max_columns=4, cv=3, positive=1)
    scores = client.score(name, spiral(seed=1), reasons="all").wait().to_frame()

    assert (result["params"]["kernel"], set(result["columns"])) == ("blend", set("abcd"))
    assert roc_auc_score(spiral(seed=1).label, scores.margin) == pytest.approx(
        result["metrics"]["auc"], abs=0.02
    )


def test_columns_and_bins_are_limited_for_a_number_and_for_many_classes(client, name):
    amounts = with_noise(defaults()[["ltv", "age", "region", "profit"]])
    options = {"max_columns": 3, "max_bins": 4, **QUICK}

    number = train(client, amounts, name, "profit", task="regression", **options)
    classes = train(
        client, with_noise(blobs(600, 4)), f"{name}-classes", "label", **options | {"max_columns": 2}
    )

    assert (set(number["columns"]), set(classes["columns"])) == ({"ltv", "age", "region"}, {"x", "y"})
    rmse = {each["columns"]: each["rmse"] for each in number["selection"]}
    assert rmse[1] > rmse[2] > rmse[3] == pytest.approx(20, rel=0.15)
    assert classes["metrics"]["accuracy"] > 0.85
    scores = client.score(name, amounts.assign(age=1, region="north"), max_unfamiliar=1).wait().to_frame()
    assert scores.prediction.nunique() == 4


def test_the_curve_of_leave_one_out_is_an_rmse(client, name):
    frame = defaults(30)[["ltv", "age", "profit"]]

    result = train(
        client,
        frame,
        name,
        "profit",
        task="regression",
        max_columns=2,
        kernel="additive",
        interactions=0,
        cv="loo",
    )

    assert result["selection"][-1]["rmse"] == pytest.approx(result["metrics"]["rmse"], rel=0.05)


def test_a_search_shares_each_folds_choice(client, name):
    options = {"kernel": "additive", "interactions": [0, 2], "loss": "logistic", "cv": 2, "max_columns": 3}

    result = client.search(applications(), "outcome", name=name, **options).wait().result

    assert (len(result["columns"]), len(result["candidates"])) == (3, 2)


def test_only_names_the_features_and_is_inherited(client, name):
    frame = applications(600).rename(columns={"age": "age, in years"})

    first = train(client, frame, name, only=["debt, Income", "age, in years"], **QUICK)
    second = train(client, frame.assign(new=frame.twin), name, cv=2)
    third = train(client, frame, name, cv=2, unset="only=debt")
    fourth = train(client, frame, name, cv=2, unset="only")

    assert set(first["columns"]) == set(second["columns"]) == {"debt", "income", "age, in years"}
    assert set(third["columns"]) == {"income", "age, in years"}
    assert len(fourth["columns"]) == 12


def test_chosen_columns_stay_until_the_limit_changes_and_then_come_from_the_users_own_list(client, name):
    frame, later = applications(), applications(seed=1)
    first = train(client, frame, name, only="debt,twin,age,job", max_columns=1, **QUICK)

    second = train(client, later.assign(debt=later.noise_0), name, cv=2)
    client.models.promote(f"{name}:2", force=True)
    third = train(client, later, name, cv=2, max_columns=3)

    assert list(first["columns"]) == list(second["columns"]) == ["debt"]
    assert set(third["columns"]) == {"debt", "age", "job"}


def test_only_the_kept_columns_need_reason_codes(client, name):
    codes = [{"column": column, "code": column, "text": f"Your {column}"} for column in ("debt", "age")]
    frame = applications()[["debt", "age", "noise_0", "outcome"]]

    assert train(client, frame, name, max_columns=2, reason_codes=codes, **QUICK)["reason_codes"]
    with pytest.raises(InputError, match='no reason code for "age"'):
        train(client, frame, name, max_columns=2, reason_codes=codes[:1], fresh=True, **QUICK)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"only": "debt,nothing"}, InputError, 'no column "nothing"'),
        ({"only": "debt,job", "protected": "job"}, UsageError, '"job", which is --protected'),
        ({"only": "outcome"}, UsageError, '"outcome", which is --target'),
        (
            {"max_columns": 3, "kernel": "rbf"},
            UsageError,
            "--max-columns cannot be honoured by the rbf kernel",
        ),
        ({"max_columns": 0}, UsageError, "max-columns"),
    ],
)
def test_what_cannot_work_is_refused(client, name, options, error, message):
    with pytest.raises(error, match=message):
        train(client, applications(200), name, **options)
