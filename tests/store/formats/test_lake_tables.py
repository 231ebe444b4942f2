"""Folders that hold more files than their table has rows: Delta, Databricks, streams, Iceberg and Hudi."""

import json
import shutil
import struct
import sys
import uuid
import zlib
from base64 import b85encode
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from svmq import InputError
from svmq.store.exchange.places import origin_at


def loans(ids):
    return pa.table({"id": list(ids), "region": [["a/b %", "é", None][each % 3] for each in ids]})


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
    return folder


def committed(added, removed=()):
    return json.dumps({"added": added, "removed": removed})


def commit(table, *actions):
    version = DeltaTable(table).version() + 1
    write(table, {f"_delta_log/{version:020}.json": "\n".join(map(json.dumps, actions))})


def first_addition(table):
    actions = map(json.loads, (table / f"_delta_log/{0:020}.json").read_text().splitlines())
    return next(action["add"] for action in actions if "add" in action)


@pytest.fixture(params=["folder", "zip"])
def rows(request, read):
    """Reads a folder where it lies, or from the archive that a user would make of it."""

    def rows(folder):
        if request.param == "zip":
            cells = read(Path(shutil.make_archive(folder, "zip", folder.parent, folder.name)), folder.name)
        else:
            cells = read(b"".join(origin_at(folder).pieces()), folder.name)
        return sorted(zip(*(cells.text(each).to_pylist() for each in cells.layout.columns), strict=True))

    return rows


def test_partitions_may_start_with_an_underscore(rows, tmp_path):
    files = {"_day=1/part-0.csv": "id\na\n", "_day=2/part-0.csv": "id\nb\n", "_SUCCESS": ""}
    hidden = {"_temporary/_day=3/part-0.csv": "id\nc\n", "_day=1/.part-0.csv.crc": "crc"}

    assert rows(write(tmp_path / "book", files | hidden)) == [("1", "a"), ("2", "b")]


@pytest.mark.parametrize(
    "options", [{}, {"partition_by": "region"}, {"configuration": {"delta.columnMapping.mode": "name"}}]
)
def test_a_delta_table_gives_its_current_rows(rows, tmp_path, options):
    write_deltalake(table := tmp_path / "book", loans(range(10, 16)), **options)
    write_deltalake(table, loans([1, 2, 3]), mode="overwrite")
    DeltaTable(table).create_checkpoint()
    write_deltalake(table, loans([4]), mode="append")
    write(table, {"part-of-a-failed-job.parquet": "half"})

    assert rows(table) == [("1", "é"), ("2", ""), ("3", "a/b %"), ("4", "é")]


