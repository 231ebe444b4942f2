"""The current rows of a Delta table.

The deltalake library reads a temporary copy of the log and of the current files. So a folder, a bucket and an
archive are read alike, and the library needs no keys.
"""

import json
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from svmq.core.errors import SvmqError, UnreachableError, UnreadableError
from svmq.core.specs.parts import ReadFile
from svmq.store.formats.streams import Outlet

_COMMIT_OR_CHECKPOINT = re.compile(r"_delta_log/(\d{20})\.(json|checkpoint\.[\w.-]+)")
_WHOLE_CHECKPOINT = re.compile(r"_delta_log/(\d{20})\.checkpoint\.([\w-]+\.)?(parquet|json)")
_SIDECAR = re.compile(r"_delta_log/_sidecars/[\w.-]+\.parquet")
_DELETION_VECTOR = re.compile(r"(\w+/)?deletion_vector_[\w-]+\.bin")
_LEADS_ELSEWHERE = re.compile(r"^[ /]|^[^/=]*:|(^|/)\.\.(/|$)|[\x00-\x1f\\]")
_ENCODED_UUID_LENGTH = 20
# With one partition the rows always come in the same order, so an unchanged table keeps its hash.
_IN_ORDER = {"datafusion.execution.target_partitions": "1", "datafusion.execution.batch_size": "65536"}


def current_rows(root: PurePosixPath, paths: Collection[str], name: str, read: ReadFile) -> Iterator[bytes]:
    """Give the bytes of one Parquet file. The table is in the folder `root` among `paths`."""
    files = {
        str(file.relative_to(root)): path
        for path in paths
        if (file := PurePosixPath(path)).is_relative_to(root)
    }
    with tempfile.TemporaryDirectory() as folder, _refusing_damage(name):

        def copy(path: str) -> Path:
            if path not in files:
                raise UnreadableError(f"{name} is a Delta table that lacks one of its files; copy it again.")
            (target := Path(folder, path)).parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                file.writelines(read(files[path]))
            return target

        for path in _current_log(files):
            if any(_LEADS_ELSEWHERE.search(unquote(each)) for each in _files_named_in(copy(path))):
                raise UnreadableError(
                    f"{name} is a Delta table with files outside its folder, as a shallow clone has; "
                    "make a deep clone, or export its rows."
                )
        table = DeltaTable(folder)
        for path in table.get_add_actions().column("path").to_pylist():
            copy(unquote(path))
        for path in filter(_DELETION_VECTOR.fullmatch, files):
            copy(path)
        yield from _as_parquet(pa.RecordBatchReader.from_stream(table.scan(session_config=_IN_ORDER)))


def _current_log(paths: Collection[str]) -> list[str]:
    """List the log's files from the last checkpoint on, which sums up all the commits before it."""
    start = max((found[1] for path in paths if (found := _WHOLE_CHECKPOINT.fullmatch(path))), default="")
    entries = [
        path for path in paths if (found := _COMMIT_OR_CHECKPOINT.fullmatch(path)) and found[1] >= start
    ]
    return [*entries, *filter(_SIDECAR.fullmatch, paths)]


def _files_named_in(log: Path) -> Iterator[str]:
    """Yield the paths that a log file names.

    The caller must check them, as the library would follow them out of the places that a user may read.
    """
    actions: Iterable[dict[str, Any]]
    if log.suffix == ".json":
        actions = map(json.loads, filter(bytes.strip, log.read_bytes().splitlines()))
    else:
        with pq.ParquetFile(log) as file:
            actions = file.read(["add.path", "add.deletionVector", "sidecar.path"]).to_pylist()
    for action in actions:
        for entry in filter(None, (action.get("add"), action.get("sidecar"))):
            yield entry["path"]
            vector = entry.get("deletionVector")
            if vector and vector["storageType"] != "i":  # That kind is held in the log itself.
                place = vector["pathOrInlineDv"]
                yield place[:-_ENCODED_UUID_LENGTH] if vector["storageType"] == "u" else place


def _as_parquet(batches: pa.RecordBatchReader) -> Iterator[bytes]:
    sink = Outlet()
    with pq.ParquetWriter(sink, batches.schema, store_schema=False) as writer:
        for batch in batches:
            writer.write_batch(batch)
            yield sink.take()
    yield sink.take()


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except SvmqError:
        raise
    except Exception as error:  # The library's errors share no base, and their messages may quote a row.
        if isinstance(error, OSError) and error.errno:
            raise UnreachableError(f"{name} could not be copied: {error.strerror}.") from error
        raise UnreadableError(
            f"{name} is a Delta table that is damaged, or needs a feature that the deltalake library lacks; "
            "export its rows to Parquet or CSV."
        ) from error
