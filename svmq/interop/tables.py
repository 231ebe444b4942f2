"""Turning a frame of pandas, Polars, Arrow or NumPy into a table that Parquet can hold."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from svmq.core.errors import UsageError


def as_parquet(frame: Any) -> bytes:
    return write_parquet(as_arrow(frame))


def write_parquet(table: Any) -> bytes:
    import pyarrow.parquet as pq

    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="lz4", write_statistics=False)
    return buffer.getvalue()


def as_arrow(frame: Any) -> Any:
    """Convert a frame. A named pandas index becomes a column, and an unnamed one is dropped."""
    import pyarrow as pa

    from svmq.store.formats.readers.parquet import TYPED_COLUMNS_KEY

    saved, typed = [], set[int]()
    if fields := getattr(getattr(frame, "dtype", None), "names", None):
        frame = {name: frame[name] for name in fields}
    if hasattr(frame, "reset_index") and frame.ndim == 2:
        if frame.columns.nlevels > 1:
            raise UsageError("The data frame's columns have several levels: give each column one name.")
        saved = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(level=saved) if saved else frame
        names, columns = (
            list(frame.columns),
            [_of_series(series, at, typed) for at, (_, series) in enumerate(frame.items())],
        )
        notes = {"pandas": json.dumps({"index_columns": [str(name) for name in saved], "columns": []})}
    else:
        table = _of_other(frame)
        names, columns, notes = table.column_names, table.columns, dict(table.schema.metadata or {})
    if not names:
        raise UsageError("The data frame has no columns.")
    notes[TYPED_COLUMNS_KEY] = json.dumps(sorted(typed))
    return pa.Table.from_arrays(list(map(_storable, columns)), names=list(map(str, names)), metadata=notes)


def with_columns(table: Any, more: Mapping[str, Any]) -> Any:
    """Add series or one-dimensional arrays to a table from `as_arrow`, as if the frame had held them."""
    import pyarrow as pa

    from svmq.store.formats.readers.parquet import TYPED_COLUMNS_KEY

    notes, key = dict(table.schema.metadata or {}), TYPED_COLUMNS_KEY.encode()
    typed = set(json.loads(notes.get(key, "[]")))
    added = [
        _storable(_of_column(each, at, typed)) for at, each in enumerate(more.values(), table.num_columns)
    ]
    notes[key] = json.dumps(sorted(typed))
    return pa.Table.from_arrays([*table.columns, *added], names=[*table.column_names, *more], metadata=notes)


def _of_column(values: Any, position: int, typed: set[int]) -> Any:
    import pyarrow as pa

    from svmq.store.formats.cells.typed import text_column

    if hasattr(values, "iloc"):
        return _of_series(values, position, typed)
    if hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(values)
    if values.dtype.kind in "biufmM":
        return pa.array(values)
    return text_column([_python_value(value) for value in values.tolist()], position, typed)


def _of_other(frame: Any) -> Any:
    import pyarrow as pa

    try:
        if hasattr(frame, "collect"):  # It is a lazy frame.
            frame = frame.collect()
        return pa.table(dict(frame) if isinstance(frame, Mapping) else frame)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise UsageError(
            f"Data is a path, an open file or a data frame with named columns, not {type(frame).__name__}."
        ) from error


def _of_series(series: Any, position: int, typed: set[int]) -> Any:
    """Convert a pandas series to Arrow. Mixed objects, `pd.cut` intervals and the like become text."""
    import pyarrow as pa

    from svmq.store.formats.cells.typed import text_column

    if series.dtype.name.startswith("Sparse"):
        series = series.sparse.to_dense()
    is_category = series.dtype.name == "category"
    dtype = series.dtype.categories.dtype if is_category else series.dtype
    if dtype.kind in "biufmM" or dtype.name.startswith("str") or hasattr(dtype, "pyarrow_dtype"):
        with suppress(pa.ArrowException, TypeError):
            return pa.array(series)
    values = [None if gap else _python_value(value) for value, gap in zip(series, series.isna(), strict=True)]
    texts = text_column(values, position, typed)
    return texts.dictionary_encode() if is_category else texts


def _python_value(value: Any) -> Any:
    """Turn a NumPy scalar into Python's. A float32 becomes the number that it prints as."""
    if getattr(value, "ndim", None) != 0:
        return value
    return float(str(value)) if value.dtype.kind == "f" else value.item()


def _storable(column: Any) -> Any:
    """Convert a non-numeric column to text, keeping any dictionary encoding. Numbers are unchanged."""
    import pyarrow as pa

    from svmq.store.formats.buffers import single_array
    from svmq.store.formats.cells.columns import cell_texts

    kind = column.type
    if any(test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal128)):
        return column
    pieces = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    if not pa.types.is_dictionary(kind):
        return pa.chunked_array(map(cell_texts, pieces), pa.string())
    return single_array(pa.chunked_array(map(cell_texts, pieces), pa.string())).dictionary_encode()
