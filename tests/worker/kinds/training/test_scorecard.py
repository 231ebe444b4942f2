"""A scorecard is short, believable and exact, and its evidence is what pandas makes of the same rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import svmq
from svmq import InputError, UsageError
from svmq.core.model.model import Model
from svmq.core.parts.tables.round_edges import count_digits
from svmq.store.storage.model_files import export_model, import_model
from tests.support.data import applications, blobs, spiral

CARD = {"scorecard": True, "special": "late=-9", "cv": 2}


def train(client, frame, name, **options):
    return client.train(frame, "outcome", name=name, **options).wait().result


def bins_of(result, column):
    return [each for each in result["characteristics"] if each["column"] == column]


def find_bins(result, frame, column):
    """Look each row up on the card as a person would: a value goes before the range that it lies in."""
    bins, cells = bins_of(result, column), frame[column]
    named = {value: at for at, each in enumerate(bins) for value in each["values"]}
    texts = cells.map(lambda cell: cell if isinstance(cell, str) else f"{cell:g}").where(
        cells.notna(), "(missing)"
    )
    if "(any other)" in named:
        return texts.map(named).fillna(named["(any other)"]).astype(int)
    edges = [each["up_to"] for each in bins if each["up_to"] is not None]
    return texts.map(named).fillna(pd.cut(cells, [-np.inf, *edges, np.inf], labels=False)).astype(int)


def add_up(result, frame):
    points = {
        column: np.array([each["points"] for each in bins_of(result, column)]) for column in result["columns"]
    }
    return result["base_points"] + sum(
        its[find_bins(result, frame, column)] for column, its in points.items()
    )


def layout(result):
    return [(each["column"], each["bin"]) for each in result["characteristics"]]


def rule(column, above=None, up_to=None, **more):
    return {"column": column, "above": above, "up_to": up_to, **more}


@pytest.fixture(scope="module")
def card(client):
    return train(client, applications(), "card", **CARD | {"cv": 5})


def test_the_card_has_few_bins_that_are_round_filled_and_turn_at_most_once(card):
    assert {"debt", "age", "income", "late", "job"} <= set(card["columns"])
    assert sum(name.startswith("noise") for name in card["columns"]) <= 2
    turns = {}
    for column in (name for name, kind in card["columns"].items() if kind == "number"):
        ranges = [each for each in bins_of(card, column) if each["has_range"]]
        steps = np.sign(np.diff([each["points"] for each in ranges]))
        turns[column] = np.count_nonzero(np.diff(steps[steps != 0]))
        assert len(ranges) <= 8
        assert min(each["rows"] for each in ranges) >= 0.02 * 4000
        assert max(count_digits(each["up_to"]) for each in ranges[:-1]) <= 2
    assert (turns["age"], turns["debt"], max(turns.values())) == (1, 0, 1)
    assert [each["bin"] for each in bins_of(card, "late")][-2:] == ["-9", "(missing)"]
    named = sorted(value for each in bins_of(card, "job") for value in each["values"])
    assert named == ["(any other)", "(missing)", *"ABCDEFGH"]
    assert bins_of(card, "income")[-1]["rows"] == applications().income.isna().sum()


def test_the_points_on_the_card_add_up_to_the_score_and_decide_its_probability(client, card):
    later = applications(seed=1)
    later.loc[:9, "debt"], later.loc[10:19, "job"], later.loc[20:29, "job"] = np.nan, "new", None

    scores = client.score("card", later).wait().to_frame()

    assert (scores.points == add_up(card, later)).all()
    assert scores.p_bad.to_numpy() == pytest.approx(
        1 / (1 + 50 * 2 ** ((scores.points - 600) / 20)), abs=1e-8
    )
    assert scores.p_bad.mean() == pytest.approx((later.outcome == "bad").mean(), abs=0.015)
    assert roc_auc_score(later.outcome == "bad", -scores.points) == pytest.approx(
        card["metrics"]["auc"], abs=0.02
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_the_characteristic_analysis_is_that_of_pandas(client, name, card, weighted):
    frame = applications().assign(w=np.random.default_rng(0).uniform(0.5, 3, 4000) if weighted else 1.0)
    result = train(client, frame, name, weight="w", **CARD) if weighted else card

    for column in result["columns"]:
        places = find_bins(result, frame, column)
        sums = pd.crosstab(places, frame.outcome, frame.w, aggfunc="sum")
        shares = sums / sums.sum()
        woe = np.log(shares.good / shares.bad)
        found = pd.DataFrame(bins_of(result, column)).query("rows > 0")
        assert found.rows.tolist() == places.value_counts().sort_index().tolist()
        assert found.bad_rate.tolist() == pytest.approx((sums.bad / sums.sum(axis=1)).tolist())
        assert found.woe.tolist() == pytest.approx(woe.tolist())
        assert found.iv.tolist() == pytest.approx(((shares.good - shares.bad) * woe).tolist())


def test_a_bin_with_one_outcome_gets_half_a_row_of_each(client, name):
    frame = applications()
    frame.loc[frame.index[frame.outcome == "good"][:6], "debt"] = np.nan
    goods, bads = (frame.outcome == "good").sum(), (frame.outcome == "bad").sum()

    gap = bins_of(train(client, frame, name, only="debt", scorecard=True, cv=2), "debt")[-1]

    assert (gap["rows"], gap["bad_rate"]) == (6, 0)
    assert gap["woe"] == pytest.approx(np.log(6.5 / goods / (0.5 / bads)))


def test_what_the_card_gives_up_is_measured_against_the_default_model(client, name):
    frame = spiral().drop(columns="id").rename(columns={"label": "outcome"})

    result = train(client, frame, name, scorecard=True, positive=1, decreasing="a", cv=2)
    default = train(client, frame, f"{name}-default", positive=1, cv=2)

    rival = result["unconstrained"]
    assert (rival["model"].startswith("a blend"), rival["columns"], rival["rows"]) == (True, 4, 1500)
    assert rival["metrics"]["auc"] == pytest.approx(default["metrics"]["auc"], abs=0.005)
    assert rival["auc_difference"]["value"] == pytest.approx(
        result["metrics"]["auc"] - rival["metrics"]["auc"]
    )
    assert rival["auc_difference"]["high"] < -0.1


def test_a_declared_direction_holds_and_a_column_that_it_flattens_is_dropped(client, name):
    result = train(client, applications(), name, increasing=["age", "income"], decreasing="twin", **CARD)

    points = [each["points"] for each in bins_of(result, "age") if each["has_range"]]
    assert points == sorted(points, reverse=True)
    assert points[0] > points[-1]
    assert "twin" not in result["columns"]


def test_a_column_whose_points_would_contradict_its_bad_rates_is_dropped(client, name):
    rng = np.random.default_rng(0)
    debts = rng.normal(size=4000)
    limits = debts + rng.normal(0, 0.4, 4000)
    risky = 3 * debts - 1.5 * limits + rng.logistic(size=4000) > 1
    frame = pd.DataFrame({"debts": debts, "limits": limits, "outcome": np.where(risky, "bad", "good")})

    result = train(client, frame, name, scorecard=True, cv=2)
    insisted = train(client, frame, name, scorecard=True, cv=2, fresh=True, only="debts,limits")

    assert (list(result["columns"]), result["dropped"][0]["same_as"]) == (["debts"], "debts")
    assert list(insisted["columns"]) == ["debts", "limits"]


def test_a_column_that_could_not_fill_one_bin_is_dropped_however_telling(client, name):
    frame = applications()
    frame["rare"] = frame.noise_0.where(frame.index.isin(frame.index[frame.outcome == "bad"][:35]))

    last = train(client, frame, name, **CARD)["dropped"][-1]

    assert (last["column"], last["why"]) == ("rare", "rare")


def test_a_most_telling_flag_may_have_a_small_bin_and_a_rarer_one_is_named_as_such(client, name):
    frame = applications()
    bad = frame.index[frame.outcome == "bad"]
    frame = frame.assign(bankrupt=1 * frame.index.isin(bad[:60]), jailed=1 * frame.index.isin(bad[-25:]))

    result = train(client, frame, name, **CARD)

    assert [each["rows"] for each in bins_of(result, "bankrupt")] == [3940, 60, 0]
    assert {each["column"]: each["why"] for each in result["dropped"]}["jailed"] == "rare"


@pytest.mark.parametrize("outcome", ["good", "bad"])
def test_the_points_of_one_customers_bin_do_not_show_their_outcome(client, name, outcome):
    frame = applications()
    frame.loc[0, ["debt", "outcome"]] = np.nan, outcome

    gap = bins_of(train(client, frame, name, only="debt,age", scorecard=True, cv=2), "debt")[-1]

    assert (gap["rows"], gap["points"]) == (1, 0)


def test_each_part_can_be_overruled(client, name):
    frame = applications()
    frame.loc[(frame.debt > 0.6) & (frame.age > 60), "outcome"] = "good"

    result = train(client, frame, name, max_columns=3, max_bins=3, interactions=2, increasing="late", **CARD)
    scores = client.score(name, frame).wait().to_frame()

    assert len(result["columns"]) == 3
    assert max(sum(each["has_range"] for each in bins_of(result, name)) for name in result["columns"]) == 3
    assert result["fits"][0]["tables"] > 3
    assert (scores.points % 1 == 0).all()


def test_validation_shows_what_a_coarse_scale_costs(client, name, card):
    coarse = train(client, applications(), name, points_double=0.5, **CARD | {"cv": 5})

    assert coarse["metrics"]["auc"] < card["metrics"]["auc"] - 0.03


def test_bins_by_hand_are_followed_exactly(client, name):
    frame = applications()
    frame.loc[:2, "job"] = "pilot"
    bins = [
        rule("Debt", None, 0.333),
        rule("Debt", 0.333, 0.5, group="middle"),
        rule("Debt", 0.5, 0.9, group="middle"),
        rule("Debt", 0.9, None, group="worst"),
        rule("Debt", value="(missing)", group="worst"),
        rule("late", None, 0),
        rule("late", 0, None),
        rule("late", value="-9"),
        *(rule("job", value=job, group="risky") for job in ("a", "B", "pilot")),
        rule("noise_0", None, 0),
        rule("noise_0", 0, None),
    ]

    result = train(client, frame, name, scorecard=True, cv=2, bins=bins)
    later = frame.assign(debt=frame.debt.where(frame.index > 9))
    scores = client.score(name, later).wait().to_frame()

    names = {column: [each["bin"] for each in bins_of(result, column)] for column in result["columns"]}
    assert names["debt"] == ["up to 0.333", "over 0.333 to 0.9", "over 0.9, (missing)"]
    assert names["late"] == ["up to 0", "over 0", "-9", "(missing)"]
    assert names["job"] == ["A, B, pilot", "(any other)", "(missing)"]
    assert bins_of(result, "job")[0]["rows"] == frame.job.isin(["A", "B", "pilot"]).sum()
    assert {"noise_0", "age"} <= set(names)
    assert (scores.points == add_up(result, later)).all()


def test_a_nearly_empty_bin_by_hand_is_pointed_out(client, name):
    bins = [rule("debt", None, 0.002), rule("debt", 0.002, None)]

    notes = train(client, applications(), name, only="debt", scorecard=True, cv=2, bins=bins)["notes"]

    assert any('unsure points: "debt: up to 0.002"' in note for note in notes)


def test_a_value_that_a_spreadsheet_changed_is_named(client, name):
    bins = [rule("job", value="A"), rule("job", value="02-Jan"), rule("debt"), rule("debt", value="nevr")]

    notes = train(client, applications(), name, scorecard=True, cv=2, bins=bins)["notes"]

    assert any('no training row has: "job: 02-Jan", "debt: nevr".' in note for note in notes)


def test_a_category_that_reads_like_a_gap_scores_as_the_card_says(client, name):
    frame = applications().replace({"job": {"A": "(missing)", "B": "(any other)"}})

    first, second = (train(client, frame, name, only="job", scorecard=True, cv=2) for _ in range(2))

    assert layout(first) == layout(second)
    assert (client.score(name, frame).wait().to_frame().points == add_up(first, frame)).all()


def test_retraining_keeps_the_columns_and_bins_and_shows_how_the_points_moved(client, name):
    first = train(client, applications(), name, **CARD)
    later = applications(seed=1)
    later["telling"] = np.where(later.outcome == "bad", 1, 0) + later.noise_0

    second = train(client, later, name, cv=2)
    again = train(client, later, name, **CARD)
    rebinned = train(client, later, name, cv=2, unset="bins=income")
    afresh = train(client, later, name, cv=2, unset=["only", "bins"])
    plain = train(client, later, name, cv=2, scorecard=False, interactions=0)

    assert layout(first) == layout(second) == layout(again)
    moved = second["differences"]
    assert [(each["was"], each["now"]) for each in moved["points"]] == [
        (old["points"], new["points"])
        for old, new in zip(first["characteristics"], second["characteristics"], strict=True)
    ]
    assert moved["base_points"] == [first["base_points"], second["base_points"]]
    assert any(each["was"] != each["now"] for each in moved["points"])
    assert {column for column, _ in set(layout(first)) ^ set(layout(rebinned))} == {"income"}
    assert "telling" in afresh["columns"]
    assert {each["column"]: each["why"] for each in second["dropped"]}["telling"] == "unapproved"
    assert second["unconstrained"]["auc_difference"]["high"] < -0.05
    assert (len(plain["columns"]), plain["base_points"]) == (13, None)


def test_bins_neither_overfill_an_approved_card_nor_bring_back_an_ignored_column(client, name):
    train(client, applications(), name, max_columns=2, ignore="job", **CARD)

    ignored = train(client, applications(), name, cv=2, bins=[rule("job", value="A")])

    assert "job" not in ignored["columns"]
    with pytest.raises(UsageError, match="come to 3, and the limit is 2"):
        train(client, applications(), name, cv=2, bins=[rule("noise_0")])


def test_retraining_on_the_same_file_moves_no_points(client, name):
    first = train(client, applications(1500), name, **CARD)

    second = train(client, applications(1500), name, cv=2)

    assert second["characteristics"] == first["characteristics"]
    assert any("chosen on these same rows, so" in note for note in second["notes"])


def test_a_column_is_binned_afresh_once_its_code_is_declared(client, name):
    first = train(client, applications(), name, scorecard=True, cv=2)

    second = train(client, applications(), name, special="late=-9", cv=2)

    assert bins_of(first, "late")[0]["up_to"] < 0
    assert all(each["rows"] for each in bins_of(second, "late") if each["has_range"])
    assert {column for column, _ in set(layout(first)) ^ set(layout(second))} == {"late"}


def test_an_approved_column_that_arrives_empty_is_pointed_out(client, name):
    train(client, applications(), name, **CARD)

    notes = train(client, applications(seed=1).assign(age=np.nan), name, cv=2)["notes"]

    assert any('the same points for "age"' in note for note in notes)


def test_retraining_says_which_approved_column_the_file_lacks(client, name):
    first = train(client, applications(), name, **CARD)

    second = train(client, applications(seed=1).drop(columns="age"), name, cv=2)

    assert set(first["columns"]) - set(second["columns"]) == {"age"}
    assert any('this file lacks "age"' in note for note in second["notes"])


@pytest.mark.parametrize(
    "change",
    [{"points_double": 40, "points": 700}, {"points_odds": 19}, {"base_rate": 0.03}, {"cutoff": 0.2}],
)
def test_an_adjusted_card_keeps_its_points_and_still_adds_up(client, card, change, tmp_path):
    later, times = applications(seed=1), change.get("points_double", 20) // 20

    adjusted = client.models.adjust("card:1", **change).wait().result
    ref = f"card:{adjusted['version']}"
    client.models.export(ref, tmp_path / "card.json")

    assert (client.score(ref, later).wait().to_frame().points == add_up(adjusted, later)).all()
    assert (svmq.load(tmp_path / "card.json").score_rows(later).points == add_up(adjusted, later)).all()
    assert [each["points"] for each in adjusted["characteristics"]] == [
        times * each["points"] for each in card["characteristics"]
    ]


def test_recalibrating_moves_the_base_and_reports_what_the_new_card_does(client, card):
    later = applications(seed=1)
    later.loc[::8, "outcome"] = "bad"

    adjusted = client.models.adjust("card:1", calibrate_on=later, approve=0.8).wait().result
    scores = client.score(f"card:{adjusted['version']}", later).wait().to_frame()

    assert adjusted["characteristics"] == card["characteristics"]
    assert adjusted["base_points"] < card["base_points"]
    assert (scores.points == add_up(adjusted, later)).all()
    assert (scores.prediction == "good").mean() == pytest.approx(adjusted["approval_rate"])
    assert scores.p_bad.mean() == pytest.approx((later.outcome == "bad").mean(), abs=0.004)


def test_a_scale_on_which_the_points_would_not_be_whole_is_refused(client, card):
    with pytest.raises(UsageError, match="a multiple of 20"):
        client.models.adjust("card:1", points_double=30).wait()


@pytest.mark.parametrize("change", [{"up_to": 0.123}, {"column": "other"}, {"points": 99}])
def test_a_card_that_is_not_what_scores_is_refused(client, card, change, tmp_path):
    client.models.export("card:1", tmp_path / "card.json")
    model, _ = import_model((tmp_path / "card.json").read_bytes())
    first, *rest = model.card.characteristics
    forged = model.card.model_copy(update={"characteristics": (first.model_copy(update=change), *rest)})

    with pytest.raises(InputError, match="damaged"):
        import_model(export_model(Model(forged, model.fitted), "card"))


@pytest.mark.filterwarnings("ignore::svmq.ModelWarning")
def test_the_estimator_makes_the_same_card_on_any_number_of_threads(card):
    for threads in (1, 3):
        model = svmq.Classifier(scorecard=True, special="late=-9", target="outcome", n_jobs=threads)
        result = model.fit(applications()).result_

        for field in ("characteristics", "selection", "dropped", "unconstrained", "metrics"):
            assert result[field] == card[field]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 0}, "--cv 0 gives none"),
        ({"kernel": "rbf"}, "--scorecard cannot be honoured by the rbf kernel"),
        ({"bins": [rule("debt")], "categorical": "debt"}, 'bins of "debt" are ranges'),
        ({"bins": [rule("debt", value="1")], "increasing": "debt"}, 'bins of "debt" have no range'),
    ],
)
def test_options_that_contradict_a_card_are_refused(client, name, options, message):
    with pytest.raises(UsageError, match=message):
        train(client, applications(200), name, scorecard=True, **options)


def test_a_file_that_does_not_suit_the_card_is_refused(client, name):
    with pytest.raises(InputError, match="need two classes"):
        client.train(blobs(classes=3), "label", name=name, scorecard=True).wait()
    with pytest.raises(InputError, match='no column "salary"'):
        train(client, applications(200), name, scorecard=True, only="debt", bins=[rule("salary")])
