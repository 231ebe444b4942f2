"""Parquet files."""

import base64
import json
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import ReadOptions
from svmq.store.formats.buffers import offsets
from svmq.store.formats.cells.columns import as_cells
from svmq.store.formats.readers.source import BATCH_ROWS, PADDING, Rows, Source
from svmq.store.formats.readers.text import BLOCK_CHARACTERS

# Under this key, a file's metadata lists the positions of the text columns that came from numbers.
TYPED_COLUMNS_KEY = "svmq:typed"
_CELLS_PER_BATCH = 5_000_000
_BYTES_PER_BATCH = 16 * BLOCK_CHARACTERS
_ROWS_THAT_MAY_SWELL = 1_024
# Buffered reads keep a large row group from being loaded whole. In nanoseconds, Spark's year 9999 overflows.
_READING = {
    "pre_buffer": False,
    "buffer_size": 65_536,
    "page_checksum_verification": True,
    "coerce_int96_timestamp_unit": "us",
}


def open_source(
    path: Path | pa.NativeFile, name: str, options: ReadOptions, row_groups: range | None = None
) -> Source:
    """Open a whole file, or only these row groups of it."""
    with _refusing_damage(name), pq.ParquetFile(path, **_READING) as file:
        schema, metadata = file.schema_arrow, file.metadata
        index_columns, category_columns = _declared_columns(file)
    if not schema.names:
        raise UnreadableError(f"{name} is empty.")

    def rows() -> Generator[Rows, None, None]:
        with _refusing_damage(name):
            wanted = row_groups or range(metadata.num_row_groups)
            groups = [metadata.row_group(at) for at in wanted]
            dictionaries, may_swell = _texts_by_encoding(metadata.schema, groups)
            size = min(_rows_per_batch(groups), _ROWS_THAT_MAY_SWELL if may_swell else metadata.num_rows + 1)
            with pq.ParquetFile(path, metadata=metadata, read_dictionary=dictionaries, **_READING) as file:
                for batch in file.iter_batches(size, list(wanted), use_threads=False):
                    batch.validate()
                    for piece in _in_pieces(batch):
                        yield Rows([as_cells(column) for column in piece.columns], {})

    return Source(
        [column.strip(PADDING) for column in schema.names],
        rows(),
        typed_columns=typed_columns(schema, metadata.metadata),
        index_columns=index_columns,
        category_columns=category_columns,
        format="parquet",
    )


class RowGroup(NamedTuple):
    """Says where in its file a row group's bytes start and stop, and how much it holds."""

    start: int
    stop: int
    rows: int
    cells: int


def row_groups_in(footer: bytes, name: str) -> list[RowGroup]:
    with _refusing_damage(name):
        metadata = pq.read_metadata(pa.BufferReader(b"PAR1" + footer))
    groups = []
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        chunks = [group.column(at) for at in range(group.num_columns)]
        starts = [
            min(filter(None, (each.dictionary_page_offset, each.data_page_offset)), default=0)
            for each in chunks
        ]
        stops = [start + each.total_compressed_size for start, each in zip(starts, chunks, strict=True)]
        cells = group.num_rows * group.num_columns
        groups.append(RowGroup(min(starts, default=0), max(stops, default=0), group.num_rows, cells))
    return groups


def typed_columns(schema: pa.Schema, notes: Mapping[bytes, bytes] | None) -> set[int]:
    """Find the columns whose numbers were stored as numbers, so that a point in them is a decimal point."""
    kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types]
    typed = {i for i, kind in enumerate(kinds) if pa.types.is_floating(kind) or pa.types.is_decimal(kind)}
    with suppress(KeyError, TypeError, ValueError):
        typed |= set(json.loads((notes or {})[TYPED_COLUMNS_KEY.encode()]))
    return typed


def _declared_columns(file: pq.ParquetFile) -> tuple[list[str], list[str]]:
    """Return the columns that pandas saved as its index, and those that their writer held as categories."""
    schema, index, categories = file.schema_arrow, [], []
    # This metadata comes from another program and may be damaged. The rows can be read without it.
    with suppress(KeyError, TypeError, ValueError):
        # Numeric categoricals read back as plain numbers, so look in the writer's stored Arrow schema.
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(file.metadata.metadata[b"ARROW:schema"])))
    with suppress(KeyError, TypeError, ValueError):
        notes = file.schema_arrow.pandas_metadata
        index = [name for name in notes["index_columns"] if isinstance(name, str)]
        categories = [str(each["name"]) for each in notes["columns"] if each["pandas_type"] == "categorical"]
    categories += [field.name for field in schema if pa.types.is_dictionary(field.type)]
    return [name.strip(PADDING) for name in index], sorted({name.strip(PADDING) for name in categories})


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise damaged(name) from error


def damaged(name: str) -> UnreadableError:
    return UnreadableError(f"{name} is not a whole Parquet file; it may be cut short or damaged.")


def _rows_per_batch(groups: Sequence[pq.RowGroupMetaData]) -> int:
    stored, rows = sum(group.total_byte_size for group in groups), sum(group.num_rows for group in groups)
    by_cells = _CELLS_PER_BATCH // max((group.num_columns for group in groups), default=1)
    return int(max(1, min(_BYTES_PER_BATCH * rows // max(stored, 1), by_cells, BATCH_ROWS)))


def _in_pieces(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Cut a batch so that long texts, which a dictionary holds only once, fit in memory when expanded."""
    row_bytes = sum(
        int(np.diff(offsets(column.dictionary)).max(initial=0))
        for column in batch.columns
        if pa.types.is_dictionary(column.type) and column.type.value_type in (pa.string(), pa.binary())
    )
    rows = max(1, 2 * _BYTES_PER_BATCH // max(1, row_bytes))
    return (batch[first : first + rows] for first in range(0, len(batch), rows))


def _texts_by_encoding(
    schema: pq.ParquetSchema, groups: Sequence[pq.RowGroupMetaData]
) -> tuple[list[str], bool]:
    """List the text columns to read as dictionaries, and say if any other may expand greatly in memory."""
    plain, packed = set[str](), set[str]()
    for at, column in enumerate(schema):
        if column.physical_type == "BYTE_ARRAY":
            chunks = [group.column(at) for group in groups]
            if any("DELTA" in encoding for chunk in chunks for encoding in chunk.encodings):
                packed.add(column.path)
            elif any(chunk.has_dictionary_page for chunk in chunks):
                (packed if "." in column.path or column.logical_type.type == "DECIMAL" else plain).add(
                    column.path
                )
    return sorted(plain), bool(packed)
