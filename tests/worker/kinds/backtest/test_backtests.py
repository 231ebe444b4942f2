from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, norm

from svmq import HeldError, InputError
from tests.support.data import loans, save

GRADES = [{"grade": "safe", "max_probability": 0.2}, {"grade": "risky", "max_probability": 1}]


@pytest.fixture(scope="module")
def book(client):
    """Three months of a model `tested`. The last is version 2's, and each rescores some earlier ids."""
    client.train(loans(2000), "outcome", name="tested", id="id", kernel="additive", grades=GRADES).wait()
    client.models.adjust("tested", cutoff=0.3).wait()
    applicants, published = loans(2400, seed=7), []
    for at in (1, 0, 2):
        rows = applicants[800 * at : 800 * at + 1000].assign(debt=lambda f, at=at: f.debt * (1 - at / 100))
        job = client.score(f"tested:{1 + at // 2}", rows, as_of=f"2025-0{at + 1}-15", decision=True)
        scores = job.wait().to_frame()
        published.append(scores.assign(day=f"2025-0{at + 1}-15", period=f"2025-0{at + 1}"))
    with pytest.raises(HeldError):
        client.score(
            "tested", applicants.assign(debt=["oops"] * 100 + [0.99] * 2300), as_of="2024-12-01"
        ).wait()
    return applicants[["id", "outcome", "region"]], pd.concat(published).sort_values("day", kind="stable")


def delong(bad, risks):
    wins = np.sign(risks[bad].to_numpy()[:, None] - risks[~bad].to_numpy()) / 2 + 0.5
    return wins.mean(), np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))


def test_every_figure_equals_an_independent_computation(client, book):
    outcomes, published = book
    extra = pd.DataFrame(
        {"id": ["nobody", "later", outcomes.id[0]], "outcome": ["bad", None, outcomes.outcome[0]]}
    )

    job = client.backtest("tested", pd.concat([outcomes, extra]), by="region").wait()

    result, met = (
        job.result,
        outcomes.merge(published.drop_duplicates("id")).assign(bad=lambda f: f.outcome == "bad"),
    )
    at_training = client.models.get("tested")["metrics"]["auc"]
    assert [result[name] for name in ("rows", "matched", "unmatched", "repeated", "open", "runs")] == [
        2403,
        2400,
        1,
        1,
        1,
        3,
    ]
    assert result["metrics"]["auc"] == pytest.approx(delong(met.bad, met.p_bad)[0])
    for table, keys in (
        ("periods", ["period", "model_version"]),
        ("versions", ["model_version"]),
        ("grades", ["grade"]),
    ):
        found = job.to_frame(table).rename(columns={"version": "model_version"}).set_index(keys, drop=False)
        assert len(found) == met.groupby(keys).ngroups
        for key, rows in met.groupby(keys):
            row, stated, bad = found.loc[key if len(key) > 1 else key[0]], rows.p_bad.mean(), rows.bad.sum()
            jeffreys = beta.cdf(stated, bad + 0.5, len(rows) - bad + 0.5)
            assert (row.rows, row.stated, row.observed, row.jeffreys_p) == pytest.approx(
                (len(rows), stated, rows.bad.mean(), jeffreys)
            )
            if table != "grades":
                auc, deviation = delong(rows.bad, rows.p_bad)
                assert (row.auc, row.auc_p) == pytest.approx((auc, norm.sf((at_training - auc) / deviation)))
                assert row.approval_rate == pytest.approx((rows.prediction == "good").mean())
    assert job.to_frame("segments").set_index("value").observed.to_dict() == pytest.approx(
        met.groupby("region").bad.mean().to_dict()
    )
    assert result["verdict"] == "Version 2 passes both tests."


def test_with_dates_an_outcome_meets_the_last_decision_up_to_its_day_and_a_window_narrows_them(client, book):
    outcomes, published = book
    dated = pd.concat([outcomes.assign(seen=day) for day in ("2025-01-14", "2025-02-15", "2025-06-01")])

    result = client.backtest("tested", dated, as_of="seen").wait().result
    narrow = client.backtest("tested", outcomes, since="2025-02-15", until="2025-02-15").wait().result

    met = (
        dated.merge(published)
        .query("day <= seen")
        .sort_values("day")
        .drop_duplicates(["id", "seen"], keep="last")
    )
    assert (result["matched"], result["unmatched"]) == (len(met), len(dated) - len(met))
    assert [each["stated"] for each in result["periods"]] == pytest.approx(
        met.groupby("period").p_bad.mean().tolist()
    )
    assert [(each["period"], each["rows"]) for each in narrow["periods"]] == [("2025-02", 1000)]


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (
            lambda f: f.outcome.mask(f.index % 3 == 0, "bad"),
            "ranks worse than it did at training, and it understates risk: retrain",
        ),
        (
            lambda f: f.outcome.mask((f.index % 4 > 0) & (f.outcome == "bad")),
            "overstates risk: if these loans have had time",
        ),
        (lambda f: f.outcome.mask(f.index % 20 > 0), "too few outcomes"),
        (lambda f: f.outcome.mask(f.outcome == "bad"), "overstates risk"),
    ],
)
def test_the_verdict_is_plain(svmq, book, spoil, verdict):
    outcomes = save(book[0].assign(outcome=spoil), "outcomes.csv")

    printed = svmq(
        "backtest", "tested", outcomes, "--id", "id", "--target", "outcome", "--report", "report.html"
    )

    assert verdict in printed
    assert verdict in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda f: f.assign(id="X" + f.id), {}, "No outcome .* matches a decision of the 3 published runs"),
        (
            lambda f: pd.concat([f, f[5:6].replace({"bad": "good", "good": "bad"})]),
            {},
            "rows 6 and 2,401 contradict",
        ),
        (lambda f: f.assign(outcome="late"), {}, "is none of the model's labels"),
        (lambda f: f.assign(outcome=None), {}, "has no outcome"),
        (lambda f: f.assign(seen=202501), {"as_of": "seen"}, "is not a date"),
        (lambda f: f, {"since": "2026-01-01"}, "no scores in that window"),
        (lambda f: f.drop(columns="id"), {}, 'no column "id"'),
    ],
)
def test_outcomes_that_cannot_be_judged_are_refused_with_no_dead_letter(client, book, change, options, cause):
    with pytest.raises(InputError, match=cause):
        client.backtest("tested", change(book[0]), **options).wait()

    assert not any(job["tasks"]["dead"] for job in client.jobs.list(model="tested"))


