"""The whole product on real data, with the default recipe unless a reference answer needs another."""

import pandas as pd
import pytest

from tests.requirements import public_data

pytestmark = pytest.mark.public_data

TEXTBOOK = {"kernel": "rbf", "loss": "hinge", "class_weight": "none", "cv": 0}


def split(name, rows):
    frame = pd.read_csv(public_data(name))
    return frame[:rows], frame[rows:]


def measure(client, name, train, test, target=None, **options):
    trained = client.train(train, target, name=name, **options).wait().result
    return trained, client.evaluate(name, test).wait().result["metrics"]


def test_credit_default_reaches_an_auc_of_077(client, name):
    train, test = split("credit_default.csv", 24_000)

    assert measure(client, name, train, test, "default", id="ID")[1]["auc"] >= 0.77


def test_on_home_equity_loans_the_default_is_a_blend_that_beats_its_tables(client, name):
    loans = pd.read_csv(public_data("hmeq.csv"))
    train, test = loans[loans.index % 4 > 0], loans[::4]  # The file is sorted by the loan's size.

    trained, blend = measure(client, name, train, test, "BAD")
    _, tables = measure(client, f"{name}-tables", train, test, "BAD", kernel="additive", cv=0)

    assert trained["params"]["kernel"] == "blend"
    assert blend["auc"] >= 0.97
    assert blend["auc"] >= tables["auc"] + 0.01


def test_adult_reaches_an_auc_of_090(client, name):
    files = public_data("adult_train.csv"), public_data("adult_test.csv")

    assert measure(client, name, *files, "income")[1]["auc"] >= 0.90


def test_letter_reaches_94_percent(client, name):
    assert measure(client, name, *split("letter.csv", 16_000), "letter")[1]["accuracy"] >= 0.94


def test_svmguide1_reaches_96_percent(client, name):
    assert measure(client, name, public_data("svmguide1"), public_data("svmguide1.t"))[1]["accuracy"] >= 0.96


def test_the_textbook_recipe_gives_libsvms_answer_on_credit_default(client, name):
    parts = split("credit_default.csv", 24_000)

    trained, metrics = measure(client, name, *parts, "default", id="ID", scale="standard", **TEXTBOOK)

    assert trained["params"]["gamma"] == pytest.approx(1 / 23)
    assert trained["fits"][0]["objective"] == pytest.approx(9014.04, rel=1e-5)
    assert metrics["accuracy"] == pytest.approx(0.8303, abs=1e-3)


@pytest.mark.parametrize(
    ("data", "options", "accuracy"),
    [
        ("a9a", {"kernel": "linear", "C": 0.05, "scale": "none"}, 0.8505),
        ("svmguide1", {"C": 2, "gamma": 2, "scale": "minmax"}, 0.96875),
        ("svmguide3", {"C": 128, "gamma": 0.125, "scale": "minmax"}, 0.87805),
    ],
)
def test_libsvm_files_give_the_published_accuracy(client, name, data, options, accuracy):
    client.train(public_data(data), name=name, **TEXTBOOK | options).wait()

    scores = client.score(name, public_data(f"{data}.t"), keep="label").wait().to_frame()

    assert (scores.label.astype(float) == scores.prediction.astype(float)).mean() == pytest.approx(
        accuracy, abs=1e-3
    )
