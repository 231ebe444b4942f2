"""Parquet files."""

import base64
import json
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import ReadOptions
from svmq.store.formats.buffers import offsets
from svmq.store.formats.cells.columns import as_cells
from svmq.store.formats.readers.source import PADDING, Rows, Source
from svmq.store.formats.readers.text import BLOCK_CHARACTERS

# Under this key, a file's metadata lists the positions of the text columns that came from numbers.
TYPED_COLUMNS_KEY = "svmq:typed"
_CELLS_PER_BATCH = 1_000_000
_BYTES_PER_BATCH = 4 * BLOCK_CHARACTERS
_ROWS_THAT_MAY_SWELL = 1_024
# Buffered reads keep a large row group from being loaded whole. In nanoseconds, Spark's year 9999 overflows.
_READING = {
    "pre_buffer": False,
    "buffer_size": 65_536,
    "page_checksum_verification": True,
    "coerce_int96_timestamp_unit": "us",
}


def open_source(path: Path | pa.BufferReader, name: str, options: ReadOptions) -> Source:
    with _refusing_damage(name), pq.ParquetFile(path, **_READING) as file:
        schema, metadata = file.schema_arrow, file.metadata
        index_columns, category_columns = _declared_columns(file)
    if not schema.names:
        raise UnreadableError(f"{name} is empty.")

    def rows() -> Generator[Rows, None, None]:
        with _refusing_damage(name):
            dictionaries, may_swell = _texts_by_encoding(metadata)
            size = min(
                _rows_per_batch(metadata), _ROWS_THAT_MAY_SWELL if may_swell else metadata.num_rows + 1
            )
            with pq.ParquetFile(path, read_dictionary=dictionaries, **_READING) as file:
                for batch in file.iter_batches(size, use_threads=False):
                    batch.validate()
                    for piece in _in_pieces(batch):
                        yield Rows([as_cells(column) for column in piece.columns], {})

    return Source(
        [column.strip(PADDING) for column in schema.names],
        rows(),
        typed_columns=typed_columns(schema, metadata.metadata),
        index_columns=index_columns,
        category_columns=category_columns,
    )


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
        raise UnreadableError(
            f"{name} is not a whole Parquet file; it may be cut short or damaged."
        ) from error


def _rows_per_batch(metadata: pq.FileMetaData) -> int:
    stored = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    by_size = _BYTES_PER_BATCH * metadata.num_rows // max(stored, 1)
    return int(max(1, min(by_size, _CELLS_PER_BATCH // metadata.num_columns, 65_536)))


def _in_pieces(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Cut a batch so that long texts, which a dictionary holds only once, fit in memory when expanded."""
    row_bytes = sum(
        int(np.diff(offsets(column.dictionary)).max(initial=0))
        for column in batch.columns
        if pa.types.is_dictionary(column.type) and column.type.value_type in (pa.string(), pa.binary())
    )
    rows = max(1, 4 * _BYTES_PER_BATCH // max(1, row_bytes))
    return (batch[first : first + rows] for first in range(0, len(batch), rows))


def _texts_by_encoding(metadata: pq.FileMetaData) -> tuple[list[str], bool]:
    """List the text columns to read as dictionaries, and say if any other may expand greatly in memory."""
    plain, packed = set[str](), set[str]()
    for at, column in enumerate(metadata.schema):
        if column.physical_type == "BYTE_ARRAY":
            chunks = [metadata.row_group(group).column(at) for group in range(metadata.num_row_groups)]
            if any("DELTA" in encoding for chunk in chunks for encoding in chunk.encodings):
                packed.add(column.path)
            elif any(chunk.has_dictionary_page for chunk in chunks):
                (packed if "." in column.path or column.logical_type.type == "DECIMAL" else plain).add(
                    column.path
                )
    return sorted(plain), bool(packed)
