import io

import numpy as np
import pandas as pd
import pytest

from svmq import InputError, JobFailedError, UsageError
from tests.support.data import GERMAN, blobs, loans


def margins(client, name, frame):
    return client.score(name, frame).wait().to_frame()["margin"].to_numpy()


def test_training_reports_the_model_its_metrics_and_its_certificate(client, name):
    job = client.train(GERMAN, "creditability", name=name, kernel="laplacian").wait()

    result, (fit,) = job.result, job.result["fits"]
    assert (result["model"], result["version"], result["champion"], result["positive"]) == (
        name,
        1,
        True,
        "bad",
    )
    assert result["params"]["kernel"] == "laplacian"
    assert result["metrics"]["auc_low"] < 0.79 < result["metrics"]["auc_high"] < 0.85
    assert 0.75 < result["evidence"]["baseline"]["metrics"]["auc"] < result["metrics"]["auc"]
    assert (fit["label"], fit["converged"], fit["kkt_gap"] < 1e-3) == ("bad", True, True)
    assert fit["objective"] == pytest.approx(fit["primal_objective"], rel=1e-4)
    assert job.data["tasks"] == {"total": 8, "succeeded": 8, "running": 0, "dead": 0, "discarded": 0}


def test_a_later_version_waits_for_promotion_and_keeps_the_positive_label(client, name):
    client.train(loans(), "outcome", name=name, positive="good", cv=0).wait()

    second = client.train(loans(seed=1), "outcome", name=name, cv=0).wait().result

    assert (second["version"], second["champion"], second["positive"]) == (2, False, "good")
    assert client.score(name, loans(5)).wait().result["version"] == 1


def test_many_classes_are_cut_into_tasks_and_get_probabilities_that_sum_to_one(client, name):
    job = client.train(blobs(1000, classes=20), "label", name=name, cv=3, C=4).wait()

    scores = client.score(name, blobs(200, classes=20, seed=1)).wait().to_frame()

    assert f"train {name}: fold 2, classes 11 to 20" in [task["title"] for task in job.tasks()]
    assert np.abs(scores.filter(like="p_").sum(axis=1) - 1).max() < 1e-12
    assert (scores["prediction"].astype(int) == np.arange(200) % 20).mean() > 0.85
    assert "margin" not in scores


def test_balanced_weights_do_not_distort_the_probabilities_of_a_rare_class(client, name):
    frame = loans(6000)
    frame = pd.concat([frame[frame.outcome == "good"][:2850], frame[frame.outcome == "bad"][:150]])
    client.train(frame, "outcome", name=name, cutoff=0.2).wait()

    scores = client.score(name, frame).wait().to_frame()

    assert scores["p_bad"].mean() == pytest.approx(0.05, abs=0.01)
    assert ((scores["p_bad"] >= 0.2) == (scores["prediction"] == "bad")).all()


def test_with_no_validation_there_are_no_probabilities_and_the_margins_sign_decides(client, name):
    client.train(loans(), "outcome", name=name, cv=0).wait()

    scores = client.score(name, loans(seed=1)).wait().to_frame()

    assert list(scores) == ["row", "status", "note", "prediction", "margin", "model_version"]
    assert ((scores["margin"] > 0) == (scores["prediction"] == "bad")).all()


def test_a_weight_of_zero_deletes_a_row_and_a_weight_of_two_repeats_it(client, name):
    frame = loans(200).drop(columns="id")
    weights = np.arange(200) % 3
    options = {"cv": 0, "tol": 1e-7}

    client.train(frame.assign(w=weights), "outcome", name=name, weight="w", **options).wait()
    client.train(frame.loc[frame.index.repeat(weights)], "outcome", name=name, **options).wait()

    np.testing.assert_allclose(
        margins(client, f"{name}:1", frame), margins(client, f"{name}:2", frame), atol=1e-4
    )


def test_the_unit_of_the_weights_does_not_change_the_default_model(client, name):
    sizes = np.resize([0.5, 1.5], len(loans()))
    results = [
        client.train(loans().assign(w=unit * sizes), "outcome", name=name, weight="w").wait().result
        for unit in (1, 1e-3, 1e6)
    ]

    for result in results[1:]:
        assert result["metrics"] == pytest.approx(results[0]["metrics"], abs=1e-3)


def test_copies_within_a_group_do_not_narrow_the_interval(client, name):
    def width(frame):
        metrics = client.train(frame, "outcome", name=name, group="id").wait().result["metrics"]
        return metrics["auc_high"] - metrics["auc_low"]

    assert width(pd.concat([loans()] * 4)) == pytest.approx(width(loans()), rel=0.2)


def test_a_class_weight_moves_the_boundary(client, name):
    for weight in (1, 20):
        client.train(loans(), "outcome", name=name, cv=0, class_weight=f"BAD={weight}").wait()

    light, heavy = (
        client.score(f"{name}:{n}", loans(seed=1)).wait().result["predictions"]["bad"] for n in (1, 2)
    )
    assert heavy > 1.3 * light


