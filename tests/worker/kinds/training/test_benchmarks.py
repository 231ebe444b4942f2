"""An existing score is compared with the model, and never becomes a feature."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score, root_mean_squared_error

from svmq import InputError, UsageError
from tests.support.data import blobs, loans, save

QUICK = {"kernel": "additive", "interactions": 0, "cv": 2}
FEATURES = {"income", "debt", "region"}


def book(rows=1500, seed=0):
    """A higher bureau score is safer. It has many ties, and a tenth of the rows have none."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed + 100)
    bureau = (700 - 200 * frame.debt + rng.normal(0, 40, rows)).round(-1)
    return frame.drop(columns="id").assign(bureau=bureau.where(rng.random(rows) > 0.1))


def train(client, frame, name, **options):
    return client.train(frame, "outcome", name=name, **QUICK | options).wait().result


def ranking_of(frame, risks, weights=None):
    figures = {"auc": roc_auc_score, "average_precision": average_precision_score}
    return {name: of(frame.outcome == "bad", risks, sample_weight=weights) for name, of in figures.items()}


def ranking_in(metrics):
    return pytest.approx({name: metrics[name] for name in ("auc", "average_precision")})


@pytest.fixture(scope="module")
def trained(client):
    return train(client, book(), "benchmarked", benchmark="bureau")


def test_rows_without_a_score_train_the_model_and_are_left_out_of_the_comparison(client, name, trained):
    frame, benchmark = book(), trained["benchmark"]
    scored = frame.dropna()

    plain = train(client, frame, name, ignore="bureau")

    assert (set(trained["columns"]), trained["rejected"]) == (FEATURES, 0)
    assert trained["metrics"] == plain["metrics"]
    assert (plain["benchmark"], plain["swap_sets"]) == (None, None)
    assert (benchmark["rows"], benchmark["rows_without"]) == (len(scored), len(frame) - len(scored))
    assert benchmark["bad_rate_without"] == pytest.approx(
        (frame.outcome[frame.bureau.isna()] == "bad").mean()
    )
    assert any(f"no score for {len(frame) - len(scored)} of the 1,500" in note for note in trained["notes"])
    expected = ranking_of(scored, -scored.bureau)
    assert benchmark["higher_is"] == "safer"
    assert benchmark["metrics"]["average_precision"] == pytest.approx(expected["average_precision"])
    # Like the model's, this AUC is the mean over the folds.
    assert benchmark["metrics"]["auc"] == pytest.approx(expected["auc"], abs=0.002)
    difference = benchmark["auc_difference"]
    assert difference["value"] == pytest.approx(benchmark["our_metrics"]["auc"] - benchmark["metrics"]["auc"])
    assert 0 < difference["low"] < difference["value"] < difference["high"]
    swaps = trained["swap_sets"]
    assert swaps["swapped_in"]["rows"] == swaps["swapped_out"]["rows"] > 0
    assert swaps["swapped_in"]["bad_rate"] < swaps["swapped_out"]["bad_rate"]


def test_an_evaluation_matches_scikit_learn_in_either_direction(client, trained):
    frame = book(900, seed=1).assign(w=np.resize([0.5, 1.5, 0, 2.25], 900))
    frame = frame.assign(pd_old=1 / frame.bureau)
    scored = frame[frame.w > 0].dropna()
    margins = client.score("benchmarked", scored).wait().to_frame().p_bad

    as_trained = client.evaluate("benchmarked", frame, weight="w").wait().result["benchmark"]
    turned = client.evaluate("benchmarked", frame, weight="w", benchmark="pd_old").wait().result["benchmark"]

    assert (as_trained["column"], as_trained["higher_is"], turned["higher_is"]) == (
        "bureau",
        "safer",
        "riskier",
    )
    assert ranking_of(scored, -scored.bureau, scored.w) == ranking_in(turned["metrics"])
    assert turned["our_metrics"]["auc"] == pytest.approx(
        ranking_of(scored, margins, scored.w)["auc"], abs=1e-4
    )
    assert as_trained["metrics"] == turned["metrics"]
    assert client.evaluate("benchmarked", loans()).wait().result["benchmark"] is None


