"""What a gated promotion refuses besides a lower AUC."""

import pandas as pd
import pytest

from tests.support.data import loans, save


def book(rows, seed):
    """About one loan in eight goes bad."""
    frame = loans(rows, seed)
    return frame[(frame.outcome == "good") | (frame.index % 4 == 0)]


@pytest.fixture
def promote(svmq, client, name):
    client.train(book(1500, 0), "outcome", name=name, id="id", cv=3).wait()
    save(book(2000, 9), "holdout.csv")

    def train_and_promote(frame, *options, gate="holdout.csv", expect=5, **training):
        version = client.train(frame, "outcome", name=name, **{"cv": 3} | training).wait().result["version"]
        arguments = ("models", "promote", f"{name}:{version}", "--gate", gate, "--min-gain", -0.05, *options)
        return svmq(*arguments, expect=expect)

    return train_and_promote


def test_a_model_of_a_balanced_sample_is_refused_for_its_probabilities(promote, svmq, name):
    sample = loans(2000, 1).groupby("outcome").head(400)

    assert "probabilities are clearly worse: it states 2" in promote(sample, "--max-shift", 1)
    assert "Stated and observed differ" in svmq("evaluate", f"{name}:2", "holdout.csv")
    assert "Stated and observed differ" not in svmq("evaluate", f"{name}:1", "holdout.csv")
    assert "gives no probabilities" in promote(book(1500, 1), "--max-shift", 1, cv=0)


def test_a_shift_in_approvals_needs_to_be_allowed(promote):
    assert "more than --max-shift allows (0.05)" in promote(book(1500, 1), cutoff=0.1)
    assert "it approves" in promote(book(1500, 1), "--max-shift", 0.3, cutoff=0.1, expect=0)


def test_an_ordinary_retraining_passes(promote):
    assert "is now the champion" in promote(book(1500, 1), expect=0)


def test_a_linear_models_training_rows_are_recognised_in_any_order_and_company(promote, client, name):
    training = book(1500, 1)
    training.sort_values("debt").iloc[:, ::-1].to_parquet("sorted.parquet", index=False)
    save(pd.concat([training[:200], book(1500, 2)]), "mixed.csv")

    assert "was trained or calibrated on rows of" in promote(training, gate="sorted.parquet", kernel="linear")
    assert client.evaluate(f"{name}:2", "mixed.csv").wait().result["flattered"] == [f"{name}:2"]
    assert client.evaluate(f"{name}:2", "holdout.csv").wait().result["flattered"] == []


def test_training_rows_are_recognised_after_the_file_was_saved_with_fewer_decimals(promote):
    training = book(1500, 1).assign(debt=lambda frame: frame.debt / 0.97)
    training.to_csv("rounded.csv", index=False, float_format="%.4f")

    assert "was trained or calibrated on rows of" in promote(training, gate="rounded.csv")
