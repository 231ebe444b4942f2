import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from svmq import InputError, Regressor, UsageError
from tests.support.data import defaults

QUICK = {"interactions": 0, "cv": 2}
REGRESSION = {"task": "regression", **QUICK}


def book(target="exposure", **options):
    return defaults(**options)[["ltv", "age", "region", target]]


@pytest.fixture(scope="module")
def ead(client):
    return client.train(book(), "exposure", name="ead", **REGRESSION).wait().result


def test_a_file_a_request_and_the_estimator_give_the_same_numbers(client, ead, tmp_path):
    new = book(rows=50, seed=1).drop(columns="exposure")
    expected = Regressor(**QUICK).fit(book().iloc[:, :3], book()["exposure"]).predict(new)

    result = client.score("ead:1", new, tmp_path / "scores.csv", reasons="adverse").wait().result
    scores, online = pd.read_csv(tmp_path / "scores.csv"), client.predict("ead:1", new.to_dict("records"))

    assert (
        scores["prediction"].tolist()
        == [each["prediction"] for each in online["predictions"]]
        == expected.tolist()
    )
    assert result["mean_prediction"] == pytest.approx(expected.mean())
    assert scores["contribution_1"].min() > 0
    assert scores["reason_1"][new["ltv"].argmax()] == "ltv"


def test_the_terminal_speaks_of_a_number(svmq, ead):
    printed = svmq("models", "show", "ead:1")

    assert f"RMSE {ead['metrics']['rmse']:,.0f} (" in printed
    assert "the logarithm of the prediction" in printed
    assert "Linear regression" in printed
    assert not any(word in printed for word in ("AUC", "Cut-off", "Classes", "Approves"))


def test_a_later_version_inherits_the_task_and_is_compared_by_its_rmse(client, ead):
    second = client.train(book(), "exposure", name="ead", cv=2, ignore="ltv").wait().result
    new = book(seed=2)

    result = client.evaluate(f"ead:{second['version']}", new, against="ead:1", by="region").wait().result

    ours, theirs = (
        root_mean_squared_error(new["exposure"], client.models.load(f"ead:{version}").predict(new))
        for version in (second["version"], 1)
    )
    assert second["inherited"]["task"] == result["task"] == "regression"
    assert result["metrics"]["rmse"] == pytest.approx(ours)
    assert result["against"]["rmse_difference"]["value"] == pytest.approx(ours - theirs)
    assert result["against"]["rmse_difference"]["low"] > 0
    observed = {each["value"]: each["observed"] for each in result["segments"]}
    assert observed == pytest.approx(new.groupby("region")["exposure"].mean().to_dict())


@pytest.mark.parametrize("options", [{"fresh": True}, {"task": "classification"}, {"unset": "task"}])
def test_a_model_keeps_its_task(client, ead, options):
    with pytest.raises(UsageError, match='Model "ead" is a regression'):
        client.train(book(), "region", name="ead", **options)


def test_a_saved_regressor_is_imported_but_not_into_a_model_of_classes(client, credit, name, tmp_path):
    Regressor(target="lgd", **QUICK).fit(book("lgd")).save(tmp_path / "lgd.json")

    assert client.models.import_file(tmp_path / "lgd.json", name)["champion"]
    with pytest.raises(UsageError, match="keeps its task"):
        client.models.import_file(tmp_path / "lgd.json", "credit")


def test_a_search_tries_both_losses_and_ranks_by_rmse(client, name):
    result = client.search(book(), "exposure", name=name, **REGRESSION).wait().result

    errors = [each["metrics"]["rmse"] for each in result["candidates"]]
    assert [each["params"]["loss"] for each in result["candidates"]] == ["poisson", "squared"]
    assert errors == sorted(errors)
    assert (result["metric"], result["metrics"]["rmse"], result["link"]["name"]) == ("rmse", errors[0], "log")


def test_later_rows_only_test_the_model_and_set_none_of_its_terms(client, name):
    rows = book("profit").assign(month=np.arange(600) // 50, branch=np.arange(600) // 5)
    rows.loc[rows["month"] >= 10, "profit"] += 500
    options = {"time": "month", "test_from": 10, "group": "branch", "protected": "region"}

    result = client.train(rows, "profit", name=name, **options, **REGRESSION).wait().result

    risk = result["out_of_time"]["risk"]
    assert result["link"]["mean"] == pytest.approx(rows["profit"][:500].mean())
    assert risk["differs"]
    assert risk["observed"] - risk["stated"] == pytest.approx(500, abs=20)
    assert {each["value"] for each in result["protected"]} == {"north", "south", "west"}


def test_the_target_is_read_in_the_files_notation_and_bad_cells_are_rejected(client, name, tmp_path):
    rows = book().assign(exposure=[f"{value:.2f}".replace(".", ",") for value in book()["exposure"]])
    rows.loc[:2, "exposure"] = ["", "open", "1e200"]
    rows.to_csv(tmp_path / "book.csv", sep=";", decimal=",", index=False)

    result = client.train(tmp_path / "book.csv", "exposure", name=name, **REGRESSION).wait().result

    assert [each["cause"].partition(": ")[2] for each in result["rejections"]] == [
        "the value is missing",
        '"open" is not a number',
        '"1e200" is too large to predict',
    ]
    assert result["link"]["mean"] == pytest.approx(book()["exposure"][3:].mean())


@pytest.mark.parametrize(
    ("target", "options", "refusal"),
    [
        ("lgd", {}, "continuous.*--task regression"),
        ("region", REGRESSION, "holds words"),
        ("one", REGRESSION, "the same in every row"),
        ("profit", REGRESSION | {"loss": "poisson"}, "never negative.*below 0"),
        ("exposure", REGRESSION | {"loss": "logistic"}, "a share.*above 1"),
        ("lgd", REGRESSION | {"epsilon": 0.1}, "--interactions does nothing for the laplacian"),
        ("region", {"epsilon": 0.1}, "--epsilon is for a target that is a number"),
        ("region", {"loss": "poisson"}, "--loss poisson is for a target that is a number"),
        *(
            ("lgd", REGRESSION | {option: value}, f"--{option.replace('_', '-')} is for classes")
            for option, value in {
                "cutoff": 0.3,
                "approve": 0.8,
                "positive": 1,
                "class_weight": "none",
                "points": 700,
                "base_rate": 0.1,
            }.items()
        ),
    ],
)
def test_what_makes_no_sense_is_refused_in_a_sentence(client, name, target, options, refusal):
    with pytest.raises((InputError, UsageError), match=refusal):
        client.train(defaults(60).assign(one=0.1), target, name=name, **options).wait()


def test_its_notes_and_tasks_speak_of_no_risk_and_no_logistic_regression(client, name):
    job = client.train(
        book(), "exposure", name=name, decreasing="ltv", kernel="additive", **REGRESSION
    ).wait()

    assert 'the target moves against the direction that "ltv"' in " ".join(job.result["notes"])
    assert "baseline" in str(job.tasks())
    assert "logistic" not in str(job.tasks())
