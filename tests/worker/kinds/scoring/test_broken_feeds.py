"""Files that can be read, and whose values are not what the model learned from."""

import io

import numpy as np
import pytest

from svmq import HeldError, InputError
from tests.support.data import loans, save

TONIGHT = loans(400, seed=1)


@pytest.mark.parametrize(
    ("column", "values", "rows"),
    [
        ("debt", np.where(np.arange(400) % 2, TONIGHT.debt, -999), 200),
        ("income", TONIGHT.income * 100, 400),
        ("income", np.nan, 400),
        (
            "region",
            TONIGHT.region.replace("north", "nörth".encode().decode("cp1252")),
            sum(TONIGHT.region == "north"),
        ),
    ],
    ids=["-999", "cents", "emptied", "mojibake"],
)
def test_a_broken_column_holds_the_run_and_each_such_row_has_a_note(
    client, credit, tmp_path, column, values, rows
):
    job = client.score("credit", TONIGHT.assign(**{column: values}), tmp_path / "scores.csv")

    with pytest.raises(HeldError, match=f'unlike those in training in column "{column}"'):
        job.wait()

    assert not (tmp_path / "scores.csv").exists()
    assert (job.result["unfamiliar"], job.result["noted"]) == ({column: rows}, rows)
    assert job.release("Checked").to_frame()["note"].str.contains(f'column "{column}"').sum() == rows


def test_the_limit_can_be_raised(svmq, credit):
    save(TONIGHT.assign(debt=np.where(np.arange(400) % 4, TONIGHT.debt, -999)), "tonight.csv")

    assert "debt (100 rows)" in svmq("score", "credit", "tonight.csv", "-o", "out.csv", expect=5)
    assert "With a note     100" in svmq(
        "score", "credit", "tonight.csv", "-o", "out.csv", "--max-unfamiliar", 0.3
    )


def test_one_impossible_value_is_scored_with_a_note_in_batch_and_online(client, credit):
    frame = TONIGHT.assign(debt=np.where(np.arange(400) == 7, -5, TONIGHT.debt))
    note = 'column "debt": the value is far outside the training range'

    job = client.score("credit", frame).wait()

    assert job.to_frame()["note"].dropna().to_dict() == {7: note}
    assert (job.result["scored"], job.result["noted"]) == (400, 1)
    assert client.predict("credit", frame[7:8])["predictions"][0]["note"] == note


def test_a_riskier_population_is_drift_and_is_published(client, credit):
    result = client.score("credit", loans(3000, 1).query("outcome == 'bad'")).wait().result

    assert (result["drift"]["score"]["flagged"], result["unfamiliar"]) == (True, {})


def test_a_model_of_a_weighted_sample_sees_no_drift_in_a_fair_one(client, name):
    frame = loans(6000)
    sample = frame[(frame.outcome == "bad") | (frame.index % 8 == 0)]
    client.train(
        sample.assign(w=np.where(sample.outcome == "bad", 1, 8)), "outcome", name=name, weight="w"
    ).wait()

    drift = client.score(name, loans(3000, 1), max_psi=0.25).wait().result["drift"]

    assert max(found["psi"] for found in (drift["score"], *drift["columns"].values())) < 0.1


def test_a_model_with_few_possible_scores_sees_no_drift_in_its_own_rows(client, name):
    frame = loans(1000)[["region", "outcome"]]
    client.train(frame, "outcome", name=name).wait()

    assert client.score(name, frame, max_psi=0.25).wait().result["drift"]["score"]["psi"] < 0.01


def test_a_file_without_the_models_id_column_is_said_to_be_so(client, credit):
    (note,) = client.score("credit", TONIGHT.drop(columns="id")).wait().result["notes"]

    assert 'no id column "id"' in note


def test_every_absent_column_is_named(client, credit, name):
    frame = TONIGHT[["id", "region", "outcome"]]

    with pytest.raises(InputError, match='lacks 3 columns: "branch", "income", "debt"'):
        client.score("credit", frame, keep="branch")
    with pytest.raises(InputError, match='lacks 2 columns: "income", "debt"'):
        client.evaluate("credit", frame)
    with pytest.raises(InputError, match='columns "income", "debt" are absent'):
        client.predict("credit", frame[:1])
    with pytest.raises(InputError, match='lacks 2 columns: "a", "b"'):
        client.train(frame, "outcome", name=name, ignore=["a", "b"])


def test_sparse_features_in_another_unit_are_held(client, name):
    def lines(unit):
        rows = (f"{row % 2} {row % 30 + 1}:{unit * (1 + row % 7)} 40:{unit}\n" for row in range(100))
        return io.BytesIO("".join(rows).encode())

    client.train(lines(1), name=name, cv=0).wait()

    assert client.score(name, lines(1)).wait().result["noted"] == 0
    with pytest.raises(HeldError, match='column "features"'):
        client.score(name, lines(100)).wait()


def test_each_version_in_a_comparison_reads_the_file_as_it_would_alone(client, name):
    frame = loans().assign(debt=lambda f: f.debt.mask(f.outcome.eq("bad") & (f.index % 2 == 0), -999))
    for markers in ([], ["-999"]):
        client.train(frame, "outcome", name=name, missing=markers, cv=0).wait()

    alone = {n: client.evaluate(f"{name}:{n}", frame).wait().result["metrics"] for n in (1, 2)}
    together = client.evaluate(f"{name}:2", frame, against=f"{name}:1").wait().result

    assert (together["against"]["metrics"], together["metrics"]) == (alone[1], alone[2])