def test_two_rows_with_a_constant_column_are_solved(client, name):
    frame = pd.DataFrame({"a": [3, 4], "b": [80000, 80000], "y": [0, 1]})

    result = client.train(frame, "y", name=name, kernel="poly", degree=2, coef0=1, cv=0).wait().result

    assert result["fits"][0]["converged"]
    assert np.sign(margins(client, name, frame)).tolist() == [-1, 1]


def test_ids_dates_and_empty_columns_are_left_out_with_a_note(client, name):
    extra = {"number": np.arange(400)[::-1] * 3 + 7000, "opened": pd.date_range("2020-01-01", periods=400)}

    notes = client.train(loans().assign(**extra, blank=""), "outcome", name=name, cv=0).wait().result["notes"]

    assert list(client.models.get(name)["columns"]) == ["income", "debt", "region"]
    assert [note.split('"')[1] for note in notes] == ["id", "number", "opened", "blank"]
    assert all("--id" in note for note in notes[:2])


def test_a_stray_word_costs_its_row_and_never_makes_a_column_categorical(client, name):
    frame = loans().astype({"income": object})
    frame.loc[41, "income"] = "oops"

    result = client.train(frame, "outcome", name=name, cv=0).wait().result

    assert (result["rows"], result["rejected"]) == (399, 1)
    assert result["rejections"] == [{"row": 42, "cause": 'column "income": "oops" is not a number'}]
    assert client.models.get(name)["columns"]["income"] == "number"


def test_a_missing_marker_is_remembered_for_scoring(client, name):
    frame = loans().astype({"income": object})
    frame.loc[::100, "income"] = "withheld"
    with pytest.raises(InputError, match='row 1, column "income": "withheld" is not a number; 4 of 400'):
        client.train(frame, "outcome", name=name, max_rejects=0)

    client.train(frame, "outcome", name=name, missing="withheld", cv=0).wait()

    assert client.score(name, frame).wait().result["rejected"] == 0


@pytest.mark.parametrize(("width", "kinds"), [(40, {"sparse"}), (3, {"number"})])
def test_libsvm_text_needs_no_target_and_stays_sparse_unless_it_is_full(client, name, width, kinds):
    rng = np.random.default_rng(0)
    lines = [
        f"{sign:+} 1:{sign + rng.normal() / 3:.3f} {rng.integers(2, width + 1)}:1" for sign in [1, -1] * 60
    ]

    client.train(io.BytesIO("\n".join(lines).encode()), name=name).wait()

    scores = client.score(name, io.BytesIO(b"0 1:1.2 99:5\n0 1:-1.2\n")).wait().to_frame()
    assert set(client.models.get(name)["columns"].values()) == kinds
    assert scores["prediction"].tolist() == ["+1", "-1"]


def test_a_fit_that_runs_out_of_time_is_registered_but_not_as_champion(client, name):
    job = client.train(blobs(3000), "label", name=name, cv=0, C=100, gamma=5, time_budget=1e-6).wait()

    assert (job.result["champion"], job.result["fits"][0]["converged"]) == (False, False)
    assert "did not converge" in job.result["warnings"][0]


def test_a_hard_margin_on_inseparable_data_fails_with_nothing_to_replay(client, name):
    job = client.train(blobs(), "label", name=name, kernel="linear", C="inf")

    with pytest.raises(JobFailedError, match="violation"):
        job.wait()

    assert (job.data["tasks"]["dead"], job.data["version"]) == (0, None)


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        ({}, {"target": "outcom"}, InputError, 'no column "outcom"; did you mean "outcome"'),
        ({}, {"target": None}, UsageError, "--target"),
        ({"outcome": "good"}, {}, InputError, 'only one class, "good"'),
        ({}, {"target": "debt"}, InputError, '"debt" is continuous'),
        ({}, {"target": "id"}, InputError, "400 different values, and the limit is 100 classes"),
        ({}, {"ignore": ["income", "debt", "region"]}, InputError, "no column to learn from"),
        (
            {"w": lambda f: 1 * (f.outcome == "good")},
            {"weight": "w"},
            InputError,
            'class "bad" has a weight of zero',
        ),
        ({}, {"positive": "awful"}, InputError, '"awful", but the labels are "bad", "good"'),
        ({}, {"class_weight": "awful=2"}, InputError, '--class-weight names "awful"'),
        ({}, {"class_weight": "bad"}, UsageError, "label=weight"),
        ({}, {"C": 0}, UsageError, "Invalid C: input should be greater than 0"),
        ({}, {"C": "nan"}, UsageError, "Invalid C"),
        ({}, {"gamma": -1}, UsageError, "Invalid gamma"),
        ({}, {"C": "1,2"}, UsageError, "svmq search"),
        ({}, {"cv": 1}, UsageError, "--cv takes"),
        ({}, {"kernel": "gauss"}, UsageError, 'no kernel "gauss": choose from auto, additive, laplacian'),
        ({}, {"colour": "red"}, UsageError, 'no option "colour"'),
    ],
)
def test_bad_input_is_refused_before_any_job_exists(client, name, change, options, error, message):
    with pytest.raises(error, match=message):
        client.train(loans().assign(**change), **{"target": "outcome", "name": name} | options)

    assert client.jobs.list(model=name) == []
