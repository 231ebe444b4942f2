"""A protected column's groups: what they are, what they are compared with, and that they stay the same."""

import numpy as np
import pytest

from svmq import InputError, UsageError
from tests.support.data import loans, save

QUICK = {"id": "id", "kernel": "additive", "interactions": 0, "cv": 2}


def people(rows, seed=0, youngest=18):
    """The safest rows give no sex, and women have more debt. A tenth of the ages are the marker -999."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed + 100)
    sex = np.where(frame.debt + rng.normal(0, 0.4, rows) > 0.7, "female", "male")
    ages = np.where(rng.random(rows) < 0.1, -999, rng.integers(youngest, 70, rows))
    return frame.assign(sex=np.where(frame.debt < 0.1, None, sex), age=ages)


def groups(result, column, table="protected"):
    return {each["value"]: each for each in result[table] if each["column"] == column}


@pytest.fixture(scope="module")
def trained(client):
    options = {"protected": ["sex", "age"], "missing": "-999", **QUICK}
    return client.train(people(2000), "outcome", name="people", **options).wait().result


def test_gaps_are_never_the_reference_although_they_are_approved_most(trained):
    female, male, gaps = (groups(trained, "sex")[value] for value in ("female", "male", "(missing)"))

    assert gaps["approval_rate"] > male["approval_rate"]
    assert {female["reference"], gaps["reference"]} == {"male"}
    assert female["approval_ratio"] == pytest.approx(female["approval_rate"] / male["approval_rate"])


def test_evaluating_and_adjusting_show_the_groups_of_training_in_their_own_order(client, trained):
    older = people(1500, seed=1, youngest=24)

    evaluated = client.evaluate("people", older).wait().result
    recalibrated = client.models.adjust("people:1", older).wait().result
    tightened = client.models.adjust("people:1", cutoff=0.2).wait().result

    bands = list(groups(trained, "age"))
    assert (bands[0].split()[:2], bands[-1]) == (["up", "to"], "(missing)")
    assert bands[1:-1] == sorted(bands[1:-1])
    for result in (evaluated, recalibrated, tightened):
        assert list(groups(result, "age")) == bands
    assert [groups(evaluated, "age")[band]["rows"] for band in (bands[0], "(missing)")] == [
        older.age.between(0, int(bands[0].split()[-1])).sum(),
        (older.age == -999).sum(),
    ]


def test_the_reference_can_be_chosen_and_stays_with_the_version(svmq, client, name):
    book = save(people(1500), "book.csv")
    options = ("--target", "outcome", "--name", name, "--id", "id", "--interactions", 0, "--cv", 2)

    printed = svmq("train", book, *options, "--protected", "sex", "--reference", "Sex=FEMALE")

    adjusted = client.models.adjust(name, cutoff=0.3).wait().result
    inherited = client.evaluate(name, book).wait().result
    overruled = client.evaluate(name, book, by="region", reference={"sex": "male", "region": "north"}).wait()
    assert 'Approval ratios are to "female".' in printed
    for result in (adjusted, inherited):
        assert (
            groups(result, "sex")["female"]["approval_ratio"]
            == 1
            < groups(result, "sex")["male"]["approval_ratio"]
        )
    assert groups(overruled.result, "sex")["female"]["reference"] == "male"
    assert groups(overruled.result, "region", "segments")["west"]["reference"] == "north"


def test_a_number_chooses_the_band_that_holds_it(client, trained):
    result = client.evaluate("people", people(500), reference="age=18").wait().result

    assert {each["reference"] for each in groups(result, "age").values()} == {
        next(iter(groups(trained, "age")))
    }


@pytest.mark.parametrize(
    ("reference", "error", "words"),
    [
        ("sex=man", InputError, 'choose among "male", "female"'),
        ("sex=(missing)", InputError, "not a group"),
        ("region=north", UsageError, '--reference names "region"'),
    ],
)
def test_a_reference_that_names_no_group_is_refused(client, trained, name, reference, error, words):
    with pytest.raises(error, match=words):
        client.train(people(300), "outcome", name=name, protected="sex", reference=reference, **QUICK)
    with pytest.raises(error, match=words):
        client.evaluate("people", people(300), reference=reference)


def test_a_group_whose_risk_is_misstated_either_way_is_in_the_summary(svmq, trained, tmp_path):
    frame = people(3000, seed=2)
    changed = frame.index % 2 == 0
    frame.loc[changed & (frame.sex == "female"), "outcome"] = "good"
    frame.loc[changed & (frame.sex == "male"), "outcome"] = "bad"

    printed = svmq("evaluate", "people", save(frame, "book.csv"), "--report", "report.html")

    summary = (tmp_path / "report.html").read_text().partition("</section>")[0].replace("&#34;", '"')
    for text in (printed, summary):
        assert 'Risk is overstated where "sex" is "female".' in text
        assert 'Risk is understated where "sex" is "male".' in text


def test_recalibrating_on_a_file_without_the_column_keeps_its_groups(client, trained):
    recent = people(1500, seed=3)

    result = client.models.adjust("people:1", recent.drop(columns="sex"), approve=0.6).wait().result
    later = client.models.adjust(f"people:{result['version']}", approve=0.5).wait().result

    scores = client.score(f"people:{result['version']}", people(2000)).wait().to_frame()
    approved = (scores.prediction == "good").groupby(people(2000).sex).mean()
    kept = groups(result, "sex")
    assert {value: kept[value]["approval_rate"] for value in approved.index} == pytest.approx(
        approved.to_dict(), abs=0.03
    )
    assert ("observed" in kept["male"], "observed" in groups(result, "age")["(missing)"]) == (False, True)
    assert 'groups of "sex" are measured on the out-of-fold rows' in str(result["notes"])
    assert groups(later, "sex")["male"]["approval_rate"] < kept["male"]["approval_rate"]


def test_a_note_says_why_a_protected_column_has_no_figures(client, trained, name):
    options = QUICK | {"protected": "age", "missing": "-999", "ignore": "sex", "cv": 0}

    unvalidated = client.train(people(2000), "outcome", name=name, **options).wait().result
    evaluated = client.evaluate(name, people(1000, seed=1, youngest=24)).wait().result
    lacking = client.evaluate(name, loans(200)).wait().result

    assert 'groups of "age", as --cv 0' in str(unvalidated["notes"])
    assert list(groups(evaluated, "age")) == list(groups(trained, "age"))
    assert 'groups of "age", as the file has no such column' in str(lacking["notes"])


def test_scores_and_back_tests_take_a_reference_for_their_segments(svmq, client, name):
    client.train(loans(400), "outcome", name=name, missing="unknown", **QUICK).wait()
    frame = loans(900, seed=1).assign(channel=lambda f: np.where(f.index % 2, "web", "branch"))
    frame.loc[frame.debt < 0.2, "channel"] = "unknown"
    book, asked = save(frame, "book.csv"), ("--by", "channel", "--reference")

    for group in ("web", "branch"):
        for command in (("score", name, book, "-o", "scores.csv"), ("backtest", name, book)):
            printed = svmq(*command, *asked, f"channel={group}")

            assert f'Approval ratios are to "{group}".' in printed
            assert "(missing)" in printed
    with pytest.raises(InputError, match="not a group"):
        client.score(name, book, by="channel", reference="channel=wbe")
