"""Opening a user's file, in any format, as batches of cells."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path, PurePath

import numpy as np
import pyarrow as pa

from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import FAULT, InputFormat, Layout, ReadOptions
from svmq.store.formats.cells.columns import stack_rows
from svmq.store.formats.cells.notation import ColumnClues, settle
from svmq.store.formats.readers.archive import is_archive, open_archive
from svmq.store.formats.readers.source import (
    Description,
    Rows,
    Source,
    check_column_count,
    fault_column,
    within_limit,
)
from svmq.store.formats.readers.text import WrongEncodingError, ends_its_last_line, read_blocks, read_start

# Each module has an `open_source`, and is imported only for a file that needs it.
_MODULES: dict[InputFormat, str] = {
    "csv": "delimited",
    "xlsx": "workbook",
    "parquet": "parquet",
    "jsonl": "json_lines",
    "libsvm": "libsvm",
}
_SIGNATURES: dict[bytes, InputFormat] = {b"PAR1": "parquet", b"PK\3\4": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_ENDINGS: dict[str, InputFormat] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
}
_OTHER_PACKINGS = {b"\xfd7zX": "xz", b"(\xb5/\xfd": "zstd", b"BZh9": "bzip2", b"7z\xbc\xaf": "7-Zip"}
_CONTROL_BYTE = re.compile(rb"[\x02-\x08\x0e-\x19]")
_SPARSE_LINE = re.compile(r"([^\s,;:]+\s+)?(qid:\d+\s+)?(\d+:[-+.\deE]+(\s+|$))+(#|$)")


class TableReader:
    """Reads a file once, and works out its layout on the way."""

    def __init__(self, source: Source, name: str, options: ReadOptions) -> None:
        self._source = source
        self._name = name
        self._options = options
        self._layout: Layout | None = None

    def batches(self) -> Iterator[pa.RecordBatch]:
        clues: list[ColumnClues] = []
        count = 0
        for batch in as_batches(self._source.rows, self._source, clues):
            count += len(batch)
            yield batch
        self._layout = layout_of(self._source, clues, count, self._name, self._options)

    def read_all(self) -> pa.Table:
        parts = [pa.Table.from_batches([batch]) for batch in self.batches()]
        return stack_rows(parts, len(self.layout().columns))

    def layout(self) -> Layout:
        if self._layout is None:
            raise RuntimeError("The layout is known only once every batch has been read.")
        return self._layout


def as_batches(
    blocks: Iterable[Rows], source: Description, clues: list[ColumnClues]
) -> Iterator[pa.RecordBatch]:
    """Yield every data row in order, and add to the `clues` of each column.

    A batch has the file's columns, and then the FAULT column.
    """
    count = 0
    for columns, faults in blocks:
        length = len(columns[0])
        if not length:
            continue
        clues += [ColumnClues(source.favours_point) for _ in columns[len(clues) :]]
        for position, column in enumerate(columns):
            if column.type == pa.string():
                columns[position] = within_limit(column, source.columns[position], faults)
        causes, rows = fault_column(faults, length), np.arange(count, count + length)
        sound = causes.is_null() if faults else None
        for clue, column in zip(clues, columns, strict=False):
            clue.add(column, rows, sound)
        count += length
        yield pa.RecordBatch.from_arrays([*columns, causes], names=[*source.columns[: len(columns)], FAULT])


def layout_of(
    source: Description, clues: Sequence[ColumnClues], rows: int, name: str, options: ReadOptions
) -> Layout:
    """Describe a file whose rows have all been read."""
    if not rows:
        raise UnreadableError(f"{name} has a header but no data rows.")
    return Layout(
        format=source.format,
        columns=tuple(source.columns),
        notes=tuple(source.notes),
        rows=rows,
        notations=settle(clues, source.typed_columns, options),
        sparse_width=source.sparse_width,
        index_columns=source.index_columns,
        category_columns=source.category_columns,
        last_line_ended=source.last_line_ended,
    )


@contextmanager
def open_table(path: Path, name: str, options: ReadOptions) -> Iterator[TableReader]:
    """Read the local file `path`, which the user knows as `name`. Raises InputError, also from `batches`."""
    opening = partial(open_file, options=options)
    source = open_archive(path, name, opening) if is_archive(path) else opening(path, name)
    with closing(source.rows):
        yield TableReader(source, name, options)


def open_file(path: Path, name: str, options: ReadOptions) -> Source:
    if not path.stat().st_size:
        raise UnreadableError(f"{name} is empty.")
    file_format = options.format or detect_format(path, name, options.encoding)
    source: Source = import_module(f"svmq.store.formats.readers.{_MODULES[file_format]}").open_source(
        path, name, options
    )
    check_column_count(len(source.columns), name)
    source.format = file_format
    source.last_line_ended = file_format in _SIGNATURES.values() or ends_its_last_line(path)
    return source


def detect_format(path: Path, name: str, encoding: str) -> InputFormat:
    with path.open("rb") as file:
        signature = file.read(4)
    if signature in _SIGNATURES:
        return _SIGNATURES[signature]
    if signature in _OTHER_PACKINGS:
        raise UnreadableError(f"{name} is packed with {_OTHER_PACKINGS[signature]}; unpack it, or use gzip.")
    if _is_binary(path, encoding):
        raise UnreadableError(
            f"{name} is in a binary format that is not supported; save it as CSV, Parquet or xlsx."
        )
    with closing(read_blocks(path, name, encoding, size=65_536)) as blocks:
        start = next(blocks, "")
    if start.count("\0") > len(start) / 3:
        raise WrongEncodingError.of(name, encoding)
    if by_ending := _ENDINGS.get(PurePath(name.lower().removesuffix(".gz")).suffix):
        return by_ending
    lines = [line for line in map(str.strip, start.split("\n")) if line and not line.startswith("#")]
    if re.match(r'(\[\s*)?\{\s*"', start.lstrip()):
        return "jsonl"
    # A row of LIBSVM text with no features is a lone label, which says nothing either way.
    telling = [line for line in lines[:1000] if not re.fullmatch(r"[-+.\d]+", line)]
    return "libsvm" if 2 * sum(bool(_SPARSE_LINE.match(line)) for line in telling) > len(telling) else "csv"


def _is_binary(path: Path, encoding: str) -> bool:
    """Guess whether a file is binary from its control bytes. UTF-16 and UTF-32 are assumed to be text."""
    start = read_start(path)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in "a".encode(encoding):
        return False
    return len(_CONTROL_BYTE.findall(start)) > 1 + len(start) / 1000
