"""The additive kernel and the blend, through the service."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from svmq import InputError, UsageError
from tests.support.data import blobs, loans, save, spiral


def scores(client, ref, frame, **options):
    return client.score(ref, frame, max_unfamiliar=1, **options).wait().to_frame()


def humped(rows=3000, seed=0):
    """Risk falls again at the highest debts, and an income of -1 means that none was declared."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed)
    frame.loc[frame.debt > 0.9, "outcome"] = "good"
    undeclared = rng.random(rows) < 0.1
    frame.loc[undeclared, ["income", "outcome"]] = -1, "good"
    return frame


@pytest.fixture(scope="module")
def blend(client):
    return client.train(spiral(), "label", name="spiral", id="id", positive="1").wait()


@pytest.fixture(scope="module")
def directed(client):
    options = {"increasing": "DEBT", "decreasing": "income", "special": {"income": [-1]}}
    return client.train(humped(), "outcome", name="directed", id="id", **options).wait()


def test_where_columns_act_together_the_laplacian_is_kept_and_ranks_better(client, name, blend):
    new = spiral(4000, seed=1)
    client.train(spiral(), "label", name=name, id="id", positive="1", kernel="additive", cv=0).wait()

    ours, tables = (roc_auc_score(new.label, scores(client, ref, new).margin) for ref in ("spiral", name))

    (fit,) = blend.result["fits"]
    assert blend.result["params"]["kernel"] == "blend"
    assert (fit["converged"], fit["tables"] >= 4, fit["laplacian"]["support_vectors"] > 0) == (True,) * 3
    assert 1 - ours < 0.97 * (1 - tables)
    assert blend.result["metrics"]["auc_low"] < ours < blend.result["metrics"]["auc_high"] + 0.01


def test_the_terminal_and_the_report_say_why_a_blend_was_chosen(svmq, blend, tmp_path):
    choice = blend.result["description"]["choice"]

    blend.save_report(tmp_path / "report.html")

    assert choice.startswith(
        "svmq chose a blend, because adding a Laplacian kernel improved the held-out AUC"
    )
    assert choice in " ".join(svmq("models", "show", "spiral").split())
    assert choice in (tmp_path / "report.html").read_text()


def test_where_tables_say_it_all_the_model_holds_no_row(client, name, tmp_path):
    frame = loans(8000)
    result = client.train(frame, "outcome", name=name, id="id").wait().result

    client.models.export(name, tmp_path / "model.json")

    assert (result["params"]["kernel"], result["params"]["loss"]) == ("additive", "logistic")
    assert "support" not in "".join(json.loads((tmp_path / "model.json").read_text())["arrays"])


def test_on_pure_noise_choosing_a_mix_does_not_flatter_the_reported_auc(client, name):
    rng = np.random.default_rng(0)
    frames = [
        pd.DataFrame(rng.normal(size=(200, 5))).add_prefix("x").assign(y=np.arange(200) % 2) for _ in range(8)
    ]

    jobs = [client.train(frame, "y", name=name, positive="1") for frame in frames]

    assert np.mean([job.wait().result["metrics"]["auc"] for job in jobs]) < 0.53


def test_directions_hold_for_any_input_and_skip_special_values(client, directed):
    rng = np.random.default_rng(0)
    some = humped(40, seed=1).drop(columns="id").assign(region=rng.choice(["north", "moon", None], 40))
    debts, incomes = [-1e9, *np.linspace(0, 1, 60), 1e9], [-1e9, -2, 0, *np.geomspace(1e3, 1e6, 60)]

    def risks(column, values):
        frame = some.loc[some.index.repeat(len(values))].assign(**{column: np.tile(values, len(some))})
        return scores(client, "directed", frame).p_bad.to_numpy().reshape(len(some), -1)

    params, by_income = directed.result["params"], risks("income", [*incomes, -1])
    assert (params["kernel"], params["increasing"], params["decreasing"]) == (
        "additive",
        ["debt"],
        ["income"],
    )
    assert (np.diff(risks("debt", debts)) >= 0).all()
    assert (np.diff(by_income[:, :-1]) <= 0).all()
    assert by_income[:, -1].mean() < 0.05 < 0.3 < by_income[:, 1].mean()


def test_directions_and_special_values_are_inherited_and_never_silently_lost(svmq, client, name):
    train = ("train", save(humped(600), "loans.csv"), "--target", "outcome", "--name", name, "--cv", 2)
    svmq(*train, "--id", "id", "--increasing", "debt", "--decreasing", "income", "--special", "income=-1,-2")

    printed = svmq(*train, "--increasing", "income", "--special", "Income=-3")
    refusal = svmq(*train, "--kernel", "rbf", expect=2)
    turned = svmq(*train, "--positive", "good", expect=3)
    svmq(*train, "--kernel", "rbf", "--fresh")

    params = client.models.get(f"{name}:2")["params"]
    assert (params["increasing"], params["special"]) == (["income", "debt"], {"income": [-3, -2, -1]})
    assert "decreasing" not in params
    assert "--increasing debt, --special Income=-3,-2,-1" in " ".join(printed.split())
    assert all(part in refusal for part in ("cannot be honoured", "Inherited from", "--fresh"))
    assert "turn the inherited directions round" in turned