def test_rows_that_a_deletion_vector_marks_are_left_out(rows, tmp_path):
    table, key = tmp_path / "book", uuid.UUID(int=0)
    write_deltalake(table, loans(range(4)), configuration={"delta.enableDeletionVectors": "true"})
    # A 64-bit Roaring bitmap of the rows 1 and 2, as the Delta protocol lays it out.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 2)
    framed = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (table / f"deletion_vector_{key}.bin").write_bytes(framed)
    vector = {"storageType": "u", "pathOrInlineDv": b85encode(key.bytes).decode(), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": 2}
    added = first_addition(table)
    removed = {"path": added["path"], "dataChange": True}
    commit(table, {"remove": removed}, {"add": added | {"deletionVector": vector}})

    assert [row[0] for row in rows(table)] == ["0", "3"]


def test_a_delta_table_changes_only_with_a_commit(tmp_path):
    origin = origin_at(table := tmp_path / "book")
    for ids in ([1, 2], [3], [4, 5]):
        write_deltalake(table, loans(ids), mode="append", partition_by="region")
    before = origin.fingerprint(), origin.sha256()

    write(table, {"part-of-a-running-job.parquet": "half"})
    assert (origin.fingerprint(), origin.sha256()) == before
    write_deltalake(table, loans([6]), mode="append")
    assert None not in before
    assert not {origin.fingerprint(), origin.sha256()} & set(before)


@pytest.mark.parametrize("fault", ["outside its folder", "lacks one of its files", "damaged", r"\[delta\]"])
def test_a_delta_table_that_cannot_be_read_rightly_is_refused_by_name(rows, tmp_path, monkeypatch, fault):
    for each in ("other", "book"):
        write_deltalake(table := tmp_path / each, loans([1]))
    if fault == "outside its folder":
        added = first_addition(tmp_path / "other")
        commit(table, {"add": added | {"path": (tmp_path / "other" / added["path"]).as_uri()}})
    elif fault == "lacks one of its files":
        next(table.glob("*.parquet")).unlink()
    elif fault == "damaged":
        next(table.glob("*.parquet")).write_bytes(b"PAR1")
    else:
        monkeypatch.setitem(sys.modules, "deltalake", None)

    with pytest.raises(InputError, match=f"book is a Delta table.*{fault}"):
        rows(table)


DATABRICKS = {
    "_SUCCESS": "",
    "part-0-tid-1-a.csv": "id\nits markers were vacuumed\n",
    "part-0-tid-2-a.csv": "id\noverwritten\n",
    "_committed_2": committed(["part-0-tid-2-a.csv"]),
    "_started_3": "",
    "part-0-tid-3-a.csv": "id\ncurrent\n",
    "part-0-tid-3-b.csv": "id\nof a failed task\n",
    "_committed_3": committed(["part-0-tid-3-a.csv"], ["part-0-tid-2-a.csv"]),
    "_started_4": "",
    "part-0-tid-4-a.csv": "id\nof a failed job\n",
}


def test_only_what_databricks_committed_is_read(rows, tmp_path):
    assert rows(write(tmp_path / "book", DATABRICKS)) == [("current",), ("its markers were vacuumed",)]
    assert b"".join(origin_at(tmp_path / "book/part-0-tid-3-a.csv").pieces()) == b"id\ncurrent\n"
    with pytest.raises(InputError, match="no rows that Databricks has committed"):
        origin_at(tmp_path / "book/part-0-tid-4-a.csv").sha256()


def test_only_what_a_streaming_job_committed_is_read(rows, tmp_path):
    log = 'v1\n{"path": "s3a://lake/book/part-0-a.csv", "action": "add"}'
    files = {"_spark_metadata/0": log, "part-0-a.csv": "id\nonce\n", "part-0-b.csv": "id\nonce\n"}

    assert rows(write(tmp_path / "book", files)) == [("once",)]


ICEBERG = {"metadata/v2.metadata.json": "{}", "data/day=1/00000-0-a.parquet": "rows"}
HUDI = {".hoodie/hoodie.properties": "", f"2026/01/{uuid.UUID(int=2**127)}-0_1-2-3_4.parquet": "rows"}
DELTA = {f"_delta_log/{0:020}.json": "{}", "day=1/part-0.parquet": "rows", "day=1/_SUCCESS": ""}
HALF_COMMITTED = {f"day={day}/{file}": "" for day in (1, 2) for file in ("_started_1", "part-0-tid-1-a.csv")}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (ICEBERG, "Iceberg"),
        (HUDI, "Hudi"),
        ({f"{table}/{path}": "" for table in "ab" for path in DELTA}, "several Delta tables"),
        (
            DATABRICKS | {"_committed_4": '{"added": ['},
            "Databricks folder whose record of commits is damaged",
        ),
        (DATABRICKS | {"part-9.csv": "id\nwhose?\n"}, "Databricks folder with an unfinished job"),
        (HALF_COMMITTED | {"day=1/_committed_1": committed(["part-0-tid-1-a.csv"])}, "unfinished job"),
        (HALF_COMMITTED, "no rows that Databricks has committed"),
    ],
)
def test_a_folder_whose_rows_are_in_doubt_is_refused_by_name(rows, tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        rows(write(tmp_path / "book", files))


@pytest.mark.parametrize(("files", "title"), [(ICEBERG, "Iceberg"), (HUDI, "Hudi"), (DELTA, "Delta")])
def test_a_piece_of_a_table_is_refused_but_a_file_that_lies_near_one_is_not(tmp_path, files, title):
    table = write(tmp_path / "book", files | {"notes.csv": "id\n1\n"})
    log, part = (table / path for path in list(files)[:2])

    for piece in (log, log.parent, part, part.parent):
        with pytest.raises(InputError, match=f"lies inside book, .*{title}"):
            origin_at(piece).sha256()
    with pytest.raises(InputError, match=title):
        origin_at(part.parent).fingerprint()
    assert b"".join(origin_at(table / "notes.csv").pieces()) == b"id\n1\n"
