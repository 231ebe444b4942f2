"""A model that predicts a number, on every page."""

import re

import numpy as np
import pytest
from markupsafe import Markup

from tests.support.data import defaults, save

OF_CLASSES = re.compile(
    r"\b(auc|risky?|bad|cut-offs?|approv\w+|probabilit\w+|points|grades?|class(es)?)\b", re.I
)
QUICK = {"task": "regression", "id": "id", "interactions": 0, "cv": 2}
CODES = [{"column": name, "code": name, "text": f"Your {name}"} for name in ("ltv", "age", "region")]


def book(target="exposure", rows=400, seed=0):
    frame = defaults(rows, seed)[["ltv", "age", "region", target]]
    return frame.assign(id=[f"D{seed}-{row}" for row in range(rows)])


@pytest.fixture
def read(http):
    """A page's words, none of which may be about classes."""

    def words_of(path):
        answer = http.get(path)
        assert answer.status_code == 200
        words = Markup(re.split("<main.*?>", answer.text)[1].replace("<", " <")).striptags()
        assert OF_CLASSES.findall(words) == [], path
        return words

    return words_of


def test_a_number_goes_from_an_upload_through_a_gate_to_a_back_test(admin, client, name, tmp_path):
    def is_offered(label):
        return admin.page.get_by_label(label, exact=True).is_visible()

    admin.open("/new")
    admin.upload(save(book(), tmp_path / "defaults.csv"))
    admin.page.get_by_text("More options").click()
    admin.fill({"Cut-off": "0.3", "Target": "exposure", "Model name": name, "Id column": "id", "Folds": "2"})
    assert not is_offered("Epsilon")
    admin.fill({"Task": "regression", "Loss": "poisson", "Interactions": "0"})
    assert (is_offered("Epsilon"), is_offered("Cut-off"), is_offered("Grades")) == (True, False, False)
    admin.page.get_by_label("Leave out: ltv").check()
    admin.press("Start training")
    admin.see("an amount that is never negative")

    client.train(book(), "exposure", name=name, cv=2, unset="ignore").wait()
    admin.follow("Open the model")
    admin.button("Promote version 2").click()
    admin.page.get_by_text("first test it against the champion").click()
    assert not is_offered("Largest shift in approvals")
    admin.page.set_input_files("#gate-file", new := save(book(seed=1), tmp_path / "new.csv"))
    admin.press("Run the gate")
    admin.see("It passes the gate")
    admin.press("Promote to champion")
    assert admin.fits_a_phone()
    assert admin.download("Download ONNX").stat().st_size

    admin.follow("Score a file")
    admin.upload(new)
    assert admin.page.locator("[value=positive]").is_disabled()
    admin.fill({"Reasons": "all"})
    admin.press("Start scoring")
    admin.see("Mean prediction")
    admin.follow("Applicants")
    admin.fill({"Model": name, "Applicant id": "D1-7"})
    admin.press("Look up")
    (online,) = client.predict(name, book(seed=1)[7:8].to_dict("records"))["predictions"]
    assert f"Prediction {online['prediction']:,.0f} of exposure" in admin.text()
    assert "add up in the logarithm of the prediction" in admin.text()

    admin.open(f"/new?kind=backtest&model={name}")
    admin.upload(new)
    admin.press("Start back-test")
    admin.see("Version 2 passes", "main #verdict.good")
    assert admin.page.get_by_role("img", name="Predicted and observed mean").is_visible()
    assert admin.fits_a_phone()


@pytest.mark.parametrize(
    ("target", "kind", "average", "effect"),
    [
        ("lgd", "a share from 0 to 1", " 0 ", r"\+0\.\d+"),
        ("exposure", "an amount that is never negative", "\N{MULTIPLICATION SIGN}1 ", r"\W[2-4]\.?\d?"),
        ("profit", "a number", " 0 ", r"\N{MINUS SIGN}1\d\d"),
    ],
)
def test_a_training_is_told_in_the_terms_of_its_target(client, read, name, target, kind, average, effect):
    job = client.train(frame := book(target), target, name=name, **QUICK).wait()
    report, mean_only = read(f"/v1/jobs/{job.id}/report"), job.result["evidence"]["mean_only"]["metrics"]

    assert mean_only["rmse"] == pytest.approx(np.std(frame[target]))
    assert mean_only["mae"] == pytest.approx(np.abs(frame[target] - frame[target].mean()).mean())
    assert f"Metric {name}:1 Linear regression Predicting the mean RMSE" in report
    for words in (report, read(f"/jobs/{job.id}"), read(f"/models/{name}")):
        assert f"{target} , {kind}" in words
        assert f"The model explains {job.result['metrics']['r2']:.1%} of the target's variance" in words
        assert average in words.partition("Column by column")[2]
        assert re.search(rf" 1\.5\d*: {effect} ", words)


def test_the_other_jobs_have_pages_and_reports(client, http, read, name):
    options = {"kernel": "rbf", "C": [1e3, 1e5], "gamma": 0.5, "epsilon": 10}
    search = client.search(book(), "exposure", name=name, task="regression", id="id", cv=2, **options).wait()
    dated = book().assign(day=np.repeat(["2025-01-01", "2025-02-01", "2025-03-01", "2025-04-01"], 100))
    second = client.train(
        dated,
        "exposure",
        name=name,
        fresh=True,
        time="day",
        test_from="2025-04-01",
        increasing="ltv",
        **QUICK,
    ).wait()
    new = book(seed=1, rows=900)
    new.loc[new["region"] == "west", "exposure"] *= 3
    evaluation = client.evaluate(f"{name}:2", new, against=name, by="region").wait()
    scoring = client.score(name, new, by="region").wait()
    backtest = client.backtest(name, new, by="region").wait()
    adjustment = client.models.adjust(f"{name}:2", reason_codes=CODES).wait()

    expected = {
        search: f"1 {search.result['metrics']['rmse']:,.0f} 100,000 0.5 2",
        second: "The prediction never falls with ltv",
        evaluation: f"It is closer on {evaluation.result['against']['now_right']} rows",
        backtest: 'Predictions run too low where "region" is "west".',
        adjustment: "Your region",
    }
    for job, sentence in expected.items():
        assert sentence in read(f"/jobs/{job.id}")
        assert sentence in read(f"/v1/jobs/{job.id}/report")
    assert f"Mean prediction {scoring.result['mean_prediction']:,.0f}" in read(f"/jobs/{scoring.id}")
    assert "Reason codes" in read(f"/models/{name}/adjust?version=2")
    assert "Champion beside version 3" in read(f"/models/{name}")
    assert (
        f"RMSE</span> {search.result['metrics']['rmse']:,.0f}" in http.get(f"/models?after={name[:-1]}").text
    )
    dataset_id = http.get(f"/v1/jobs/{scoring.id}").json()["dataset_id"]
    recalibration = http.get(f"/new/{dataset_id}?kind=adjust")
    assert recalibration.status_code == 200
    assert f'<option value="{name}"' not in recalibration.text


def test_a_model_that_learned_nothing_is_not_said_to_explain_anything(client, read, name):
    noise = book("profit").assign(profit=np.random.default_rng(0).normal(size=400))
    job = client.train(noise, "profit", name=name, **QUICK).wait()

    assert "The model is not shown to be better than predicting the mean." in read(f"/jobs/{job.id}")
