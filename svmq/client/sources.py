"""Whatever a caller gives as data, as a name and a stream of bytes."""

import io
import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from pydantic import ValidationError

from svmq.core.errors import UsageError
from svmq.core.records import describe_invalid
from svmq.core.specs.reading import ReadOptions
from svmq.store.exchange.places import Address, origin_at
from svmq.store.exchange.single_file import PIECE_BYTES

if TYPE_CHECKING:
    from pandas import DataFrame

Data: TypeAlias = "str | os.PathLike[str] | IO[bytes] | DataFrame"


def address_of(data: Data) -> Address | None:
    return data if isinstance(data, str | os.PathLike) else None


@contextmanager
def open_source(data: Data) -> Iterator[tuple[str, Iterator[bytes]]]:
    if (address := address_of(data)) is not None:
        origin = origin_at(address)
        with closing(origin.pieces()) as pieces:
            first = next(pieces, b"")  # A file that cannot be read is refused before anything starts.
            yield origin.name, chain([first], pieces)
        return
    stream = data if isinstance(data, io.IOBase) else io.BytesIO(_as_parquet(data))
    name = str(getattr(stream, "name", "the data frame" if stream is not data else "the input"))
    yield ("standard input" if name == "<stdin>" else Path(name).name), _pieces(stream)


def _pieces(stream: Any) -> Iterator[bytes]:
    while piece := stream.read(PIECE_BYTES):
        yield piece.encode() if isinstance(piece, str) else piece


def as_arrow(frame: Any) -> Any:
    """A pandas, Polars or Arrow table. A named pandas index becomes a column; an unnamed one is dropped."""
    import pyarrow as pa

    if hasattr(frame, "reset_index"):
        saved = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(level=saved) if saved else frame
        columns = [_arrow_column(frame.iloc[:, place]) for place in range(frame.shape[1])]
        notes = {"pandas": json.dumps({"index_columns": [str(name) for name in saved], "columns": []})}
        return pa.Table.from_arrays(columns, names=[str(name) for name in frame.columns], metadata=notes)
    try:
        return pa.table(frame)
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"Data is a path, an open file or a data frame, not {type(frame).__name__}."
        ) from error


def _arrow_column(series: Any) -> Any:
    """Mixed objects, bands from `pd.cut` and the like go as the text that a file would hold."""
    import pyarrow as pa

    if series.dtype.name != "category":
        return pa.array(series if series.dtype.kind in "biufmM" else series.astype("string"))
    if series.dtype.categories.dtype.kind in "biufmM":
        return pa.array(series)
    return pa.array(series.astype("string")).dictionary_encode()


def as_records(rows: Any) -> list[Any]:
    """One mapping, a list of them or a data frame, as rows that JSON can carry."""
    if hasattr(rows, "to_dict") and getattr(rows, "ndim", 2) == 1:  # One row of a pandas frame.
        rows = rows.to_dict()
    if not isinstance(rows, Mapping | list | tuple):
        from svmq.store.formats.readers.parquet import as_text_column

        # The very text that scoring the frame as a file would read.
        table = as_arrow(rows)
        texts = (as_text_column(column.combine_chunks()).to_pylist() for column in table.columns)
        return [dict(zip(table.column_names, row, strict=True)) for row in zip(*texts, strict=True)]
    try:
        return [
            {str(key): _plain(value) for key, value in row.items()}
            for row in ([rows] if isinstance(rows, Mapping) else rows)
        ]
    except AttributeError:
        raise UsageError("Each row is a mapping from column to value.") from None


def _plain(value: Any) -> Any:
    from svmq.store.formats.cells.typed import as_text

    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value if isinstance(value, str | int | float) else as_text(value)


def _as_parquet(frame: Any) -> bytes:
    import pyarrow.parquet as pq

    buffer = io.BytesIO()
    pq.write_table(as_arrow(frame), buffer)
    return buffer.getvalue()


def pop_read_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take out the options that say how a file is read."""
    given = {
        name: value for name in ReadOptions.model_fields if (value := options.pop(name, None)) is not None
    }
    try:
        return ReadOptions(**given).model_dump(mode="json", exclude_defaults=True)
    except ValidationError as error:
        raise UsageError(describe_invalid(error.errors()[0])) from error
