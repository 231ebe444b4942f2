"""Parquet files, with every type written out as text."""

import base64
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import ReadOptions
from svmq.store.formats.buffers import from_numpy, scalar, strings, to_numpy
from svmq.store.formats.cells.typed import WHOLE_FLOAT_LIMIT, as_text
from svmq.store.formats.readers.source import PADDING, Rows, Source
from svmq.store.formats.readers.text import BLOCK_CHARACTERS

_CELLS_PER_BATCH = 500_000


def open_source(path: Path, name: str, options: ReadOptions) -> Source:
    with _refusing_damage(name), pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        index_columns, category_columns = _declared_columns(file)
    if not schema.names:
        raise UnreadableError(f"{name} is empty.")

    def rows() -> Generator[Rows, None, None]:
        with (
            _refusing_damage(name),
            # Buffered reads keep a large row group from being loaded whole.
            pq.ParquetFile(
                path, pre_buffer=False, buffer_size=65_536, page_checksum_verification=True
            ) as file,
        ):
            for batch in file.iter_batches(_rows_per_batch(file.metadata), use_threads=False):
                batch.validate(full=True)
                yield Rows([pc.coalesce(as_text_column(column), scalar("")) for column in batch.columns], {})

    kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types]
    typed = {i for i, kind in enumerate(kinds) if pa.types.is_floating(kind) or pa.types.is_decimal(kind)}
    return Source(
        [column.strip(PADDING) for column in schema.names],
        rows(),
        typed_columns=typed,
        index_columns=index_columns,
        category_columns=category_columns,
    )


def _declared_columns(file: pq.ParquetFile) -> tuple[list[str], list[str]]:
    """Those that pandas saved as its index, and those that their writer held as categories."""
    schema, index, categories = file.schema_arrow, [], []
    with suppress(
        KeyError, TypeError, ValueError
    ):  # The notes are another program's, and the rows need none.
        # Parquet itself keeps a dictionary of numbers as plain numbers, but the writer's schema is beside it.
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
    by_size = 4 * BLOCK_CHARACTERS * metadata.num_rows // max(stored, 1)
    return int(max(1, min(by_size, _CELLS_PER_BATCH // metadata.num_columns, 65_536)))


def as_text_column(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_duration(values.type):  # Its bare count would depend on the unit that it was stored in.
        values = _in_days(values)
    if pa.types.is_floating(values.type):
        return _float_text(values)
    if pa.types.is_timestamp(values.type):
        text = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
        return pc.replace_substring_regex(text, " 00:00:00$", "")
    if not isinstance(values.type, pa.BaseExtensionType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return values.cast(pa.string())
    return strings([as_text(value) for value in values.to_pylist()])


def _in_days(durations: pa.Array) -> pa.Array:
    ticks = to_numpy(durations.cast(pa.int64()), np.int64).view(f"timedelta64[{durations.type.unit}]")
    days = from_numpy(ticks / np.timedelta64(1, "D"))
    return pc.if_else(durations.is_valid(), days, pa.nulls(len(days), days.type))


def _float_text(values: pa.Array) -> pa.Array:
    """Arrow writes large whole numbers with an exponent, which would spoil an id."""
    text = values.cast(pa.string())
    floats = to_numpy(values.cast(pa.float64()), np.float64)
    large = (np.abs(floats) >= 1e6) & (np.abs(floats) < WHOLE_FLOAT_LIMIT) & (floats == np.trunc(floats))
    if not large.any():
        return text
    digits = from_numpy(np.where(large, floats, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(pc.and_(from_numpy(large), values.is_valid()), digits, text)
