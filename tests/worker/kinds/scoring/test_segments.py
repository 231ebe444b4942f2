import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import relative_risk
from sklearn.metrics import roc_auc_score

from svmq import InputError
from svmq.core.limits import MAX_SHARD_ROWS
from tests.support.data import loans, save


def with_broker(rows, seed=1):
    """A tenth of the file, all of it at the end, with far more debt."""
    frame = loans(rows, seed).assign(channel=np.resize(["branch", "Web", "web ", None], rows))
    frame["debt"] *= 0.6
    frame.loc[int(0.9 * rows) :, ["channel", "debt"]] = "broker", 0.9
    return frame


def test_segments_add_up_over_shards_and_the_risky_channel_stands_out(client, credit):
    frame = with_broker(MAX_SHARD_ROWS + 20_000)

    job = client.score("credit", frame, by="Channel").wait()

    found, scored = job.to_frame("segments"), job.to_frame()
    found = found.set_index(found.value.str.lower())
    groups = scored.assign(approved=scored.prediction == "good").groupby(
        frame.channel.str.strip().str.lower().fillna("(missing)")
    )
    rates, sizes = groups.approved.mean(), groups.size()
    best = rates.drop("(missing)").idxmax()
    reference = relative_risk(
        groups.approved.sum()["broker"], sizes["broker"], groups.approved.sum()[best], sizes[best]
    )
    assert found.rows.to_dict() == sizes.to_dict()
    assert found.mean_probability.to_dict() == pytest.approx(groups.p_bad.mean().to_dict())
    assert found.approval_ratio.to_dict() == pytest.approx((rates / rates[best]).to_dict())
    assert tuple(found.loc["broker", ["approval_ratio_low", "approval_ratio_high"]]) == pytest.approx(
        tuple(reference.confidence_interval())
    )
    assert found.remark.dropna().index.tolist() == ["broker"]
    assert found["drift.score.psi"].idxmax() == "broker"


def test_an_evaluation_finds_the_channel_that_goes_bad_more_than_stated(svmq, client, credit):
    frame = (
        loans(3000, seed=2)
        .query("debt < 0.6")
        .assign(channel=lambda f: np.where(f.index % 10, "branch", "broker"))
    )
    frame.loc[frame.index % 20 == 0, "outcome"] = "bad"

    printed = svmq("evaluate", "credit", save(frame, "book.csv"), "--by", "channel")

    job = client.jobs.get(client.jobs.list(kind="evaluate")[0]["id"])
    branch, broker = job.result["segments"]
    margins, its = client.score("credit", frame).wait().to_frame().margin, frame.channel == "branch"
    assert branch["metrics"]["auc"] == pytest.approx(roc_auc_score(frame.outcome[its] == "bad", margins[its]))
    assert (branch["remark"], broker["observed"]) == (
        None,
        pytest.approx((frame.outcome[~its] == "bad").mean()),
    )
    assert "times as often as stated" in printed


def test_a_column_with_too_many_values_is_refused(client, credit):
    with pytest.raises(InputError, match="too many for --by"):
        client.score("credit", loans(500), by="id")


def test_only_those_who_may_see_the_rows_see_their_segments(service, api, client, credit):
    job = client.score("credit", with_broker(200), by="channel").wait()

    shown = service.http(api, "read").get(f"/v1/jobs/{job.id}").text

    assert "broker" in str(job.result)
    assert "broker" not in shown


def test_a_protected_column_is_never_a_feature_and_its_groups_get_their_evidence(client, name):
    frame = loans(1500).assign(
        sex=lambda f: np.where(f.debt > 0.5, "F", "M"), age=lambda f: 18 + f.index % 60
    )
    frame.loc[:3, "sex"] = "Jane Doe"
    client.train(frame, "outcome", name=name, id="id", protected=["sex", "age"], cv=2).wait()

    job = client.train(frame, "outcome", name=name, categorical="sex", cv=2).wait()
    evaluated = client.evaluate(name, frame).wait()

    groups = job.to_frame("protected").set_index("value")
    assert list(job.result["columns"]) == ["income", "debt", "region"]
    assert groups.query("column == 'sex'").rows.to_dict() == {**frame.sex[4:].value_counts()}
    assert groups.query("column == 'age'").rows.tolist() == [300] * 5
    assert groups.approval_ratio_high["F"] < 0.8
    assert pd.Index(evaluated.to_frame("segments").value).equals(groups.index)


def test_a_new_cutoff_shows_what_it_does_to_each_protected_group(client, name):
    frame = loans(3000).assign(sex=lambda f: np.where(f.debt > 0.4, "F", "M"))
    client.train(frame, "outcome", name=name, id="id", protected="sex", kernel="additive").wait()

    for data in (None, loans(3000, seed=3).assign(sex=lambda f: np.where(f.debt > 0.4, "F", "M"))):
        job = client.models.adjust(name, data, approve=0.6).wait()

        rows = frame if data is None else data
        scores = client.score(f"{name}:{job.result['version']}", rows).wait().to_frame()
        approved = (scores.prediction == "good").groupby(rows.sex).mean().to_dict()
        assert job.to_frame("protected").set_index("value").approval_rate.to_dict() == pytest.approx(
            approved, abs=0.02
        )


def test_a_tiny_segment_is_not_what_the_others_are_compared_with(client, credit):
    frame = loans(2000).assign(side=lambda f: np.where(f.index % 2, "a", "b"))
    frame.loc[frame.debt.idxmin(), "side"] = "lone"

    found = client.score("credit", frame, by="side").wait().to_frame("segments").set_index("value")

    assert found.approval_ratio[["a", "b"]].max() == 1
    assert found.approval_ratio_low["lone"] < 1 < found.approval_ratio["lone"]
