"""Training files from which the defaults could learn the wrong thing."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from svmq import InputError
from tests.support.data import loans, save

PLAIN = {"income": "number", "debt": "number", "region": "category"}


def train(client, name, data, **options):
    return client.train(data, **{"target": "outcome", "name": name, "cv": 0} | options).wait().result


def margins(client, name, data):
    return client.score(name, data).wait().to_frame()["margin"].tolist()


def text(frame):
    return io.BytesIO(frame.to_csv(index=False).encode())


def test_a_flag_that_means_repaid_is_refused_until_the_risky_label_is_named(client, name):
    frame = loans().assign(outcome=lambda f: 1 * (f.outcome == "good"))

    with pytest.raises(InputError, match=r'"1" holds 6\d% of the target "outcome".*--positive'):
        train(client, name, frame)

    assert train(client, name, frame, positive=0)["positive"] == "0"


def test_weights_do_not_turn_the_risky_label_round(client, name):
    frame = loans().assign(outcome=lambda f: f.outcome.map({"bad": "late", "good": "fine"}))

    assert (
        train(client, name, frame.assign(w=1 + 9 * (frame.outcome == "late")), weight="w")["positive"]
        == "late"
    )


def test_a_lettered_gap_among_categories_is_read_alike_in_training_and_scoring(client, name):
    frame = loans().astype({"debt": object}).replace({"region": {"west": ".a"}})
    frame.loc[::5, "debt"] = ".a"
    train(client, name, text(frame))

    assert client.score(name, text(frame)).wait().result["noted"] == 0


def test_libsvm_text_needs_no_risky_label_however_common_it_is(client, name):
    lines = "".join(f"{'-1' if row % 5 == 0 else '+1'} 1:{row % 5 + row / 100}\n" for row in range(50))

    assert train(client, name, io.BytesIO(lines.encode()), target=None)["positive"] == "+1"


@pytest.mark.parametrize("options", [{}, {"cv": 2, "time": "day"}])
def test_stray_labels_are_refused_and_can_be_rejected_or_confirmed(client, name, options):
    frame = loans().assign(day=np.arange(400) // 10)
    frame.loc[[0, 300], "outcome"] = "open"

    with pytest.raises(InputError, match=r'"open" \(2\) beside "good" \(\d+\).*--labels bad,good'):
        train(client, name, frame, **options)
    rejecting = train(client, name, frame, labels="bad,good", **options)
    confirming = train(client, name, frame, labels=["bad", "good", "open"], **options)

    assert (rejecting["labels"], rejecting["rejected"]) == (["good", "bad"], 2)
    assert confirming["labels"] == ["bad", "good", "open"]


SAVES = {
    "a.csv": lambda frame, path: frame.to_csv(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "named.parquet": lambda frame, path: frame.rename_axis("place").to_parquet(path),
    "twice.csv": lambda frame, path: pd.read_csv(io.StringIO(frame.to_csv())).to_csv(path),
    "reset.jsonl": lambda frame, path: frame.reset_index().to_json(path, orient="records", lines=True),
    "frame": lambda frame, _: frame.rename_axis("place"),
}


@pytest.mark.parametrize("saved", SAVES)
def test_a_saved_index_is_never_a_feature(client, name, tmp_path, saved):
    sample = loans(5000).sort_values("outcome", ignore_index=True).sample(100, random_state=0)
    frame = SAVES[saved](sample, tmp_path / saved)

    result = train(client, name, tmp_path / saved if frame is None else frame, id="id")

    assert result["columns"] == PLAIN
    assert "saved index" in result["notes"][0]


def test_numbers_that_are_ids_are_left_out_unless_they_are_declared(client, name):
    frame = loans().assign(customer_no=np.random.default_rng(0).integers(10**6, 10**7, 400))

    unasked, asked = (
        train(client, name, frame, id="id", **kept) for kept in ({}, {"numeric": "customer_no"})
    )

    assert unasked["columns"] == PLAIN
    assert '"customer_no" was left out' in unasked["notes"][0]
    assert asked["columns"] == PLAIN | {"customer_no": "number"}


def test_rows_that_share_an_id_stay_in_one_fold(client, name):
    noise = loans(100).assign(outcome=np.random.default_rng(0).permutation(loans(100).outcome))
    frame = pd.concat([noise] * 4, ignore_index=True).assign(copy=[f"c{row}" for row in range(400)])
    options = {"cv": 5, "id": "id", "gamma": 20, "fresh": True}

    together, apart = (
        train(client, name, frame, **options),
        train(client, name, frame, group="copy", **options),
    )

    assert together["metrics"]["auc"] < 0.7 < 0.95 < apart["metrics"]["auc"]


def test_padded_codes_are_categories_that_match_however_they_are_typed(client, name):
    codes = {"north": "02134", "south": "00501", "west": "94105"}
    frame = loans().assign(region=lambda f: f.region.map(codes))
    assert train(client, name, text(frame))["columns"] == PLAIN
    numbers = frame.region.astype(int)

    expected = margins(client, name, text(frame))

    for typed in (numbers, numbers.astype(float), numbers.map("{:08}".format), numbers.map("{:.4f}".format)):
        assert margins(client, name, text(frame.assign(region=typed))) == expected
    online = client.predict(name, frame.assign(region=numbers)[:5].to_dict("records"))["predictions"]
    assert [prediction["margin"] for prediction in online] == expected[:5]


@pytest.mark.parametrize("source", ["frame", "frame of text", "pandas", "arrow"])
def test_a_column_that_its_source_declares_categorical_is_so(client, name, tmp_path, source):
    codes = np.arange(400) % 3 + 1
    data = frame = loans().assign(region=pd.Categorical(codes.astype(str) if "text" in source else codes))
    if source == "pandas":
        frame.to_parquet(data := tmp_path / "a.parquet")
    elif source == "arrow":
        pq.write_table(pa.Table.from_pandas(frame).replace_schema_metadata(), data := tmp_path / "a.parquet")

    assert train(client, name, data, id="id")["columns"] == PLAIN


def test_lettered_gaps_leave_a_column_numeric_and_many_other_words_are_refused(client, name):
    frame, gaps, weights = loans(), np.arange(400) % 5 < 3, [f"{row % 20} kg" for row in range(400)]

    def with_gaps(marker):
        return text(frame.assign(debt=frame.debt.astype(object).mask(gaps, marker)))

    assert train(client, name, with_gaps(".a"))["columns"] == PLAIN
    assert margins(client, name, with_gaps(".Z")) == margins(client, name, with_gaps(""))
    with pytest.raises(InputError, match=r'column "debt": "3 kg" is not a number.*--missing'):
        train(client, name, text(frame.assign(debt=frame.debt.astype(str).where(gaps, weights))))


def test_namibia_is_a_country(client, name):
    frame = loans().assign(region=lambda f: f.region.map({"north": "NA", "south": "BR", "west": ""}))
    train(client, name, text(frame))
    train(client, name, text(frame.replace({"region": {"NA": "NB"}})))

    assert margins(client, f"{name}:1", text(frame)) == pytest.approx(
        margins(client, f"{name}:2", text(frame.replace({"region": {"NA": "NB"}}))), abs=1e-3
    )


def test_markers_apply_to_features_and_not_to_labels_or_weights(client, name):
    frame = loans().assign(outcome=lambda f: np.where(f.outcome == "bad", 1, -1), w=np.arange(400) % 3)

    result = train(client, name, frame, missing=["-1", "2"], weight="w")

    assert (result["labels"], result["rejected"]) == (["-1", "1"], 0)
    assert client.evaluate(name, frame).wait().result["rejected"] == 0


@pytest.mark.parametrize(
    "leak",
    [
        lambda bad, rng: bad * rng.lognormal(size=400),
        lambda bad, rng: np.where(bad, rng.normal(size=400), np.nan),
        lambda bad, rng: np.where(bad ^ (rng.random(400) < 0.02), "collections", "none"),
        lambda bad, rng: np.where(bad, rng.uniform(1, 2, 400), rng.choice([0.5, 2.5], 400)),
        lambda bad, rng: bad * (rng.random(400) < 0.7) * rng.lognormal(size=400),
    ],
    ids=["amount", "gap", "category", "middle", "partly"],
)
def test_a_column_that_gives_the_outcome_away_is_named(client, name, leak):
    frame = loans().assign(recovered=lambda f: leak(f.outcome == "bad", np.random.default_rng(0)))

    assert train(client, name, frame)["leaks"] == ["recovered"]


def test_the_columns_and_a_leak_show_in_the_terminal_the_page_and_the_report(
    svmq, client, http, name, credit
):
    save(loans().assign(recovered=lambda f: f.income * (f.outcome == "bad")), "loans.csv")

    printed = svmq("train", "loans.csv", "--target", "outcome", "--name", name, "--id", "id", "--cv", 2)
    (job,) = client.jobs.list(model=name)

    assert credit.result["leaks"] == []
    assert "income, debt, recovered" in printed.split("Numbers")[1].split("Categories")[0]
    assert '"recovered" gives the outcome away' in printed
    for path in (f"/jobs/{job['id']}", f"/v1/jobs/{job['id']}/report", f"/models/{name}"):
        page = http.get(path).text
        assert "recovered&#34; gives the outcome away" in page
        assert "region" in page.split('id="columns"')[1].split("Categories")[1].split("</dl>")[0]
