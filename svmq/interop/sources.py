"""Turning whatever a caller gives as data into a name and a stream of bytes."""

import io
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

from svmq.core.errors import UsageError
from svmq.interop.tables import as_arrow, as_parquet
from svmq.store.exchange.places import Address, origin_at
from svmq.store.exchange.received import steady_blocks
from svmq.store.formats.footers import MAGIC, read_footer
from svmq.store.formats.streams import BLOCK_BYTES, Peekable

if TYPE_CHECKING:
    from pandas import DataFrame

Data: TypeAlias = "str | os.PathLike[str] | IO[bytes] | DataFrame"


def address_of(data: Data) -> Address | None:
    return data if isinstance(data, str | os.PathLike) else None


def read_query(query: str | None) -> str | None:
    """Give a query's text. `@book.sql` stands for the text of that file."""
    if query is None or not query.startswith("@"):
        return query
    try:
        return Path(query[1:]).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--query names {query[1:]}, which cannot be read as UTF-8 text.") from error


class OpenSource(NamedTuple):
    """Data that is ready to be sent. `footer` is that of a Parquet file, if it can be had ahead."""

    name: str
    blocks: Peekable
    footer: bytes


@contextmanager
def open_source(data: Data, query: str | None = None, day: date | None = None) -> Iterator[OpenSource]:
    if (address := address_of(data)) is not None:
        origin = origin_at(address).asking(read_query(query), day)
        with closing(steady_blocks(origin)) as steady:
            blocks = Peekable(steady)
            # A file that cannot be read is refused here, before anything starts.
            is_parquet = blocks.peek(len(MAGIC)) == MAGIC
            yield OpenSource(origin.name, blocks, origin.parquet_footer() if is_parquet else b"")
        return
    if query is not None:
        raise UsageError("--query needs a database such as sql://dw for its input.")
    if isinstance(data, io.IOBase):
        name = str(getattr(data, "name", "the input"))
        yield OpenSource(
            "standard input" if name == "<stdin>" else Path(name).name, Peekable(_pieces(data)), b""
        )
    else:
        parquet = as_parquet(data)
        yield OpenSource(
            "the data frame", Peekable(_pieces(io.BytesIO(parquet))), read_footer(io.BytesIO(parquet))
        )


def _pieces(stream: Any) -> Iterator[bytes]:
    while piece := stream.read(BLOCK_BYTES):
        yield piece.encode() if isinstance(piece, str) else piece


def as_records(rows: Any) -> list[Any]:
    """Turn one mapping, a list of them or a data frame into rows that JSON can carry."""
    if hasattr(rows, "to_dict") and getattr(rows, "ndim", 2) == 1:  # A pandas Series is one row.
        rows = rows.to_dict()
    if not isinstance(rows, Mapping | list | tuple):
        from svmq.store.formats.cells.columns import cell_texts

        # This is the same text that scoring the frame as a file would read.
        table = as_arrow(rows)
        texts = (cell_texts(column.combine_chunks()).to_pylist() for column in table.columns)
        return [dict(zip(table.column_names, row, strict=True)) for row in zip(*texts, strict=True)]
    try:
        return [
            {str(key): _plain(value) for key, value in row.items()}
            for row in ([rows] if isinstance(rows, Mapping) else rows)
        ]
    except AttributeError:
        raise UsageError("Each row is a mapping from column to value.") from None


def _plain(value: Any) -> Any:
    if getattr(value, "ndim", None) == 0:  # `.item()` alone would garble float32 values and dates.
        from svmq.store.formats.cells.columns import cell_texts

        if value.dtype.kind in "fmM" and value.dtype != float:
            return cell_texts(as_arrow({"value": value[None]})["value"].combine_chunks())[0].as_py()
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, str | int | float):
        return value
    from svmq.store.formats.cells.typed import as_text

    return as_text(value)
