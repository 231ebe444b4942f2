"""Adjusting a version's policy, and the notices that follow from it."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from svmq import InputError, UsageError
from tests.support.data import blobs, loans, save

GRADES = "grade,max_probability\nA,0.05\n2,0.3\nC,1\n"
CODES = (
    "column,code,text\nDebt,01,Your debt is high\nincome,01,Your debt is high\nregion,R2,=Where you live\n"
)


def text(content):
    return io.BytesIO(content if isinstance(content, bytes) else content.encode())


def scores(client, ref, frame, **options):
    return client.score(ref, frame, **options).wait().to_frame()


def adjusted(client, ref, *data, **options):
    result = client.models.adjust(ref, *data, **options).wait().result
    return f"{result['model']}:{result['version']}", result


@pytest.fixture(scope="module")
def base(client):
    return client.train(loans(4000), "outcome", name="policy", id="id", kernel="additive").wait().result


def test_a_new_cutoff_is_a_new_version_with_the_same_margins_that_waits(svmq, client, base):
    new = loans(3000, seed=1)

    printed = svmq("models", "adjust", "policy", "--approve", 0.8, "--points-double", 40, "--reason", "July")

    version = client.models.get("policy")["versions"][0]
    before, after = scores(client, "policy", new), scores(client, f"policy:{version['version']}", new)
    assert after.margin.equals(before.margin)
    assert (after.prediction == "good").mean() == pytest.approx(0.8, abs=0.02)
    assert (after.points - 600).to_numpy() == pytest.approx(2 * (before.points - 600), abs=0.02)
    assert (version["aliases"], version["adjusted"]["reason"]) == ([], "July")
    assert version["metrics"]["auc"] == base["metrics"]["auc"]
    assert "80.0% of rows, with a bad rate of" in printed


def test_an_adjustment_changes_only_the_evidence_that_it_touches(client, name):
    frame = loans(2000).assign(sex=np.tile(["f", "m"], 1000))
    first = client.train(frame, "outcome", name=name, id="id", protected="sex", cv=2).wait().result

    (_, cut), (_, scaled) = adjusted(client, name, approve=0.6), adjusted(client, name, points_double=40)

    def aucs(result):
        return {each["value"]: each["metrics"]["auc"] for each in result["protected"]}

    assert (cut["metrics"]["brier"], "accuracy" in cut["metrics"]) == (first["metrics"]["brier"], False)
    assert cut["evidence"]["calibration"] == first["evidence"]["calibration"]
    assert cut["evidence"]["confusion"] != first["evidence"]["confusion"]
    assert aucs(cut) == aucs(first) != {}
    before, after = (
        np.median([band["points_to"] for band in each["evidence"]["bands"]]) for each in (first, scaled)
    )
    assert after - 600 == pytest.approx(2 * (before - 600), abs=5)


def test_training_says_what_its_cutoff_does_and_can_aim_at_a_share(client, name):
    result = (
        client.train(loans(3000), "outcome", name=name, id="id", approve=0.6, kernel="additive").wait().result
    )

    found = scores(client, name, new := loans(5000, seed=1))

    approved = found.prediction == "good"
    assert (result["approval_rate"], approved.mean()) == pytest.approx((0.6, 0.6), abs=0.025)
    assert result["bad_rate"] == pytest.approx((new.outcome[approved] == "bad").mean(), abs=0.02)


def test_recalibrating_is_a_logistic_regression_on_the_margins(client, base):
    recent = loans(2000, seed=2)
    recent.loc[(recent.debt > 0.3) & (recent.index % 4 == 0), "outcome"] = "bad"
    recent.loc[recent.index % 9 == 0, "outcome"] = "good"
    scorecard = (
        client.train(loans(2000), "outcome", name="policy-card", id="id", interactions=0).wait().result
    )

    ref, result = adjusted(client, f"{scorecard['model']}:1", recent, approve=0.7)

    found = scores(client, ref, recent)
    best = LogisticRegression(C=1e9).fit(found[["margin"]], recent.outcome == "bad")
    assert found.p_bad.to_numpy() == pytest.approx(best.predict_proba(found[["margin"]])[:, 1], abs=0.003)
    assert (found.prediction == "good").mean() == pytest.approx(0.7, abs=0.001) == result["approval_rate"]


def test_a_few_outcomes_move_only_the_level(client, base):
    few = loans(60, seed=3)

    ref, result = adjusted(client, "policy:1", few)

    before, after = scores(client, "policy:1", few), scores(client, ref, few)
    assert after.p_bad.mean() == pytest.approx((few.outcome == "bad").mean(), abs=1e-6)
    assert np.ptp(after.points - before.points) < 0.03
    assert "uncertain" in result["notes"][0]


def test_a_base_rate_undoes_sampling_by_label_at_training_or_later(client, name):
    book = loans(30_000, seed=4)
    book = book[(book.outcome == "good") | (book.index % 6 == 0)]
    rate = (book.outcome == "bad").mean()
    sampled = loans(6000).groupby("outcome").head(1500)
    options = {"name": name, "id": "id", "kernel": "additive"}
    client.train(sampled, "outcome", **options).wait()
    client.train(sampled, "outcome", base_rate=rate, approve=0.9, **options).wait()

    later, _ = adjusted(client, f"{name}:1", base_rate=rate, approve=0.9)
    again, _ = adjusted(client, later, base_rate=rate)

    assert scores(client, f"{name}:1", book).p_bad.mean() > 2 * rate
    for ref in (f"{name}:2", later, again):
        found = scores(client, ref, book)
        assert found.p_bad.mean() == pytest.approx(rate, rel=0.15)
        assert (found.prediction == "good").mean() == pytest.approx(0.9, abs=0.02)


def test_grades_and_notices_agree_in_batch_online_and_audit_and_are_inherited(client, remote, name):
    options = {"name": name, "id": "id", "kernel": "additive", "cv": 2}
    client.train(loans(2000), "outcome", grades=text(GRADES), reason_codes=text(CODES), **options).wait()
    plain, _ = adjusted(client, name, reason_codes=[], grades=[])
    new = loans(300, seed=1)

    found, apart = (scores(client, ref, new, reasons="adverse") for ref in (name, plain))
    online = remote.predict(name, new[:20], reasons="adverse")["predictions"]
    inherited = client.train(loans(500), "outcome", **options).wait().result

    assert found.grade.tolist() == pd.cut(found.p_bad, [-1, 0.05, 0.3, 1], labels=["A", "2", "C"]).tolist()
    assert (found.filter(like="contribution").fillna(1) > 0).all(axis=None)
    assert found.reason_code_3.isna().all()
    assert found.reason_code_1[found.prediction == "good"].notna().any()
    both = (apart.reason_1.isin(["debt", "income"]) & apart.reason_2.isin(["debt", "income"])).to_numpy()
    assert found.contribution_1[both].to_numpy() == pytest.approx(
        apart.contribution_1[both] + apart.contribution_2[both], abs=2e-6
    )
    assert found[both][["reason_1", "reason_code_1"]].equals(
        apart[both][["reason_1"]].assign(reason_code_1="01")
    )
    assert [each["grade"] for each in online] == found.grade[:20].tolist()
    assert [[r["text"] for r in each["reasons"]] for each in online] == [
        row.dropna().tolist() for _, row in found.filter(like="reason_text")[:20].iterrows()
    ]
    assert [each["matches"] for each in client.audit(name, new.id[0])] == [True, True]
    assert not {"grade", "reason_code_1"} & set(apart)
    assert {"grades", "reason_codes"} <= inherited["inherited"].keys()


def test_nobody_without_late_payments_is_told_of_them_although_a_gap_is_safer_still(client, name):
    rng = np.random.default_rng(0)
    frame = loans(4000).assign(late=np.where(rng.random(4000) < 0.5, np.nan, rng.poisson(0.3, 4000)))
    frame.loc[frame.late.isna() & (rng.random(4000) < 0.9), "outcome"] = "good"
    frame.loc[frame.late > 1, "outcome"] = "bad"
    for options in ({"kernel": "additive"}, {"increasing": "late"}):
        client.train(frame, "outcome", name=name, id="id", cv=2, **options).wait()

    free, bound = (
        scores(client, f"{name}:{at}", frame, reasons="adverse").filter(regex=r"^reason_\d") == "late"
        for at in (1, 2)
    )

    assert free[frame.late == 0].any(axis=None)
    assert not bound[frame.late == 0].any(axis=None)
    assert bound[frame.late > 1].any(axis=1).all()


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffGrade;Max_Probability\r\nA;0,05\r\n2;0,3\r\nC;1\r\n\r\n",
        "grade,max_probability\nC,100%\n2,30%\nA,5%\n",
        "grade\tmin_probability\tmax_probability\tnote\nA\t0\t0.05\tx\n2\t0.05\t0.3\t\nC\t0.3\t1\t\n",
    ],
)
def test_grades_as_people_save_them(client, base, content):
    _, result = adjusted(client, "policy:1", grades=text(content))

    assert [tuple(each.values()) for each in result["grades"]] == [("A", 0.05), ("2", 0.3), ("C", 1)]


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"grades": "grade,max_probability\nA,0.2\nB,0.1\nC,1\n"}, InputError, '"A" and "B" overlap'),
        ({"grades": "grade,max_probability\nA,0.2\nB,0.9\n"}, InputError, "leave a gap"),
        ({"grades": "grade,max_probability\nA,0.2\nA,1\n"}, InputError, "listed twice"),
        ({"grades": "grade,max_probability\nA,5\nB,100\n"}, InputError, "write 5% or 0.05"),
        ({"grades": "grade,max_probability\nA,low\nB,1\n"}, InputError, "row 1.*not a number"),
        (
            {"grades": "grade,min_probability,max_probability\nA,0,0.1\nB,0.2,1\n"},
            InputError,
            '"B" leaves a gap',
        ),
        ({"grades": GRADES.encode("utf-16")}, InputError, "save it as CSV UTF-8"),
        ({"grades": "grade,pd\nA,1\n"}, InputError, "max_probability"),
        ({"grades": "grade,max_probability\n"}, InputError, "no .*rows"),
        ({"grades": "A,0.1\nB,0.3\nC,1\n"}, InputError, "must begin with the line grade,max_probability"),
        ({"reason_codes": "column,code,text,missing_text\ndebt,R1,High,Unknown\n"}, InputError, "needs both"),
        ({"reason_codes": CODES.replace("region", "zone")}, InputError, 'no reason code for "region"'),
        ({"reason_codes": CODES + "debt,R9,Other\n"}, InputError, "two reason codes"),
        ({"reason_codes": CODES + "age,R2,Other\n"}, InputError, "two different texts"),
        ({"reason_codes": CODES + "age,R3,\n"}, InputError, 'row 4, column "text" is empty'),
        ({"cutoff": 0.2, "approve": 0.8}, UsageError, "give one"),
        ({}, UsageError, "nothing to adjust"),
    ],
)
def test_a_bad_policy_gets_one_sentence_and_changes_nothing(client, base, options, error, cause):
    before = client.jobs.list(model="policy", limit=None)

    with pytest.raises(error, match=cause):
        client.models.adjust(
            "policy", **{name: text(v) if isinstance(v, str | bytes) else v for name, v in options.items()}
        )

    assert client.jobs.list(model="policy", limit=None) == before


def test_outcomes_that_would_reverse_the_ranking_are_refused(client, base):
    turned, versions = (
        loans(500, seed=5).replace({"bad": "good", "good": "bad"}),
        client.models.get("policy")["versions"],
    )

    with pytest.raises(InputError, match="no better than chance"):
        client.models.adjust("policy", turned).wait()

    assert client.models.get("policy")["versions"] == versions


def test_what_a_model_cannot_have_is_refused_and_outcomes_give_it_probabilities(client, remote, name):
    client.train(loans(), "outcome", name=name, id="id", cv=0).wait()
    client.train(blobs(classes=3), "label", name=f"{name}-many", cv=2).wait()

    with pytest.raises(UsageError, match="add --calibrate-on"):
        client.models.adjust(name, cutoff=0.2)
    with pytest.raises(UsageError, match="more than two classes"):
        client.models.adjust(f"{name}-many", approve=0.5)
    with pytest.raises(UsageError, match="more than two classes"):
        remote.predict(f"{name}-many", {"x": 0, "y": 0}, reasons="adverse")
    assert "p_bad" in scores(client, adjusted(client, name, loans(seed=1))[0], loans(5))
    assert "p_2" in scores(client, adjusted(client, f"{name}-many", blobs(classes=3, seed=1))[0], blobs(5))


def test_later_rows_only_test_and_each_version_says_how_it_was_validated(svmq, client, name):
    frame = loans(1200).assign(
        opened=pd.date_range("2024-01-01", periods=1200, freq="8h").strftime("%Y-%m-%d")
    )
    early = frame.opened < "2024-11-01"
    train = ("--target", "outcome", "--id", "id", "--name", name, "--time", "opened")
    svmq("train", save(frame[early], "early.csv"), *train)

    printed = svmq(
        "train", save(frame, "all.csv"), *train, "--test-from", "2024-11-01", "--report", "report.html"
    )

    first, second = (scores(client, f"{name}:{at}", frame[~early]).margin for at in (1, 2))
    tested = client.models.get(f"{name}:2")["out_of_time"]
    assert first.equals(second)
    assert (tested["rows"], tested["metrics"]["auc"]) == pytest.approx(
        (len(first), roc_auc_score(frame.outcome[~early] == "bad", first))
    )
    assert "Out-of-time test" in printed
    assert f"5 folds forward in opened; AUC {tested['metrics']['auc']:.4f} out of time" in svmq(
        "models", "show", name
    )
    assert "No row is as late" in svmq("train", "all.csv", *train, "--test-from", "2030-01-01", expect=3)
    assert "takes a date" in svmq("train", "all.csv", *train, "--test-from", "01/02/2024", expect=2)
    assert "needs --time" in svmq(
        "train", "all.csv", *train[:-2], "--fresh", "--test-from", "2024-11-01", expect=2
    )


def test_later_adjustments_go_by_the_rows_that_it_was_calibrated_on(client, base, tmp_path):
    recent = loans(3000, seed=8)
    path = save(
        recent.assign(outcome=recent.outcome.where(recent.index % 2 == 0, "good")), tmp_path / "recent.csv"
    )
    ref, first = adjusted(client, "policy:1", path, approve=0.9)

    _, coded = adjusted(client, ref, reason_codes=text(CODES))
    _, moved = adjusted(client, ref, approve=0.7)

    assert coded["evidence"] == first["evidence"]
    assert 'No direction is declared for "income"' in coded["notes"][0]
    assert moved["adjusted"]["before"] == pytest.approx(first["adjusted"]["after"], abs=0.002)
    assert set(first["metrics"]) == {"auc", "auc_low", "auc_high", "gini", "ks"}
    assert client.evaluate(ref, path).wait().result["flattered"] == [ref]


def test_retraining_keeps_the_base_rate_that_its_cutoff_was_set_at(client, name):
    client.train(loans(1500), "outcome", name=name, id="id", cv=2, base_rate=0.02, approve=0.8).wait()

    result = client.train(loans(1500, seed=1), "outcome", name=name, cv=2).wait().result

    assert (result["base_rate"], result["approval_rate"]) == (0.02, pytest.approx(0.8, abs=0.1))
