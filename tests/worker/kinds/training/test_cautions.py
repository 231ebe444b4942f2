"""What a lender is told unasked: of features named for sex or the like, and of a score that has shifted."""

import re

import numpy as np
import pytest

from tests.support.data import loans, save


def with_sex(rows, seed=0):
    frame = loans(rows, seed)
    return frame.assign(SEX=np.where(frame.pop("region") == "north", "F", "M"))


def test_a_feature_named_for_sex_is_named_at_training_at_promotion_and_where_reasons_cite_it(
    svmq, client, remote, name
):
    trained = client.train(with_sex(600), "outcome", name=name, id="id", interactions=0, cv=2).wait().result
    new = with_sex(200, seed=1)

    job, plain = client.score(name, new, reasons="adverse").wait(), client.score(name, new).wait()

    reasons = job.to_frame().filter(regex=r"^reason_\d")
    citing = (reasons == "SEX").any(axis=1)
    assert 'The model reads "SEX"' in str(trained["notes"])
    assert f"in {citing.sum()} of the {reasons.reason_1.count()} rows" in str(job.result["notes"])
    assert 'The model reads "SEX"' in svmq("models", "promote", f"{name}:1", "--alias", "fallback")
    assert "SEX" not in str(plain.result["notes"])
    assert 'cite "SEX"' in svmq("audit", name, new.id[citing].iloc[0])
    assert 'cite "SEX"' in remote.predict(name, new[citing][:2], reasons="adverse")["warnings"][0]
    assert "warnings" not in remote.predict(name, new[~citing][:2], reasons="adverse")


@pytest.mark.parametrize(
    ("less_debt", "low", "high", "colour"), [(1, 0, 0.1, None), (0.76, 0.1, 0.25, "33"), (0.5, 0.25, 9, "31")]
)
def test_the_psi_of_the_score_is_printed_and_is_amber_from_a_tenth(
    svmq, credit, monkeypatch, less_debt, low, high, colour
):
    frame = loans(3000, seed=1)
    frame["debt"] *= less_debt
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)

    printed = svmq("score", "credit", save(frame, "new.csv"), "-o", "scores.csv", "--trial")

    (line,) = (line for line in printed.splitlines() if line.startswith("Score PSI"))
    found, psi = re.match(r"Score PSI +(?:\x1b\[(\d+)m)?([\d.]+)", line).groups()
    assert (found, low <= float(psi) < high) == (colour, True), line