def test_swap_sets_are_against_the_other_version_if_there_is_one(client, trained, name):
    frame = book(1000, seed=2)
    train(client, book(), name, ignore=["bureau", "income"])
    ours, theirs = (client.score(ref, frame).wait().to_frame().p_bad for ref in ("benchmarked", name))

    result = client.evaluate("benchmarked", frame, against=name).wait().result

    swaps, approved = result["swap_sets"], ours < 0.5
    newly = approved & (theirs.rank(method="first") > approved.sum())
    assert (swaps["against"], result["benchmark"]["swap_sets"]["against"]) == (f"{name}:1", "bureau")
    assert (swaps["approval_rate"], swaps["our_bad_rate"]) == pytest.approx(
        (result["approval_rate"], result["bad_rate"])
    )
    assert swaps["swapped_in"]["rows"] == pytest.approx(newly.sum(), abs=2)
    assert swaps["swapped_in"]["bad_rate"] == pytest.approx((frame.outcome[newly] == "bad").mean(), abs=0.02)


def test_words_markers_and_special_values_are_no_scores(client, name, trained):
    frame = book()
    gaps = pd.Series(np.resize(["no hit", "-1", "9999", ""], len(frame)))
    frame["bureau"] = frame.bureau.astype(str).where(frame.bureau.notna(), gaps)

    result = train(client, frame, name, benchmark="bureau", missing="-1", special="bureau=9999")

    assert (result["rejected"], result["benchmark"]) == (0, trained["benchmark"])
    assert client.evaluate(name, frame).wait().result["benchmark"]["rows"] == trained["benchmark"]["rows"]


def test_grades_count_in_the_order_of_the_alphabet(client, name):
    frame = book().dropna()
    steps = pd.qcut(-frame.bureau, 12, labels=False, duplicates="drop")
    frame["bureau"] = [f"{'ABC'[step // 4]}{8 + step % 4}" for step in steps]

    found = train(client, frame, name, benchmark="bureau")["benchmark"]

    assert found["higher_is"] == "riskier"
    assert found["metrics"]["average_precision"] == pytest.approx(
        ranking_of(frame, steps)["average_precision"]
    )


def test_later_rows_are_compared_in_the_direction_of_the_earlier_ones(client, name):
    frame = book().assign(month=np.resize(np.arange(1, 11), 1500))
    frame["bureau"] = frame.bureau.where(frame.month < 9, 1000 - frame.bureau)
    later = frame[frame.month >= 9].dropna()

    result = train(client, frame, name, benchmark="bureau", time="month", test_from=9, cv=0)

    tested = result["out_of_time"]["benchmark"]
    assert (result["benchmark"], tested["rows"], tested["higher_is"]) == (None, len(later), "safer")
    assert ranking_of(later, -later.bureau) == ranking_in(tested["metrics"])
    assert tested["metrics"]["auc"] < 0.3


def test_a_base_rate_weighs_the_comparison_back(client, name):
    frame = book().dropna()
    bad = frame.outcome == "bad"
    weights = np.where(bad, 0.02 / bad.mean(), 0.98 / (1 - bad.mean()))

    result = train(client, frame, name, benchmark="bureau", base_rate=0.02)

    swaps, expected = result["swap_sets"], ranking_of(frame, -frame.bureau, weights)
    groups = [swaps[each] for each in ("swapped_in", "swapped_out", "both_approved", "both_declined")]
    assert result["benchmark"]["metrics"]["average_precision"] == pytest.approx(expected["average_precision"])
    assert sum(each["share"] * each["bad_rate"] for each in groups) == pytest.approx(0.02)
    assert swaps["swapped_in"]["share"] == pytest.approx(swaps["swapped_out"]["share"])


def test_a_counted_table_is_compared_by_its_loans(client, name):
    each = book(6000).dropna().drop(columns="income").round({"debt": 1, "bureau": -2})
    table = each.value_counts().rename("loans").reset_index()

    found = train(client, table, name, benchmark="bureau", weight="loans")["benchmark"]

    assert found["rows"] == len(each)
    assert found["metrics"]["average_precision"] == pytest.approx(
        ranking_of(each, -each.bureau)["average_precision"]
    )


def test_a_file_of_several_shards_is_compared_row_for_row(client, name, tmp_path):
    frame = book(120_000).assign(w=np.resize([1, 0, 1.5], 120_000))
    frame.loc[::1000, "outcome"] = None
    scored = frame[frame.w > 0].dropna()

    job = client.train(
        save(frame, tmp_path / "large.csv"), "outcome", name=name, benchmark="bureau", weight="w", **QUICK
    )

    found, expected = job.wait().result["benchmark"], ranking_of(scored, -scored.bureau, scored.w)
    assert found["rows"] == len(scored)
    assert found["metrics"]["average_precision"] == pytest.approx(expected["average_precision"])


def test_a_search_compares_its_winner(client, name, trained):
    job = client.search(book(), "outcome", name=name, benchmark="bureau", kernel="linear", C=[0.1, 1], cv=2)

    assert job.wait().result["benchmark"]["metrics"] == trained["benchmark"]["metrics"]


