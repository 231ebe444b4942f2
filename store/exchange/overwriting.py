"""What an output may replace: nothing of svmq's own and, unless told to, only an output like itself."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from svmq.core.errors import UsageError
from svmq.host.settings import Settings
from svmq.store.exchange.places import find_object, is_url, reaching_s3
from svmq.store.storage.own_files import is_own_file

MANIFEST_ENDING = ".manifest.json"
_START_BYTES = 1 << 20
_CSV_SCORES = re.compile(rb"row,(.*,)?status,note,prediction,(.*,)?model_version\r?\n", re.DOTALL)
_JSON_SCORES = re.compile(rb'\{"row":1,.*"status":.*"prediction":.*"model_version":\d+\}\r?\n')


@dataclass(frozen=True)
class OutputKind:
    name: str
    recognises: Callable[[IO[bytes]], bool]


def _starts_with(pattern: bytes) -> Callable[[IO[bytes]], bool]:
    return lambda file: bool(re.match(pattern, file.read(1000), re.DOTALL))


def _holds_scores(file: IO[bytes]) -> bool:
    """By the columns. A scores file to which someone has added outcomes is no longer only that."""
    start = file.read(_START_BYTES)
    if start.startswith(b"PAR1"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            start = f"{','.join(pq.read_schema(file).names)}\n".encode()
        except pa.ArrowException:
            return False
    return bool(_CSV_SCORES.match(start) or _JSON_SCORES.match(start))


SCORES = OutputKind("scores file", _holds_scores)
MANIFEST = OutputKind("manifest", _starts_with(rb'\{\s*"job": "\w+",\s*"as_of": '))
REPORT = OutputKind("report", _starts_with(rb"<!doctype html>.*: validation report</title>"))
MODEL = OutputKind("model file", _starts_with(rb'\{\s*"kind": "svmq model"'))


def check_destination(
    place: str | Path, kind: OutputKind, settings: Settings, overwrite: bool, source: Path | None = None
) -> None:
    """Refuse, before any work is done, a place that cannot be written or whose file must stay."""
    if not is_url(place):
        output = Path(place)
        if output.is_dir():
            raise UsageError(f"{output} is a folder: name the file to write.")
        if not output.parent.is_dir():
            raise UsageError(f"The folder {output.parent} does not exist.")
        if not os.access(output.parent, os.W_OK):
            raise UsageError(f"The folder {output.parent} is not writable.")
        if source is not None and output.exists() and source.exists() and output.samefile(source):
            raise UsageError(f"{output} is the input file: write to another path.")
    check_replaceable(str(place), kind, settings, overwrite)


def check_replaceable(place: str, kind: OutputKind, settings: Settings, overwrite: bool) -> None:
    for written, its_kind in _files_written(place, kind):
        if is_own_file(settings, written):
            raise UsageError(f"{written} is among svmq's own files: write to another path.")
        if not is_url(written) and Path(written).exists() and not Path(written).is_file():
            raise UsageError(f"{written} is not an ordinary file: write to another path.")
        if not overwrite and (_holds_something_else(written, its_kind) or _was_edited(written, its_kind)):
            raise UsageError(
                f"{written} exists, and is not a {its_kind.name} as svmq wrote it: write to another path, "
                "or replace it with --overwrite."
            )


def _files_written(place: str, kind: OutputKind) -> Iterator[tuple[str, OutputKind]]:
    yield place, kind
    if kind is SCORES:
        yield (place if is_url(place) else os.path.realpath(place)) + MANIFEST_ENDING, MANIFEST


def _was_edited(place: str, kind: OutputKind) -> bool:
    """Whether local scores have grown since their manifest was written, as when a column was added."""
    if kind is not SCORES or is_url(place):
        return False
    with suppress(OSError, ValueError, KeyError, TypeError):
        written = json.loads(Path(os.path.realpath(place) + MANIFEST_ENDING).read_bytes())["output"]
        return bool(Path(place).stat().st_size > written["size"])
    return False


def _holds_something_else(place: str, kind: OutputKind) -> bool:
    if is_url(place):
        if not (found := find_object(place)) or not found.size:
            return False
        with reaching_s3() as s3, s3.open(place, "rb", block_size=_START_BYTES) as file:
            return not kind.recognises(file)
    try:
        with Path(place).open("rb") as file:
            return bool(file.peek(1)) and not kind.recognises(file)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:  # What cannot be read cannot be known to be ours.
        return True
