"""A large input becomes a job while it arrives, and tasks parse it."""

import hashlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from svmq.core.errors import ConflictError, InputError
from tests.support import data
from tests.support.nights import Night
from tests.support.waiting import PATIENCE_SECONDS, wait_for

SMALL_PIECES = {"piece_mb": 0.01, "shard_rows": 100}


@pytest.fixture
def cutting(service):
    return service.client(**SMALL_PIECES)


@pytest.fixture
def in_large_pieces(site, client, credit, tmp_path):
    """It has a home of its own, as the shared worker could take its tasks and cut shards of another size."""
    client.models.export("credit:1", path := tmp_path / "credit.json")
    alone = site.client(shard_rows=5000, piece_mb=0.5)
    alone.models.import_file(path)
    return alone


@pytest.fixture(scope="module")
def cutting_api(service):
    api = service.start_api(**SMALL_PIECES)
    yield api
    api.terminate()


def scores(client, source, path, **options):
    job = client.score("credit", source, path, id="id", **options).wait()
    return job, path.read_bytes()


def steps(job):
    """Count the pieces that were parsed, and the shards that needed an attempt of their own."""
    tasks = job.tasks()
    again = [task for task in tasks if ": shard" in task["title"] and task["attempts"]]
    return sum(task["title"].startswith("read piece") for task in tasks), len(again)


def newest_job(client):
    return client.jobs.list(limit=1)[0]["id"]


def pieces_left(service, job):
    return service.store().files.sizes(f"datasets/{job.data['dataset_id']}")


def test_each_piece_is_scored_by_the_task_that_parses_it(service, client, cutting, credit, tmp_path):
    book = data.save(data.loans(1000, 3), tmp_path / "book.csv")

    job, cut = scores(cutting, book, tmp_path / "cut.csv")

    assert cut == scores(client, book, tmp_path / "whole.csv")[1]
    assert steps(job) == (10, 0)
    assert job.result["data"]["sha256"] == hashlib.sha256(book.read_bytes()).hexdigest()
    assert not pieces_left(service, job)
    newest = client.audit("credit", data.loans(1000, 3)["id"][777], limit=2)[1]
    assert (newest["job"], newest["row"], newest["differences"]) == (job.id, 778, [])


def test_shards_after_a_blank_line_are_scored_again_under_their_true_numbers(
    client, in_large_pieces, tmp_path
):
    lines = data.loans(20_000, 3).to_csv(index=False).splitlines(keepends=True)
    book = tmp_path / "book.csv"
    book.write_text("".join([*lines[:12_500], "\n", *lines[12_500:]]))

    job, cut = scores(in_large_pieces, book, tmp_path / "cut.csv")

    assert cut == scores(client, book, tmp_path / "whole.csv")[1]
    assert steps(job) == (5, 2)


def test_a_late_cell_that_changes_how_numbers_are_read_changes_every_shard(client, in_large_pieces, tmp_path):
    frame = data.loans(20_000, 3).assign(income="41.250", debt="1")
    frame.loc[:12_000, "debt"] = "0.5"
    frame.loc[14_000:, "income"] = "41.250,5"
    frame.to_csv(book := tmp_path / "book.csv", sep=";", index=False)

    loose = {"max_unfamiliar": 1}
    job, cut = scores(in_large_pieces, book, tmp_path / "cut.csv", **loose)

    assert cut == scores(client, book, tmp_path / "whole.csv", **loose)[1]
    assert steps(job) == (4, 4)


@pytest.mark.parametrize("form", ["frame", "parquet", "folder", "zip", "jsonl", "utf-16"])
def test_every_form_of_input_gives_the_same_scores_through_the_api(
    service, client, cutting_api, credit, tmp_path, form
):
    frame, options = data.loans(1000, 3), {}
    source = {"frame": frame, "folder": tmp_path / "parts"}.get(form, tmp_path / f"book.{form}")
    (tmp_path / "parts").mkdir()
    for part in range(4):
        frame[250 * part : 250 * part + 250].to_parquet(
            tmp_path / "parts" / f"part-{part}.parquet", index=False
        )
    shutil.make_archive(tmp_path / "book", "zip", tmp_path / "parts")
    frame.to_parquet(tmp_path / "book.parquet", row_group_size=200)
    frame.to_json(tmp_path / "book.jsonl", orient="records", lines=True)
    if form == "utf-16":
        frame.to_csv(source, index=False, encoding=options.setdefault("encoding", form))
    remote = service.client(url=cutting_api.url, api_key=service.key(), **SMALL_PIECES)

    job, cut = scores(remote, source, tmp_path / "cut.csv", **options)

    whole, expected = scores(client, source, tmp_path / "whole.csv", **options)
    assert cut == expected
    assert job.result["data"] == whole.result["data"]
    assert bool(steps(job)[0]) == (form != "utf-16")


def test_a_piece_that_was_cut_inside_a_quoted_cell_is_read_again(client, cutting, credit, tmp_path):
    frame = data.loans(1000, 3).assign(remark="fine")
    frame.loc[[290, 299], "remark"] = ["STRAY", "two\nlines"]
    book = tmp_path / "book.csv"
    book.write_text(frame.to_csv(index=False).replace("STRAY", '5" pipe'))

    job, cut = scores(cutting, book, tmp_path / "cut.csv", keep=["remark"])

    assert cut == scores(client, book, tmp_path / "whole.csv", keep=["remark"])[1]
    assert "read piece 4 again" in [task["title"] for task in job.tasks()]