def test_a_regression_is_compared_with_an_existing_prediction(client, name):
    frame = book().assign(
        outcome=lambda it: 3 * it.debt + np.log(it.income), bureau=lambda it: 18 - it.bureau / 100
    )
    scored = frame.dropna()

    result = train(client, frame, name, benchmark="bureau", task="regression")

    for found in (result["benchmark"], client.evaluate(name, frame).wait().result["benchmark"]):
        assert found["metrics"]["rmse"] == pytest.approx(
            root_mean_squared_error(scored.outcome, scored.bureau)
        )
        assert found["rmse_difference"]["high"] < 0
        assert (found["higher_is"], found["swap_sets"]) == (None, None)


@pytest.mark.parametrize(
    ("cv", "said"), [(0, "With --cv 0 no row is held out"), (2, "Too few of the validated")]
)
def test_a_note_says_why_there_is_no_comparison(client, name, cv, said):
    frame = book(300)

    result = train(
        client,
        frame.assign(bureau=frame.bureau.where(frame.outcome == "good")),
        name,
        benchmark="bureau",
        cv=cv,
    )

    assert (result["benchmark"], set(result["columns"])) == (None, FEATURES)
    assert any(note.startswith(said) for note in result["notes"])


@pytest.mark.parametrize(
    ("options", "error", "said"),
    [
        ({"benchmark": "absent"}, InputError, 'no column "absent"'),
        ({"benchmark": "outcome"}, UsageError, "is the target"),
        ({"benchmark": "region"}, InputError, "words whose order is unknown"),
        ({"benchmark": "rating"}, InputError, "words whose order is unknown"),
    ],
)
def test_what_is_no_score_is_refused(client, name, trained, options, error, said):
    frame = book(300).assign(rating=np.resize(["AA", "A", "B", "C"], 300))

    with pytest.raises(error, match=said):
        train(client, frame, name, **options)
    with pytest.raises(error, match=said):
        client.evaluate("benchmarked", frame, **options).wait()


def test_many_classes_and_options_for_features_are_refused(client, name):
    with pytest.raises(InputError, match="--benchmark needs two classes or a number"):
        client.train(blobs(classes=3), "label", name=name, benchmark="x").wait()
    with pytest.raises(UsageError, match='--decreasing is for features, and "bureau" is the --benchmark'):
        train(client, book(300), name, benchmark="bureau", decreasing="bureau")


def test_retraining_never_makes_the_benchmark_a_feature_unasked(client, name):
    frame = book(400).assign(other=lambda it: it.debt.round(1))
    train(client, frame, name, benchmark="bureau", special="bureau=9999")

    again = train(client, frame, name)
    coded = train(client, frame, name, special="bureau=-1")
    unset = train(client, frame, name, unset="benchmark")
    replaced = train(client, frame, name, benchmark="other")
    asked = train(client, frame, name, decreasing="bureau")

    assert (
        again["inherited"]["benchmark"]
        == again["benchmark"]["column"]
        == coded["benchmark"]["column"]
        == "bureau"
    )
    assert (unset["benchmark"], replaced["benchmark"]["column"]) == (None, "other")
    assert not any("bureau" in each["columns"] for each in (again, coded, unset, replaced))
    assert "bureau" in asked["columns"]
    assert any("these options make it a feature" in note for note in asked["notes"])


def test_a_file_that_lacks_the_benchmark_does_not_make_it_a_feature_later(client, name):
    train(client, book(400), name, benchmark="bureau", special="bureau=9999")
    lacking = train(client, book(400).drop(columns="bureau"), name)
    client.models.promote(f"{name}:2", force=True, reason="The bureau's feed is down.")

    later = train(client, book(400), name)

    assert any('had the benchmark column "bureau"' in note for note in lacking["notes"])
    assert set(later["columns"]) == FEATURES


def test_an_adjusted_version_keeps_the_comparison(client, trained):
    adjusted = client.models.adjust("benchmarked:1", cutoff=0.2).wait().result

    assert adjusted["benchmark"]["metrics"] == trained["benchmark"]["metrics"]
    assert adjusted["metrics"]["average_precision"] == trained["metrics"]["average_precision"]
    assert (trained["swap_sets"]["at_cutoff"], adjusted["swap_sets"]["at_cutoff"]) == (True, False)


def test_a_scorecards_column_can_become_the_benchmark(client, name):
    frame = book()[["income", "bureau", "outcome"]]
    first = train(client, frame, name, scorecard=True)

    second = train(client, frame, name, benchmark="bureau")

    assert "bureau" in first["columns"]
    assert "bureau" not in second["columns"]
    assert second["swap_sets"]["against"] == "bureau"
