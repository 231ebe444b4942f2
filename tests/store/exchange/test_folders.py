"""A folder of parts as a destination, on a disk. tests/worker/test_s3.py has what differs on S3."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from svmq.core.errors import UsageError
from svmq.host.settings import Settings
from svmq.store.exchange import local_folder
from svmq.store.exchange.manifests import SupersededError
from svmq.store.exchange.overwriting import REPORT, SCORES, check_destination
from tests.store.exchange.parts import deliver_parts, part_names


def check(address, overwrite=False, kind=SCORES, source=None):
    check_destination(address, kind, Settings.load(), overwrite, source)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def everything_in(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_run_replaces_the_last_one_whole_and_its_manifest_has_the_hashes(
    tmp_path, monkeypatch, can_exchange
):
    if not can_exchange:
        monkeypatch.setattr(local_folder, "_exchange", lambda *_: False)
    (folder := tmp_path / "scores").mkdir(mode=0o700)
    deliver_parts(folder, [b"a", b"b", b"c"], day=1)

    deliver_parts(f"{folder}/", [b"dd", b"e"], day=2)

    first, second = part_names(2, day=2)
    found = everything_in(tmp_path)
    output = json.loads(found.pop("scores.manifest.json"))["output"]
    assert found == {
        "scores": False,
        "scores/_SUCCESS": b"",
        f"scores/{first}": b"dd",
        f"scores/{second}": b"e",
    }
    assert (output["name"], output["size"], len(output["parts"])) == ("scores/", 3, 2)
    assert output["parts"][0] == {
        "name": first,
        "rows": 1,
        "size": 2,
        "sha256": hashlib.sha256(b"dd").hexdigest(),
    }
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_failed_or_an_older_run_changes_nothing(tmp_path):
    deliver_parts(folder := f"{tmp_path}/scores/", [b"a"], day=2)
    before = everything_in(tmp_path)

    with pytest.raises(KeyboardInterrupt):
        deliver_parts(folder, [b"b", KeyboardInterrupt, b"c"], day=3)
    with pytest.raises(SupersededError, match="newer job, day2"):
        deliver_parts(folder, [b"b"], day=1)

    assert everything_in(tmp_path) == before


def test_of_runs_that_race_the_newest_stays(tmp_path):
    with ThreadPoolExecutor(5) as pool:
        for day in (1, 5, 2, 4, 3):
            pool.submit(deliver_parts, f"{tmp_path}/scores/", [b"x"] * 6, day)

    assert names_in(tmp_path / "scores") == ["_SUCCESS", *part_names(6, day=5)]
    assert names_in(tmp_path) == ["scores", "scores.manifest.json"]


@pytest.mark.parametrize("stranger", ["notes.txt", "part-00000.parquet", f"{part_names(1, day=9)[0]}/a.csv"])
def test_a_folder_with_anything_that_svmq_did_not_write_is_never_replaced(tmp_path, stranger):
    deliver_parts(folder := f"{tmp_path}/scores/", [b"a"], day=1)
    (path := tmp_path / "scores" / stranger).parent.mkdir(exist_ok=True)
    path.write_text("mine")
    before = everything_in(tmp_path)

    with pytest.raises(UsageError, match="which svmq did not write"):
        check(folder, overwrite=True)
    with pytest.raises(UsageError, match="which svmq did not write"):
        deliver_parts(folder, [b"b"], day=2)

    assert everything_in(tmp_path) == before


def test_a_file_that_comes_after_the_last_check_is_not_deleted(tmp_path):
    deliver_parts(folder := f"{tmp_path}/scores/", [b"a"], day=1)

    deliver_parts(folder, [b"b"], 2, last_check=lambda: (tmp_path / "scores/late.txt").write_text("mine"))

    assert [path.read_text() for path in tmp_path.rglob("late.txt")] == ["mine"]


def test_a_part_that_someone_changed_needs_overwrite(tmp_path):
    deliver_parts(folder := f"{tmp_path}/scores/", [b"a"], day=1)
    check(folder)
    (tmp_path / "scores" / part_names(1, day=1)[0]).write_bytes(b"a and outcomes")

    with pytest.raises(UsageError, match="--overwrite"):
        check(folder)
    check(folder, overwrite=True)


def test_the_draft_of_a_writer_that_died_is_cleared_once_it_is_old(tmp_path, monkeypatch):
    (draft := tmp_path / ".svmq-0123456789ab.parts").mkdir()
    (draft / part_names(1, day=1)[0]).touch()
    deliver_parts(f"{tmp_path}/scores/", [b"a"], day=1)
    assert draft.exists()

    monkeypatch.setattr(local_folder, "ABANDONED_SECONDS", -10)
    deliver_parts(f"{tmp_path}/scores/", [b"a"], day=2)

    assert not draft.exists()


def test_a_partitions_manifest_is_hidden_from_readers_of_the_table(tmp_path):
    deliver_parts(f"{tmp_path}/day=2027-03-02/", [b"a"], day=1)

    assert names_in(tmp_path) == [".day=2027-03-02.manifest.json", "day=2027-03-02"]


@pytest.mark.parametrize(
    ("address", "options", "message"),
    [
        (".", {}, "working folder"),
        ("/", {}, "mount point"),
        ("absent/scores/", {}, "absent does not exist"),
        ("file/", {}, "is a file, not a folder"),
        ("empty/", {"source": "empty"}, "is the input"),
        ("empty", {"kind": REPORT}, "is a folder: name the file"),
        ("empty.csv", {}, "is a folder: name the file"),
    ],
)
def test_a_place_that_cannot_take_the_folder_is_refused_early(
    tmp_path, monkeypatch, address, options, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    for name in ("empty", "empty.csv"):
        (tmp_path / name).mkdir()

    with pytest.raises(UsageError, match=message):
        check(address, **options)
