"""Processes that share no disk, with their files on a real S3 server."""

import hashlib
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pandas as pd
import polars as pl
import pytest
from deltalake import write_deltalake
from s3fs import S3FileSystem

from svmq.core.errors import ConflictError, InputError, UnreachableError, UsageError
from svmq.host.settings import Settings
from svmq.store.exchange import s3_folder
from svmq.store.exchange.manifests import SupersededError
from svmq.store.exchange.place import BrokenOffError
from svmq.store.exchange.places import origin_at
from svmq.store.exchange.s3 import BLOCK_BYTES
from svmq.store.storage.files import DamagedFileError, Files, StorageOutageError
from tests.store.exchange.parts import deliver_parts, part_names
from tests.support.data import loans
from tests.support.s3 import S3
from tests.support.scores import deliver_scores
from tests.support.servers import Redis, free_port
from tests.support.site import Site
from tests.support.waiting import wait_for

STORAGE = "s3://bank/svmq"


@pytest.fixture(scope="module")
def s3():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        server = S3()
        for name, value in server.environment().items():
            patch.setenv(name, value)
        with server:
            server.files.mkdir("bank")
            yield server


@pytest.fixture(autouse=True)
def _fresh_connections():
    """s3fs keeps a client for the process, with the variables that it first saw."""
    S3FileSystem.clear_instance_cache()


@pytest.fixture(scope="module")
def hosts(s3, postgres, tmp_path_factory):
    """Each process has a home folder of its own."""
    folder = tmp_path_factory.mktemp("hosts")
    with ExitStack() as stack:
        urls = {"database_url": postgres.new_database(), "broker_url": stack.enter_context(Redis()).url}
        site = stack.enter_context(Site(folder, storage_url=STORAGE, workers=1, shard_rows=200, **urls))
        site.store()  # Or three processes would each load Alembic to set up the empty database.
        site.start("scheduler", home=folder / "scheduler")
        for lane in ("training", "scoring"):
            site.start("worker", "--only", lane, home=folder / lane)
        yield site


@pytest.fixture(scope="module")
def bank(s3, hosts):
    """A client, with the model `credit` trained from a file on S3."""
    put(s3, "s3://bank/loans.csv", loans(300))
    client = hosts.client()
    client.train("s3://bank/loans.csv", "outcome", name="credit", id="id", cv=2).wait(90)
    return client


def put(s3, url, frame):
    s3.files.pipe_file(url, frame.to_csv(index=False).encode())
    return url


