import pytest

from svmq.api.report.findings import list_findings
from svmq.core.specs.results import TrainingResult
from tests.api.report.jobs import train_job


def findings(result):
    return list_findings(TrainingResult(**result))


def tones(result):
    return {finding.headline: finding.tone for finding in findings(result)}


@pytest.mark.parametrize(
    ("logistic_skill", "headline", "tone"),
    [
        (0.3, "The SVM ranks better than a logistic regression.", "good"),
        (0.8, "The SVM is not shown to be better than a logistic regression.", "doubt"),
        (1.5, "The SVM ranks worse than a logistic regression.", "bad"),
    ],
)
def test_the_verdict_on_the_svm_follows_the_interval(logistic_skill, headline, tone):
    assert tones(train_job(logistic_skill=logistic_skill)["result"])[headline] == tone


def test_a_lead_within_the_interval_is_not_called_better():
    result = train_job()["result"]
    result["evidence"]["baseline"]["auc_difference"] = {"value": 0.02, "low": -0.001, "high": 0.041}

    assert "The SVM is not shown to be better than a logistic regression." in tones(result)


def test_guessing_is_called_guessing():
    assert tones(train_job(skill=0)["result"])["The model is not shown to rank better than chance."] == "bad"


def test_the_cut_off_is_told_as_approvals_and_refusals():
    result = train_job()["result"]
    result["evidence"]["confusion"] = [[70, 10], [10, 10]]

    (finding,) = (finding for finding in findings(result) if "cut-off" in finding.headline)

    assert finding.headline == "At the cut-off of 0.5 it approves 80.0% of rows."
    assert finding.detail == (
        "The bad rate is 12.5% among those, against 20.0% among all rows. "
        "It refuses 50.0% of bad rows and 12.5% of good ones."
    )


@pytest.mark.parametrize(("rows", "tone"), [(30, "plain"), (3000, "doubt")])
def test_a_calibration_gap_is_a_doubt_only_when_chance_cannot_explain_it(rows, tone):
    result = train_job()["result"]
    result["evidence"]["calibration"] = [{"predicted": 0.2, "observed": 0.3, "rows": rows}]

    assert (
        tones(result)["Stated probabilities miss the observed rate by up to 10.0 percentage points."] == tone
    )