def test_a_direction_against_the_data_never_reverses_the_probabilities(client, name):
    frame = loans(300)[["debt", "outcome"]]
    new = pd.DataFrame({"debt": np.linspace(0, 1, 50)})

    jobs = [
        client.train(frame, "outcome", name=name, decreasing="debt", seed=seed).wait() for seed in range(3)
    ]

    for job in jobs:
        assert any('against the direction that "debt"' in note for note in job.result["notes"])
        assert (np.diff(scores(client, f"{name}:{job.result['version']}", new).p_bad) <= 0).all()


@pytest.mark.parametrize(
    ("frame", "options", "error", "cause"),
    [
        (loans(), {"increasing": "salary"}, InputError, "salary"),
        (loans(), {"increasing": "region"}, InputError, '"region" holds words, and only amounts'),
        (loans(), {"increasing": "debt", "kernel": "linear"}, UsageError, "--kernel additive"),
        (
            blobs(classes=3).rename(columns={"label": "outcome"}),
            {"increasing": "x"},
            InputError,
            "two classes",
        ),
    ],
)
def test_a_direction_that_cannot_be_kept_is_refused_before_any_work(
    client, name, frame, options, error, cause
):
    with pytest.raises(error, match=cause):
        client.train(frame, "outcome", name=name, **options)


@pytest.mark.parametrize("ref", ["spiral", "directed"])
def test_batch_online_audit_and_an_imported_copy_all_agree(
    client, remote, name, blend, directed, tmp_path, ref
):
    new = (spiral(300, seed=2) if ref == "spiral" else humped(300, seed=2)).iloc[:, :-1]
    client.models.export(ref, tmp_path / "model.json")
    client.models.import_file(tmp_path / "model.json", name=name)
    job = client.score(ref, new, reasons="all").wait()

    batch, copy = job.to_frame(), scores(client, name, new, reasons="all")
    online = remote.predict(ref, new[:3].to_dict("records"), explain=True)["predictions"]

    pd.testing.assert_frame_equal(batch, copy)
    assert [each["margin"] for each in online] == batch.margin[:3].tolist()
    assert [[r["column"] for r in each["reasons"]] for each in online] == [
        row.dropna().tolist() for _, row in batch.filter(regex=r"^reason_\d$")[:3].iterrows()
    ]
    assert [each["matches"] for each in client.audit(ref, new.id[7])] == [True]
    assert job.result["reasons"] == ("estimated" if ref == "spiral" else "exact")
    assert not job.result["drift"]["score"]["flagged"]


@pytest.mark.parametrize("kernel", ["auto", "additive", "laplacian", "linear", "poly"])
def test_every_kind_of_model_says_what_matters_and_which_way(client, name, kernel):
    frame = loans(600).assign(noise=np.random.default_rng(5).random(600))

    result = (
        client.train(
            frame, "outcome", name=name, id="id", kernel=kernel, cv=2, coef0=1.0 * (kernel == "poly")
        )
        .wait()
        .result
    )

    shares, curves = result["importance"], {each["column"]: each for each in result["effects"]["curves"]}
    assert sum(shares.values()) == pytest.approx(1)
    assert sorted(shares, key=shares.get)[::3] == ["noise", "debt"]
    assert client.models.get(name)["importance"] == shares
    assert np.corrcoef(curves["debt"]["amounts"], curves["debt"]["effects"]["bad"])[0, 1] > 0.9
    assert curves["region"]["names"][np.argmax(curves["region"]["effects"]["bad"])] == "north"
    assert not set(curves["income"]["amounts"]) & set(frame.income)


def test_importance_is_the_share_of_the_mean_absolute_contribution(client, name):
    frame = loans(600)
    result = client.train(frame, "outcome", name=name, id="id", interactions=0, cv=0).wait().result

    # In a scorecard a column's contribution is its own table, less that table's mean.
    alone = [
        frame.loc[[0] * 600].assign(id=frame.id.to_numpy(), **{c: frame[c].to_numpy()})
        for c in result["importance"]
    ]
    sizes = np.array([(m := scores(client, name, rows).margin).sub(m.mean()).abs().mean() for rows in alone])

    assert list(result["importance"].values()) == pytest.approx(sizes / sizes.sum(), abs=1e-5)


