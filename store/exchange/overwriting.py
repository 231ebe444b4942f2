"""Checks on what an output may overwrite.

svmq's internal files are never replaced. Without --overwrite, an output replaces only an earlier output of
the same kind.
"""

import re
from collections.abc import Callable
from typing import IO

from svmq.core.errors import UsageError
from svmq.core.specs.exports import ExportFormat
from svmq.host.settings import Settings
from svmq.store.exchange.place import Destination, OutputKind
from svmq.store.exchange.places import Address, destination_at, place_at
from svmq.store.storage.own_files import is_own_file

_START_BYTES = 1 << 20
_CSV_SCORES = re.compile(
    rb"(?:\xef\xbb\xbf)?row([,;])(.*?\1)??status\1note\1prediction\1(.*?\1)??model_version\r?\n", re.DOTALL
)
_JSON_SCORES = re.compile(rb'\{"row":1,.*"status":.*"prediction":.*"model_version":\d+\}\r?\n')


def _starts_with(pattern: bytes) -> Callable[[IO[bytes]], bool]:
    return lambda file: bool(re.match(pattern, file.read(1000), re.DOTALL))


def _holds_scores(file: IO[bytes]) -> bool:
    """Recognise a scores file by its columns. One to which someone has added outcomes does not count."""
    start = file.read(_START_BYTES)
    if start.startswith(b"PAR1"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            start = f"{','.join(pq.read_schema(file).names)}\n".encode()
        except pa.ArrowException:
            return False
    return bool(_CSV_SCORES.match(start) or _JSON_SCORES.match(start))


MANIFEST = OutputKind("manifest", _starts_with(rb'\{\s*"job": "\w+",\s*"as_of": '))
SCORES = OutputKind("scores file", _holds_scores, MANIFEST)
REPORT = OutputKind("report", _starts_with(rb"<!doctype html>.*: validation report</title>"))
MODELS: dict[ExportFormat, OutputKind] = {
    "json": OutputKind("model file", _starts_with(rb'\{\s*"kind": "svmq model"')),
    "sql": OutputKind("model's query", _starts_with(rb"SELECT /\* svmq model \*/")),
    "csv": OutputKind(
        "scorecard",
        _starts_with(rb"table,column_1,.*,margin(,points)?(,group(,rows,bad_rate,woe,iv)?)?\r?\nbase,"),
    ),
    "onnx": OutputKind("model's graph", _starts_with(rb"\x08.\x12\x04svmq")),
}


def check_destination(
    address: Address, kind: OutputKind, settings: Settings, overwrite: bool, source: Address | None = None
) -> None:
    """Fail early if the destination is not writable, or holds something that must not be overwritten."""
    destination = destination_at(address)
    destination.check_writable()
    if source is not None and destination.is_same(place_at(source)):
        raise UsageError(f"{destination} is the input file: write to another path.")
    check_replaceable(destination, kind, settings, overwrite)


def check_replaceable(
    destination: Destination, kind: OutputKind, settings: Settings, overwrite: bool
) -> None:
    for written, its_kind in destination.written_with(kind):
        if is_own_file(settings, written.address):
            raise UsageError(f"{written} is among svmq's own files: write to another path.")
        if not overwrite and written.holds_something_else(its_kind):
            raise UsageError(
                f"{written} exists, and is not a {its_kind.name} as svmq wrote it: write to another path, "
                "or replace it with --overwrite."
            )
