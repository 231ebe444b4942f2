"""Reasons, audits and pruning: accounting for a decision, then and later."""

import os
import time

import numpy as np
import pytest

import svmq
from svmq.store.db.tables import Task
from svmq.store.storage.datasets import load_table, save_table
from svmq.store.storage.files import StoredFile
from tests.support.data import blobs, loans

REASONS = [f"reason_{rank}" for rank in range(1, 6)]
CONTRIBUTIONS = [f"contribution_{rank}" for rank in range(1, 6)]


def test_reasons_name_the_columns_that_push_toward_each_prediction(client, credit):
    book = loans(200, seed=1).astype({"income": object})
    book.loc[0, ["income", "debt", "region"]] = [36_000, 0.99, "south"]
    book.loc[1, "income"] = "oops"

    job = client.score("credit", book, reasons="all").wait()

    scores = job.to_frame()
    assert (job.result["reasons"], scores.prediction[0], scores.reason_1[0]) == ("exact", "bad", "debt")
    assert scores.loc[1, REASONS + CONTRIBUTIONS].isna().all()
    pushes = scores[CONTRIBUTIONS].to_numpy() * np.where(scores.prediction == "bad", 1, -1)[:, None]
    assert np.nanmin(pushes) > 0
    assert np.nanmax(np.diff(pushes)) <= 0


def test_positive_reasons_are_the_same_values_for_the_risky_rows_alone(client, service, credit):
    book = loans(200, seed=1)

    everyone = client.score("credit", book, reasons="all").wait().to_frame()
    risky = service.client(shard_rows=70).score("credit", book, reasons="positive").wait().to_frame()

    bad = everyone.prediction == "bad"
    assert risky[bad].equals(everyone[bad])
    assert risky.loc[~bad, REASONS].isna().all(axis=None)


def test_other_kernels_get_a_marked_estimate_and_many_classes_have_no_positive(client, name):
    client.train(blobs(90, classes=3), "label", name=name, kernel="poly", cv=0).wait()

    assert client.score(name, blobs(9, classes=3), reasons="all").wait().result["reasons"] == "estimated"
    with pytest.raises(svmq.UsageError, match="--reasons all"):
        client.score(name, blobs(9, classes=3), reasons="positive")


def test_an_audit_recomputes_each_decision_with_the_version_that_made_it(client, service, two_versions):
    book = loans(120, seed=3)
    first = service.client(shard_rows=50).score(two_versions, book, reasons="all").wait()
    client.models.promote(f"{two_versions}:2")
    client.score(two_versions, book.assign(debt=book.debt.mask(book.index == 77, 0.5))).wait()

    later, earlier = client.audit(two_versions, "L3-000077")

    assert [(d["model_version"], d["row"], d["matches"]) for d in (earlier, later)] == [
        (1, 78, True),
        (2, 78, True),
    ]
    assert (earlier["inputs"]["debt"], later["inputs"]["debt"]) == (str(book.debt[77]), "0.5")
    assert earlier["stored"]["margin"] == earlier["recomputed"]["margin"] == first.to_frame().margin[77]
    assert earlier["reasons"][0]["column"] == first.to_frame().reason_1[77]
    assert client.audit(two_versions, "L3-00007") == []


def test_an_audit_notices_a_stored_score_that_the_model_does_not_give(client, service, two_versions):
    job, store = client.score(two_versions, loans(5, seed=3)).wait(), service.store()
    with store.database.write() as session:
        task = session.get_one(Task, job.tasks()[0]["id"])
        scores = load_table(store.files, StoredFile(**task.result["scores"]))
        forged = scores.set_column(scores.column_names.index("margin"), "margin", [[9.0] * 5])
        task.result = task.result | {"scores": save_table(store.files, "jobs/forged", forged).as_json()}

    (decision,) = client.audit(two_versions, "L3-000001")

    assert (decision["matches"], decision["differences"]) == (False, ["margin"])


def test_pruning_frees_old_files_and_keeps_all_that_a_retained_decision_needs(site):
    client, files = site.client(), site.folder / "home" / "files"
    trained = client.train(loans(200), "outcome", name="m", id="id", cv=2).wait()
    scored = client.score("m", loans(50, seed=1)).wait()
    client.evaluate("m", loans(50, seed=1)).wait()  # It shares its chunks with the decisions.
    held = client.score("m", loans(50, seed=2).assign(income=["oops", 1] * 25))
    with pytest.raises(svmq.HeldError):
        held.wait()
    for path in files.rglob("*"):
        os.utime(path, (0, time.time() - 2 * 86_400))
    (files / "datasets" / "being-uploaded").touch()

    assert client.prune()["files"] == 0
    rehearsal = client.prune(keep_days=0, dry_run=True)
    assert (files / "jobs" / trained.id).exists()
    assert client.prune(keep_days=0) == rehearsal | {"dry_run": False, "jobs": 2, "datasets": 2}
    assert not (files / "jobs" / trained.id).exists()
    assert client.audit("m", "L1-000003")[0]["matches"]

    assert client.prune(keep_days=0, keep_decisions=0)["unauditable_runs"] == 1

    assert client.audit("m", "L1-000003") == []
    with pytest.raises(svmq.UsageError, match="were pruned"):
        scored.to_frame()
    assert len(held.release("Known").to_frame()) == 50
    assert client.audit("m", "L2-000003")[0]["matches"]
    assert len(list((files / "datasets").iterdir())) == 2


def test_pruning_with_the_wrong_database_removes_nothing(site, service, credit):
    with pytest.raises(svmq.UsageError, match="belong to another database"):
        site.client(storage_url=str(service.settings["home"] / "files")).prune(dry_run=True)