def manifest(job, day, data=b"the input"):
    given = {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    when = f"2026-01-{day:02}T00:00:00+00:00"
    return {"job": job, "as_of": when, "submitted_at": when, "input": given}


def test_a_file_is_scored_from_s3_to_s3_with_nothing_kept_on_any_disk(s3, hosts, bank):
    tonight = loans(500, seed=1)
    output = "s3://bank/out/scores [1] é.csv"

    job = hosts.json("score", "credit", put(s3, "s3://bank/in/book [1] é.csv", tonight), "-o", output)

    written = s3.files.cat_file(output)
    scores, online = pd.read_csv(io.BytesIO(written)), bank.predict("credit", tonight)["predictions"]
    assert list(scores["id"]) == list(tonight["id"])
    assert list(scores["p_bad"]) == pytest.approx([row["probabilities"]["bad"] for row in online], abs=1e-5)
    beside = json.loads(s3.files.cat_file(f"{output}.manifest.json"))
    assert (beside["job"], beside["output"]["sha256"]) == (job["id"], hashlib.sha256(written).hexdigest())
    assert [path for path in hosts.folder.glob("*/**/*") if path.is_file()] == []


def test_a_schedule_waits_for_its_file_on_s3_and_publishes_there(s3, bank):
    urls = {"input": "s3://bank/nightly/book.csv", "output": "s3://bank/nightly/scores.parquet"}
    bank.schedules.add("nightly", "credit", cron="0 0 1 1 *", settle_seconds=0, **urls)

    def last_run():
        return bank.schedules.runs("nightly")[0]

    bank.schedules.run("nightly")
    assert "has not arrived" in wait_for(lambda: last_run()["error"], "the scheduler to look")
    put(s3, urls["input"], loans(300, seed=2))
    wait_for(lambda: last_run()["state"] not in ("waiting", "running"), "the run to end")

    assert last_run()["state"] == "published"
    assert len(pd.read_parquet(io.BytesIO(s3.files.cat_file(urls["output"])))) == 300


def test_pruning_frees_objects_and_keeps_what_an_audit_needs(s3, bank):
    job = bank.score("credit", loans(300, seed=3)).wait(90)
    before = s3.files.du(STORAGE)

    pruned = bank.prune(keep_days=0)

    assert before - s3.files.du(STORAGE) == pruned["bytes"] > 0
    assert [decision["matches"] for decision in bank.audit("credit", "L3-000250")] == [True]
    bank.prune(keep_days=0, keep_decisions=0)
    assert s3.files.find(f"{STORAGE}/jobs/{job.id}") == []
    assert bank.score("credit", loans(10, seed=4)).wait(90).result["scored"] == 10


@pytest.mark.parametrize(
    ("data", "output", "error", "message"),
    [
        ("s3://bank/absent.csv", None, InputError, "s3://bank/absent.csv cannot be read: no such file"),
        ("s3://bank/two-tables", None, InputError, "not the parts of one table"),
        ("s3://bank", None, UsageError, "names no file"),
        ("s3://bank/loans.csv", "s3://bnak/scores.csv", UsageError, 'no bucket "bnak"'),
        ("s3://bank/loans.csv", "s3://bnak/scores/", UsageError, 'no bucket "bnak"'),
        ("s3://bank/loans.csv", "s3://bank/", UsageError, "is a whole bucket"),
        ("s3://bank/loans.csv", "s3://bank/svmq/", UsageError, "which svmq did not write"),
        ("s3://bank/loans.csv", "s3://bank/loans.csv", UsageError, "is the input file"),
    ],
)
def test_a_wrong_url_is_refused_before_there_is_a_job(s3, bank, data, output, error, message):
    for table in ("train", "test"):
        put(s3, f"s3://bank/two-tables/{table}.csv", loans(10))
    jobs = len(bank.jobs.list())

    with pytest.raises(error, match=message):
        bank.score("credit", data, output)

    assert len(bank.jobs.list()) == jobs


def test_a_delivery_replaces_neither_a_newer_jobs_scores_nor_its_input(s3):
    url = "s3://bank/guarded/scores.csv"
    deliver_scores(url, [b"first"], manifest("a", 1))
    deliver_scores(url, [b"third"], manifest("c", 3))

    with pytest.raises(SupersededError):
        deliver_scores(url, [b"second"], manifest("b", 2))
    with pytest.raises(ConflictError, match="input file"):
        deliver_scores(url, [b"fourth"], manifest("d", 4, data=b"third"))

    assert s3.files.cat_file(url) == b"third"


def test_a_manifest_whose_scores_were_removed_blocks_nothing(s3):
    url = "s3://bank/removed/scores.csv"
    deliver_scores(url, [b"newer"], manifest("b", 2))
    s3.files.rm_file(url)

    deliver_scores(url, [b"older"], manifest("a", 1))

    assert json.loads(s3.files.cat_file(f"{url}.manifest.json"))["job"] == "a"


def test_a_file_of_several_blocks_comes_back_whole(s3, tmp_path):
    files = Files(Settings.load(home=tmp_path, storage_url="s3://bank/large/"))
    data = os.urandom(BLOCK_BYTES + 5)

    stored = files.put("jobs", data)

    assert files.get(stored) == data == b"".join(origin_at(f"s3://bank/large/{stored.key}").pieces())
    assert files.sizes("jobs") == {stored.key: len(data)}


def test_a_changed_or_lost_object_is_noticed(s3, tmp_path):
    files = Files(Settings.load(home=tmp_path, storage_url="s3://bank"))
    stored = files.put("damaged", b"rows")

    s3.files.pipe_file(f"bank/{stored.key}", b"rowz")
    with pytest.raises(DamagedFileError, match="checksum"):
        files.get(stored)
    files.remove(stored.key)
    with pytest.raises(DamagedFileError, match="missing"):
        files.get(stored)


def test_an_emptied_prefix_and_a_silent_server_are_outages(s3, tmp_path, monkeypatch):
    with Site(tmp_path, storage_url="s3://bank/emptied") as site:
        store = site.store()
        store.mark_storage()
        stored = store.files.put("jobs", b"rows")
        s3.files.rm(s3.files.find("bank/emptied"))

        for action in (lambda: store.files.get(stored), lambda: store.files.put("jobs", b"more")):
            with pytest.raises(StorageOutageError, match="s3://bank/emptied does not hold"):
                action()
        with pytest.raises(StorageOutageError):
            site.store().mark_storage()
        assert set(s3.files.find("bank/emptied")) <= {"bank/emptied"}  # SeaweedFS keeps the bare folder.

        assert store.adopt_storage()
        with s3.frozen():
            assert "does not answer" in store.files.outage()
        wait_for(lambda: store.files.outage() is None, "the storage to be back")
        S3FileSystem.clear_instance_cache()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        with pytest.raises(StorageOutageError, match="Could not connect"):
            site.store().files.get(stored)


def test_wrong_keys_are_named_as_the_cause(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")

    with pytest.raises(UnreachableError, match=r"refused access to s3://bank/a\.csv: check the AWS keys"):
        deliver_scores("s3://bank/a.csv", [b"scores"], manifest("a", 1))


def test_an_unreachable_server_is_an_outage_and_never_a_missing_file(s3, monkeypatch, tmp_path):
    settings = Settings.load(home=tmp_path, storage_url="s3://bank/outage")
    stored = Files(settings).put("jobs", b"rows")
    S3FileSystem.clear_instance_cache()
    endpoint = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")

    for action in (
        lambda: Files(settings).get(stored),
        lambda: Files(settings).put("jobs", b"rows"),
        lambda: Files(settings).sizes("jobs"),
        lambda: origin_at("s3://bank/a.csv").fingerprint(),
        lambda: list(origin_at("s3://bank/a.csv").pieces()),
        lambda: deliver_scores("s3://bank/a.csv", [b"scores"], manifest("a", 1)),
    ):
        with pytest.raises(UnreachableError, match=f"is not available: Could not connect.*{endpoint}"):
            action()


def test_a_folder_of_parts_is_one_input_once_it_is_marked_as_whole(s3, client, credit):
    frame, origin = loans(60), origin_at("s3://bank/parts/")
    for number, part in enumerate((frame[:25], frame[25:])):
        s3.files.pipe(f"bank/parts/part-{number}.csv", part.to_csv(index=False).encode())
    s3.files.pipe("bank/parts-of-another/part-0.csv", b"x\n1\n")
    before = origin.fingerprint()
    s3.files.pipe("bank/parts/_SUCCESS", b"")

    assert (before, bool(origin.fingerprint())) == (None, True)
    assert client.score("credit", "s3://bank/parts").wait().to_frame().id.tolist() == frame.id.tolist()


def test_a_delta_table_gives_its_current_rows_and_a_partition_of_it_is_refused(s3, client, credit, tmp_path):
    frame = loans(60)
    for rows in (frame[:35], frame[35:]):
        write_deltalake(
            tmp_path / "book", rows.reset_index(drop=True), mode="overwrite", partition_by="region"
        )
    s3.files.put(str(tmp_path / "book"), "bank/lake/book", recursive=True)

    scores = client.score("credit", "s3://bank/lake/book").wait().to_frame()

    assert sorted(scores.id) == sorted(frame.id[35:])
    assert origin_at("s3://bank/lake/book/").fingerprint()
    with pytest.raises(InputError, match="lies inside book, a Delta table"):
        client.score("credit", "s3://bank/lake/book/region=north")


def names_in(s3, folder):
    return [path.removeprefix(folder.removeprefix("s3://")) for path in s3.files.find(folder)]


def test_a_folder_of_parts_replaces_the_last_runs_and_polars_reads_it(s3, bank):
    bank.score("credit", loans(700, seed=8), folder := "s3://bank/scored/").wait(90)
    job = bank.score("credit", loans(300, seed=9), folder).wait(90)

    parts = json.loads(s3.files.cat_file("s3://bank/scored.manifest.json"))["output"]["parts"]
    assert names_in(s3, folder) == ["_SUCCESS", *(part["name"] for part in parts)]
    assert [hashlib.sha256(s3.files.cat_file(folder + part["name"])).hexdigest() for part in parts] == [
        part["sha256"] for part in parts
    ]
    options = {
        name.lower(): value for name, value in s3.environment().items() if "KEY" in name or "URL" in name
    }
    read = pl.read_parquet(
        folder, storage_options=options | {"aws_region": "us-east-1"}, credential_provider=None
    )
    pd.testing.assert_frame_equal(read.to_pandas(), job.to_frame())


def test_no_part_shows_until_all_have_arrived_and_a_failed_run_leaves_nothing(s3):
    deliver_parts(folder := "s3://bank/whole/", [b"a"], day=2)
    before, seen = names_in(s3, folder), []

    with pytest.raises(KeyboardInterrupt):
        deliver_parts(folder, [b"b", KeyboardInterrupt], day=3)
    with pytest.raises(SupersededError):
        deliver_parts(folder, [b"b"], day=1)

    assert names_in(s3, folder) == before
    assert not s3.files.list_multipart_uploads("bank")
    deliver_parts(folder, [b"b", b"c"], 3, last_check=lambda: seen.extend(names_in(s3, folder)))
    assert [name for name in seen if name.startswith("part")] == part_names(1, day=2)


def test_a_folder_that_broke_off_is_not_read_and_is_mended_by_a_retry_or_a_later_run(s3, monkeypatch):
    def break_off(day):
        with monkeypatch.context() as patch:
            patch.setattr(
                s3_folder._Uploads, "complete", lambda self: self._complete(min(self._open)) or 1 / 0
            )
            with pytest.raises(BrokenOffError):
                deliver_parts(folder, [b"b", b"c"], day)

    deliver_parts(folder := "s3://bank/broken/", [b"a"] * 3, day=1)
    break_off(day=2)
    with pytest.raises(InputError, match="still being written"):
        origin_at(folder).sha256()
    deliver_parts(folder, [b"b", b"c"], day=2)
    assert names_in(s3, folder) == ["_SUCCESS", *part_names(2, day=2)]

    break_off(day=3)
    monkeypatch.setattr(s3_folder, "PATIENCE_SECONDS", 0)
    with pytest.raises(UnreachableError, match="Another job is writing"):
        deliver_parts(folder, [b"d"], day=4)
    monkeypatch.setattr(s3_folder, "CLAIM_SECONDS", 0)
    deliver_parts(folder, [b"d"], day=4)
    assert names_in(s3, folder) == ["_SUCCESS", *part_names(1, day=4)]


def test_runs_that_race_for_a_folder_leave_only_the_newest(s3):
    with ThreadPoolExecutor(3) as pool:
        for day in (1, 3, 2):
            pool.submit(deliver_parts, "s3://bank/raced/", [b"x"] * 4, day)

    assert names_in(s3, "s3://bank/raced/") == ["_SUCCESS", *part_names(4, day=3)]