def test_the_strongest_pair_is_the_one_that_is_there(client, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (4000, 4)), columns=list("abcd"))
    frame["y"] = np.where(4 * frame.a * frame.c + frame.b + rng.logistic(size=4000) > 0, "bad", "good")

    first, *others = (
        client.train(frame, "y", name=name, kernel="additive", cv=2).wait().result["effects"]["pairs"]
    )

    assert {first["down"]["column"], first["across"]["column"]} == {"a", "c"}
    assert first["strength"] == pytest.approx(4 / 3, rel=0.25)
    assert first["effects"][0][0] > 1.5 > -1.5 > first["effects"][0][-1]
    assert all(pair["strength"] < 0.15 for pair in others)


def test_the_baseline_is_binned_and_so_follows_a_hump(client, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(-1, 1, 2000)})
    frame["y"] = np.where(8 * frame.age**2 - 3 + rng.logistic(size=2000) > 0, "bad", "good")

    result = client.train(frame, "y", name=name, kernel="additive", cv=2).wait().result

    assert result["evidence"]["baseline"]["metrics"]["auc"] > 0.85  # A straight line has 0.5.


@pytest.mark.parametrize("options", [{"kernel": "additive"}, {}, {"cv": 0}])
def test_many_classes(client, name, options):
    result = client.train(blobs(600, classes=5), "label", name=name, **options).wait().result

    found = scores(client, name, new := blobs(300, classes=5, seed=1), reasons="all")

    assert [fit["label"] for fit in result["fits"]] == list("01234")
    assert (found.prediction.astype(int) == new.label).mean() > 0.9
    assert found.reason_1.isin(["x", "y"]).all()


@pytest.mark.parametrize(
    "options", [{"time": "day"}, {"group": "day"}, {"cv": "loo"}, {"weight": "day"}, {"cv": 2}]
)
def test_the_blend_takes_any_kind_of_fold(client, name, options):
    frame = loans(30 if options.get("cv") == "loo" else 500).assign(
        day=lambda rows: rows.index // 7 * 1000 + 1
    )

    result = client.train(frame, "outcome", name=name, id="id", **options).wait().result

    assert result["metrics"]["auc"] > 0.7


def test_a_search_with_no_grid_widens_the_recipe(client, name):
    result = (
        client.search(spiral(600, curl=20), "label", name=name, id="id", positive="1", cv=3).wait().result
    )

    entries, winner = result["candidates"], result["candidates"][0]
    tables = [each["params"] for each in entries if each["params"]["kernel"] == "additive"]
    assert {(each["loss"], each["interactions"]) for each in tables} == {
        (loss, most) for loss in ("logistic", "squared") for most in (0, 200, 400)
    }
    assert len(entries) == 21
    assert winner["params"].items() <= result["params"].items()
    assert winner["params"]["kernel"] != "additive"
    assert winner["metrics"] == result["metrics"]


def test_tables_and_other_kernels_can_race_in_one_search(client, name):
    result = (
        client.search(
            loans(), "outcome", name=name, id="id", kernel="additive,linear", C=1, interactions=0, cv=2
        )
        .wait()
        .result
    )

    assert sorted(each["params"]["kernel"] for each in result["candidates"]) == [
        "additive",
        "additive",
        "linear",
    ]


def test_a_fit_that_runs_out_of_time_is_still_registered_with_its_directions(client, name):
    result = (
        client.train(humped(), "outcome", name=name, id="id", increasing="debt", time_budget=1e-6)
        .wait()
        .result
    )

    (curve,) = (each for each in result["effects"]["curves"] if each["column"] == "debt")
    assert (result["fits"][0]["converged"], result["champion"]) == (False, False)
    assert (np.diff(curve["effects"]["bad"]) >= 0).all()
    assert any("--time-budget" in note for note in result["notes"])


def test_a_curve_names_no_category_that_only_a_few_rows_have(client, name):
    frame = loans(600).assign(w=np.r_[np.full(9, 500), np.ones(591)])
    frame.loc[:8, "region"] = "Jane Doe's island"

    result = (
        client.train(frame, "outcome", name=name, id="id", weight="w", kernel="additive", cv=0).wait().result
    )

    assert "north" in json.dumps(result["effects"])
    assert "Jane" not in json.dumps(result)


def test_a_handful_of_defaults_gets_tables_a_caution_and_a_wide_interval(client, name):
    frame = loans(400).assign(outcome=np.where(np.arange(400) < 5, "bad", "good"))

    result = client.train(frame, "outcome", name=name, id="id").wait().result

    assert result["params"]["kernel"] == "additive"
    assert result["metrics"]["auc_high"] - result["metrics"]["auc_low"] > 0.25
    assert any("largely chance" in note for note in result["notes"])