def test_a_model_trained_on_pieces_is_the_one_trained_on_the_whole_file(client, cutting, name, tmp_path):
    book = data.save(data.loans(1000), tmp_path / "book.csv")

    cut, whole = (
        each.train(book, "outcome", name=f"{name}-{at}", id="id", cv=2).wait()
        for at, each in enumerate([cutting, client])
    )

    assert steps(cut)[0] == 10
    assert cut.result["metrics"] == whole.result["metrics"]
    evaluated = cutting.evaluate(f"{name}-0", book).wait().result["metrics"]
    assert evaluated == client.evaluate(f"{name}-1", book).wait().result["metrics"]


def test_a_file_without_a_needed_column_is_refused_before_any_job_exists(client, cutting, credit):
    before = newest_job(client)

    with pytest.raises(InputError, match='no column "debt"'):
        cutting.score("credit", data.loans(1000).drop(columns="debt"))

    assert newest_job(client) == before


def test_a_fault_deep_in_the_file_is_the_same_error_and_publishes_nothing(service, credit, tmp_path):
    book = data.save(data.loans(20_000), tmp_path / "book.csv")
    book.write_bytes(book.read_bytes() + "L,1,1,Zürich,bad\n".encode("cp1252"))

    with pytest.raises(InputError, match="is not UTF-8 text"):
        service.client(piece_mb=0.5).score("credit", book, tmp_path / "scores.csv").wait()

    assert not (tmp_path / "scores.csv").exists()


def test_pruning_frees_the_pieces_of_a_job_that_failed(site, tmp_path):
    client = site.client(piece_mb=0.5)
    book = data.save(data.loans(20_000), tmp_path / "book.csv")
    book.write_bytes(book.read_bytes() + b"L,1,1,\xfc,bad\n")
    job = client.train(book, "outcome", name="credit", detach=True)
    with pytest.raises(InputError):
        job.wait()
    assert pieces_left(site, job)

    client.prune(keep_days=0)

    assert not pieces_left(site, job)


def test_a_form_is_not_taken_for_the_file_that_it_holds(http, credit):
    headers = {"X-Svmq-Spec": json.dumps({"kind": "score", "model": "credit"})}

    answer = http.post("/v1/jobs/upload", headers=headers, files={"file": data.loans(5).to_csv().encode()})

    assert (answer.status_code, "--data-binary" in answer.json()["detail"]) == (422, True)


def test_a_repeated_key_gives_the_same_job_and_refuses_another_file(cutting, credit, name):
    first = cutting.score("credit", data.loans(1000), idempotency_key=name)

    assert cutting.score("credit", data.loans(1000), idempotency_key=name).id == first.id
    with pytest.raises(ConflictError, match="other data"):
        cutting.score("credit", data.loans(1000, 1), idempotency_key=name)


@contextmanager
def paused_upload(service, api, key):
    """Send most of a file. Give its job once a piece has been scored, and a function that sends the rest."""
    client, go_on = service.client(), threading.Event()
    earlier = newest_job(client)

    def body():
        yield data.loans(200_000).to_csv(index=False).encode()
        go_on.wait(PATIENCE_SECONDS)
        if not finishing:
            raise ConnectionResetError
        yield b"last,1000,0.5,north,bad\n"

    def finish():
        finishing.append(True)
        go_on.set()
        return answer.result()

    headers = {"X-Svmq-Spec": json.dumps({"kind": "score", "model": "credit"}), "Idempotency-Key": key}
    with ThreadPoolExecutor(1) as pool:
        finishing = []
        answer = pool.submit(service.http(api).post, "/v1/jobs/upload", headers=headers, content=body())
        try:
            wait_for(lambda: newest_job(client) != earlier, "the job")
            job = client.jobs.get(newest_job(client))
            wait_for(lambda: job.refresh().data["tasks"]["succeeded"], "a piece to be scored")
            yield job, finish
        finally:
            go_on.set()


@pytest.fixture
def streaming_api(service):
    api = service.start_api(piece_mb=1, lease_seconds=2)
    yield api
    api.kill()


def test_tasks_run_while_the_input_is_still_arriving(service, streaming_api, credit, name):
    with paused_upload(service, streaming_api, name) as (job, finish):
        assert job.refresh().state == "running"
        answer = finish()

    assert (answer.status_code, answer.json()["id"]) == (202, job.id)
    assert job.wait().result["rows"] == 200_001


@pytest.mark.parametrize("what", ["sender", "api"])
def test_a_job_whose_input_stops_arriving_is_cancelled(service, streaming_api, credit, name, what):
    with paused_upload(service, streaming_api, name) as (job, _):
        if what == "api":
            streaming_api.kill()

    wait_for(lambda: job.refresh().state == "cancelled", "the job to be cancelled")
    assert job.data["error"].startswith("Its input stopped arriving.")


def test_a_schedule_and_its_shadow_read_their_input_in_pieces(site, tmp_path):
    site.settings |= SMALL_PIECES
    client = site.client()
    for seed in (0, 1):
        client.train(data.loans(150, seed), "outcome", name="credit", id="id", cv=0).wait()
    site.start_worker()
    site.start("scheduler")
    night = Night(client, "nightly", tmp_path, SimpleNamespace(url=None))
    night.add(shadow="credit:2", max_unfamiliar=1)

    run = night.run(data.loans(1000, 3), "published")

    job, shadow = (client.jobs.get(run[key]).wait() for key in ("job_id", "shadow_job_id"))
    assert [steps(job), steps(shadow)] == [(10, 0), (10, 0)]
    assert (
        night.output.read_bytes() == scores(client, night.input, tmp_path / "again.csv", max_unfamiliar=1)[1]
    )
    assert not pieces_left(site, job)
