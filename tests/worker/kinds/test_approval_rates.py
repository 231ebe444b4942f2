"""A version's approval rate is one figure, and is a share of applicants."""

import pytest

from tests.support.data import loans, save

QUICK = {"id": "id", "kernel": "additive", "interactions": 0}
GRADES = [{"grade": "A", "max_probability": 0.1}, {"grade": "B", "max_probability": 1}]


def approves(client, ref, frame):
    return (client.score(ref, frame).wait().to_frame().prediction == "good").to_numpy()


@pytest.mark.parametrize("rows", [300, 3000])
def test_a_version_has_one_approval_rate(client, name, rows):
    first = client.train(loans(rows), "outcome", name=name, approve=0.85, **QUICK).wait().result

    graded = client.models.adjust(name, grades=GRADES).wait().result

    rates = {
        each["approval_rate"] for each in (graded, graded["adjusted"]["before"], graded["adjusted"]["after"])
    }
    assert rates == {first["approval_rate"]}
    assert first["approval_rate"] == pytest.approx(0.85, abs=1e-9)


def test_a_share_to_approve_is_of_applicants_although_only_the_approved_have_outcomes(svmq, client, name):
    client.train(loans(3000), "outcome", name=name, approve=0.75, cv=2, **QUICK).wait()
    applicants = loans(4000, seed=1)
    booked = applicants[approves(client, name, applicants)]

    printed = svmq("models", "adjust", name, "--calibrate-on", save(booked, "booked.csv"), "--approve", 0.7)
    looser = client.models.adjust(f"{name}:2", approve=0.85).wait().result
    unmoved = client.models.adjust(name, booked).wait().result

    assert approves(client, f"{name}:2", applicants).mean() == pytest.approx(0.7, abs=0.025)
    assert "70.0% of applicants" in printed
    assert "approves 75.0% of applicants" in printed
    for result in (looser, unmoved):
        really = approves(client, f"{name}:{result['version']}", applicants).mean()
        assert result["approval_rate"] == pytest.approx(really, abs=0.025)
    assert looser["approval_rate"] == pytest.approx(0.85, abs=0.002)