def test_it_needs_the_review_role(service, api, book):
    scorer, reviewer = (
        service.client(url=api.url, api_key=service.key(role)) for role in ("score", "review")
    )

    with pytest.raises(Exception, match="review"):
        scorer.backtest("tested", book[0])
    assert reviewer.backtest("tested", book[0]).wait().result["matched"] == 2400


def test_pruning_keeps_away_until_it_is_done_and_pruned_runs_are_then_named(site):
    client = site.client()
    client.train(loans(), "outcome", name="m", id="id", cv=2, kernel="linear").wait()
    client.score("m", loans(seed=1)).wait()
    client.close()
    client = site.client()
    waiting = client.backtest("m", loans(seed=1), detach=True)

    kept = client.prune(keep_days=0, keep_decisions=0)
    site.start_worker()
    matched, freed = waiting.wait().result["matched"], client.prune(keep_days=0, keep_decisions=0)

    assert (kept["unauditable_runs"], matched, freed["unauditable_runs"]) == (0, 400, 1)
    with pytest.raises(InputError, match="their scores were pruned"):
        client.backtest("m", loans(seed=1))


def test_outcomes_of_approved_rows_alone_do_not_condemn_a_sound_model(client, name):
    client.train(loans(6000), "outcome", name=name, id="id", kernel="additive", approve=0.6).wait()
    applicants = loans(8000, seed=5)
    scores = client.score(name, applicants).wait().to_frame()

    result = client.backtest(name, applicants[scores.prediction == "good"]).wait().result

    (version,) = result["versions"]
    assert version["auc"] < client.models.get(name)["metrics"]["auc"] - 0.05
    assert (version["thinned"], "retrain" in result["verdict"]) == (True, False)


def test_a_file_of_defaults_alone_gets_no_advice_to_recalibrate(client, book):
    result = client.backtest("tested", book[0].query("outcome == 'bad'")).wait().result

    assert result["verdict"].startswith("Every outcome of version 2 is bad")


def test_the_verdict_is_not_about_a_withdrawn_version(client, two_versions):
    applicants = loans(600, seed=5)
    client.score(two_versions, applicants[:300]).wait()
    client.models.promote(f"{two_versions}:2")
    client.score(two_versions, applicants[300:]).wait()
    client.models.rollback(two_versions)

    assert client.backtest(two_versions, applicants).wait().result["verdict"].startswith("Version 1 ")


@pytest.mark.parametrize(
    ("seen", "month"),
    [
        ("2025-02-15 00:00+01:00", "2025-02"),
        ("2025-02-14T21:00:00-05:00", "2025-01"),
        (pd.Timestamp("2025-02-15 00:30", tz="Asia/Tokyo"), "2025-02"),
    ],
)
def test_an_outcomes_day_is_the_one_that_is_written(client, book, seen, month):
    scored_in_both_months = book[0][800:1000]

    result = client.backtest("tested", scored_in_both_months.assign(seen=seen), as_of="seen").wait().result

    assert [each["period"] for each in result["periods"]] == [month]


def test_the_terminal_the_report_and_the_dashboard_account_for_every_row(svmq, client, http, book):
    known = book[0]
    extra = [known[:3], known[:4].assign(outcome=None), known[:2].assign(id=["X", "Y"])]
    outcomes = save(pd.concat([known, *extra, known[:1].assign(outcome="late")]), "outcomes.csv")

    printed = " ".join(svmq("backtest", "tested", outcomes, "--report", "report.html").split())

    assert "Rows 2,410 Matched 2,400 Unmatched 2 Repeated 3 No outcome yet 4 Rejected 1" in printed
    sentence = "Of 2,410 rows: 2,400 matched, 2 unmatched, 3 repeated, 4 with no outcome yet, 1 rejected."
    assert sentence in Path("report.html").read_text()
    assert sentence in http.get(f"/jobs/{client.jobs.list(model='tested')[0]['id']}").text


def test_a_uuid_matches_in_either_letter_case_and_no_other_id_does(client, two_versions):
    ids = ["0A1B2C3D-0000-4000-8000-00000000ABCD", "f" * 32, "Loan-A"]
    applicants = loans(3).assign(id=ids)
    client.score(two_versions, applicants).wait()

    result = client.backtest(two_versions, applicants.assign(id=applicants.id.str.swapcase())).wait().result

    assert (result["matched"], result["unmatched"]) == (2, 1)
    assert [len(client.audit(two_versions, each.swapcase())) for each in ids] == [1, 1, 0]
