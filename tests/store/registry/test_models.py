import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from svmq import HeldError, InputError, JobFailedError, NotFoundError, UsageError
from tests.support.data import loans


@pytest.fixture(scope="module")
def rivals(client):
    """Version 1 knows only the region; version 2 knows everything."""
    client.train(loans(), "outcome", name="rivals", id="id", ignore=["income", "debt"]).wait()
    client.train(loans(), "outcome", name="rivals", id="id", fresh=True).wait()
    return "rivals"


@pytest.fixture
def exported(client, credit, tmp_path):
    client.models.export("credit", tmp_path / "credit.json")
    return tmp_path / "credit.json"


def test_evaluation_compares_two_versions_on_the_same_rows(service, client, rivals):
    test = loans(600, seed=5)
    old, new = (client.score(f"rivals:{version}", test).wait().to_frame() for version in (1, 2))
    old_auc, new_auc = (roc_auc_score(test.outcome == "bad", scores.margin) for scores in (old, new))

    result = service.client(shard_rows=250).evaluate("rivals:2", test, against="rivals:1").wait().result

    against, difference = result["against"], result["against"]["auc_difference"]
    assert (result["metrics"]["auc"], against["metrics"]["auc"]) == pytest.approx((new_auc, old_auc))
    assert 0 < difference["low"] < new_auc - old_auc < difference["high"]
    assert [change["id"] for change in result["changes"]] == test.id[
        old.prediction != new.prediction
    ].tolist()
    assert against["now_right"] + against["now_wrong"] == against["changed"] == len(result["changes"])
    assert result["evidence"]["baseline"]["metrics"]["auc"] > 0.85


def test_evaluation_refuses_labels_that_the_model_does_not_know(client, credit):
    with pytest.raises(
        JobFailedError, match='row 1, column "outcome": "late" is none of the model\'s labels'
    ):
        client.evaluate("credit", loans(50).assign(outcome="late")).wait()


def test_an_evaluation_uses_the_weights_of_training_or_others_and_says_when_it_cannot(client, name):
    client.train(loans().assign(w=1), "outcome", name=name, weight="w").wait()
    test = loans(300, seed=5)
    weights = np.where(test.outcome == "bad", 1, np.arange(300) % 5)

    def evaluate(frame, **options):
        return client.evaluate(name, frame, **options).wait().result

    weighted, unweighted = evaluate(test.assign(w=weights)), evaluate(test)

    repeated = evaluate(test.loc[test.index.repeat(weights)])["metrics"]
    for metric in ("auc", "brier", "accuracy"):
        assert weighted["metrics"][metric] == pytest.approx(repeated[metric])
    assert evaluate(test.assign(w=1, other=weights), weight="other")["metrics"] == weighted["metrics"]
    assert (weighted["notes"], unweighted["weight"]) == ([], None)
    assert "this file lacks" in unweighted["notes"][0]


def test_a_gate_refuses_rows_that_the_version_was_trained_on(client, name):
    seen = loans(seed=1)
    client.train(loans(), "outcome", name=name).wait()
    client.train(seen, "outcome", name=name, C=100, gamma=5).wait()

    for rows, note in (
        (seen, f"This is the file that {name}:2 was trained on"),
        (pd.concat([loans(seed=5), seen[::-3]]), f"{name}:2 was trained on about"),
    ):
        job = client.evaluate(f"{name}:2", rows, against=name).wait()
        assert [found[: len(note)] for found in job.result["notes"]] == [note]
        with pytest.raises(HeldError, match="rows that it has not seen"):
            client.models.promote(f"{name}:2", evaluation=job.id)


def test_rows_that_repeat_by_nature_are_not_taken_for_the_training_rows(client, name):
    def coarse(seed):
        frame = loans(seed=seed)
        return frame[["outcome"]].assign(poor=frame.income < frame.income.median(), debt=frame.debt.round(1))

    trained = client.train(coarse(0), "outcome", name=name).wait().result

    assert client.evaluate(name, coarse(5)).wait().result["flattered"] == []
    assert any("--group" in note for note in trained["notes"])


