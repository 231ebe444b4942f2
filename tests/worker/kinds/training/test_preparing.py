"""Training files of more than one chunk, whose rows are prepared by tasks."""

import json

import numpy as np
import pandas as pd
import pytest

from svmq import InputError
from svmq.api.http.uploads import MOST_BYTES_READ_HERE
from svmq.core.limits import MAX_SHARD_ROWS
from svmq.store.ledger.jobs import get_job
from svmq.store.rows.chunks import CHUNK_ROWS
from svmq.store.storage.example_files import load_training_rows
from svmq.store.storage.files import StoredFile
from tests.support.data import loans, save

ROWS = MAX_SHARD_ROWS + 500
QUICK = {"kernel": "linear", "C": 1e-4}


@pytest.fixture(scope="module")
def book():
    """Sorted by label, with a category and a spelling that only the second shard has."""
    frame = loans(ROWS).sort_values("outcome", ascending=False, ignore_index=True)
    frame.loc[ROWS - 300 :, "region"] = np.resize(["east", "NORTH", None], 300)
    return frame.assign(w=np.arange(ROWS) % 4, id=lambda f: f.index // 2)


def test_the_shards_add_up_to_the_file(service, client, name, book):
    frame = book.astype({"debt": object})
    frame.loc[[7, ROWS - 7], "debt"] = "oops"
    kept = frame[(frame.w > 0) & (frame.debt != "oops")]

    job = client.train(frame, "outcome", name=name, id="id", weight="w", cv=2, **QUICK).wait()
    with (store := service.store()).database.read() as session:
        stored = load_training_rows(
            store.files.get, StoredFile(**get_job(session, job.id).plan["prepared"]["rows"])
        )
    examples, folds = stored.take(np.arange(len(stored))), stored.folds

    regions = examples.table["region"]
    assert [task["title"].partition(": ")[2] for task in job.tasks()[:4]] == [
        "choose the columns",
        "read shard 1",
        "read shard 2",
        "make the folds",
    ]
    assert [rejection["row"] for rejection in job.result["rejections"]] == [8, ROWS - 6]
    assert examples.table["debt"].values.tolist() == kept.debt.tolist()
    assert examples.weights.tolist() == kept.w.tolist()
    assert [examples.labels[at] for at in examples.truth] == kept.outcome.tolist()
    assert [(*regions.names, "")[code] for code in regions.codes] == kept.region.fillna(
        ""
    ).str.lower().tolist()
    assert pd.Series(folds.of_row).groupby(kept.id.to_numpy()).nunique().max() == 1
    assert job.result["metrics"]["auc"] > 0.9


def test_what_the_first_chunk_shows_is_refused_before_any_job_exists(client, name, book):
    with pytest.raises(InputError, match='"debt" is continuous'):
        client.train(book[: CHUNK_ROWS + 1], "debt", name=name)

    assert client.jobs.list(model=name) == []


def test_a_fault_deep_in_the_file_exits_with_3_and_leaves_no_retry_or_dead_letter(svmq, client, http, name):
    frame = loans(CHUNK_ROWS + 100)
    frame.loc[CHUNK_ROWS + 50, "outcome"] = "Jane Doe"
    train = ("train", save(frame, "loans.csv"), "--target", "outcome", "--name", name)

    assert '"Jane Doe" (1)' in svmq(*train, expect=3)
    (job,) = client.jobs.list(model=name)

    assert (job["state"], job["tasks"]["dead"], "Jane" in json.dumps(job)) == ("failed", 0, False)
    assert {len(task["attempts"]) for task in client.jobs.get(job["id"]).tasks()} == {1}
    assert "Jane Doe" in http.get(f"/jobs/{job['id']}").text
    assert "--labels" in svmq("jobs", "wait", job["id"], expect=3)


def test_a_search_inherits_through_the_tasks(client, name):
    client.train(loans(), "outcome", name=name, id="id", cutoff=0.3, ignore="region", cv=2).wait()

    job = client.search(
        loans(CHUNK_ROWS + 1), "outcome", name=name, cv=2, idempotency_key=name, **QUICK
    ).wait()

    assert (job.result["cutoff"], job.data["spec"]["cutoff"]) == (0.3, 0.3)
    assert list(job.result["columns"]) == ["income", "debt"]
    assert (
        client.search(loans(CHUNK_ROWS + 1), "outcome", name=name, cv=2, idempotency_key=name, **QUICK).id
        == job.id
    )


def test_a_large_upload_gives_the_same_scores_and_refusals_as_a_local_file(client, remote, credit, tmp_path):
    path = save(loans(40_000, seed=1), tmp_path / "large.csv")
    assert path.stat().st_size > MOST_BYTES_READ_HERE

    local, uploaded = (each.score("credit", path).wait().result for each in (client, remote))
    with path.open("ab") as file:
        file.write(b"\xff")

    assert uploaded == local
    with pytest.raises(InputError, match=r"large\.csv is not UTF-8 text"):
        remote.score("credit", path)


def test_every_shard_reads_compact_dates_alike(service, client, name):
    """Alone, the last shard would pass for plain numbers, as one of its dates does not exist."""
    days = pd.date_range("2020-01-01", periods=1000).strftime("%Y%m%d")
    frame = loans(ROWS).assign(opened=np.resize(days, ROWS))
    frame.loc[MAX_SHARD_ROWS:, "opened"] = ["20190230", *["20190101"] * (ROWS - MAX_SHARD_ROWS - 1)]

    job = client.train(frame, "outcome", name=name, time="opened", cv=2, **QUICK).wait()
    with (store := service.store()).database.read() as session:
        folds = load_training_rows(
            store.files.get, StoredFile(**get_job(session, job.id).plan["prepared"]["rows"])
        ).folds

    assert [rejection["row"] for rejection in job.result["rejections"]] == [MAX_SHARD_ROWS + 1]
    assert ROWS - 2 in folds.training_rows(0)


def test_a_refused_small_file_leaves_no_rows_outside_its_data_set(service, client, name):
    frame = loans(100).astype({"debt": object})
    frame.loc[:3, "debt"] = "oops"
    before = service.store().files.sizes("jobs")

    with pytest.raises(InputError, match="oops"):
        client.train(frame, "outcome", name=name)

    assert service.store().files.sizes("jobs").keys() <= before.keys()
