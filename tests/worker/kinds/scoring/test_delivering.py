"""Scores that the shards' tasks encode, on their way to a file or to a folder of parts."""

import io
import json
import os
import time

import duckdb
import pandas as pd
import polars as pl
import pytest

from svmq.worker.kinds.scoring import stored_scores
from tests.support.data import loans, save
from tests.support.waiting import wait_for


def pieces_of(service, job):
    return sorted((service.folder / "home" / "files" / "jobs" / job.id).glob("encoded/*"))


@pytest.mark.parametrize(
    ("name", "options"),
    [("s.csv", {}), ("s.csv", {"decimal_comma": True}), ("s.jsonl", {}), ("s.parquet", {}), ("s/", {})],
)
def test_tasks_encode_the_output_and_their_copy_goes_once_it_is_delivered(
    service, credit, tmp_path, monkeypatch, name, options
):
    for folder in ("first", "again"):
        (tmp_path / folder).mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(stored_scores, "encode_piece", None)
        job = (
            service.client(shard_rows=40)
            .score("credit", loans(100), f"{tmp_path}/first/{name}", **options)
            .wait()
        )
    wait_for(lambda: not pieces_of(service, job), "the encoded copy to go")

    job.download(f"{tmp_path}/again/{name}")

    first, again = (
        {path.name: path.read_bytes() for path in (tmp_path / folder).rglob("*") if path.is_file()}
        for folder in ("first", "again")
    )
    assert first == again


def test_a_caller_over_http_names_a_format_and_damaged_pieces_are_made_again(service, credit, http):
    job = service.client(shard_rows=40).score("credit", loans(100), output_format="jsonl").wait()
    damaged, lost, _ = pieces_of(service, job)
    whole = http.get(f"/v1/jobs/{job.id}/scores", params={"format": "jsonl"}).text
    damaged.write_bytes(b"damaged")
    lost.unlink()

    assert http.get(f"/v1/jobs/{job.id}/scores", params={"format": "jsonl"}).text == whole
    assert [json.loads(line)["row"] for line in whole.splitlines()] == list(range(1, 101))
    assert len(pd.read_csv(io.StringIO(http.get(f"/v1/jobs/{job.id}/scores").text))) == 100
    pages = [http.get(f"/v1/jobs/{job.id}/parts", params={"limit": 2, "after": at}).json() for at in (0, 41)]
    assert pages == [
        {"items": [{"first_row": 1, "rows": 40}, {"first_row": 41, "rows": 40}], "next": 41},
        {"items": [{"first_row": 81, "rows": 20}], "next": None},
    ]
    assert http.get(f"/v1/jobs/{job.id}/parts/2").status_code == 404


def test_duckdb_polars_and_svmq_read_a_folder_that_came_through_the_api(
    service, client, credit, remote, tmp_path
):
    job = (
        service.client(shard_rows=40)
        .score("credit", loans(300), output_format="parts", keep="outcome")
        .wait()
    )
    expected, folder = job.to_frame(), f"{tmp_path}/scores/"

    remote.jobs.get(job.id).download(folder)

    assert len(list((tmp_path / "scores").glob("*.parquet"))) == 8
    pd.testing.assert_frame_equal(pl.read_parquet(folder).to_pandas(), expected)
    assert duckdb.read_parquet(folder).select("row, points").fetchall() == list(
        zip(expected.row, expected.points, strict=True)
    )
    assert client.backtest("credit", folder, id="id", target="outcome").wait().result["data"]["rows"] == 300


def test_a_schedule_replaces_its_folder_each_night(service, client, credit, scheduler, name, tmp_path):
    book, folder = tmp_path / "book.csv", tmp_path / "out" / "scores"
    client.schedules.add(name, "credit", cron="0 0 1 1 *", input=book, output=f"{folder}/", settle_seconds=0)
    try:
        for seed in (1, 2):
            save(frame := loans(400, seed), book)
            client.schedules.run(name)
            wait_for(lambda: client.schedules.runs(name)[0]["state"] == "published", "the run to publish")
            assert pl.read_parquet(folder)["id"].to_list() == frame["id"].tolist()
        job = client.jobs.get(client.schedules.runs(name)[0]["job_id"])
        wait_for(lambda: not pieces_of(service, job), "the encoded copy to go")
    finally:
        client.schedules.remove(name)


def test_a_request_can_wait_for_a_job_to_end(client, credit, http):
    job = client.score("credit", loans(50))

    answer = http.get(f"/v1/jobs/{job.id}", params={"wait": 5}, timeout=30)

    assert answer.json()["state"] == "succeeded" or answer.elapsed.total_seconds() >= 5
    assert http.get("/v1/jobs/absent", params={"wait": 5}).status_code == 404
    assert http.get(f"/v1/jobs/{job.id}", params={"wait": 6}).is_client_error


def test_pruning_frees_an_encoded_copy_that_nobody_fetched_once_it_is_a_day_old(service, credit):
    client = service.client(shard_rows=40)
    job = client.score("credit", loans(80), output_format="csv").wait()
    old, new = pieces_of(service, job)
    os.utime(old, (0, time.time() - 2 * 86_400))

    client.prune()

    assert pieces_of(service, job) == [new]
    assert len(job.to_frame()) == 80