def test_promotion_is_gated_recorded_and_reversible(client, rivals):
    def gate(ref):
        return client.evaluate(ref, loans(seed=5), against="rivals").wait().id

    stale = gate("rivals:2")
    client.models.promote("rivals:2", evaluation=stale, max_shift=1, reason="Better.")
    run = client.score("rivals", loans(5)).wait()
    with pytest.raises(HeldError, match="rivals:1 was not promoted: AUC"):
        client.models.promote("rivals:1", evaluation=gate("rivals:1"))
    with pytest.raises(UsageError, match="no finished evaluation of rivals:1 against rivals:2"):
        client.models.promote("rivals:1", evaluation=stale)

    undone = client.models.rollback("rivals", "Complaints")

    assert (undone["version"], run.id in [job["id"] for job in undone["runs"]]) == (1, True)
    first, promoted, rolled_back = client.models.history("rivals")
    assert [change["version"] for change in (first, promoted, rolled_back)] == [1, 2, 1]
    assert promoted["reason"].startswith("Better. (Gate: AUC 0.9")
    assert (rolled_back["action"], rolled_back["actor"].endswith("@local")) == ("rollback", True)


def test_an_alias_names_a_version(client, two_versions):
    with pytest.raises(NotFoundError, match="has no challenger"):
        client.score(f"{two_versions}@challenger", loans(5))

    client.models.promote(f"{two_versions}:2", alias="challenger")

    assert client.score(f"{two_versions}@challenger", loans(5)).wait().result["version"] == 2


@pytest.mark.parametrize(
    ("kernel", "arrays"),
    [("additive", {"cell_shares", "tables_0"}), ("laplacian", {"coefs", "biases", "support_numbers"})],
)
def test_an_exported_model_is_readable_and_scores_identically_after_import(
    client, name, tmp_path, kernel, arrays
):
    original, exported = f"{name}-original", tmp_path / "model.json"
    client.train(loans(300), "outcome", name=original, id="id", kernel=kernel, cv=2).wait()
    client.models.export(original, exported)
    document = json.loads(exported.read_text())
    exported.write_text(json.dumps(document, indent=4, sort_keys=True), newline="\r\n")

    client.models.import_file(exported, name)

    before, after = (client.score(ref, loans(seed=3)).wait().to_frame() for ref in (original, name))
    assert before.equals(after)
    assert arrays <= set(document["arrays"])
    assert exported.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace('"cutoff": 0.5', '"cutoff": 0.6'), "checksum"),
        (lambda text: text.replace('"format": 3', '"format": 4'), "newer svmq"),
        (lambda _: "[]", "not a model file"),
    ],
)
def test_a_damaged_model_file_is_refused(client, exported, name, damage, message):
    exported.write_text(damage(exported.read_text()))

    with pytest.raises(InputError, match=message):
        client.models.import_file(exported, name)


def test_a_rollback_that_names_its_version_is_safe_to_repeat(client, two_versions):
    for version in (2, 1, 2):
        client.models.promote(f"{two_versions}:{version}")

    client.models.rollback(f"{two_versions}:2")

    with pytest.raises(UsageError, match="no longer the champion"):
        client.models.rollback(f"{two_versions}:2")
    assert client.models.get(two_versions)["version"] == 1


@pytest.mark.parametrize("alias", ["canary", "fallback"])
def test_a_version_that_needs_more_than_callers_send_cannot_stand_in(client, name, alias):
    for ignored in (["debt"], []):
        client.train(loans(60), "outcome", name=name, ignore=ignored, cv=0).wait()

    with pytest.raises(UsageError, match='needs "debt"'):
        client.models.canary(f"{name}:2", 0.1) if alias == "canary" else client.models.promote(
            f"{name}:2", alias=alias
        )


def test_a_gain_with_no_evaluation_is_no_gate(client, credit):
    with pytest.raises(UsageError, match="need an evaluation"):
        client.models.promote("credit:1", alias="other", min_gain=0.01)
